//! A hash table that splits as it grows, so that no rehash is long.
//!
//! This is linear hashing over whole tables. Shards split in turn, each into itself and a new one
//! at the end, and a small table is a single shard.

use hashbrown::HashTable;

/// The mean number of entries in a shard. It, and twice it, sit just under a size at which
/// hashbrown grows.
const SHARD: usize = if cfg!(test) { 14 } else { 14_000 };

/// Where a sweep has got to.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    shard: usize,
    bucket: usize,
}

pub(super) struct Shards<T> {
    tables: Vec<HashTable<T>>,
    /// The least power of two that is not below the number of shards, less one.
    mask: usize,
}

impl<T> Shards<T> {
    pub(super) fn new() -> Self {
        Self { tables: vec![HashTable::new()], mask: 0 }
    }

    #[inline]
    fn index(&self, hash: u64) -> usize {
        // hashbrown uses the lowest bits and the highest seven.
        let index = (hash >> 32) as usize & self.mask;
        if index < self.tables.len() { index } else { index & (self.mask >> 1) }
    }

    pub(super) fn of(&self, hash: u64) -> &HashTable<T> {
        &self.tables[self.index(hash)]
    }

    #[inline]
    pub(super) fn of_mut(&mut self, hash: u64) -> &mut HashTable<T> {
        let index = if self.mask == 0 { 0 } else { self.index(hash) };
        &mut self.tables[index]
    }

    /// Splits one shard if that is due at `len` entries.
    #[inline]
    pub(super) fn grow_for(&mut self, len: usize, hash: impl Fn(&T) -> u64) {
        if len > self.tables.len() * SHARD {
            self.split(hash);
        }
    }

    #[cold]
    fn split(&mut self, hash: impl Fn(&T) -> u64) {
        let new = self.tables.len();
        self.mask = (new + 1).next_power_of_two() - 1;
        self.tables.push(HashTable::with_capacity(SHARD));
        let old = &mut self.tables[new & (self.mask >> 1)];
        for entry in std::mem::replace(old, HashTable::with_capacity(SHARD)) {
            let entry_hash = hash(&entry);
            self.of_mut(entry_hash).insert_unique(entry_hash, entry, &hash);
        }
    }

    /// Moves the cursor on by one bucket, round and round, and returns what that bucket holds.
    #[inline]
    pub(super) fn advance(&mut self, cursor: &mut Cursor) -> Option<&mut T> {
        if cursor.bucket >= self.tables[cursor.shard].num_buckets() {
            *cursor = Cursor { shard: (cursor.shard + 1) % self.tables.len(), bucket: 0 };
        }
        cursor.bucket += 1;
        self.tables[cursor.shard].get_bucket_mut(cursor.bucket - 1)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.tables.iter_mut().flatten()
    }
}
