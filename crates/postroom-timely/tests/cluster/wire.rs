//! A proxy on loopback, whose connections a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
struct State {
    is_down: bool,
    streams: Vec<Arc<TcpStream>>,
    /// Shared by the connections that were made since the last `mute`.
    is_muted: Arc<AtomicBool>,
}

#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) address: String,
    /// Where the first process is to listen.
    pub(crate) target: String,
    state: Arc<Mutex<State>>,
}

impl Wire {
    pub(crate) fn to_a_free_port() -> Self {
        let (target, claim) = claim_a_port();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let wire = Self { address, target: target.clone(), state: Arc::default() };
        let shared = Arc::clone(&wire.state);
        thread::spawn(move || {
            let _claim = claim;
            for caller in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if let Some(Ok(called)) = (!state.is_down).then(|| TcpStream::connect(&target)) {
                    let ends = [caller, called].map(Arc::new);
                    for (from, to) in [(0, 1), (1, 0)] {
                        let (ends, is_muted) = (ends.clone(), Arc::clone(&state.is_muted));
                        let shared = Arc::clone(&shared);
                        thread::spawn(move || copy(&ends[from], &ends[to], &is_muted, &shared));
                    }
                    state.streams.extend(ends);
                }
            }
        });
        wire
    }

    /// Closes the connections, and refuses new ones until it is mended.
    pub(crate) fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_down = true;
        state.streams.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub(crate) fn mend(&self) {
        self.state.lock().unwrap().is_down = false;
    }

    /// The connections so far stay open, and pass nothing on.
    pub(crate) fn mute(&self) {
        std::mem::take(&mut self.state.lock().unwrap().is_muted).store(true, SeqCst);
    }

    /// It reads nothing meanwhile, and loses nothing.
    #[allow(dead_code, reason = "the test of memory uses it")]
    pub(crate) fn stall_during(&self, wait: impl FnOnce()) {
        let _state = self.state.lock().unwrap();
        wait();
    }
}

/// The port stays free until a process listens there, and between two that do. So its UDP twin is held,
/// which keeps out every other test, in other programs too.
fn claim_a_port() -> (String, UdpSocket) {
    // These are below the ports that the system gives to outgoing connections.
    let mut addresses = (29_000..32_000).map(|port| format!("127.0.0.1:{port}"));
    let claim = |address: String| {
        let claim = UdpSocket::bind(&address).ok()?;
        TcpListener::bind(&address).is_ok().then_some((address, claim))
    };
    addresses.find_map(claim).expect("some port is free")
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, is_muted: &AtomicBool, state: &Mutex<State>) {
    drop(to.set_nodelay(true));
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        drop(state.lock()); // Waits out a stall.
        if !is_muted.load(SeqCst) {
            drop(to.write_all(&buffer[..length]));
        }
    }
    if !is_muted.load(SeqCst) {
        drop(to.shutdown(Shutdown::Write));
    }
}
