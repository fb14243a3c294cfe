//! Replays that cannot match, and tasks that cannot record.

use postroom::testing::ReplayError;
use postroom::{EventTime, IterSource, Job, Stream};
use postroom_tests::{assert_says, ms};

use crate::chain::{Host, Setup, Witness};

const ROOM: usize = 1 << 20;

/// Records `recorded` with a checkpoint early on, and replays that with `replayed`.
fn error_of(recorded: &Setup, replayed: &Setup) -> ReplayError {
    let mut host = Host::new(recorded, ROOM, None);
    host.run(8).unwrap();
    let snapshot = host.checkpoint();
    drop(host.run(usize::MAX));
    replayed.pipeline().0.restore(snapshot).replay(&host.recording()).unwrap_err()
}

#[test]
fn other_code_or_input_is_a_divergence() {
    let plain = Setup::default();
    let panics = Setup { panics_at: Some(300), ..plain.clone() };
    let drops = Setup { drops: Some(300), ..plain.clone() };
    assert_says(&error_of(&plain, &drops), "another number of records");
    let short = Setup { shortfall: 50, ..plain.clone() };
    assert_says(&error_of(&plain, &short), "source `long` gives fewer records");
    assert_says(&error_of(&panics, &plain), "the recorded run failed in `witness` on record");
    assert_says(&error_of(&plain, &panics), "failed, and not as the recorded run did");
}

#[test]
fn a_timer_that_no_restore_sets_again_is_named() {
    let setup = Setup { forgets_timer_at: Some(1), ..Setup::default() };
    assert_says(&error_of(&setup, &setup), "a timer of `witness` fired that is not set now");
}

#[test]
fn a_call_cannot_be_replayed_but_a_query_needs_no_replay() {
    let setup = Setup::default();
    let mut host = Host::new(&setup, ROOM, None);
    let witness = host.task.handle().operator::<Witness>("witness").unwrap();
    drop(witness.query(|_| ()));
    host.run(2).unwrap();
    setup.pipeline().0.replay(&host.recording()).unwrap();
    drop(witness.call(|_, _| ()));
    host.run(2).unwrap();
    assert_says(
        &setup.pipeline().0.replay(&host.recording()).unwrap_err(),
        "`witness` took a call",
    );
}

fn plain(time: EventTime<postroom::Given>) -> postroom::Pipeline {
    Stream::from_source(IterSource::new(0..1), time).for_each("out", |_| Ok(())).boxed()
}

#[test]
fn the_recording_the_chain_and_the_checkpoint_must_belong_together() {
    let setup = Setup::default();
    let mut host = Host::new(&setup, ROOM, None);
    let [older, _] = [(); 2].map(|()| host.checkpoint());
    host.run(2).unwrap();
    let (mut recording, pipeline) = (host.recording(), || setup.pipeline().0);
    for pipeline in [pipeline(), pipeline().restore(older)] {
        assert_says(&pipeline.replay(&recording).unwrap_err(), "starts from checkpoint 2");
    }
    assert_says(&plain(EventTime::given()).replay(&recording).unwrap_err(), "build the same chain");
    *recording.last_mut().unwrap() ^= 1;
    for bytes in [&recording[..], &recording[..25], &[]] {
        assert_says(&pipeline().replay(bytes).unwrap_err(), "damaged");
    }
}

#[test]
fn a_task_that_could_not_be_replayed_is_refused_when_it_is_built() {
    let given = EventTime::given;
    let pushed = Stream::from_inputs([postroom::input::<u8>(1).1], given());
    for (pipeline, cause) in [
        (pushed.for_each("out", |_| Ok(())).boxed(), "a pushed input"),
        (plain(given().max_drift(ms(1))), "`max_drift`"),
        (plain(given()).state_memory(1 << 20), "`state_memory`"),
    ] {
        assert_says(&pipeline.record(ROOM).build().unwrap_err(), cause);
    }
    let mut job = Job::new("job");
    job.tasks("task", 1, move |_| Ok(plain(given()).record(ROOM)));
    assert_says(&job.run().unwrap_err(), "a task of a job cannot `record`");
    assert!(plain(given()).build().unwrap().handle().recording().is_none());
}

#[test]
fn a_checkpoint_of_another_run_is_not_taken_for_its_number() {
    let [(_, recording), (snapshot, _)] = [0, 1].map(|seed| {
        let mut host = Host::new(&Setup { seed, ..Setup::default() }, ROOM, None);
        host.run(4).unwrap();
        let snapshot = host.checkpoint();
        host.run(1).unwrap();
        (snapshot, host.recording())
    });
    let replayed = Setup::default().pipeline().0.restore(snapshot).replay(&recording);
    assert_says(&replayed.unwrap_err(), "starts from checkpoint 1");
}
