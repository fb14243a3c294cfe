//! One actor, on one thread, serves 10,000 loopback connections and still answers its mail.
//!
//! The clients are in a second process, so that each process needs one file for a connection.

use std::collections::HashMap;
use std::env;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};

use postroom_mailbox::mio::{Interest, net};
use postroom_mailbox::{
    Actor, ActorContext, ActorOptions, BoxError, Readiness, Registered, spawn_actor,
};

const CONNECTIONS: u64 = 10_000;
/// Files that a process needs for other things.
const SPARE_FILES: u64 = 32;
const LISTENER: usize = 0;

struct Connection {
    socket: Registered<net::TcpStream>,
    unsent: Vec<u8>,
}

impl Connection {
    /// Echoes until the socket would block, which is an error, or the client has hung up.
    fn echo(&mut self) -> io::Result<()> {
        let mut buffer = [0; 1024];
        loop {
            // Reading only once all is written holds back a client that does not read.
            while !self.unsent.is_empty() {
                let written = self.socket.write(&self.unsent)?;
                self.unsent.drain(..written);
            }
            match self.socket.read(&mut buffer)? {
                0 => return Ok(()),
                count => self.unsent.extend(&buffer[..count]),
            }
        }
    }
}

#[derive(Default)]
struct Server {
    listener: Option<Registered<net::TcpListener>>,
    connections: HashMap<usize, Connection>,
    accepted: usize,
}

impl Server {
    fn listen(&mut self, cx: &mut ActorContext<Self>) -> io::Result<SocketAddr> {
        let listener = net::TcpListener::bind(([127, 0, 0, 1], 0).into())?;
        let listener = cx.register(listener, LISTENER, Interest::READABLE)?;
        self.listener.insert(listener).get_ref().local_addr()
    }

    fn accept(&mut self, cx: &mut ActorContext<Self>) -> io::Result<()> {
        let Some(listener) = &mut self.listener else { return Ok(()) };
        let (socket, _) = listener.read_with(|listener| listener.accept())?;
        self.accepted += 1;
        let socket = cx.register(socket, self.accepted, Interest::READABLE | Interest::WRITABLE)?;
        self.connections.insert(self.accepted, Connection { socket, unsent: Vec::new() });
        Ok(())
    }
}

fn would_block(result: &io::Result<()>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

impl Actor for Server {
    type Message = std::convert::Infallible;

    fn on_message(
        &mut self,
        message: Self::Message,
        _: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        match message {}
    }

    fn on_ready(
        &mut self,
        token: usize,
        _: Readiness,
        cx: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        if let Some(connection) = self.connections.get_mut(&token) {
            if !would_block(&connection.echo()) {
                self.connections.remove(&token);
            }
            return Ok(());
        }
        // One at a time will do, since a read that succeeds is followed by another call.
        let accepted = self.accept(cx);
        if would_block(&accepted) { Ok(()) } else { Ok(accepted?) }
    }
}

/// Raises the limit on open files as far as is needed and allowed, and returns how many connections fit.
fn connections_that_fit() -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let (limit, wanted) = (getrlimit(Resource::Nofile), CONNECTIONS + SPARE_FILES);
        let current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        // If that is refused, the old limit stands.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        if let Some(files) = getrlimit(Resource::Nofile).current {
            return files.saturating_sub(SPARE_FILES).min(CONNECTIONS);
        }
    }
    CONNECTIONS
}

/// Opens the connections, checks two echoes on each, and holds them until its input ends.
fn clients(server: SocketAddr) -> Result<(), BoxError> {
    let (count, mut sockets) = (connections_that_fit(), Vec::new());
    // A few at a time, or the listener's queue would overflow and the system would retry a second later.
    while (sockets.len() as u64) < count {
        let few = (count - sockets.len() as u64).min(64);
        let few = (0..few).map(|_| TcpStream::connect(server)).collect::<io::Result<Vec<_>>>()?;
        check_echoes(&few)?;
        sockets.extend(few);
    }
    check_echoes(&sockets)?;
    println!("{count}");
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

fn check_echoes(sockets: &[TcpStream]) -> Result<(), BoxError> {
    for (number, mut socket) in sockets.iter().enumerate() {
        socket.write_all(&number.to_le_bytes())?;
    }
    for (number, mut socket) in sockets.iter().enumerate() {
        let mut echo = [0; size_of::<usize>()];
        socket.read_exact(&mut echo)?;
        if echo != number.to_le_bytes() {
            return Err(format!("connection {number} got another's echo").into());
        }
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    if let Ok(server) = env::var("ACTOR_ECHO_SERVER") {
        return clients(server.parse()?);
    }
    let fit = connections_that_fit();
    if fit < CONNECTIONS {
        println!("The limit on open files allows {fit} connections. `ulimit -n` raises it.");
    }
    let server = spawn_actor(ActorOptions::named("echo"), || Ok(Server::default()))?;
    let address = server.call(Server::listen).wait()??;

    let mut clients = Command::new(env::current_exe()?);
    clients.env("ACTOR_ECHO_SERVER", address.to_string());
    let mut clients = clients.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut report = BufReader::new(clients.stdout.take().ok_or("no pipe")?).lines();
    let checked = report.next().ok_or("the clients failed")??;
    println!("{checked} clients each had two messages echoed.");

    let open = server.call(|server, _| server.connections.len()).wait()?;
    println!("One actor holds {open} connections, and answered this call on the same thread.");

    server.stop();
    server.join()?;
    // Waiting closes the clients' input, which ends them.
    clients.wait()?;
    Ok(())
}
