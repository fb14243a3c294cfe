//! One key's entry in a block: the MessagePack array `[key, window, value, timers]`.

use std::borrow::Cow;

use rmp::encode::{write_array_len, write_bin, write_nil, write_sint, write_uint};
use rmp_serde::decode::Error::InvalidMarkerRead;
use serde::Deserialize;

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
}

impl<'a> Entry<'a> {
    /// The caller has checked that key and value are each below 4 GiB.
    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.try_write(out).expect("writing to a vector cannot fail");
    }

    #[inline]
    fn try_write(&self, out: &mut Vec<u8>) -> std::io::Result<()> {
        write_array_len(out, 4)?;
        write_bin(out, self.key)?;
        match self.window {
            Some(last) => _ = write_sint(out, last)?,
            None => write_nil(out)?,
        }
        match self.value {
            Some(value) => write_bin(out, value)?,
            None => write_nil(out)?,
        }
        write_array_len(out, self.timers.len() as u32)?;
        for timer in self.timers.iter() {
            write_array_len(out, 4)?;
            write_uint(out, timer.kind.into())?;
            write_sint(out, timer.time)?;
            write_uint(out, timer.tag)?;
            write_uint(out, timer.order)?;
        }
        Ok(())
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
