//! Applies a [`Survey`] to a chain: which of its heads wait for a broadcast side, and until when.

use std::sync::Arc;

use super::{Executor, Tail};
use crate::chain::Chain;
use crate::checkpoint::format::Phase;
use crate::runtime::{Gate, Place, Survey};

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(crate) fn adopt(&mut self, survey: Arc<Survey>) {
        let task = self.rt.position;
        for (stage, state) in self.rt.stages.iter_mut().enumerate() {
            let (place, gates) = (Place { task, stage }, survey.gates.iter());
            let mut awaiting = gates.clone().filter(|gate| gate.awaited.contains(&place));
            state.assumes_order = survey.assume_order.contains(&place);
            state.head.gates = gates.filter(|gate| gate.held.contains(&place)).count();
            state.head.awaited_by = awaiting.clone().count();
            state.head.feeds_only_broadcasts = !survey.timed_heads.contains(&place);
            state.head.ignores_stop = awaiting.any(|gate| gate.holds_pushed_records);
        }
        let gates = survey.gates.iter().enumerate().filter(|(_, gate)| gate.side.task == task);
        self.loading = gates.map(|(index, _)| index).collect();
        self.shut_gates = survey.gates.len();
        self.survey = (self.shut_gates > 0).then_some(survey);
    }

    /// Takes a gate whose broadcast side, which is in this chain, has no more to give.
    #[inline]
    pub(crate) fn next_loaded(&mut self) -> Option<usize> {
        let place = self.loading.iter().position(|gate| {
            self.survey.as_ref().map(|it| &it.gates[*gate]).is_some_and(
                |Gate { side, opens_when_idle, .. }| {
                    *opens_when_idle && self.rt.stages[side.stage].forwarded_idle
                        || self.is_loaded(side.stage)
                },
            )
        })?;
        Some(self.loading.swap_remove(place))
    }

    /// The tasks that feed a side may have been suspended before its end.
    fn is_loaded(&self, stage: usize) -> bool {
        let (state, plan) = (&self.rt.stages[stage], &self.plan().stages[stage]);
        let is_cut_short =
            |stage: &usize| self.is_loaded(*stage) && !self.rt.stages[*stage].input_ended;
        state.progress.phase == Phase::Finished
            || !state.input_ended
                && (plan.is_exchange() && state.is_dry || plan.inputs.iter().any(is_cut_short))
    }

    pub(crate) fn open_gate(&mut self, gate: usize) {
        let Some(Gate { held, awaited, .. }) = self.survey.as_ref().map(|it| &it.gates[gate])
        else {
            return;
        };
        self.shut_gates -= 1;
        for (stage, state) in self.rt.stages.iter_mut().enumerate() {
            let place = Place { task: self.rt.position, stage };
            state.head.gates -= usize::from(held.contains(&place));
            state.head.awaited_by -= usize::from(awaited.contains(&place));
        }
    }

    pub(crate) fn has_shut_gates(&self) -> bool {
        self.shut_gates > 0
    }

    pub(crate) fn holds_lane(&self, lane: usize) -> bool {
        let mut stages = self.plan().stages.iter().zip(&self.rt.stages);
        stages.any(|(plan, state)| state.head.is_held() && plan.lanes.contains(&lane))
    }
}
