//! A window operator's settings: checked, in milliseconds, and compared with a snapshot's.

use std::fmt;
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};
use serde::{Deserialize, Serialize};

use super::Windows;
use super::kinds::Kind;
use crate::builtin::Offset;
use crate::state::{
    Namespace, RestoreContext, Sessions, SnapshotContext, StateError, TimeDomain, Timer,
};

const SIZE: &str = "postroom.window-size";
const LAYOUT: &str = "postroom.window-layout";

#[derive(Debug, Clone, Copy)]
pub(super) struct WindowSpec {
    /// For sessions, the gap.
    pub(super) size: i64,
    pub(super) layout: Layout,
    pub(super) lateness: i64,
}

/// All but the size of what gives saved windows their meaning. The default goes unsaved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Layout {
    pub(super) sessions: bool,
    /// `None` if it is the size.
    pub(super) slide: Option<i64>,
    /// From zero up to the slide.
    pub(super) offset: i64,
    pub(super) processing_time: bool,
}

pub(super) fn positive(duration: Duration) -> Option<i64> {
    Offset::after(duration).millis().filter(|millis| *millis > 0)
}

/// The allowed lateness in milliseconds.
pub(super) fn lateness_in(domain: TimeDomain, lateness: Duration) -> Result<i64, &'static str> {
    if domain == TimeDomain::Processing && !lateness.is_zero() {
        return Err("no record is late in processing time; leave out `allowed_lateness`");
    }
    Ok(lateness.as_millis().try_into().unwrap_or(i64::MAX))
}

impl WindowSpec {
    /// For an operator that will never run, because its settings were refused.
    pub(super) const UNUSED: Self = Self {
        size: 1,
        layout: Layout { sessions: false, slide: None, offset: 0, processing_time: false },
        lateness: 0,
    };

    pub(super) fn new(windows: Windows, lateness: Duration) -> Result<Self, &'static str> {
        let sessions = windows.kind == Kind::Session;
        let size = positive(windows.size).ok_or(if sessions {
            "a session's gap must be a whole number of milliseconds, from 1 to 2^63 - 1"
        } else {
            "a window's size must be a whole number of milliseconds, from 1 to 2^63 - 1"
        })?;
        let slide = match windows.kind {
            Kind::Tumbling | Kind::Session => size,
            Kind::Sliding { slide } => positive(
                slide.ok_or("sliding windows need a slide; add `.every(slide)`")?,
            )
            .ok_or("a window's slide must be a whole number of milliseconds, from 1 to 2^63 - 1")?,
        };
        let offset = windows.offset.millis().filter(|it| (1 - slide..slide).contains(it)).ok_or(
            "a window's offset must be a whole number of milliseconds, and shorter than the time \
             from one window's start to the next",
        )?;
        let processing_time = windows.domain == TimeDomain::Processing;
        let lateness = lateness_in(windows.domain, lateness)?;
        let layout = Layout {
            sessions,
            slide: (slide != size).then_some(slide),
            offset: offset.rem_euclid(slide),
            processing_time,
        };
        Ok(Self { size, layout, lateness })
    }

    /// Whether a result may be merged from several accumulators.
    pub(super) fn merges(&self) -> bool {
        self.layout.sessions || self.layout.slide.is_some_and(|slide| slide < self.size)
    }

    #[inline]
    pub(super) fn domain(&self) -> TimeDomain {
        if self.layout.processing_time { TimeDomain::Processing } else { TimeDomain::Event }
    }

    #[inline]
    pub(super) fn timer(&self, time: Timestamp) -> Timer {
        if self.layout.processing_time { Timer::processing(time) } else { Timer::event(time) }
    }

    /// The watermark at which a window is erased, given its last millisecond.
    #[inline]
    pub(super) fn expiry(&self, last: Timestamp) -> Timestamp {
        Timestamp::from_millis(last.as_millis().saturating_add(self.lateness))
    }

    pub(super) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        if self.layout != Layout::default() {
            cx.save_reserved(LAYOUT, &self.layout)?;
        }
        cx.save_reserved(SIZE, &self.size)
    }

    /// What a snapshot was taken with, apart from the allowed lateness.
    pub(super) fn load(cx: &mut RestoreContext<'_>) -> Result<Option<Self>, StateError> {
        let Some(size) = cx.load_alike(SIZE)? else { return Ok(None) };
        Ok(Some(Self { size, layout: cx.load_alike(LAYOUT)?.unwrap_or_default(), lateness: 0 }))
    }

    /// Refuses a snapshot of other windows. Only the allowed lateness may change.
    pub(super) fn restore(&self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let Some(saved) = Self::load(cx)? else { return Ok(()) };
        if (saved.size, saved.layout) == (self.size, self.layout) {
            return Ok(());
        }
        let state =
            if saved.layout.sessions { Sessions::STATE_NAME } else { Timestamp::STATE_NAME };
        Err(format!(
            "state `{state}` was saved with {saved}, but now has {self}; change the windows back, \
             or rename the operator to start it empty"
        )
        .into())
    }
}

impl fmt::Display for WindowSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, Layout { sessions, slide, offset, processing_time }) = (self.size, self.layout);
        match slide {
            _ if sessions => write!(f, "sessions with a gap of {size} ms"),
            Some(slide) => write!(f, "sliding windows with a size of {size} ms every {slide} ms"),
            None => write!(f, "tumbling windows with a size of {size} ms"),
        }?;
        if offset != 0 {
            write!(f, " offset by {offset} ms")?;
        }
        f.write_str(if processing_time { " in processing time" } else { "" })
    }
}
