//! The MessagePack items that every entry has.
//!
//! `rmp` writes the same bytes through `io::Write`, with a call and a copy for each piece, which
//! takes several times as long. It is used only for the rare forms.

pub(crate) const NIL: u8 = 0xc0;
const INFALLIBLE: &str = "writing to a vector cannot fail";

#[inline(always)]
fn put<const N: usize>(out: &mut Vec<u8>, marker: u8, bytes: [u8; N]) {
    out.push(marker);
    out.extend_from_slice(&bytes);
}

#[inline]
pub(crate) fn put_uint(out: &mut Vec<u8>, value: u64) {
    match value {
        ..0x80 => out.push(value as u8),
        0x80..0x100 => put(out, 0xcc, [value as u8]),
        0x100..0x1_0000 => put(out, 0xcd, (value as u16).to_be_bytes()),
        0x1_0000..0x1_0000_0000 => put(out, 0xce, (value as u32).to_be_bytes()),
        _ => put(out, 0xcf, value.to_be_bytes()),
    }
}

#[inline]
pub(crate) fn put_int(out: &mut Vec<u8>, value: i64) {
    match u64::try_from(value) {
        Ok(value) => put_uint(out, value),
        Err(_) => _ = rmp::encode::write_sint(out, value).expect(INFALLIBLE),
    }
}

/// `bytes` must be below 4 GiB.
#[inline(always)]
pub(crate) fn put_bin(out: &mut Vec<u8>, bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(len) => out.extend_from_slice(&[0xc4, len]),
        Err(_) => _ = rmp::encode::write_bin_len(out, bytes.len() as u32).expect(INFALLIBLE),
    }
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub(super) fn put_array_len(out: &mut Vec<u8>, len: usize) {
    match len {
        ..16 => out.push(0x90 | len as u8),
        _ => _ = rmp::encode::write_array_len(out, len as u32).expect(INFALLIBLE),
    }
}

#[cfg(test)]
mod tests {
    use rmp::encode::{write_array_len, write_bin, write_sint, write_uint};

    use super::*;

    #[test]
    fn the_bytes_are_those_of_rmp_on_both_sides_of_every_bound() {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for number in (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit]) {
            put_uint(&mut ours, number);
            write_uint(&mut theirs, number).unwrap();
            for signed in [number.cast_signed(), !number.cast_signed()] {
                put_int(&mut ours, signed);
                write_sint(&mut theirs, signed).unwrap();
            }
            if number <= 1 << 16 {
                put_array_len(&mut ours, number as usize);
                write_array_len(&mut theirs, number as u32).unwrap();
                put_bin(&mut ours, &vec![7; number as usize]);
                write_bin(&mut theirs, &vec![7; number as usize]).unwrap();
            }
            assert_eq!(ours, theirs, "{number}");
        }
    }
}
