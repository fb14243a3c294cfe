//! An ordered map as the state of one key.

use std::borrow::Borrow;
use std::fmt;
use std::ops::RangeBounds;

use postroom_mailbox::BoxError;

use super::stored::{Collection, map_schema};
use super::tree::Tree;
use crate::state::{Key, Schema, State};

/// An ordered map to use as the whole state of a key, or as a window's accumulator. A session's
/// accumulator is always saved and spilled whole.
///
/// Once it has over 128 elements, a checkpoint writes only those that have changed, and with a
/// [budget](crate::StateMemory) only those in use are in memory. With a
/// [time to live](crate::KeyedOperator::time_to_live) each element expires by itself, counted from
/// when it was last inserted or borrowed to be changed.
///
/// ```
/// use postroom::testing::Harness;
/// use postroom::{BoxError, Context, KeyState, KeyedOperator, StateMap};
///
/// /// Keeps each stock's bids by price, and emits the best price and its volume.
/// struct Book;
///
/// impl KeyedOperator for Book {
///     type Key = char;
///     type In = (char, u32, u64);
///     type Out = (u32, u64);
///     type State = StateMap<u32, u64>;
///
///     fn on_record(
///         &mut self,
///         (_, price, volume): Self::In,
///         bids: &mut KeyState<'_, char, Self::State>,
///         cx: &mut Context<'_, Self::Out>,
///     ) -> Result<(), BoxError> {
///         let bids = bids.or_default();
///         *bids.or_insert_with(price, || 0) += volume;
///         bids.last().into_iter().for_each(|(price, volume)| cx.emit((*price, *volume)));
///         Ok(())
///     }
/// }
///
/// let mut harness = Harness::new(|bids| bids.key_by(|bid: &(char, _, _)| bid.0).process("book", Book))?;
/// harness.record(('A', 101, 5))?.record(('A', 99, 7))?.restart()?.record(('A', 101, 1))?;
/// assert_eq!(harness.take_records(), [(101, 5), (101, 5), (101, 6)]);
/// # Ok::<(), BoxError>(())
/// ```
pub struct StateMap<K, V>(Tree<K, V>);

impl<K: Key + Ord, V: 'static> StateMap<K, V> {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its schema, if its values have a version, migrations or a codec.
    pub fn schema_of(values: &Schema<V>) -> Schema<Self> {
        map_schema(values)
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value of `key`.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(key)
    }

    /// The value of `key`, to change in place.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0.get_mut(key)
    }

    /// The value of `key`, which starts as `create()`.
    pub fn or_insert_with(&mut self, key: K, create: impl FnOnce() -> V) -> &mut V {
        if self.get(&key).is_none() {
            self.insert(key.clone(), create());
        }
        self.get_mut(&key).expect("it has been found or inserted")
    }

    /// Sets the value of `key`, and returns the one before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.0.insert(key, value)
    }

    /// Removes `key`, and returns its value.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.remove(key).map(|(_, value)| value)
    }

    /// Removes the keys in `range`.
    pub fn remove_range(&mut self, range: impl RangeBounds<K>) {
        self.0.remove_range(range);
    }

    /// Removes all of its elements.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The elements whose keys are in `range`, in order. There are none if it ends before it starts.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.range(range)
    }

    /// All of its elements, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// The element with the least key.
    pub fn first(&self) -> Option<(&K, &V)> {
        self.iter().next()
    }

    /// The element with the greatest key.
    pub fn last(&self) -> Option<(&K, &V)> {
        self.iter().next_back()
    }

    /// Removes the element with the least key, and returns it.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.first()?.0.clone();
        self.0.remove(&key)
    }

    /// Removes the element with the greatest key, and returns it.
    pub fn pop_last(&mut self) -> Option<(K, V)> {
        let key = self.last()?.0.clone();
        self.0.remove(&key)
    }
}

impl<K, V> Default for StateMap<K, V> {
    fn default() -> Self {
        Self(Tree::default())
    }
}

impl<K: Key + Ord, V: State> State for StateMap<K, V> {
    fn schema() -> Schema<Self> {
        Self::schema_of(&V::schema())
    }
}

impl<K: Key + Ord, V: 'static> Collection for StateMap<K, V> {
    type Key = K;
    type Value = V;

    fn tree(&self) -> &Tree<K, V> {
        &self.0
    }

    fn tree_mut(&mut self) -> &mut Tree<K, V> {
        &mut self.0
    }

    fn from_tree(tree: Tree<K, V>) -> Result<Self, BoxError> {
        Ok(Self(tree))
    }
}

impl<K: Key + Ord, V: 'static> Extend<(K, V)> for StateMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, elements: I) {
        elements.into_iter().for_each(|(key, value)| drop(self.insert(key, value)));
    }
}

impl<K: Key + Ord, V: 'static> FromIterator<(K, V)> for StateMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(elements: I) -> Self {
        let mut map = Self::new();
        map.extend(elements);
        map
    }
}

impl<K: Key + Ord + fmt::Debug, V: fmt::Debug + 'static> fmt::Debug for StateMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
