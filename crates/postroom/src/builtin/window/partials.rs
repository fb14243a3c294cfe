//! Merges a long sliding window from a few partial results, instead of from all its panes.
//!
//! Time is cut into *chunks* of about the square root of the overlap. A window is then the end of one
//! chunk, some whole ones, and the start of another, and each of the three is kept ready. Two stacks
//! would need as few merges, but their memory is quadratic for an accumulator that grows, such as a
//! list. The cuts depend on time alone, so a restore cannot change how floats are rounded.

use std::collections::VecDeque;

use postroom_mailbox::Timestamp;

use super::Aggregate;

/// Where one window is cut.
#[derive(Clone, Copy)]
pub(super) struct Cuts {
    pub(super) start: i128,
    /// The start of its first whole chunk.
    pub(super) middle: i128,
    /// The start of the chunk that it ends in.
    pub(super) tail: i128,
    pub(super) last: i128,
    pub(super) chunk: i128,
}

/// One key's partial results. They hold only while none of the panes that they cover changes.
pub(super) struct Partials<V> {
    /// The window that they were last used for.
    cuts: Option<Cuts>,
    /// For each pane before the middle, latest first: it and all that follow it up to there.
    suffixes: Vec<(i128, V)>,
    /// Each chunk from the middle on that has a pane, by its start.
    chunks: VecDeque<(i128, V)>,
    middle: Option<V>,
}

/// `None` if there are no parts.
#[inline]
pub(super) fn merge_all<'a, A: Aggregate>(
    aggregate: &A,
    parts: impl IntoIterator<Item = &'a A::Accumulator>,
) -> Option<A::Accumulator> {
    let mut parts = parts.into_iter();
    let (first, mut merged) = (parts.next()?, aggregate.create());
    aggregate.merge(&mut merged, first);
    // `for_each` would call a deque's `fold`, which is not inlined.
    for part in parts {
        aggregate.merge(&mut merged, part);
    }
    Some(merged)
}

impl<V: 'static> Partials<V> {
    pub(super) fn new() -> Self {
        Self { cuts: None, suffixes: Vec::new(), chunks: VecDeque::new(), middle: None }
    }

    /// `panes` gives the key's panes whose last millisecond is from one time and before another.
    pub(super) fn merge<'a, A: Aggregate<Accumulator = V>, I>(
        &mut self,
        aggregate: &A,
        cuts: Cuts,
        panes: impl Fn(i128, i128) -> I,
    ) -> Option<V>
    where
        I: DoubleEndedIterator<Item = (Timestamp, &'a V)>,
    {
        let before = self.cuts.replace(cuts).filter(|before| before.last <= cuts.last);
        if before.is_none_or(|before| before.middle != cuts.middle) {
            self.suffixes.clear();
            for (pane, value) in panes(cuts.start, cuts.middle).rev() {
                let parts = [value].into_iter().chain(self.suffixes.last().map(|it| &it.1));
                let suffix = merge_all(aggregate, parts)?;
                self.suffixes.push((pane.as_millis().into(), suffix));
            }
            self.chunks.retain(|(start, _)| before.is_some() && *start >= cuts.middle);
        }
        while self.suffixes.pop_if(|(pane, _)| *pane < cuts.start).is_some() {}

        let unseen = before.map_or(cuts.middle, |before| cuts.middle.max(before.last + 1));
        for (pane, value) in panes(unseen, cuts.last + 1) {
            let time = i128::from(pane.as_millis());
            if self.chunks.back().is_none_or(|(start, _)| start + cuts.chunk <= time) {
                self.chunks
                    .push_back((time - (time - cuts.middle) % cuts.chunk, aggregate.create()));
            }
            aggregate.merge(&mut self.chunks.back_mut()?.1, value);
        }
        if before.is_none_or(|before| (before.middle, before.tail) != (cuts.middle, cuts.tail)) {
            let whole = self.chunks.iter().filter(|(start, _)| *start < cuts.tail);
            self.middle = merge_all(aggregate, whole.map(|it| &it.1));
        }
        let tail = self.chunks.back().filter(|(start, _)| *start == cuts.tail).map(|it| &it.1);
        let parts = [self.suffixes.last().map(|it| &it.1), self.middle.as_ref(), tail];
        merge_all(aggregate, parts.into_iter().flatten())
    }
}
