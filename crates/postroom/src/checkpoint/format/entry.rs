//! One key's entry in a block: the MessagePack array `[key, window, value, timers]`, with a fifth
//! item if it is part of a large collection.

use std::borrow::Cow;

use rmp_serde::decode::Error::InvalidMarkerRead;
use serde::Deserialize;

use super::pack::{NIL, put_array_len, put_bin, put_int, put_uint};

/// A key's timer: the array `[kind, time, tag, order]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) struct StoredTimer {
    pub(crate) kind: u8,
    pub(crate) time: i64,
    pub(crate) tag: u64,
    /// Timers that are due together fire in this order.
    pub(crate) order: u64,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Entry<'a> {
    pub(crate) key: &'a [u8],
    /// The window's last millisecond.
    pub(crate) window: Option<i64>,
    #[serde(borrow)]
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) timers: Cow<'a, [StoredTimer]>,
    /// The key of one element of a collection, or [`HEAD`]. Without it the entry is all that its key
    /// has, and hides every older element.
    #[serde(borrow, default)]
    pub(crate) element: Option<&'a [u8]>,
}

/// Stands for an element's key in the entry that has a large collection's timers.
pub(crate) const HEAD: &[u8] = &[];

impl<'a> Entry<'a> {
    /// Says that the key has nothing any more.
    pub(crate) fn deletion(key: &'a [u8], window: Option<i64>) -> Self {
        Self { key, window, value: None, timers: Cow::Borrowed(&[]), element: None }
    }

    /// About how many bytes it takes.
    #[inline]
    pub(crate) fn size(&self) -> u32 {
        let bins =
            [Some(self.key), self.value, self.element].map(|it| it.map_or(0, |it| it.len() + 2));
        let numbers = 3 + self.window.map_or(0, |_| 8) + 16 * self.timers.len();
        u32::try_from(bins.iter().sum::<usize>() + numbers).unwrap_or(u32::MAX)
    }

    pub(crate) fn is_deletion(&self) -> bool {
        self.value.is_none() && self.timers.is_empty()
    }

    /// The caller has checked that key and value are each below 4 GiB.
    #[inline(always)]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        put_array_len(out, 4 + usize::from(self.element.is_some()));
        put_bin(out, self.key);
        match self.window {
            Some(last) => put_int(out, last),
            None => out.push(NIL),
        }
        match self.value {
            Some(value) => put_bin(out, value),
            None => out.push(NIL),
        }
        put_array_len(out, self.timers.len());
        for timer in self.timers.iter() {
            put_array_len(out, 4);
            put_uint(out, timer.kind.into());
            put_int(out, timer.time);
            put_uint(out, timer.tag);
            put_uint(out, timer.order);
        }
        self.element.into_iter().for_each(|element| put_bin(out, element));
    }

    /// The entries of a block, which must be `count` of them and nothing else.
    pub(crate) fn read_all(
        block: &'a [u8],
        count: u64,
    ) -> impl Iterator<Item = Result<Self, &'static str>> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(block);
        (0..=count).map_while(move |index| {
            if index < count {
                return Some(Self::deserialize(&mut reader).or(Err("an entry is malformed")));
            }
            // The reader does not say what it has left, but only at its end is there no marker.
            let at_end = matches!(<()>::deserialize(&mut reader), Err(InvalidMarkerRead(_)));
            (!at_end).then_some(Err("bytes follow the last entry"))
        })
    }
}
