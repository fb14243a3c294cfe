//! What has happened so far in the life of a chain, and in the ending of one operator.

/// Something that happens at most once in a chain's life.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Milestone {
    /// Every operator has been restored and opened, in the other tasks of the job too.
    Opened,
    /// The program sent `Timestamp::MAX` itself, so input may continue after it.
    GivenFinalWatermark,
    InputEnded,
    /// The task will stop with work undone, which its last snapshot saves if it has one.
    Suspending,
    /// Calls are refused, since their changes would be in no snapshot. Queries still run.
    ReadOnly,
    /// With no snapshots: every operator has finished, in the other tasks of the job too.
    Succeeded,
    Closing,
    /// It is closing with all its output delivered, and was not cancelled.
    ClosingCleanly,
}

#[derive(Default)]
pub(crate) struct Lifecycle(u8);

impl Lifecycle {
    #[inline]
    pub(crate) fn has(&self, milestone: Milestone) -> bool {
        self.0 & 1 << milestone as u8 != 0
    }

    /// Returns whether it had not been reached before.
    pub(crate) fn reach(&mut self, milestone: Milestone) -> bool {
        let is_new = !self.has(milestone);
        self.0 |= 1 << milestone as u8;
        is_new
    }
}

/// A hook through which an operator learns that its input has ended.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Hook {
    Watermark = 1,
    EndInput = 2,
    Finish = 4,
}

/// Tells whether an operator has given results that took the end of its input as final. If it has
/// not, a later run may read on from there.
///
/// Rust cannot ask whether a trait's method was overridden, so each hook's default body reports itself.
#[derive(Default)]
pub(crate) struct Ending {
    called: u8,
    defaults: u8,
    is_final: bool,
}

impl Ending {
    pub(crate) fn note_call(&mut self, hook: Hook) {
        self.called |= hook as u8;
    }

    #[inline(always)]
    pub(crate) fn note_default(&mut self, hook: Hook) {
        self.defaults |= hook as u8;
    }

    /// Notes results that no hook gave: those of keyed timers, or of an earlier run.
    pub(crate) fn note_final_results(&mut self) {
        self.is_final = true;
    }

    /// Whether the operator has neither an `end_input` nor a `finish` of its own.
    pub(crate) fn has_no_hooks(&self) -> bool {
        const BOTH: u8 = Hook::EndInput as u8 | Hook::Finish as u8;
        self.defaults & BOTH == BOTH
    }

    pub(super) fn is_final(&self, hooks_may_emit: bool, had_final_watermark: bool) -> bool {
        let called = self.called | (u8::from(had_final_watermark) * Hook::Watermark as u8);
        self.is_final || hooks_may_emit && called & !self.defaults != 0
    }
}
