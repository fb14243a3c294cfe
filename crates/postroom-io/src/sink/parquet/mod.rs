//! Parquet output. Records wait in a part's buffer as rows, and leave it as a row group.

mod cells;
mod kind;
mod row;
mod table;

use serde::Serialize;

pub(super) use self::row::Row;
pub(super) use self::table::{ROW_GROUP_BYTES, Table};
use crate::typed::Error;

impl Row {
    /// Replaces the cells with those of `record`.
    pub(super) fn encode(&mut self, record: &impl Serialize) -> Result<(), Error> {
        self.clear();
        cells::flatten(record, self)?;
        self.end()
    }
}
