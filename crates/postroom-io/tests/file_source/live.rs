//! A task whose input does not end, stepped on a manual clock.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use postroom::testing::run_until_idle;
use postroom::{EventTime, ManualClock, Source, Stream, Task, TaskError};
use postroom_io::{ReadError, ReadErrorKind};

use crate::support::Row;

pub(crate) struct Live {
    pub(crate) task: Task,
    clock: ManualClock,
    ids: Receiver<u32>,
    snapshots: Receiver<Vec<u8>>,
}

impl Live {
    pub(crate) fn start(source: impl Source<Out = Row>, snapshot: Option<&[u8]>) -> Self {
        let ((send_id, ids), (keep, snapshots)) = (mpsc::channel(), mpsc::channel());
        let clock = ManualClock::new();
        let mut pipeline = Stream::from_source(source, EventTime::given())
            .for_each("collect", move |row| Ok(send_id.send(row.id)?))
            .on_snapshot(move |snapshot| Ok(keep.send(snapshot.into_bytes())?))
            .clock(clock.clock());
        if let Some(snapshot) = snapshot {
            pipeline = pipeline.restore(snapshot.to_vec());
        }
        Self { task: pipeline.build().unwrap(), clock, ids, snapshots }
    }

    fn catch_up(&mut self) -> Result<(), TaskError> {
        self.clock.advance(Duration::from_millis(50));
        run_until_idle(&mut self.task).map(drop)
    }

    /// The rows that have come since it was last asked.
    #[track_caller]
    pub(crate) fn ids(&mut self) -> Vec<u32> {
        self.catch_up().unwrap();
        self.ids.try_iter().collect()
    }

    /// Steps the task only when it is woken, until it gives a row.
    pub(crate) fn wait_for_id(&mut self) -> u32 {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            let step = self.task.step(&waker).unwrap();
            match self.ids.try_recv() {
                Ok(id) => return id,
                Err(_) if step.is_idle() => thread::park(),
                Err(_) => assert!(step.is_busy(), "it ended with no row"),
            }
        }
    }

    /// Checks that it fails in this way, and gives no row first.
    #[track_caller]
    pub(crate) fn assert_fails(mut self, is_expected: fn(&ReadErrorKind) -> bool) {
        let failure = self.catch_up().unwrap_err();
        assert!(
            is_expected(failure.cause().downcast_ref::<ReadError>().unwrap().kind()),
            "{failure}"
        );
        assert_eq!(self.ids.try_recv().ok(), None);
    }

    pub(crate) fn suspend(mut self) -> Vec<u8> {
        self.task.handle().suspend();
        self.catch_up().unwrap();
        self.snapshots.try_recv().unwrap()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
