//! Starts the task and the server, and stops them in the right order.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use axum::Router;
use postroom::{BoxError, Checkpoints, EventTime, Handle, Stream};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::cards::{Cards, Command};
use crate::http::Ledger;

/// An answer waits for the next checkpoint, which all the requests since the last one share.
const CHECKPOINT_EVERY: Duration = Duration::from_millis(50);
/// How long a stop waits for the requests under way.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Service {
    task: Handle,
    routes: Router,
    listener: TcpListener,
    address: SocketAddr,
}

impl Service {
    pub(crate) async fn start(
        name: &str,
        dir: &Path,
        port: u16,
        confirm_within: Duration,
    ) -> Result<Self, BoxError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            format!("cannot listen on port {port}: {error}; choose another --port")
        })?;

        let (commands, input) = postroom::input::<Command>(1024);
        let checkpoints = Checkpoints::in_dir(dir).every(CHECKPOINT_EVERY);
        let task = postroom::spawn(name, move || {
            Stream::from_inputs([input], EventTime::given())
                .key_by_ref(|command| command.card.as_str())
                .process("cards", Cards { confirm_within })
                .for_each("alerts", |card| {
                    eprintln!("alert: {card} was not confirmed in time");
                    Ok(())
                })
                .checkpoints(checkpoints)
                .build()
        })?;
        let routes = Ledger { commands, cards: task.keyed("cards")? }
            .routes()
            .merge(crate::monitor::routes(&task));
        Ok(Self { task, routes, address: listener.local_addr()?, listener })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until `stop` resolves or the task fails. Then it suspends the task, whose last checkpoint
    /// keeps the timers pending.
    pub(crate) async fn serve_until(self, stop: impl Future) -> Result<(), BoxError> {
        let (close, closed) = oneshot::channel::<()>();
        let server = axum::serve(self.listener, self.routes)
            .with_graceful_shutdown(async { _ = closed.await });
        let server = tokio::spawn(server.into_future());
        tokio::select! {
            _ = stop => {}
            _ = self.task.exit() => {}
        }
        drop(close);
        // A client that stalls must not keep the task from suspending.
        _ = tokio::time::timeout(GRACE, server).await;
        self.task.suspend();
        self.task.exit().await??;
        Ok(())
    }
}
