//! The simulator catches an operator that keeps state outside its snapshot.
//!
//! Both versions below pass any test that does not crash at the wrong moment.

use std::collections::HashSet;

use postroom::testing::{Scenario, Simulation};
use postroom::{
    BoxError, Context, EventTime, IterSource, Job, KeyState, KeyedOperator, Route, Stream,
};

/// Drops repeated orders. A restore brings back its keyed state, but not this field.
#[derive(Default)]
struct Forgetful {
    seen: HashSet<u32>,
}

impl KeyedOperator for Forgetful {
    type Key = u32;
    type In = u32;
    type Out = u32;
    type State = bool;

    fn on_record(
        &mut self,
        order: u32,
        _: &mut KeyState<'_, u32, bool>,
        cx: &mut Context<'_, u32>,
    ) -> Result<(), BoxError> {
        if self.seen.insert(order) {
            cx.emit(order);
        }
        Ok(())
    }
}

/// The same, with what it has seen in its keyed state.
#[derive(Default)]
struct Mended;

impl KeyedOperator for Mended {
    type Key = u32;
    type In = u32;
    type Out = u32;
    type State = bool;

    fn on_record(
        &mut self,
        order: u32,
        seen: &mut KeyState<'_, u32, bool>,
        cx: &mut Context<'_, u32>,
    ) -> Result<(), BoxError> {
        if seen.set(true).is_none() {
            cx.emit(order);
        }
        Ok(())
    }
}

/// The job as it would run for real, but for its source, its sink and its number of tasks.
fn job<O: KeyedOperator<Key = u32, In = u32, Out = u32> + Default>(
    scenario: &Scenario<u32>,
) -> Job {
    let (mut job, sink) = (Job::new("orders"), scenario.sink());
    let orders = job.exchange("read", "deduplicate", Route::by_key(|order: &u32| *order));
    job.tasks("read", 1, move |task| {
        let source = IterSource::new((0..200).map(|n| n * 7 % 50));
        Ok(Stream::from_source(source, EventTime::given()).send_to(task.output(orders)))
    });
    job.tasks("deduplicate", scenario.tasks(), move |task| {
        let orders = task.input(orders).key_by(|order| *order);
        Ok(orders.process("first", O::default()).sink("out", sink.clone()))
    });
    job
}

fn main() -> Result<(), BoxError> {
    let caught =
        Simulation::new(job::<Forgetful>).check().err().ok_or("the fault was not caught")?;
    println!("Forgetful fails: {caught}\n");

    Simulation::new(job::<Mended>).check()?;
    println!("Mended gives the same output with every seed.");
    Ok(())
}
