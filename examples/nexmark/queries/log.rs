//! The query that is about its output.

use std::convert::identity;
use std::path::Path;

use nexmark::event::Bid;
use postroom::Pipeline;
use postroom_io::FileSink;

use super::support::{Events, bids, time};

/// Log to the file system: every bid, in a folder for its day and in one for its minute.
pub(crate) fn q10(events: Events, folder: &Path) -> Pipeline {
    let minute = |bid: &Bid| {
        format!("{:02}:{:02}", bid.date_time / 3_600_000 % 24, bid.date_time / 60_000 % 60)
    };
    let days = FileSink::json_lines(folder)
        .partition_by_date("dt", "UTC", |bid: &Bid| time(bid.date_time));
    bids(events, identity).sink("files", days.partition_by("hm", minute)).boxed()
}
