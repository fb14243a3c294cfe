//! A source's partitions while it runs, and which of them is read next.

use std::collections::HashMap;
use std::sync::Arc;

use postroom::{SourceContext, Timestamp};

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
    pub(super) is_repartitioned: bool,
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
        let (mut ready, mut awaited, mut is_open) = (None::<(Timestamp, usize)>, None, false);
        // Those that are level take turns.
        for index in
            (self.current + 1..self.all.len()).chain(0..self.all.len().min(self.current + 1))
        {
            let partition = &mut self.all[index];
            if self.until_end && partition.has_reached_first_end() {
                partition.split.take().into_iter().for_each(|split| cx.close_split(split));
            }
            let Some(split) = partition.split else { continue };
            let watermark = cx.watermark_of(split);
            is_open = true;
            if cx.is_paused(split) {
                continue;
            }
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
            _ if is_open || !self.until_end => Turn::CaughtUp,
            _ => self.check_topics().map(|()| Turn::Ended)?,
        })
    }

    fn take_survey(
        &mut self,
        survey: Option<Vec<Sighting>>,
        cx: &mut SourceContext<'_>,
    ) -> Result<(), Error> {
        let Some(sightings) = survey else {
            // Silence from a broker that cannot be reached says nothing of its partitions.
            self.all.iter().filter_map(|it| it.split).for_each(|split| cx.set_backlog(split, true));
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
                    writers: self.is_repartitioned.then(Writers::default),
                };
                self.all.push(Partition::open(position, cx));
                cx.note_change();
            }
            self.all[index].take(Some(sighting), cx);
        }
        known.into_values().for_each(|index: usize| self.all[index].take(None, cx));
        if !std::mem::replace(&mut self.is_surveyed, true) && self.all.is_empty() {
            // A source whose splits are all closed is idle, and one that never had any is not.
            let split = cx.open_split("none");
            cx.close_split(split);
            cx.note_change();
        }
        self.check_topics()
    }

    pub(super) fn check_topics(&mut self) -> Result<(), Error> {
        let events = self.reader.events();
        self.all.iter_mut().try_for_each(|partition| partition.check_topic(events))
    }
}
