//! Which of a source's splits are open, and which one its records come from.
//!
//! A source changes these in the middle of a poll, when nothing can be emitted. So the signals
//! that follow are queued, and a split is closed only after the answer of that poll.

use std::collections::BTreeMap;

use super::signal::{InputId, TimeSignal};
use super::watermarks::Watermarks;

/// A part of a source that has its own watermark: a file, a connection, a partition.
///
/// Made by [`SourceContext::open_split`](crate::SourceContext::open_split). Once it is closed, the
/// same value may come to stand for another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Split(pub(crate) InputId);

/// The one input of a source that opens no split.
const WHOLE: InputId = InputId::new(0);

#[derive(Debug)]
pub(crate) struct Splits {
    pub(crate) selected: InputId,
    /// The open splits, by index. This is what a snapshot holds.
    pub(crate) names: BTreeMap<usize, String>,
    /// Restored splits that the source has not opened again yet.
    unclaimed: BTreeMap<String, Vec<InputId>>,
    backlog: Vec<bool>,
    /// The splits to close after this poll. A restored split that was never opened has no name.
    closing: Vec<(InputId, Option<String>)>,
    signals: Vec<TimeSignal>,
}

impl Splits {
    pub(crate) fn new() -> Self {
        Self {
            selected: WHOLE,
            names: BTreeMap::new(),
            unclaimed: BTreeMap::new(),
            backlog: Vec::new(),
            closing: Vec::new(),
            signals: Vec::new(),
        }
    }

    pub(crate) fn restore(&mut self, names: BTreeMap<usize, String>, watermarks: &Watermarks) {
        for input in watermarks.inputs() {
            if let Some(name) = names.get(&input.index()) {
                self.unclaimed.entry(name.clone()).or_default().push(input);
            }
        }
    }

    pub(crate) fn open(&mut self, name: &str, watermarks: &mut Watermarks) -> InputId {
        let is_whole = self.names.is_empty() && self.unclaimed.is_empty();
        let input = match self.unclaimed.get_mut(name).and_then(Vec::pop) {
            Some(restored) => restored,
            // The first split reuses `WHOLE`, so it keeps the watermark of a run with no splits.
            None if is_whole && !watermarks.is_gone(WHOLE) && self.closing.is_empty() => {
                watermarks.before_record(WHOLE, |signal| self.signals.push(signal));
                WHOLE
            }
            None => watermarks.join(|signal| self.signals.push(signal)),
        };
        self.names.insert(input.index(), name.to_owned());
        self.set_backlog(input, false);
        input
    }

    pub(crate) fn close(&mut self, input: InputId) {
        if let Some(name) = self.names.remove(&input.index()) {
            self.closing.push((input, Some(name)));
        }
    }

    /// Reopens the splits that a source closed as it ended, because a later run may read on.
    pub(crate) fn keep_open(&mut self) {
        let closed =
            self.closing.drain(..).filter_map(|(input, name)| Some((input.index(), name?)));
        self.names.extend(closed);
    }

    /// Closes the restored splits that the source did not open again. They may come back under other
    /// names, as connections do, so time does not move on to the furthest of them.
    pub(crate) fn close_unclaimed(&mut self, watermarks: &mut Watermarks) {
        for input in std::mem::take(&mut self.unclaimed).into_values().flatten() {
            watermarks.forget(input);
            self.closing.push((input, None));
        }
    }

    pub(crate) fn set_backlog(&mut self, input: InputId, waiting: bool) {
        self.backlog.resize(self.backlog.len().max(input.index() + 1), false);
        self.backlog[input.index()] = waiting;
    }

    pub(crate) fn resume(&mut self, watermarks: &mut Watermarks) {
        watermarks.resume(|signal| self.signals.push(signal));
    }

    pub(crate) fn has_backlog(&self, input: InputId) -> bool {
        self.backlog.get(input.index()) == Some(&true)
    }

    /// Emits the queued signals. Call it before a poll's answer is passed on.
    #[inline]
    pub(crate) fn before_answer(&mut self, emit: impl FnMut(TimeSignal)) {
        if !self.signals.is_empty() {
            std::hint::cold_path();
            self.signals.drain(..).for_each(emit);
        }
    }

    /// Removes the splits that were closed. Call it after a poll's answer is passed on.
    #[inline]
    pub(crate) fn after_answer(
        &mut self,
        watermarks: &mut Watermarks,
        mut emit: impl FnMut(TimeSignal),
    ) {
        if !self.closing.is_empty() {
            std::hint::cold_path();
            self.closing.drain(..).for_each(|(input, _)| watermarks.leave(input, &mut emit));
        }
    }
}
