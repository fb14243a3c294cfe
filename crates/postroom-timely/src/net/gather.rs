//! Gets a link to every other process. Each calls those before it in the list.
//!
//! The one that is called speaks first, and only while it gathers. So a caller that has since given up
//! never passes for a live one, and no call disturbs an attempt that is under way.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::hello::Hello;
use super::link::Link;

/// How often it looks for callers, greetings and a stop.
const TICK: Duration = Duration::from_millis(10);
const PAUSE_BETWEEN_CALLS: Duration = Duration::from_millis(100);
/// Further callers wait in the system's queue.
const MOST_CALLERS: usize = 64;

/// Why the processes did not get together.
pub(crate) enum Absence {
    Stopped,
    /// Says which processes are missing.
    TimedOut(String),
    /// Says how a process differs from this one.
    Misfit(String),
}

/// This process's place among the others. It keeps its port between attempts, which keeps out a second
/// process of the same index on this machine.
pub(crate) struct Peers {
    own: Hello,
    addresses: Vec<String>,
    listener: Option<TcpListener>,
    has_gathered: bool,
}

/// A connection that is being made, on a thread that ends by itself within the timeout.
struct Greeting {
    /// `None` if the other process called this one.
    called: Option<usize>,
    thread: JoinHandle<io::Result<(TcpStream, Hello)>>,
}

#[derive(Default)]
struct Gathering {
    links: BTreeMap<usize, Link>,
    greetings: Vec<Greeting>,
    /// The last thing that kept each process away.
    problems: BTreeMap<usize, String>,
}

impl Peers {
    pub(crate) fn listen(own: Hello, addresses: Vec<String>) -> Result<Self, String> {
        let bind = |address: &String| {
            TcpListener::bind(address).and_then(|it| it.set_nonblocking(true).map(|()| it)).map_err(
                |error| format!("{error}; check that {address} is this machine's, and is free"),
            )
        };
        let listener = addresses.get(own.process).filter(|_| own.processes > 1).map(bind);
        Ok(Self { own, listener: listener.transpose()?, addresses, has_gathered: false })
    }

    /// The links are in the order of their processes.
    pub(crate) fn gather(
        &mut self,
        patience: Duration,
        is_stopping: impl Fn() -> bool,
    ) -> Result<Vec<Link>, Absence> {
        let (mut it, began) = (Gathering::default(), Instant::now());
        loop {
            self.take_greetings(&mut it)?;
            let is_stopping = is_stopping() || it.links.values().any(Link::is_stopping);
            it.links.retain(|_, link| !link.has_ended() || link.is_stopping());
            if it.links.len() + 1 == self.own.processes {
                self.has_gathered = true;
                return Ok(it.links.into_values().collect());
            } else if is_stopping {
                it.links.values().for_each(Link::say_stopping);
                return Err(Absence::Stopped);
            } else if began.elapsed() >= patience {
                return Err(Absence::TimedOut(self.missing(&it)));
            }
            self.start_greetings(&mut it);
            thread::sleep(TICK);
        }
    }

    /// What fails here, as for want of threads, is tried again.
    fn start_greetings(&self, it: &mut Gathering) {
        let own = self.own;
        let builder = || thread::Builder::new().name("postroom-greet".to_owned());
        for peer in (0..own.process).filter(|peer| !it.links.contains_key(peer)) {
            if it.greetings.iter().all(|greeting| greeting.called != Some(peer)) {
                let address = self.addresses[peer].clone();
                let thread = builder().spawn(move || {
                    call(&address, own).inspect_err(|_| thread::sleep(PAUSE_BETWEEN_CALLS))
                });
                it.greetings.extend(thread.map(|thread| Greeting { called: Some(peer), thread }));
            }
        }
        while it.greetings.len() < own.process + MOST_CALLERS
            && let Some(Ok((stream, _))) = self.listener.as_ref().map(TcpListener::accept)
        {
            let thread = builder().spawn(move || answer(stream, own));
            it.greetings.extend(thread.map(|thread| Greeting { called: None, thread }));
        }
    }

    fn take_greetings(&self, it: &mut Gathering) -> Result<(), Absence> {
        for Greeting { called, thread } in it.greetings.extract_if(.., |it| it.thread.is_finished())
        {
            let (stream, other) = match thread.join().expect("a greeting does not panic") {
                Ok(greeted) => greeted,
                Err(error) => {
                    it.problems.extend(called.map(|peer| (peer, error.to_string())));
                    continue;
                }
            };
            match self.own.check(&other, called) {
                // A newer link replaces one to a process whose death has not shown yet.
                Ok(()) => it.links.extend(Link::start(stream, other).map(|it| (it.peer(), it))),
                // One process that is started wrongly must not end those that wait for it.
                Err(misfit) if self.has_gathered => {
                    let peer = called.unwrap_or(other.process).min(self.own.processes);
                    it.problems.insert(peer, misfit);
                }
                Err(misfit) => return Err(Absence::Misfit(misfit)),
            }
        }
        Ok(())
    }

    fn missing(&self, it: &Gathering) -> String {
        let is_missing = |peer: &usize| *peer != self.own.process && !it.links.contains_key(peer);
        let describe = |peer: usize| {
            let problem = it.problems.get(&peer).map(|it| format!(" ({it})")).unwrap_or_default();
            format!("process {peer} at {}{problem}", self.addresses[peer])
        };
        Vec::from_iter((0..self.own.processes).filter(is_missing).map(describe)).join(" and ")
    }
}

fn call(address: &str, own: Hello) -> io::Result<(TcpStream, Hello)> {
    // The name is looked up each time, since a process may come back on another machine.
    let mut stream = Err(io::Error::other("its name has no address"));
    for address in address.to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, own.timeout));
    }
    let mut stream = stream?;
    // A call to a free port of this machine can be given that very port, and would then occupy it.
    if stream.local_addr()? == stream.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    configure(&stream, own.timeout)?;
    let other = Hello::read(&stream)?;
    stream.write_all(&own.encode())?;
    Ok((stream, other))
}

fn answer(mut stream: TcpStream, own: Hello) -> io::Result<(TcpStream, Hello)> {
    configure(&stream, own.timeout)?;
    stream.write_all(&own.encode())?;
    Hello::read(&stream).map(|other| (stream, other))
}

fn configure(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))
}
