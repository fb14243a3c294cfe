//! A source's thread, for all that would block its task: it finds partitions, asks where they end,
//! and commits offsets.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};

use super::selection::{Portion, Start, Subscription};
use crate::client::{self, Place};
use crate::error::{Error, Failure, no_thread};
use crate::reader::{Feed, Reader, known};
use crate::scope::Offsets;
use crate::topics::SPREAD;

const INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(100);
/// How long a source that closes waits for its last offsets to be committed.
const LAST_COMMIT: Duration = Duration::from_secs(2);

/// What the brokers say of one partition.
pub(super) struct Sighting {
    pub(super) place: Place,
    /// Where it ends, without and with its open transactions.
    pub(super) ends: (i64, i64),
    /// In its first sighting.
    pub(super) arrival: Option<Arrival>,
}

pub(super) struct Arrival {
    pub(super) next: i64,
    pub(super) feed: Feed,
    pub(super) at_end: Arc<AtomicBool>,
}

/// Every partition of the source, or `None` if the brokers did not answer.
pub(super) type Survey = Result<Option<Vec<Sighting>>, Error>;

pub(super) struct Watch {
    pub(super) reader: Arc<Reader>,
    pub(super) subscription: Subscription,
    pub(super) portion: Portion,
    pub(super) start: Start,
    /// It looks for new partitions after its first survey too.
    pub(super) discovers: bool,
    /// For partitions that are not assigned yet: the saved offset, and whether that was the end.
    pub(super) restored: HashMap<Place, (i64, bool)>,
    pub(super) waker: Waker,
}

/// The task's end of the thread.
pub(super) struct Watcher {
    pub(super) surveys: Receiver<Survey>,
    pub(super) commits: Sender<Offsets>,
    /// Closed once the last offsets have been committed.
    committed: Receiver<()>,
}

