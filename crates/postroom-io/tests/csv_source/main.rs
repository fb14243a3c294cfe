//! `CsvSource`, run by a real task on real files.

mod bad_files;
mod bad_rows;
mod reading;
mod restore;
mod support;
