//! The bytes of standard input or a named pipe, read by a thread so that the task never blocks.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::path::PathBuf;
use std::task::Waker;
use std::thread;

use crossbeam_channel::{Receiver, TryRecvError};

use super::{Halt, Meter};
use crate::error::ReadErrorKind;
use crate::limits::CHUNK;

/// How many chunks the thread reads ahead. Past that, the pipe fills and holds back its writer.
const READ_AHEAD: usize = 4;

/// Nothing can interrupt a blocked read, so the thread outlives this until its read returns.
pub(super) struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    meter: Meter,
}

impl Pipe {
    /// With no path it reads standard input.
    pub(super) fn spawn(path: Option<PathBuf>, meter: Meter, waker: Waker) -> io::Result<Self> {
        let (sender, chunks) = crossbeam_channel::bounded(READ_AHEAD);
        thread::Builder::new().name("postroom-pipe".to_owned()).spawn(move || {
            let send = |chunk| sender.send(chunk).inspect(|()| waker.wake_by_ref()).is_ok();
            // Opening a pipe blocks too, until it has a writer.
            let result = match path {
                Some(path) => File::open(path).and_then(|file| pump(file, |it| send(Ok(it)))),
                None => pump(io::stdin(), |it| send(Ok(it))),
            };
            if let Err(error) = result {
                send(Err(error));
            }
            drop(sender);
            waker.wake();
        })?;
        Ok(Self { chunks, chunk: Cursor::default(), meter })
    }
}

/// Hands on all that `from` gives, until `send` returns false.
fn pump(mut from: impl Read, send: impl Fn(Vec<u8>) -> bool) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        match from.read(&mut buffer) {
            Ok(count) if count > 0 && send(buffer[..count].to_vec()) => {}
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() {
            let chunk = match self.chunks.try_recv() {
                Ok(chunk) => chunk.map_err(|it| Halt::from(ReadErrorKind::Io(it)))?,
                Err(TryRecvError::Empty) => return Err(Halt::Waiting.into()),
                Err(TryRecvError::Disconnected) => return Ok(0),
            };
            self.meter.set_read(self.meter.read() + chunk.len() as u64);
            self.chunk = Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}
