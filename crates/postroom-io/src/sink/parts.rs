//! The life of a part: started by a record, rolled, and handed over to be committed.
//!
//! Invariant: a part has at least one record, and all of its records fit its layout. A partition has
//! at most one part in progress, and a sink with no partitions has the one whose name is empty.

use std::collections::{BTreeSet, HashMap};
use std::task::{Poll, ready};
use std::time::Duration;

use postroom::{BoxError, Prepare, Schedule, TaskContext, TimerId, Timestamp};

use super::disk::DiskQueue;
use super::encoder::Encoder;
use super::name;
use super::rolling::{Rolling, Times};
use super::saved::{Files, InProgress};
use super::writer::Writer;
use super::{PartFile, WriteError, WriteErrorKind};

/// Parts beyond these are closed between writes. To roll them instead would make a file of each record,
/// where partitions take turns.
const MAX_OPEN: usize = 64;
const MAX_IN_PROGRESS: usize = 10_000;
/// A part rolls at this many, since all are kept until it is committed.
const MAX_COPIES: usize = 4;
/// What the parts may hold together, and how much is appended between two checks of that.
const MAX_MEMORY: usize = 32 << 20;
const CHECK_MEMORY_AFTER: usize = 1 << 20;
/// A firing looks at every part, so the next waits at least this long for each.
const PAUSE_PER_PART: Duration = Duration::from_micros(100);

pub(super) struct Parts {
    pub(super) disk: DiskQueue,
    pub(super) rolling: Rolling,
    pub(super) next_sequence: u64,
    token: u64,
    writers: Vec<Writer>,
    /// Each partition's place in `writers`.
    places: HashMap<String, usize>,
    /// The place that was written to last, which spares most look-ups.
    last: usize,
    unchecked_bytes: usize,
    /// Due no later than any part is, so that records need not move it. With its monotonic time.
    timer: Option<(TimerId, Duration)>,
    /// Closed since the last checkpoint. The disk may have yet to sync them.
    rolled: Vec<PartFile>,
}

impl Parts {
    pub(super) fn new(disk: DiskQueue) -> Self {
        Self {
            disk,
            rolling: Rolling::default(),
            next_sequence: 0,
            token: name::run_token(),
            writers: Vec::new(),
            places: HashMap::new(),
            last: 0,
            unchecked_bytes: 0,
            timer: None,
            rolled: Vec::new(),
        }
    }

    /// Appends the record that was encoded last.
    pub(super) fn append(
        &mut self,
        partition: &str,
        encoder: &Encoder,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        #[cfg(feature = "parquet")]
        if matches!(encoder, Encoder::Parquet(row) if row.has_new_kind) {
            self.writers.iter_mut().for_each(|writer| writer.retype(encoder));
        }
        let last = self.writers.get(self.last);
        if !last.is_some_and(|it| it.partition == partition && it.admits(encoder)) {
            self.last = self.find(partition, encoder, cx)?;
        }
        let (writer, line) = (&mut self.writers[self.last], encoder.line());
        writer.times.written = cx.monotonic();
        writer.append(line, &mut self.disk)?;
        if writer.length() >= self.rolling.bytes {
            self.roll(self.last, cx)?;
        }
        self.unchecked_bytes += line.len();
        if self.unchecked_bytes > CHECK_MEMORY_AFTER {
            self.limit_memory(cx)?;
        }
        Ok(())
    }

    /// The place of the part that takes the record, which is started if there is none.
    #[inline(never)]
    fn find(
        &mut self,
        partition: &str,
        encoder: &Encoder,
        cx: &mut TaskContext<'_>,
    ) -> Result<usize, BoxError> {
        match self.places.get(partition) {
            Some(&place) if self.writers[place].admits(encoder) => return Ok(place),
            Some(&place) => self.roll(place, cx)?,
            None if self.writers.len() >= MAX_IN_PROGRESS => {
                let quietest = self.writers.iter().enumerate().min_by_key(|it| it.1.times.written);
                self.roll(quietest.map_or(0, |(place, _)| place), cx)?;
            }
            None => {}
        }
        let task = cx.share().index();
        let name = name::committed(self.next_sequence, self.token, task, encoder.extension());
        self.next_sequence = self.next_sequence.saturating_add(1);
        let state = InProgress {
            part: PartFile { name: format!("{partition}{name}"), length: 0, copies: Vec::new() },
            layout: encoder.layout().clone(),
            started_ms: cx.now().as_millis(),
        };
        let place = self.open(state, cx)?;
        self.writers[place].begin(encoder);
        Ok(place)
    }

    #[cold]
    fn limit_memory(&mut self, cx: &mut TaskContext<'_>) -> Result<(), WriteError> {
        self.unchecked_bytes = 0;
        let total: usize = self.writers.iter().map(Writer::memory).sum();
        if total > MAX_MEMORY {
            // The smaller ones hold at most half of the limit between them.
            let share = MAX_MEMORY / 2 / self.writers.len();
            for place in (0..self.writers.len()).rev() {
                if self.writers[place].memory() > share {
                    self.writers[place].free_memory(&mut self.disk)?;
                }
                // Only the end of a Parquet file frees its footer.
                if self.writers[place].memory() > share {
                    self.roll(place, cx)?;
                }
            }
        }
        Ok(())
    }

