//! How far each key group had come in event time before a rescaling.
//!
//! The tasks that saved an operator may have had different watermarks. It resumes at the least, so
//! that nothing fires early. Until that catches up, a record sees the watermark that its own key
//! group had, so that it reopens no window that has fired.

use std::num::NonZeroU16;

use postroom_mailbox::Timestamp;
use serde::Serialize;

use super::KeyRouter;
use crate::checkpoint::Share;
use crate::checkpoint::format::OperatorState;

pub(crate) struct KeyGroupWatermarks {
    router: KeyRouter,
    by_group: Vec<Timestamp>,
    highest: Timestamp,
}

impl KeyGroupWatermarks {
    /// `None` if no group of `share` is ahead of `watermark`.
    pub(super) fn restore(
        tasks: &[&OperatorState],
        share: Share,
        groups: u16,
        watermark: Timestamp,
    ) -> Option<Box<Self>> {
        let mut by_group = vec![Timestamp::MIN; groups.into()];
        let owned = share.key_groups(groups);
        for task in tasks {
            let own = task.share.key_groups(groups).map(|group| (group, task.progress.watermark));
            for (group, reached) in
                own.chain(task.floors.iter().copied()).filter(|it| owned.contains(&it.0))
            {
                by_group[usize::from(group)] = reached;
            }
        }
        let highest = by_group.iter().copied().max().filter(|highest| *highest > watermark)?;
        Some(Box::new(Self { router: KeyRouter::new(NonZeroU16::new(groups)?), by_group, highest }))
    }

    pub(super) fn save(&self, watermark: Timestamp) -> Vec<(u16, Timestamp)> {
        (0..=u16::MAX).zip(self.by_group.iter().copied()).filter(|it| it.1 > watermark).collect()
    }

    pub(super) fn is_passed_by(&self, watermark: Timestamp) -> bool {
        self.highest <= watermark
    }

    /// A key that cannot be encoded has no watermark of its own, since it was in no checkpoint.
    pub(super) fn of<K: Serialize>(&mut self, key: &K) -> Timestamp {
        self.router.group_of(key).map_or(Timestamp::MIN, |group| self.by_group[usize::from(group)])
    }
}
