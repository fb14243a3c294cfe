//! Large maps follow their keys through increments, merges, spilling and rescaling.

use postroom::testing::Simulation;
use postroom::{
    BoxError, Context, EventTime, IterSource, Job, KeyState, KeyedOperator, Route, StateMap, Stream,
};
use postroom_tests::*;

/// Changes a run of its key's elements for each record, and emits a digest of them all.
struct Digest;

impl KeyedOperator for Digest {
    type Key = u32;
    type In = u32;
    type Out = (u32, u64);
    type State = StateMap<u32, u32>;

    fn on_record(
        &mut self,
        number: u32,
        map: &mut KeyState<'_, u32, Self::State>,
        cx: &mut Context<'_, (u32, u64)>,
    ) -> Result<(), BoxError> {
        let (map, first) = (map.or_default(), number.pow(2) * 31 % 700);
        match number % 23 {
            _ if map.is_empty() => map.extend((0..200 + first).map(|element| (element, number))),
            0 => map.clear(),
            1..6 => map.remove_range(first..first + 40),
            _ => map.extend((first..first + 3).map(|element| (element, number))),
        }
        cx.emit((
            number,
            map.iter().map(|(element, value)| u64::from(element + 1) * u64::from(value + 1)).sum(),
        ));
        Ok(())
    }
}

#[test]
fn large_maps() {
    let simulation = Simulation::new(|scenario| {
        let (mut job, sink) = (Job::new("maps"), scenario.sink());
        let numbers = job.exchange("read", "digest", Route::by_key(|n: &u32| n % 6));
        job.tasks("read", 1, move |task| {
            Ok(Stream::from_source(IterSource::new(0..150), EventTime::given())
                .send_to(task.output(numbers)))
        });
        job.tasks("digest", scenario.tasks(), move |task| {
            Ok(task
                .input(numbers)
                .key_by(|n| n % 6)
                .process("digest", Digest)
                .sink("out", sink.clone()))
        });
        job
    });
    simulation.seeds(0..effort(1, 30)).check().unwrap();
}
