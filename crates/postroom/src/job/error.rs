//! Why a job was refused, or lost a task.

/// Why a [`Job`](crate::Job) cannot run, when no operator or checkpoint is at fault. It is the
/// [cause](crate::TaskError::cause) of the job's error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// The job has no group of tasks.
    #[error("it has no tasks; add some with `Job::tasks`")]
    NoTasks,
    /// Tasks were added to a [parallel](crate::Job::parallel) chain.
    #[error(
        "a parallel chain is wired for you, and takes no other tasks; start from `Job::new` to wire by hand"
    )]
    ParallelAndWired,
    /// Two groups have this name.
    #[error("two groups of tasks are named `{0}`; give each its own name")]
    DuplicateGroup(String),
    /// A group, its number of tasks, and the number of key groups, which is the most it may have.
    #[error(
        "`{0}` has {1} tasks, but needs from 1 to as many as there are key groups, which is {2}; \
         change that number, or `Job::key_groups`"
    )]
    TaskCount(String, usize, usize),
    /// An exchange, and the group at one of its ends, which does not exist.
    #[error("the exchange `{0}` has a loose end; add tasks named `{1}`")]
    UnknownGroup(String, String),
    /// This forward exchange joins groups of different sizes.
    #[error(
        "the exchange `{0}` is forward, but its groups differ in size; make them equal, or use \
         `Route::round_robin`"
    )]
    UnevenForward(String),
    /// These exchanges form a cycle.
    #[error("barriers could never get round the cycle `{}`; remove an exchange", .0.join("`, `"))]
    Cycle(Vec<String>),
    /// The job has restarts but no checkpoints.
    #[error("it has nothing to restart from; give it `checkpoints` too")]
    NothingToRestartFrom,
    /// A task asked its [`Wiring`](crate::Wiring) for an end that it does not have.
    #[error(
        "it uses an end of an exchange twice, or one that is not its own; check the names given to \
         `Job::exchange`"
    )]
    WrongEnd,
    /// A task did not use its end of this exchange.
    #[error(
        "its end of the exchange `{0}` is loose; read it with `Wiring::input`, or `send_to` its \
         `Wiring::output`"
    )]
    UnusedEnd(String),
    /// These two tasks of one group have different operators.
    #[error("`{0}` and `{1}` have different operators; build a group's tasks alike")]
    UnlikeTasks(String, String),
    /// An operator's name, and two tasks of different groups that both use it.
    #[error(
        "the name `{0}` is used in both `{1}` and `{2}`, but state is matched by name; give each \
         operator its own, and a source with `named`"
    )]
    DuplicateOperator(String, String, String),
    /// A task's thread could not be started.
    #[error("cannot start its thread ({0}); run fewer tasks")]
    NoThread(std::io::Error),
    /// A task's thread panicked outside any operator.
    #[error("its thread panicked outside any operator")]
    ThreadPanicked,
}
