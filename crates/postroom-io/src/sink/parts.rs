//! The life of a part: started by a record, rolled, and handed over to be committed.
//!
//! Invariant: a part has at least one record, and all of its records fit its layout.

use postroom::{BoxError, Prepare, Schedule, TaskContext, TimerId, Timestamp};

use super::encoder::Encoder;
use super::folder::Folder;
use super::name;
use super::rolling::{Rolling, Times};
use super::saved::{Files, InProgress};
use super::writer::Writer;
use super::{PartFile, WriteError, WriteErrorKind};

pub(super) struct Parts {
    pub(super) folder: Folder,
    pub(super) rolling: Rolling,
    pub(super) next_sequence: u64,
    token: u64,
    writer: Option<Writer>,
    times: Times,
    /// Due no later than the part in progress is, so that records need not move it.
    timer: Option<TimerId>,
    /// Synced and closed since the last checkpoint.
    rolled: Vec<PartFile>,
}

impl Parts {
    pub(super) fn new(folder: Folder) -> Self {
        Self {
            folder,
            rolling: Rolling::default(),
            next_sequence: 0,
            token: name::run_token(),
            writer: None,
            times: Times::default(),
            timer: None,
            rolled: Vec::new(),
        }
    }

    /// Appends the record that was encoded last.
    pub(super) fn append(
        &mut self,
        encoder: &Encoder,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.times.written = cx.monotonic();
        let writer = match &mut self.writer {
            Some(writer) if writer.state.layout.admits(encoder.layout()) => writer,
            _ => self.start(encoder, cx)?,
        };
        writer.append(encoder.line())?;
        if writer.state.part.length >= self.rolling.bytes {
            self.roll(cx)?;
        }
        Ok(())
    }

    #[cold]
    fn start(
        &mut self,
        encoder: &Encoder,
        cx: &mut TaskContext<'_>,
    ) -> Result<&mut Writer, BoxError> {
        self.roll(cx)?;
        let name = name::committed(
            self.next_sequence,
            self.token,
            cx.share().index(),
            encoder.extension(),
        );
        self.next_sequence = self.next_sequence.saturating_add(1);
        let state = InProgress {
            part: PartFile { name, length: 0 },
            layout: encoder.layout().clone(),
            started_ms: cx.now().as_millis(),
        };
        let writer = self.open(state, cx)?;
        writer.append(encoder.layout().header.as_bytes())?;
        Ok(writer)
    }

    /// Carries on with the part that a checkpoint had in progress, and removes all later work.
    ///
    /// Those of tasks that are no more are committed. So a task's state names only its own files, and
    /// no task need wait for another before it cleans up.
    pub(super) fn recover(
        &mut self,
        dealt: Vec<InProgress>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        let mut in_progress = None;
        for state in dealt {
            if !self.folder.can_resume(&state.part)? {
                continue;
            } else if name::parse(&state.part.name).is_some_and(|it| it.1 == cx.share().index()) {
                in_progress = Some(state);
            } else {
                let part = state.part.clone();
                Writer::open(&mut self.folder, state)?.sync()?;
                self.folder.publish(&part)?;
            }
        }
        self.folder.remove_unfinished(cx.share(), in_progress.as_ref().map(|state| &state.part))?;
        if let Some(state) = in_progress {
            self.open(state, cx)?;
        }
        Ok(())
    }

    fn open(
        &mut self,
        state: InProgress,
        cx: &mut TaskContext<'_>,
    ) -> Result<&mut Writer, BoxError> {
        let (now, started) = (cx.monotonic(), Timestamp::from_millis(state.started_ms));
        self.times = Times::new(now, cx.now().duration_since(started));
        let left = self.rolling.time_left(&self.times, now);
        self.timer = Some(cx.set_timer(Schedule::after(left), 0)?);
        Ok(self.writer.insert(Writer::open(&mut self.folder, state)?))
    }

    pub(super) fn on_timer(&mut self, cx: &mut TaskContext<'_>) -> Result<(), BoxError> {
        let left = self.rolling.time_left(&self.times, cx.monotonic());
        if self.writer.is_some() && !left.is_zero() {
            self.timer = Some(cx.set_timer(Schedule::after(left), 0)?);
        } else {
            self.roll(cx)?;
        }
        Ok(())
    }

    fn roll(&mut self, cx: &mut TaskContext<'_>) -> Result<(), WriteError> {
        if let Some(timer) = self.timer.take() {
            cx.cancel_timer(timer);
        }
        if let Some(mut writer) = self.writer.take() {
            writer.sync()?;
            self.rolled.push(writer.state.part);
        }
        Ok(())
    }

    /// Makes all that was written durable, and hands over the parts that have rolled.
    pub(super) fn prepare(
        &mut self,
        out: &mut Prepare<'_, PartFile>,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), WriteError> {
        if self.rolling.on_checkpoint || out.is_last() {
            self.roll(cx)?;
        }
        if let Some(writer) = &mut self.writer {
            writer.sync()?;
            // A restore has only processing time to tell the part's age by.
            let started = cx.now() - self.times.age(cx.monotonic());
            writer.state.started_ms = writer.state.started_ms.min(started.as_millis());
        }
        self.folder.sync()?;
        self.rolled.drain(..).for_each(|part| out.add(part));
        Ok(())
    }

    /// What a snapshot must hold, straight after [`prepare`](Self::prepare).
    pub(super) fn save(&self) -> Files {
        debug_assert!(self.rolled.is_empty(), "{:?} would escape the snapshot", self.rolled);
        let in_progress = self.writer.as_ref().map(|writer| writer.state.clone());
        Files { next_sequence: self.next_sequence, in_progress }
    }

    /// An error in the part in progress, or in the folder if there is none.
    pub(super) fn error(&self, kind: WriteErrorKind) -> WriteError {
        WriteError::new(self.writer.as_ref().map_or(self.folder.dir(), Writer::path), kind)
    }

    pub(super) fn close(&mut self) {
        self.writer = None;
        self.folder.unlock();
    }
}
