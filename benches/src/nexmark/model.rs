//! The answers of the batch computation that the example is tested against.

#[path = "../../../examples/tests/nexmark/batch.rs"]
mod batch;

use serde_json::from_value;

use super::events::generate;
use super::{bid_row, category_row, hot_row, newcomer_row, seller_row, session_row};
use crate::events::Row;

pub(crate) fn rows(query: usize, n: u64) -> impl Iterator<Item = Row> {
    let rows =
        batch::Tables::of(generate(n)).query(query).into_iter().map(move |row| match query {
            3 => from_value(row).map(seller_row),
            4 => from_value(row[1].clone()).map(category_row),
            5 => from_value(row).map(hot_row),
            7 => from_value(row).map(bid_row),
            8 => from_value(row).map(newcomer_row),
            _ => from_value(row).map(session_row),
        });
    rows.map(Result::unwrap)
}
