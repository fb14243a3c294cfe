//! Looks for a few bytes in 64 at a time. Cells are so short that `memchr` would spend most of its
//! time starting again after each.

use std::iter;

use wide::u8x16;

pub(crate) struct Block([u8; Self::LEN]);

impl Block {
    pub(crate) const LEN: usize = u64::BITS as usize;

    /// The start of `bytes`. If they are too few, the rest of it is not ASCII.
    #[inline]
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0xff; Self::LEN];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        }))
    }

    /// A bit for each byte, set if that is one of the `wanted`.
    #[inline]
    pub(crate) fn find<const N: usize>(&self, wanted: [u8; N]) -> u64 {
        let lanes = self.0.as_chunks().0.iter();
        lanes.rfold(0, |bits, lane| bits << 16 | u64::from(find_in_lane(lane, &wanted)))
    }
}

#[inline]
fn find_in_lane<const N: usize>(lane: &[u8; 16], wanted: &[u8; N]) -> u32 {
    let lane = u8x16::from_array(*lane);
    wanted.iter().fold(u8x16::ZERO, |found, &byte| found | lane.simd_eq(byte)).to_bitmask()
}

/// The indexes of the bits that are set, from the lowest.
#[inline]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(index)
    })
}

/// Whether `text` has one of the `wanted` bytes.
#[inline]
pub(crate) fn has_any<const N: usize>(text: &str, wanted: &[u8; N]) -> bool {
    let is_in = |lane: &[u8; 16]| find_in_lane(lane, wanted) != 0;
    match text.as_bytes().last_chunk() {
        Some(last) => text.as_bytes().as_chunks().0.iter().any(is_in) || is_in(last),
        None => text.bytes().any(|byte| wanted.iter().fold(false, |is, &it| is | (it == byte))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn it_finds_what_a_loop_does(text in "[a-zé\0]{0,80}") {
            let is_wanted = |&at: &usize| b"a\0".contains(&text.as_bytes()[at]);
            let places = (0..text.len().min(Block::LEN)).filter(is_wanted);
            prop_assert!(ones(Block::of(text.as_bytes()).find(*b"a\0")).eq(places));
            prop_assert_eq!(has_any(&text, b"a\0"), text.contains(['a', '\0']));
        }
    }
}
