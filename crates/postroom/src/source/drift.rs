//! Watermark alignment: pauses the inputs of a reader that are far ahead in event time.
//!
//! Before and after each read, a reader tells the [`Floor`](crate::runtime::Floor) how far it has come,
//! and gets its limit: the floor plus its drift. The limit does not change during a read.
//!
//! Invariant: whatever a paused input waits for can go on. The input at the floor is never paused, and
//! one that will not be read again has no say. Nor is one paused that a gate, a barrier, a call or
//! a stop waits for.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use postroom_mailbox::Timestamp;

use crate::chain::Read;
use crate::event_time::{InputId, Watermarks};
use crate::operator::TaskContext;
use crate::runtime::{Flow, Runtime};
use crate::sync::lock;

/// One reader's part in the alignment.
#[derive(Default)]
pub(crate) struct Drift {
    most: Duration,
    seat: usize,
    /// Empty for a source.
    lanes: Vec<Lane>,
    /// Nothing is paused, though the reader still has a say.
    is_exempt: bool,
    /// The inputs that were paused when the read began.
    was_paused: Vec<bool>,
    /// An input has passed the limit, which ends the read.
    has_cut_read: bool,
    /// The source has been told of a paused split, so its answers may be due to that.
    has_told_source: AtomicBool,
}

struct Lane {
    urgent: Urgent,
    is_open: bool,
}

impl Drift {
    /// `None` for a reader that has no drift, or no say in event time.
    pub(super) fn join(
        watermarks: &Watermarks,
        lanes: Vec<Urgent>,
        cx: &mut TaskContext<'_>,
    ) -> Option<Box<Self>> {
        let most = watermarks.strategy().max_drift?;
        if cx.state().gates.feeds_only_broadcasts() {
            return None;
        }
        cx.state_mut().is_aligned = true;
        lanes.iter().for_each(|it| lock(&it.0).waker = Some(cx.waker().clone()));
        let lanes = lanes.into_iter().map(|urgent| Lane { urgent, is_open: true }).collect();
        let seat = cx.rt.settings.floor.join(cx.waker().clone());
        Some(Box::new(Self { most, seat, lanes, ..Self::default() }))
    }

    /// Reports how far the reader has come, and renews its limit. Returns whether that lets a paused
    /// input go on, of this reader or another.
    pub(super) fn report(&self, watermarks: &mut Watermarks, cx: &TaskContext<'_>) -> bool {
        let is_aligned = cx.state().is_aligned;
        // A lane that closed without ending keeps its watermark, but will not raise it in this run.
        let is_open = |input: InputId| self.lanes.get(input.index()).is_none_or(|it| it.is_open);
        let reached = watermarks.reached(|input| is_aligned && is_open(input));
        let paused = watermarks.least_paused();
        let has_woken = cx.rt.settings.floor.report(self.seat, reached, |floor| {
            let is_limited = is_aligned && !self.is_exempt;
            watermarks.limit = if is_limited { floor + self.most } else { Timestamp::MAX };
            Some(watermarks.least_paused()? - self.most)
        });
        has_woken || paused.is_some_and(|it| it <= watermarks.limit)
    }

    /// Pauses the lanes that are ahead. Returns whether the reader is to be read: a source is not
    /// if all its splits are ahead.
    pub(super) fn begin_read(
        &mut self,
        watermarks: &mut Watermarks,
        stopping: bool,
        cx: &mut TaskContext<'_>,
    ) -> bool {
        self.is_exempt = stopping || cx.state().gates.is_loading();
        self.report(watermarks, cx);
        self.was_paused.clear();
        self.was_paused.extend(watermarks.inputs().map(|input| watermarks.is_paused(input)));
        let Runtime { plan, forced_lanes, .. } = &*cx.rt;
        let lanes = self.lanes.iter().zip(&self.was_paused);
        for (index, (lane, is_ahead)) in plan.stages[cx.stage].lanes.clone().zip(lanes) {
            if forced_lanes[index].is_none() {
                plan.lanes[index].set_paused(*is_ahead && !lane.urgent.needs_read());
            }
        }
        !self.lanes.is_empty() || !watermarks.is_wholly_paused()
    }

    /// Ends the read after the element that takes an input past the limit. One that was past it
    /// already is being read for some reason, which should not take a read for each record.
    pub(super) fn note_past_limit(&mut self, input: InputId, flow: &mut Flow) {
        if self.was_paused.get(input.index()) != Some(&true) && !self.has_cut_read {
            self.has_cut_read = true;
            flow.begin_switch();
        }
    }

    pub(super) fn end_read(
        &mut self,
        watermarks: &mut Watermarks,
        read: &mut Read,
        cx: &mut TaskContext<'_>,
    ) {
        if std::mem::take(&mut self.has_cut_read) {
            cx.rt.flow.end_switch();
        }
        match read {
            Read::Ended | Read::Interrupted => cx.state_mut().is_aligned = false,
            Read::Closed { input, .. } => self.lanes[input.index()].is_open = false,
            _ => {}
        }
        if self.report(watermarks, cx) && matches!(read, Read::CaughtUp | Read::Fetching) {
            *read = Read::More;
        }
    }

    /// Notes that a barrier or a call has been taken from a lane.
    pub(super) fn note_urgent_taken(&self, input: InputId) {
        lock(&self.lanes[input.index()].urgent.0).count -= 1;
    }

    pub(super) fn tell_source(&self) {
        self.has_told_source.store(true, Relaxed);
    }

    pub(super) fn has_told_source(&self) -> bool {
        self.has_told_source.load(Relaxed)
    }
}

/// The barriers and calls that are in a lane, or wait for room in it. They cannot overtake records,
/// so the lane is not paused until they have been taken.
#[derive(Clone, Default)]
pub(crate) struct Urgent(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    count: u64,
    /// One found no room, and its sender may try again.
    was_refused: bool,
    /// A paused lane does not wake its task.
    waker: Option<Waker>,
}

impl Urgent {
    /// Must come before one is sent, since the lane may be both paused and full.
    #[cold]
    pub(crate) fn announce(&self) -> Announcement<'_> {
        self.change(|it| it.count += 1);
        Announcement(self)
    }

    #[inline(never)]
    fn change(&self, change: fn(&mut Waiting)) {
        let mut waiting = lock(&self.0);
        change(&mut waiting);
        let waker = waiting.waker.clone();
        drop(waiting);
        waker.into_iter().for_each(Waker::wake);
    }

    fn needs_read(&self) -> bool {
        let mut waiting = lock(&self.0);
        std::mem::take(&mut waiting.was_refused) || waiting.count > 0
    }
}

/// Dropping it says that what was announced has not been sent.
pub(crate) struct Announcement<'a>(&'a Urgent);

impl Announcement<'_> {
    /// Says that it has been sent, if there is one.
    #[inline]
    pub(crate) fn keep(announced: Option<Self>) {
        std::mem::forget(announced);
    }
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        self.0.change(|it| (it.count, it.was_refused) = (it.count - 1, true));
    }
}
