//! How tumbling and sliding windows take a run of records.

use std::vec::Drain;

use super::panes::{PaneWindows, Panes};
use super::{Aggregate, Fold};
use crate::operator::Waiting;
use crate::runtime::Runtime;
use crate::state::{Footprint, Key, KeySelector};

impl<K: Key, V: 'static> Panes<K, V> {
    pub(super) fn guess_slots<S: KeySelector<A::In, Key = K>, A: Aggregate>(
        &self,
        Fold { selector, spec, .. }: &Fold<S, A>,
        run: &mut [Waiting<A::In>],
    ) {
        let (table, PaneWindows { grid, recent, timely, .. }) =
            (&self.backend.table, &self.windows);
        // Only the recent pane's guesses are used, so the others are worth it only as prefetches.
        if spec.layout.processing_time || table.footprint() < Footprint::Large {
            let pane = recent.last;
            return table.guess_all(
                selector,
                run.iter_mut().map(move |it| (&it.record, pane, &mut it.slot)),
            );
        }
        let pane_of =
            |time| if timely.contains(&time) { recent.last } else { grid.pane_of(time).last };
        table.guess_all(
            selector,
            run.iter_mut().filter_map(|it| Some((&it.record, pane_of(it.time?), &mut it.slot))),
        );
    }

    /// Adds the timely records at the front of a run whose slots were guessed right.
    #[inline(never)]
    pub(super) fn absorb<S: KeySelector<A::In, Key = K>, A: Aggregate<Accumulator = V>>(
        &mut self,
        Fold { selector, aggregate, .. }: &Fold<S, A>,
        run: &mut Drain<'_, Waiting<A::In>>,
        rt: &mut Runtime,
    ) {
        let Some(mut values) = self.backend.table.values() else { return };
        let (timely, pane) = (self.windows.timely.clone(), self.windows.recent.last);
        while let Some(Waiting { record, time: Some(time), id, slot }) = run.as_slice().first()
            && timely.contains(time)
            && !rt.flow.has_mail()
        {
            rt.failure.set_record(*id);
            let Some(accumulator) = values.confirm(*slot, record, selector, pane) else { break };
            run.next().into_iter().for_each(|it| aggregate.add(accumulator, it.record));
        }
    }
}
