//! What a snapshot holds of a source's or its inputs' watermarks.

use postroom_mailbox::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Activity, Generator, Watermarks};
use crate::event_time::leap::Leap;
use crate::event_time::signal::InputId;
use crate::event_time::valve::Valve;

/// The part of [`Watermarks`] that a snapshot holds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// For each input, its greatest timestamp and whether its next record makes it active.
    generators: Vec<(Timestamp, bool)>,
    valve: Valve,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gone: Vec<usize>,
    /// Each input's leap and then the orphaned one. Empty if all of them are the default.
    #[serde(rename = "doubts", default, skip_serializing_if = "Vec::is_empty")]
    leaps: Vec<Leap>,
}

impl Saved {
    pub(crate) fn has_ended(&self) -> bool {
        self.valve.output() == Timestamp::MAX
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the snapshot has {saved} inputs but this task has {found}; build it with {saved} inputs")]
pub(crate) struct InputCountChanged {
    saved: usize,
    found: usize,
}

impl Watermarks {
    pub(crate) fn save(&self) -> Saved {
        let save = |it: &Generator| (it.greatest, it.activity == Activity::Idle);
        let mut leaps =
            Vec::from_iter(self.generators.iter().map(|it| it.leap).chain([self.orphaned_leap]));
        if leaps.iter().all(|leap| *leap == Leap::default()) {
            leaps.clear();
        }
        Saved {
            leaps,
            generators: self.generators.iter().map(save).collect(),
            valve: self.valve.clone(),
            gone: self.inputs().filter(|it| self.is_gone(*it)).map(InputId::index).collect(),
        }
    }

    pub(crate) fn restore(&mut self, saved: Saved) -> Result<(), InputCountChanged> {
        let found =
            if self.has_splits { saved.generators.len().max(1) } else { self.generators.len() };
        if saved.valve.inputs() != found || saved.generators.len() != found {
            return Err(InputCountChanged { saved: saved.valve.inputs(), found });
        }
        self.valve = saved.valve;
        let leap = |index: usize| saved.leaps.get(index).copied().unwrap_or_default();
        let restore = |(index, (greatest, idle))| {
            let activity = if idle { Activity::Idle } else { Activity::Quiet };
            match saved.gone.contains(&index) {
                true => Generator::new(Activity::Gone),
                false => Generator { greatest, leap: leap(index), ..Generator::new(activity) },
            }
        };
        self.orphaned_leap = leap(found);
        self.generators = saved.generators.into_iter().enumerate().map(restore).collect();
        Ok(())
    }
}
