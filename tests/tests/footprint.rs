//! What a task and its state cost, by the allocator's count.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use postroom::testing::run_until_idle;
use postroom::{
    Barrier, BoxError, CheckpointId, Context, Element, EventTime, InputSender, KeyState,
    KeyedOperator, ManualClock, StateMap, Stream, Task, Timer,
};
use postroom_tests::effort;

const BUDGET: usize = 16 * 1024;

thread_local! {
    /// For each thread, since tests run side by side.
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Emits a key's count a second after each of its records.
struct Count;

impl KeyedOperator for Count {
    type Key = u64;
    type In = u64;
    type Out = u64;
    type State = u64;

    fn on_record(
        &mut self,
        _: u64,
        count: &mut KeyState<'_, u64, u64>,
        cx: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        count.set_timer(Timer::processing(cx.now() + Duration::from_secs(1)));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        count: &mut KeyState<'_, u64, u64>,
        cx: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        cx.emit(*count.or_default());
        Ok(())
    }
}

#[derive(Default)]
struct Host {
    clock: ManualClock,
    total: Rc<Cell<u64>>,
}

impl Host {
    fn task(&self, capacity: usize) -> (InputSender<u64>, Task) {
        let ((sender, input), total) = (postroom::input(capacity), Rc::clone(&self.total));
        let pipeline = Stream::from_inputs([input], EventTime::given())
            .key_by(|key| *key)
            .process("count", Count)
            .for_each("add", move |count| {
                total.set(total.get() + count);
                Ok(())
            });
        (sender, pipeline.clock(self.clock.clock()).on_snapshot(|_| Ok(())).build().unwrap())
    }
}

fn settle(task: &mut Task) {
    assert!(run_until_idle(task).unwrap().is_idle());
}

#[test]
fn thousands_of_tasks_run_on_one_thread_in_under_16_kib_each() {
    let count = effort(1000, 10_000);
    let (host, before) = (Host::default(), LIVE_BYTES.get());
    let mut tasks: Vec<_> = (0..count).map(|_| host.task(4)).collect();
    // Each has had records, mail, a snapshot and a timer, so nothing is left to be allocated lazily.
    for (sender, task) in &mut tasks {
        let id = CheckpointId::new(1);
        sender.send_all([7, 7, 8]).unwrap();
        sender.send_element(Element::Barrier(Barrier::new(id))).unwrap();
        settle(task);
        task.handle().checkpoint_complete(id);
    }
    host.clock.advance(Duration::from_secs(2));
    tasks.iter_mut().for_each(|(_, task)| settle(task));

    assert_eq!(host.total.get(), 3 * count as u64);
    let each = LIVE_BYTES.get().wrapping_sub(before) / count;
    println!("{each} bytes for each task");
    assert!(each < BUDGET, "{each} bytes for each task, its lane included");
}

#[test]
fn an_idle_input_keeps_no_more_than_its_capacity_however_full_it_has_been() {
    const CAPACITY: usize = 3000;
    /// A `u64` with its timestamp, and which record of which source it came from.
    const SLOT: usize = size_of::<(Element<u64>, u64)>();
    let (host, before) = (Host::default(), LIVE_BYTES.get());
    let (sender, mut task) = host.task(CAPACITY);
    for _ in 0..3 {
        sender.send_all([7; CAPACITY]).unwrap();
        settle(&mut task);
    }
    let bytes = LIVE_BYTES.get().wrapping_sub(before);
    assert!(bytes < BUDGET + CAPACITY * SLOT, "{bytes} bytes");
}

/// Keeps a note for each key, for a second.
struct Notes;

impl KeyedOperator for Notes {
    type Key = u64;
    type In = u64;
    type Out = ();
    type State = Vec<u64>;

    fn on_record(
        &mut self,
        key: u64,
        notes: &mut KeyState<'_, u64, Vec<u64>>,
        _: &mut Context<'_, ()>,
    ) -> Result<(), BoxError> {
        notes.or_default().extend([key; 8]);
        Ok(())
    }

    fn time_to_live(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }
}

/// Returns the task, and the most bytes that it held between two batches.
fn take_notes(
    clock: &ManualClock,
    memory: usize,
    keys: impl Iterator<Item = u64>,
) -> (InputSender<u64>, Task, usize) {
    let ((sender, input), before) = (postroom::input(1000), LIVE_BYTES.get());
    let notes =
        Stream::from_inputs([input], EventTime::given()).key_by(|key| *key).process("notes", Notes);
    let pipeline = notes.for_each("out", |()| Ok(())).clock(clock.clock()).state_memory(memory);
    let (mut task, mut most) = (pipeline.build().unwrap(), 0);
    for (count, key) in (1..).zip(keys) {
        sender.send(key).unwrap();
        if count % 1000 == 0 {
            settle(&mut task);
            most = most.max(LIVE_BYTES.get().wrapping_sub(before));
        }
    }
    (sender, task, most)
}

#[test]
fn memory_stays_near_its_budget_whether_keys_or_values_grow() {
    const MEMORY: usize = 1 << 20;
    for keys in [u64::MAX, 3000] {
        let notes = (0..effort(15_000, 60_000)).map(|n| n % keys);
        let (.., most) = take_notes(&ManualClock::new(), MEMORY, notes);
        assert!((MEMORY / 2..2 * MEMORY).contains(&most), "{most} bytes");
    }
}

#[test]
fn memory_is_given_back_after_keys_expire() {
    let (clock, before) = (ManualClock::new(), LIVE_BYTES.get());
    let (_sender, mut task, most) = take_notes(&clock, 1 << 30, 0..100_000);
    for seconds in [2, 10] {
        clock.advance(Duration::from_secs(seconds));
        settle(&mut task);
    }
    let left = LIVE_BYTES.get().wrapping_sub(before);
    assert!(left < most / 50, "{left} of {most} bytes");
}

/// Puts each record's second number into the map of its first.
struct Maps;

impl KeyedOperator for Maps {
    type Key = u64;
    type In = (u64, u64);
    type Out = ();
    type State = StateMap<u64, u64>;

    fn on_record(
        &mut self,
        (_, element): (u64, u64),
        map: &mut KeyState<'_, u64, Self::State>,
        _: &mut Context<'_, ()>,
    ) -> Result<(), BoxError> {
        map.or_default().insert(element, 0);
        Ok(())
    }
}

#[test]
fn collections_stay_near_the_budget_however_they_are_filled() {
    const MEMORY: usize = 256 << 10;
    let shapes: [fn(u64) -> (u64, u64); 3] =
        [|n| (0, n), |n| (0, if n <= 128 { n } else { u64::MAX - n }), |n| (n / 129, n)];
    for shape in shapes {
        let before = LIVE_BYTES.get();
        let records = Stream::<(u64, u64)>::pushed().key_by(|it| it.0).process("maps", Maps);
        let mut driver = records.driver().state_memory(MEMORY).open().unwrap();
        (0..80_000).for_each(|n| driver.push(Element::Record(shape(n), None)).unwrap());
        let bytes = LIVE_BYTES.get().wrapping_sub(before);
        assert!(bytes < 2 * MEMORY, "{bytes} bytes");
    }
}
