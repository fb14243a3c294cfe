//! A mio source that an actor owns.
//!
//! mio reports a source once, until a read would block. An actor that read until then could be held
//! for ever by a busy peer, and one that did not would never hear of the rest. So reads go through
//! [`Registered`], which cuts them short and reports the source again.

use std::fmt;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::rc::Rc;

use mio::Interest;
use mio::event::Source;

use super::context::{Actor, ActorContext};
use super::inbox::Notice;
use super::reactor::{Reactor, Readiness, ReadySources, Registration};

const READS_IN_A_TURN: u32 = 16;

impl<A: Actor> ActorContext<A> {
    /// Has [`on_ready`](Actor::on_ready) called with `token` when `source` is ready for `interest`,
    /// for as long as the result is kept.
    ///
    /// # Errors
    /// If the system refuses, as when the process is at its limit of open files.
    pub fn register<S: Source>(
        &mut self,
        mut source: S,
        token: usize,
        interest: Interest,
    ) -> io::Result<Registered<S>> {
        let reactor = self.scheduler.reactor()?;
        let new = || Rc::new(ReadySources::new(self.shared.notifier(Notice::Sockets)));
        let ready = Rc::clone(self.work().sockets.get_or_init(new));
        let registration = Rc::new(Registration::new(token, ready));
        let key = reactor.register(&mut source, interest, Rc::clone(&registration))?;
        Ok(Registered { source, key, registration, reactor })
    }
}

/// A source that an actor has [registered](ActorContext::register). Dropping it ends that.
///
/// Read as much or as little as suits. After a read that succeeds, the actor is told again in its next
/// turn. After 16 of them a read would block until then, which lets mail, timers and other sources in.
/// If the actor reads nothing, it is not told again until more arrives.
pub struct Registered<S: Source> {
    source: S,
    key: usize,
    registration: Rc<Registration>,
    reactor: Rc<Reactor>,
}

impl<S: Source> Registered<S> {
    /// The source, for its addresses and options, and to send datagrams.
    pub fn get_ref(&self) -> &S {
        &self.source
    }

    /// Runs a read that is not [`Read`]'s, such as `accept` or `recv_from`.
    ///
    /// # Errors
    /// That of `read`, or [`WouldBlock`](ErrorKind::WouldBlock) if the source has had its turn.
    pub fn read_with<T>(&mut self, read: impl FnOnce(&mut S) -> io::Result<T>) -> io::Result<T> {
        let reads = &self.registration.reads;
        if reads.get() == READS_IN_A_TURN {
            self.registration.raise(Readiness::READABLE);
            return Err(ErrorKind::WouldBlock.into());
        }
        reads.set(reads.get() + 1);
        let result = read(&mut self.source);
        match &result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                reads.set(0);
                self.registration.exhaust();
            }
            // An error may hide more behind it, as a refused connection does in a listener's queue.
            _ => self.registration.raise(Readiness::READABLE),
        }
        result
    }
}

impl<S: Source + Read> Read for Registered<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_with(|source| source.read(buffer))?;
        if count == 0 && !buffer.is_empty() {
            self.registration.exhaust();
        }
        Ok(count)
    }
}

impl<S: Source + Write> Write for Registered<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.source.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.source.write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.source.flush()
    }
}

impl<S: Source> Drop for Registered<S> {
    fn drop(&mut self) {
        self.reactor.deregister(&mut self.source, self.key);
    }
}

impl<S: Source + fmt::Debug> fmt::Debug for Registered<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registered").field(&self.source).finish()
    }
}
