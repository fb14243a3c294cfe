//! Applies a [`Survey`] to a chain: which of its heads wait for a broadcast side, and until when.

use std::sync::Arc;

use super::{Executor, Tail};
use crate::chain::Chain;
use crate::checkpoint::format::Phase;
use crate::runtime::{Gate, HeadGates, InputPhase, Place, Survey};

#[derive(Default)]
pub(super) struct Gates {
    survey: Option<Arc<Survey>>,
    /// The gates that still wait for a stage of this chain, by their index in the survey.
    loading: Vec<usize>,
    shut: usize,
}

impl Gates {
    fn get(&self, index: usize) -> Option<&Gate> {
        self.survey.as_ref()?.gates.get(index)
    }
}

impl<T, C: Chain<T>, D: Tail<T>> Executor<T, C, D> {
    pub(super) fn adopt(&mut self, survey: Arc<Survey>) {
        let task = self.rt.settings.position;
        for (stage, state) in self.rt.stages.iter_mut().enumerate() {
            state.assumes_order = survey.assume_order.contains(&Place { task, stage });
            state.role = survey.roles.get(&Place { task, stage }).copied().unwrap_or_default();
            state.gates = HeadGates::new(&survey, Place { task, stage });
        }
        let shut = survey.gates.len();
        let loading = (0..shut).filter(|gate| survey.gates[*gate].side.task == task).collect();
        self.gates = Gates { survey: (shut > 0).then_some(survey), loading, shut };
    }

    /// Takes a gate whose broadcast side, which is in this chain, has no more to give.
    #[inline]
    pub(crate) fn next_loaded(&mut self) -> Option<usize> {
        let place = self.gates.loading.iter().position(|gate| {
            self.gates.get(*gate).is_some_and(|Gate { side, opens_when_idle, .. }| {
                *opens_when_idle && self.rt.stages[side.stage].forwarded_idle
                    || self.is_loaded(side.stage)
            })
        })?;
        Some(self.gates.loading.swap_remove(place))
    }

    /// The tasks that feed a side may have been suspended before its end.
    fn is_loaded(&self, stage: usize) -> bool {
        let (state, plan) = (&self.rt.stages[stage], &self.plan().stages[stage]);
        let is_cut_short =
            |stage: &usize| self.is_loaded(*stage) && !self.rt.stages[*stage].has_input_ended();
        state.progress.phase == Phase::Finished
            || !state.has_input_ended()
                && (plan.is_exchange() && state.input == InputPhase::Dry
                    || plan.inputs.iter().any(is_cut_short))
    }

    pub(crate) fn open_gate(&mut self, gate: usize) {
        let Some(gate) = self.gates.get(gate) else { return };
        for (stage, state) in self.rt.stages.iter_mut().enumerate() {
            state.gates.open(gate, Place { task: self.rt.settings.position, stage });
        }
        self.gates.shut -= 1;
    }

    pub(crate) fn has_shut_gates(&self) -> bool {
        self.gates.shut > 0
    }

    pub(crate) fn holds_lane(&self, lane: usize) -> bool {
        let mut stages = self.plan().stages.iter().zip(&self.rt.stages);
        stages.any(|(plan, state)| state.gates.is_held() && plan.lanes.contains(&lane))
    }
}
