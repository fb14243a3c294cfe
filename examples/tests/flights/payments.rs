//! The `payments` service, over real HTTP.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::tempdir;
use ureq::http::Request;

use crate::job::{Process, wait_until};
use crate::support::{build, text};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("payments"));
const AN_HOUR: &str = "3600000";

fn command(dir: &Path, confirm_within: &str) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command
        .arg(dir)
        .args(["--port", "0", "--confirm-within", confirm_within])
        .stderr(Stdio::piped());
    command
}

struct Server {
    process: Process,
    log: Lines<BufReader<ChildStderr>>,
    client: Client,
}

impl Server {
    fn start(dir: &Path, confirm_within: &str) -> Self {
        Self::run(&mut command(dir, confirm_within))
    }

    fn run(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let mut log = BufReader::new(process.child().stderr.take().unwrap()).lines();
        // An overdue alert can come first.
        let line =
            log.by_ref().map(Result::unwrap).find(|line| !line.starts_with("alert")).unwrap();
        let url = line.strip_prefix("listening on ").expect(&line).to_owned();
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(60))).build().into();
        Self { process, log, client: Client { agent, url } }
    }

    fn signal(&mut self, signal: Signal) {
        kill_process(Pid::from_child(self.process.child()), signal).unwrap();
    }

    fn suspend(mut self) {
        self.signal(Signal::TERM);
        assert!(self.process.wait().status.success());
        assert!(self.log.last().unwrap().unwrap().starts_with("suspended"));
    }
}

#[derive(Clone)]
struct Client {
    agent: ureq::Agent,
    url: String,
}

impl Client {
    fn send(&self, method: &str, path: &str, body: &str) -> Result<(u16, Value), ureq::Error> {
        let request = Request::builder().method(method).uri(self.url.clone() + path);
        let mut answer =
            self.agent.run(request.header("content-type", "application/json").body(body)?)?;
        Ok((answer.status().as_u16(), answer.body_mut().read_json()?))
    }

    fn pay(&self, id: u64, card: &str, cents: u64) -> Result<(u16, Value), ureq::Error> {
        self.send(
            "POST",
            "/payments",
            &json!({ "id": id, "card": card, "cents": cents }).to_string(),
        )
    }

    fn card(&self, card: &str) -> Value {
        self.send("GET", &format!("/cards/{card}"), "").unwrap().1
    }

    fn confirm(&self, card: &str) -> (u16, Value) {
        self.send("POST", &format!("/cards/{card}/confirm"), "").unwrap()
    }
}

/// Each client pays 1, 2, 3… cents under those ids on its own card, so a card's count and total say
/// exactly which payments it holds.
#[test]
fn every_acknowledged_payment_is_counted_once_however_often_it_is_killed() {
    let dir = tempdir().unwrap();
    let cards: Vec<_> = (0..16).map(|card| (format!("card-{card}"), AtomicU64::new(0))).collect();
    for round in 0..5 {
        let mut server = Server::start(dir.path(), AN_HOUR);
        for (card, acknowledged) in &cards {
            let (state, acknowledged) = (server.client.card(card), acknowledged.load(SeqCst));
            let [count, cents] =
                ["payments", "cents"].map(|name| state[name].as_u64().unwrap_or(0));
            // The payment that was under way may have been saved too.
            assert!((acknowledged..=acknowledged + 1).contains(&count), "{acknowledged}: {state}");
            assert_eq!(cents, count * (count + 1) / 2);
        }
        let (answered, answers) = mpsc::channel();
        thread::scope(|scope| {
            for (card, acknowledged) in &cards {
                let (client, answered) = (server.client.clone(), answered.clone());
                scope.spawn(move || {
                    // It repeats the last payment that was acknowledged, and the one that was not.
                    for id in acknowledged.load(SeqCst).max(1).. {
                        let Ok((status, state)) = client.pay(id, card, id) else { return };
                        assert_eq!(status, 200, "{state}");
                        acknowledged.store(id, SeqCst);
                        answered.send(()).unwrap();
                    }
                });
            }
            drop(answered);
            let seen = answers.iter().take(60 + 7 * round).count();
            server.signal(Signal::KILL);
            assert_eq!(seen, 60 + 7 * round);
        });
        server.process.wait();
    }

    let server = Server::start(dir.path(), AN_HOUR);
    for (card, acknowledged) in &cards {
        let last = acknowledged.load(SeqCst) + 1;
        let (_, state) = server.client.pay(last, card, last).unwrap();
        assert_eq!([&state["payments"], &state["cents"]], [last, last * (last + 1) / 2]);
    }
}

