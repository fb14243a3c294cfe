//! The record path allocates nothing once it is warm.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::task::Waker;

use postroom::testing::run_until_idle;
use postroom::{
    BoxError, Chain, Context, EventTime, IterSource, KeyState, KeyedOperator, Stream, Task, Timer,
    Timestamp, Tumbling,
};
use postroom_tests::{Total, at, ms};

thread_local! {
    /// For each thread, since tests run side by side.
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting does not allocate.
// The default `realloc` and `alloc_zeroed` call `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations_in(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

const BATCH: i64 = 2048;
const BATCHES: usize = 30;

/// Ten records a millisecond, a little out of order.
fn time() -> EventTime<impl Fn(&i64) -> Timestamp> {
    EventTime::of(|n: &i64| at(n / 10 - n % 3)).disorder(ms(2))
}

fn counted<T: 'static>(stream: Stream<T, impl Chain<T, In = Infallible>>) -> (Task, Rc<Cell<u64>>) {
    let outputs = Rc::new(Cell::new(0));
    let count = Rc::clone(&outputs);
    let pipeline = stream.for_each("outputs", move |_| {
        count.set(count.get() + 1);
        Ok(())
    });
    (pipeline.build().unwrap(), outputs)
}

#[track_caller]
fn assert_none_once_warm(what: &str, outputs: &Cell<u64>, mut batch: impl FnMut()) {
    (0..BATCHES).for_each(|_| batch());
    outputs.set(0);
    let mut measure = |batches| allocations_in(|| (0..batches).for_each(|_| batch()));
    let allocations = match measure(BATCHES) {
        // The timer queue's map may double once, at a moment that depends on its seed. Anything that
        // keeps growing doubles again when the whole run is twice as long.
        1 => measure(2 * BATCHES),
        allocations => allocations,
    };
    assert!(outputs.get() > 1000, "only {} outputs came {what}", outputs.get());
    assert_eq!(allocations, 0, "allocations {what}");
}

#[track_caller]
fn check<T: 'static, C: Chain<T, In = Infallible>>(chain: impl Fn(Stream<i64>) -> Stream<T, C>) {
    let source = Stream::from_source(IterSource::new(0..), time());
    let (mut task, outputs) = counted(chain(source.boxed()));
    assert_none_once_warm("from a source", &outputs, || _ = task.step(Waker::noop()).unwrap());

    let ((sender, input), mut records) = (postroom::input(BATCH as usize), 0..);
    let (mut task, outputs) = counted(chain(Stream::from_inputs([input], time()).boxed()));
    assert_none_once_warm("from an input", &outputs, || {
        sender.send_all(records.by_ref().take(BATCH as usize)).unwrap();
        run_until_idle(&mut task).unwrap();
    });
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations_in(|| drop(std::hint::black_box(Box::new(1)))), 1);
}

#[test]
fn stateless_operators_allocate_nothing() {
    check(|s| s.map(|n| n + 1).filter(|n| n % 4 != 0).flat_map(|n| [n; 3]).inspect(|_| ()));
}

struct Count;

impl KeyedOperator for Count {
    type Key = String;
    type In = &'static str;
    type Out = u64;
    type State = u64;

    fn on_record(
        &mut self,
        _: &str,
        count: &mut KeyState<String, u64>,
        cx: &mut Context<u64>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        cx.emit(*count.or_default());
        Ok(())
    }
}

#[test]
fn borrowed_string_keys_allocate_nothing() {
    let word = |n: i64| ["to", "be", "or", "not"][n as usize % 4];
    check(|s| s.map(word).key_by_ref(|word| *word).process("count", Count));
}

/// Emits a key that has been silent for 20 ms.
struct Silence;

impl KeyedOperator for Silence {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = Timestamp;

    fn on_record(
        &mut self,
        _: i64,
        due: &mut KeyState<i64, Timestamp>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        let next = cx.timestamp().ok_or("no timestamp")? + ms(20);
        if let Some(last) = due.set(next) {
            due.cancel_timer(Timer::event(last));
        }
        due.set_timer(Timer::event(next));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        due: &mut KeyState<i64, Timestamp>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        due.clear();
        cx.emit(*due.key());
        Ok(())
    }
}

#[test]
fn resetting_and_firing_timers_allocates_nothing() {
    // The even keys come often enough to be reset, and the odd ones seldom enough to fire.
    check(|s| s.key_by(|n| if n % 2 == 0 { n % 20 } else { n % 1000 }).process("silence", Silence));
}

#[test]
fn windows_allocate_nothing() {
    check(|s| s.key_by(|n| n % 50).window(Tumbling::of(ms(20))).aggregate("total", Total));
}

#[test]
fn a_full_input_allocates_nothing() {
    let (sender, input) = postroom::input(64);
    let (mut task, outputs) = counted(Stream::from_inputs([input], EventTime::given()));
    assert_none_once_warm("through an input", &outputs, || {
        while sender.try_send(0).is_ok() {}
        run_until_idle(&mut task).unwrap();
    });
}
