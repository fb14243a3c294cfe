//! A large collection: sorted pages of elements, and a directory of them that stays in memory.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use postroom_mailbox::Timestamp;

use super::changes::ChangedKeys;
use super::element::{Element, Encoded, first_expiry, search, within};
use super::page::{Link, Page};
use crate::state::elements::{Change, Round};
use crate::state::key_bytes::write_key;
use crate::state::{Codec, Key, Problem};

/// The most elements in a page.
pub(super) const PAGE: usize = 128;

pub(super) struct Paged<K, V> {
    /// Each under a key that is not above its first, and is above all of the page before.
    pub(super) pages: BTreeMap<K, Page<K, V>>,
    pub(super) len: usize,
    /// No element expires before this.
    pub(super) first_expiry: Timestamp,
    changes: ChangedKeys<K>,
    pub(super) link: Link<V>,
    /// The page that last went to the disk. They go in turn.
    evicted: Option<K>,
}

impl<K, V> Paged<K, V> {
    pub(super) fn resident(&self) -> usize {
        self.pages.values().map(|page| page.resident().len()).sum()
    }
}

impl<K, V> Drop for Paged<K, V> {
    fn drop(&mut self) {
        self.link.count(self.resident(), 0);
    }
}

impl<K: Key + Ord, V: 'static> Paged<K, V> {
    pub(super) fn new(sorted: Vec<Element<K, V>>) -> Self {
        let (len, first_expiry, mut rest) =
            (sorted.len(), first_expiry(&sorted), sorted.into_iter());
        let pages = std::iter::from_fn(|| {
            let elements = Vec::from_iter(rest.by_ref().take(PAGE));
            Some((elements.first()?.key.clone(), Page::new(elements)))
        });
        let (changes, link) = (ChangedKeys::default(), Link { target: None, resident: 0.into() });
        Self { pages: pages.collect(), len, first_expiry, changes, link, evicted: None }
    }

    /// Leaves it empty.
    pub(super) fn take_all(&mut self) -> Vec<Element<K, V>> {
        let mut all = Vec::with_capacity(self.len);
        self.pages.values_mut().for_each(|page| all.append(page.write(&self.link)));
        self.link.count(all.len(), 0);
        all
    }

    pub(super) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&Element<K, V>>
    where
        K: Borrow<Q>,
    {
        let elements = self.pages.range((Unbounded, Included(key))).next_back()?.1.read(&self.link);
        Some(&elements[search(elements, key).ok()?])
    }

    pub(super) fn range(
        &self,
        range: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = &Element<K, V>> {
        let page_of = |key| self.pages.range::<K, _>(..=key).next_back().map(|(bound, _)| bound);
        let first = match range.start_bound() {
            Included(key) | Excluded(key) => page_of(key),
            Unbounded => None,
        };
        let last = match range.end_bound() {
            Included(key) | Excluded(key) => Included(first.map_or(key, |first| key.max(first))),
            Unbounded => Unbounded,
        };
        self.pages.range((first.map_or(Unbounded, Included), last)).flat_map(move |(_, page)| {
            let elements = page.read(&self.link);
            &elements[within(elements, &range)]
        })
    }

    /// It has the element live until `expiry`.
    pub(super) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q, expiry: Timestamp) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let (_, page) = self.pages.range_mut((Unbounded, Included(key))).next_back()?;
        let place = search(page.read(&self.link), key).ok()?;
        page.first_expiry = page.first_expiry.min(expiry);
        self.first_expiry = self.first_expiry.min(expiry);
        let element = &mut page.write(&self.link)[place];
        self.changes.note(element, self.len);
        element.expiry = expiry;
        Some(&mut element.value)
    }

    /// Hands the value back if the key was there already.
    pub(super) fn insert(&mut self, element: Element<K, V>) -> Option<V> {
        if let Some(first) = self.pages.first_entry().filter(|first| element.key < *first.key()) {
            let page = first.remove();
            self.pages.insert(element.key.clone(), page);
        }
        let is_last = self.pages.last_key_value().is_some_and(|(bound, _)| *bound <= element.key);
        let (_, page) =
            self.pages.range_mut(..=&element.key).next_back().expect("it is never empty");
        page.first_expiry = page.first_expiry.min(element.expiry);
        self.first_expiry = self.first_expiry.min(element.expiry);
        let elements = page.write(&self.link);
        let place = match search(elements, &element.key) {
            Ok(place) => {
                let old = &mut elements[place];
                self.changes.note(old, self.len);
                old.expiry = element.expiry;
                return Some(std::mem::replace(&mut old.value, element.value));
            }
            Err(place) => place,
        };
        self.changes.note(&element, self.len);
        self.len += 1;
        self.link.count(0, 1);
        if elements.len() < PAGE {
            elements.insert(place, element);
            return None;
        }
        // Appending leaves full pages behind it.
        let mut upper = elements.split_off(if is_last && place == PAGE { PAGE } else { PAGE / 2 });
        match place.checked_sub(elements.len()) {
            Some(place) => upper.insert(place, element),
            None => elements.insert(place, element),
        }
        self.pages.insert(upper[0].key.clone(), Page::new(upper));
        None
    }

    pub(super) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<Element<K, V>>
    where
        K: Borrow<Q>,
    {
        let (bound, page) = self.pages.range_mut((Unbounded, Included(key))).next_back()?;
        let place = search(page.read(&self.link), key).ok()?;
        let elements = page.write(&self.link);
        let element = elements.remove(place);
        if elements.is_empty() {
            let bound = bound.clone();
            self.pages.remove::<K>(&bound);
        } else if elements.len() <= elements.capacity() / 4 {
            elements.shrink_to(2 * elements.len());
        }
        self.changes.note(&element, self.len);
        self.len -= 1;
        self.link.count(1, 0);
        Some(element)
    }

    pub(super) fn expire(&mut self, limit: Timestamp) {
        self.first_expiry = Timestamp::MAX;
        self.pages.retain(|_, page| {
            if page.first_expiry <= limit {
                let elements = page.write(&self.link);
                for element in elements.extract_if(.., |element| element.expiry <= limit) {
                    self.changes.note(&element, self.len);
                    self.len -= 1;
                    self.link.count(1, 0);
                }
                if elements.is_empty() {
                    return false;
                }
                page.first_expiry = first_expiry(elements);
            }
            self.first_expiry = self.first_expiry.min(page.first_expiry);
            true
        });
    }

    pub(super) fn move_expiries(&mut self, to: &dyn Fn(Timestamp) -> Timestamp) {
        (self.changes, self.first_expiry) = (ChangedKeys::default(), Timestamp::MAX);
        for page in self.pages.values_mut() {
            let elements = page.write(&self.link);
            elements.iter_mut().for_each(|element| element.expiry = to(element.expiry));
            page.first_expiry = first_expiry(elements);
            self.first_expiry = self.first_expiry.min(page.first_expiry);
        }
    }

    /// Returns whether any page was in memory.
    pub(super) fn page_out(&mut self) -> Result<bool, Problem> {
        if *self.link.resident.get_mut() == 0 {
            return Ok(false);
        }
        let later =
            self.pages.range((self.evicted.as_ref().map_or(Unbounded, Excluded), Unbounded));
        let next = later.chain(&self.pages).find(|(_, page)| !page.resident().is_empty());
        self.evicted = next.map(|(bound, _)| bound.clone());
        let page = self.evicted.as_ref().and_then(|bound| self.pages.get_mut(bound));
        page.map_or(Ok(false), |page| page.evict(&self.link).map(|()| true))
    }

    /// Says that the last checkpoint has it as it is. Returns its serial.
    pub(super) fn mark_saved(&mut self) -> u64 {
        self.changes.mark_saved()
    }

    pub(super) fn save(
        &mut self,
        codec: &dyn Codec<V>,
        round: Round,
        serial: &mut u64,
        out: &mut dyn FnMut(Change<'_>),
    ) -> Result<u64, Problem> {
        if self.changes.begin_save(round, *serial) && self.save_changes(codec, out)? {
            return Ok(std::mem::take(&mut self.changes.replaced));
        }
        *serial = self.changes.save_whole(round);
        out(Change::Clear);
        let mut encoded = Encoded::default();
        let mut save = |element: &Element<K, V>| {
            encoded
                .set(element, codec)
                .map(|()| out(Change::Element(&encoded.key, Some(&encoded.rest))))
        };
        self.pages
            .values()
            .try_for_each(|page| page.peek(&self.link, |all| all.iter().try_for_each(&mut save)))?;
        Ok(0)
    }

    /// Gives up if a key was replaced by an equal one with other bytes, which would be saved beside it.
    fn save_changes(
        &self,
        codec: &dyn Codec<V>,
        out: &mut dyn FnMut(Change<'_>),
    ) -> Result<bool, Problem> {
        let (mut encoded, mut noted) = (Encoded::default(), Vec::new());
        for key in self.changes.keys.keys() {
            noted.clear();
            write_key(key, &mut noted)?;
            let element = self.get(key).map(|element| encoded.set(element, codec)).transpose()?;
            if element.is_some() && encoded.key != noted {
                return Ok(false);
            }
            out(Change::Element(&noted, element.map(|()| &encoded.rest[..])));
        }
        Ok(true)
    }
}
