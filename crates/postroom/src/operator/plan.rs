//! What is known about a chain apart from its operators: names, settings and mistakes.

use std::any::{TypeId, type_name};

use postroom_mailbox::{BoxError, LaneControl};

use super::TaskError;

#[derive(Debug, Clone)]
pub(crate) struct StagePlan {
    pub(crate) name: String,
    /// Whether it is in snapshots, where its name must be unique.
    pub(crate) stateful: bool,
    pub(crate) former_names: Vec<String>,
    /// What calls to it are given.
    pub(super) target: TypeId,
    pub(super) type_name: &'static str,
}

impl StagePlan {
    /// A stage that runs the user's `Operator`, which calls reach as `Target`.
    pub(crate) fn stateful<Operator, Target: 'static>(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            stateful: true,
            former_names: Vec::new(),
            target: TypeId::of::<Target>(),
            type_name: type_name::<Operator>(),
        }
    }

    /// A stage of postroom's own, which cannot be called.
    pub(crate) fn built_in(name: impl Into<String>, stateful: bool) -> Self {
        Self { stateful, type_name: "a built-in operator", ..Self::stateful::<(), ()>(name) }
    }
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) task: String,
    /// Head first.
    pub(crate) stages: Vec<StagePlan>,
    /// Whether the head reads a source or inputs, instead of being pushed into.
    pub(crate) reads: bool,
    pub(crate) lanes: Vec<LaneControl>,
    /// Operators that are gone, and whose saved state may be dropped.
    pub(crate) removed: Vec<String>,
    pub(crate) overflow_limit: usize,
    /// The first mistake made in building, and its stage. Builders cannot fail, so `check` does.
    mistake: Option<(usize, &'static str)>,
}

impl Plan {
    pub(crate) fn new() -> Self {
        Self {
            task: "task".to_owned(),
            stages: Vec::new(),
            reads: false,
            lanes: Vec::new(),
            removed: Vec::new(),
            overflow_limit: 65_536,
            mistake: None,
        }
    }

    /// Adds a stage, and returns its index.
    pub(crate) fn add(&mut self, stage: StagePlan, check: Result<(), &'static str>) -> usize {
        let index = self.stages.len();
        self.stages.push(stage);
        self.mistake = self.mistake.or(check.err().map(|mistake| (index, mistake)));
        index
    }

    /// The plan of a chain that reads its own input, with that as its first stage.
    pub(crate) fn reading(lanes: Vec<LaneControl>, check: Result<(), &'static str>) -> Self {
        let mut plan = Self { reads: true, lanes, ..Self::new() };
        plan.add(StagePlan::built_in("source", true), check);
        plan
    }

    pub(crate) fn add_former_name(&mut self, name: &str) {
        if let Some(last) = self.stages.iter_mut().rfind(|stage| stage.stateful) {
            last.former_names.push(name.to_owned());
        }
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.stages.iter().map(|stage| stage.name.as_str()).collect()
    }

    pub(crate) fn check(&self) -> Result<(), TaskError> {
        if let Some((stage, mistake)) = self.mistake {
            return Err(self.error(Some(stage), mistake));
        }
        let mut taken = Vec::new();
        for (index, stage) in self.stages.iter().enumerate().filter(|(_, stage)| stage.stateful) {
            for name in stage.former_names.iter().chain([&stage.name]) {
                if taken.contains(&name) {
                    let mistake = format!(
                        "the name `{name}` is used twice, but state is matched by name; \
                         give each operator its own"
                    );
                    return Err(self.error(Some(index), mistake));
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