#[test]
fn sigterm_suspends_and_a_restart_keeps_the_deadlines() {
    let dir = tempdir().unwrap();
    let server = Server::start(dir.path(), AN_HOUR);
    server.client.pay(1, "prompt", 5).unwrap();
    server.suspend();

    let server = Server::start(dir.path(), "300");
    server.client.pay(1, "tardy", 7).unwrap();
    server.suspend();

    let Server { client, process: _running, log: _open } = Server::start(dir.path(), AN_HOUR);
    wait_until("the flag", || client.card("tardy")["status"] == "flagged");
    assert_eq!(client.confirm("tardy").0, 409);
    assert_eq!(client.card("prompt")["status"], "unconfirmed");
    assert_eq!(
        client.confirm("prompt"),
        (200, json!({ "payments": 1, "cents": 5, "status": "confirmed" }))
    );
}

#[test]
fn a_bad_request_is_told_why_and_changes_nothing() {
    let dir = tempdir().unwrap();
    let server = Server::start(dir.path(), AN_HOUR);
    let (_, before) = server.client.pay(1, "ada", 5).unwrap();
    for (method, path, body, status, reason) in [
        ("POST", "/payments", r#"{"id": 2,"#, 400, "EOF"),
        ("POST", "/payments", r#"{"id": 2, "card": "ada"}"#, 422, "missing field `cents`"),
        (
            "POST",
            "/payments",
            r#"{"id": 2, "card": "ada", "cents": -5}"#,
            422,
            "cents: invalid value",
        ),
        ("POST", "/payments", r#"{"id": 0, "card": "ada", "cents": 5}"#, 422, "id: invalid value"),
        ("POST", "/payments", r#"{"id": 2, "card": "a/b", "cents": 5}"#, 422, "a card's name"),
        ("POST", "/payments", r#"{"id": 1, "card": "ada", "cents": 6}"#, 409, "was for 5 cents"),
        ("POST", "/payments", &" ".repeat(5000), 413, "length limit"),
        ("POST", "/cards/bob/confirm", "", 404, "no payment"),
        ("GET", "/cards/bob", "", 404, "no payment"),
        ("GET", "/cards/%ff", "", 400, "UTF-8"),
        ("GET", "/payments", "", 405, "use POST /payments"),
        ("GET", "/", "", 404, "use POST /payments"),
    ] {
        let answer = server.client.send(method, path, body).unwrap();
        assert!(
            answer.0 == status && answer.1["error"].as_str().unwrap().contains(reason),
            "{answer:?}"
        );
    }
    assert_eq!(server.client.card("ada"), before);
}

#[test]
fn a_second_server_is_kept_out_of_the_folder() {
    let dir = tempdir().unwrap();
    let _first = Server::start(dir.path(), AN_HOUR);
    let second = Process::spawn(&mut command(dir.path(), AN_HOUR)).wait();
    assert_eq!(second.status.code(), Some(1));
    assert!(text(&second.stderr).contains("another"), "{}", text(&second.stderr));
}

#[test]
fn prometheus_gets_the_figures_with_the_tasks_name_as_text() {
    let dir = tempdir().unwrap();
    let server =
        Server::run(command(dir.path(), AN_HOUR).args(["--name", "a\"} 1\nforged\\\" \\n\\\\"]));
    server.client.pay(1, "card", 5).unwrap();
    let get = |path| {
        let Client { agent, url } = &server.client;
        agent.get(url.clone() + path).call().unwrap().body_mut().read_to_string().unwrap()
    };
    let label = r#"task="a\"} 1\nforged\\\" \\n\\\\""#;
    wait_until("the figures", || get("/metrics").contains("operator=\"cards\"} 1\n"));
    let metrics = get("/metrics");
    assert!(metrics.contains(&format!("postroom_records_in_total{{{label}}} 1\n")), "{metrics}");
    assert!(!metrics.lines().chain(get("/status").lines()).any(|line| line.starts_with("forged")));
}
