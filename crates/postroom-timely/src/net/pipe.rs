//! A link as timely sees it: a stream that never fails.
//!
//! An error would make each of timely's threads panic, some of them in destructors. So timely gets only
//! whole messages, and then its own mark of a clean end, however the link has ended. This rests on its
//! `send_loop`, which flushes only between messages, and sends that mark by itself.

use std::io::{self, Cursor, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use timely::communication::allocator::zero_copy::stream::Stream;

use super::link::{Ending, Link, Socket};

/// The header of a message of no bytes.
const END: [u8; 48] = [0; 48];

pub(crate) enum PipeEvent {
    /// The workers have gone, and all that they had for this process has been sent.
    Sent(usize),
    /// The workers have been given all that will ever come from this process.
    Ended(usize, Ending),
}

/// timely reads from one clone, and writes to another.
#[derive(Clone)]
pub(crate) struct Pipe {
    socket: Arc<Socket>,
    data: Receiver<Vec<u8>>,
    report: Arc<dyn Fn(PipeEvent) + Send + Sync>,
    unread: Cursor<Vec<u8>>,
    has_ended: bool,
    unsent: Vec<u8>,
}

impl Pipe {
    pub(crate) fn new(link: &Link, report: impl Fn(PipeEvent) + Send + Sync + 'static) -> Self {
        Self {
            socket: Arc::clone(&link.socket),
            data: link.data.clone(),
            report: Arc::new(report),
            unread: Cursor::default(),
            has_ended: false,
            unsent: Vec::new(),
        }
    }

    fn next_bytes(&mut self) -> Vec<u8> {
        self.data.recv().unwrap_or_else(|_| {
            let ending = self.socket.ending.get().copied().unwrap_or(Ending::Closed);
            (self.report)(PipeEvent::Ended(self.socket.peer, ending));
            self.has_ended = true;
            END.to_vec()
        })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 && !self.has_ended {
            self.unread = Cursor::new(self.next_bytes());
        }
        self.unread.read(buffer)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = std::mem::take(&mut self.unsent);
        if !bytes.is_empty() && bytes != END {
            self.socket.send_data(&bytes);
        }
        Ok(())
    }
}

impl Stream for Pipe {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        (self.report)(PipeEvent::Sent(self.socket.peer));
        Ok(())
    }
}
