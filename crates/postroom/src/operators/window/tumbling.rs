//! Which window a timestamp falls in.

use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::Window;

/// Windows of one size that follow each other with no gap, counted from the epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tumbling {
    size: Duration,
}

impl Tumbling {
    /// Windows of `size`, which must be a whole number of milliseconds above zero.
    pub fn of(size: Duration) -> Self {
        Self { size }
    }
}

/// Any kind of window that [`KeyedStream::window`](crate::KeyedStream::window) takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Windows {
    /// In milliseconds. Zero stands for a size that [`check`](Self::check) refuses.
    pub(super) size: i64,
}

impl From<Tumbling> for Windows {
    fn from(Tumbling { size }: Tumbling) -> Self {
        let whole = size.subsec_nanos() % 1_000_000 == 0;
        Self { size: i64::try_from(size.as_millis()).ok().filter(|_| whole).unwrap_or(0) }
    }
}

impl Windows {
    pub(crate) fn check(self) -> Result<(), &'static str> {
        let mistake = "a window's size must be a whole number of milliseconds, from 1 to 2^63 - 1";
        if self.size > 0 { Ok(()) } else { Err(mistake) }
    }

    /// The last millisecond of the window that `time` is in, which stands for that window.
    #[inline]
    pub(super) fn last_of(self, time: Timestamp) -> Timestamp {
        let time = time.as_millis();
        Timestamp::from_millis(time.saturating_add(self.size - 1 - time.rem_euclid(self.size)))
    }

    /// The window that `time` is in, cut off at the ends of time.
    #[inline]
    pub(super) fn window_of(self, time: Timestamp) -> Window {
        let start = time.as_millis().saturating_sub(time.as_millis().rem_euclid(self.size));
        let end = self.last_of(time).as_millis().saturating_add(1);
        Window { start: Timestamp::from_millis(start), end: Timestamp::from_millis(end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(size: u64, time: i64) -> (i64, i64) {
        let windows = Windows::from(Tumbling::of(Duration::from_millis(size)));
        let window = windows.window_of(windows.last_of(Timestamp::from_millis(time)));
        (window.start.as_millis(), window.end.as_millis())
    }

    #[test]
    fn windows_before_the_epoch_line_up_with_those_after() {
        assert_eq!([window(7, -1), window(7, 0), window(7, 7)], [(-7, 0), (0, 7), (7, 14)]);
    }

    #[test]
    fn windows_are_cut_off_at_the_ends_of_time() {
        assert_eq!(window(10, i64::MAX), (i64::MAX - 7, i64::MAX));
        assert_eq!(window(10, i64::MIN), (i64::MIN, i64::MIN + 8));
    }
}
