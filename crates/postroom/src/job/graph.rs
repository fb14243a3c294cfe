//! A job's groups of tasks and the exchanges between them, from which each run is wired afresh.

use std::sync::Arc;

use postroom_mailbox::BoxError;

use super::wiring::{End, Seat};
use super::{JobError, Wiring};
use crate::checkpoint::Share;
use crate::exchange::{Ends, Mesh, Partitioner, RecordWriter, Route};
use crate::state::KeyRouter;
use crate::stream::Pipeline;

/// Builds the tasks of one thread.
pub(super) type Build =
    Arc<dyn Fn(&mut Wiring) -> Result<Vec<(Seat, Pipeline)>, BoxError> + Send + Sync>;

pub(super) struct Group {
    pub(super) name: String,
    pub(super) count: usize,
    pub(super) build: Build,
}

/// Given the numbers of sending and receiving tasks, makes an end of the exchange for each.
type Connect = Box<dyn Fn([usize; 2], &Mesh) -> [Vec<End>; 2] + Send>;

struct Edge {
    /// The names of the groups that send and receive.
    groups: [String; 2],
    /// Such as `a -> b`, or `a -> b #2` for the second between the same groups.
    name: String,
    is_forward: bool,
    connect: Connect,
}

fn connect<T: Send + 'static>(route: &Route<T>, tasks: [usize; 2], mesh: &Mesh) -> [Vec<End>; 2] {
    let Route { partitioner, capacity } = route;
    let ends = mesh.connect(tasks, matches!(partitioner, Partitioner::Forward), *capacity);
    let ends = ends.into_iter().enumerate().map(|(index, Ends { outboxes, inputs, .. })| {
        let writer = RecordWriter::new(outboxes, partitioner.clone(), mesh.router.clone(), index);
        (Box::new(writer) as End, Box::new(inputs) as End)
    });
    <(_, _)>::from_iter(ends).into()
}

#[derive(Default)]
pub(super) struct JobGraph {
    pub(super) groups: Vec<Group>,
    edges: Vec<Edge>,
    pub(super) router: KeyRouter,
    /// Its one group is the threads of a parallel chain.
    pub(super) is_parallel: bool,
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
            connect: Box::new(move |tasks, mesh| connect(&route, tasks, mesh)),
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
        } else if self.is_parallel && self.groups.len() > 1 {
            return Err(JobError::ParallelAndWired);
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

    /// Makes new lanes between all the threads. It must have been [checked](Self::check).
    pub(super) fn wire(&self) -> Vec<Wiring> {
        let mesh = Arc::new(Mesh::new(self.router.clone(), self.longest_lane));
        let mut threads = Vec::new();
        for (group, Group { name, count, .. }) in self.groups.iter().enumerate() {
            let depth = self.depth_of(name);
            for share in (0..*count).filter_map(|index| Share::new(index, *count)) {
                let seat = Seat::new(name, group, share, threads.len(), depth);
                threads.push(Wiring::new(seat, Arc::clone(&mesh)));
            }
        }
        for (index, edge) in self.edges.iter().enumerate() {
            let groups = self.ends_of(edge).expect("the job was checked");
            let ends = (edge.connect)(groups.map(|group| self.groups[group].count), &mesh);
            for (group, ends) in groups.into_iter().zip(ends) {
                let tasks = threads.iter_mut().filter(|it| it.seat.group == group);
                tasks.zip(ends).for_each(|(it, end)| it.add(index, edge.name.clone(), end));
            }
        }
        threads
    }
}
