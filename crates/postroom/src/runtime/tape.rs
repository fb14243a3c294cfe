//! The places where timing decides what a chain does. Each is noted in a task that records, and
//! decided by the recording in a replay. None is on the path of a record.

use std::collections::VecDeque;

use postroom_mailbox::Firing;

use super::timers::RUNTIME_TAG;
use super::{RecordId, Recorder, Runtime};
use crate::event_time::Silence;
use crate::recording::{Entry, Step, Stop};
use crate::sync::lock;

pub(crate) enum Tape {
    Recording(Recorder),
    Replaying(Player),
}

#[derive(Default)]
pub(crate) struct Player {
    pub(crate) entries: VecDeque<Entry>,
    pub(crate) is_mid_run: bool,
    /// The one source that is to be read, and what it is to do.
    pub(crate) cue: Option<(usize, Cue)>,
    /// The watermarks that the source has given since it was cued.
    pub(crate) watermarks: u32,
    /// The source has ended before its cue to.
    pub(crate) has_run_out: bool,
}

/// What a source does when it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cue {
    Poll,
    Wait,
    /// It is not polled, and counts as having given this answer.
    Stop(Stop),
}

impl Runtime {
    #[inline]
    pub(crate) fn note(&mut self, step: Step) {
        if self.tape.is_some() {
            self.record(step);
        }
    }

    #[cold]
    fn record(&mut self, step: Step) {
        let has_failed = self.has_failed();
        if let Some(Tape::Recording(recorder)) = self.tape.as_deref_mut() {
            recorder.add(step, &self.plan, &self.stages, has_failed);
        }
    }

    pub(crate) fn is_replay(&self) -> bool {
        matches!(self.tape.as_deref(), Some(Tape::Replaying(_)))
    }

    pub(crate) fn player(&mut self) -> Option<&mut Player> {
        if let Tape::Replaying(player) = self.tape.as_deref_mut()? { Some(player) } else { None }
    }

    /// Begins a read of a source.
    #[cold]
    pub(crate) fn cue(&mut self, source: usize) -> Cue {
        self.note(Step::Read { source, elements: None, stop: None });
        // A union's reads share their fuel, and a replay takes them one by one.
        if let Some(Tape::Recording(_)) = self.tape.as_deref() {
            self.flow.refuel();
        }
        let Some(player) = self.player() else { return Cue::Poll };
        player.cue.take_if(|(cued, _)| *cued == source).map_or(Cue::Wait, |(_, cue)| cue)
    }

    /// Notes a watermark that a source has given.
    #[cold]
    pub(crate) fn note_watermark(&mut self) {
        match self.tape.as_deref_mut() {
            Some(Tape::Recording(recorder)) => recorder.watermarks += 1,
            Some(Tape::Replaying(player)) => player.watermarks += 1,
            None => {}
        }
    }

    /// Notes such an answer of a source. Returns whether it counts, which in a replay only a cue does.
    #[cold]
    pub(crate) fn note_stop(&mut self, source: usize, stop: Stop) -> bool {
        match self.tape.as_deref_mut() {
            Some(Tape::Recording(recorder)) => {
                // The answer's effects may panic, so the read is measured before them.
                let before = self.stages[source].progress.records_read;
                let first = RecordId::new(self.settings.position, source, before);
                let last = Some(self.failure.record()).filter(|it| *it != RecordId::NONE);
                recorder.end_read(last.map_or(0, |last| last.since(first)), Some(stop));
            }
            Some(Tape::Replaying(player)) => {
                player.has_run_out |= stop == Stop::End;
                return false;
            }
            None => {}
        }
        true
    }

    /// A stage's next timer that is due. [`complete`](super::timers::OperatorTimers::complete) must follow its firing.
    pub(crate) fn next_firing(&mut self, stage: usize) -> Option<Firing<u64>> {
        let timers = &mut self.stages[stage].timers;
        match self.tape.as_deref_mut() {
            None => timers.next_due(),
            Some(Tape::Recording(recorder)) => timers.next_due().inspect(|firing| {
                let (tag, time) = (*firing.payload(), firing.time());
                lock(&recorder.recording).push(Entry::Firing { stage, tag, time });
            }),
            Some(Tape::Replaying(Player { entries, .. })) => {
                while let Some(&Entry::Firing { stage: next, tag, time }) = entries.front()
                    && next == stage
                {
                    let firing = timers.take_early(tag, time);
                    // No output hangs on an alarm for keys that have gone, nor on a source's or a sink's own timer.
                    let may_lack =
                        tag == RUNTIME_TAG || self.plan.is_input(stage) || self.plan.is_sink(stage);
                    if firing.is_none() && !may_lack {
                        break;
                    }
                    entries.pop_front();
                    if firing.is_some() {
                        return firing;
                    }
                }
                timers.end_round();
                None
            }
        }
    }

    /// Takes what a source's probe has found. Returns what it is to go by.
    #[cold]
    pub(crate) fn note_silence(&mut self, found: Silence) -> Silence {
        match self.tape.as_deref_mut() {
            Some(Tape::Recording(recorder)) => {
                lock(&recorder.recording).push(Entry::Silence(Box::new(found.clone())));
            }
            Some(Tape::Replaying(Player { entries, .. })) => {
                let recorded = entries.pop_front_if(|it| matches!(it, Entry::Silence(_)));
                if let Some(Entry::Silence(recorded)) = recorded {
                    return *recorded;
                }
            }
            None => {}
        }
        found
    }
}
