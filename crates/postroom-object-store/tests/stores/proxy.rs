//! An HTTP proxy on loopback that delays, cuts and loses requests and replies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

/// What becomes of one request.
#[derive(Clone)]
pub(crate) enum Fate {
    Pass,
    Delay(Duration),
    LoseRequest,
    LoseReply,
    /// The last half of the reply's body is lost.
    CutReply,
    /// The server never sees it, and the proxy answers with this status and body.
    Refuse(u16, &'static str),
    /// It waits at the barrier twice: once it has arrived, and before it goes on.
    Hold(Arc<Barrier>),
}

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
    is_closed: Arc<AtomicBool>,
}

impl Proxy {
    /// `fate` is given the first line of each request.
    pub(crate) fn new(
        server: SocketAddr,
        mut fate: impl FnMut(&str) -> Fate + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let proxy = Self { address, requests: Arc::default(), is_closed: Arc::default() };
        let (requests, is_closed) = (proxy.requests.clone(), proxy.is_closed.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_closed.load(SeqCst)) {
                let (mut client, mut line) = (BufReader::new(client), String::new());
                if client.read_line(&mut line).is_ok_and(|length| length > 0) {
                    requests.lock().unwrap().push(line.clone());
                    let fate = fate(&line);
                    thread::spawn(move || serve(client, line, server, fate));
                }
            }
        });
        proxy
    }

    /// How many requests so far have all these in their first line.
    pub(crate) fn count(&self, parts: &[&str]) -> usize {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|line| parts.iter().all(|part| line.contains(part))).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.is_closed.store(true, SeqCst);
        drop(TcpStream::connect(self.address));
    }
}

/// Each connection carries one request, so that a reply ends where its stream does.
fn serve(
    mut client: BufReader<TcpStream>,
    line: String,
    server: SocketAddr,
    fate: Fate,
) -> io::Result<()> {
    let (mut head, mut length) = (line + "connection: close\r\n", 0);
    for header in client.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()) {
        length = header.strip_prefix("content-length: ").map_or(length, |it| it.parse().unwrap());
        head += &(header + "\r\n");
    }
    let mut body = vec![0; length];
    client.read_exact(&mut body)?;
    let mut client = client.into_inner();
    match &fate {
        Fate::LoseRequest => return Ok(()),
        Fate::Refuse(status, body) => {
            let headers = format!("connection: close\r\ncontent-length: {}", body.len());
            return write!(client, "HTTP/1.1 {status} No\r\n{headers}\r\n\r\n{body}");
        }
        Fate::Hold(barrier) => (0..2).for_each(|_| _ = barrier.wait()),
        _ => {}
    }
    let (mut server, mut reply) = (TcpStream::connect(server)?, Vec::new());
    server.write_all(&[head.as_bytes(), b"\r\n", &body].concat())?;
    server.read_to_end(&mut reply)?;
    match fate {
        Fate::Delay(delay) => thread::sleep(delay),
        Fate::LoseReply => reply.clear(),
        Fate::CutReply => {
            let head = reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap_or(0);
            reply.truncate((head + 3 + reply.len()) / 2);
        }
        _ => {}
    }
    client.write_all(&reply)
}
