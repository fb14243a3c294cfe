//! Timely dataflow on one worker: input, operator and sink, the three stages of Flink's job.
//!
//! It gets every advantage: the bare loop's own state, no exchange, and whole batches handed over
//! in recycled buffers. An epoch is a millisecond, so epoch `t` follows watermark `t - 1`.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::dataflow::{InputHandle, Stream};

use super::{Engine, Runner, timely_exchange};
use crate::checksum::Checksum;
use crate::events::{END_OF_TIME, Row, stream};
use crate::handwritten::{KeyedSum, Logic, Timers, Window};
use crate::run::Run;
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};

pub(super) const ENGINE: Engine = Engine { name: "timely", by_default: true, runner };

/// Scheduling less often spreads its cost, until the waiting batches outgrow the cache.
const EPOCHS_PER_STEP: i64 = 4;

type Rows<'scope> = Stream<'scope, i64, Vec<Row>>;

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => run::<KeyedSum, KEYED_SUM_KEYS>,
        Workload::Window => run::<Window, WINDOW_KEYS>,
        Workload::Timers => run::<Timers, TIMERS_KEYS>,
        Workload::Exchange => timely_exchange::run,
        _ => return None,
    }))
}

fn run<L: Logic, const KEYS: u64>(n: u64) -> Result<Run> {
    timely::execute_directly(move |worker| {
        let checksum = Rc::default();
        let mut input = InputHandle::new();
        worker.dataflow(|scope| sink(apply::<L>(input.to_stream(scope)), Rc::clone(&checksum)));

        Run::timed(n, || {
            let mut batch = Vec::new();
            for (watermark, events) in stream::<KEYS>(n) {
                let epoch = watermark + 1;
                input.advance_to(epoch);
                if epoch % EPOCHS_PER_STEP == 0 {
                    worker.step();
                }
                batch.clear();
                batch.extend(events);
                input.send_batch(&mut batch);
            }
            input.close();
            while worker.step() {}
            Ok(checksum.get())
        })
    })
}

fn apply<L: Logic>(events: Rows<'_>) -> Rows<'_> {
    events.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
        Pipeline,
        "logic",
        |initial, _| {
            let mut held = Some(initial);
            let mut logic = L::default();
            let mut rows = Vec::new();
            move |(input, frontier), output| {
                let Some(capability) = &mut held else { return };
                // One worker's pipeline keeps batches in order, so none need wait for the frontier.
                input.for_each(|stamp, batch| {
                    capability.downgrade(stamp.least().expect("a batch has an epoch"));
                    logic.on_watermark(capability.time() - 1, |row| rows.push(row));
                    for &event in batch.iter() {
                        logic.on_event(event, |row| rows.push(row));
                    }
                    output.session(capability).give_container(&mut rows);
                    rows.clear();
                });
                if frontier.is_empty() {
                    logic.on_watermark(END_OF_TIME, |row| rows.push(row));
                    output.session(capability).give_container(&mut rows);
                    held = None;
                }
            }
        },
    )
}

fn sink(rows: Rows<'_>, total: Rc<Cell<Checksum>>) {
    rows.sink(Pipeline, "checksum", move |(input, _)| {
        let mut checksum = total.get();
        input.for_each(|_, batch| batch.iter().for_each(|&row| checksum.add(row)));
        total.set(checksum);
    });
}
