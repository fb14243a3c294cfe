//! The settings that give [`Parts`](super::parts::Parts) their meaning, and so may not change at a restore.

use std::fmt;

use postroom_mailbox::BoxError;
use serde::{Deserialize, Serialize};

use super::calendar::Period;
use super::spec::{Layout, WindowSpec};
use crate::state::{RestoreContext, SnapshotContext};

const KIND: &str = "postroom.window-kind";

/// Lengths of time are in milliseconds.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Identity {
    Grid {
        size: i64,
        layout: Layout,
    },
    Calendar {
        period: Period,
        zone: String,
        processing_time: bool,
    },
    /// With no `gap`, each record has its own.
    Sessions {
        gap: Option<i64>,
        longest: Option<i64>,
        processing_time: bool,
    },
    Count {
        size: u64,
        slide: u64,
    },
}

impl Identity {
    pub(super) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save_reserved(KIND, self)?)
    }

    pub(super) fn restore(&self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let saved = match (cx.load_alike::<Self>(KIND)?, WindowSpec::load(cx)?) {
            (Some(saved), _) if saved != *self => saved.to_string(),
            (_, Some(saved)) => format!("{saved} and no early or empty results"),
            _ => return Ok(()),
        };
        Err(format!(
            "its state was saved with {saved}, but it now has {self}; change the windows back, or rename \
             the operator to start it empty"
        )
        .into())
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let domain = |processing_time| if processing_time { " in processing time" } else { "" };
        match *self {
            Self::Grid { size, layout } => WindowSpec { size, layout, lateness: 0 }.fmt(f),
            Self::Calendar { period, ref zone, processing_time } => {
                write!(f, "calendar {period} in {zone}{}", domain(processing_time))
            }
            Self::Sessions { gap, longest, processing_time } => {
                let gap = gap.map_or("from each record".into(), |gap| format!("of {gap} ms"));
                let longest = longest.map(|it| format!(" and a longest length of {it} ms"));
                write!(
                    f,
                    "sessions with a gap {gap}{}{}",
                    longest.unwrap_or_default(),
                    domain(processing_time)
                )
            }
            Self::Count { size, slide } => write!(f, "windows of {size} records every {slide}"),
        }
    }
}
