//! The results of windows that fire early, or when they are empty.

use serde::{Deserialize, Serialize};

use super::{Window, Windowed};

/// A result of a window that gives [early results](crate::WindowedStream::early_results). It covers all of the
/// window's records so far, and so replaces the one before. A session's replaces those of its key that it overlaps.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowUpdate<K, V> {
    /// The key.
    pub key: K,
    /// The window. A session's may still change.
    pub window: Window,
    /// What its records have come to.
    pub value: V,
    /// Why it was given.
    pub timing: Timing,
}

/// When in the life of its window a [`WindowUpdate`] was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Timing {
    /// The window is still open.
    Early,
    /// The window has just closed. This comes even if nothing has changed since an early result.
    OnTime,
    /// A record has come within the allowed lateness.
    Late,
}

impl<K, V> WindowUpdate<K, V> {
    /// A result as a window would give it, to test the operators that follow one.
    pub const fn new(key: K, window: Window, value: V, timing: Timing) -> Self {
        Self { key, window, value, timing }
    }

    /// The same without its timing.
    pub fn into_windowed(self) -> Windowed<K, V> {
        Windowed::new(self.key, self.window, self.value)
    }
}

/// Which results a program has asked for.
#[derive(Debug)]
pub struct Asked<const EARLY: bool, const EMPTY: bool>;

/// The type of those results.
pub trait Form: 'static {
    type Out<K: 'static, V: 'static>: 'static;

    /// `None` for a result that only an earlier run asked for.
    fn of<K: 'static, V: 'static>(update: WindowUpdate<K, Option<V>>) -> Option<Self::Out<K, V>>;
}

impl Form for Asked<true, true> {
    type Out<K: 'static, V: 'static> = WindowUpdate<K, Option<V>>;

    fn of<K: 'static, V: 'static>(update: WindowUpdate<K, Option<V>>) -> Option<Self::Out<K, V>> {
        Some(update)
    }
}

impl Form for Asked<true, false> {
    type Out<K: 'static, V: 'static> = WindowUpdate<K, V>;

    fn of<K: 'static, V: 'static>(update: WindowUpdate<K, Option<V>>) -> Option<Self::Out<K, V>> {
        Some(WindowUpdate::new(update.key, update.window, update.value?, update.timing))
    }
}

impl Form for Asked<false, true> {
    type Out<K: 'static, V: 'static> = Windowed<K, Option<V>>;

    fn of<K: 'static, V: 'static>(update: WindowUpdate<K, Option<V>>) -> Option<Self::Out<K, V>> {
        (update.timing != Timing::Early).then(|| update.into_windowed())
    }
}

impl Form for Asked<false, false> {
    type Out<K: 'static, V: 'static> = Windowed<K, V>;

    fn of<K: 'static, V: 'static>(update: WindowUpdate<K, Option<V>>) -> Option<Self::Out<K, V>> {
        let Windowed { key, window, value } = Asked::<false, true>::of(update)?;
        Some(Windowed::new(key, window, value?))
    }
}
