//! Lines from many TCP connections.

mod lines;
mod reactor;
mod server;

use std::fmt;
use std::net::TcpListener;

use postroom::{BoxError, Either, Next, Source, SourceContext};
use serde::de::DeserializeOwned;
use server::{Limits, Server};

use crate::bad_row::BadRow;
use crate::error::{Fault, ReadError, ReadErrorKind};
use crate::json;
use crate::limits::MAX_NESTING;

/// Gives the lines that clients send to a listening socket.
///
/// **It cannot replay.** A socket has no position to save, so a crash loses the lines since the last
/// checkpoint, and any stop loses those not yet read. Where that matters, answer clients from the
/// receipts of [`send_tracked`](postroom::InputSender::send_tracked) instead.
///
/// Each connection is a [split](postroom::Split) with its own watermark, so set
/// [`idle_after`](postroom::EventTime::idle_after), or one quiet client holds back event time. While
/// the task is held up it reads nothing, and its clients' writes wait. So do those of a client that is
/// [too far ahead](postroom::EventTime::max_drift). Blank lines are skipped.
///
/// ```
/// use std::io::Write;
/// use std::net::{TcpListener, TcpStream};
/// use postroom::{EventTime, Stream};
/// use postroom_io::TcpSource;
///
/// let listener = TcpListener::bind("127.0.0.1:0")?;
/// TcpStream::connect(listener.local_addr()?)?.write_all(b"hello\nworld\n")?;
///
/// let report = Stream::from_source(TcpSource::lines(listener).end_after(1), EventTime::given())
///     .for_each("print", |line| Ok(println!("{line}")))
///     .build()?
///     .run()?;
/// assert_eq!(report.records(), 2);
/// # Ok::<(), postroom::BoxError>(())
/// ```
#[must_use]
pub struct TcpSource<T, const BAD_ROWS: bool = false> {
    /// The listener, until the task opens and hands it to the server.
    listener: Option<TcpListener>,
    server: Option<Server>,
    limits: Limits,
    decode: fn(&[u8], usize) -> Result<T, Fault>,
}

impl TcpSource<String> {
    /// Each line as text, which must be UTF-8, without its line break.
    pub fn lines(listener: TcpListener) -> Self {
        Self::new(listener, |line, _| {
            str::from_utf8(line)
                .map(str::to_owned)
                .map_err(|_| Fault::new(ReadErrorKind::LineNotUtf8))
        })
    }
}

impl<T> TcpSource<T> {
    /// Each line as one JSON value.
    pub fn json_lines(listener: TcpListener) -> Self
    where
        T: DeserializeOwned,
    {
        Self::new(listener, json::decode)
    }

    fn new(listener: TcpListener, decode: fn(&[u8], usize) -> Result<T, Fault>) -> Self {
        let limits = Limits {
            connections: 1000,
            row_bytes: 1 << 20,
            nesting: MAX_NESTING,
            left_to_accept: u64::MAX,
        };
        Self { listener: Some(listener), server: None, limits, decode }
    }

    /// Gives a line that cannot be read as [`Either::Right`], and
    /// [counts](postroom::Report::bad_records) it. Otherwise any client's bad line fails the task.
    pub fn with_bad_rows(self) -> TcpSource<T, true> {
        let Self { listener, server, limits, decode } = self;
        TcpSource { listener, server, limits, decode }
    }
}

impl<T, const BAD_ROWS: bool> TcpSource<T, BAD_ROWS> {
    /// How many connections are read at once: 1,000 by default, and at least one. Further clients
    /// wait in the listener's backlog until one closes.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.limits.connections = connections.max(1);
        self
    }

    /// How long a line may be. The default is 1 MiB, since each connection may hold that much.
    pub fn max_row_bytes(mut self, bytes: usize) -> Self {
        self.limits.row_bytes = bytes;
        self
    }

    /// How deep a JSON line's arrays and objects may nest: 64 by default, and at most 127.
    pub fn max_nesting(mut self, depth: usize) -> Self {
        self.limits.nesting = depth;
        self
    }

    /// Accepts only this many connections in each run, and ends when they have closed. By default
    /// the source never ends.
    pub fn end_after(mut self, connections: u64) -> Self {
        self.limits.left_to_accept = connections;
        self
    }

    fn listen(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        if cx.is_replicated() {
            let mistake = "each task would get only its own clients' lines, but needs them all; listen in one \
                           task, and send them by `Route::broadcast`";
            return Err(mistake.into());
        }
        // Asking for the share tells the task that this source divides its input: by who connects.
        cx.share();
        let server = self.listener.take().map(|listener| Server::open(listener, self.limits, cx));
        self.server = server.transpose().map_err(|error| {
            format!("cannot watch the socket ({error}); raise the limit on open files or threads")
        })?;
        Ok(())
    }

    fn poll<Out>(
        &mut self,
        cx: &mut SourceContext<'_>,
        convert: impl FnOnce(Result<T, ReadError>, &mut SourceContext<'_>) -> Result<Out, ReadError>,
    ) -> Result<Next<Out>, BoxError> {
        let server = self.server.as_mut().expect("a source is opened before it is polled");
        Ok(match server.poll(self.decode, cx) {
            Next::Record(row) => Next::Record(convert(row, cx)?),
            Next::Idle => Next::Idle,
            Next::Fetching => Next::Fetching,
            Next::End => Next::End,
            _ => Next::Pending,
        })
    }
}

impl<T: 'static> Source for TcpSource<T> {
    type Out = T;

    fn last_position(&self) -> Option<String> {
        self.server.as_ref()?.last_position()
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        self.listen(cx)
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<T>, BoxError> {
        self.poll(cx, |row, _| row)
    }
}

impl<T: 'static> Source for TcpSource<T, true> {
    type Out = Either<T, BadRow>;

    fn last_position(&self) -> Option<String> {
        self.server.as_ref()?.last_position()
    }

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        self.listen(cx)
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<Self::Out>, BoxError> {
        self.poll(cx, |row, cx| {
            let row = row.inspect_err(|_| cx.count_bad_record());
            Ok(row.map_err(BadRow::of).map_or_else(Either::Right, Either::Left))
        })
    }
}

impl<T, const BAD_ROWS: bool> fmt::Debug for TcpSource<T, BAD_ROWS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TcpSource").field("limits", &self.limits).finish_non_exhaustive()
    }
}
