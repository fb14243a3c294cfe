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
        let (kind, culprit, lasted, explanation) =
            findings.into_iter().flatten().find(|it| is_live && it.2 >= PATIENCE)?;
        Some(Self {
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
        let stalls = tasks
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((depth(index), it.stall.as_ref()?)));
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

fn watermark(status: &TaskStatus) -> Option<Finding<'_>> {
    let timers: usize = status.operators.iter().map(|operator| operator.event_timers).sum();
    let having =
        |state| status.inputs.iter().filter(move |input: &&InputStatus| input.state == state);
    let Some(holder) = having(InputState::Active)
        .min_by_key(|it| (it.watermark, Duration::MAX - it.unchanged_for))
    else {
        let lasted =
            status.inputs.iter().map(|input| input.unchanged_for).min().filter(|_| timers > 0)?;
        let text = format!(
            "all input is idle, so the watermark has stood for {lasted:.1?} with {timers} timers waiting for it"
        );
        return Some((StallKind::Watermark, None, lasted, text));
    };
    let is_behind = having(InputState::Active).any(|other| other.watermark > holder.watermark);
    let (name, lasted) = (quoted(&holder.name), holder.unchanged_for);
    let text = match holder.watermark {
        Some(time) => {
            format!("input {name} has held the watermark at {} for {lasted:.1?}", date(time))
        }
        None => {
            format!("input {name} has held the watermark back for {lasted:.1?}, having given none")
        }
    };
    (is_behind || timers > 0).then_some((StallKind::Watermark, Some(&*holder.name), lasted, text))
}
