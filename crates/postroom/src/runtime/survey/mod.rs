//! What a stage needs to know about those upstream of it, which may be in other tasks of its job.

mod tables;

use std::collections::{BTreeMap, BTreeSet};

use super::{Plan, StagePlan, UsageError};

/// A stage of a job: its task's index in the job, and its own in that task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) task: usize,
    pub(crate) stage: usize,
}

/// Keeps records from being read until a broadcast side has given all that it has.
///
/// They are held at their sources, so that exchanges stay clear for barriers. A head with no end says
/// that it has caught up by going idle, since that follows its records through every operator and exchange.
#[derive(Debug)]
pub(crate) struct Gate {
    /// The last stage of the side.
    pub(crate) side: Place,
    /// The heads that feed the side.
    pub(crate) awaited: BTreeSet<Place>,
    pub(crate) held: BTreeSet<Place>,
    /// Records may have been accepted already, so even a task that is stopping must open it.
    pub(super) holds_pushed_records: bool,
    pub(crate) opens_when_idle: bool,
}

/// What the stages around one mean for its event time.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Role {
    /// It reads an exchange whose several senders are all fed by the same sources.
    pub(crate) is_in_step: bool,
    /// It connects records to a table, whose updates may hold time back but never move it on.
    pub(crate) follows_left: bool,
    /// It reads the updates of such a table.
    pub(crate) is_table: bool,
}

#[derive(Debug)]
pub(crate) struct Survey {
    pub(crate) roles: BTreeMap<Place, Role>,
    /// The stages whose watermarks come from a source that expects no disorder.
    pub(crate) assume_order: BTreeSet<Place>,
    /// The heads that feed more than broadcast sides.
    pub(super) timed_heads: BTreeSet<Place>,
    pub(crate) gates: Vec<Gate>,
}

/// The stages of all tasks.
struct Graph<'a> {
    tasks: &'a [&'a [StagePlan]],
    /// The stages that send into each exchange, by its name.
    senders: BTreeMap<&'a str, Vec<Place>>,
}

impl Survey {
    pub(crate) fn of(tasks: &[&[StagePlan]]) -> Result<Self, UsageError> {
        let graph = Graph::new(tasks);
        let (mut gates, timed_heads) = (Vec::new(), graph.timed_heads());
        for merge in graph.places() {
            let StagePlan { inputs, timed_inputs, .. } = graph.plan(merge);
            if let (&[records, side], 1) = (&inputs[..], timed_inputs) {
                let [records, side] = [records, side].map(|stage| Place { stage, ..merge });
                graph.check_whole(side)?;
                gates.extend(graph.gate(records, side, &timed_heads));
            }
        }
        graph.check_all_open(&gates)?;
        Ok(Self { roles: graph.roles(0)?, assume_order: graph.assume_order(), timed_heads, gates })
    }

    /// The survey of a chain whose host pushes its outputs, and those of `copies` in all, into the chain `next`.
    pub(crate) fn of_feeder(
        plan: &Plan,
        copies: usize,
        next: Vec<StagePlan>,
    ) -> Result<Self, UsageError> {
        let mut both = plan.stages.clone();
        for (index, mut stage) in next.into_iter().enumerate() {
            stage.inputs.iter_mut().for_each(|input| *input += plan.stages.len());
            stage.inputs.splice(..0, plan.tail.filter(|_| index == 0));
            both.push(stage);
        }
        let copied = if copies > 1 { plan.stages.len() } else { 0 };
        Ok(Self { roles: Graph::new(&[&both]).roles(copied)?, ..Self::of(&[&plan.stages])? })
    }
}

