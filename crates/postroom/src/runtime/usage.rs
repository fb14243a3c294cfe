//! The ways in which a program can misuse a chain.

/// Each variant's message is its documentation too.
macro_rules! usage_errors {
    ($($name:ident $(($field:ty))? = $message:tt,)*) => {
        /// A mistake in the program, not in its data: running it again fails in the same way.
        ///
        /// It is the [cause](crate::TaskError::cause) of a `TaskError`.
        #[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
        #[non_exhaustive]
        pub enum UsageError {
            /// A setting is out of range, or does not go with another. The text says which.
            #[error("{0}")]
            Setting(&'static str),
            $(#[doc = $message] #[error($message)] $name $(($field))?,)*
        }
    };
}

usage_errors! {
    NameUsedTwice(String) = "the name `{0}` is used twice, but state is matched by name; give each \
        operator its own, and a source with `named`",
    PartialBroadcast(String) = "the exchange `{0}` brings each task only some of the updates of a \
        broadcast; give it `Route::broadcast`",
    BroadcastCycle(String) = "`{0}` must be read before another source that must be read before it, \
        since each is broadcast to the other's records; read one of them twice, under two names",
    QuietTable(String) = "`{0}` feeds a table, and cannot tell a quiet table from one whose updates are \
        delayed; give its `EventTime` an `idle_after`: how long records wait before they are joined with the \
        rows so far, or `Duration::MAX` if updates keep coming",
    UnknownSides(String) = "`{0}` goes idle by default, and may feed a table, since the join's sides do \
        not come straight from `connect`; put `connect` just before the join, or give the source's \
        `EventTime` an `idle_after`",
    DividedSides(String) = "several readers each connect their share of `{0}` to a table, whose updates \
        could make its records late once it is idle; use one reader, give each side an exchange of its own, or \
        set its `idle_after` to `Duration::MAX`",
    BroadcastNotEndless = "it gave so many updates that it was taken to be endless, and records were \
        read before its end; have its `Source::has_end` say that it has one, or collect an iterator first",
    SourceNotShared(usize) = "each of its {0} tasks would give every record, since nothing has asked \
        for its share of the input; read it in a group of one task, or give each task its own part by \
        `Wiring::share`",
    NotReadByWorker = "its chain does not start from the worker, so each thread would run all of it; \
        start it with `Worker::read`",
    SettingsOnParallelChain = "a parallel chain has no settings of its own; give `state_memory`, `key_groups`, `clock` \
        and `timeline` to its `Job`, and leave out `check_keys`",
    StreamLeftLoose = "a stream was keyed or branched, but leads to no sink; end it in one, or remove it",
    UnlikeWorkers = "its threads have built different chains; build the same one on each",
    KeyedAfterAsyncCall = "it follows an async call in a parallel task, whose saved records a \
        rescaling could not send to their keys; put an exchange between the two",
    OverflowFull(usize) = "{0} records were emitted to it while it could take none; have the operators \
        before it check `Context::has_room`, or raise `Stream::overflow_limit`",
    EmittedAfterFinish = "it emitted after it had finished; keep `finish` pending until all is out",
    TableNotLent = "a `KeyedTable` is not the one that its operator lent when it opened, so it cannot \
        be saved; keep one table, and return it from `Operator::keyed_table`",
    TimersNotFired = "it is ready although its table has timers due; return \
        `KeyedTable::fire_timers` from `poll_ready`",
    UnknownTimeZone(String) = "the time zone `{0}` is not known; give an IANA name such as \
        `Europe/Berlin`, and check that the system has a time zone database, often the package `tzdata`",
    WindowResultTwice = "a key has two results for one window, which would both be counted; give \
        `across_keys` only the on-time results of one stream of windows",
    WindowResultLate = "a result came after the watermark had closed its window; give `across_keys` only \
        the on-time results of windows in event time",
    NoTimestamp = "a record has no timestamp, but this step goes by event time; give its source \
        `EventTime::of`",
    LateForDuplicates = "a record came so late that it may repeat one which has been forgotten; \
        deduplicate within a longer time, or give its `EventTime` a `disorder`",
    BarrierWithOwnCheckpoints = "it takes its own checkpoints, but was given a barrier or notice; use \
        `Handle::checkpoint`, or `on_snapshot` instead of `checkpoints`",
    BarrierInJob = "it is in a job, but was sent a barrier; use `JobHandle::checkpoint`",
    SnapshotNotKept = "it was given a barrier, but no snapshot of it is kept, so its output could be \
        lost; use `on_snapshot`, or `checkpointed` on a driver",
    SuspendedWithoutCheckpoints = "it was suspended with no checkpoints, so its output was not \
        committed; use `finish`, or build the task with `checkpoints`",
    SinkInReplay = "a replay would write to the real output; put a `for_each` of another name in the \
        sink's place, after `without_state_of`",
    DriverHasNoSource = "it has no source to read; use `Driver::push`",
    DriverNotReady = "it was given input while it was not ready; check `Driver::is_ready`",
    DriverNotReadyToEnd = "its input was ended while it was not ready; check `Driver::is_ready`",
    DriverInSnapshot = "a snapshot was asked for during another; finish it with `poll_snapshot`",
    DriverClosed = "it has been closed; open a new driver",
}
