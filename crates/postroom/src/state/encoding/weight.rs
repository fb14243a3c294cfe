//! Estimates how much memory a value holds, from what it tells serde.

use serde::Serialize;

use super::decode::{Reader, Token};

/// A `String` or `Vec` itself, and what an allocator adds to its content.
const HANDLE: usize = 40;
const SCALAR: usize = 8;

/// About how many bytes `value` has allocated.
pub(crate) fn weigh<T: Serialize>(value: &T) -> usize {
    // With no field names, which take no memory.
    let bytes = rmp_serde::to_vec(value).unwrap_or_default();
    let mut reader = Reader::new(&bytes);
    let tokens = std::iter::from_fn(|| (reader.left() > 0).then(|| reader.token().ok())?);
    let weight = tokens.map(|token| match token {
        Token::Str(text) => HANDLE + text.len(),
        Token::Bin(bytes) => HANDLE + bytes.len(),
        // Both have room for more than they hold.
        Token::Array(len) => HANDLE + SCALAR * len / 2,
        Token::Map(len) => HANDLE + 2 * SCALAR * len,
        _ => SCALAR,
    });
    weight.sum::<usize>().saturating_sub(size_of::<T>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_is_near_the_bytes_that_are_held() {
        let held = [
            (weigh(&(1_u64, 2_u64, "a".repeat(96))), 96),
            (weigh(&vec![0_u64; 1000]), 8000),
            (weigh(&vec!["word".to_owned(); 1000]), 1000 * (24 + 32)),
        ];
        for (weight, real) in held {
            assert!((real * 2 / 3..real * 2).contains(&weight), "{weight} for {real}");
        }
    }
}
