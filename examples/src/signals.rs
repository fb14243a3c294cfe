//! Ctrl-C and SIGTERM: the first asks for a stop, and the second exits at once.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

#[derive(Debug, Default)]
pub(crate) struct Signals {
    received: Arc<AtomicBool>,
    /// Not set by the handler, because `timeout` and the like deliver one request twice in a row.
    stopping: Arc<AtomicBool>,
}

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&signals.stopping))?;
            flag::register(signal, Arc::clone(&signals.received))?;
        }
        Ok(signals)
    }

    /// Whether a stop has been asked for. It says so once, and from then on a signal kills.
    pub(crate) fn take_request(&self) -> bool {
        self.received.load(SeqCst) && !self.stopping.swap(true, SeqCst)
    }
}
