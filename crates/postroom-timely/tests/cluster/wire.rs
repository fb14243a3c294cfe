//! A proxy on loopback, whose connections a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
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

pub(crate) struct Wire {
    pub(crate) address: String,
    state: Arc<Mutex<State>>,
}

impl Wire {
    pub(crate) fn to(target: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = Arc::clone(&wire.state);
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                if let Some(Ok(called)) = (!state.is_down).then(|| TcpStream::connect(&target)) {
                    let ends = [caller, called].map(Arc::new);
                    for (from, to) in [(0, 1), (1, 0)] {
                        let (ends, is_muted) = (ends.clone(), Arc::clone(&state.is_muted));
                        thread::spawn(move || copy(&ends[from], &ends[to], &is_muted));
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
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, is_muted: &AtomicBool) {
    drop(to.set_nodelay(true));
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !is_muted.load(SeqCst) {
            drop(to.write_all(&buffer[..length]));
        }
    }
    if !is_muted.load(SeqCst) {
        drop(to.shutdown(Shutdown::Write));
    }
}
