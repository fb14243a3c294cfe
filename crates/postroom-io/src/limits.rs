//! Sizes and default limits that several modules must agree on.

/// The default limit on a row, in bytes and without its line break.
pub(crate) const MAX_ROW_BYTES: usize = 16 << 20;
/// The default limit on how deep a JSON value's arrays and objects may nest.
pub(crate) const MAX_NESTING: usize = 64;
/// How many bytes are kept of a row that is too long.
pub(crate) const KEPT_OF_LONG_ROW: usize = 1024;
/// How many bytes from each end of what was read identify a file. Saved positions depend on it.
pub(crate) const SAMPLE: usize = 4096;
/// How many bytes one read of a file or pipe asks for.
pub(crate) const CHUNK: usize = 64 * 1024;
