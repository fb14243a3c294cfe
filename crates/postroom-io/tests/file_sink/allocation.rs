//! Writing a record allocates nothing once the sink is warm.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use postroom_io::FileSink;

use crate::support::{Out, Row};

thread_local! {
    /// For each thread, since tests run side by side.
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting does not allocate.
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

#[test]
fn records_do_not_allocate() {
    let record = |id| (Row { id }, "=\"a\",b", -1.5, jiff::Timestamp::UNIX_EPOCH);
    for format in [FileSink::csv, FileSink::json_lines] {
        let out = Out::new();
        let mut run = out.start(format(out.path().to_owned()).escape_formulas());
        run.write(record(u32::MAX)).unwrap();

        let before = ALLOCATIONS.get();
        (0..10_000).for_each(|id| run.write(record(id)).unwrap());
        assert_eq!(ALLOCATIONS.get() - before, 0);
    }
}
