//! What most queries begin with.

use std::time::Duration;

use nexmark::event::{Bid, Event};
use postroom::{ParallelStream, Timestamp};

pub(super) const SECOND: Duration = Duration::from_secs(1);

pub(super) type Events = ParallelStream<Event>;

pub(crate) fn time(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis.cast_signed())
}

/// What a query needs of each bid.
pub(super) fn bids<T: 'static>(
    events: Events,
    pick: impl Fn(Bid) -> T + 'static,
) -> ParallelStream<T> {
    events
        .filter_map(move |event| if let Event::Bid(bid) = event { Some(pick(bid)) } else { None })
        .boxed()
}
