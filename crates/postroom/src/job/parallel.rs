//! A job that is one chain, on several threads.

use std::convert::Infallible;
use std::iter;
use std::sync::Arc;

use postroom_mailbox::BoxError;

use super::graph::Group;
use super::wiring::Seat;
use super::{Job, Wiring};
use crate::chain::Chain;
use crate::checkpoint::Share;
use crate::runtime::StagePlan;
use crate::stream::{Pipeline, Worker};

impl Job {
    /// A job that runs one chain on `threads` threads. Each calls `build`, again at each restart, and must build the
    /// same chain, from [`Worker::read`].
    ///
    /// Wherever the chain is keyed, its records go to the thread that owns their key. The checkpoints open with any
    /// number of threads, and in a single task with the same steps.
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::aggregates::sum;
    /// use postroom::{EventTime, IterSource, Job, Timestamp, Tumbling};
    ///
    /// let job = Job::parallel("sums", 4, |worker| {
    ///     Ok(worker
    ///         .read(IterSource::new(0..2000), EventTime::of(|n: &i64| Timestamp::from_millis(*n)))
    ///         .key_by(|n| n % 10)
    ///         .window(Tumbling::of(Duration::from_secs(1)))
    ///         .aggregate("sums", sum(|n| *n))
    ///         .for_each("print", |sum| Ok(println!("{sum:?}"))))
    /// });
    /// assert_eq!(job.run()?.records(), 2000);
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn parallel<C: Chain<Infallible, In = Infallible>>(
        name: &str,
        threads: usize,
        build: impl Fn(&Worker) -> Result<Pipeline<C>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let build = Arc::new(move |Wiring { seat, mesh, .. }: &mut Wiring| {
            let worker = Worker::new(seat.share, Arc::clone(mesh));
            let last = build(&worker)?.boxed();
            Ok(seat_pieces(worker.finish(last)?, seat))
        });
        let mut job = Self::new(name);
        job.graph.groups.push(Group { name: name.to_owned(), count: threads, build });
        job.graph.is_parallel = true;
        job
    }
}

/// Makes each piece a group, and keeps those that `thread` has a task of.
fn seat_pieces(pieces: Vec<Pipeline>, thread: &Seat) -> Vec<(Seat, Pipeline)> {
    if thread.share.is_whole() && pieces.len() == 1 {
        return pieces.into_iter().map(|only| (thread.clone(), only)).collect();
    }
    let (mut seated, mut first, thread) = (Vec::new(), 0, thread.share);
    for (group, (name, pipeline)) in names(&pieces).iter().zip(pieces).enumerate() {
        let piece = pipeline.plan.piece;
        let tasks = if piece.is_alone { 1 } else { thread.count() };
        if let Some(share) = Share::new(thread.index(), tasks) {
            seated.push((
                Seat::new(name, group, share, first + share.index(), piece.depth),
                pipeline,
            ));
        }
        first += tasks;
    }
    seated
}

/// Names each piece after its first operator with a name. One that has none takes the name that its
/// records come to next, as in `before totals`.
fn names(pieces: &[Pipeline]) -> Vec<String> {
    let own =
        |piece: &Pipeline| Some(piece.plan.stages.iter().find(|it| it.stateful)?.name.clone());
    let next = |piece: &&Pipeline| {
        let exchange = &piece.plan.stages.last()?.name;
        let reads = |it: &StagePlan| it.is_exchange() && it.name == *exchange;
        pieces.iter().find(|it| it.plan.stages.iter().any(reads))
    };
    let mut names = Vec::new();
    for piece in pieces {
        let name = own(piece).unwrap_or_else(|| {
            let named = iter::successors(Some(piece), next).find_map(own).unwrap_or_default();
            let mut name = format!("before {named}");
            // Both sides of a join may be such pieces.
            while names.contains(&name) {
                name.insert_str(0, "also ");
            }
            name
        });
        names.push(name);
    }
    names
}
