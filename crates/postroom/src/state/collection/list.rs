//! A list as the state of one key.

use std::fmt;

use postroom_mailbox::BoxError;

use super::stored::{Collection, schema_of};
use super::tree::Tree;
use crate::state::{Schema, State};

/// A list to use as the whole state of a key, or as a window's accumulator. It is saved, spilled and
/// expired an element at a time, as a [`StateMap`](crate::StateMap) is.
///
/// ```
/// use postroom::{Aggregate, StateList};
///
/// /// Keeps all the readings of a window, to find their median.
/// struct Median;
///
/// impl Aggregate for Median {
///     type In = u32;
///     type Accumulator = StateList<u32>;
///     type Out = u32;
///
///     fn create(&self) -> StateList<u32> {
///         StateList::new()
///     }
///
///     fn add(&self, readings: &mut StateList<u32>, reading: u32) {
///         readings.push(reading);
///     }
///
///     fn merge(&self, readings: &mut StateList<u32>, later: &StateList<u32>) {
///         readings.extend(later.iter().copied());
///     }
///
///     fn result(&self, readings: &StateList<u32>) -> u32 {
///         *Vec::from_iter(readings.iter().copied()).select_nth_unstable(readings.len() / 2).1
///     }
/// }
/// ```
pub struct StateList<T>(Tree<u64, T>);

impl<T: 'static> StateList<T> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its schema, if its elements have a version, migrations or a codec.
    pub fn schema_of(elements: &Schema<T>) -> Schema<Self> {
        schema_of("list<".to_owned(), elements)
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an element at the end.
    pub fn push(&mut self, element: T) {
        self.0.insert(self.last_key().map_or(0, |last| last + 1), element);
    }

    /// Removes the first element, and returns it.
    pub fn pop_front(&mut self) -> Option<T> {
        let first = self.first_key()?;
        self.0.remove(&first).map(|(_, element)| element)
    }

    /// Removes the last element, and returns it.
    pub fn pop_back(&mut self) -> Option<T> {
        let last = self.last_key()?;
        self.0.remove(&last).map(|(_, element)| element)
    }

    /// The element at `index`. That takes a scan if some in the middle have expired.
    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(&self.key_at(index)?)
    }

    /// The element at `index`, to change in place.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.0.get_mut(&self.key_at(index)?)
    }

    /// Removes all of its elements.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Its elements, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.range(..).map(|(_, element)| element)
    }

    fn first_key(&self) -> Option<u64> {
        self.0.range(..).next().map(|(key, _)| *key)
    }

    fn last_key(&self) -> Option<u64> {
        self.0.range(..).next_back().map(|(key, _)| *key)
    }

    fn key_at(&self, index: usize) -> Option<u64> {
        let (first, last) = self.first_key().zip(self.last_key()).filter(|_| index < self.len())?;
        match last - first + 1 == self.len() as u64 {
            true => Some(first + index as u64),
            false => self.0.range(..).nth(index).map(|(key, _)| *key),
        }
    }
}

impl<T> Default for StateList<T> {
    fn default() -> Self {
        Self(Tree::default())
    }
}

impl<T: State> State for StateList<T> {
    fn schema() -> Schema<Self> {
        Self::schema_of(&T::schema())
    }
}

impl<T: 'static> Collection for StateList<T> {
    type Key = u64;
    type Value = T;

    fn tree(&self) -> &Tree<u64, T> {
        &self.0
    }

    fn tree_mut(&mut self) -> &mut Tree<u64, T> {
        &mut self.0
    }

    fn from_tree(tree: Tree<u64, T>) -> Result<Self, BoxError> {
        if tree.range(1 << 63..).next().is_some() {
            return Err("a list has had more elements than there can have been".into());
        }
        Ok(Self(tree))
    }
}

impl<T: 'static> Extend<T> for StateList<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, elements: I) {
        elements.into_iter().for_each(|element| self.push(element));
    }
}

impl<T: 'static> FromIterator<T> for StateList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut list = Self::new();
        list.extend(elements);
        list
    }
}

impl<T: fmt::Debug + 'static> fmt::Debug for StateList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
