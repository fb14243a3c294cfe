//! Says in a sentence why a task gets nowhere.

use std::fmt;
use std::time::Duration;

use super::table::{date, quoted};
use super::{InputState, InputStatus, Life, Stall, StallKind, TaskStatus};

/// A wait that is shorter than this is not reported as a stall.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// A stall's kind, culprit, duration and explanation.
type Finding<'a> = (StallKind, Option<&'a str>, Duration, String);

impl Stall {
    /// `call` is the stage that the task is stuck in, and how long its turn has lasted.
    pub(super) fn explain(status: &TaskStatus, call: Option<(usize, Duration)>) -> Option<Self> {
        let is_live = !matches!(status.life, Life::Ended | Life::Failed);
        let findings = [
            stuck(status, call),
            store(status),
            blocked(status, StallKind::Full),
            blocked(status, StallKind::Finish),
            barrier(status),
            watermark(status),
        ];
        findings.into_iter().flatten().filter(|_| is_live).find_map(|it| Self::of(status, it))
    }

    fn of(status: &TaskStatus, (kind, culprit, lasted, explanation): Finding<'_>) -> Option<Self> {
        (lasted >= PATIENCE).then(|| Self {
            kind,
            task: status.name.clone(),
            culprit: culprit.map(str::to_owned),
            lasted,
            explanation,
        })
    }

    /// The stall that is least likely to follow from another. `depth` says how many exchanges lie
    /// before a task.
    pub(crate) fn root_of(tasks: &[TaskStatus], depth: impl Fn(usize) -> usize) -> Option<Self> {
        let inputs = || tasks.iter().flat_map(|task| task.inputs.iter().map(move |it| (task, it)));
        let paused = inputs()
            .filter(|(_, it)| it.state == InputState::Paused)
            .map(|(_, it)| it.watermark)
            .min();
        // The laggard's own task may have nothing that waits for it.
        let laggard = inputs()
            .filter(|(_, it)| paused.is_some() && it.is_aligned && it.state == InputState::Active)
            .min_by_key(|(_, it)| lag(it))
            .and_then(|(task, it)| Self::of(task, held_by(it)));
        // What follows a paused input stands still because of the laggard.
        let is_cause = |task: &TaskStatus, stall: &Self| {
            let is_ahead = |it: &InputStatus| paused.is_some_and(|paused| it.watermark >= paused);
            stall.kind != StallKind::Watermark || !holder(task).is_some_and(is_ahead)
        };
        let stalls = tasks.iter().enumerate().filter_map(|(index, task)| {
            Some((depth(index), task.stall.as_ref().filter(|it| is_cause(task, it))?))
        });
        let stalls = laggard.iter().map(|it| (0, it)).chain(stalls);
        // Backpressure spreads upstream, so its root is the deepest task. Other stalls spread down.
        let rank = |(depth, stall): &(usize, &Self)| {
            (stall.kind, if stall.kind == StallKind::Full { usize::MAX - depth } else { *depth })
        };
        stalls.min_by_key(rank).map(|(_, stall)| stall.clone())
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in task {}, {}", quoted(&self.task), self.explanation)
    }
}

fn stuck(status: &TaskStatus, call: Option<(usize, Duration)>) -> Option<Finding<'_>> {
    let (stage, lasted) = call?;
    let culprit = status.operators.get(stage).map(|operator| operator.name.as_str());
    let who = culprit.map_or("the checkpoint store or a callback".to_owned(), quoted);
    let text = format!("{who} has not returned from a call, in a turn that began {lasted:.1?} ago");
    Some((StallKind::Call, culprit, lasted, text))
}

fn store(status: &TaskStatus) -> Option<Finding<'_>> {
    let lasted = status.store_behind_for?;
    let text =
        format!("no input has been read for {lasted:.1?}, because the checkpoint store is behind");
    Some((StallKind::Store, None, lasted, text))
}

/// Finds the last operator that has no room, or for `Finish` the last that does not finish. Earlier
/// operators are blocked only because of that one.
fn blocked(status: &TaskStatus, kind: StallKind) -> Option<Finding<'_>> {
    let is_finishing = kind == StallKind::Finish;
    let mut operators = status.operators.iter().rev().filter(|it| it.is_finishing == is_finishing);
    let (name, lasted) = operators.find_map(|it| Some((&*it.name, it.blocked_for?)))?;
    let text = if is_finishing {
        format!("has had all its input, and has waited {lasted:.1?} to finish")
    } else {
        format!("has had no room for {lasted:.1?}, so no input is read")
    };
    Some((kind, Some(name), lasted, format!("{} {text}", quoted(name))))
}

fn barrier(status: &TaskStatus) -> Option<Finding<'_>> {
    let barrier = status.barrier.as_ref()?;
    let (what, culprit) = match barrier.operator {
        Some(operator) => ("", &*status.operators.get(operator)?.name),
        None => ("input ", &*status.inputs.iter().find(|input| input.owes_barrier)?.name),
    };
    let (id, lasted) = (barrier.id, barrier.waited);
    let text = format!(
        "the barrier of checkpoint {id} has waited {lasted:.1?} for {what}{}",
        quoted(culprit)
    );
    Some((StallKind::Barrier, Some(culprit), lasted, text))
}

/// The least is the input that is furthest behind, and has been so for longest.
fn lag(input: &InputStatus) -> impl Ord + use<> {
    (input.watermark, Duration::MAX - input.unchanged_for)
}

fn holding(status: &TaskStatus) -> impl Iterator<Item = &InputStatus> {
    status.inputs.iter().filter(|it| matches!(it.state, InputState::Active | InputState::Paused))
}

fn holder(status: &TaskStatus) -> Option<&InputStatus> {
    holding(status).min_by_key(|it| lag(it))
}

fn watermark(status: &TaskStatus) -> Option<Finding<'_>> {
    let timers: usize = status.operators.iter().map(|operator| operator.event_timers).sum();
    let Some(holder) = holder(status) else {
        let lasted =
            status.inputs.iter().map(|input| input.unchanged_for).min().filter(|_| timers > 0)?;
        let text = format!(
            "all input is idle, so the watermark has stood for {lasted:.1?} with {timers} timers waiting for it"
        );
        return Some((StallKind::Watermark, None, lasted, text));
    };
    let is_behind = holding(status).any(|other| other.watermark > holder.watermark);
    // A paused input waits for a laggard in another task, which the job names.
    (holder.state != InputState::Paused && (is_behind || timers > 0)).then(|| held_by(holder))
}

fn held_by(holder: &InputStatus) -> Finding<'_> {
    let (name, lasted) = (quoted(&holder.name), holder.unchanged_for);
    let text = match holder.watermark {
        Some(time) => {
            format!("input {name} has held the watermark at {} for {lasted:.1?}", date(time))
        }
        None => {
            format!("input {name} has held the watermark back for {lasted:.1?}, having given none")
        }
    };
    (StallKind::Watermark, Some(&*holder.name), lasted, text)
}
