//! Runs a pipeline as a command-line program.

use std::cell::Cell;
use std::convert::Infallible;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use clap::{CommandFactory, FromArgMatches};
use indicatif::ProgressBar;
use postroom::{
    BoxError, Chain, Handle, Operator, Outcome, Pipeline, Report, Source, Task, TaskError,
};
use postroom_io::{CsvSource, Progress};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::args::{Args, Query};
use crate::count::Count;
use crate::paced::Paced;
use crate::print::Print;
use crate::progress;
use crate::signals::Signals;

/// How often signals and progress are looked at.
const TICK: Duration = Duration::from_millis(20);

/// One run of an example: its arguments, its progress bar, and what it says at the end.
#[derive(Debug)]
pub struct Program {
    name: &'static str,
    args: Args,
    bar: ProgressBar,
    input: Option<Progress>,
    records_this_run: Rc<Cell<u64>>,
    windows: Arc<AtomicU64>,
}

impl Program {
    /// Parses the command line, calls `run`, and prints its error if it has one.
    pub fn main(
        name: &'static str,
        about: &'static str,
        run: impl FnOnce(Self) -> Result<(), BoxError>,
    ) -> ExitCode {
        let matches = Args::command().name(name).about(about).get_matches();
        let program = Self {
            name,
            args: Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()),
            bar: progress::bar(),
            input: None,
            records_this_run: Rc::default(),
            windows: Arc::default(),
        };
        let Err(error) = run(program) else { return ExitCode::SUCCESS };
        let cause = error.downcast_ref().map_or(&*error, TaskError::cause);
        // A reader such as `head` closes the pipe once it has seen enough.
        if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {cause}");
        ExitCode::FAILURE
    }

    /// The rows of the input files, no faster than `--rate`.
    ///
    /// # Errors
    /// If a file cannot be opened.
    pub fn input<T: DeserializeOwned + 'static>(
        &mut self,
    ) -> Result<impl Source<Out = T> + use<T>, BoxError> {
        let rows = CsvSource::open_all(&self.args.files)?;
        self.input = Some(rows.progress());
        Ok(Paced::new(rows, self.args.rate, Rc::clone(&self.records_this_run)))
    }

    /// The choice of `--query`.
    pub fn query(&self) -> Query {
        self.args.query
    }

    /// The folder given with `--out`.
    pub fn out(&self) -> Option<&Path> {
        self.args.out.as_deref()
    }

    /// Counts the windows that pass through it, for the progress bar and the summary.
    pub fn counter<T: 'static>(&self) -> impl Operator<In = T, Out = T> + use<T> {
        Count::new(Arc::clone(&self.windows))
    }

    /// A sink that prints CSV under this header.
    pub fn printer<T: Serialize + 'static>(
        &self,
        header: &'static str,
    ) -> impl Operator<In = T, Out = Infallible> + use<T> {
        Print::new(header, &self.bar)
    }

    /// Runs a pipeline, with `--checkpoints` if given, until it finishes or a signal suspends it.
    ///
    /// # Errors
    /// If the task fails, or is stopped with no checkpoint to continue from.
    pub fn run(
        &self,
        mut pipeline: Pipeline<impl Chain<Infallible, In = Infallible>>,
    ) -> Result<(), BoxError> {
        let (started, signals) = (Instant::now(), Signals::catch()?);
        if let Some(checkpoints) = self.args.checkpoints() {
            pipeline = pipeline.checkpoints(checkpoints);
            if self.out().is_none() {
                let note = "printed rows can repeat after a crash; --out DIR writes each once";
                writeln!(io::stderr(), "note: {note}")?;
            }
            if self.input.as_ref().is_some_and(|input| input.bytes_total().is_none()) {
                let note = "a pipe cannot replay; a restart counts all that it is sent as new rows";
                writeln!(io::stderr(), "note: {note}")?;
            }
        }
        let report = self.watch(pipeline.name(self.name).build()?, &signals)?;
        self.summarise(&report, started.elapsed())
    }

    /// Runs the task on this thread, while another minds signals and the progress bar.
    fn watch(&self, task: Task, signals: &Signals) -> Result<Report, TaskError> {
        let (Self { bar, input, windows, .. }, handle) = (self, task.handle());
        let stop = if self.args.checkpoints().is_some() { Handle::suspend } else { Handle::cancel };
        thread::scope(|scope| {
            scope.spawn(|| {
                while handle.exit().wait_timeout(TICK).is_err() {
                    if signals.take_request() {
                        stop(&handle);
                    }
                    if let Some(input) = input {
                        progress::show(bar, input, windows.load(Relaxed));
                    }
                }
                bar.finish_and_clear();
            });
            task.run()
        })
    }

    fn summarise(&self, report: &Report, elapsed: Duration) -> Result<(), BoxError> {
        let (records, late) = (report.records(), report.late_records());
        let windows = self.windows.load(Relaxed);
        let speed = self.records_this_run.get() as f64 / elapsed.as_secs_f64();
        let mut stderr = io::stderr();
        writeln!(
            stderr,
            "{records} records, {windows} windows, {late} late, {speed:.0} records/s"
        )?;

        match (report.outcome(), &self.args.checkpoints) {
            (Outcome::Finished, _) => Ok(()),
            (_, Some(dir)) => Ok(writeln!(
                stderr,
                "suspended with a checkpoint in {}; run the same command to continue",
                dir.display()
            )?),
            (_, None) => {
                Err("stopped early; a run can continue only with --checkpoints DIR".into())
            }
        }
    }
}
