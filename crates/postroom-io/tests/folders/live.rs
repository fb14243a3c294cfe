//! A task that reads a folder. Each record is a number, which is also its time in seconds.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use postroom::testing::run_until_idle;
use postroom::{
    BoxError, Context, EventTime, ManualClock, Operator, Source, Stream, Task, TaskError, Timestamp,
};
use postroom_io::JsonLinesSource;

use crate::support::Dir;

pub(crate) const NONE: [u64; 0] = [];
pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Far enough from the epoch that a file's first time is a leap, which a second must confirm.
pub(crate) fn time(number: u64) -> Timestamp {
    Timestamp::from_millis(1_700_000_000_000 + number as i64 * 1000)
}

#[derive(Default)]
pub(crate) struct Seen {
    numbers: Vec<u64>,
    pub(crate) late: usize,
    pub(crate) watermarks: Vec<Timestamp>,
    /// A snapshot, and how many of `numbers` it covers.
    pub(crate) saved: Option<(Vec<u8>, usize)>,
    /// Called after each record.
    pub(crate) hook: Option<Box<dyn FnMut()>>,
}

struct Watch(Rc<RefCell<Seen>>);

impl Operator for Watch {
    type In = u64;
    type Out = ();

    fn on_record(&mut self, number: u64, cx: &mut Context<'_, ()>) -> Result<(), BoxError> {
        let mut seen = self.0.borrow_mut();
        seen.numbers.push(number);
        seen.late += usize::from(time(number) <= cx.watermark());
        seen.hook.iter_mut().for_each(|hook| hook());
        Ok(())
    }

    fn on_watermark(&mut self, cx: &mut Context<'_, ()>) -> Result<(), BoxError> {
        self.0.borrow_mut().watermarks.push(cx.watermark());
        Ok(())
    }
}

pub(crate) struct Live {
    pub(crate) task: Task,
    clock: ManualClock,
    pub(crate) seen: Rc<RefCell<Seen>>,
}

impl Live {
    pub(crate) fn new<S: Source>(
        source: S,
        number: fn(&S::Out) -> u64,
        snapshot: Option<&[u8]>,
    ) -> Self {
        let (seen, clock) = (Rc::<RefCell<Seen>>::default(), ManualClock::new());
        let store = Rc::clone(&seen);
        let mut pipeline = Stream::from_source(source, EventTime::of(move |it| time(number(it))))
            .map(move |it| number(&it))
            .process("watch", Watch(Rc::clone(&seen)))
            .for_each("drop", |()| Ok(()))
            .on_snapshot(move |snapshot| {
                let mut seen = store.borrow_mut();
                seen.saved = Some((snapshot.into_bytes(), seen.numbers.len()));
                Ok(())
            })
            .clock(clock.clock());
        if let Some(snapshot) = snapshot {
            pipeline = pipeline.restore(snapshot.to_vec());
        }
        Self { task: pipeline.build().unwrap(), clock, seen }
    }

    pub(crate) fn of(source: JsonLinesSource<u64>, snapshot: Option<&[u8]>) -> Self {
        Self::new(source, |it| *it, snapshot)
    }

    /// The numbers that come in the next `span` of time.
    pub(crate) fn after(&mut self, span: Duration) -> Result<Vec<u64>, TaskError> {
        self.clock.advance(span);
        run_until_idle(&mut self.task)?;
        Ok(std::mem::take(&mut self.seen.borrow_mut().numbers))
    }

    #[track_caller]
    pub(crate) fn sorted(&mut self) -> Vec<u64> {
        let mut numbers = self.after(SECOND).unwrap();
        numbers.sort_unstable();
        numbers
    }

    pub(crate) fn watermark(&self) -> Timestamp {
        self.seen.borrow().watermarks.last().copied().unwrap_or(Timestamp::MIN)
    }

    pub(crate) fn suspend(mut self) -> Vec<u8> {
        self.task.handle().suspend();
        self.after(Duration::ZERO).unwrap();
        self.seen.take().saved.unwrap().0
    }
}

pub(crate) fn folder(dir: &Dir, glob: &str) -> JsonLinesSource<u64> {
    JsonLinesSource::folder(dir.path(glob)).unwrap()
}

pub(crate) fn watch(dir: &Dir, snapshot: Option<&[u8]>) -> Live {
    Live::of(folder(dir, "").follow(), snapshot)
}
