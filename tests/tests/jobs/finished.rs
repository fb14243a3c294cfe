//! Restoring a job of which some tasks had finished.

use std::sync::mpsc::{Sender, channel};
use std::task::Poll;

use postroom::{
    BoxError, Checkpoints, Context, EventTime, IterSource, Job, MemoryStore, Operator, Route,
    Stream,
};
use postroom_tests::*;

use crate::support::*;

/// Passes records on. It may emit one as it opens, and may tell when it finishes.
#[derive(Default)]
struct Relay {
    is_eager: bool,
    finished: Option<Sender<()>>,
}

impl Operator for Relay {
    type In = i64;
    type Out = i64;

    fn open(&mut self, cx: &mut Context<i64>) -> Result<(), BoxError> {
        if self.is_eager {
            cx.emit(0);
        }
        Ok(())
    }

    fn on_record(&mut self, n: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        cx.emit(n);
        Ok(())
    }

    fn finish(&mut self, _: &mut Context<i64>) -> Poll<Result<(), BoxError>> {
        self.finished.iter().for_each(|finished| _ = finished.send(()));
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_record_for_tasks_that_had_finished_is_refused_whichever_task_starts_first() {
    let (store, (tell, finished)) = (MemoryStore::new(), channel());
    let numbers = |count| Stream::from_source(IterSource::new(0..count), EventTime::given());
    let job = |name: &'static str, records: i64, is_eager| {
        let (mut job, tell) = (Job::new("late"), tell.clone());
        let exchange = job.exchange("send", "take", Route::round_robin());
        job.tasks("send", 1, move |task| {
            let relay = Relay { is_eager, ..Relay::default() };
            let relayed = numbers(records).named(name).process(&format!("{name} relay"), relay);
            let renamed = relayed.without_state_of("old").without_state_of("old relay");
            Ok(renamed.send_to(task.output(exchange)))
        });
        job.tasks("take", 1, move |task| {
            let relay = Relay { finished: Some(tell.clone()), ..Relay::default() };
            Ok(task.input(exchange).process("take", relay).for_each("out", |_| Ok(())))
        });
        job.tasks("endless", 1, move |_| Ok(numbers(i64::MAX).map(drop).for_each("rest", Ok)));
        job.checkpoints(Checkpoints::in_store(store.clone()));
        job
    };
    let first = job("old", 3, false).spawn().unwrap();
    finished.recv_timeout(PATIENCE).unwrap();
    first.suspend();
    join(&first).unwrap();

    for (records, is_eager) in [(3, false), (0, true)].repeat(20) {
        assert_says(&run(job("new", records, is_eager)).unwrap_err(), "tasks that had finished");
    }
}
