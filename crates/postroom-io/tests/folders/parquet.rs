//! Parquet files, as the `parquet` crate reads them. `duckdb.rs` checks each type.

use std::collections::BTreeMap;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use postroom_io::FileSink;
use serde::Serialize;
use serde_json::json;

use crate::partitions::Quick;
use crate::support::*;

fn sink<T>(dir: &Dir) -> FileSink<T> {
    FileSink::parquet(dir.path("")).on(Quick::default())
}

fn readers(dir: &Dir) -> Vec<SerializedFileReader<File>> {
    let open = |(_, path)| SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    dir.files(false).into_iter().map(open).collect()
}

fn first_column(dir: &Dir) -> Vec<Field> {
    readers(dir).into_iter().flatten().map(|row| row.unwrap().into_columns().remove(0).1).collect()
}

#[test]
fn crashes_lose_and_repeat_no_record() {
    for seed in 0..postroom_tests::effort(3, 15) {
        let dir = Dir::new();
        let count = write_through_crashes(seed, || sink(&dir).partition_by("k", |it| it % 2));
        let expected = (0..count).step_by(2).chain((1..count).step_by(2)).map(Field::ULong);
        assert_eq!(first_column(&dir), Vec::from_iter(expected), "seed {seed}");
        assert_eq!(dir.files(true), []);
    }
}

#[derive(Serialize)]
struct Id(u64);

#[test]
fn a_column_of_nulls_takes_the_type_of_a_later_value() {
    let dir = Dir::new();
    write_all(sink(&dir), [None, Some(Id(7))]).unwrap();
    assert_eq!((readers(&dir).len(), first_column(&dir)), (1, vec![Field::Null, Field::ULong(7)]));
}

#[test]
fn rows_leave_memory_as_row_groups_and_a_type_shown_after_one_starts_a_file() {
    let dir = Dir::new();
    let rows = [None, None, None, Some(Id(7))].map(|id| (id, "x".repeat(3 << 20)));
    write_all(sink(&dir), rows).unwrap();
    assert_eq!(Vec::from_iter(readers(&dir).iter().map(FileReader::num_row_groups)), [3, 1]);
    assert_eq!(first_column(&dir), [Field::Null, Field::Null, Field::Null, Field::ULong(7)]);
}

#[test]
fn files_roll_when_their_footers_take_too_much_memory() {
    let dir = Dir::new();
    let row = |key: u32, width| (key, "x".repeat(width), [[0_u8; 32]; 8]);
    let rows = (0..70).map(|key| row(key, 500_000)).chain([row(0, 1)]);
    write_all(sink(&dir).partition_by("k", |it: &(u32, _, _)| it.0), rows).unwrap();
    assert_eq!(dir.files(false).iter().filter(|(partition, _)| partition == "k=0").count(), 2);
}

#[test]
fn what_cannot_be_written_is_refused_by_field() {
    #[derive(Serialize)]
    struct Row<T> {
        field: T,
    }
    #[track_caller]
    fn assert_refused<T: Serialize + 'static>(fields: Vec<T>, what: &str) {
        let rows = fields.into_iter().map(|field| Row { field });
        assert_fails(write_all(sink(&Dir::new()), rows), &format!("its field `field` is {what}"));
    }
    assert_refused(vec![[1, 2].to_vec()], "a list");
    assert_refused(vec![BTreeMap::from([(1, 2)])], "a map");
    assert_refused(vec![10_i128.pow(38)], "a number of over 38 digits");
    assert_refused(vec![Some(None::<u8>)], "`Some` of nothing");
    assert_refused(vec![json!(true), json!("yes")], "Text after Bool");
    assert_fails(write_all(sink(&Dir::new()), [vec![1, 2], vec![1]]), "fewer columns");
}

#[test]
fn a_type_that_one_partition_shows_is_that_of_the_others_too() {
    let dir = Dir::new();
    let sink = sink(&dir).partition_by("k", Option::<Id>::is_some);
    write_all(sink, [None, Some(Id(7))]).unwrap();
    let files = readers(&dir);
    assert_eq!(
        files[0].metadata().file_metadata().schema(),
        files[1].metadata().file_metadata().schema()
    );
}
