//! How a job's tasks are joined, so that a stall can be followed from one to the next.

use std::collections::BTreeSet;

use super::{InputStatus, TaskStatus};

/// What a job knows of a task that its status does not say.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    /// The most exchanges that a record crosses to reach it.
    pub(crate) depth: usize,
    /// One for each of its operators.
    pub(crate) stages: Vec<StageLayout>,
}

#[derive(Debug, Clone)]
pub(crate) struct StageLayout {
    /// The stages that emit to it.
    pub(crate) inputs: Vec<usize>,
    pub(crate) end: Option<End>,
}

/// One end of an exchange. The stages at both have the exchange's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Sending,
    Receiving,
}

/// A task's index in its job, and a stage's in that task.
pub(super) type Place = (usize, usize);

/// The statuses of a job's tasks, and their layouts.
#[derive(Clone, Copy)]
pub(super) struct Graph<'a> {
    pub(super) tasks: &'a [TaskStatus],
    pub(super) layouts: &'a [Layout],
}

impl<'a> Graph<'a> {
    pub(super) fn end_at(self, (task, stage): Place) -> Option<End> {
        self.layouts[task].stages[stage].end
    }

    /// All the ends of one kind of the exchange that has an end at `place`, in the order of its lanes.
    pub(super) fn ends(self, place: Place, end: End) -> impl Iterator<Item = Place> + use<'a> {
        let name = move |(task, stage): Place| &self.tasks[task].operators[stage].name;
        let tasks = self.layouts.iter().enumerate();
        tasks
            .flat_map(|(task, it)| (0..it.stages.len()).map(move |stage| (task, stage)))
            .filter(move |it| self.end_at(*it) == Some(end) && name(*it) == name(place))
    }

    /// The stage that reads an input.
    fn head_of(self, task: usize, input: &InputStatus) -> Option<usize> {
        let mut stages = self.tasks[task].operators.iter().zip(&self.layouts[task].stages);
        stages.position(|(operator, stage)| {
            let rest = input.name.strip_prefix(&operator.name);
            stage.inputs.is_empty() && rest.is_some_and(|it| it.is_empty() || it.starts_with('['))
        })
    }

    /// The stage that sends into an input, if that is a lane of an exchange.
    pub(super) fn sender_of(self, task: usize, input: usize) -> Option<Place> {
        let inputs = &self.tasks[task].inputs;
        let head = self.head_of(task, &inputs[input])?;
        self.end_at((task, head))?;
        let lanes =
            || (0..inputs.len()).filter(|it| self.head_of(task, &inputs[*it]) == Some(head));
        let senders = Vec::from_iter(self.ends((task, head), End::Sending));
        let index = if lanes().count() == senders.len() {
            lanes().position(|lane| lane == input)
        } else {
            // A forward exchange joins the tasks that have the same index.
            self.ends((task, head), End::Receiving).position(|it| it.0 == task)
        };
        senders.get(index?).copied()
    }

    /// A stage, and all those of its task that feed it.
    pub(super) fn upstream(self, (task, stage): Place) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([stage]);
        for (index, it) in self.layouts[task].stages.iter().enumerate().rev() {
            if found.contains(&index) {
                found.extend(&it.inputs);
            }
        }
        found
    }

    /// Whether an input of a stage's task reaches that stage.
    pub(super) fn feeds(self, place: Place) -> impl Fn(&InputStatus) -> bool + use<'a> {
        let upstream = self.upstream(place);
        move |input| self.head_of(place.0, input).is_some_and(|head| upstream.contains(&head))
    }
}
