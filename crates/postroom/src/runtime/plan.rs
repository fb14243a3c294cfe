//! What is known about a chain apart from its operators: names, settings and mistakes.

use std::any::{TypeId, type_name};
use std::collections::BTreeSet;
use std::ops::Range;

use postroom_mailbox::{BoxError, LaneControl};

use super::{TaskError, UsageError};
use crate::event_time::WatermarkStrategy;
use crate::threads::Readers;

const OVERFLOW_LIMIT: usize = 65_536;

/// What becomes of the keys' processing-time timers, and so of processing-time windows, that are
/// not due when the input ends. See [`Stream::timers_at_end`](crate::Stream::timers_at_end).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimersAtEnd {
    /// They fire at once, in order, and so do the timers that they set. If they always set the next,
    /// the task fails. An operator's [own timers](crate::TaskContext::set_timer) may fire too.
    #[default]
    FireAll,
    /// They never fire, as in Flink.
    Drop,
    /// They fire at once, in order. Timers that they set for a later time than any had are dropped.
    Fire,
    /// Like [`Fire`](Self::Fire), but the task goes on until each is due.
    Wait,
}

/// Public only so that [`Operator`](crate::Operator) can mention it.
#[derive(Debug, Clone)]
pub struct StagePlan {
    pub(crate) name: String,
    /// Whether it is in snapshots, where its name must be unique.
    pub(crate) stateful: bool,
    pub(crate) former_names: Vec<String>,
    /// The stages that emit to it, all of which come before it.
    pub(crate) inputs: Vec<usize>,
    /// How many of `inputs`, from the first, count towards its watermark. A broadcast side does not.
    pub(super) timed_inputs: usize,
    /// The indexes in [`Plan::lanes`] of the lanes that it reads.
    pub(crate) lanes: Range<usize>,
    /// For a source: the numbers of the records to drop.
    pub(crate) skips: BTreeSet<u64>,
    /// It saves records that are on their way, and a rescaling deals them out whatever their keys.
    holds_records: bool,
    /// For a head: its watermarks allow for no disorder, though the program has not said so.
    pub(crate) assumes_order: bool,
    /// For a head: it is paused while it is far ahead in event time.
    has_drift: bool,
    /// For a source: it is known to end by itself.
    pub(crate) has_end: bool,
    /// For a source: it goes idle, though the program has not said that it may.
    pub(crate) idles_by_default: bool,
    /// For a head: silence makes it idle.
    pub(crate) times_out: bool,
    /// It merges a left and a right side.
    pub(crate) connects: bool,
    pub(crate) joins_table: bool,
    /// It makes other records of those it gets, and so may swap their sides.
    pub(crate) converts: bool,
    /// It sends each record to every task of an exchange.
    pub(crate) sends_to_all: bool,
    /// It sends only to the task with its own index, watermarks too.
    pub(crate) sends_forward: bool,
    /// For windows: a result may still come once the watermark has passed its window.
    pub(crate) fires_behind_watermark: bool,
    /// Its hooks are the user's, and may emit final results as its input ends.
    pub(super) may_conclude: bool,
    /// The type that a call to it borrows.
    pub(crate) target: TypeId,
    pub(crate) type_name: &'static str,
}

impl StagePlan {
    /// A stage that runs the user's `Operator`, which calls reach as `Target`.
    pub(crate) fn of_user<Operator, Target: 'static>(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            stateful: true,
            former_names: Vec::new(),
            inputs: Vec::new(),
            timed_inputs: 1,
            lanes: 0..0,
            holds_records: false,
            assumes_order: false,
            has_drift: false,
            has_end: false,
            idles_by_default: false,
            times_out: false,
            connects: false,
            joins_table: false,
            converts: false,
            sends_to_all: false,
            sends_forward: false,
            fires_behind_watermark: false,
            may_conclude: true,
            skips: BTreeSet::new(),
            target: TypeId::of::<Target>(),
            type_name: type_name::<Operator>(),
        }
    }

    /// A stage of postroom's own, which no address can reach.
    pub(crate) fn built_in(name: impl Into<String>) -> Self {
        Self {
            may_conclude: false,
            type_name: "a built-in operator",
            ..Self::of_user::<(), ()>(name)
        }
    }

    /// A built-in stage that saves nothing, so that its name need not be unique.
    pub(crate) fn stateless(name: impl Into<String>) -> Self {
        Self { stateful: false, ..Self::built_in(name) }
    }

    /// The names that its state may be saved under.
    pub(crate) fn state_names(&self) -> impl Iterator<Item = &String> {
        self.former_names.iter().chain([&self.name]).filter(|_| self.stateful)
    }

    /// A sink emits nothing that later input could make wrong.
    pub(crate) fn of_sink(self) -> Self {
        Self { may_conclude: false, ..self }
    }

    pub(crate) fn holding_records(name: &str) -> Self {
        Self { holds_records: true, ..Self::built_in(name) }
    }

    /// Whether it reads what other tasks of its job send. They send their time again after a restore,
    /// so it saves nothing, and their number can change.
    pub(crate) fn is_exchange(&self) -> bool {
        !self.stateful && !self.lanes.is_empty()
    }

    /// A stage that `other` emits to as well, with or without a say in its event time.
    pub(crate) fn merging(name: String, other: usize, is_timed: bool) -> Self {
        let timed_inputs = 1 + usize::from(is_timed);
        Self { inputs: vec![other], timed_inputs, ..Self::stateless(name) }
    }
}

