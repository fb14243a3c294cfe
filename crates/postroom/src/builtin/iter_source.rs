//! An iterator as a source.

use postroom_mailbox::BoxError;

use crate::operator::Private;
use crate::source::{Next, Source, SourceContext};
use crate::state::{RestoreContext, SnapshotContext};

/// Gives the items of an iterator, which must not block.
///
/// Its position is the number of items given. A restore skips that many, so the iterator must
/// give the same items in every run.
#[derive(derive_more::Debug)]
#[debug("IterSource({:?})", self.given)]
pub struct IterSource<I> {
    items: I,
    given: u64,
}

impl<I: Iterator> IterSource<I> {
    /// A source that ends with `items`.
    pub fn new(items: impl IntoIterator<IntoIter = I>) -> Self {
        Self { items: items.into_iter(), given: 0 }
    }
}

impl<I: Iterator + 'static> Source for IterSource<I> {
    type Out = I::Item;

    #[inline]
    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<I::Item>, BoxError> {
        let Some(item) = self.items.next() else { return Ok(Next::End) };
        self.given += 1;
        Ok(Next::Record(item))
    }

    /// A range that no run will get through is as good as endless.
    fn has_end(&self) -> bool {
        self.items.size_hint().1.is_some_and(|most| most < u32::MAX as usize)
    }

    /// An iterator over a channel or a pipe cannot know its length.
    fn may_block(&self, _: Private) -> bool {
        let (least, most) = self.items.size_hint();
        Some(least) != most
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save("given", &self.given)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.given = cx.load("given")?.unwrap_or(0);
        match usize::try_from(self.given)?.checked_sub(1) {
            Some(last) if self.items.nth(last).is_none() => Err(format!(
                "the iterator has fewer than the {} items read before the snapshot; \
                 give it the same items as then",
                self.given
            )
            .into()),
            _ => Ok(()),
        }
    }
}