impl<'a> Graph<'a> {
    fn new(tasks: &'a [&'a [StagePlan]]) -> Self {
        let mut graph = Self { tasks, senders: BTreeMap::new() };
        for place in graph.places() {
            let plan = graph.plan(place);
            if !plan.stateful && !plan.inputs.is_empty() {
                graph.senders.entry(&plan.name).or_default().push(place);
            }
        }
        graph
    }

    fn places(&self) -> impl Iterator<Item = Place> + use<'a> {
        let tasks = self.tasks.iter().enumerate();
        tasks.flat_map(|(task, stages)| (0..stages.len()).map(move |stage| Place { task, stage }))
    }

    fn plan(&self, Place { task, stage }: Place) -> &'a StagePlan {
        &self.tasks[task][stage]
    }

    /// The stages that emit to one, and whether each has a say in its event time.
    fn inputs(&self, place: Place) -> impl Iterator<Item = (Place, bool)> {
        let plan = self.plan(place);
        let own = plan.inputs.iter().enumerate();
        own.map(move |(index, &stage)| (Place { stage, ..place }, index < plan.timed_inputs))
            .chain(self.senders_to(place).iter().map(|sender| (*sender, true)))
    }

    /// The stages of other tasks that have a lane to this one.
    fn senders_to(&self, place: Place) -> &[Place] {
        let plan = self.plan(place);
        match self.senders.get(&*plan.name).filter(|_| plan.is_exchange()) {
            Some(senders) if self.plan(senders[0]).sends_forward => {
                let index = self.receivers(&plan.name).take_while(|it| *it < place).count();
                senders.get(index..=index).unwrap_or(senders)
            }
            senders => senders.map_or(&[], Vec::as_slice),
        }
    }

    /// The stages that read an exchange, in the order of their tasks.
    fn receivers(&self, exchange: &str) -> impl Iterator<Item = Place> {
        self.places()
            .filter(move |it| self.plan(*it).is_exchange() && self.plan(*it).name == exchange)
    }

    /// The sources and pushed inputs that feed these stages. `only_timed` skips broadcast inputs.
    fn heads(&self, places: impl IntoIterator<Item = Place>, only_timed: bool) -> BTreeSet<Place> {
        let mut next = Vec::from_iter(places);
        let mut found = BTreeSet::from_iter(next.iter().copied());
        while let Some(place) = next.pop() {
            let inputs = self.inputs(place).filter(|(_, is_timed)| *is_timed || !only_timed);
            next.extend(inputs.map(|it| it.0).filter(|input| found.insert(*input)));
        }
        found.retain(|place| self.inputs(*place).next().is_none());
        found
    }

    fn assume_order(&self) -> BTreeSet<Place> {
        let mut found =
            BTreeSet::from_iter(self.places().filter(|it| self.plan(*it).assumes_order));
        loop {
            let before = found.len();
            for place in self.places() {
                if self.inputs(place).any(|(input, is_timed)| is_timed && found.contains(&input)) {
                    found.insert(place);
                }
            }
            if found.len() == before {
                return found;
            }
        }
    }

    /// The first `copied` stages run in several hosts' chains, each on its share of the input.
    fn roles(&self, copied: usize) -> Result<BTreeMap<Place, Role>, UsageError> {
        let mut roles = BTreeMap::<_, Role>::new();
        for (exchange, senders) in self.senders.iter().filter(|it| it.1.len() > 1) {
            let heads = self.heads([senders[0]], true);
            if senders[1..].iter().all(|sender| self.heads([*sender], true) == heads) {
                self.receivers(exchange)
                    .for_each(|it| roles.entry(it).or_default().is_in_step = true);
            }
        }
        self.find_tables(copied, &mut roles)?;
        Ok(roles)
    }

    /// The heads that have a say in the event time of some sink.
    fn timed_heads(&self) -> BTreeSet<Place> {
        let emitting =
            BTreeSet::from_iter(self.places().flat_map(|it| self.inputs(it)).map(|it| it.0));
        self.heads(self.places().filter(|place| !emitting.contains(place)), true)
    }

    fn check_whole(&self, side: Place) -> Result<(), UsageError> {
        let name = &self.plan(side).name;
        for (input, _) in self.inputs(side) {
            if input.task == side.task {
                self.check_whole(input)?;
            } else if !self.plan(input).sends_to_all && self.receivers(name).count() > 1 {
                return Err(UsageError::PartialBroadcast(name.clone()));
            }
        }
        Ok(())
    }

    /// There is no gate if one source feeds both sides, since it cannot wait for itself, or if a source
    /// with no end would have to go idle where that moves a watermark.
    fn gate(&self, records: Place, side: Place, timed: &BTreeSet<Place>) -> Option<Gate> {
        let (held, awaited) = (self.heads([records], true), self.heads([side], false));
        let has_end = |head: &Place| self.plan(*head).has_end;
        let is_possible = awaited.is_disjoint(&held) && awaited.intersection(timed).all(has_end);
        let holds_pushed_records = held.union(&awaited).any(|it| !self.plan(*it).lanes.is_empty());
        let opens_when_idle = !awaited.iter().all(has_end) || !awaited.is_disjoint(timed);
        is_possible.then_some(Gate { side, awaited, held, holds_pushed_records, opens_when_idle })
    }

    fn check_all_open(&self, gates: &[Gate]) -> Result<(), UsageError> {
        let mut shut = Vec::from_iter(gates);
        loop {
            let held = BTreeSet::from_iter(shut.iter().flat_map(|gate| &gate.held).copied());
            let before = shut.len();
            shut.retain(|gate| !gate.awaited.is_disjoint(&held));
            match shut.first().and_then(|gate| gate.awaited.intersection(&held).next()) {
                None => return Ok(()),
                Some(head) if shut.len() == before => {
                    return Err(UsageError::BroadcastCycle(self.plan(*head).name.clone()));
                }
                Some(_) => {}
            }
        }
    }
}
