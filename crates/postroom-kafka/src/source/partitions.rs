//! A source's partitions while it runs, and which of them is read next.

use std::collections::HashMap;
use std::sync::Arc;

use postroom::{SourceContext, Split, Timestamp};

use super::partition::{Partition, Position};
use super::watcher::{Sighting, Watcher};
use crate::error::Error;
use crate::reader::{Feed, Reader};
use crate::watermarks::Writers;

pub(super) enum Turn {
    /// The partition of this index.
    Of(usize),
    /// The partition that must be read next has records on their way.
    Fetching,
    /// Splits have been closed, which takes effect with the source's next answer.
    Again,
    CaughtUp,
    Ended,
}

pub(super) struct Partitions {
    pub(super) all: Vec<Partition>,
    pub(super) reader: Arc<Reader>,
    pub(super) watcher: Watcher,
    /// A survey of this run has been taken.
    pub(super) is_surveyed: bool,
    pub(super) until_end: bool,
    /// See [`Partition::take`].
    pub(super) keeps_stops: bool,
    pub(super) is_repartitioned: bool,
    /// A split with no records, which holds the watermark for a while after a silence.
    pub(super) pause: Option<Split>,
    /// The index of the partition that was read last.
    pub(super) current: usize,
}

impl Partitions {
    /// The partition furthest behind in event time goes first, so that a replay keeps few windows open.
    pub(super) fn next_turn(&mut self, cx: &mut SourceContext<'_>) -> Result<Turn, Error> {
        while let Ok(survey) = self.watcher.surveys.try_recv() {
            self.take_survey(survey?, cx)?;
        }
        if !self.is_surveyed {
            return Ok(Turn::Fetching);
        }
        let has_closed = self.until_end && self.close_done(cx);
        if self.until_end && self.all.iter().all(Partition::is_done) {
            self.check_topics()?;
            return Ok(if has_closed && cx.suspends_at_end() { Turn::Again } else { Turn::Ended });
        }
        let unread = |it: &Partition| it.split.filter(|_| !it.is_done());
        // A partition that is done but keeps its say would pause the others for good.
        let is_stuck = self.all.iter().any(|it| it.split.is_some() && it.is_done())
            && self.all.iter().filter_map(unread).all(|split| cx.is_paused(split));
        let (mut ready, mut awaited) = (None::<(Timestamp, usize)>, None);
        // Those that are level take turns.
        for index in
            (self.current + 1..self.all.len()).chain(0..self.all.len().min(self.current + 1))
        {
            let partition = &self.all[index];
            let Some(split) = unread(partition).filter(|it| is_stuck || !cx.is_paused(*it)) else {
                continue;
            };
            let watermark = cx.watermark_of(split);
            if partition.feed.as_ref().is_some_and(Feed::may_have_more) {
                ready = ready.filter(|(least, _)| *least <= watermark).or(Some((watermark, index)));
            } else if partition.is_behind() {
                awaited = awaited.filter(|least| *least <= watermark).or(Some(watermark));
            }
        }
        Ok(match (ready, awaited) {
            (Some((watermark, index)), awaited) if awaited.is_none_or(|it| it >= watermark) => {
                Turn::Of(index)
            }
            (_, Some(_)) => Turn::Fetching,
            _ => Turn::CaughtUp,
        })
    }

    /// Closes the splits that have no more to say, and returns whether there were any. If another run
    /// follows, a partition goes on holding the watermark unless it had nothing new, which is its idleness.
    fn close_done(&mut self, cx: &mut SourceContext<'_>) -> bool {
        let (is_last, suspends) = (self.all.iter().all(Partition::is_done), cx.suspends_at_end());
        let done = self.all.iter_mut().filter(|it| it.is_done() && !(suspends && it.has_given));
        let splits = done.filter_map(|it| it.split.take()).chain(self.pause.take_if(|_| is_last));
        splits.map(|split| cx.close_split(split)).count() > 0
    }

    /// Ends a silence of the whole source. Records for the partitions of other sources, tasks and
    /// processes are likely close behind, so nothing may move the watermark until they have had time to come.
    #[cold]
    pub(super) fn wake(&mut self, cx: &mut SourceContext<'_>) {
        if self.pause.is_none() {
            self.pause = Some(cx.open_split("after a silence"));
            self.select(cx);
        }
        cx.resume_splits();
    }

    pub(super) fn select(&self, cx: &mut SourceContext<'_>) {
        self.all.get(self.current).and_then(|it| it.split).into_iter().for_each(|it| cx.select(it));
    }

    fn take_survey(
        &mut self,
        survey: Option<Vec<Sighting>>,
        cx: &mut SourceContext<'_>,
    ) -> Result<(), Error> {
        let Some(sightings) = survey else {
            // Silence from a broker that cannot be reached says nothing of its partitions.
            self.all.iter().filter_map(|it| it.split).for_each(|split| cx.set_backlog(split, true));
            cx.resume_splits();
            return Ok(());
        };
        let mut known: HashMap<_, _> =
            self.all.iter().map(|it| it.position.place()).zip(0..).collect();
        for sighting in sightings {
            let index = known.remove(&sighting.place).unwrap_or(self.all.len());
            if let (Some(arrival), None) = (&sighting.arrival, self.all.get(index)) {
                let position = Position {
                    topic: sighting.place.topic.to_string(),
                    partition: sighting.place.partition,
                    next: arrival.next,
                    at_end: false,
                    topic_id: None,
                    last_end: None,
                    writers: self.is_repartitioned.then(Writers::default),
                };
                self.all.push(Partition::open(position, self.until_end, cx));
                cx.note_change();
            }
            self.all[index].take(Some(sighting), self.keeps_stops, cx);
        }
        known
            .into_values()
            .for_each(|index: usize| self.all[index].take(None, self.keeps_stops, cx));
        if !std::mem::replace(&mut self.is_surveyed, true) && self.all.is_empty() {
            // A source whose splits are all closed is idle, and one that never had any is not.
            let split = cx.open_split("no partitions");
            if self.until_end {
                self.pause = Some(split);
            } else {
                cx.close_split(split);
            }
            cx.note_change();
        }
        self.check_topics()
    }

    pub(super) fn check_topics(&mut self) -> Result<(), Error> {
        let events = self.reader.events();
        self.all.iter_mut().try_for_each(|partition| partition.check_topic(events))
    }
}
