//! The heap of two "processes", one of which reads slowly. It is a program of its own, since it counts
//! every thread's allocations.

#[allow(dead_code)]
#[path = "cluster/wire.rs"]
mod wire;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use postroom::host::KeyRouter;
use postroom::{Checkpoints, EventTime, IterSource, MemoryStore, Stream};
use postroom_timely::{Cluster, Dataflow};

use crate::wire::Wire;

const RECORDS: u64 = 32 << 10;
const RECORD_BYTES: usize = 2 << 10;
/// Well under the 64 MiB that are sent.
const MOST_BYTES: usize = 24 << 20;

static READ: AtomicU64 = AtomicU64::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The first process sends every record to the second, which calls `on_record`.
fn dataflow(
    store: &MemoryStore,
    on_record: impl Fn(u64) + Clone + Send + Sync + 'static,
) -> Dataflow<(u64, String)> {
    let far_key = (0_u32..).find(|key| KeyRouter::default().task_of(key, 2).unwrap() == 1).unwrap();
    let store = store.clone();
    Dataflow::by_key(
        |_| {
            let numbers = Stream::from_source(IterSource::new(0..RECORDS), EventTime::given());
            Ok(numbers.inspect(|n| READ.store(*n, Relaxed)).map(|n| (n, "x".repeat(RECORD_BYTES))))
        },
        move |_| far_key,
        move |records, _| {
            let on_record = on_record.clone();
            Ok(records.for_each("sink", move |(n, _)| {
                on_record(n);
                Ok(())
            }))
        },
    )
    .readers(1)
    .checkpoints(move || Checkpoints::in_store(store.clone()).every(Duration::ZERO))
}

/// If nothing held the reader back, it would have read everything by then.
fn wait_until_the_reader_rests() {
    let mut last = None;
    while last.replace(READ.load(Relaxed)) != last {
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn it_stays_bounded_while_a_process_takes_nothing_from_its_worker_or_its_socket() {
    let (wire, store) = (Wire::to_a_free_port(), MemoryStore::new());
    let stalling = wire.clone();
    let on_record = move |n| match n {
        1000 => wait_until_the_reader_rests(),
        9000 => {
            let wire = stalling.clone();
            thread::spawn(move || wire.stall_during(wait_until_the_reader_rests));
        }
        _ => {}
    };
    let processes = [(0, &wire.target), (1, &wire.address)].map(|(process, first)| {
        let cluster = Cluster::new([first, "127.0.0.1:0"], process);
        let dataflow = dataflow(&store, on_record.clone());
        thread::spawn(|| cluster.run(dataflow).unwrap().records())
    });
    assert_eq!(processes.map(|it| it.join().unwrap()), [RECORDS, 0]);
    let peak = PEAK.load(Relaxed);
    println!("the heap's peak was {} KiB", peak >> 10);
    assert!(peak < MOST_BYTES);
}
