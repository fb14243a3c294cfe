//! The options that give a window more results, and so change their type.

use std::time::Duration;

use super::WindowedStream;
use crate::builtin::{GeneralWindows, Windows};

impl<T, C, S, const LATE: bool, M> WindowedStream<T, C, S, LATE, M, Windows> {
    /// Also gives the result so far of each open window that has changed, `interval` of processing time
    /// after the first change to its key. Every result is then a [`WindowUpdate`](crate::WindowUpdate),
    /// which says whether it is early, on time or late.
    ///
    /// The interval goes by the clock so that a stream that falls silent still shows its last records.
    pub fn early_results(
        self,
        interval: Duration,
    ) -> WindowedStream<T, C, S, LATE, M, GeneralWindows<(), true, false>> {
        self.map_windows(GeneralWindows::from).early_results(interval)
    }

    /// After a window in which a key had a record, also gives up to `most` in a row in which it has none.
    /// The key is then forgotten until its next record. Every value is an `Option`, and `None` for an
    /// empty window.
    ///
    /// `most` may be up to a million. The end of input gives no empty window that time had not reached.
    pub fn with_empty_windows(
        self,
        most: u32,
    ) -> WindowedStream<T, C, S, LATE, M, GeneralWindows<(), false, true>> {
        self.map_windows(GeneralWindows::from).with_empty_windows(most)
    }
}

impl<T, C, S, const LATE: bool, M, G, const EARLY: bool, const EMPTY: bool>
    WindowedStream<T, C, S, LATE, M, GeneralWindows<G, EARLY, EMPTY>>
{
    /// As for [tumbling windows](#method.early_results).
    pub fn early_results(
        self,
        interval: Duration,
    ) -> WindowedStream<T, C, S, LATE, M, GeneralWindows<G, true, EMPTY>> {
        self.map_windows(|windows| windows.early_results(interval))
    }

    /// As for [tumbling windows](#method.with_empty_windows).
    pub fn with_empty_windows(
        self,
        most: u32,
    ) -> WindowedStream<T, C, S, LATE, M, GeneralWindows<G, EARLY, true>> {
        self.map_windows(|windows| windows.with_empty_windows(most))
    }
}
