//! Watermarks from several readers, some of them quiet.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use postroom::{
    BoxError, CheckpointNotice, Context, EventTime, MemoryStore, Next, Operator, Outcome, Stream,
    TaskContext, Timestamp,
};
use postroom_timely::{Cluster, Dataflow};

use crate::support::{Script, constantly};

/// Says its watermark whenever that rises, and whenever a checkpoint completes.
struct Watch(crossbeam_channel::Sender<(&'static str, Timestamp)>, Timestamp);

impl Operator for Watch {
    type In = u64;
    type Out = u64;

    fn open(&mut self, cx: &mut Context<'_, u64>) -> Result<(), BoxError> {
        self.1 = cx.watermark();
        Ok(())
    }

    fn on_record(&mut self, _: u64, _: &mut Context<'_, u64>) -> Result<(), BoxError> {
        Ok(())
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, u64>) -> Result<(), BoxError> {
        self.1 = cx.watermark();
        Ok(self.0.send(("watermark", self.1))?)
    }

    fn checkpoint_complete(
        &mut self,
        _: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(self.0.send(("checkpoint", self.1))?)
    }
}

fn at(millis: i64) -> Next<u64> {
    Next::Watermark(Timestamp::from_millis(millis))
}

fn run_until(
    scripts: [Vec<Next<u64>>; 2],
    store: Option<&MemoryStore>,
    what: &str,
    millis: i64,
) -> Outcome {
    run_idling_after(Duration::MAX, scripts, store, what, millis)
}

/// Each reader gives its answers and then none. Stops once a writer has said `what` at `millis`.
fn run_idling_after(
    silence: Duration,
    scripts: [Vec<Next<u64>>; 2],
    store: Option<&MemoryStore>,
    what: &str,
    millis: i64,
) -> Outcome {
    let (scripts, (tell, told)) = (Mutex::new(scripts), crossbeam_channel::unbounded());
    let dataflow = Dataflow::by_key(
        move |share| {
            let mut answers =
                std::mem::take(&mut scripts.lock().unwrap()[share.index()]).into_iter();
            let source = Script(move || answers.next().unwrap_or(Next::Pending));
            Ok(Stream::from_source(source, EventTime::given().idle_after(silence)))
        },
        |n| *n,
        move |numbers, _| {
            Ok(numbers
                .process("watch", Watch(tell.clone(), Timestamp::MIN))
                .for_each("drop", |_| Ok(())))
        },
    );
    let dataflow = store.map(constantly).into_iter().fold(dataflow, Dataflow::checkpoints);
    let stopper = dataflow.stopper();
    let run = thread::spawn(|| Cluster::alone().threads(2).run(dataflow));
    let (wanted, deadline) =
        ((what, Timestamp::from_millis(millis)), Instant::now() + Duration::from_secs(60));
    while told.recv_deadline(deadline).expect("it should have been said") != wanted {
        assert!(Instant::now() < deadline, "it says only other things");
    }
    stopper.stop();
    let outcome = run.join().unwrap().unwrap().outcome();
    assert!(told.try_iter().all(|(_, time)| time <= wanted.1), "the watermark went too far");
    outcome
}

#[test]
fn the_slowest_reader_sets_the_watermark_and_a_stop_without_checkpoints_cancels() {
    assert_eq!(run_until([vec![at(9)], vec![at(5)]], None, "watermark", 5), Outcome::Cancelled);
}

#[test]
fn a_reader_that_has_ended_does_not_end_time_when_the_other_goes_idle() {
    run_until([vec![at(9), Next::End], vec![at(5), Next::Idle]], None, "watermark", 9);
}

#[test]
fn checkpoints_go_on_while_every_reader_is_quiet() {
    let outcome = run_until([vec![at(9)], vec![at(5)]], Some(&MemoryStore::new()), "checkpoint", 5);
    assert_eq!(outcome, Outcome::Suspended);
}

#[test]
fn after_a_restore_a_quiet_reader_says_again_how_far_it_had_come() {
    let store = MemoryStore::new();
    run_until([vec![at(9)], vec![at(5)]], Some(&store), "watermark", 5);
    run_until([vec![], vec![at(20)]], Some(&store), "watermark", 9);
}

#[test]
fn after_a_restore_a_reader_that_was_idle_or_had_ended_holds_nothing_back() {
    for (last, again) in [(Next::Idle, Next::Pending), (Next::End, Next::End)] {
        let store = MemoryStore::new();
        run_until([vec![at(1), last], vec![at(5)]], Some(&store), "watermark", 5);
        run_until([vec![again], vec![at(20)]], Some(&store), "watermark", 20);
    }
}

#[test]
fn after_a_restore_a_reader_that_had_timed_out_holds_the_watermark_though_it_is_behind() {
    let (store, hour) = (MemoryStore::new(), Duration::from_secs(3600));
    run_idling_after(hour, [vec![at(1), Next::Idle], vec![at(5)]], Some(&store), "watermark", 5);
    run_idling_after(hour, [vec![], vec![at(20)]], Some(&store), "checkpoint", 5);
}
