//! What task threads ran, and when.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::sync::lock;

#[derive(Clone, Copy)]
struct Span {
    track: usize,
    name: &'static str,
    start: Duration,
    end: Duration,
    records: u64,
}

#[derive(Clone, Default)]
struct Spans {
    tracks: Vec<String>,
    latest: VecDeque<Span>,
    capacity: usize,
}

/// The latest things that some tasks ran: each mail, batch of input, firing, slice of a snapshot and
/// wait. Give it to [`Pipeline::timeline`](crate::Pipeline::timeline) or
/// [`Job::timeline`](crate::Job::timeline). Clones share the same spans.
///
/// Serialised as JSON, at any time, it is a trace in Chrome's format, which
/// [Perfetto](https://ui.perfetto.dev) opens.
///
/// ```
/// use postroom::status::Timeline;
/// use postroom::{EventTime, IterSource, Stream};
///
/// let timeline = Timeline::new(100_000);
/// let numbers = Stream::from_source(IterSource::new(0..10), EventTime::given());
/// numbers.for_each("out", |_| Ok(())).timeline(&timeline).build()?.run()?;
/// assert!(serde_json::to_string(&timeline)?.contains(r#""records":10"#));
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[derive(derive_more::Debug, Clone)]
#[debug("Timeline({:?})", lock(&self.0).latest.len())]
pub struct Timeline(Arc<Mutex<Spans>>);

impl Timeline {
    /// A timeline that keeps this many spans, of 64 bytes each, and forgets older ones.
    pub fn new(spans: usize) -> Self {
        Self(Arc::new(Mutex::new(Spans { capacity: spans, ..Spans::default() })))
    }

    /// The track of this name, which is added if it is new. So a restarted task keeps its track.
    pub(crate) fn track(&self, name: &str) -> Track {
        let tracks = &mut lock(&self.0).tracks;
        let index = tracks.iter().position(|track| track == name).unwrap_or_else(|| {
            tracks.push(name.to_owned());
            tracks.len() - 1
        });
        Track { timeline: self.clone(), index }
    }
}

/// One task's row in a timeline.
pub(crate) struct Track {
    timeline: Timeline,
    index: usize,
}

impl Track {
    pub(crate) fn add(&self, name: &'static str, start: Duration, end: Duration, records: u64) {
        let Spans { latest, capacity, .. } = &mut *lock(&self.timeline.0);
        if latest.len() == *capacity && latest.pop_front().is_none() {
            return;
        }
        latest.push_back(Span { track: self.index, name, start, end, records });
    }
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Event<'a> {
    #[serde(rename = "M")]
    Metadata { name: &'static str, pid: u32, tid: usize, args: TrackName<'a> },
    /// Times are in microseconds.
    #[serde(rename = "X")]
    Complete {
        name: &'static str,
        pid: u32,
        tid: usize,
        ts: f64,
        dur: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        args: Option<Records>,
    },
}

#[derive(Serialize)]
struct TrackName<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct Records {
    records: u64,
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The spans are copied, so that a slow writer does not hold the lock that tasks need.
        let Spans { tracks, latest, .. } = lock(&self.0).clone();
        let micros = |time: Duration| time.as_nanos() as f64 / 1000.0;
        let names = (1..).zip(&tracks).map(|(tid, name)| Event::Metadata {
            name: "thread_name",
            pid: 1,
            tid,
            args: TrackName { name },
        });
        let spans =
            latest.into_iter().map(|Span { track, name, start, end, records }| Event::Complete {
                name,
                pid: 1,
                tid: track + 1,
                ts: micros(start),
                dur: micros(end.saturating_sub(start)),
                args: (records > 0).then_some(Records { records }),
            });
        serializer.collect_seq(names.chain(spans))
    }
}
