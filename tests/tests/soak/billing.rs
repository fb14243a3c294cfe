//! The job: calls from a rotated log, priced by tariffs from a folder, and billed by session.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use postroom::{
    BoxError, Checkpoints, Context, EventTime, Job, JobHandle, KeyState, KeyedOperator,
    ManualClock, Restarts, Session, Timestamp, Updates, aggregates::sum,
};
use postroom_io::{FileSink, JsonLinesSource};
use postroom_tests::ms;
use serde::{Deserialize, Serialize};

use crate::world::{STEP, step_of};

#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) id: u64,
    pub(crate) customer: String,
    pub(crate) at: Timestamp,
    pub(crate) ends_step: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tariff {
    pub(crate) customer: String,
    pub(crate) cents: u64,
    pub(crate) at: Timestamp,
    pub(crate) ends_step: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Bill {
    customer: String,
    pub(crate) cents: u64,
    step: u64,
}

/// What the test and the job's threads tell each other.
#[derive(Default)]
pub(crate) struct Shared {
    /// How many whole steps have been read, of the calls and of the tariffs.
    steps_read: [AtomicU64; 2],
    must_fail: AtomicBool,
}

impl Shared {
    fn note_read(&self, side: usize, time: Timestamp, ends_step: bool) -> Timestamp {
        self.steps_read[side].fetch_max(step_of(time) + u64::from(ends_step), SeqCst);
        time
    }

    pub(crate) fn has_read(&self, step: u64) -> bool {
        self.steps_read.iter().all(|steps| steps.load(SeqCst) > step)
    }

    pub(crate) fn fail_once(&self) {
        self.must_fail.store(true, SeqCst);
    }
}

/// Keeps each customer's spending, which only its time to live clears.
struct Spending(Arc<Shared>);

impl KeyedOperator for Spending {
    type Key = String;
    type In = (String, u64);
    type Out = (String, u64);
    type State = u64;

    fn on_record(
        &mut self,
        call: (String, u64),
        spent: &mut KeyState<String, u64>,
        cx: &mut Context<(String, u64)>,
    ) -> Result<(), BoxError> {
        if self.0.must_fail.swap(false, SeqCst) {
            return Err("the test has asked for a failure".into());
        }
        *spent.or_default() += call.1;
        cx.emit(call);
        Ok(())
    }

    fn time_to_live(&self) -> Option<Duration> {
        Some(4 * STEP)
    }
}

pub(crate) fn start(root: &Path, clock: &ManualClock, shared: &Arc<Shared>) -> JobHandle {
    let checkpoints = Checkpoints::in_dir(root.join("checkpoints"));
    let (root, shared) = (root.to_owned(), Arc::clone(shared));
    let mut job = Job::parallel("billing", 2, move |worker| {
        let [for_calls, for_tariffs, for_spending] = [(); 3].map(|()| Arc::clone(&shared));
        let tariffs = worker.read(
            JsonLinesSource::folder(root.join("tariffs"))?.follow(),
            EventTime::of(move |it: &Tariff| for_tariffs.note_read(1, it.at, it.ends_step)),
        );
        let calls = worker.read(
            JsonLinesSource::open(root.join("logs/calls.log"))?.follow(),
            EventTime::of(move |it: &Call| for_calls.note_read(0, it.at, it.ends_step)),
        );
        let bills = FileSink::json_lines(root.join("bills"));
        Ok(calls
            .key_by(|call| call.id)
            .deduplicate("once", STEP)
            .connect(tariffs.named("tariffs"))
            .key_by_sides(|call| call.customer.clone(), |tariff| tariff.customer.clone())
            .table_join("priced", Updates::upserts().valid_for(2 * STEP), |call, tariff| {
                (call.customer, tariff.map_or(0, |it| it.cents))
            })
            .key_by(|(customer, _)| customer.clone())
            .process("spending", Spending(for_spending))
            .key_by(|(customer, _)| customer.clone())
            .window(Session::with_gap(STEP))
            .aggregate("sessions", sum(|it: &(String, u64)| it.1))
            .map(|it| {
                let (cents, step) = (it.value as u64, step_of(it.window.end));
                Bill { customer: it.key, cents, step }
            })
            .sink("bills", bills.partition_by("step", |it: &Bill| it.step)))
    });
    // The clock leaps by a step while a checkpoint may be under way.
    job.checkpoints(checkpoints.timeout(100 * STEP)).clock(clock.clock());
    job.restarts(Restarts::up_to(1).back_off(ms(50), ms(50)));
    job.spawn().unwrap()
}
