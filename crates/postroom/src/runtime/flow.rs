//! Flow control: whether input may be read, and how much paused work may run in one turn.

use std::time::Duration;

use postroom_mailbox::{Clock, MailFlag};

const TURN_BUDGET: u32 = 2048;

/// How it stands with the barrier that a [full](crate::TwoPhaseSink::is_full) sink needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum NextBarrier {
    NotWanted,
    Wanted,
    Requested,
    InLanes,
}

pub(crate) struct Flow {
    /// How many reasons there are not to read: busy operators, a barrier, a slow store, a failure.
    stalls: u32,
    /// `stalls`, plus each union that wants its other input and each reader that is too far ahead.
    /// Reading stops unless this is 0.
    stops: u32,
    /// How many more elements the current read may take after this one. A stop cuts it to 0, so that a reader
    /// tests one number for both.
    left: i32,
    mail: MailFlag,
    /// The mail that paused work yields to.
    mail_for_work: MailFlag,
    is_repeatable: bool,
    /// How many records a turn reads, and how many steps of paused work each operator takes.
    budget: u32,
    /// The steps that the current operator has left.
    fuel: u32,
    /// Work is left that waits for nothing, so the chain must run again without being woken.
    runnable: bool,
    /// Some source says where its last record is, which an error about an earlier one would lose.
    has_positions: bool,
    /// Some source might block in its next poll, with the records that were kept back.
    may_block: bool,
    is_failing: bool,
    is_passing_barrier: bool,
    /// An operator has taken more than its capacity to let a barrier pass, and may now be overfull.
    overfilled: bool,
    /// An overflow is at its limit, and the task fails unless that can be worked off now.
    pub(crate) needs_room: bool,
    next_barrier: NextBarrier,
    clock: Clock,
    stalled_since: Duration,
    stalled_for: Duration,
}

impl Flow {
    pub(super) fn new(mail: MailFlag, clock: Clock) -> Self {
        Self {
            stalls: 0,
            stops: 0,
            left: 0,
            mail_for_work: mail.clone(),
            is_repeatable: false,
            mail,
            budget: TURN_BUDGET,
            fuel: TURN_BUDGET,
            runnable: false,
            has_positions: false,
            may_block: false,
            is_failing: false,
            is_passing_barrier: false,
            overfilled: false,
            needs_room: false,
            next_barrier: NextBarrier::NotWanted,
            clock,
            stalled_since: Duration::ZERO,
            stalled_for: Duration::ZERO,
        }
    }

    /// Keeps timing from deciding where work pauses, and whether records are taken in runs. Mail still
    /// ends a read, since a recording says how long each was.
    pub(crate) fn make_repeatable(&mut self) {
        (self.mail_for_work, self.is_repeatable, self.may_block) =
            (MailFlag::default(), true, true);
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.is_repeatable
    }

    /// Gives back the fuel of a step that a restored task might not need, if its work must pause in the same places.
    pub(crate) fn excuse_step(&mut self) {
        self.fuel += u32::from(self.is_repeatable);
    }

    pub(crate) fn has_positions(&self) -> bool {
        self.has_positions
    }

    pub(crate) fn may_block(&self) -> bool {
        self.may_block
    }

    /// Says that a failure is about to be latched, so that runs no longer stop for mail.
    pub(crate) fn note_failing(&mut self) {
        self.is_failing = true;
    }

    #[inline(always)]
    pub(crate) fn must_stop_run(&self) -> bool {
        self.stops != 0 || self.mail.is_raised() && !self.is_failing
    }

    /// Whether the current read will go on without waiting.
    #[inline(always)]
    pub(crate) fn reads_on(&self) -> bool {
        !self.may_block && !self.must_stop_reading()
    }

    pub(crate) fn note_positions(&mut self) {
        self.has_positions = true;
    }

    pub(crate) fn note_may_block(&mut self) {
        self.may_block = true;
    }

    /// Starts a read of up to `budget` elements.
    #[inline]
    pub(crate) fn begin_read(&mut self, budget: u32) {
        self.left = if self.stops == 0 { budget.cast_signed() - 1 } else { 0 };
    }

    /// Counts an element, and returns whether it was the read's last.
    #[inline(always)]
    pub(crate) fn end_element(&mut self) -> bool {
        self.left -= 1;
        self.left < 0 || self.mail.is_raised()
    }

    #[inline(always)]
    pub(crate) fn has_mail(&self) -> bool {
        self.mail.is_raised()
    }

