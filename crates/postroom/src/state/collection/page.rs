//! Neighbouring elements of a large collection, which go to the disk and come back together.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use postroom_mailbox::Timestamp;

use super::element::{Element, first_expiry, read_all, write_all};
use crate::state::disk::{Blob, Disk};
use crate::state::{Codec, Key, Problem};

/// Where a collection's pages go, once its table has a budget and has noticed it.
pub(super) struct Link<V> {
    pub(super) target: Option<(Arc<Disk>, Arc<dyn Codec<V>>)>,
    /// How many of its elements are in memory, once it has a target.
    pub(super) resident: AtomicUsize,
}

impl<V> Link<V> {
    /// Notes that the number of its elements in memory has changed.
    #[inline]
    pub(super) fn count(&self, before: usize, after: usize) {
        if let Some((disk, _)) = &self.target {
            self.resident.fetch_add(after.wrapping_sub(before), Relaxed);
            disk.resident_elements.fetch_add(after.wrapping_sub(before), Relaxed);
        }
    }

    fn get(&self) -> (&Arc<Disk>, &dyn Codec<V>) {
        let (disk, codec) = self.target.as_ref().expect("only a linked collection is paged out");
        (disk, &**codec)
    }
}

/// It is never empty, and is in memory, on the disk, or alike in both.
pub(super) struct Page<K, V> {
    elements: OnceLock<Vec<Element<K, V>>>,
    blob: Option<Blob>,
    /// No element expires before this.
    pub(super) first_expiry: Timestamp,
}

impl<K, V> Page<K, V> {
    pub(super) fn new(elements: Vec<Element<K, V>>) -> Self {
        Self { first_expiry: first_expiry(&elements), elements: elements.into(), blob: None }
    }

    pub(super) fn resident(&self) -> &[Element<K, V>] {
        self.elements.get().map_or(&[], Vec::as_slice)
    }
}

impl<K: Key + Ord, V: 'static> Page<K, V> {
    fn load(&self, link: &Link<V>) -> Result<Vec<Element<K, V>>, Problem> {
        let bytes =
            self.blob.as_ref().expect("a page that is not in memory is on the disk").read()?;
        read_all(&bytes, |value| link.get().1.decode(value)).map_err(Problem::Decode)
    }

    #[inline]
    pub(super) fn read(&self, link: &Link<V>) -> &[Element<K, V>] {
        self.elements.get_or_init(|| {
            let elements = link.get().0.or_unwind(self.load(link));
            link.count(0, elements.len());
            elements
        })
    }

    /// Like [`read`](Self::read), but a page that is on the disk does not stay in memory.
    pub(super) fn peek(
        &self,
        link: &Link<V>,
        visit: impl FnOnce(&[Element<K, V>]) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        match self.elements.get() {
            Some(elements) => visit(elements),
            None => visit(&self.load(link)?),
        }
    }

    /// The caller [counts](Link::count) any elements that it adds or removes.
    #[inline]
    pub(super) fn write(&mut self, link: &Link<V>) -> &mut Vec<Element<K, V>> {
        self.read(link);
        self.blob = None;
        self.elements.get_mut().expect("it has just been read")
    }

    pub(super) fn evict(&mut self, link: &Link<V>) -> Result<(), Problem> {
        if self.blob.is_none() {
            let ((disk, codec), mut bytes) = (link.get(), Vec::new());
            write_all(self.resident(), codec, &mut bytes)?;
            self.blob = Some(Blob::write(disk, &bytes)?);
        }
        link.count(self.elements.take().map_or(0, |elements| elements.len()), 0);
        Ok(())
    }
}
