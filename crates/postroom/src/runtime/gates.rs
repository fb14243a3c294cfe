//! One head's part in the [gates](super::Gate) that have broadcast sides read first.

use super::{Gate, Place, Survey};

#[derive(Default)]
pub(crate) struct HeadGates {
    /// How many shut gates keep this head from being read.
    held_by: usize,
    /// How many shut gates wait for what this head gives.
    awaited_by: usize,
    /// This source has told those gates that it has caught up, and waits until they are open.
    has_caught_up: bool,
    /// It told them so only because it seemed endless.
    was_cut_off: bool,
    /// Pushed records wait for it, so it is read even while the task stops.
    ignores_stop: bool,
    feeds_only_broadcasts: bool,
}

impl HeadGates {
    pub(crate) fn new(survey: &Survey, head: Place) -> Self {
        let awaiting = || survey.gates.iter().filter(|gate| gate.awaited.contains(&head));
        Self {
            held_by: survey.gates.iter().filter(|gate| gate.held.contains(&head)).count(),
            awaited_by: awaiting().count(),
            ignores_stop: awaiting().any(|gate| gate.holds_pushed_records),
            feeds_only_broadcasts: !survey.timed_heads.contains(&head),
            ..Self::default()
        }
    }

    pub(crate) fn open(&mut self, gate: &Gate, head: Place) {
        self.held_by -= usize::from(gate.held.contains(&head));
        self.awaited_by -= usize::from(gate.awaited.contains(&head));
    }

    pub(crate) fn catch_up(&mut self, is_cut_off: bool) {
        (self.has_caught_up, self.was_cut_off) = (true, is_cut_off);
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held_by > 0 || self.has_caught_up && self.awaited_by > 0
    }

    pub(crate) fn is_loading(&self) -> bool {
        self.awaited_by > 0 && !self.has_caught_up
    }

    pub(crate) fn must_load(&self) -> bool {
        self.is_loading() && self.ignores_stop
    }

    pub(crate) fn was_cut_off(&self) -> bool {
        self.was_cut_off
    }

    pub(crate) fn feeds_only_broadcasts(&self) -> bool {
        self.feeds_only_broadcasts
    }
}
