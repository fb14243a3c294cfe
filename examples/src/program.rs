//! Runs a job or a process of a cluster as a command-line program.

use std::convert::Infallible;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use postroom::{
    BoxError, Boxed, Chain, Checkpoints, Job, Outcome, Pipeline, Reply, ReplyError, Report, Source,
    Stream, TaskError,
};
use postroom_io::{FileSink, Progress};
use postroom_timely::{Cluster, ClusterError, Dataflow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::args::{Args, QueryName};
use crate::count::Count;
use crate::paced::Paced;
use crate::print::Print;
use crate::progress;
use crate::signals::Signals;

/// How often signals and progress are looked at.
const TICK: Duration = Duration::from_millis(20);

/// One run of an example: its arguments, its progress bar, and what it says at the end. Clones share
/// all that.
#[derive(Debug, Clone)]
pub struct Program {
    args: Arc<Args>,
    started: Instant,
    bar: ProgressBar,
    /// That of the input which was opened last.
    input: Arc<Mutex<Option<Progress>>>,
    records_this_run: Arc<AtomicU64>,
    windows: Arc<AtomicU64>,
}

impl Program {
    /// Calls `run`, and prints its error if it has one.
    pub fn main(args: Args, run: impl FnOnce(&Self) -> Result<(), BoxError>) -> ExitCode {
        let program = &Self {
            args: Arc::new(args),
            started: Instant::now(),
            bar: progress::bar(),
            input: Arc::default(),
            records_this_run: Arc::default(),
            windows: Arc::default(),
        };
        let Err(error) = run(program) else { return ExitCode::SUCCESS };
        let cause = match error.downcast_ref() {
            Some(ClusterError::Failed { cause, .. }) if cause.is::<TaskError>() => cause,
            _ => &error,
        };
        let cause = cause.downcast_ref().map_or(&**cause, TaskError::cause);
        // A reader such as `head` closes the pipe once it has seen enough.
        if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {cause}");
        ExitCode::FAILURE
    }

    /// The rows of the input files, no faster than `--rate`. One thread reads them all, so that which
    /// flights are late does not depend on timing.
    ///
    /// # Errors
    /// If a file cannot be opened.
    pub fn input<T: DeserializeOwned + 'static>(
        &self,
    ) -> Result<impl Source<Out = T> + use<T>, BoxError> {
        let rows = self.args.reading.open(&self.args.files)?;
        let progress = rows.progress();
        *self.input.lock().expect("nothing panics under it") = Some(progress.clone());
        if self.args.checkpoints.is_some() && progress.bytes_total().is_none() {
            note("a pipe cannot replay; a restart counts all that it is sent as new rows")?;
        }
        Ok(Paced::new(rows, self.args.rate, Arc::clone(&self.records_this_run)))
    }

    /// The choice of `--query`.
    pub fn query(&self) -> QueryName {
        self.args.query
    }

    /// Counts the results, and writes them to `--out` or else prints them under `header`.
    pub fn output<T: Serialize + 'static, C: Chain<T>, M>(
        &self,
        results: Stream<T, C, M>,
        header: &'static str,
    ) -> Pipeline<Boxed<Infallible, C::In>> {
        let results = results.process("count", Count::new(Arc::clone(&self.windows)));
        match &self.args.out {
            Some(dir) => results.sink("files", FileSink::csv(dir).roll_on_checkpoint()).boxed(),
            None => results.sink("print", Print::new(header, &self.bar)).boxed(),
        }
    }

    fn checkpoints(&self) -> io::Result<Option<Checkpoints>> {
        if self.args.checkpoints.is_some() && self.args.out.is_none() {
            note("printed rows can repeat after a crash; --out DIR writes each once")?;
        }
        Ok(self.args.checkpoints())
    }

    /// Runs a job, with `--checkpoints` if given, until it finishes or a signal suspends it.
    ///
    /// # Errors
    /// If it fails, or is stopped with no checkpoint to continue from.
    pub fn run_job(&self, mut job: Job) -> Result<(), BoxError> {
        let signals = Signals::catch()?;
        self.checkpoints()?.into_iter().for_each(|it| _ = job.checkpoints(it));
        let job = job.start()?;
        self.watch(
            job.exit(),
            |suspend| if suspend { job.suspend() } else { job.cancel() },
            &signals,
        );
        self.summarise(&job.join()?)
    }

    /// Like [`run_job`](Self::run_job), as one process of a cluster. A signal to any of them stops them all.
    ///
    /// # Errors
    /// As there, and if a process is missing, or lost for good.
    pub fn run_cluster<T: Serialize + DeserializeOwned + 'static>(
        &self,
        cluster: Cluster,
        mut dataflow: Dataflow<T>,
    ) -> Result<(), BoxError> {
        let (signals, args) = (Signals::catch()?, Arc::clone(&self.args));
        if self.checkpoints()?.is_some() {
            dataflow =
                dataflow.checkpoints(move || args.checkpoints().expect("it had some just now"));
        }
        let windows = Arc::clone(&self.windows);
        let dataflow = dataflow.on_rejoin(move |loss| {
            // The restore counts them again.
            windows.store(0, Relaxed);
            drop(note(&format!("{loss}; waiting for every process to rejoin")));
        });
        let (stopper, (running, exit)) = (dataflow.stopper(), postroom_mailbox::reply::<()>());
        let report = thread::scope(|scope| {
            scope.spawn(|| self.watch(exit, |_| stopper.stop(), &signals));
            let _until_it_returns = running;
            cluster.run(dataflow)
        });
        self.summarise(&report?)
    }

    /// Minds signals and the progress bar until `exit`. `stop` is told whether to suspend.
    fn watch<T>(&self, mut exit: Reply<T>, stop: impl Fn(bool), signals: &Signals) {
        while exit.wait_timeout(TICK).is_err_and(|error| error == ReplyError::TimedOut) {
            if signals.take_request() {
                stop(self.args.checkpoints.is_some());
            }
            if let Some(input) = &*self.input.lock().expect("nothing panics under it") {
                progress::show(&self.bar, input, self.windows.load(Relaxed));
            }
        }
        self.bar.finish_and_clear();
    }

    fn summarise(&self, report: &Report) -> Result<(), BoxError> {
        let (records, late) = (report.records(), report.late_records());
        let windows = self.windows.load(Relaxed);
        let speed =
            self.records_this_run.load(Relaxed) as f64 / self.started.elapsed().as_secs_f64();
        let mut stderr = io::stderr();
        writeln!(
            stderr,
            "{records} records, {windows} windows, {late} late, {speed:.0} records/s"
        )?;

        match (report.outcome(), &self.args.checkpoints) {
            (Outcome::Finished, _) => Ok(()),
            (_, Some(place)) => Ok(writeln!(
                stderr,
                "suspended with a checkpoint in {place}; run the same command to continue"
            )?),
            (_, None) => {
                Err("stopped early; a run can continue only with --checkpoints DIR".into())
            }
        }
    }
}

fn note(text: &str) -> io::Result<()> {
    writeln!(io::stderr(), "note: {text}")
}
