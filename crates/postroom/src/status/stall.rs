//! Says in a sentence why a task gets nowhere, as far as that task can tell.

use std::fmt;
use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::names::Name;
use super::table::{date, quoted};
use super::{InputState, InputStatus, Life, Stall, StallKind, Subject, TaskStatus};

/// A wait that is shorter than this is not reported as a stall.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// A stall's kind, subject and duration.
type Finding = (StallKind, Subject, Duration);

impl Stall {
    /// `call` is the stage that the task is stuck in, and how long its turn has lasted.
    pub(super) fn explain(status: &TaskStatus, call: Option<(usize, Duration)>) -> Option<Self> {
        let is_live = !matches!(status.life, Life::Ended | Life::Failed);
        let findings = [
            stuck(status, call),
            status.store_behind_for.map(|lasted| (StallKind::Store, Subject::Task, lasted)),
            blocked(status, StallKind::Full),
            blocked(status, StallKind::Finish),
            backlog(status),
            barrier(status),
            watermark(status),
        ];
        findings.into_iter().flatten().filter(|_| is_live).find_map(|it| Self::of(status, it))
    }

    pub(super) fn of(status: &TaskStatus, finding @ (_, subject, lasted): Finding) -> Option<Self> {
        let name = || match subject {
            Subject::Task => Name::described("the checkpoint store or a callback"),
            Subject::Operator(index) => Name::of_operator(status, index),
            Subject::Input(index) => Name::of_input(&status.inputs[index]),
        };
        (lasted >= PATIENCE).then(|| Self::worded(status, finding, name()))
    }

    /// The same stall of the same task, with another name for its subject.
    pub(super) fn renamed(&self, status: &TaskStatus, name: Name) -> Self {
        Self::worded(status, (self.kind, self.subject, self.lasted), name)
    }

    fn worded(status: &TaskStatus, finding @ (kind, subject, lasted): Finding, name: Name) -> Self {
        let explanation = sentence(status, finding, &name.phrase);
        Self { kind, task: status.name.clone(), culprit: name.given, lasted, explanation, subject }
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in task {}, {}", quoted(&self.task), self.explanation)
    }
}

fn sentence(status: &TaskStatus, (kind, subject, lasted): Finding, who: &str) -> String {
    let held = |watermark: Option<Timestamp>| match watermark {
        Some(time) => format!("{who} has held the watermark at {} for {lasted:.1?}", date(time)),
        None => format!("{who} has held the watermark back for {lasted:.1?}, having given none"),
    };
    match (kind, subject) {
        (StallKind::Call, _) => {
            format!("{who} has not returned from a call, in a turn that began {lasted:.1?} ago")
        }
        (StallKind::Store, _) => {
            format!(
                "no input has been read for {lasted:.1?}, because the checkpoint store is behind"
            )
        }
        (StallKind::Full, _) => {
            format!("{who} has had no room for {lasted:.1?}, so no input is read")
        }
        (StallKind::Finish, _) => {
            format!("{who} has had all its input, and has waited {lasted:.1?} to finish")
        }
        (StallKind::Backlog, _) => {
            format!("{who} has been working off a backlog for {lasted:.1?}, so no input is read")
        }
        (StallKind::Barrier, _) => {
            let id = status.barrier.as_ref().expect("the stall is that of a barrier").id;
            format!("the barrier of checkpoint {id} has waited {lasted:.1?} for {who}")
        }
        (StallKind::Watermark, Subject::Input(index)) => held(status.inputs[index].watermark),
        (StallKind::Watermark, Subject::Operator(_)) => {
            format!("{who} has held the watermark back for {lasted:.1?}, while its input moved on")
        }
        (StallKind::Watermark, Subject::Task) => format!(
            "all input is idle, so the watermark has stood for {lasted:.1?} with {} timers waiting for it",
            event_timers(status)
        ),
    }
}

fn stuck(status: &TaskStatus, call: Option<(usize, Duration)>) -> Option<Finding> {
    let (stage, lasted) = call?;
    let subject = status.operators.get(stage).map_or(Subject::Task, |_| Subject::Operator(stage));
    Some((StallKind::Call, subject, lasted))
}

/// Finds the last operator that has no room, or for `Finish` the last that does not finish. Earlier
/// operators are blocked only because of that one.
fn blocked(status: &TaskStatus, kind: StallKind) -> Option<Finding> {
    let is_finishing = kind == StallKind::Finish;
    let operators = status.operators.iter().enumerate().rev();
    operators
        .filter(|(_, it)| it.is_finishing == is_finishing)
        .find_map(|(index, it)| Some((kind, Subject::Operator(index), it.blocked_for?)))
}

/// Finds the first operator that gets on with its work. Those after it are busy with what it emits.
fn backlog(status: &TaskStatus) -> Option<Finding> {
    let (index, it) = status.operators.iter().enumerate().find(|(_, it)| {
        it.backlog_millis > 0 && it.blocked_for.is_none_or(|lasted| lasted < PATIENCE)
    })?;
    let lasted = Duration::from_millis(it.backlog_millis.into());
    Some((StallKind::Backlog, Subject::Operator(index), lasted))
}

fn barrier(status: &TaskStatus) -> Option<Finding> {
    let barrier = status.barrier.as_ref()?;
    let subject = match barrier.operator {
        Some(operator) => Subject::Operator(operator),
        None => Subject::Input(status.inputs.iter().position(|input| input.owes_barrier)?),
    };
    Some((StallKind::Barrier, subject, barrier.waited))
}

/// The least is the input that is furthest behind, and has been so for longest.
pub(super) fn lag(input: &InputStatus) -> impl Ord + use<> {
    (input.watermark, Duration::MAX - input.unchanged_for)
}

/// The inputs that the watermark cannot pass, with their indexes.
pub(super) fn holding(status: &TaskStatus) -> impl Iterator<Item = (usize, &InputStatus)> {
    let inputs = status.inputs.iter().enumerate();
    inputs.filter(|(_, it)| matches!(it.state, InputState::Active | InputState::Paused))
}

fn event_timers(status: &TaskStatus) -> usize {
    status.operators.iter().map(|operator| operator.event_timers).sum()
}

fn watermark(status: &TaskStatus) -> Option<Finding> {
    let has_timers = event_timers(status) > 0;
    let Some((index, holder)) = holding(status).min_by_key(|(_, it)| lag(it)) else {
        let lasted = status.inputs.iter().map(|input| input.unchanged_for).min()?;
        return has_timers.then_some((StallKind::Watermark, Subject::Task, lasted));
    };
    let is_behind = holding(status).any(|(_, other)| other.watermark > holder.watermark);
    // A paused input waits for a laggard in another task, which the job names.
    (holder.state != InputState::Paused && (is_behind || has_timers)).then_some((
        StallKind::Watermark,
        Subject::Input(index),
        holder.unchanged_for,
    ))
}
