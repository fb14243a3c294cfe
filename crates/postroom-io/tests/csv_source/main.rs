//! `CsvSource`, run by a real task on real files.

mod bad_files;
mod bad_rows;
mod blank_lines;
mod reading;
mod restore;
mod support;
