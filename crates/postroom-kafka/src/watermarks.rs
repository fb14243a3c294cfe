//! Event time through a repartition topic.
//!
//! A partition of such a topic mixes the records of every task that writes it, and in a replay those
//! may be weeks apart. So each writer follows its records with its watermark, in every partition,
//! and a reader takes the least. Times are in headers, since retention goes by a record's own time.

use std::time::Duration;

use postroom::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::Message;

/// A record's event time, in milliseconds as decimal text. It has no value if there is none.
pub(crate) const TIME: &str = "postroom.time";
/// A [`Mark`], as JSON, on a record that has nothing else.
pub(crate) const MARK: &str = "postroom.watermark";
/// How often a writer repeats its mark.
pub(crate) const REPEAT: Duration = Duration::from_secs(5);
/// A writer that has died while idle may have input waiting. So its word lasts only this long.
const IDLE_LASTS: Duration = Duration::from_secs(15);
const MOST_WRITERS: u32 = 1 << 16;

/// How far one writer has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) application: String,
    pub(crate) writer: u32,
    pub(crate) writers: u32,
    pub(crate) millis: i64,
    pub(crate) idle: bool,
    /// The writer's processing time.
    pub(crate) at: Timestamp,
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
    /// Each writer's watermark, and when it last said that it is idle, if it still is.
    marks: Vec<(Timestamp, Option<Timestamp>)>,
    /// The processing time of the writer that was heard last.
    now: Option<Timestamp>,
}

impl Writers {
    /// Returns `None` if the mark is another application's.
    pub(crate) fn take(&mut self, mark: Mark) -> Option<()> {
        let is_foreign = !self.marks.is_empty() && self.application != mark.application;
        if is_foreign || mark.writers > MOST_WRITERS {
            return None;
        }
        // After a rescaling each writer has other input, and must be heard from again.
        if self.marks.len() != mark.writers as usize {
            self.marks = vec![(Timestamp::MIN, None); mark.writers as usize];
        }
        *self.marks.get_mut(mark.writer as usize)? =
            (Timestamp::from_millis(mark.millis), mark.idle.then_some(mark.at));
        (self.application, self.now) = (mark.application, Some(mark.at));
        Some(())
    }

    /// The watermark of each writer that has not finished, and whether it holds the others back.
    fn unfinished(&self) -> impl Iterator<Item = (Timestamp, bool)> {
        let holds =
            |idle_at: Option<Timestamp>| idle_at.is_none_or(|at| Some(at + IDLE_LASTS) < self.now);
        self.marks
            .iter()
            .filter(|it| it.0 < Timestamp::MAX)
            .map(move |(time, idle_at)| (*time, holds(*idle_at)))
    }

    pub(crate) fn watermark(&self) -> Timestamp {
        let least = self.unfinished().filter(|(_, holds)| *holds).map(|it| it.0).min();
        let furthest = || self.unfinished().map(|it| it.0).max();
        least.or_else(furthest).unwrap_or(if self.marks.is_empty() {
            Timestamp::MIN
        } else {
            Timestamp::MAX
        })
    }

    pub(crate) fn are_idle(&self) -> bool {
        !self.marks.is_empty() && self.unfinished().all(|(_, holds)| !holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watermark_is_the_least_of_the_writers_that_are_neither_freshly_idle_nor_finished() {
        let mut writers = Writers::default();
        let mut take = |application: &str, writer, millis, idle, second: i64| {
            let (application, at) = (application.to_owned(), Timestamp::from_millis(second * 1000));
            writers.take(Mark { application, writer, writers: 2, millis, idle, at })?;
            Some(writers.watermark().as_millis())
        };
        assert_eq!(take("a", 0, 50, false, 0), Some(i64::MIN));
        assert_eq!(take("a", 1, 10, false, 0), Some(10));
        assert_eq!(take("a", 1, 10, true, 0), Some(50));
        assert_eq!(take("a", 0, 60, false, 15), Some(60));
        assert_eq!(take("a", 0, 70, false, 16), Some(10));
        assert_eq!(take("a", 1, 10, true, 16), Some(70));
        assert_eq!(take("a", 0, i64::MAX, false, 16), Some(10));
        assert_eq!(take("b", 1, 99, false, 16), None);
        assert_eq!(take("a", 1, i64::MAX, false, 16), Some(i64::MAX));
    }
}
