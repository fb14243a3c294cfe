//! Files that arrive or change at awkward moments.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use postroom::{BoxError, Next, Source, SourceContext};
use postroom_io::{CsvSource, JsonLinesSource};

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

type Change = Box<dyn FnOnce()>;

/// Changes the folder once, after the next listing has looked at its first names.
struct AmidListing(JsonLinesSource<u64>, Rc<Cell<Option<Change>>>);

impl Source for AmidListing {
    type Out = u64;

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        self.0.open(cx)
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        let next = self.0.poll_next(cx)?;
        if next == Next::Fetching {
            self.1.take().into_iter().for_each(|change| change());
        }
        Ok(next)
    }
}

/// A folder that takes several polls to list, and its two subfolders in the order of a listing.
fn large_folder() -> (Dir, [PathBuf; 2]) {
    let dir = Dir::new();
    for name in ["x", "y"] {
        (0..300).for_each(|it| drop(dir.append(&format!("{name}/empty-{it}"), "")));
    }
    let subfolders = fs::read_dir(dir.path("")).unwrap().map(|it| it.unwrap().path());
    (dir, Vec::from_iter(subfolders).try_into().unwrap())
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_that_grows_during_a_listing_is_not_read_too() {
    let (dir, [first, second]) = large_folder();
    let log = fs::read_dir(first).unwrap().next().unwrap().unwrap().path();
    fs::write(&log, "1\n").unwrap();
    std::os::unix::fs::symlink(&log, second.join("latest")).unwrap();
    let change = Rc::default();
    let mut live =
        Live::new(AmidListing(folder(&dir, "").follow(), Rc::clone(&change)), |it| *it, None);
    assert_eq!(live.sorted(), [1]);
    change.set(Some(Box::new(move || fs::write(log, "1\n2\n").unwrap())));
    assert_eq!([live.sorted(), live.sorted()].concat(), [2]);
}

#[test]
fn files_that_arrive_in_order_during_a_listing_are_not_late() {
    let (dir, [first, second]) = large_folder();
    dir.put("x/start", "1\n2\n");
    let change = Rc::default();
    let mut live =
        Live::new(AmidListing(folder(&dir, "").follow(), Rc::clone(&change)), |it| *it, None);
    assert_eq!(live.sorted(), [1, 2]);
    change.set(Some(Box::new(move || {
        fs::write(first.join("earlier"), "3\n4\n").unwrap();
        fs::write(second.join("later"), "5\n6\n").unwrap();
    })));
    assert_eq!([live.sorted(), live.sorted()].concat(), [3, 4, 5, 6]);
    assert_eq!(live.seen.borrow().late, 0);
}

#[test]
fn a_growing_file_holds_the_watermark_between_two_rows_too() {
    let dir = Dir::new();
    dir.append("slow", "1\n2\n3");
    dir.put("fast", "100\n101\n");
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1, 2, 100, 101]);
    for (text, number) in [("0\n", 30), ("40\n", 40)] {
        dir.append("slow", text);
        assert_eq!(live.sorted(), [number]);
    }
    assert_eq!(live.seen.borrow().late, 0);
    assert_eq!(live.after(60 * SECOND).unwrap(), NONE);
    assert!(live.watermark() > time(100));
}

#[test]
fn the_bytes_of_a_growing_file_count_once() {
    let dir = Dir::new();
    let source = folder(&dir, "").follow();
    let (progress, mut live) = (source.progress(), Live::of(source, None));
    for text in ["1\n", "2\n", "3\n"] {
        dir.append("a", text);
        live.sorted();
    }
    assert_eq!(progress.bytes_read(), 6);
}
