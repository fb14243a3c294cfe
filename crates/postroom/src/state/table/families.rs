//! Lists each key's entries under one of them, for an operator that needs them all together.
//!
//! Invariant: a key whose head is in memory has no entry that is only on the disk.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::state::{Namespace, Slot};

/// One key's entries that have values.
pub(crate) struct Family<N> {
    /// In order of their namespaces.
    pub(crate) members: VecDeque<(N, Slot)>,
    /// The operator keeps something under the head's slot, and must be told when that is void.
    pub(crate) is_cached: bool,
}

impl<N> Default for Family<N> {
    fn default() -> Self {
        Self { members: VecDeque::new(), is_cached: false }
    }
}

pub(crate) struct Families<N> {
    /// The namespace of each key's head, if the table has families.
    pub(crate) head: Option<N>,
    /// It is derived from the entries, and is never saved.
    by_head: Vec<Family<N>>,
    /// The slots that [cached](Family::is_cached) heads have left.
    pub(crate) vacated: Vec<Slot>,
}

impl<N: Namespace> Families<N> {
    pub(super) fn new() -> Self {
        Self { head: None, by_head: Vec::new(), vacated: Vec::new() }
    }

    #[inline]
    pub(crate) fn of(&mut self, head: Slot) -> &mut Family<N> {
        if head.index() >= self.by_head.len() {
            self.by_head.resize_with(head.index() + 1, Family::default);
        }
        &mut self.by_head[head.index()]
    }

    #[inline]
    pub(crate) fn get(&self, head: Slot) -> Option<&Family<N>> {
        self.by_head.get(head.index())
    }

    /// About what it takes for each entry.
    pub(super) fn weight(&self) -> usize {
        self.head.map_or(0, |_| size_of::<Family<N>>() + 2 * size_of::<(N, Slot)>())
    }

    /// The entries that must be evicted with the one in `slot`, unless that can go only with its head.
    pub(super) fn slots_of(&self, slot: Slot, namespace: N) -> Option<SmallVec<[Slot; 4]>> {
        let members = self.get(slot).into_iter().flat_map(|family| &family.members);
        let others = members.map(|(_, member)| *member).filter(|member| *member != slot);
        self.head.is_none_or(|head| head == namespace).then(|| others.chain([slot]).collect())
    }

    /// Empties a family, and returns its members.
    pub(super) fn forget(&mut self, head: Slot) -> VecDeque<(N, Slot)> {
        let family = self.by_head.get_mut(head.index()).map(std::mem::take).unwrap_or_default();
        self.vacated.extend(family.is_cached.then_some(head));
        family.members
    }

    /// Follows an entry to a lower slot. Its family's head is now in `head`.
    pub(super) fn relocate(&mut self, namespace: N, from: Slot, to: Slot, head: Slot) {
        if head == to {
            self.of(to).members = self.forget(from);
        }
        let members = &mut self.of(head).members;
        if let Ok(place) =
            members.binary_search_by_key(&namespace.to_stored(), |it| it.0.to_stored())
        {
            members[place].1 = to;
        }
    }

    pub(super) fn truncate(&mut self, slots: usize) {
        self.by_head.truncate(slots);
        self.by_head.shrink_to_fit();
    }

    /// Lists `members`, each with its head, and no others.
    pub(super) fn rebuild(&mut self, members: Vec<(Slot, (N, Slot))>) {
        self.by_head.clear();
        members.into_iter().for_each(|(head, member)| self.of(head).members.push_back(member));
        for family in &mut self.by_head {
            family.members.make_contiguous().sort_unstable_by_key(|it| it.0.to_stored());
        }
    }
}
