//! The ordered map that every collection is made of.
//!
//! A small one is a sorted array, which its table saves and spills like any other value.

use std::borrow::Borrow;
use std::ops::{ControlFlow, RangeBounds};

use postroom_mailbox::Timestamp;

use super::element::{Element, first_expiry, search, within};
use super::paged::{PAGE, Paged};
use crate::state::Key;

/// A large one becomes small again at this size, which is far enough below a page not to flutter.
const SMALL_AGAIN: usize = PAGE / 4;

pub(super) enum Body<K, V> {
    Small(Vec<Element<K, V>>),
    Large(Box<Paged<K, V>>),
}

pub(crate) struct Tree<K, V> {
    pub(super) body: Body<K, V>,
    /// The expiry of an element that is written now.
    pub(super) renewal: Timestamp,
}

impl<K, V> Default for Tree<K, V> {
    fn default() -> Self {
        Self { body: Body::Small(Vec::new()), renewal: Timestamp::MAX }
    }
}

impl<K: Key + Ord, V: 'static> Tree<K, V> {
    pub(super) fn from_sorted(elements: Vec<Element<K, V>>) -> Self {
        let body = match elements.len() {
            ..=PAGE => Body::Small(elements),
            _ => Body::Large(Box::new(Paged::new(elements))),
        };
        Self { body, ..Self::default() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match &self.body {
            Body::Small(elements) => elements.len(),
            Body::Large(paged) => paged.len,
        }
    }

    pub(super) fn clear(&mut self) {
        self.body = Body::Small(Vec::new());
    }

    #[inline]
    pub(super) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match &self.body {
            Body::Small(elements) => Some(&elements[search(elements, key).ok()?].value),
            Body::Large(paged) => Some(&paged.get(key)?.value),
        }
    }

    #[inline]
    pub(super) fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        match &mut self.body {
            Body::Small(elements) => {
                let place = search(elements, key).ok()?;
                elements[place].expiry = self.renewal;
                Some(&mut elements[place].value)
            }
            Body::Large(paged) => paged.get_mut(key, self.renewal),
        }
    }

    #[inline]
    pub(crate) fn range(
        &self,
        range: impl RangeBounds<K>,
    ) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        let (small, large) = match &self.body {
            Body::Small(elements) => (&elements[within(elements, &range)], None),
            Body::Large(paged) => (&[][..], Some(paged.range(range))),
        };
        small.iter().chain(large.into_iter().flatten()).map(|it| (&it.key, &it.value))
    }

    /// The first element in `range`. It is quicker than to start an iterator.
    #[inline]
    pub(crate) fn first_in(&self, range: impl RangeBounds<K>) -> Option<(&K, &V)> {
        let first = match &self.body {
            Body::Small(elements) => elements[within(elements, &range)].first(),
            Body::Large(paged) => paged.range(range).next(),
        };
        first.map(|it| (&it.key, &it.value))
    }

    /// Visits the elements in `range` until `visit` breaks. It is quicker to start than an iterator.
    #[inline(always)]
    pub(crate) fn try_range<B>(
        &self,
        range: impl RangeBounds<K>,
        mut visit: impl FnMut(&K, &V) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match &self.body {
            Body::Small(elements) => {
                for Element { key, value, .. } in &elements[within(elements, &range)] {
                    visit(key, value)?;
                }
                ControlFlow::Continue(())
            }
            Body::Large(paged) => paged.range(range).try_for_each(|it| visit(&it.key, &it.value)),
        }
    }

    #[inline]
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.put(Element { key, value, expiry: self.renewal, size: 0.into() })
    }

    #[inline]
    pub(super) fn put(&mut self, element: Element<K, V>) -> Option<V> {
        let elements = match &mut self.body {
            Body::Small(elements) => elements,
            Body::Large(paged) => return paged.insert(element),
        };
        match search(elements, &element.key) {
            Ok(place) => {
                elements[place].expiry = element.expiry;
                return Some(std::mem::replace(&mut elements[place].value, element.value));
            }
            // With many keys most collections get one element, and the default would be room for four.
            Err(_) if elements.is_empty() => *elements = vec![element],
            Err(place) => elements.insert(place, element),
        }
        if elements.len() > PAGE {
            self.body = Body::Large(Box::new(Paged::new(std::mem::take(elements))));
        }
        None
    }

    pub(crate) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        let Element { key, value, .. } = match &mut self.body {
            Body::Small(elements) => elements.remove(search(elements, key).ok()?),
            Body::Large(paged) => paged.remove(key)?,
        };
        self.shrink();
        Some((key, value))
    }

    #[inline]
    pub(crate) fn remove_range(&mut self, range: impl RangeBounds<K>) {
        while let Body::Large(paged) = &self.body {
            let first = paged.range((range.start_bound(), range.end_bound())).next();
            let Some(key) = first.map(|element| element.key.clone()) else { return };
            self.remove(&key);
        }
        if let Body::Small(elements) = &mut self.body {
            elements.drain(within(elements, &range));
        }
    }

    /// Gives back the memory of a small one that has been much larger. A large one does so by itself.
    pub(crate) fn trim(&mut self) {
        if let Body::Small(elements) = &mut self.body
            && elements.capacity() > 8 * elements.len()
        {
            elements.shrink_to(4 * elements.len());
        }
    }

    fn shrink(&mut self) {
        if let Body::Large(paged) = &mut self.body
            && paged.len <= SMALL_AGAIN
        {
            self.body = Body::Small(paged.take_all());
        }
    }

    /// No element expires before this.
    pub(super) fn first_expiry(&self) -> Timestamp {
        match &self.body {
            Body::Small(elements) => first_expiry(elements),
            Body::Large(paged) => paged.first_expiry,
        }
    }

    /// Removes the elements that expire at or before `limit`.
    pub(super) fn expire(&mut self, limit: Timestamp) {
        match &mut self.body {
            Body::Small(elements) => elements.retain(|element| element.expiry > limit),
            Body::Large(paged) => paged.expire(limit),
        }
        self.shrink();
    }

    pub(super) fn move_expiries(&mut self, to: &dyn Fn(Timestamp) -> Timestamp) {
        match &mut self.body {
            Body::Small(elements) => elements.iter_mut().for_each(|it| it.expiry = to(it.expiry)),
            Body::Large(paged) => paged.move_expiries(to),
        }
    }
}
