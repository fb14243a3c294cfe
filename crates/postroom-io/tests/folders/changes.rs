//! Files that arrive or change at awkward moments.

use std::fs;

use postroom_io::CsvSource;

use crate::live::*;
use crate::support::{Dir, assert_fails};

#[test]
fn a_file_that_is_sent_again_a_byte_at_a_time_gives_only_its_new_rows() {
    let dir = Dir::new();
    dir.put("a", "n,text\n10,a\n20,b\n");
    let source = CsvSource::<(u64, String)>::folder(dir.path("")).unwrap().follow();
    let mut live = Live::new(source, |it| it.0, None);
    let mut numbers = live.sorted();
    dir.put("a", "");
    for byte in "n,text\n10,a\n20,b\n30,c\n".bytes() {
        dir.append("a", [byte]);
        numbers.extend(live.sorted());
    }
    assert_eq!(numbers, [10, 20, 30]);
}

#[test]
fn a_file_may_be_sent_again_while_it_is_read() {
    let dir = Dir::new();
    dir.put("a", "1\n2\n3\n");
    let (mut live, path) = (watch(&dir, None), dir.path("a"));
    live.seen.borrow_mut().hook = Some(Box::new(move || fs::write(&path, "1\n").unwrap()));
    assert_eq!(live.sorted(), [1, 2, 3]);
    live.seen.borrow_mut().hook = None;
    dir.append("a", "2\n3\n4\n");
    assert_eq!(live.sorted(), [4]);
}

#[test]
fn emptying_a_file_that_is_half_read_fails_the_task() {
    let dir = Dir::new();
    dir.append("a", "1\n2");
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1]);
    dir.put("a", "");
    assert_eq!(live.sorted(), NONE);
    assert_fails(live.after(61 * SECOND), "only part of it had been read");
}
