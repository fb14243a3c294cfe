//! The timely operator that hosts a worker's chains. Each of its two outputs is exchanged, and comes
//! back as an input.
//!
//! Batches go on the first, and their timestamp is the checkpoint epoch. A reader moves its capability
//! on when it has captured, so the frontier says when a writer has had all of an epoch. Messages,
//! such as that a snapshot is durable, go on the second, so that no record waits for a disk.
//!
//! Invariant: a reader keeps its capability until the leader has ended the run, even after a failure.
//! Otherwise the frontier would pass an epoch whose records were never sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use postroom::Report;
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::dataflow::Scope;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{ConnectLoop, Feedback};
use timely::scheduling::{Activator, SyncActivator};
use timely::worker::Worker;

use crate::ClusterError;
use crate::attempt::Attempt;
use crate::batch::Batch;
use crate::member::Member;
use crate::message::Message;
use crate::plan::Plan;
use crate::watchdog::Pulse;

/// Steps `worker` until it has its outcome, or else until the attempt is given up.
pub(crate) fn run<T: Serialize + DeserializeOwned + 'static>(
    plan: Plan<T>,
    attempt: &Arc<Attempt>,
    pulse: Arc<Pulse>,
    worker: &mut Worker,
) -> Option<Result<Report, ClusterError>> {
    let exit =
        worker.dataflow_named("postroom", |scope| install(plan, Arc::clone(attempt), pulse, scope));
    loop {
        // One more step follows, since the verdict may be among the last messages to arrive.
        let is_last = attempt.is_given_up();
        worker.step_or_park(is_last.then_some(Duration::ZERO));
        let exit = exit.try_recv().ok();
        if exit.is_some() || is_last {
            return exit;
        }
    }
}

/// Returns where the worker's outcome will be put.
fn install<T: Serialize + DeserializeOwned + 'static>(
    plan: Plan<T>,
    attempt: Arc<Attempt>,
    pulse: Arc<Pulse>,
    scope: Scope<'_, u64>,
) -> Receiver<Result<Report, ClusterError>> {
    let (batch_loop, batches) = scope.feedback::<Vec<Batch>>(0);
    let (message_loop, messages) = scope.feedback::<Vec<(usize, Message)>>(0);
    let mut builder = OperatorBuilder::new("Postroom".to_owned(), scope);
    // No input holds an output back, so to timely's progress tracking these are no cycles.
    let mut batches_in =
        builder.new_input_connection(batches, Exchange::new(|it: &Batch| it.to as u64), []);
    let mut messages_in = builder.new_input_connection(
        messages,
        Exchange::new(|it: &(usize, Message)| it.0 as u64),
        [],
    );
    let (mut batches_out, batches) = builder.new_output_connection([]);
    let (mut messages_out, messages) = builder.new_output_connection([]);

    let address = builder.operator_info().address;
    let activator = scope.worker().sync_activator_for(address.to_vec());
    let waker = Arc::new(OperatorWaker { activator, is_woken: AtomicBool::new(false) });
    let mut alarm = Alarm { activator: scope.activator_for(address), due: None };
    let member =
        Member::new(plan, attempt, scope.index(), scope.peers(), Waker::from(Arc::clone(&waker)));
    let (on_exit, exit) = crossbeam_channel::bounded(1);

    builder.build(move |mut capabilities| {
        let for_messages = capabilities.pop().expect("there is one for each output");
        let for_batches = capabilities.pop().filter(|_| member.reads());
        let mut running = Some((member, for_batches, for_messages));
        move |frontiers| {
            let Some((member, for_batches, for_messages)) = &mut running else {
                batches_in.for_each(|_, _| {});
                return messages_in.for_each(|_, _| {});
            };
            pulse.step();
            waker.is_woken.store(false, SeqCst);
            batches_in.for_each(|time, batches| {
                let epoch = *time.least().expect("a batch is sent in an epoch");
                batches.drain(..).for_each(|batch| member.receive(epoch, batch));
            });
            messages_in.for_each(|_, messages| {
                messages.drain(..).for_each(|(_, message)| member.on_message(message))
            });
            if let Some(exit) = member.exit.take() {
                running = None;
                return drop(on_exit.send(exit));
            }

            // Readers are gone only when the run is over, which completes no epoch.
            let frontier = frontiers[0].frontier().first().copied().unwrap_or(0);
            member.turn(frontier, &pulse).into_iter().for_each(|wait| alarm.set(wait));

            if let (Some(outbound), Some(capability)) = (&mut member.outbound, for_batches) {
                let mut output = batches_out.activate();
                for (epoch, batch) in outbound.outbox.drain(..) {
                    capability.downgrade(&epoch);
                    output.give(&*capability, &mut vec![batch]);
                }
                capability.downgrade(&outbound.epoch);
            }
            messages_out.activate().give(&*for_messages, &mut std::mem::take(&mut member.messages));
            pulse.rest();
        }
    });
    batches.connect_loop(batch_loop);
    messages.connect_loop(message_loop);
    exit
}

/// Wakes the operator from any thread, once however often it is woken before it runs.
struct OperatorWaker {
    activator: SyncActivator,
    is_woken: AtomicBool,
}

impl Wake for OperatorWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, SeqCst) {
            // It fails only when the worker has gone.
            _ = self.activator.activate();
        }
    }
}

/// timely keeps every delayed activation until its time, so only earlier ones are passed on.
struct Alarm {
    activator: Activator,
    due: Option<Instant>,
}

impl Alarm {
    fn set(&mut self, wait: Duration) {
        /// Two readings of one timer differ a little, and must not count as an earlier one.
        const SLACK: Duration = Duration::from_millis(1);
        /// So that sums of times cannot overflow.
        const LONGEST: Duration = Duration::from_secs(3600);

        if wait.is_zero() {
            return self.activator.activate();
        }
        let (now, wait) = (Instant::now(), wait.min(LONGEST));
        if self.due.is_none_or(|due| due <= now || now + wait + SLACK < due) {
            self.due = Some(now + wait);
            self.activator.activate_after(wait);
        }
    }
}