impl Watcher {
    pub(super) fn spawn(watch: Watch) -> Result<Self, Error> {
        let ((post, surveys), (commits, orders)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        let (done, committed) = crossbeam_channel::bounded(0);
        let run = move || {
            let mut thread =
                Thread { watch, assigned: Vec::new(), has_begun: false, missing: None };
            thread.run(&post, &orders);
            drop(done);
            thread
                .watch
                .reader
                .unassign(&Vec::from_iter(thread.assigned.into_iter().map(|it| it.0)));
        };
        let thread = std::thread::Builder::new().name("kafka-watcher".to_owned());
        thread.spawn(run).map_err(|error| no_thread(&error))?;
        Ok(Self { surveys, commits, committed })
    }

    /// The source must have dropped its feeds and its reader.
    pub(super) fn close(self, waits: bool) {
        drop((self.surveys, self.commits));
        if waits {
            _ = self.committed.recv_timeout(LAST_COMMIT);
        }
    }
}

struct Thread {
    watch: Watch,
    /// With each, whether the last thing read from it was its end.
    assigned: Vec<(Place, Arc<AtomicBool>)>,
    has_begun: bool,
    /// Since when a topic that is needed has been missing.
    missing: Option<Instant>,
}

impl Thread {
    fn run(&mut self, surveys: &Sender<Survey>, commits: &Receiver<Offsets>) {
        let (began, mut due, mut last) = (Instant::now(), Instant::now(), Vec::new());
        loop {
            match commits.recv_deadline(due) {
                Ok(offsets) => {
                    last = commits.try_iter().last().unwrap_or(offsets);
                    self.commit(&last, CommitMode::Async);
                }
                Err(RecvTimeoutError::Disconnected) if last.is_empty() => return,
                Err(RecvTimeoutError::Disconnected) => return self.commit(&last, CommitMode::Sync),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if Instant::now() < due {
                continue;
            }
            let reader = Arc::clone(&self.watch.reader);
            reader.events();
            due = Instant::now() + INTERVAL;
            // A task under backpressure has not read the last one.
            if surveys.is_empty() {
                let survey = self.survey().map(Some).or_else(|failure| {
                    due = Instant::now() + RETRY;
                    reader
                        .cluster
                        .allow_retry(reader.events().explain(failure), began)
                        .map(|()| None)
                });
                _ = surveys.send(survey);
                self.watch.waker.wake_by_ref();
            }
        }
    }

    /// They are only for others to see, so a failure is left to the next commit.
    fn commit(&self, offsets: &Offsets, mode: CommitMode) {
        let list = client::list(offsets.iter().map(|(place, next)| (place, Offset::Offset(*next))));
        let consumer = &self.watch.reader.consumer;
        if let Err(error) = list.and_then(|list| consumer.commit(&list, mode)) {
            tracing::warn!(%error, "the group's offsets are not up to date");
        }
    }

    fn survey(&mut self) -> Result<Vec<Sighting>, Failure> {
        let mut places = self.find_places()?;
        places.sort_by_key(|it| (Arc::clone(&it.topic), it.partition));
        let assigned: HashSet<_> = self.assigned.iter().map(|it| &it.0).collect();
        if self.has_begun && !self.watch.discovers {
            places.retain(|place| assigned.contains(place));
        }
        let reader = &self.watch.reader;
        let ends = known(reader.offsets(&places, Offset::End)?)?;
        let ends = ends.into_iter().zip(known(reader.ends_with_open_transactions(&places)?)?);
        let sighting = |(place, ends)| Sighting { place, ends, arrival: None };
        let mut sightings = Vec::from_iter(places.into_iter().zip(ends).map(sighting));

        let new = Vec::from_iter(sightings.iter_mut().filter(|it| !assigned.contains(&it.place)));
        let (places, ends): (Vec<_>, Vec<_>) =
            new.iter().map(|it| (it.place.clone(), it.ends.0)).unzip();
        for (sighting, arrival) in new.into_iter().zip(self.assign(&places, &ends)?) {
            sighting.arrival = Some(arrival);
        }
        self.has_begun = true;
        Ok(sightings)
    }

    /// The task's partitions that exist.
    fn find_places(&mut self) -> Result<Vec<Place>, Failure> {
        let Watch { reader, subscription, portion, restored, .. } = &self.watch;
        let topics = subscription.look_up(reader)?;
        reader.cluster.note_answer();
        let (mut places, mut missing) = (Vec::new(), None);
        for (topic, count) in topics {
            match count {
                Some(count) => portion.check(&topic, count)?,
                None if matches!(subscription, Subscription::Named(_)) => {
                    missing = Some(Error::NoTopic { topic: topic.to_string() });
                }
                None => {}
            }
            let all = (0..count.unwrap_or(0))
                .map(|partition| Place { topic: Arc::clone(&topic), partition });
            places.extend(all.filter(|place| portion.has(place)));
        }

        // A topic that a pattern matched may go once it has been read.
        let may_go = |at_end: bool| at_end && matches!(subscription, Subscription::Pattern(_));
        let found: HashSet<_> = places.iter().collect();
        let assigned = self.assigned.iter().map(|(place, at_end)| (place, at_end.load(SeqCst)));
        let mut read = assigned.chain(restored.iter().map(|(place, (_, at_end))| (place, *at_end)));
        if let Some((place, _)) =
            read.find(|(place, at_end)| !found.contains(place) && !may_go(*at_end))
        {
            missing = Some(Error::TopicReplaced { topic: place.topic.to_string() });
        }
        self.missing = missing.is_some().then(|| self.missing.unwrap_or_else(Instant::now));
        match missing.zip(self.missing) {
            Some((error, since)) if since.elapsed() >= SPREAD => return Err(error.into()),
            Some((error, _)) => return Err(Failure::Passing(error.to_string())),
            None => {}
        }
        Ok(places)
    }

    fn assign(&mut self, places: &[Place], ends: &[i64]) -> Result<Vec<Arrival>, Failure> {
        let Watch { reader, start, restored, waker, .. } = &mut self.watch;
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let start = if self.has_begun { Start::Earliest } else { *start };
        let fresh = match places.iter().all(|place| restored.contains_key(place)) {
            true => ends.to_vec(),
            false => start.offsets(reader, places, ends)?,
        };
        let next = |(place, fresh): (&Place, i64)| {
            (place.clone(), restored.get(place).map_or(fresh, |it| it.0))
        };
        let starts = Vec::from_iter(places.iter().zip(fresh).map(next));
        let feeds = reader.assign(&starts, waker)?;
        let arrive = |((place, next), feed): ((Place, i64), Feed)| {
            let at_end = Arc::<AtomicBool>::default();
            restored.remove(&place);
            self.assigned.push((place, Arc::clone(&at_end)));
            Arrival { next, feed, at_end }
        };
        Ok(starts.into_iter().zip(feeds).map(arrive).collect())
    }
}
