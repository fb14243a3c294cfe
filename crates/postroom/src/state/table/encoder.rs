//! Turns entries into their stored form, for a snapshot, the log and the disk alike.

use crate::checkpoint::format::{Entry, StoredTimer};
use crate::state::key_bytes::write_key;
use crate::state::{Key, Namespace, Problem, Schema};

/// Keeps its buffers from one entry to the next.
#[derive(Default)]
pub(super) struct Encoder {
    bytes: Vec<u8>,
    timers: Vec<StoredTimer>,
}

impl Encoder {
    /// `timers` adds the entry's timers to a list.
    #[inline]
    pub(super) fn entry<K: Key, N: Namespace, V: 'static>(
        &mut self,
        (key, namespace): (&K, N),
        value: Option<(&V, &Schema<V>)>,
        timers: impl FnOnce(&mut Vec<StoredTimer>),
    ) -> Result<Entry<'_>, Problem> {
        self.bytes.clear();
        write_key(key, &mut self.bytes)?;
        let key_length = self.bytes.len();
        if let Some((value, schema)) = value {
            schema.encode(value, &mut self.bytes)?;
        }
        if u32::try_from(self.bytes.len()).is_err() {
            return Err(Problem::Encode("one key's state is 4 GiB or more; split it up".into()));
        }
        self.timers.clear();
        timers(&mut self.timers);
        let (key, encoded) = self.bytes.split_at(key_length);
        let (window, timers) = (namespace.to_stored(), self.timers.as_slice().into());
        Ok(Entry { key, window, value: value.map(|_| encoded), timers, element: None })
    }
}
