//! A connection to one other process, which notices when that has died or frozen.
//!
//! One thread sends heartbeats and another reads all that comes. Neither waits for a worker, so a
//! process that is only busy is never silent.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::hello::Hello;

const BEATS_PER_TIMEOUT: u32 = 10;

// A frame is one of these, the length of its bytes, and the bytes.
const DATA: u8 = 0;
const HEARTBEAT: u8 = 1;
const STOPPING: u8 = 2;
const GOODBYE: u8 = 3;
const FAILED: u8 = 4;
const STUCK: u8 = 5;

/// Why nothing more comes from a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It knows that the run ended well.
    Goodbye,
    /// It knows that the run failed.
    Failed,
    /// This worker of its own has blocked, which fails the run.
    Stuck(usize),
    /// It has died, or has given the attempt up.
    Closed,
    Silent,
}

/// Dropping it closes the connection, and ends its threads.
pub(crate) struct Link {
    pub(super) socket: Arc<Socket>,
    /// The bytes of whole frames. It is disconnected once the socket has its ending.
    pub(super) data: Receiver<Vec<u8>>,
    _heartbeats: Sender<()>,
}

pub(super) struct Socket {
    pub(super) peer: usize,
    stream: TcpStream,
    /// Held for a whole frame.
    writing: Mutex<()>,
    pub(super) ending: OnceLock<Ending>,
    is_stopping: AtomicBool,
}

impl Link {
    /// The stream's own timeouts say how long a silence may last.
    pub(super) fn start(stream: TcpStream, peer: Hello) -> io::Result<Self> {
        let (writing, ending, is_stopping) = Default::default();
        let socket = Arc::new(Socket { peer: peer.process, stream, writing, ending, is_stopping });
        let (arrived, data) = crossbeam_channel::unbounded();
        let (heartbeats, dropped) = crossbeam_channel::bounded(0);
        let link = Self { socket: Arc::clone(&socket), data, _heartbeats: heartbeats };

        let reading = Arc::clone(&socket);
        let thread = |name: &str| thread::Builder::new().name(name.to_owned());
        thread("postroom-link").spawn(move || reading.read(&arrived))?;
        let pause = (peer.timeout / BEATS_PER_TIMEOUT).min(Duration::from_secs(1));
        thread("postroom-beat").spawn(move || {
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                socket.send(HEARTBEAT, &[]);
            }
        })?;
        Ok(link)
    }

    pub(crate) fn peer(&self) -> usize {
        self.socket.peer
    }

    pub(super) fn has_ended(&self) -> bool {
        self.socket.ending.get().is_some()
    }

    /// Whether the other process has been asked to stop, and so will not rejoin.
    pub(crate) fn is_stopping(&self) -> bool {
        self.socket.is_stopping.load(SeqCst)
    }

    pub(crate) fn say_stopping(&self) {
        self.socket.send(STOPPING, &[]);
    }

    pub(crate) fn say_goodbye(&self, has_failed: bool) {
        self.socket.send(if has_failed { FAILED } else { GOODBYE }, &[]);
        self.hang_up();
    }

    /// It does not go through the leader, which may be the one.
    pub(crate) fn say_stuck(&self, worker: usize) {
        self.socket.send(STUCK, &(worker as u64).to_le_bytes());
    }

    /// What the other process has sent still arrives, until it hangs up too.
    pub(crate) fn hang_up(&self) {
        drop(self.socket.stream.shutdown(Shutdown::Write));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        drop(self.socket.stream.shutdown(Shutdown::Both));
    }
}

impl Socket {
    pub(super) fn send_data(&self, bytes: &[u8]) {
        self.send(DATA, bytes);
    }

    /// A failure is left for the reading threads at both ends to find.
    fn send(&self, kind: u8, bytes: &[u8]) {
        let frame = [&[kind][..], &(bytes.len() as u64).to_le_bytes(), bytes].concat();
        let _writing = self.writing.lock();
        if (&self.stream).write_all(&frame).is_err() {
            drop(self.stream.shutdown(Shutdown::Write));
        }
    }

    fn read(&self, arrived: &Sender<Vec<u8>>) {
        let ending = match self.read_until_goodbye(arrived).map_err(|error| error.kind()) {
            Ok(ending) => ending,
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => Ending::Silent,
            Err(_) => Ending::Closed,
        };
        if ending == Ending::Silent {
            // This frees any thread that waits to write.
            drop(self.stream.shutdown(Shutdown::Both));
        }
        self.ending.get_or_init(|| ending);
    }

    fn read_until_goodbye(&self, arrived: &Sender<Vec<u8>>) -> io::Result<Ending> {
        let mut reader = BufReader::new(&self.stream);
        loop {
            match read_frame(&mut reader)? {
                (DATA, bytes) => drop(arrived.send(bytes)),
                (HEARTBEAT, _) => {}
                (STOPPING, _) => self.is_stopping.store(true, SeqCst),
                (GOODBYE, _) => return Ok(Ending::Goodbye),
                (FAILED, _) => return Ok(Ending::Failed),
                (STUCK, bytes) => {
                    let worker = bytes.try_into().map_err(|_| ErrorKind::InvalidData)?;
                    return Ok(Ending::Stuck(u64::from_le_bytes(worker) as usize));
                }
                _ => return Err(ErrorKind::InvalidData.into()),
            }
        }
    }
}

fn read_frame(mut from: impl Read) -> io::Result<(u8, Vec<u8>)> {
    /// More room than this is made only for bytes that have really come.
    const ROOM: u64 = 1 << 20;

    let mut header = [0; 9];
    from.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(ROOM) as usize);
    if (from.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok((kind, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_breaks_off_is_not_passed_on() {
        let frame = [DATA, 2, 0, 0, 0, 0, 0, 0, 0, 7, 8];
        assert_eq!(read_frame(&frame[..]).unwrap(), (DATA, vec![7, 8]));
        assert!((0..frame.len()).all(|length| read_frame(&frame[..length]).is_err()));
    }
}
