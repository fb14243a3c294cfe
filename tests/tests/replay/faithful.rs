//! Replays that must match, though their sources pause in other places.

use std::cell::Cell;
use std::rc::Rc;
use std::task::Waker;

use postroom::testing::Replayed;
use postroom::{
    Barrier, BoxError, CheckpointId, CheckpointNotice, EventTime, ManualClock, Next, Pipeline,
    Source, SourceContext, Stream, TaskContext,
};
use postroom_tests::{assert_says, effort, id};

use crate::chain::{Host, Setup};

const ROOM: usize = 1 << 20;

#[track_caller]
fn replay(host: &Host, setup: &Setup, snapshot: Option<Vec<u8>>) -> Replayed {
    let (pipeline, lines) = Setup { seed: setup.seed + 1000, ..setup.clone() }.pipeline();
    let replayed = snapshot.into_iter().fold(pipeline, Pipeline::restore).replay(&host.recording());
    let replayed = replayed.unwrap_or_else(|error| panic!("seed {}: {error}", setup.seed));
    assert_eq!(*lines.borrow(), host.lines_since(replayed.checkpoint), "seed {}", setup.seed);
    replayed
}

fn setups() -> impl Iterator<Item = Setup> {
    (0..effort(5, 25)).map(|seed| Setup { seed, ..Setup::default() })
}

#[test]
fn a_whole_run_replays_to_the_same_output() {
    let mut outputs = Vec::new();
    for setup in setups().take(3) {
        let mut host = Host::new(&setup, ROOM, None);
        assert!(host.run(usize::MAX).unwrap());
        let replayed = replay(&host, &setup, None);
        assert!(replayed.checkpoint.is_none() && replayed.failure.is_none());
        outputs.push(host.lines_since(None));
    }
    assert_ne!(outputs[0], outputs[1], "timing makes no difference to this chain");
}

#[test]
fn a_run_replays_from_its_last_checkpoint_with_later_barriers_and_notices() {
    for setup in setups() {
        let mut host = Host::new(&setup, ROOM, None);
        host.checkpoint();
        // Too few for a source to end, during which a checkpoint is no place to start from.
        host.run(setup.seed as usize % 4).unwrap();
        let snapshot = host.checkpoint();
        let aborted = host.barrier();
        host.run(3).unwrap();
        host.task.handle().checkpoint_aborted(aborted);
        host.run(5).unwrap();
        match setup.seed % 3 {
            0 => host.task.handle().suspend(),
            1 => host.task.handle().finish(),
            _ => {}
        }
        host.run(usize::MAX).unwrap();
        assert_eq!(replay(&host, &setup, Some(snapshot)).checkpoint, Some(id(2)));
    }
}

#[test]
fn a_run_replays_from_after_one_of_its_sources_has_ended() {
    for setup in setups().take(5) {
        let mut host = Host::new(&setup, ROOM, None);
        while host.task.handle().status().operators[1].watermark != Some(postroom::Timestamp::MAX) {
            host.run(1).unwrap();
        }
        host.run(4).unwrap();
        let snapshot = host.checkpoint();
        let mut restored = Host::new(&setup, ROOM, Some(snapshot.clone()));
        for host in [&mut host, &mut restored] {
            host.run(usize::MAX).unwrap();
            assert_eq!(replay(host, &setup, Some(snapshot.clone())).checkpoint, Some(id(1)));
        }
    }
}

#[test]
fn a_panic_comes_again_on_the_same_record_at_the_same_time() {
    let setup = Setup { panics_at: Some(300), ..Setup::default() };
    let mut host = Host::new(&setup, ROOM, None);
    host.run(5).unwrap();
    let snapshot = host.checkpoint();
    let error = host.run(usize::MAX).unwrap_err();
    assert_says(&error, "panicked: 300 came at");
    let again = replay(&host, &setup, Some(snapshot)).failure.unwrap();
    assert_eq!(again.to_string(), error.to_string());
}

#[test]
fn a_task_that_still_runs_replays_up_to_its_last_step() {
    let setup = Setup::default();
    let mut host = Host::new(&setup, ROOM, None);
    host.run(10).unwrap();
    let (pipeline, lines) = setup.pipeline();
    assert!(pipeline.replay(&host.recording()).unwrap().failure.is_none());
    assert!(lines.borrow().len() > 20 && host.lines_since(None).starts_with(&lines.borrow()));
}

#[test]
fn a_recording_that_has_overflowed_replays_from_the_next_checkpoint() {
    let (setup, room) = (Setup::default(), 4000);
    let mut host = Host::new(&setup, room, None);
    host.run(25).unwrap();
    assert!(host.recording().len() < room);
    assert_says(&setup.pipeline().0.replay(&host.recording()).unwrap_err(), "more bytes");
    let snapshot = host.checkpoint();
    host.task.handle().cancel();
    host.run(1).unwrap();
    assert_eq!(replay(&host, &setup, Some(snapshot)).checkpoint, Some(CheckpointId::new(1)));
}

/// Counts the checkpoints at which it would acknowledge its input.
struct Queue(Rc<Cell<u32>>);

impl Source for Queue {
    type Out = ();

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<()>, BoxError> {
        Ok(Next::Pending)
    }

    fn checkpoint_complete(
        &mut self,
        _: &CheckpointNotice,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.0.set(self.0.get() + 1);
        Ok(())
    }
}

#[test]
fn a_replay_has_no_source_acknowledge_its_input() {
    let (acknowledged, snapshot) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(Vec::new())));
    let pipeline = || {
        Stream::from_source(Queue(Rc::clone(&acknowledged)), EventTime::given())
            .for_each("out", |_| Ok(()))
    };
    let kept = Rc::clone(&snapshot);
    let live = pipeline().clock(ManualClock::new().clock()).on_snapshot(move |it| {
        kept.set(it.into_bytes());
        Ok(())
    });
    let mut task = live.record(ROOM).build().unwrap();
    task.handle().barrier(Barrier::new(id(1)));
    task.handle().checkpoint_complete(id(1));
    (0..3).for_each(|_| _ = task.step(Waker::noop()).unwrap());
    pipeline().restore(snapshot.take()).replay(&task.handle().recording().unwrap()).unwrap();
    assert_eq!(acknowledged.get(), 1);
}
