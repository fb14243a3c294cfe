//! What each of the three threads does under the lock.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use postroom::{
    Barrier, BoxError, Chain, CheckpointId, CheckpointNotice, Context, Element, EventTime, Firing,
    InputSender, KeyState, KeyedOperator, Operator, Schedule, SnapshotContext, Stream, TaskContext,
    Timer, Timestamp,
};
use postroom_lock::{Checkpointer, FairParkingLot, Lock, LockedTask, ParkingLot, StdMutex};

const HOUR: Duration = Duration::from_secs(3600);

enum Order {
    Nothing,
    SetTimer(Duration),
    Refuse,
}

/// Reports each hook with the thread that ran it.
#[derive(Clone)]
struct Probe {
    log: Sender<(&'static str, ThreadId)>,
    fails_in: &'static str,
    refusing: Arc<AtomicBool>,
    waker: Arc<Mutex<Option<Waker>>>,
}

struct Log(Receiver<(&'static str, ThreadId)>);

impl Log {
    fn expect(&self, hook: &str) -> ThreadId {
        let (ran, thread) = self.0.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(ran, hook);
        thread
    }
}

impl Probe {
    fn failing_in(fails_in: &'static str) -> (Self, Log) {
        let (log, hooks) = channel();
        (Self { log, fails_in, refusing: Arc::default(), waker: Arc::default() }, Log(hooks))
    }

    fn new() -> (Self, Log) {
        Self::failing_in("no hook")
    }

    fn note(&self, hook: &'static str) -> Result<(), BoxError> {
        _ = self.log.send((hook, thread::current().id()));
        if hook == self.fails_in { Err(format!("{hook} broke").into()) } else { Ok(()) }
    }

    fn accept(&self) {
        self.refusing.store(false, SeqCst);
        self.waker.lock().unwrap().take().unwrap().wake();
    }
}

type Cx<'a> = Context<'a, Infallible>;

impl Operator for Probe {
    type In = Order;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Cx<'_>) -> Result<(), BoxError> {
        *self.waker.lock().unwrap() = Some(cx.waker().clone());
        Ok(())
    }

    fn on_record(&mut self, order: Order, cx: &mut Cx<'_>) -> Result<(), BoxError> {
        match order {
            Order::Nothing => {}
            Order::SetTimer(delay) => _ = cx.set_timer(Schedule::after(delay), 0)?,
            Order::Refuse => self.refusing.store(true, SeqCst),
        }
        self.note("record")
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut Cx<'_>) -> Result<(), BoxError> {
        self.note("timer")
    }

    fn poll_ready(&mut self, _: &mut Cx<'_>) -> Poll<Result<(), BoxError>> {
        if self.refusing.load(SeqCst) { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn before_barrier(&mut self, _: &Barrier, cx: &mut Cx<'_>) -> Poll<Result<(), BoxError>> {
        let ready = self.poll_ready(cx);
        if ready.is_pending() {
            self.note("barrier waits")?;
        }
        ready.map(|_| self.note("before barrier"))
    }

    fn snapshot(&mut self, _: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.note("snapshot")
    }

    fn checkpoint_complete(
        &mut self,
        _: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.note("complete")
    }
}

fn barrier(id: u64) -> Barrier {
    Barrier::new(CheckpointId::new(id))
}

type Started<L, C> = (LockedTask<L, C>, Checkpointer<L, C>);

fn start<L: Lock>(
    lock: L,
    probe: Probe,
) -> Started<L, impl Chain<Infallible, In = Order> + Send + 'static> {
    LockedTask::start(lock, Stream::pushed().sink("probe", probe).driver()).unwrap()
}

#[test]
fn each_hook_runs_on_its_own_thread_under_every_lock() {
    fn check(lock: impl Lock) {
        let (probe, log) = Probe::new();
        let (mut task, mut checkpointer) = start(lock, probe);
        task.record(Order::SetTimer(Duration::ZERO), None).unwrap();
        let (data, timer) = (log.expect("record"), log.expect("timer"));
        let checkpoint = thread::spawn(move || {
            assert_eq!(checkpointer.checkpoint(barrier(1)).unwrap().position, 1);
            checkpointer.complete(CheckpointId::new(1));
        });
        for hook in ["before barrier", "snapshot", "complete"] {
            assert_eq!(log.expect(hook), checkpoint.thread().id());
        }
        assert_eq!(data, thread::current().id());
        assert!(timer != data && timer != checkpoint.thread().id());
        checkpoint.join().unwrap();
        task.finish().unwrap();
    }
    check(StdMutex);
    check(ParkingLot);
    check(FairParkingLot);
}

#[test]
fn a_watermark_fires_event_timers_on_the_data_thread() {
    struct Remind;

    impl KeyedOperator for Remind {
        type Key = u8;
        type In = u8;
        type Out = Order;
        type State = u8;

        fn on_record(
            &mut self,
            _: u8,
            state: &mut KeyState<'_, u8, u8>,
            _: &mut Context<'_, Order>,
        ) -> Result<(), BoxError> {
            state.set_timer(Timer::event(Timestamp::from_millis(5)));
            Ok(())
        }

        fn on_timer(
            &mut self,
            _: Timer,
            _: &mut KeyState<'_, u8, u8>,
            cx: &mut Context<'_, Order>,
        ) -> Result<(), BoxError> {
            cx.emit(Order::Nothing);
            Ok(())
        }
    }

    let (probe, log) = Probe::new();
    let chain = Stream::pushed().key_by(|n| *n).process("remind", Remind).sink("probe", probe);
    let (mut task, _) = LockedTask::start(StdMutex, chain.driver()).unwrap();
    task.record(1, None).unwrap();
    assert!(log.0.try_recv().is_err());
    task.watermark(Timestamp::from_millis(5)).unwrap();
    assert_eq!(log.0.try_recv(), Ok(("record", thread::current().id())));
}

#[test]
fn an_earlier_timer_wakes_the_timer_thread() {
    let (probe, log) = Probe::new();
    let (mut task, _) = start(StdMutex, probe);
    task.record(Order::SetTimer(HOUR), None).unwrap();
    log.expect("record");
    for _ in 0..100 {
        task.record(Order::SetTimer(Duration::ZERO), None).unwrap();
        log.expect("record");
        log.expect("timer");
    }
}

#[test]
fn a_timer_error_reaches_the_data_thread() {
    let (probe, log) = Probe::failing_in("timer");
    let (mut task, mut checkpointer) = start(StdMutex, probe);
    task.record(Order::SetTimer(Duration::ZERO), None).unwrap();
    log.expect("record");
    log.expect("timer");
    let error = task.record(Order::Nothing, None).unwrap_err();
    assert_eq!(error.cause().to_string(), "timer broke");
    assert!(checkpointer.checkpoint(barrier(1)).is_none());
    assert!(task.finish().is_err());
}

#[test]
fn a_checkpoint_error_reaches_a_data_thread_that_waits() {
    let (probe, _log) = Probe::failing_in("complete");
    let (mut task, mut checkpointer) = start(StdMutex, probe);
    checkpointer.checkpoint(barrier(1)).unwrap();
    task.record(Order::Refuse, None).unwrap();
    let data = thread::spawn(move || task.record(Order::Nothing, None));
    checkpointer.complete(CheckpointId::new(1));
    assert_eq!(data.join().unwrap().unwrap_err().cause().to_string(), "complete broke");
}

#[test]
fn a_capture_error_reaches_the_data_thread() {
    let (probe, _log) = Probe::failing_in("snapshot");
    let (task, mut checkpointer) = start(StdMutex, probe);
    assert!(checkpointer.checkpoint(barrier(1)).is_none());
    assert_eq!(task.finish().unwrap_err().cause().to_string(), "snapshot broke");
}

#[test]
fn nothing_runs_once_the_task_has_stopped() {
    let (probe, log) = Probe::new();
    let (mut task, mut checkpointer) = start(StdMutex, probe);
    task.record(Order::SetTimer(HOUR), None).unwrap();
    log.expect("record");
    drop(task);
    assert!(checkpointer.checkpoint(barrier(1)).is_none());
    checkpointer.complete(CheckpointId::new(1));
    assert!(log.0.try_recv().is_err());
}

#[test]
fn records_and_barriers_wait_for_an_operator_that_is_not_ready() {
    let (probe, log) = Probe::new();
    let (mut task, mut checkpointer) = start(StdMutex, probe.clone());
    task.record(Order::Refuse, None).unwrap();
    log.expect("record");
    thread::scope(|scope| {
        scope.spawn(|| task.record(Order::Nothing, None).unwrap());
        scope.spawn(|| checkpointer.checkpoint(barrier(1)).unwrap());
        log.expect("barrier waits");
        assert!(log.0.try_iter().all(|(hook, _)| hook == "barrier waits"));
        probe.accept();
    });
    task.finish().unwrap();
}

#[test]
fn a_stale_barrier_is_ignored_and_a_last_one_follows_the_end() {
    let (mut task, mut checkpointer) = start(StdMutex, Probe::new().0);
    assert!(checkpointer.checkpoint(barrier(2)).is_some());
    assert!(checkpointer.checkpoint(barrier(1)).is_none());
    task.end_input().unwrap();
    assert!(checkpointer.checkpoint(barrier(3).last()).is_some());
    task.finish().unwrap();
}

struct Forward(InputSender<Order>);

impl Operator for Forward {
    type In = Order;
    type Out = Infallible;

    fn on_record(&mut self, order: Order, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        assert!(self.0.send(order).is_ok());
        Ok(())
    }

    fn before_barrier(
        &mut self,
        barrier: &Barrier,
        _: &mut Context<'_, Infallible>,
    ) -> Poll<Result<(), BoxError>> {
        assert!(self.0.send_element(Element::Barrier(*barrier)).is_ok());
        Poll::Ready(Ok(()))
    }

    fn close(&mut self, _: &mut TaskContext<'_>) -> Result<(), BoxError> {
        self.0.end();
        Ok(())
    }
}

#[test]
fn a_barrier_goes_downstream_in_its_place() {
    let ((probe, log), (sender, input)) = (Probe::new(), postroom::input(16));
    let chain = Stream::pushed().sink("forward", Forward(sender));
    let (mut task, mut checkpointer) = LockedTask::start(StdMutex, chain.driver()).unwrap();
    task.record(Order::Nothing, None).unwrap();
    checkpointer.checkpoint(barrier(1)).unwrap();
    task.record(Order::Nothing, None).unwrap();
    task.finish().unwrap();

    let downstream = Stream::from_inputs([input], EventTime::given()).sink("probe", probe);
    downstream.build().unwrap().run().unwrap();
    for hook in ["record", "before barrier", "snapshot", "record"] {
        log.expect(hook);
    }
}