/// Where a chain stands in a parallel one that was cut into several.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) is_parallel: bool,
    /// Only the first thread runs it.
    pub(crate) is_alone: bool,
    /// Its tasks each read their own sources, and so their watermarks differ.
    pub(crate) reads_sources: bool,
    /// The most exchanges that a record crosses to reach it.
    pub(crate) depth: usize,
}

/// Public only so that [`Mode`](crate::Mode) can mention it.
#[derive(Debug)]
pub struct Plan {
    pub(crate) piece: Piece,
    pub(crate) task: String,
    /// Each comes after those that emit to it.
    pub(crate) stages: Vec<StagePlan>,
    /// The stage that the next one follows. Those of a side output may come after it.
    pub(crate) tail: Option<usize>,
    /// Whether the head reads a source or inputs, instead of being pushed into.
    pub(crate) reads: bool,
    pub(crate) lanes: Vec<LaneControl>,
    /// For each lane, where its receipts learn which threads may not wait for them.
    pub(crate) readers: Vec<Readers>,
    /// Operators that are gone, and whose saved state may be dropped.
    pub(crate) removed: Vec<String>,
    pub(crate) overflow_limit: usize,
    pub(crate) resets_watermarks: bool,
    pub(crate) timers_at_end: TimersAtEnd,
    pub(crate) suspends_at_end: bool,
    /// The first mistake made in building, and its stage. Builders cannot fail, so `check` does.
    mistake: Option<(usize, &'static str)>,
}

impl Plan {
    pub(crate) fn new() -> Self {
        Self {
            piece: Piece::default(),
            task: "task".to_owned(),
            stages: Vec::new(),
            tail: None,
            reads: false,
            lanes: Vec::new(),
            readers: Vec::new(),
            removed: Vec::new(),
            overflow_limit: OVERFLOW_LIMIT,
            resets_watermarks: false,
            timers_at_end: TimersAtEnd::default(),
            suspends_at_end: false,
            mistake: None,
        }
    }

    /// Adds a stage after the tail, and returns its index.
    pub(crate) fn add(&mut self, mut stage: StagePlan, check: Result<(), &'static str>) -> usize {
        let index = self.stages.len();
        stage.inputs.splice(..0, self.tail.replace(index));
        self.stages.push(stage);
        self.mistake = self.mistake.or(check.err().map(|mistake| (index, mistake)));
        index
    }

    /// The plan of a chain that reads its own input, with that as its first stage.
    pub(crate) fn reading(lanes: Vec<LaneControl>, strategy: &WatermarkStrategy) -> Self {
        let (assumes_order, has_drift) = (strategy.assumes_order, strategy.max_drift.is_some());
        let head = StagePlan {
            lanes: 0..lanes.len(),
            assumes_order,
            has_drift,
            times_out: strategy.times_out(),
            ..StagePlan::built_in("source")
        };
        let mut plan = Self { reads: true, lanes, ..Self::new() };
        plan.add(head, strategy.check());
        plan
    }

    /// Takes in the stages of another plan, and returns where they now are. The tail stays, and
    /// feeds them unless they read input of their own.
    pub(crate) fn append(&mut self, other: Self) -> Range<usize> {
        self.adopt_settings(&other);
        self.piece.depth = self.piece.depth.max(other.piece.depth);
        let (first, lanes) = (self.stages.len(), self.lanes.len());
        for mut stage in other.stages {
            stage.inputs.iter_mut().for_each(|input| *input += first);
            if stage.inputs.is_empty() && !other.reads {
                stage.inputs.extend(self.tail);
            }
            stage.lanes = stage.lanes.start + lanes..stage.lanes.end + lanes;
            self.stages.push(stage);
        }
        self.lanes.extend(other.lanes);
        self.readers.extend(other.readers);
        self.removed.extend(other.removed);
        self.mistake = self.mistake.or(other.mistake.map(|(stage, it)| (stage + first, it)));
        first..self.stages.len()
    }

    /// Takes the settings for a whole chain that another part of it was given, unless it has its own.
    pub(crate) fn adopt_settings(&mut self, other: &Self) {
        if self.overflow_limit == OVERFLOW_LIMIT {
            self.overflow_limit = other.overflow_limit;
        }
        if self.timers_at_end == TimersAtEnd::default() {
            self.timers_at_end = other.timers_at_end;
        }
        self.resets_watermarks |= other.resets_watermarks;
    }

    /// Whether a lane comes from another task of the job.
    pub(crate) fn is_exchange_lane(&self, lane: usize) -> bool {
        self.stages.iter().any(|stage| stage.is_exchange() && stage.lanes.contains(&lane))
    }

