//! Output in a folder for each value.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use postroom::fs::{Disk, File, FileSystem};
use postroom::{EventTime, ManualClock, Source, Stream, Timestamp};
use postroom_io::{CsvSource, FileSink, JsonLinesSource};

use crate::support::*;

/// The disk without syncs. It counts open files, and may ignore letter case below `folds_below`.
#[derive(Clone, Default)]
pub(crate) struct Quick {
    open: Arc<()>,
    folds_below: Option<PathBuf>,
}

impl Quick {
    fn fold(&self, path: &Path) -> PathBuf {
        let Some(root) = &self.folds_below else { return path.to_owned() };
        root.join(path.strip_prefix(root).unwrap().to_str().unwrap().to_lowercase())
    }
}

impl FileSystem for Quick {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        std::fs::create_dir_all(self.fold(dir))
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Any + Send>> {
        Disk.lock_dir(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.size(dir).map(drop)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        Disk.list(&self.fold(dir))
    }

    fn size(&self, file: &Path) -> io::Result<u64> {
        Disk.size(&self.fold(file))
    }

    fn read(&self, file: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        Disk.read(&self.fold(file), offset, length)
    }

    fn append(&self, file: &Path, keep: u64) -> io::Result<Box<dyn File>> {
        let file = Disk.append(&self.fold(file), keep)?;
        Ok(Box::new(Counted { file, _count: Arc::clone(&self.open) }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Disk.rename(&self.fold(from), &self.fold(to))
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        Disk.remove(&self.fold(file))
    }
}

struct Counted {
    file: Box<dyn File>,
    _count: Arc<()>,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl File for Counted {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn sink<T>(dir: &Dir) -> FileSink<T> {
    FileSink::json_lines(dir.path("")).on(Quick::default())
}

fn folders_of(texts: &[&str], ignores_case: bool) -> BTreeSet<String> {
    let dir = Dir::new();
    let disk = Quick { folds_below: ignores_case.then(|| dir.path("")), ..Quick::default() };
    let sink = sink(&dir).on(disk).partition_by("k", String::clone);
    write_all(sink, texts.iter().map(|it| it.to_string())).unwrap();
    assert_eq!(dir.files(true), []);
    dir.partitions().into_keys().collect()
}

#[test]
fn any_text_is_one_level() {
    for (text, folder) in [
        ("../a/b", "k=..%2Fa%2Fb"),
        ("..", "k=.%2E"),
        ("a=5%\\\0 ", "k=a%3D5%25%5C%00%20"),
        ("", "k="),
        ("Zürich", "k=Zürich"),
        ("__HIVE_DEFAULT_PARTITION__", "k=%5F_HIVE_DEFAULT_PARTITION__"),
    ] {
        assert_eq!(folders_of(&[text], false), [folder.to_owned()].into());
    }
}

#[test]
fn long_values_and_those_that_differ_in_case_stay_apart() {
    let long = ["x".repeat(253), "x".repeat(254), "x".repeat(255), "é/".repeat(5000)];
    let folders = folders_of(&long.each_ref().map(String::as_str), false);
    assert!(folders.len() == 4 && folders.contains(&format!("k={}", long[0])), "{folders:?}");
    assert_eq!(folders_of(&["de", "DE", "é", "É"], true).len(), 4);
}

#[test]
fn levels_nest_and_a_date_is_that_of_its_zone() {
    let dir = Dir::new();
    let time = |millis: &Option<i64>| millis.map(Timestamp::from_millis);
    let sink = sink(&dir).partition_by_date("day", "Asia/Tokyo", time).partition_by("n", |it| *it);
    write_all(sink, [Some(53_999_999), Some(54_000_000), None]).unwrap();
    let expected = [
        "day=1970-01-01/n=53999999",
        "day=1970-01-02/n=54000000",
        "day=__HIVE_DEFAULT_PARTITION__/n=__HIVE_DEFAULT_PARTITION__",
    ];
    assert_eq!(Vec::from_iter(dir.partitions().into_keys()), expected);
}

#[test]
fn what_cannot_be_a_partition_is_refused() {
    let dir = Dir::new();
    let (new, end) = (|| sink::<u64>(&dir), |_: &u64| Timestamp::MAX);
    for (sink, words) in [
        (new().partition_by("a/b", |it| *it), "with a letter first"),
        (new().partition_by("a", |it| *it).partition_by("A", |it| *it), "two levels"),
        (new().partition_by("a", |it| (*it, *it)), "several values"),
        (new().partition_by("a", |_| f64::NAN), "NaN"),
        (new().partition_by_date("day", "Mars/Olympus", end), "no time zone"),
        (new().partition_by_date("day", "UTC", end), "beyond the calendar"),
    ] {
        assert_fails(write_all(sink, [1]), words);
    }
}

#[test]
fn many_partitions_that_take_turns_get_one_file_each_and_few_are_open() {
    let (dir, disk) = (Dir::new(), Quick::default());
    let sink = sink(&dir).on(disk.clone()).partition_by("k", |it: &u64| it % 300);
    let mut run = start(sink, &ManualClock::new(), None).unwrap();
    for number in 0..900 {
        run.write(number).unwrap();
        assert!(Arc::strong_count(&disk.open) <= 2 + 64);
        if number == 450 {
            run.checkpoint();
        }
    }
    run.finish();
    assert_eq!(dir.files(false).len(), 300);
    assert_eq!(dir.partitions()["k=299"], lines([299, 599, 899]));
}

#[test]
fn buffers_are_written_out_once_they_are_large_together() {
    let dir = Dir::new();
    let sink = sink(&dir).partition_by("k", |it: &(u64, String)| it.0);
    let mut run = start(sink, &ManualClock::new(), None).unwrap();
    (0..600).for_each(|key| run.write((key, "x".repeat(60_000))).unwrap());
    let sizes = dir.files(true).into_iter().map(|(_, path)| path.metadata().unwrap().len());
    assert!(sizes.sum::<u64>() > 16 << 20);
}

#[test]
fn each_partition_rolls_by_its_own_age() {
    let (dir, clock) = (Dir::new(), ManualClock::new());
    let mut run = start(sink(&dir).partition_by("k", |it: &u64| *it), &clock, None).unwrap();
    for (number, shown) in [(1, 0), (2, 1), (3, 2)] {
        run.write(number).unwrap();
        clock.advance(Duration::from_secs(30));
        run.0.poll().unwrap();
        run.checkpoint();
        assert_eq!(dir.partitions().len(), shown);
    }
}

#[test]
fn a_fresh_start_is_refused_beside_partitions_but_a_sink_without_them_leaves_them_alone() {
    let dir = Dir::new();
    let partitioned = || sink(&dir).partition_by("k", |it: &u64| *it);
    write_all(partitioned(), [1]).unwrap();
    assert_fails(write_all(partitioned(), [1]), "an earlier run's output");
    write_all(sink(&dir), [2]).unwrap();
}

#[test]
fn crashes_lose_and_repeat_no_record() {
    for seed in 0..postroom_tests::effort(5, 30) {
        let dir = Dir::new();
        let count = write_through_crashes(seed, || {
            let sink = sink(&dir).roll_at_bytes(12);
            sink.partition_by("a", |it| it % 2).partition_by("b", |it| it % 3)
        });
        let mut expected = BTreeMap::<_, String>::new();
        for it in 0..count {
            *expected.entry(format!("a={}/b={}", it % 2, it % 3)).or_default() += &lines([it]);
        }
        assert_eq!((dir.partitions(), dir.files(true)), (expected, vec![]), "seed {seed}");
    }
}

#[test]
fn a_number_is_named_as_it_is_written() {
    let dir = Dir::new();
    let sink = sink(&dir).partition_by("a", |it: &(f32, i128)| it.0).partition_by("b", |it| it.1);
    write_all(sink, [(0.1, -(10_i128.pow(20)))]).unwrap();
    assert_eq!(Vec::from_iter(dir.partitions().into_keys()), ["a=0.1/b=-100000000000000000000"]);
    assert_eq!(folders_of(&["-05000000000"], false), ["k=%2D05000000000".to_owned()].into());
}

#[test]
fn sums_of_any_size_are_read_back_from_the_partitions() {
    const SUMS: [(u8, i128); 3] = [(0, i128::MIN), (1, -1), (2, i128::MAX)];
    fn assert_read(source: impl Source<Out = (u8, i128)>) {
        let (tell, told) = std::sync::mpsc::channel();
        let stream = Stream::from_source(source, EventTime::given());
        stream.for_each("tell", move |it| Ok(tell.send(it)?)).build().unwrap().run().unwrap();
        assert_eq!(Vec::from_iter(told.try_iter()), SUMS);
    }
    let dir = Dir::new();
    for sink in [FileSink::csv(dir.path("csv")), FileSink::json_lines(dir.path("json"))] {
        write_all(sink.on(Quick::default()).partition_by("k", |it: &(u8, _)| it.0), SUMS).unwrap();
    }
    assert_read(CsvSource::folder(dir.path("csv")).unwrap());
    assert_read(JsonLinesSource::folder(dir.path("json")).unwrap());
}

#[test]
fn a_field_that_readers_would_replace_with_another_value_is_refused() {
    #[derive(Clone, serde::Serialize)]
    struct Order {
        at: Timestamp,
        shop: &'static str,
    }
    let order = |shop| Order { at: Timestamp::from_millis(1), shop };
    let dir = Dir::new();
    let by_date = sink(&dir).partition_by_date("at", "UTC", |it: &Order| it.at);
    assert_fails(write_all(by_date, [order("a")]), "give the level another name");

    let by_shop = || sink(&dir).partition_by("Shop", |it: &(Order, u8)| it.0.shop.to_lowercase());
    assert_fails(write_all(by_shop(), [(order("a"), 1), (order("A"), 2)]), "its field `shop`");
    let by_key = sink(&dir).partition_by("k", |_| 1);
    assert_fails(write_all(by_key, [BTreeMap::from([("k", 2)])]), "its field `k`");
    write_all(by_shop(), [(order("a"), 1)]).unwrap();
}
