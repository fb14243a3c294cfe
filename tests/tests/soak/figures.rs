//! What the process holds, and whether that has levelled off.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use postroom::status::JobStatus;

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each figure's name, and how far in percent it may rise.
const FIGURES: [(&str, usize); 8] = [
    ("heap KiB", 15),
    ("resident KiB", 25),
    ("threads", 0),
    ("open files", 0),
    ("keys and timers", 0),
    ("checkpoint files", 0),
    ("checkpoint KiB", 5),
    ("output files and folders", 0),
];

/// All that is below a folder. It passes over what is deleted meanwhile.
pub(crate) fn walk(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| walk(&path).into_iter().chain([path])).collect()
}

pub(crate) struct Samples(Vec<[usize; FIGURES.len()]>);

impl Samples {
    /// Has all its room from the start, so that it is no growth itself.
    pub(crate) fn with_capacity(samples: usize) -> Self {
        Self(Vec::with_capacity(samples))
    }

    pub(crate) fn take(&mut self, root: &Path, job: &JobStatus) {
        let process = fs::read_to_string("/proc/self/status").unwrap();
        let process = |name| {
            let line = process.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.trim_end_matches("kB").trim().parse().unwrap()
        };
        let operators = job.tasks.iter().flat_map(|task| &task.operators);
        let stored = walk(&root.join("checkpoints"));
        let sizes = stored.iter().filter_map(|file| Some(file.metadata().ok()?.len() as usize));
        self.0.push([
            HEAP_BYTES.load(Relaxed) / 1024,
            process("VmRSS:"),
            process("Threads:"),
            fs::read_dir("/proc/self/fd").unwrap().count(),
            operators.map(|it| it.keys + it.event_timers + it.processing_timers).sum(),
            stored.len(),
            sizes.sum::<usize>() / 1024,
            walk(&root.join("bills")).len(),
        ]);
    }

    /// Fails if a figure never comes back, in the last quarter, to its median of the second. A leak
    /// raises the least value, and the timing of threads and checkpoints does not.
    pub(crate) fn check_level(&self) {
        let mut grown = Vec::new();
        for (index, (name, slack)) in FIGURES.into_iter().enumerate() {
            let quarters = Vec::from_iter(self.0.chunks(self.0.len() / 4).map(|samples| {
                let mut values = Vec::from_iter(samples.iter().map(|sample| sample[index]));
                values.sort_unstable();
                [values[0], values[values.len() / 2], values[values.len() - 1]]
            }));
            println!("{name}, least, median and most in each quarter: {quarters:?}");
            if quarters[3][0] * 100 > quarters[1][1] * (100 + slack) {
                grown.push(name);
            }
        }
        assert!(grown.is_empty(), "these have grown: {grown:?}");
    }
}
