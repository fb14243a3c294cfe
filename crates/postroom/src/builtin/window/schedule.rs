//! When overlapping windows fire and their panes expire.
//!
//! Most keys ask the same questions one after another, so the last answers are remembered.

use postroom_mailbox::Timestamp;

use super::grid::{Grid, clamp};
use super::partials::Cuts;
use super::{Window, WindowSpec};
use crate::state::Timer;

pub(super) struct Schedule {
    pub(super) grid: Grid,
    spec: WindowSpec,
    moment: Option<Moment>,
    /// A pane, a watermark, and their [first timer](Self::first_timer).
    armed: Option<(Timestamp, Timestamp, Timer)>,
}

/// What holds for every key whose timer fires at one time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) time: i128,
    /// The window that fires, unless this is only an expiry.
    pub(super) window: Option<(Window, Cuts)>,
    /// Panes before this have expired.
    pub(super) alive_from: i128,
    /// Panes from this up to `time` have ended since the window before.
    pub(super) ended_from: i128,
    /// The start of the next window, and its last millisecond.
    pub(super) next: (i128, i128),
    /// The timer of that window, if no pane can expire before it.
    pub(super) next_timer: Option<Timer>,
}

impl Schedule {
    pub(super) fn new(grid: Grid, spec: WindowSpec) -> Self {
        Self { grid, spec, moment: None, armed: None }
    }

    /// Windows past the end of time all fire at its end, in the order of how far past they reach.
    pub(super) fn timer(&self, time: i128) -> Timer {
        let at = clamp(time);
        self.spec.timer(at).tagged((time - i128::from(at.as_millis())) as u64)
    }

    pub(super) fn expiry(&self, pane: Timestamp) -> i128 {
        let latest = *self.grid.windows_of(pane).end();
        latest.max(self.spec.expiry(clamp(latest)).as_millis().into())
    }

    /// The first window after `time` that does not end before `pane`.
    pub(super) fn firing(&self, pane: Timestamp, time: i128) -> i128 {
        self.grid.window_after(time).max(*self.grid.windows_of(pane).start())
    }

    /// When a pane first fires after `watermark`, or else expires.
    #[inline]
    pub(super) fn first_timer(&mut self, pane: Timestamp, watermark: Timestamp) -> Timer {
        let known = self.armed.filter(|it| (it.0, it.1) == (pane, watermark)).map(|it| it.2);
        known.unwrap_or_else(|| {
            let time = self.firing(pane, watermark.as_millis().into()).min(self.expiry(pane));
            self.armed.insert((pane, watermark, self.timer(time))).2
        })
    }

    /// Makes [`moment`](Self::moment) that of a timer.
    #[inline]
    pub(super) fn turn_to(&mut self, timer: Timer) {
        let time = i128::from(timer.time().as_millis()) + i128::from(timer.tag());
        if self.moment.as_ref().is_none_or(|moment| moment.time != time) {
            self.moment = Some(self.work_out(time));
        }
    }

    #[inline]
    pub(super) fn moment(&self) -> &Moment {
        self.moment.as_ref().expect("a timer is firing")
    }

    #[inline(never)]
    fn work_out(&self, time: i128) -> Moment {
        let Self { grid, spec, .. } = self;
        let (size, slide) = (i128::from(spec.size), i128::from(grid.slide()));
        // Every expiry is at the end of time at the latest.
        let lateness = if clamp(time) < Timestamp::MAX { spec.lateness.into() } else { 0 };
        let (next, first_alive) = (grid.window_after(time), grid.window_after(time - lateness));
        let expiry = first_alive.max(clamp(first_alive + lateness).as_millis().into());

        let (start, chunk) = (time + 1 - size, (size / slide).isqrt() * slide);
        let chunk_of =
            |time: i128| time - (time - i128::from(spec.layout.offset)).rem_euclid(chunk);
        let (middle, tail) = (chunk_of(start) + chunk, chunk_of(time));
        let cuts = Cuts { start, middle, tail, last: time, chunk };
        Moment {
            time,
            window: (next - slide == time).then(|| (grid.bounds(time), cuts)),
            alive_from: first_alive + 1 - size,
            ended_from: time + 1 - slide,
            next: (next + 1 - size, next),
            next_timer: (next <= expiry).then(|| self.timer(next)),
        }
    }
}
