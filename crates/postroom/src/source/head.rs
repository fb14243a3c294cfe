//! The head of a chain that reads its own input, and gives that input its event time.

use std::convert::Infallible;

use postroom_mailbox::BoxError;

use super::{Outflow, TimestampAssigner};
use crate::chain::{Chain, Link, Node, Read, ReadRequest, Visit};
use crate::operator::{Operator, TaskContext};
use crate::runtime::{Downstream, InputPhase, Push, RecordId, Runtime};

/// A broadcast side that gives this many records with no pause, and has no known end, counts as endless.
const MOST_AWAITED: u64 = 1 << 20;

/// An operator that takes no records, and reads its own instead.
pub(crate) trait Reader: Operator<In = Infallible> {
    /// Reads at least one element if there is one, and more until the runtime says to stop.
    fn read(
        &mut self,
        request: ReadRequest,
        out: Outflow<'_, impl Downstream<Self::Out>>,
    ) -> Result<Read, BoxError>;

    /// Like `read`, for input that had ended in the restored snapshot. A record is an error.
    fn confirm_end(&mut self, stopping: bool, cx: TaskContext<'_>) -> Result<Read, BoxError>;

    fn assigner(&mut self) -> &mut TimestampAssigner;
}

pub(crate) struct Head<R: Reader>(Node<R>);

impl<R: Reader> Head<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self(Node::new(0, reader))
    }

    fn assigner(&mut self) -> &mut TimestampAssigner {
        self.0.operator.assigner()
    }

    /// Tells the gates that wait for this head if it has no more for now, and the readers that it is
    /// aligned with how far it has come.
    #[inline(never)]
    fn end_read(
        &mut self,
        read: &mut Read,
        is_loading: bool,
        mut out: Outflow<'_, impl Downstream<R::Out>>,
    ) {
        let (state, plan) = (&mut out.rt.stages[out.stage], &out.rt.plan.stages[out.stage]);
        let has_caught_up = match read {
            Read::CaughtUp => !plan.has_end,
            Read::Interrupted => state.has_run_out || !plan.lanes.is_empty(),
            Read::More => !plan.has_end && state.read_in_this_run >= MOST_AWAITED,
            _ => false,
        };
        if is_loading && has_caught_up {
            state.gates.catch_up(matches!(read, Read::More));
            out.rt.flow.run_again();
            self.0.run(|reader| reader.assigner().go_idle(&mut out.context()));
        }
        self.assigner().end_read(read, TaskContext { rt: out.rt, stage: out.stage });
    }

    #[inline(never)]
    fn confirm_end(&mut self, stopping: bool, rt: &mut Runtime) -> Result<Read, BoxError> {
        let stage = self.0.index;
        let read = self.0.run(|reader| reader.confirm_end(stopping, TaskContext { rt, stage }))?;
        if let Read::Ended = read {
            rt.stages[stage].input = InputPhase::Ended;
            rt.stages[stage].timers.quiesce();
        }
        Ok(read)
    }
}

impl<R: Reader> Chain<R::Out> for Head<R> {
    type In = Infallible;

    fn push(&mut self, _: Push<Infallible>, _: &mut impl Downstream<R::Out>, _: &mut Runtime) {}

    #[inline(always)]
    fn read(
        &mut self,
        mut request: ReadRequest,
        down: &mut impl Downstream<R::Out>,
        rt: &mut Runtime,
    ) -> Read {
        let stage = self.0.index;
        let (state, is_source) = (&rt.stages[stage], rt.plan.stages[stage].lanes.is_empty());
        let is_loading = state.gates.is_loading() && !state.has_input_ended();
        request.stopping &= !(is_source && state.gates.must_load());
        let is_aligned = state.is_aligned;
        let read = match state.input {
            InputPhase::Ended => return Read::Ended,
            InputPhase::Unconfirmed => {
                rt.enter(stage);
                self.confirm_end(request.stopping, rt)
            }
            _ if state.gates.is_held() && !(request.stopping && is_source) => {
                return Read::CaughtUp;
            }
            InputPhase::Open | InputPhase::Dry => {
                let records = state.progress.records_read;
                if is_aligned
                    && !self.assigner().begin_read(request.stopping, TaskContext { rt, stage })
                {
                    return Read::CaughtUp;
                }
                rt.enter(stage);
                rt.failure.set_record(RecordId::new(rt.settings.position, stage, records));
                let read = self.0.run(
                    #[inline(always)]
                    |reader| reader.read(request, Outflow { rt, stage, down }),
                );
                rt.failure.set_record(RecordId::NONE);
                if read.is_err() {
                    rt.flow.note_failing();
                }
                // These records come before a failure, and before those of a union's other side.
                down.end_runs(rt);
                let is_dry = matches!(read, Ok(Read::Ended | Read::Interrupted));
                rt.stages[stage].input = if is_dry { InputPhase::Dry } else { InputPhase::Open };
                read
            }
        };
        let mut read = read.unwrap_or_else(|cause| {
            rt.fail(Some(stage), cause);
            Read::More
        });
        if is_loading | is_aligned {
            self.end_read(&mut read, is_loading, Outflow { rt, stage, down });
        }
        read
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<R::Out>, visit: Visit<'_>) {
        assert_eq!(index, self.0.index, "the chain has no such stage");
        visit(&mut Link { node: &mut self.0, down });
    }

    fn has_room(&self) -> bool {
        true
    }

    fn renumber(&mut self, offset: usize) {
        self.0.index += offset;
    }
}
