//! The schema of a collection, which is how its table reaches its elements.

use std::sync::Arc;

use postroom_mailbox::{BoxError, Timestamp};

use super::element::{Element, read_all, write_all};
use super::tree::{Body, Tree};
use crate::state::disk::Disk;
use crate::state::elements::{Change, Elements, Round};
use crate::state::encoding::{shape_of, weigh};
use crate::state::{Codec, Container, Key, Problem, Schema};

/// A type that is a [`Tree`] inside.
pub(crate) trait Collection: Sized + 'static {
    type Key: Key + Ord;
    type Value: 'static;

    fn tree(&self) -> &Tree<Self::Key, Self::Value>;

    fn tree_mut(&mut self) -> &mut Tree<Self::Key, Self::Value>;

    /// Fails if what was restored cannot be one of these.
    fn from_tree(tree: Tree<Self::Key, Self::Value>) -> Result<Self, BoxError>;
}

/// Its shape is that of its values, after `opening` and before `>`.
pub(super) fn schema_of<C: Collection>(opening: String, values: &Schema<C::Value>) -> Schema<C> {
    values.for_collection(opening, Values(values.current()))
}

pub(crate) fn map_schema<C: Collection>(values: &Schema<C::Value>) -> Schema<C> {
    schema_of(format!("map<{}, ", shape_of::<C::Key>()), values)
}

impl<C: Collection> Container<C::Value> for C {
    fn encode(&self, codec: &dyn Codec<C::Value>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let mut write = |elements: &[_]| write_all(elements, codec, out);
        let written = match &self.tree().body {
            Body::Small(elements) => write(elements),
            Body::Large(paged) => {
                paged.pages.values().try_for_each(|it| it.peek(&paged.link, &mut write))
            }
        };
        written.map_err(|problem| match problem {
            Problem::Encode(cause) => cause,
            problem => format!("a collection {problem}").into(),
        })
    }

    fn decode(
        bytes: &[u8],
        read: impl Fn(&[u8]) -> Result<C::Value, BoxError>,
    ) -> Result<Self, BoxError> {
        Self::from_tree(Tree::from_sorted(read_all(bytes, read)?))
    }
}

struct Values<V>(Schema<V>);

impl<C: Collection> Elements<C> for Values<C::Value> {
    fn large_len(&self, collection: &C) -> Option<usize> {
        matches!(collection.tree().body, Body::Large(_)).then(|| collection.tree().len())
    }

    fn weigh(&self, collection: &C) -> (usize, usize) {
        let sample = match &collection.tree().body {
            Body::Small(elements) => elements.last(),
            Body::Large(paged) => {
                paged.pages.values().rev().find_map(|page| page.resident().last())
            }
        };
        let each = sample.map_or(0, |Element { key, value, .. }| {
            let key = if std::mem::needs_drop::<C::Key>() { weigh(key) } else { 0 };
            // An array is on average a third longer than what is in it.
            size_of::<Element<C::Key, C::Value>>() * 4 / 3 + key + self.0.weigh(value)
        });
        (each, collection.tree().len())
    }

    fn link(&self, collection: &mut C, disk: &Arc<Disk>) {
        if let Body::Large(paged) = &mut collection.tree_mut().body
            && paged.link.target.is_none()
        {
            paged.link.target = Some((Arc::clone(disk), Arc::clone(self.0.codec())));
            paged.link.count(0, paged.resident());
        }
    }

    fn page_out(&self, collection: &mut C) -> Result<bool, Problem> {
        let Body::Large(paged) = &mut collection.tree_mut().body else { return Ok(false) };
        paged.page_out()
    }

    fn save(
        &self,
        collection: &mut C,
        round: Round,
        serial: &mut u64,
        out: &mut dyn FnMut(Change<'_>),
    ) -> Result<u64, Problem> {
        let Body::Large(paged) = &mut collection.tree_mut().body else { return Ok(0) };
        paged.save(&**self.0.codec(), round, serial, out)
    }

    fn absorb(&self, collection: &mut C, mut part: C) -> bool {
        let elements = match &mut part.tree_mut().body {
            Body::Small(elements) => std::mem::take(elements),
            Body::Large(paged) => paged.take_all(),
        };
        elements.into_iter().all(|element| collection.tree_mut().put(element).is_none())
    }

    fn mark_saved(&self, collection: &mut C) -> u64 {
        let Body::Large(paged) = &mut collection.tree_mut().body else { return 0 };
        paged.mark_saved()
    }

    fn renew_until(&self, collection: &mut C, end: Timestamp) {
        collection.tree_mut().renewal = end;
    }

    fn first_expiry(&self, collection: &mut C, end: Timestamp) -> Timestamp {
        let tree = collection.tree_mut();
        if std::mem::replace(&mut tree.renewal, end) != end {
            tree.move_expiries(&|expiry| expiry.min(end));
        }
        tree.first_expiry().min(end)
    }

    fn expire(&self, collection: &mut C, limit: Timestamp) -> Option<Timestamp> {
        let tree = collection.tree_mut();
        tree.expire(limit);
        (tree.len() > 0).then(|| tree.first_expiry())
    }

    fn move_expiries(&self, collection: &mut C, to: &dyn Fn(Timestamp) -> Timestamp) {
        collection.tree_mut().move_expiries(to);
    }
}
