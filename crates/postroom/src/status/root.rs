//! Follows a job's stalls across its exchanges, to the step or input that is their cause.
//!
//! An exchange is never the cause: it is full because of its receivers, and silent because of its senders.

use std::collections::BTreeSet;
use std::time::Duration;

use super::layout::{End, Graph, Layout, Place};
use super::names::Name;
use super::stall::{PATIENCE, holding, lag};
use super::table::quoted;
use super::{InputState, Stall, StallKind, Subject, TaskStatus};

impl Stall {
    /// Replaces each task's stall with its root. Returns the one that is least likely to follow from another.
    pub(crate) fn trace(tasks: &mut [TaskStatus], layouts: &[Layout]) -> Option<Self> {
        let graph = Graph { tasks, layouts };
        let search = |task| Search { graph, visited: BTreeSet::new() }.root_of(task);
        let (roots, laggard) = (Vec::from_iter((0..tasks.len()).map(search)), laggard(tasks));
        tasks.iter_mut().zip(roots).for_each(|(task, root)| task.stall = root);

        let stalls = tasks.iter().zip(layouts);
        let stalls = stalls.filter_map(|(task, it)| Some((it.depth, task.stall.as_ref()?)));
        // Backpressure spreads upstream, so its root is the deepest task. Other stalls spread down.
        let rank = |(depth, stall): &(usize, &Self)| {
            let is_backpressure = matches!(stall.kind, StallKind::Full | StallKind::Backlog);
            (stall.kind, if is_backpressure { usize::MAX - depth } else { *depth })
        };
        let stalls = laggard.iter().map(|it| (0, it)).chain(stalls);
        stalls.min_by_key(rank).map(|(_, stall)| stall.clone())
    }
}

/// The input that paused ones wait for. Its own task may have nothing that waits for it.
fn laggard(tasks: &[TaskStatus]) -> Option<Stall> {
    let inputs = || tasks.iter().flat_map(|task| holding(task).map(move |it| (task, it)));
    inputs().find(|(_, (_, it))| it.state == InputState::Paused)?;
    let (task, (index, input)) = inputs()
        .filter(|(_, (_, it))| it.is_aligned && it.state == InputState::Active)
        .min_by_key(|(_, (_, it))| lag(it))?;
    Stall::of(task, (StallKind::Watermark, Subject::Input(index), input.unchanged_for))
}

struct Search<'a> {
    graph: Graph<'a>,
    /// Tasks may wait for each other in a circle: one for room, and the other for its barrier.
    visited: BTreeSet<usize>,
}

impl Search<'_> {
    fn root_of(&mut self, task: usize) -> Option<Stall> {
        let (graph, status) = (self.graph, &self.graph.tasks[task]);
        let stall = status.stall.as_ref().filter(|_| self.visited.insert(task))?;
        let described = |phrase: String| Some(stall.renamed(status, Name::described(phrase)));
        match (stall.kind, stall.subject) {
            (StallKind::Watermark, Subject::Input(input)) => self.holder_behind(task, input),
            (StallKind::Watermark, _) => Some(self.idle_source(task, stall, None)),
            (_, Subject::Input(input)) => match graph.sender_of(task, input) {
                Some((sender, _)) => self
                    .blockage_of(sender)
                    .or_else(|| described(format!("task {}", quoted(&graph.tasks[sender].name)))),
                None => Some(stall.clone()),
            },
            (kind, Subject::Operator(stage)) => match graph.end_at((task, stage)) {
                Some(End::Sending) => {
                    let receivers = || graph.ends((task, stage), End::Receiving);
                    let waits = kind != StallKind::Call;
                    let root = receivers().filter(|_| waits).find_map(|it| self.blockage_of(it.0));
                    root.or_else(|| {
                        described(format!("the exchange to {}", self.group(receivers())))
                    })
                }
                Some(End::Receiving) => {
                    let senders = self.group(graph.ends((task, stage), End::Sending));
                    described(format!("the exchange from {senders}"))
                }
                None => Some(stall.clone()),
            },
            (_, Subject::Task) => Some(stall.clone()),
        }
    }

    /// The root of a stall that keeps a task from reading or sending, as one of the watermark does not.
    fn blockage_of(&mut self, task: usize) -> Option<Stall> {
        self.graph.tasks[task].stall.as_ref().filter(|it| it.kind != StallKind::Watermark)?;
        self.root_of(task)
    }

    /// The name of the tasks at one end of an exchange, without an index.
    fn group(&self, mut ends: impl Iterator<Item = Place>) -> String {
        let name = ends.next().map_or("", |(task, _)| &self.graph.tasks[task].name);
        quoted(name.strip_suffix("[0]").unwrap_or(name))
    }

    /// Why the watermark of an input stands still. There is no stall if a later one is on its way.
    fn holder_behind(&mut self, task: usize, index: usize) -> Option<Stall> {
        let (graph, input) = (self.graph, &self.graph.tasks[task].inputs[index]);
        let Some(place @ (sender, _)) = graph.sender_of(task, index) else {
            let finding = (StallKind::Watermark, Subject::Input(index), input.unchanged_for);
            return match input.state {
                InputState::Paused => laggard(graph.tasks),
                _ => Stall::of(&graph.tasks[task], finding),
            };
        };
        if let Some(root) = self.blockage_of(sender) {
            return Some(root);
        }
        let (status, feeds) = (&graph.tasks[sender], graph.feeds(place));
        match holding(status).filter(|(_, it)| feeds(it)).min_by_key(|(_, it)| lag(it)) {
            Some((holder, it)) if it.unchanged_for >= PATIENCE => {
                self.holder_behind(sender, holder)
            }
            _ if status.operators[place.1].watermark > input.watermark => None,
            _ => self.holding_operator(place, input.unchanged_for),
        }
    }

    /// The operator before `place` that has not passed on the watermark that it was given.
    fn holding_operator(&self, place @ (task, last): Place, lasted: Duration) -> Option<Stall> {
        let (status, stages) = (&self.graph.tasks[task], &self.graph.layouts[task].stages);
        let is_ahead =
            |it: usize| status.operators[it].watermark > status.operators[last].watermark;
        let behind = self.graph.upstream(place).into_iter().filter(|it| !is_ahead(*it));
        // A union that is behind one of its sides may only be waiting for the other.
        let (_, holder) = behind
            .flat_map(|it| stages[it].inputs.iter().map(move |input| (it, *input)))
            .filter(|(_, input)| is_ahead(*input) && !stages[*input].inputs.is_empty())
            // A `map` or its kin holds nothing back.
            .filter(|(_, input)| Name::of_operator(status, *input).given.is_some())
            .min_by_key(|(it, _)| stages[*it].inputs.len())?;
        Stall::of(status, (StallKind::Watermark, Subject::Operator(holder), lasted))
    }

    /// Moves a stall for idle input to a source that is idle, and that feeds the stage `last` if there is one.
    fn idle_source(&self, task: usize, stall: &Stall, last: Option<usize>) -> Stall {
        let status = &self.graph.tasks[task];
        let feeds = last.map(|stage| self.graph.feeds((task, stage)));
        let idle = status.inputs.iter().position(|input| {
            input.state == InputState::Idle && feeds.as_ref().is_none_or(|feeds| feeds(input))
        });
        match idle.and_then(|input| self.graph.sender_of(task, input)) {
            Some((sender, stage)) => self.idle_source(sender, stall, Some(stage)),
            None => {
                let culprit = idle.map(|input| status.inputs[input].name.clone());
                Stall { task: status.name.clone(), culprit, ..stall.clone() }
            }
        }
    }
}
