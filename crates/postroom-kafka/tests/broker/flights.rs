//! The example over a year of flights, through kills, freezes and broker restarts.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const FLIGHTS: &str = "examples/data/departures-2013.csv.gz";
/// Short, so that a frozen copy soon loses its partitions.
const SESSION: Duration = Duration::from_secs(3);

struct Job {
    space: Space,
    dir: tempfile::TempDir,
}

/// A process, which ends with the test.
struct Copy(Child);

impl Copy {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    #[track_caller]
    fn has_ended(&mut self) -> bool {
        let Some(status) = self.0.try_wait().unwrap() else { return false };
        let mut errors = String::new();
        self.0.stderr.as_mut().unwrap().read_to_string(&mut errors).unwrap();
        assert!(status.success(), "{errors}");
        true
    }

    #[track_caller]
    fn finish(mut self) {
        wait_until("the program ends", || self.has_ended());
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Job {
    fn load(space: Space) -> Self {
        let job = Self { space, dir: tempfile::tempdir().unwrap() };
        job.program(&["load", &format!("{ROOT}/{FLIGHTS}"), "--topic", &job.topic("flights")])
            .finish();
        job
    }

    fn topic(&self, name: &str) -> String {
        format!("{}-{name}", self.space.id)
    }

    fn program(&self, args: &[&str]) -> Copy {
        let examples =
            std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples");
        let mut command = Command::new(examples.join("kafka_flights"));
        command
            .args(args)
            .args(["--brokers", &self.space.address])
            .env("RUST_LOG", "error")
            .stderr(Stdio::piped());
        Copy(command.spawn().expect("the example has been built"))
    }

    fn run(&self, options: &str) -> Copy {
        let (from, to, dir) =
            (self.topic("flights"), self.topic("hours"), self.dir.path().to_str().unwrap());
        let args = ["run", "--from", &from, "--to", &to, "--checkpoints", dir, "--until-end"];
        self.program(&[&args[..], &Vec::from_iter(options.split_whitespace())].concat())
    }

    fn join(&self, options: &str) -> Copy {
        let (group, session) = (&self.space.id, SESSION.as_millis());
        self.run(&format!(
            "--group {group} --interval 300 --set session.timeout.ms={session} {options}"
        ))
    }

    /// How many transactions have been committed.
    fn commits(&self, application: &str) -> usize {
        let ledger = format!("{application}-postroom-commits");
        self.space.kafka().create_topic(&ledger, 1).unwrap();
        self.space.read(&ledger).iter().filter(|it| !it.contains(' ')).count()
    }

    fn wait_for_progress(&self) {
        let before = self.commits(&self.space.id);
        wait_until("more is committed", || self.commits(&self.space.id) > before + 6);
    }

    /// Reads the results with Kafka's own console consumer.
    fn check(&self) {
        let mut totals = BTreeMap::<_, (u64, i64)>::new();
        let file =
            flate2::read::GzDecoder::new(std::fs::File::open(format!("{ROOT}/{FLIGHTS}")).unwrap());
        for row in csv::Reader::from_reader(file).records().map(Result::unwrap) {
            let total = totals.entry(format!("{}:00:00Z,{}", &row[0][..13], &row[5])).or_default();
            *total = (total.0 + 1, total.1 + row[6].parse::<i64>().unwrap());
        }
        let expected = sorted(
            totals.iter().map(|(hour, (flights, delay))| format!("{hour},{flights},{delay}")),
        );
        let topic = self.topic("hours");
        self.space.assert_has(&topic, &expected);
        let count = expected.len().to_string();
        let rows = script(&[
            "consume",
            "--topic",
            &topic,
            "--from-beginning",
            "--isolation-level",
            "read_committed",
            "--max-messages",
            &count,
        ]);
        assert!(sorted(rows.lines()) == expected);
    }
}

#[test]
#[ignore = "needs a broker"]
fn one_process_writes_each_row_once_through_200_kills() {
    let (job, mut random) = (Job::load(Space::new()), fastrand::Rng::with_seed(16));
    let (options, mut kills) = (format!("--application {} --interval 20", job.space.id), 0_u64);
    // However slow the machine is, many of the kills come while output is being written.
    while kills < 200 || job.commits(&job.space.id) < 100 {
        let mut copy = job.run(&format!("{options} --rate 3000"));
        sleep(Duration::from_millis(random.u64(0..700 + kills.saturating_sub(200) * 10)));
        assert!(!copy.has_ended(), "it was done after {kills} kills");
        kills += 1;
    }
    job.run(&options).finish();
    job.check();
}

#[test]
#[ignore = "needs a broker"]
fn copies_write_each_row_once_as_they_join_leave_die_and_freeze() {
    let job = Job::load(Space::new());
    let join = || job.join("--rate 600");
    let first = join();
    job.wait_for_progress();
    let (second, third) = (join(), join());
    job.wait_for_progress();
    first.signal(Signal::TERM);
    first.finish();
    job.wait_for_progress();

    for _ in 0..2 {
        second.signal(Signal::STOP);
        sleep(SESSION * 2);
        job.wait_for_progress();
        second.signal(Signal::CONT);
        sleep(SESSION);
        job.wait_for_progress();
    }
    drop(third);
    job.wait_for_progress();

    // The last copies do all that is left of a frozen one's work, which then finds nothing to add.
    second.signal(Signal::STOP);
    [job.join(""), job.join("")].into_iter().for_each(Copy::finish);
    second.signal(Signal::CONT);
    second.finish();
    job.check();
}

#[test]
#[ignore = "needs a broker"]
fn the_broker_may_be_killed_meanwhile() {
    let job = Job::load(Space::alone());
    let copies = [job.join("--rate 1000"), job.join("--rate 1000")];
    job.wait_for_progress();
    script(&["restart", "2"]);
    job.wait_for_progress();
    for copy in copies {
        copy.signal(Signal::TERM);
        copy.finish();
    }
    job.join("").finish();
    job.check();
}
