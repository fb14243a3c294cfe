//! Groups page views into each user's visits, as web servers send them over TCP.
//!
//! ```text
//! cargo run --example tcp_sessions                  # with demo clients of its own
//! cargo run --example tcp_sessions -- --port 9000   # until it is stopped; then, elsewhere:
//! echo '{"user": "u1", "page": "/", "at": "2025-01-06 09:00:00"}' | nc -q0 127.0.0.1 9000
//! ```

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use clap::Parser;
use postroom::{Aggregate, BoxError, Either, EventTime, Session, Stream, Timestamp, Windowed};
use postroom_io::{BadRow, TcpSource};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Groups page views into visits, and prints each as a line of JSON.
#[derive(Parser)]
struct Args {
    /// The loopback port to listen on. Without one, it plays a demo against itself.
    #[arg(long)]
    port: Option<u16>,
    /// The seconds without a view that end a visit.
    #[arg(long, default_value_t = 30)]
    gap: u64,
}

#[derive(Deserialize)]
struct View {
    user: String,
    page: String,
    #[serde(with = "postroom_io::timestamp")]
    at: Timestamp,
}

#[derive(Serialize)]
struct Visit {
    user: String,
    #[serde(with = "postroom_io::timestamp")]
    start: Timestamp,
    views: u64,
    landing_page: String,
}

fn main() -> Result<(), BoxError> {
    let args = Args::parse();
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| format!("cannot listen on port {port} ({error}); choose another"))?;
    eprintln!("listening on {}", listener.local_addr()?);

    let source = if args.port.is_some() {
        TcpSource::json_lines(listener)
    } else {
        demo_clients(&listener)?;
        TcpSource::json_lines(listener).end_after(DEMO.len() as u64)
    };

    // Each connection has its own watermark. No server holds the others back by falling silent, nor
    // makes their views late with a wrong clock, and the last visits end when all are quiet.
    let time = EventTime::of(|row: &Either<View, BadRow>| row.as_ref().left().map(|view| view.at))
        .disorder(Duration::from_secs(5))
        .idle_after(Duration::from_secs(10))
        .max_ahead(Duration::from_secs(60))
        .advance_when_silent(Duration::from_secs(10));

    let report = Stream::from_source(source.with_bad_rows(), time)
        .divert(|bad| bad.for_each("warn", |row| Ok(writeln!(io::stderr(), "skipped {row}")?)))
        .key_by_ref(|view| view.user.as_str())
        .window(Session::with_gap(Duration::from_secs(args.gap)))
        .aggregate("visits", Views)
        .map(|Windowed { key, window, value, .. }| Visit {
            user: key,
            start: window.start,
            views: value.count,
            landing_page: value.first.map(|(_, page)| page).unwrap_or_default(),
        })
        .for_each("print", |visit| Ok(writeln!(io::stdout(), "{}", json!(visit))?))
        .build()?
        .run()?;

    let (late, bad) = (report.late_records(), report.bad_records());
    eprintln!("{} lines: {late} late, {bad} bad", report.records());
    Ok(())
}

/// All that is kept of a visit.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Summary {
    count: u64,
    first: Option<(Timestamp, String)>,
}

struct Views;

impl Aggregate for Views {
    type In = View;
    type Accumulator = Summary;
    type Out = Summary;

    fn create(&self) -> Summary {
        Summary::default()
    }

    fn add(&self, summary: &mut Summary, view: View) {
        self.merge(summary, &Summary { count: 1, first: Some((view.at, view.page)) });
    }

    fn merge(&self, summary: &mut Summary, other: &Summary) {
        summary.count += other.count;
        summary.first = summary.first.iter().chain(&other.first).min().cloned();
    }

    fn result(&self, summary: &Summary) -> Summary {
        summary.clone()
    }
}

/// What each of three web servers saw: the user, the page and the time of day.
const DEMO: [&[(&str, &str, &str)]; 3] = [
    &[("u1", "/", "09:00:00"), ("u2", "/pricing", "09:00:10"), ("u1", "/blog", "09:05:00")],
    &[("u1", "/docs", "09:00:20"), ("u3", "/", "nine-ish"), ("u2", "/signup", "09:00:35")],
    &[("u1", "/docs/start", "09:00:45"), ("u3", "/jobs", "09:02:00")],
];

/// They have all connected before any is read, so none is behind a watermark when it starts.
fn demo_clients(listener: &TcpListener) -> io::Result<()> {
    DEMO.iter().try_for_each(|views| {
        let mut client = TcpStream::connect(listener.local_addr()?)?;
        views.iter().try_for_each(|(user, page, time)| {
            let at = format!("2025-01-06 {time}");
            writeln!(client, "{}", json!({ "user": user, "page": page, "at": at }))
        })
    })
}
