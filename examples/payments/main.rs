//! postroom inside a service: an HTTP server whose state is a task, and survives any crash.
//!
//! ```text
//! cargo run --example payments                  # a short demo against itself
//! cargo run --example payments -- DIR --port 8080
//! curl localhost:8080/payments --json '{"id": 1, "card": "visa-4242", "cents": 1250}'
//! curl localhost:8080/cards/visa-4242/confirm -X POST
//! curl localhost:8080/cards/visa-4242
//! ```

mod cards;
mod demo;
mod http;
mod monitor;
mod service;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use postroom::BoxError;
use service::Service;

/// Takes card payments over HTTP on loopback, and counts each exactly once.
#[derive(Parser)]
struct Args {
    /// Keep checkpoints in this folder, and continue from the latest [default: play a demo]
    dir: Option<PathBuf>,

    /// The port to listen on, or 0 for any that is free
    #[arg(long, default_value_t = 8080, requires = "dir")]
    port: u16,

    /// Flag a card that is not confirmed this long after a payment
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 60_000, requires = "dir")]
    confirm_within: u32,

    /// What to call the task in errors and metrics
    #[arg(long, default_value = "payments", requires = "dir")]
    name: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run(Args::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run(Args { dir, port, confirm_within, name }: Args) -> Result<(), BoxError> {
    let Some(dir) = dir else { return demo::play().await };
    let stop = stop_signal()?;
    let service =
        Service::start(&name, &dir, port, Duration::from_millis(confirm_within.into())).await?;
    eprintln!("listening on {}", service.url());
    service.serve_until(stop).await?;
    eprintln!("suspended; the same command carries on");
    Ok(())
}

/// Catches SIGTERM and Ctrl-C from now on, and resolves at the first.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
