//! What the queries of `flights` hold does not grow with their input.

use std::cell::Cell;
use std::fmt::Write;
use std::fs;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use postroom::Stream;
use postroom_examples::{Hourly, Query, Sessions};
use postroom_io::CsvSource;
use tempfile::NamedTempFile;

const WEEK: &str = include_str!("../data/departures-week1.csv");

/// The bundled week, `count` times over, each a week after the one before.
fn weeks(count: i64) -> String {
    let (header, rows) = WEEK.split_once('\n').unwrap();
    let mut text = format!("{header}\n");
    for shift in (0..count).map(|week| SignedDuration::from_hours(week * 7 * 24)) {
        for (scheduled, rest) in rows.lines().map(|row| row.split_once(',').unwrap()) {
            writeln!(text, "{},{rest}", scheduled.parse::<Timestamp>().unwrap() + shift).unwrap();
        }
    }
    text
}

/// How many results there were, and the most bytes that were allocated at once.
fn measure<Q: Query>(count: i64) -> (u64, u64) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, weeks(count)).unwrap();
    let results = Rc::new(Cell::new(0));
    let counter = Rc::clone(&results);
    let memory = allocation_counter::measure(|| {
        let rows = Stream::from_source(CsvSource::open(&file).unwrap(), Q::time());
        let pipeline = Q::windows(rows).for_each("count", move |_| {
            counter.update(|count| count + 1);
            Ok(())
        });
        pipeline.build().unwrap().run().unwrap();
    });
    (results.get(), memory.bytes_max)
}

fn assert_flat<Q: Query>() {
    let [(few, short), (many, long)] = [1, 10].map(measure::<Q>);
    assert!(many > 9 * few, "{few} results for one week, and {many} for ten");
    // Less than a byte for each further result.
    assert!(long < short + (many - few), "{short} bytes for one week, and {long} for ten");
}

#[test]
fn hourly_needs_no_more_memory_for_ten_times_the_input() {
    assert_flat::<Hourly>();
}

#[test]
fn sessions_needs_no_more_memory_for_ten_times_the_input() {
    assert_flat::<Sessions>();
}