    /// Carries on with copies of the parts that a checkpoint had in progress, since their last writer
    /// may yet wake. The other unfinished files that were `found` are later work, and are removed.
    ///
    /// Those of tasks that are no more are rolled. So a task's state names only files that it has
    /// made, and no task need wait for another before it cleans up.
    pub(super) fn recover(
        &mut self,
        dealt: Vec<InProgress>,
        mut found: BTreeSet<String>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        let (task, folder, mut resumed) = (cx.share().index(), self.disk.folder(), Vec::new());
        for state in dealt {
            if folder.can_resume(&state.part)? {
                let names = state.part.superseded().chain([state.part.unfinished()]);
                names.for_each(|name| _ = found.remove(&name));
                resumed.push(state);
            }
        }
        found.iter().try_for_each(|name| folder.remove(name))?;
        folder.sync()?;
        for mut state in resumed {
            state.part = self.disk.folder().copy(&state.part, name::copy(self.token, task))?;
            let is_own = name::parse(&state.part.name).is_some_and(|it| it.1 == task);
            if is_own && state.part.copies.len() < MAX_COPIES {
                self.open(state, cx)?;
            } else {
                let writer = Writer::open(&mut self.disk, state, Times::default(), false)?;
                self.rolled.push(writer.close(&mut self.disk)?);
                cx.note_change();
            }
        }
        Ok(())
    }

    fn open(&mut self, state: InProgress, cx: &mut TaskContext<'_>) -> Result<usize, BoxError> {
        let (now, started) = (cx.monotonic(), Timestamp::from_millis(state.started_ms));
        let times = Times::new(now, cx.now().duration_since(started));
        self.fire_within(self.rolling.time_left(&times, now), cx)?;
        let place = self.writers.len();
        let writer = Writer::open(&mut self.disk, state, times, place < MAX_OPEN)?;
        self.places.insert(writer.partition.clone(), place);
        self.writers.push(writer);
        Ok(place)
    }

    fn fire_within(&mut self, delay: Duration, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        let due = cx.monotonic().saturating_add(delay);
        if self.timer.is_none_or(|(_, set)| due < set) {
            self.cancel_timer(cx);
            self.timer = Some((cx.set_timer(Schedule::after(delay), 0)?, due));
        }
        Ok(())
    }

    fn cancel_timer(&mut self, cx: &mut TaskContext<'_>) {
        if let Some((timer, _)) = self.timer.take() {
            cx.cancel_timer(timer);
        }
    }

    pub(super) fn on_timer(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.cancel_timer(cx);
        let (now, mut least) = (cx.monotonic(), Duration::MAX);
        for place in (0..self.writers.len()).rev() {
            match self.rolling.time_left(&self.writers[place].times, now) {
                Duration::ZERO => self.roll(place, cx)?,
                left => least = least.min(left),
            }
        }
        match self.writers.len() as u32 {
            0 => Ok(()),
            parts => self.fire_within(least.max(PAUSE_PER_PART * parts), cx),
        }
    }

    /// The last writer takes its place.
    fn roll(&mut self, place: usize, cx: &mut TaskContext<'_>) -> Result<(), WriteError> {
        let writer = self.writers.swap_remove(place);
        self.places.remove(&writer.partition);
        if let Some(moved) = self.writers.get(place) {
            self.places.insert(moved.partition.clone(), place);
        }
        if self.writers.is_empty() {
            self.cancel_timer(cx);
        }
        self.rolled.push(writer.close(&mut self.disk)?);
        Ok(())
    }

    /// Makes all that was written durable, and hands over the parts that have rolled.
    pub(super) fn prepare(
        &mut self,
        out: &mut Prepare<'_, PartFile>,
        cx: &mut TaskContext<'_>,
    ) -> Poll<Result<(), WriteError>> {
        if self.rolling.on_checkpoint || out.is_last() {
            (0..self.writers.len()).rev().try_for_each(|place| self.roll(place, cx))?;
        }
        for writer in &mut self.writers {
            writer.sync(&mut self.disk)?;
            // A restore has only processing time to tell the part's age by.
            let started = cx.now() - writer.times.age(cx.monotonic());
            writer.state.started_ms = writer.state.started_ms.min(started.as_millis());
        }
        ready!(self.disk.poll_settled(cx))?;
        self.rolled.drain(..).for_each(|part| out.add(part));
        Poll::Ready(Ok(()))
    }

    /// What a snapshot must hold, straight after [`prepare`](Self::prepare).
    pub(super) fn save(&self) -> Files {
        debug_assert!(self.rolled.is_empty(), "{:?} would escape the snapshot", self.rolled);
        Files::new(self.next_sequence, self.writers.iter().map(|writer| writer.state.clone()))
    }

    /// An error in the part in progress, or in the folder if there is none or there are partitions.
    pub(super) fn error(&self, kind: WriteErrorKind) -> WriteError {
        let writer = self.places.get("").map(|&place| &self.writers[place]);
        WriteError::new(writer.map_or(self.disk.dir(), Writer::path), kind)
    }

    pub(super) fn close(&mut self) {
        self.writers.clear();
        self.places.clear();
        self.disk.close();
    }
}
