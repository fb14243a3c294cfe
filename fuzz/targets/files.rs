//! Reads any bytes as CSV or JSON Lines, leaving the dialect to be detected.
//!
//! Nothing may panic or hang, and a restore from between two rows must give the remaining rows.
//! The input's first byte chooses the settings and its second the row, so a seed is easy to write.

#![no_main]

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::rc::Rc;

use postroom::testing::run_until_idle;
use postroom::{Barrier, CheckpointId, EventTime, Handle, Source, Stream};
use postroom_io::{CsvSource, JsonLinesSource, ReadError};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "rows are compared as they print")]
struct Row {
    id: i64,
    name: Option<String>,
    price: Option<f64>,
}

#[derive(Default)]
struct Run {
    rows: Vec<String>,
    /// With the number of rows before it.
    snapshot: Option<(usize, Vec<u8>)>,
    failed: bool,
}

/// Reads to the end, and asks for a snapshot after row `stop`.
fn read(source: impl Source<Out: Debug>, from: Option<Vec<u8>>, stop: usize) -> Run {
    let (run, handle) = (Rc::new(RefCell::new(Run::default())), Rc::new(OnceCell::<Handle>::new()));
    let (rows, saved, asker) = (Rc::clone(&run), Rc::clone(&run), Rc::clone(&handle));
    let mut pipeline = Stream::from_source(source, EventTime::given())
        .for_each("rows", move |row| {
            let rows = &mut rows.borrow_mut().rows;
            rows.push(format!("{row:?}"));
            if rows.len() == stop {
                asker.get().unwrap().barrier(Barrier::new(CheckpointId::new(1)));
            }
            Ok(())
        })
        .on_snapshot(move |snapshot| {
            let Run { rows, snapshot: first, .. } = &mut *saved.borrow_mut();
            first.get_or_insert((rows.len(), snapshot.into_bytes()));
            Ok(())
        });
    if let Some(snapshot) = from {
        pipeline = pipeline.restore(snapshot);
    }
    let ended = pipeline.build().and_then(|mut task| {
        handle.get_or_init(|| task.handle());
        run_until_idle(&mut task)
    });
    Run { failed: ended.is_err_and(|error| !error.to_string().is_empty()), ..run.take() }
}

fn check<S: Source<Out: Debug>>(open: impl Fn() -> Result<S, ReadError>, stop: usize) {
    let Ok(source) = open() else { return };
    let whole = read(source, None, stop);
    if let Some((before, snapshot)) = whole.snapshot {
        let rest = read(open().unwrap(), Some(snapshot), 0);
        assert_eq!((&rest.rows[..], rest.failed), (&whole.rows[before..], whole.failed));
    }
}

fn check_csv<T: DeserializeOwned + Debug + 'static>(path: &Path, settings: Settings) {
    let open = || {
        let source = CsvSource::<T>::open(path)?.max_row_bytes(settings.row_bytes);
        Ok(if settings.has_header { source } else { source.no_header() }.with_bad_rows())
    };
    check(open, settings.stop);
}

#[derive(Clone, Copy)]
struct Settings {
    has_header: bool,
    row_bytes: usize,
    stop: usize,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, stop, bytes @ ..] = input else { return };
    let settings = Settings {
        has_header: choice & 4 == 0,
        row_bytes: if choice & 8 == 0 { 1 << 20 } else { 24 },
        stop: usize::from(stop % 16),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    match choice & 3 {
        0 => check_csv::<Row>(file.path(), settings),
        1 => check_csv::<BTreeMap<String, String>>(file.path(), settings),
        2 => check_csv::<(f64, String)>(file.path(), settings),
        _ => {
            let open = || {
                let source = JsonLinesSource::<serde_json::Value>::open(&file)?;
                Ok(source.max_row_bytes(settings.row_bytes).with_bad_rows())
            };
            check(open, settings.stop);
        }
    }
});
