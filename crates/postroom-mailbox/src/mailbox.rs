//! The task's end of the control lane, and the one place where a task sleeps.
//!
//! Invariant: a turn runs only the ordinary mail that was queued when it began. Mail that posts
//! mail therefore cannot starve input, and input yields as soon as mail waits.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::lane::LaneControl;
use crate::poster::{ControlLane, Poster};
use crate::sync::{Gate, MailFlag, PAUSES, block_until, channel, pause_unless};

/// A turn during which fewer values came than this has a slow sender.
const FEW: usize = 4;

/// One task's control lane of mail of type `M`, and the input lanes that it sleeps on.
///
/// A mailbox is *open*, then *quiesced* (it refuses posts but can be drained), then *closed*. It
/// stays on the thread that made it. Dropping it closes it.
///
/// ```
/// use postroom_mailbox::{Mailbox, lane};
///
/// let mut mailbox = Mailbox::new();
/// let (numbers, mut input) = lane::<u32>(64);
/// mailbox.attach(input.control());
/// mailbox.poster().post("hello")?;
/// std::thread::spawn(move || numbers.send_all(1..=100));
///
/// let (mut notes, mut sum) = (Vec::new(), 0);
/// loop {
///     mailbox.begin_turn();
///     while let Some(note) = mailbox.next_in_turn() {
///         notes.push(note);
///     }
///     for number in input.drain() {
///         sum += number;
///         if mailbox.has_mail() {
///             break;
///         }
///     }
///     if input.is_exhausted() {
///         break;
///     }
///     mailbox.wait();
/// }
/// assert_eq!((notes, sum), (vec!["hello"], 5050));
/// # Ok::<(), postroom_mailbox::BoxError>(())
/// ```
pub struct Mailbox<M> {
    poster: Poster<M>,
    flag: MailFlag,
    ordinary: channel::Receiver<M>,
    urgent: channel::Receiver<M>,
    left_in_turn: usize,
    lanes: Vec<LaneControl>,
    is_input_suspended: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<M> Mailbox<M> {
    /// An open mailbox, whose task thread is this one.
    pub fn new() -> Self {
        let (post, ordinary) = channel::unbounded();
        let (post_urgent, urgent) = channel::unbounded();
        let flag = MailFlag::default();
        let lane = ControlLane {
            gate: Gate::default(),
            flag: flag.clone(),
            ordinary: post,
            urgent: post_urgent,
        };
        Self {
            poster: Poster(Arc::new(lane)),
            flag,
            ordinary,
            urgent,
            left_in_turn: 0,
            lanes: Vec::new(),
            is_input_suspended: false,
            stays_on_its_thread: PhantomData,
        }
    }

    /// Makes the lane wake this mailbox, and be quiesced and closed with it.
    pub fn attach(&mut self, lane: LaneControl) {
        lane.bind(self.flag.clone());
        if self.poster.0.gate.is_closed() {
            lane.quiesce();
        }
        self.lanes.push(lane);
    }

    /// A handle for posting mail.
    pub fn poster(&self) -> Poster<M> {
        self.poster.clone()
    }

    /// A waker that makes the task take another turn, with no mail.
    pub fn waker(&self) -> Waker {
        self.flag.waker()
    }

    /// The flag behind [`has_mail`](Self::has_mail).
    #[doc(hidden)]
    pub fn flag(&self) -> MailFlag {
        self.flag.clone()
    }

    /// Whether anything was posted, or the task was woken, since the turn began.
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.flag.is_raised()
    }

    /// Starts a turn, which covers the mail queued now.
    pub fn begin_turn(&mut self) {
        self.flag.clear();
        self.left_in_turn = self.ordinary.len();
    }

    /// The next mail of this turn, urgent mail first.
    pub fn next_in_turn(&mut self) -> Option<M> {
        if let Ok(mail) = self.urgent.try_recv() {
            return Some(mail);
        }
        // Suspended input cannot be starved, so the turn then also covers mail posted since it began.
        if self.left_in_turn == 0 && !self.is_input_suspended {
            return None;
        }
        self.left_in_turn = self.left_in_turn.saturating_sub(1);
        self.ordinary.try_recv().ok()
    }

    /// Stops input lanes from waking the task, or lets them again. Mail always does.
    #[doc(hidden)]
    pub fn set_input_suspended(&mut self, suspended: bool) {
        self.is_input_suspended = suspended;
    }

    /// Blocks until the task has reason to take another turn.
    ///
    /// With input lanes it first spins for a few microseconds, since a busy sender is about to
    /// send again and waking a thread costs both sides more than that.
    pub fn wait(&mut self) {
        self.wait_timeout(Duration::MAX);
    }

    /// Like [`wait`](Self::wait), for about `timeout` of real time at most. Returns whether there is
    /// reason to take another turn.
    pub fn wait_timeout(&mut self, timeout: Duration) -> bool {
        if self.readable_lanes().any(LaneControl::is_half_full) {
            return true;
        }
        let deadline = Instant::now().checked_add(timeout);
        let pauses = if self.readable_lanes().next().is_some() { PAUSES } else { 0 };
        let queued = || self.readable_lanes().map(LaneControl::queued).sum::<usize>();
        // A fast sender is left alone for a pause. The next value of a slow one is taken at once.
        let watches = queued() < FEW;
        for _ in 0..pauses {
            pause_unless(|| self.has_mail() || watches && queued() > 0);
            if self.has_mail() || queued() > 0 {
                return true;
            }
        }
        block_until(deadline, |waker| self.poll_wait(waker)).is_some()
    }

    /// Ready if the task has reason to take another turn. Otherwise `waker` is woken when it has.
    /// It never waits for mail or input.
    pub fn poll_wait(&mut self, waker: &Waker) -> Poll<()> {
        if self.has_mail() || !self.ordinary.is_empty() || !self.urgent.is_empty() {
            return Poll::Ready(());
        }
        if !self.is_input_suspended && self.arm_lanes() {
            return Poll::Ready(());
        }
        if self.flag.try_sleep(waker) { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Returns whether a lane has values or has closed. An exhausted lane counts once, and is
    /// then detached.
    fn arm_lanes(&mut self) -> bool {
        let mut is_ready = false;
        self.lanes.retain(|lane| {
            if is_ready || lane.is_paused() {
                return true;
            }
            lane.arm();
            let (closed, empty) = (lane.is_closed(), lane.queued() == 0);
            is_ready = closed || !empty;
            !(closed && empty)
        });
        is_ready
    }

    fn readable_lanes(&self) -> impl Iterator<Item = &LaneControl> {
        self.lanes.iter().filter(|lane| !self.is_input_suspended && !lane.is_paused())
    }

    /// Refuses further mail and input. All the mail that was accepted is in the next turn, and
    /// each lane can be read until it is exhausted.
    pub fn quiesce(&mut self) {
        self.poster.0.gate.seal();
        self.lanes.iter().for_each(LaneControl::quiesce);
    }

    /// Quiesces the mailbox and drops all that is queued, which fails the replies inside it.
    /// Returns how many mails and input values that was.
    pub fn close(&mut self) -> usize {
        self.quiesce();
        let mail = self.urgent.try_iter().chain(self.ordinary.try_iter()).count();
        mail + self.lanes.drain(..).map(|lane| lane.close()).sum::<usize>()
    }
}

impl<M> Default for Mailbox<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Drop for Mailbox<M> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<M> fmt::Debug for Mailbox<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mailbox")
            .field("mail", &(self.ordinary.len() + self.urgent.len()))
            .field("lanes", &self.lanes)
            .finish_non_exhaustive()
    }
}
