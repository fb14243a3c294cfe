//! Writes one task's table anew, with each value as the user's function leaves it.

use postroom_mailbox::{BoxError, Timestamp};

use super::draft::Draft;
use super::reader::Reader;
use super::table_writer::TableWriter;
use super::{InspectError, SavedEntry};
use crate::checkpoint::format::{Entry, StateInfo};
use crate::state::{
    EntryDecoder, EntryEncoder, Key, Namespace, Problem, Schema, Session, SessionList, Sessions,
    Timer,
};

/// A [`Rewriter`] with its types hidden.
pub(super) trait Rewrite {
    /// Returns what the manifest must list in place of `saved`. With a time to live, `expiry` is that
    /// of the elements that are put into a collection or changed there.
    fn rewrite(
        &mut self,
        source: &Reader,
        saved: &StateInfo,
        expiry: Option<Timestamp>,
        draft: &mut Draft,
    ) -> Result<StateInfo, InspectError>;
}

pub(super) struct Rewriter<K, V, F> {
    operator: String,
    encoder: EntryEncoder<K, V>,
    change: F,
}

/// Why an entry could not be rewritten.
enum Fault {
    State(Problem),
    Other(InspectError),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::State(problem)
    }
}

impl<K: Key, V: 'static, F> Rewriter<K, V, F>
where
    F: FnMut(&mut SavedEntry<K, V>) -> Result<(), BoxError>,
{
    pub(super) fn new(operator: &str, schema: Schema<V>, change: F) -> Self {
        Self { operator: operator.to_owned(), encoder: EntryEncoder::new(schema), change }
    }

    fn apply(&mut self, mut entry: SavedEntry<K, V>) -> Result<Option<V>, Fault> {
        let refused = |cause| Fault::Other(InspectError::refused(&self.operator, cause));
        (self.change)(&mut entry).map_err(refused)?;
        Ok(entry.into_key_and_value().1)
    }

    fn new_value(
        &mut self,
        entry: Entry<'_>,
        decoder: &mut EntryDecoder<K, V>,
        expiry: Option<Timestamp>,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let mut entry = SavedEntry::decode(entry, decoder)?;
        // The elements that a migration has made expire when their key would have.
        if let Some((saved, value)) = entry.expiry().zip(entry.value_mut()) {
            self.encoder.expire_new_elements(value, saved);
        }
        let mut value = self.apply(entry)?;
        if let Some((value, expiry)) = value.as_mut().zip(expiry) {
            self.encoder.expire_new_elements(value, expiry);
        }
        Ok(value.map(|value| self.encoder.value(&value)).transpose()?)
    }

    fn new_sessions(
        &mut self,
        entry: Entry<'_>,
        decoder: &mut EntryDecoder<K, V>,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let mut kept = SessionList::new();
        for session in SavedEntry::decode_sessions(entry, decoder)? {
            let bounds = session.session_start().zip(session.window());
            if let Some(((start, last), value)) = bounds.zip(self.apply(session)?) {
                kept.push_back(Session { start, last, value });
            }
        }
        Ok((!kept.is_empty()).then(|| self.encoder.sessions(&kept)).transpose()?)
    }
}

impl<K: Key, V: 'static, F> Rewrite for Rewriter<K, V, F>
where
    F: FnMut(&mut SavedEntry<K, V>) -> Result<(), BoxError>,
{
    fn rewrite(
        &mut self,
        source: &Reader,
        saved: &StateInfo,
        expiry: Option<Timestamp>,
        draft: &mut Draft,
    ) -> Result<StateInfo, InspectError> {
        let operator = self.operator.clone();
        let failed = |problem| source.error(&operator, &saved.name, problem);
        let mut decoder = EntryDecoder::new(saved, self.encoder.schema()).map_err(failed)?;
        let mut table = TableWriter::new(draft, self.encoder.describe(&saved.name, saved.kind));
        let mut rewrite = |mut entry: Entry<'_>| {
            let old = Entry { timers: entry.timers.as_ref().into(), ..entry };
            let value = match old.value {
                None => None,
                Some(_) if saved.name == Sessions::STATE_NAME => {
                    self.new_sessions(old, &mut decoder)?
                }
                Some(_) => self.new_value(old, &mut decoder, expiry)?,
            };
            if value.is_none() {
                // An expiry is stored among the timers, and goes with its value.
                entry.timers.to_mut().retain(|timer| Timer::from_stored(*timer).is_some());
            }
            let entry = Entry { value: value.as_deref(), ..entry };
            if entry.is_deletion() { Ok(()) } else { table.add(&entry).map_err(Fault::Other) }
        };
        let (mut entries, mut done) = (source.entries(saved), Ok(()));
        // The visitor can fail only with a problem of the state's, so any other is kept aside.
        while let Some(read) = entries.next_block(|entry| {
            if done.is_ok() {
                done = rewrite(entry);
            }
            Ok(())
        }) {
            match std::mem::replace(&mut done, Ok(())).and(read.map_err(Fault::State)) {
                Ok(()) => {}
                Err(Fault::State(problem)) => return Err(failed(problem)),
                Err(Fault::Other(error)) => return Err(error),
            }
        }
        table.finish()
    }
}