    /// Whether what a stage emits has a say in the event time of all that follows.
    pub(crate) fn is_timed(&self, stage: usize) -> bool {
        let mut after = self.stages.iter().enumerate().filter(|(_, it)| it.inputs.contains(&stage));
        after.all(|(index, it)| {
            it.inputs[..it.timed_inputs].contains(&stage) && self.is_timed(index)
        })
    }

    /// Whether a stage comes after one that emits to two.
    pub(crate) fn follows_fork(&self, stage: usize) -> bool {
        let forks = |input| self.stages.iter().filter(|it| it.inputs.contains(input)).count() > 1;
        self.stages[stage].inputs.iter().any(|input| forks(input) || self.follows_fork(*input))
    }

    /// Whether a stage reads a source or pushed inputs.
    pub(crate) fn is_input(&self, stage: usize) -> bool {
        let stage = &self.stages[stage];
        self.reads && stage.inputs.is_empty() && !stage.is_exchange()
    }

    /// Whether a stage is a source on a broadcast side, all of whose input each parallel task needs.
    pub(crate) fn is_broadcast_source(&self, stage: usize) -> bool {
        self.is_input(stage) && self.stages[stage].lanes.is_empty() && !self.is_timed(stage)
    }

    pub(crate) fn is_sink(&self, stage: usize) -> bool {
        self.stages.iter().all(|other| !other.inputs.contains(&stage))
    }

    pub(crate) fn follows_held_records(&self, stage: usize) -> bool {
        let mut inputs = self.stages[stage].inputs.iter();
        inputs.any(|input| self.stages[*input].holds_records || self.follows_held_records(*input))
    }

    pub(crate) fn rename_tail(&mut self, name: &str) {
        if let Some(tail) = self.tail.map(|it| &mut self.stages[it]).filter(|it| !it.is_exchange())
        {
            name.clone_into(&mut tail.name);
        }
    }

    pub(crate) fn skip(&mut self, records: impl IntoIterator<Item = u64>) {
        match &mut self.stages[..] {
            [source] if self.reads && source.lanes.is_empty() => source.skips.extend(records),
            _ => self.refuse("`skipping` must come straight after `from_source`"),
        }
    }

    /// Has `check` fail, and blame the tail.
    pub(crate) fn refuse(&mut self, mistake: &'static str) {
        self.mistake = self.mistake.or(self.tail.map(|tail| (tail, mistake)));
    }

    /// The nearest stage that holds state, from the tail up.
    pub(crate) fn last_stateful(&self) -> Option<usize> {
        let before = |stage: &usize| self.stages[*stage].inputs.first().copied();
        std::iter::successors(self.tail, before).find(|it| self.stages[*it].stateful)
    }

    pub(crate) fn add_former_name(&mut self, name: &str) {
        if let Some(last) = self.last_stateful() {
            self.stages[last].former_names.push(name.to_owned());
        }
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.stages.iter().map(|stage| stage.name.as_str()).collect()
    }

    /// The names that a replay must share with its recording. A test may replace a sink.
    pub(crate) fn outline(&self) -> Vec<String> {
        let name = |stage| if self.is_sink(stage) { "a sink" } else { &self.stages[stage].name };
        (0..self.stages.len()).map(|stage| name(stage).to_owned()).collect()
    }

    /// Refuses a chain in which timing decides more than a recording holds.
    pub(crate) fn check_repeatable(&self, has_budget: bool) -> Result<(), TaskError> {
        let mistake = if !self.lanes.is_empty() {
            "a pushed input cannot be replayed; read a source, or leave out `record`"
        } else if self.stages.iter().any(|stage| stage.holds_records) {
            "the answers to async calls cannot be replayed; leave out either those or `record`"
        } else if self.stages.iter().any(|stage| stage.has_drift) {
            "`max_drift` cannot be replayed; leave out either that or `record`"
        } else if (0..self.stages.len()).any(|stage| self.is_broadcast_source(stage)) {
            "a broadcast cannot be replayed; leave out either that or `record`"
        } else if has_budget {
            "`state_memory` cannot be replayed; leave out either that or `record`"
        } else {
            return Ok(());
        };
        Err(self.invalid(mistake))
    }

    /// The error for settings that do not go together.
    pub(crate) fn invalid(&self, mistake: &'static str) -> TaskError {
        self.error(None, UsageError::Setting(mistake))
    }

    pub(crate) fn check(&self) -> Result<(), TaskError> {
        if let Some((stage, mistake)) = self.mistake {
            return Err(self.error(Some(stage), UsageError::Setting(mistake)));
        }
        let mut taken = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            for name in stage.state_names() {
                if taken.contains(&name) {
                    return Err(self.error(Some(index), UsageError::NameUsedTwice(name.clone())));
                }
                taken.push(name);
            }
        }
        Ok(())
    }

    pub(crate) fn error(&self, stage: Option<usize>, cause: impl Into<BoxError>) -> TaskError {
        TaskError::new(&self.task, stage.map(|stage| self.stages[stage].name.as_str()), cause)
    }
}
