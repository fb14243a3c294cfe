//! Accepts connections, and reads those that are ready, each in its turn.
//!
//! A socket is read only when the task asks for a record and no whole line is at hand. So when the
//! task is held up, the kernel's buffers fill and the senders wait.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use mio::Token;
use mio::net::{TcpListener, TcpStream};
use postroom::{Next, SourceContext, Split};

use super::lines::{Line, Lines};
use super::reactor::Watched;
use crate::error::{Fault, ReadError, ReadErrorKind};
use crate::limits::KEPT_OF_LONG_ROW;

/// How many reads and accepts one poll makes, however few lines they give.
const STEPS: usize = 64;
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub(super) connections: usize,
    pub(super) row_bytes: usize,
    pub(super) nesting: usize,
    /// How many more connections will ever be accepted.
    pub(super) left_to_accept: u64,
}

struct Connection {
    stream: Watched<TcpStream>,
    peer: String,
    split: Split,
    lines: Lines,
    /// The peer has sent all that it will.
    ended: bool,
    in_line: bool,
}

pub(super) struct Server {
    /// Until it has accepted all that it may.
    listener: Option<Watched<TcpListener>>,
    may_accept: bool,
    limits: Limits,
    connections: HashMap<Token, Connection>,
    /// The connections that may have more to read. The first is being read.
    line: VecDeque<Token>,
    /// Those that keep out of the line while they are too far ahead in event time.
    paused: Vec<(Token, Split)>,
    woken: (Sender<Token>, Receiver<Token>),
}

impl Server {
    pub(super) fn open(
        listener: std::net::TcpListener,
        limits: Limits,
        cx: &SourceContext<'_>,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let woken = channel();
        let listener =
            Watched::new(TcpListener::from_std(listener), woken.0.clone(), cx.waker().clone())?;
        let (connections, line, paused) = (HashMap::new(), VecDeque::new(), Vec::new());
        Ok(Self {
            listener: Some(listener),
            may_accept: true,
            limits,
            connections,
            line,
            paused,
            woken,
        })
    }

    pub(super) fn poll<T>(
        &mut self,
        decode: fn(&[u8], usize) -> Result<T, Fault>,
        cx: &mut SourceContext<'_>,
    ) -> Next<Result<T, ReadError>> {
        for _ in 0..STEPS {
            if let Some(connection) = self.line.front().and_then(|it| self.connections.get_mut(it))
            {
                if cx.is_paused(connection.split) {
                    self.paused.extend(self.line.pop_front().map(|it| (it, connection.split)));
                    continue;
                }
                let limit = self.limits.row_bytes;
                if let Some((number, line)) = connection.lines.next(limit, connection.ended) {
                    cx.select(connection.split);
                    let (decoded, text) = match line {
                        Line::Whole(text) => (decode(text, self.limits.nesting), text),
                        Line::TooLong(text) => {
                            let fault = Fault::new(ReadErrorKind::LineTooLong { limit });
                            (Err(fault), &text[..text.len().min(KEPT_OF_LONG_ROW)])
                        }
                    };
                    return Next::Record(
                        decoded.map_err(|it| error(it, &connection.peer, number, text)),
                    );
                }
            }
            // Before any is closed, so that a connection which waits can hold the watermark.
            self.take_news(cx);
            if let Some(cut_off) = self.read_first(cx) {
                return Next::Record(Err(cut_off));
            }
            // Only now, since one that resumes has lines to give before more of it is read.
            let resumed = self.paused.extract_if(.., |(_, split)| !cx.is_paused(*split));
            self.line.extend(resumed.map(|(token, _)| token));
            if self.line.is_empty() && !self.accept(cx) {
                return match (self.connections.is_empty(), &self.listener) {
                    (false, _) => Next::Pending,
                    (true, Some(_)) => Next::Idle,
                    (true, None) => Next::End,
                };
            }
        }
        cx.waker().wake_by_ref();
        Next::Fetching
    }

    pub(super) fn last_position(&self) -> Option<String> {
        let Connection { peer, lines, .. } = self.connections.get(self.line.front()?)?;
        Some(format!("{peer}, line {}", lines.number))
    }

    fn take_news(&mut self, cx: &mut SourceContext<'_>) {
        // All are taken before any is acknowledged, which lets it be queued again.
        for token in self.woken.1.try_iter().collect::<Vec<_>>() {
            if let Some(connection) = self.connections.get_mut(&token) {
                connection.stream.acknowledge();
                if !std::mem::replace(&mut connection.in_line, true) {
                    self.line.push_back(token);
                    cx.set_backlog(connection.split, true);
                }
            } else if let Some(listener) = &self.listener {
                listener.acknowledge();
                self.may_accept = true;
            }
        }
        for _ in 0..STEPS {
            if !self.accept(cx) {
                break;
            }
        }
    }

    /// Reads a piece of the first connection in line, and sends it to the back. Returns the line
    /// that a broken connection has cut off.
    fn read_first(&mut self, cx: &mut SourceContext<'_>) -> Option<ReadError> {
        let token = self.line.pop_front()?;
        let connection = self.connections.get_mut(&token)?;
        let mut cut_off = None;
        if !connection.ended {
            match connection.lines.fill(&mut connection.stream.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    connection.in_line = false;
                    cx.set_backlog(connection.split, false);
                    return None;
                }
                Err(cause) if cause.kind() != ErrorKind::Interrupted => {
                    let (number, text) = connection.lines.unfinished();
                    let fault = Fault::new(ReadErrorKind::ConnectionBroke(cause));
                    cut_off =
                        (!text.is_empty()).then(|| error(fault, &connection.peer, number, text));
                }
                read => {
                    connection.ended = matches!(read, Ok(0));
                    self.line.push_back(token);
                    return None;
                }
            }
        }
        cx.select(connection.split);
        cx.close_split(connection.split);
        self.connections.remove(&token);
        cut_off
    }

    /// Returns whether to look again at once.
    fn accept(&mut self, cx: &mut SourceContext<'_>) -> bool {
        self.listener.take_if(|_| self.limits.left_to_accept == 0);
        let has_room = self.connections.len() < self.limits.connections;
        let Some(listener) = self.listener.as_ref().filter(|_| self.may_accept && has_room) else {
            return false;
        };
        let accepted = listener.socket.accept().and_then(|(stream, peer)| {
            Ok((Watched::new(stream, self.woken.0.clone(), cx.waker().clone())?, peer.to_string()))
        });
        match accepted {
            Ok((stream, peer)) => {
                let (token, split) = (stream.token, cx.open_split(&peer));
                let lines = Lines::default();
                let connection =
                    Connection { stream, peer, split, lines, ended: false, in_line: true };
                cx.set_backlog(split, true);
                self.connections.insert(token, connection);
                self.line.push_back(token);
                self.limits.left_to_accept -= 1;
                return true;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_accept = false,
            // Most likely the process is out of descriptors for now, or the peer has given up.
            Err(error) => {
                tracing::debug!(source = cx.name(), %error, "a connection was not accepted");
                cx.wake_after(ACCEPT_AGAIN_AFTER);
            }
        }
        false
    }
}

fn error(fault: Fault, peer: &str, line: u64, text: &[u8]) -> ReadError {
    fault.in_row(line, String::from_utf8_lossy(text)).into_error(peer)
}
