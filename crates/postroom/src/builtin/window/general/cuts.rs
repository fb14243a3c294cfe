//! Where time is cut into windows that are the same for every key. A window goes by its last millisecond.

use std::ops::RangeInclusive;

use postroom_mailbox::Timestamp;

use crate::builtin::window::Window;
use crate::builtin::window::calendar::Calendar;
use crate::builtin::window::grid::{Grid, clamp};

const HALF_A_DAY: i128 = 43_200_000;

pub(super) enum Cuts {
    Grid(Grid),
    Calendar(Calendar),
}

impl Cuts {
    pub(super) fn overlap(&self) -> bool {
        matches!(self, Self::Grid(grid) if grid.overlaps())
    }

    /// The first and last of the windows that `time` is in. It is empty in a gap between windows.
    pub(super) fn windows_of(&self, time: Timestamp) -> RangeInclusive<i128> {
        match self {
            Self::Grid(grid) => grid.windows_of(time),
            Self::Calendar(calendar) => {
                let last = *calendar.window_at(time.as_millis().into()).end();
                last..=last
            }
        }
    }

    /// The last time that is in the same windows as `time`, of which `earliest` is the first.
    pub(super) fn end_of_pane(&self, time: Timestamp, earliest: i128) -> Timestamp {
        match self {
            Self::Grid(grid) => grid.pane_of(time).last,
            Self::Calendar(_) => clamp(earliest),
        }
    }

    /// The first window whose last millisecond is after `time`.
    pub(super) fn window_after(&self, time: i128) -> i128 {
        match self {
            Self::Grid(grid) => grid.window_after(time),
            Self::Calendar(calendar) => *calendar.window_at(time + 1).end(),
        }
    }

    pub(super) fn bounds(&self, last: i128) -> Window {
        match self {
            Self::Grid(grid) => grid.bounds(last),
            Self::Calendar(calendar) => {
                Window::new(clamp(*calendar.window_at(last).start()), clamp(last + 1))
            }
        }
    }

    /// Where a saved window ends now, since a zone's rules may have been updated while it was open.
    pub(super) fn renew(&self, last: i128) -> i128 {
        match self {
            Self::Calendar(_) if self.window_after(last - 1) != last => {
                self.window_after(last - HALF_A_DAY)
            }
            _ => last,
        }
    }
}
