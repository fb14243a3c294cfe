//! One element, and its bytes: its key as a bin, and then a bin of its expiry and its value.

use std::borrow::Borrow;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use postroom_mailbox::{BoxError, Timestamp};

use crate::checkpoint::format::{NIL, put_bin, put_int};
use crate::state::key_bytes::{read_key, write_key};
use crate::state::{Codec, Key, Problem};

const DAMAGED: &str = "a collection's elements are malformed";

pub(super) struct Element<K, V> {
    pub(super) key: K,
    pub(super) value: V,
    /// Its last millisecond, which is the end of time if there is no time to live.
    pub(super) expiry: Timestamp,
    /// Its bytes when it was last encoded or decoded. It is atomic only to stay `Sync`.
    pub(super) size: AtomicU32,
}

/// An element's key and the rest of it, as bytes.
#[derive(Default)]
pub(super) struct Encoded {
    pub(super) key: Vec<u8>,
    pub(super) rest: Vec<u8>,
}

impl Encoded {
    pub(super) fn set<K: Key, V: 'static>(
        &mut self,
        Element { key, value, expiry, size }: &Element<K, V>,
        codec: &dyn Codec<V>,
    ) -> Result<(), Problem> {
        self.key.clear();
        write_key(key, &mut self.key)?;
        self.rest.clear();
        match *expiry {
            Timestamp::MAX => self.rest.push(NIL),
            expiry => put_int(&mut self.rest, expiry.as_millis()),
        }
        codec.encode(value, &mut self.rest).map_err(Problem::Encode)?;
        let length = u32::try_from(self.key.len() + self.rest.len());
        length
            .map(|length| size.store(length, Relaxed))
            .map_err(|_| Problem::Encode("an element is 4 GiB or more; split it up".into()))
    }
}

pub(super) fn write_all<K: Key, V: 'static>(
    elements: &[Element<K, V>],
    codec: &dyn Codec<V>,
    out: &mut Vec<u8>,
) -> Result<(), Problem> {
    let mut encoded = Encoded::default();
    for element in elements {
        encoded.set(element, codec)?;
        put_bin(out, &encoded.key);
        put_bin(out, &encoded.rest);
    }
    Ok(())
}

/// Takes them in any order, and gives them sorted.
pub(super) fn read_all<K: Key + Ord, V>(
    mut bytes: &[u8],
    read: impl Fn(&[u8]) -> Result<V, BoxError>,
) -> Result<Vec<Element<K, V>>, BoxError> {
    let mut elements = Vec::new();
    while !bytes.is_empty() {
        let (key, rest) = (take_bin(&mut bytes), take_bin(&mut bytes));
        let (key, mut rest) = key.zip(rest).ok_or(DAMAGED)?;
        let size = AtomicU32::new(u32::try_from(key.len() + rest.len()).unwrap_or(u32::MAX));
        let expiry = match rest.split_first() {
            Some((&NIL, value)) => {
                rest = value;
                Timestamp::MAX
            }
            _ => Timestamp::from_millis(rmp::decode::read_int(&mut rest).or(Err(DAMAGED))?),
        };
        elements.push(Element::<K, V> { key: read_key(key)?, value: read(rest)?, expiry, size });
    }
    elements.sort_by(|a, b| a.key.cmp(&b.key));
    match elements.is_sorted_by(|a, b| a.key < b.key) {
        true => Ok(elements),
        false => Err("two saved keys of a map are now equal; change their type back".into()),
    }
}

fn take_bin<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rmp::decode::read_bin_len(bytes).ok()?;
    bytes.split_off(..length as usize)
}

#[inline]
pub(super) fn search<K: Borrow<Q>, Q: Ord + ?Sized, V>(
    elements: &[Element<K, V>],
    key: &Q,
) -> Result<usize, usize> {
    elements.binary_search_by(|element| element.key.borrow().cmp(key))
}

/// The places of the elements whose keys are in `range`.
#[inline(always)]
pub(super) fn within<K: Ord, V>(
    elements: &[Element<K, V>],
    range: &impl RangeBounds<K>,
) -> Range<usize> {
    let below = |key: &K| elements.partition_point(|it| it.key < *key);
    let up_to = |key: &K| elements.partition_point(|it| it.key <= *key);
    let start = match range.start_bound() {
        Bound::Included(key) => below(key),
        Bound::Excluded(key) => up_to(key),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(key) => up_to(key),
        Bound::Excluded(key) => below(key),
        Bound::Unbounded => elements.len(),
    };
    start..end.max(start)
}

pub(super) fn first_expiry<K, V>(elements: &[Element<K, V>]) -> Timestamp {
    elements.iter().map(|element| element.expiry).min().unwrap_or(Timestamp::MAX)
}
