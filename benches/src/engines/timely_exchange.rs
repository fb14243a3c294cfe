//! Timely dataflow on two workers, for `exchange`.
//!
//! It gets every advantage: the bare loop's own state, one operator that both sums and digests, the
//! key's lowest bit for a hash, and workers that never sleep.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Error, Result};
use timely::Config;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

use crate::checksum::Checksum;
use crate::events::{Row, counted, event, share_of};
use crate::handwritten::{KeyedSum, Logic};
use crate::run::Run;
use crate::workload::KEYED_SUM_KEYS;

/// Events in an epoch, and how many epochs a worker may be ahead of the other. These were the fastest
/// of epochs from 1,000 to 16,000, and of leads from one to no limit.
const EPOCH: u64 = 16_000;
const LEAD: u64 = 4;

pub(super) fn run(n: u64) -> Result<Run> {
    Run::timed(n, || {
        let workers = timely::execute(Config::process(2), move |worker| work(worker, n));
        workers.map_err(Error::msg)?.join().into_iter().map(|it| it.map_err(Error::msg)).sum()
    })
}

fn work(worker: &mut Worker, n: u64) -> Checksum {
    let (mut input, probe) = (InputHandle::new(), ProbeHandle::new());
    let total = Rc::new(Cell::new(Checksum::default()));
    worker.dataflow::<u64, _, _>(|scope| {
        let (total, mut sums) = (Rc::clone(&total), KeyedSum::default());
        let by_key = Exchange::new(|row: &Row| row.key);
        let events = input.to_stream(scope);
        let nothing =
            events.unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(by_key, "sum", |_, _| {
                move |input, _| {
                    let mut checksum = total.get();
                    input.for_each(|_, batch: &mut Vec<Row>| {
                        batch
                            .iter()
                            .for_each(|&event| sums.on_event(event, |row| checksum.add(row)));
                    });
                    total.set(checksum);
                }
            });
        nothing.probe_with(&probe);
    });

    let (own, mut batch) = (share_of(n, worker.index(), worker.peers()), Vec::new());
    for (epoch, start) in (1..).zip(own.clone().step_by(EPOCH as usize)) {
        batch.clear();
        batch.extend((start..own.end.min(start + EPOCH)).map(event::<KEYED_SUM_KEYS>).map(counted));
        input.send_batch(&mut batch);
        input.advance_to(epoch);
        worker.step();
        worker.step_while(|| probe.less_than(&epoch.saturating_sub(LEAD)));
    }
    input.close();
    worker.step_while(|| !probe.done());
    total.get()
}
