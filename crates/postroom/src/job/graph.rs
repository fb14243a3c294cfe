//! A job's groups of tasks and the exchanges between them, from which each run is wired afresh.

use std::sync::Arc;

use postroom_mailbox::BoxError;

use super::wiring::End;
use super::{JobError, Wiring};
use crate::checkpoint::Share;
use crate::exchange::{Input, Outbox, Partitioner, RecordWriter, Route, input};
use crate::state::KeyRouter;
use crate::stream::Pipeline;

pub(super) type Build = Arc<dyn Fn(&mut Wiring) -> Result<Pipeline, BoxError> + Send + Sync>;

pub(super) struct Group {
    pub(super) name: String,
    pub(super) count: usize,
    pub(super) build: Build,
}

/// Given the numbers of sending and receiving tasks, makes an end of the exchange for each.
type Connect = Box<dyn Fn([usize; 2], &JobGraph) -> [Vec<End>; 2] + Send>;

struct Edge {
    /// The names of the groups that send and receive.
    groups: [String; 2],
    /// Such as `a -> b`, or `a -> b #2` for the second between the same groups.
    name: String,
    is_forward: bool,
    connect: Connect,
}

fn connect<T: Send + 'static>(
    route: &Route<T>,
    [senders, receivers]: [usize; 2],
    job: &JobGraph,
) -> [Vec<End>; 2] {
    let mut inputs: Vec<Vec<Input<T>>> = (0..receivers).map(|_| Vec::new()).collect();
    let mut writer = |sender: usize| {
        let reached = if let Partitioner::Forward = route.partitioner {
            sender..sender + 1
        } else {
            0..receivers
        };
        let lanes = inputs[reached].iter_mut().map(|inputs| {
            let (sender, lane) = input(route.capacity.min(job.longest_lane.unwrap_or(usize::MAX)));
            inputs.push(lane);
            Outbox::new(sender)
        });
        RecordWriter::new(lanes.collect(), route.partitioner.clone(), job.router.clone(), sender)
    };
    let outputs = (0..senders).map(|sender| Box::new(writer(sender)) as End).collect();
    [outputs, inputs.into_iter().map(|inputs| Box::new(inputs) as End).collect()]
}

/// One task, before it is built.
pub(super) struct TaskSpec {
    pub(super) group: usize,
    pub(super) name: String,
    /// The most exchanges that a record crosses to reach this task.
    pub(super) depth: usize,
    pub(super) wiring: Wiring,
}

#[derive(Default)]
pub(super) struct JobGraph {
    pub(super) groups: Vec<Group>,
    edges: Vec<Edge>,
    pub(super) router: KeyRouter,
    pub(super) suspends_at_end: bool,
    pub(super) longest_lane: Option<usize>,
}

impl JobGraph {
    /// Returns the edge's index.
    pub(super) fn add_edge<T: Send + 'static>(
        &mut self,
        groups: [&str; 2],
        route: Route<T>,
    ) -> usize {
        let name = match self.edges.iter().filter(|edge| edge.groups == groups).count() {
            0 => groups.join(" -> "),
            before => format!("{} #{}", groups.join(" -> "), before + 1),
        };
        self.edges.push(Edge {
            name,
            groups: groups.map(str::to_owned),
            is_forward: matches!(route.partitioner, Partitioner::Forward),
            connect: Box::new(move |counts, job| connect(&route, counts, job)),
        });
        self.edges.len() - 1
    }

    fn ends_of(&self, edge: &Edge) -> Result<[usize; 2], JobError> {
        let [from, to] = edge.groups.each_ref().map(|name| {
            let group = self.groups.iter().position(|group| group.name == *name);
            group.ok_or_else(|| JobError::UnknownGroup(edge.name.clone(), name.clone()))
        });
        Ok([from?, to?])
    }

    pub(super) fn check(&self) -> Result<(), JobError> {
        if self.groups.is_empty() {
            return Err(JobError::NoTasks);
        }
        let key_groups = usize::from(self.router.groups());
        for (index, Group { name, count, .. }) in self.groups.iter().enumerate() {
            if self.groups[..index].iter().any(|other| other.name == *name) {
                return Err(JobError::DuplicateGroup(name.clone()));
            } else if !(1..=key_groups).contains(count) {
                return Err(JobError::TaskCount(name.clone(), *count, key_groups));
            }
        }
        let mut left = Vec::new();
        for edge in &self.edges {
            let [from, to] = self.ends_of(edge)?;
            if edge.is_forward && self.groups[from].count != self.groups[to].count {
                return Err(JobError::UnevenForward(edge.name.clone()));
            }
            left.push((from, to, edge.name.clone()));
        }
        // An edge that nothing leads to, or that leads to nothing, is on no cycle.
        let is_loose = |left: &[(usize, usize, String)], (from, to, _): &(_, _, _)| {
            left.iter().all(|it| it.1 != *from) || left.iter().all(|it| it.0 != *to)
        };
        while let Some(place) = left.iter().position(|edge| is_loose(&left, edge)) {
            left.remove(place);
        }
        let cycle = Vec::from_iter(left.into_iter().map(|(.., name)| name));
        if cycle.is_empty() { Ok(()) } else { Err(JobError::Cycle(cycle)) }
    }

    fn depth_of(&self, group: &str) -> usize {
        let before = self.edges.iter().filter(|edge| edge.groups[1] == group);
        before.map(|edge| self.depth_of(&edge.groups[0]) + 1).max().unwrap_or(0)
    }

    /// Makes new lanes between all the tasks. It must have been [checked](Self::check).
    pub(super) fn wire(&self) -> Vec<TaskSpec> {
        let mut specs = Vec::new();
        for (group, Group { name, count, .. }) in self.groups.iter().enumerate() {
            let depth = self.depth_of(name);
            specs.extend((0..*count).filter_map(|index| Share::new(index, *count)).map(|share| {
                let name =
                    if *count > 1 { format!("{name}[{}]", share.index()) } else { name.clone() };
                TaskSpec { group, name, depth, wiring: Wiring::new(share) }
            }));
        }
        for (index, edge) in self.edges.iter().enumerate() {
            let groups = self.ends_of(edge).expect("the job was checked");
            let ends = (edge.connect)(groups.map(|group| self.groups[group].count), self);
            for (group, ends) in groups.into_iter().zip(ends) {
                let tasks = specs.iter_mut().filter(|spec| spec.group == group);
                tasks
                    .zip(ends)
                    .for_each(|(spec, end)| spec.wiring.add(index, edge.name.clone(), end));
            }
        }
        specs
    }
}
