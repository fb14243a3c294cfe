//! Checks that bytes are text a few KiB at a time, which costs a row far less than its own check.
//!
//! Safe Rust remembers that bytes are text only in a `String`, so they are copied.

use simdutf8::compat::from_utf8;

/// Small enough to stay in the first cache.
const LEN: usize = 8 * 1024;

/// A stretch of the content that needs no decoding.
#[derive(Default)]
pub(super) struct Checked {
    text: String,
    offset: u64,
}

impl Checked {
    /// What it has from `offset` on.
    #[inline]
    pub(super) fn from(&self, offset: u64) -> Option<&str> {
        self.text.get(usize::try_from(offset.checked_sub(self.offset)?).ok()?..)
    }

    /// Takes the start of `bytes`, which are at `offset`, as far as it is ASCII or `is_utf8`.
    pub(super) fn renew(&mut self, offset: u64, bytes: &[u8], is_utf8: bool) {
        let mut bytes = &bytes[..bytes.len().min(LEN)];
        if !is_utf8 && !bytes.is_ascii() {
            bytes = &bytes[..bytes.iter().take_while(|byte| byte.is_ascii()).count()];
        }
        let text = from_utf8(bytes).or_else(|error| from_utf8(&bytes[..error.valid_up_to()]));
        self.text.clear();
        self.text.reserve(LEN);
        self.text.push_str(text.unwrap_or_default());
        self.offset = offset;
    }
}