    #[inline]
    pub(crate) fn must_stop_reading(&self) -> bool {
        self.stops != 0 || self.mail.is_raised()
    }

    #[inline]
    pub(crate) fn is_stalled(&self) -> bool {
        self.stalls != 0
    }

    #[cold]
    pub(crate) fn stall(&mut self) {
        if self.stalls == 0 {
            self.stalled_since = self.clock.monotonic();
        }
        (self.stalls, self.stops, self.left) = (self.stalls + 1, self.stops + 1, 0);
    }

    #[cold]
    pub(crate) fn unstall(&mut self) {
        (self.stalls, self.stops) = (self.stalls - 1, self.stops - 1);
        if self.stalls == 0 {
            self.stalled_for += self.clock.monotonic().saturating_sub(self.stalled_since);
        }
    }

    /// For how long no input could be read.
    pub(crate) fn stall_age(&self, now: Duration) -> Duration {
        if self.is_stalled() { now.saturating_sub(self.stalled_since) } else { Duration::ZERO }
    }

    /// Stops input and paused work for good.
    pub(super) fn halt(&mut self) {
        self.stall();
        (self.budget, self.fuel) = (0, 0);
    }

    /// Ends the current read without stalling the chain. [`end_switch`](Self::end_switch) must follow.
    pub(crate) fn begin_switch(&mut self) {
        (self.stops, self.left) = (self.stops + 1, 0);
    }

    pub(crate) fn end_switch(&mut self) {
        self.stops -= 1;
    }

    /// A clock that stands still during a stall, since an input that is not read is not silent.
    pub(crate) fn idleness_clock(&self) -> Duration {
        let now = if self.is_stalled() { self.stalled_since } else { self.clock.monotonic() };
        now.saturating_sub(self.stalled_for)
    }

    pub(crate) fn budget(&self) -> u32 {
        self.budget
    }

    pub(crate) fn set_budget(&mut self, steps: u32) {
        self.budget = steps;
    }

    #[inline]
    pub(crate) fn refuel(&mut self) {
        self.fuel = self.budget;
    }

    /// Whether one more step of pausable work may run. Waiting mail still allows one, so that
    /// constant mail cannot starve it.
    #[inline]
    pub(crate) fn take_fuel(&mut self) -> bool {
        if self.fuel == 0 {
            self.run_again();
            return false;
        }
        self.fuel = if self.mail_for_work.is_raised() { 0 } else { self.fuel - 1 };
        true
    }

    pub(crate) fn set_passing_barrier(&mut self, is_passing: bool) {
        self.is_passing_barrier = is_passing;
    }

    /// Whether an operator should take more than its capacity, because a barrier waits for that.
    pub(crate) fn overfill(&mut self) -> bool {
        self.overfilled |= self.is_passing_barrier;
        self.is_passing_barrier
    }

    pub(crate) fn take_overfilled(&mut self) -> bool {
        std::mem::take(&mut self.overfilled)
    }

    /// Returns whether to wait for it, which would be for ever if it is behind unread input.
    pub(crate) fn ask_for_barrier(&mut self) -> bool {
        if self.next_barrier == NextBarrier::NotWanted {
            self.next_barrier = NextBarrier::Wanted;
        }
        self.next_barrier != NextBarrier::InLanes
    }

    /// Whether to ask for a checkpoint now. It says so once for each barrier.
    pub(crate) fn take_wish_for_barrier(&mut self) -> bool {
        let is_wanted = self.next_barrier == NextBarrier::Wanted;
        if is_wanted {
            self.next_barrier = NextBarrier::Requested;
        }
        is_wanted
    }

    /// The job has begun a checkpoint.
    pub(crate) fn expect_barrier(&mut self) {
        self.next_barrier = NextBarrier::InLanes;
    }

    /// A barrier has passed, or has been given up.
    pub(crate) fn end_barrier(&mut self) {
        self.next_barrier = NextBarrier::NotWanted;
    }

    /// Asks for another turn at once.
    #[inline]
    pub(crate) fn run_again(&mut self) {
        self.runnable = true;
    }

    #[inline]
    pub(crate) fn is_runnable(&self) -> bool {
        self.runnable
    }

    /// Withdraws the request for another turn, and returns whether there was one.
    pub(crate) fn take_runnable(&mut self) -> bool {
        std::mem::take(&mut self.runnable)
    }
}
