//! Named pipes, which are read as standard input is.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use postroom::{EventTime, Stream};
use postroom_io::CsvSource;
use tempfile::TempDir;

use crate::live::Live;
use crate::support::{Row, gzip, table};

fn pipe(dir: &TempDir, name: &str) -> PathBuf {
    let path = dir.path().join(name);
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    path
}

#[test]
fn a_pipe_with_no_writer_holds_up_neither_another_nor_a_snapshot() {
    let dir = TempDir::new().unwrap();
    let (silent, busy) = (pipe(&dir, "silent"), pipe(&dir, "busy"));
    let mut live = Live::start(CsvSource::open_all([&silent, &busy]).unwrap(), None);
    assert_eq!(live.ids(), [0; 0]);

    let mut writer = File::create(&busy).unwrap();
    for (text, id) in [("id,name\n1,a\n2", 1), ("2,b\n", 22)] {
        writer.write_all(text.as_bytes()).unwrap();
        assert_eq!(live.wait_for_id(), id);
    }
    assert!(!live.suspend().is_empty());
}

#[test]
fn after_a_restore_a_pipe_is_read_as_a_new_input() {
    let (dir, mut snapshot) = (TempDir::new().unwrap(), None);
    for _ in 0..2 {
        let path = pipe(&dir, "pipe");
        let mut live = Live::start(CsvSource::open(&path).unwrap(), snapshot.as_deref());
        assert_eq!(live.ids(), [0; 0]);
        let mut writer = File::create(&path).unwrap();
        writer.write_all(b"id,name\n1,a\n").unwrap();
        assert_eq!(live.wait_for_id(), 1);
        snapshot = Some(live.suspend());
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn more_than_the_queue_holds_comes_whole_plain_or_gzip() {
    let (dir, text) = (TempDir::new().unwrap(), table(500, 4000));
    let paths = ["plain", "gzip"].map(|name| pipe(&dir, name));
    let source = CsvSource::<Row>::open_all(&paths).unwrap();
    assert_eq!(source.progress().bytes_total(), None);

    let report = thread::scope(|scope| {
        scope.spawn(|| fs::write(&paths[0], &text).unwrap());
        scope.spawn(|| fs::write(&paths[1], gzip(&text)).unwrap());
        let pipeline = Stream::from_source(source, EventTime::given()).for_each("drop", |_| Ok(()));
        pipeline.build().unwrap().run().unwrap()
    });
    assert_eq!(report.records(), 1000);
}
