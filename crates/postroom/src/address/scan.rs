//! The caller's side of a scan, which asks for one slice at a time.

use std::collections::HashSet;
use std::hash::Hash;

use postroom_mailbox::ReplyError;

use crate::state::Cursor;

/// Given a task and where to start, waits for a slice and for where the next begins.
type Ask<K, R> =
    Box<dyn FnMut(usize, Cursor) -> Result<(Vec<(K, R)>, Option<Cursor>), ReplyError> + Send>;

/// The keys of a running operator. Made by [`KeyedAddress::scan`](crate::KeyedAddress::scan).
///
/// It is no snapshot: each key is read as it is when its turn comes. A key that has state throughout
/// is given exactly once, for which this keeps a copy of the keys that one task has in memory. It
/// ends after an error, as when the task stops.
#[derive(derive_more::Debug)]
#[debug("Scan")]
#[must_use = "a scan does nothing until it is iterated"]
pub struct Scan<K, R> {
    ask: Ask<K, R>,
    /// The tasks that are left, of which the first is being scanned.
    tasks: std::ops::Range<usize>,
    next: Option<Cursor>,
    slice: std::vec::IntoIter<(K, R)>,
    /// The keys that were found in memory, and may since have moved.
    given: HashSet<K>,
}

impl<K, R> Scan<K, R> {
    pub(super) fn new(
        tasks: usize,
        ask: impl FnMut(usize, Cursor) -> Result<(Vec<(K, R)>, Option<Cursor>), ReplyError>
        + Send
        + 'static,
    ) -> Self {
        let (slice, given) = Default::default();
        Self { ask: Box::new(ask), tasks: 0..tasks, next: None, slice, given }
    }
}

impl<K: Clone + Eq + Hash, R> Iterator for Scan<K, R> {
    type Item = Result<(K, R), ReplyError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.slice.len() == 0 && !self.tasks.is_empty() {
            let from = self.next.take().unwrap_or(Cursor::START);
            let is_in_memory = matches!(from, Cursor::BelowSlot(_));
            let mut found;
            (found, self.next) = match (self.ask)(self.tasks.start, from) {
                Ok(slice) => slice,
                Err(error) => {
                    self.tasks = 0..0;
                    return Some(Err(error));
                }
            };
            found.retain(|(key, _)| {
                if is_in_memory {
                    self.given.insert(key.clone())
                } else {
                    !self.given.contains(key)
                }
            });
            self.slice = found.into_iter();
            if self.next.is_none() {
                self.tasks.start += 1;
                self.given.clear();
            }
        }
        self.slice.next().map(Ok)
    }
}
