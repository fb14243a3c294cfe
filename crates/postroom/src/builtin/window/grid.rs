//! Which tumbling or sliding windows a timestamp falls in.
//!
//! Time is cut into *panes* wherever a window starts or ends, which is at most twice in a slide. A
//! window goes by its last millisecond, as an `i128`: several may reach past the end of time.

use std::ops::RangeInclusive;

use postroom_mailbox::Timestamp;

use super::{Window, WindowSpec};

#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    size: i64,
    slide: i64,
    offset: i64,
    /// How far into a slide it is that windows end.
    cut: i64,
}

/// A span of time whose records all belong to the same windows.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pane {
    pub(super) first: Timestamp,
    pub(super) last: Timestamp,
    /// The watermark at which the first of its windows fires, or the least there is if it has none.
    pub(super) fires: Timestamp,
}

/// The nearest time that there is.
pub(super) fn clamp(millis: i128) -> Timestamp {
    Timestamp::from_millis(millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

impl Grid {
    pub(super) fn new(&WindowSpec { size, layout, .. }: &WindowSpec) -> Self {
        let slide = layout.slide.unwrap_or(size);
        Self { size, slide, offset: layout.offset, cut: size % slide }
    }

    pub(super) fn slide(&self) -> i64 {
        self.slide
    }

    pub(super) fn overlaps(&self) -> bool {
        self.size > self.slide
    }

    /// How long before `time` the latest window started.
    #[inline]
    fn phase(&self, time: i64) -> i64 {
        let phase = time.rem_euclid(self.slide) - self.offset;
        if phase < 0 { phase + self.slide } else { phase }
    }

    #[inline]
    pub(super) fn pane_of(&self, time: Timestamp) -> Pane {
        let (time, Self { size, slide, cut, .. }) = (time.as_millis(), *self);
        let phase = self.phase(time);
        let (start, end) = if phase < cut { (0, cut) } else { (cut, slide) };
        let last = Timestamp::from_millis(time.saturating_add(end - 1 - phase));
        Pane {
            first: Timestamp::from_millis(time.saturating_sub(phase - start)),
            last,
            fires: match phase {
                _ if phase >= size => Timestamp::MIN,
                _ if phase < cut => last,
                _ => Timestamp::from_millis(last.as_millis().saturating_add(cut)),
            },
        }
    }

    /// The first and last of the windows that `time` is in. It is empty in a gap between windows.
    pub(super) fn windows_of(&self, time: Timestamp) -> RangeInclusive<i128> {
        let (phase, time) = (self.phase(time.as_millis()), i128::from(time.as_millis()));
        let start = time - i128::from(phase);
        let wraps = if phase < self.cut { 0 } else { i128::from(self.slide) };
        start + wraps + i128::from(self.cut) - 1..=start + i128::from(self.size) - 1
    }

    /// The first window whose last millisecond is after `time`.
    pub(super) fn window_after(&self, time: i128) -> i128 {
        let some_end = i128::from(self.offset) + i128::from(self.cut);
        let gap = some_end - time - 2;
        // Dividing 128 bits is a call, and several times slower.
        let wait = i64::try_from(gap).map_or_else(
            |_| gap.rem_euclid(self.slide.into()),
            |gap| gap.rem_euclid(self.slide).into(),
        );
        time + 1 + wait
    }

    /// A window's bounds, cut off at the ends of time.
    pub(super) fn bounds(&self, last: i128) -> Window {
        Window { start: clamp(last + 1 - i128::from(self.size)), end: clamp(last + 1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(size: i64, slide: i64, offset: i64) -> Grid {
        Grid { size, slide, offset, cut: size % slide }
    }

    #[test]
    fn a_pane_is_the_longest_span_with_the_same_windows() {
        let at = Timestamp::from_millis;
        for (size, slide, offset) in [(7, 7, 0), (7, 7, 3), (10, 4, 1), (9, 3, 2), (3, 10, 8)] {
            let grid = grid(size, slide, offset);
            let windows = |time: i64| -> Vec<i128> {
                let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
                starts.map(|start| (start + size - 1).into()).collect()
            };
            for time in -25..25 {
                let (pane, expected) = (grid.pane_of(at(time)), windows(time));
                let found: Vec<_> = grid.windows_of(at(time)).step_by(slide as usize).collect();
                assert_eq!(found, expected);
                let same: Vec<_> =
                    (pane.first.as_millis() - 1..=pane.last.as_millis() + 1).map(windows).collect();
                assert_eq!(same.iter().filter(|it| **it == expected).count(), same.len() - 2);
                assert!(same[0] != expected && same[same.len() - 1] != expected);
                assert_eq!(pane.fires, expected.first().map_or(Timestamp::MIN, |it| clamp(*it)));
                assert_eq!(
                    grid.window_after((time - 1).into()),
                    *grid.windows_of(at(time)).start()
                );
            }
        }
    }
}
