//! An output folder and a checkpoint folder, and the processes that use them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::support::{Flink, SCRATCH, flights};

/// Contents by name.
pub(crate) type Files = BTreeMap<String, String>;

pub(crate) struct Job {
    dir: TempDir,
    pub(crate) flink: Flink,
    pub(crate) checkpoints: String,
    variables: Vec<(&'static str, String)>,
}

impl Job {
    pub(crate) fn new(flink: Flink) -> Self {
        let dir = TempDir::new_in(SCRATCH).unwrap();
        Self { dir, flink, checkpoints: "checkpoints".to_owned(), variables: Vec::new() }
    }

    /// Keeps its checkpoints on the server that `.ci/with-s3` has started.
    pub(crate) fn in_s3(flink: Flink) -> Self {
        let setting = |name| {
            env::var(format!("POSTROOM_S3_{name}")).expect("run this test through .ci/with-s3")
        };
        let job = Self::new(flink);
        let path = job.dir.path().file_name().unwrap().display();
        let checkpoints = format!("s3://{}/flights{path}", setting("BUCKET"));
        let variables = vec![
            ("AWS_ENDPOINT", format!("http://{}", setting("ADDRESS"))),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
            ("AWS_ACCESS_KEY_ID", setting("KEY")),
            ("AWS_SECRET_ACCESS_KEY", setting("SECRET")),
        ];
        Self { checkpoints, variables, ..job }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The program in the job's folder, with `args` split at spaces.
    pub(crate) fn command(&self, input: &Path, args: &str) -> Command {
        self.command_of(flights(), input, args)
    }

    /// Like [`command`](Self::command), for another program.
    pub(crate) fn command_of(&self, mut command: Command, input: &Path, args: &str) -> Command {
        command.current_dir(&self.dir).arg(input).args(args.split_whitespace());
        if !self.variables.is_empty() {
            // The caller's own settings could lead to a real bucket.
            command.env_clear().envs(self.variables.clone());
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts a run with output and checkpoints.
    pub(crate) fn start(&self, args: &str) -> Process {
        let args =
            format!("--out out --checkpoints {} {} {args}", self.checkpoints, self.flink.args);
        Process::spawn(&mut self.command(&self.flink.input, &args))
    }

    /// Starts a run that would take a minute, and waits until it has committed something.
    pub(crate) fn start_slowly(&self) -> Process {
        let before = self.committed().len();
        let process = self.start("--checkpoint-every 50ms --rate 100");
        wait_until("a commit", || self.committed().len() > before);
        process
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(self.path("out")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
    }

    pub(crate) fn committed(&self) -> Files {
        let read = |name| (fs::read_to_string(self.path("out").join(&name)).unwrap(), name);
        let files = self.names().filter(|name| name.ends_with(".csv")).map(read);
        files.map(|(text, name)| (name, text)).collect()
    }

    pub(crate) fn unfinished(&self) -> Vec<String> {
        self.names().filter(|name| name.starts_with('.')).collect()
    }

    /// Checks that a run has left exactly Flink's results.
    #[track_caller]
    pub(crate) fn assert_finished(&self, output: &Output) {
        self.flink.assert_counts(output);
        self.flink.assert_rows(rows(&self.committed(), &self.flink));
        assert_eq!(self.unfinished(), [""; 0]);
        assert_eq!(output.stdout, b"");
    }
}

/// The rows of some files, each of which must have a header and at least one.
pub(crate) fn rows<'a>(files: &'a Files, flink: &Flink) -> impl Iterator<Item = &'a str> {
    files.iter().flat_map(|(name, text)| {
        let rows = text.strip_prefix(flink.header).filter(|rows| rows.ends_with('\n'));
        rows.unwrap_or_else(|| panic!("{name} holds {text:?}")).lines()
    })
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A process that does not outlive its test.
pub(crate) struct Process(Option<Child>);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub(crate) fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap()
    }

    /// Sends SIGKILL, unless it has exited already.
    pub(crate) fn kill(mut self) -> Output {
        self.child().kill().unwrap();
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            drop(child.kill().and_then(|()| child.wait()));
        }
    }
}
