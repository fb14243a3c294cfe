//! Assigns keys to key groups, the unit in which state moves between tasks.

use twox_hash::XxHash3_64;

/// The group of an encoded key: XXH3-64 with seed 0, modulo `groups`.
///
/// # Panics
///
/// If `groups` is zero.
#[inline]
pub(crate) fn key_group(key_bytes: &[u8], groups: u16) -> u16 {
    (XxHash3_64::oneshot(key_bytes) % u64::from(groups)) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected groups come from the reference C library. XXH3 has a routine per range of lengths.
    #[test]
    fn groups_are_pinned_for_every_range_of_lengths() {
        let pinned = [
            (0, [66, 31393]),
            (1, [91, 39018]),
            (5, [62, 47672]),
            (9, [92, 56625]),
            (17, [40, 61864]),
            (129, [90, 40767]),
            (241, [2, 32668]),
            (2000, [48, 35158]),
        ];
        for (len, expected) in pinned {
            let bytes: Vec<u8> = (0..=u8::MAX).cycle().take(len).collect();
            assert_eq!([128, u16::MAX].map(|groups| key_group(&bytes, groups)), expected, "{len}");
        }
    }
}
