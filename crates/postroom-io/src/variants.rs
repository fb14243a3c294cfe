//! Keeps what is known of each CSV column, apart for each variant of a tagged enum, since the same
//! column may be a field of another type in each.

/// How many variants are remembered. Any text can pass for a tag, so there must be a limit.
const MAX_VARIANTS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Variants<C> {
    /// Each tag with its columns. Records that are no enum have the empty tag.
    all: Vec<(String, Vec<C>)>,
    current: usize,
}

impl<C: Clone + Default> Variants<C> {
    /// Turns to the variant with this `tag`, which starts with `width` columns if it is new.
    pub(crate) fn select(&mut self, tag: &str, width: usize) {
        self.current = self.all.iter().position(|it| it.0 == tag).unwrap_or_else(|| {
            self.all.truncate(MAX_VARIANTS - 1);
            self.all.push((tag.to_owned(), vec![C::default(); width]));
            self.all.len() - 1
        });
    }

    /// Whether no variant has been selected yet.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub(crate) fn columns(&mut self) -> &mut Vec<C> {
        &mut self.all[self.current].1
    }
}
