//! How large a row may be, unless a source is told otherwise.

/// In bytes, without the line break.
pub(crate) const MAX_ROW_BYTES: usize = 16 << 20;

/// How deep a JSON value's arrays and objects may nest.
pub(crate) const MAX_NESTING: usize = 64;
/// How many bytes are kept of a row that is too long.
pub(crate) const KEPT_OF_LONG_ROW: usize = 1024;
