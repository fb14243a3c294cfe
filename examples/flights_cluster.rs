//! The queries of `flights`, in a timely cluster of processes. Start each in a terminal of its own:
//!
//! ```text
//! cargo run --release --example flights_cluster -- \
//!     --out out --checkpoints checkpoints --rate 500 --processes 3 --process 0   # then 1, and 2
//! ```
//!
//! Kill or freeze one, and the others wait until you start or wake it again. Or stop them all, and carry
//! on with any number of processes or with `flights`. Either way `out` ends up with each row exactly
//! once. Each process prints its own counts.

use std::fs;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use jiff::SignedDuration;
use postroom::{BoxError, Stream};
use postroom_examples::{Args, Hourly, Program, Query, QueryName, Sessions};
use postroom_timely::{Cluster, Dataflow};

/// Counts flights and their total delay by airport and hour, in several processes
#[derive(Parser)]
#[command(name = "flights_cluster")]
struct Command {
    #[command(flatten)]
    args: Args,

    #[command(flatten)]
    peers: Peers,
}

#[derive(clap::Args)]
struct Peers {
    /// How many processes there are [default: one for each line of --hostfile, or else 1]
    #[arg(long, value_name = "COUNT")]
    processes: Option<NonZeroU16>,

    /// Which of them this is, counted from 0
    #[arg(long, value_name = "INDEX", default_value = "0")]
    process: usize,

    /// Process I listens on 127.0.0.1, at this port plus I
    #[arg(long, value_name = "PORT", default_value = "2101", conflicts_with = "hostfile")]
    base_port: NonZeroU16,

    /// A file with each process's host:port on a line of its own
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,

    /// How many workers keep the windows in each process, each on a thread of its own
    #[arg(long, value_name = "WORKERS", default_value = "1")]
    parallelism: NonZeroUsize,

    /// How long a process may be silent before it counts as lost
    #[arg(long, value_name = "TIME", default_value = "10s")]
    peer_timeout: SignedDuration,
}

fn main() -> ExitCode {
    let Command { args, peers } = Command::parse();
    Program::main(args, |program| match program.query() {
        QueryName::Hourly => program.run_cluster(peers.cluster()?, dataflow::<Hourly>(program)),
        QueryName::Sessions => program.run_cluster(peers.cluster()?, dataflow::<Sessions>(program)),
    })
}

/// One worker reads, so that which flights are late does not depend on timing.
fn dataflow<Q: Query>(program: &Program) -> Dataflow<Q::Row> {
    let (reader, writer) = (program.clone(), program.clone());
    Dataflow::by_key_ref(
        move |_| Ok(Stream::from_source(reader.input()?, Q::time())),
        Q::key,
        move |rows, _| Ok(writer.output(Q::windows(rows), Q::HEADER)),
    )
    .readers(1)
}

impl Peers {
    fn cluster(&self) -> Result<Cluster, BoxError> {
        let addresses = match &self.hostfile {
            Some(file) => self.listed_in(file)?,
            None => self.on_loopback()?,
        };
        let cluster = Cluster::new(addresses, self.process).threads(self.parallelism.get());
        Ok(cluster.peer_timeout(self.peer_timeout.try_into().unwrap_or_default()))
    }

    fn on_loopback(&self) -> Result<Vec<String>, BoxError> {
        let last = self.base_port.checked_add(self.processes.map_or(0, |count| count.get() - 1));
        let ports =
            self.base_port.get()..=last.ok_or("ports end at 65535; lower --base-port")?.get();
        Ok(ports.map(|port| format!("127.0.0.1:{port}")).collect())
    }

    fn listed_in(&self, file: &Path) -> Result<Vec<String>, BoxError> {
        let name = file.display();
        let text =
            fs::read_to_string(file).map_err(|error| format!("cannot read {name}: {error}"))?;
        let hosts = Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let wanted = self.processes.map_or(hosts.len().max(1), |count| count.get().into());
        let too_few = || {
            format!("{name} has {} of {wanted} addresses; add a host:port for each", hosts.len())
        };
        Ok(hosts.get(..wanted).ok_or_else(too_few)?.to_vec())
    }
}
