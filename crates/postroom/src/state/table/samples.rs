//! Estimates what a table's entries have allocated, from samples, since Rust values have no known size.

/// A sample costs time by its size, so the next waits this many records for each of its bytes.
const RECORDS_PER_BYTE: u64 = 2;
/// It waits less near the limit, as if each record might add this many bytes.
const GROWTH: usize = 1 << 10;
const TURN: u64 = 2048;

#[derive(Default)]
pub(super) struct Samples {
    /// The mean bytes that an entry has allocated, but for large collections.
    pub(super) entry: Mean,
    /// The mean bytes of one element of those.
    pub(super) element: Mean,
    /// The operator's count of records at which the next sample is due.
    due: u64,
    /// The number of entries at which one is due whatever the count.
    pub(super) due_at_entries: usize,
    last_slot: u64,
}

impl Samples {
    pub(super) fn is_due(&self, records: u64) -> bool {
        records >= self.due
    }

    pub(super) fn note_sample(&mut self, records: u64, bytes: usize, room: usize) {
        // Samples that were not taken are made up for, as far back as one turn.
        self.due = self.due.max(records.saturating_sub(TURN))
            + (RECORDS_PER_BYTE * bytes as u64).clamp(1, (room / GROWTH).max(1) as u64);
    }

    /// The golden ratio spreads successive samples evenly.
    pub(super) fn next_slot(&mut self, slots: usize) -> usize {
        self.last_slot = self.last_slot.wrapping_add(0x9e37_79b9_7f4a_7c15);
        ((u128::from(self.last_slot) * slots as u128) >> 64) as usize
    }
}

/// A mean that forgets, since values grow and shrink.
#[derive(Default)]
pub(super) struct Mean {
    value: f64,
    samples: usize,
}

impl Mean {
    pub(super) fn get(&self) -> usize {
        self.value as usize
    }

    /// Of few `items` it keeps few samples, since those are soon out of date.
    pub(super) fn add(&mut self, bytes: usize, items: usize) {
        self.samples = (self.samples + 1).min(items.isqrt().clamp(1, 32));
        self.value += (bytes as f64 - self.value) / self.samples as f64;
    }
}
