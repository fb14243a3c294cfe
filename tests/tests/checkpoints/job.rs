//! A small job that can be run again and again on one disk.

use std::io::ErrorKind;

use postroom::{Checkpoints, EventTime, FolderStore, Stream, TaskError};
use postroom_tests::*;

pub(crate) const DIR: &str = "/store";
pub(crate) const FULL: Mishap = Mishap::Error(ErrorKind::StorageFull);

#[derive(Default)]
pub(crate) struct Job {
    pub(crate) disk: ModelDisk,
    pub(crate) log: Log,
}

impl Job {
    /// A job whose checkpoint 1 holds the record 1.
    pub(crate) fn saved() -> Self {
        let job = Self::default();
        let mut rig = job.start(|it| it);
        rig.send(0, [record(1)]).handle.suspend();
        rig.end().unwrap();
        job.log.take();
        job
    }

    /// The checkpoints of a new process.
    pub(crate) fn checkpoints(&self) -> Checkpoints {
        Checkpoints::in_store(FolderStore::new(DIR).on(self.disk.restart()))
    }

    pub(crate) fn try_start(&self, checkpoints: Checkpoints) -> Result<Rig, TaskError> {
        let (sender, input) = postroom::input(64);
        let probed = Stream::from_inputs([input], EventTime::given())
            .process("a", Probe::new("a", &self.log));
        let out = Collect::default();
        let pipeline = probed.key_by(|n| *n).process("sum", Sum).sink("out", out.clone());
        let mut rig = Setup::default().checkpoints(checkpoints).try_pipeline(pipeline)?;
        (rig.inputs, rig.out) = (vec![sender], out);
        rig.try_run()?;
        Ok(rig)
    }

    #[track_caller]
    pub(crate) fn start(&self, settings: impl FnOnce(Checkpoints) -> Checkpoints) -> Rig {
        self.try_start(settings(self.checkpoints())).unwrap()
    }

    /// The records that a run would start with after a power cut.
    #[track_caller]
    pub(crate) fn restored(&self) -> Vec<i64> {
        self.disk.cut_power(Loss::All);
        seen(&mut self.start(|it| it))
    }

    /// Runs the task until it hangs in writing the data of a checkpoint.
    #[track_caller]
    pub(crate) fn hang<R>(&self, rig: &mut Rig, start: impl FnOnce(&mut Rig) -> R) -> R {
        self.disk.set_trap(Trap::new("write", ".data", Mishap::Hang));
        let started = start(rig.run());
        rig.until(|_| self.disk.sprung().is_some()).run();
        started
    }

    /// The files in the store, but for those of reservations and fencing.
    pub(crate) fn files(&self) -> Vec<String> {
        let is_mark =
            |name: &str| ["reserved-", "owner-", "run-"].iter().any(|it| name.starts_with(it));
        self.disk.files(DIR).into_keys().filter(|name| !is_mark(name)).collect()
    }

    /// Takes the notices so far.
    pub(crate) fn notices(&self) -> Vec<String> {
        self.log
            .take()
            .iter()
            .filter_map(|it| Some(it.split_once("checkpoint_")?.1.into()))
            .collect()
    }
}

/// The records in a job's state.
#[track_caller]
pub(crate) fn seen(rig: &mut Rig) -> Vec<i64> {
    let seen = rig.handle.operator::<Probe>("a").unwrap().query(|a| a.seen.clone());
    rig.wait(seen).unwrap()
}

/// The data and the manifest of each checkpoint.
pub(crate) fn files_of(ids: &[u64]) -> Vec<String> {
    let pair = |id| ["data", "manifest"].map(|kind| format!("checkpoint-{id:010}.{kind}"));
    ids.iter().flat_map(pair).collect()
}
