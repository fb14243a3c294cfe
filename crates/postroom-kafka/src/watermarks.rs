//! Event time through a repartition topic.
//!
//! A partition of such a topic mixes the records of every task that writes it, and in a replay those
//! may be weeks apart. So each writer follows its records with its watermark, in every partition,
//! and a reader takes the least. Times are in headers, since retention goes by a record's own time.

use postroom::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::Message;

/// A record's event time, in milliseconds as decimal text. It has no value if there is none.
pub(crate) const TIME: &str = "postroom.time";
/// A [`Mark`], as JSON, on a record that has nothing else.
pub(crate) const MARK: &str = "postroom.watermark";
const MOST_WRITERS: u32 = 1 << 16;

/// How far one writer has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) application: String,
    pub(crate) writer: u32,
    pub(crate) writers: u32,
    pub(crate) millis: i64,
    pub(crate) idle: bool,
}

pub(crate) enum Carried {
    Time(Option<Timestamp>),
    Mark(Mark),
}

impl Carried {
    /// `None` if no repartition sink wrote the message.
    pub(crate) fn by(message: &Message<'_>) -> Option<Self> {
        match message.headers().last()? {
            (TIME, None) => Some(Self::Time(None)),
            (TIME, Some(text)) => {
                let millis = str::from_utf8(text).ok()?.parse().ok()?;
                Some(Self::Time(Some(Timestamp::from_millis(millis))))
            }
            (MARK, Some(json)) => serde_json::from_slice(json).ok().map(Self::Mark),
            _ => None,
        }
    }
}

/// The latest marks that one partition has had.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Writers {
    application: String,
    /// Each writer's watermark, and whether it is idle.
    marks: Vec<(Timestamp, bool)>,
}

impl Writers {
    /// Returns the partition's watermark, or `None` if the mark is another application's.
    pub(crate) fn take(&mut self, mark: Mark) -> Option<Timestamp> {
        let is_foreign = !self.marks.is_empty() && self.application != mark.application;
        if is_foreign || mark.writers > MOST_WRITERS {
            return None;
        }
        // After a rescaling each writer has other input, and must be heard from again.
        if self.marks.len() != mark.writers as usize {
            self.marks = vec![(Timestamp::MIN, false); mark.writers as usize];
        }
        self.application = mark.application;
        let (time, is_idle) = self.marks.get_mut(mark.writer as usize)?;
        (*time, *is_idle) = (Timestamp::from_millis(mark.millis), mark.idle);

        let unfinished = || self.marks.iter().filter(|(time, _)| *time < Timestamp::MAX);
        let least = unfinished().filter(|(_, is_idle)| !is_idle).map(|(time, _)| *time).min();
        let furthest = unfinished().map(|(time, _)| *time).max();
        Some(least.or(furthest).unwrap_or(Timestamp::MAX))
    }

    pub(crate) fn are_idle(&self) -> bool {
        let is_done = |(time, is_idle): &(Timestamp, bool)| *is_idle || *time == Timestamp::MAX;
        !self.marks.is_empty() && self.marks.iter().all(is_done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watermark_is_the_least_of_the_writers_that_are_neither_idle_nor_finished() {
        let mut writers = Writers::default();
        let mut take = |application: &str, writer, millis, idle| {
            let mark =
                Mark { application: application.to_owned(), writer, writers: 2, millis, idle };
            writers.take(mark).map(Timestamp::as_millis)
        };
        assert_eq!(take("a", 0, 50, false), Some(i64::MIN));
        assert_eq!(take("a", 1, 10, false), Some(10));
        assert_eq!(take("a", 1, 10, true), Some(50));
        assert_eq!(take("a", 0, i64::MAX, false), Some(10));
        assert_eq!(take("b", 1, 99, false), None);
        assert_eq!(take("a", 1, i64::MAX, false), Some(i64::MAX));
    }
}
