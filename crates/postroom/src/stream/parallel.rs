//! A chain that several threads each build, and cut into tasks wherever records must change threads.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use super::{Mode, Pipeline, Stream};
use crate::chain::{Applied, Boxed, Chain, Pushed, inlet};
use crate::checkpoint::Share;
use crate::event_time::{EventTime, TimeOf};
use crate::exchange::{Ends, FindTask, Mesh, Partitioner, RecordWriter, watched};
use crate::runtime::{Piece, Plan, UsageError};
use crate::source::Source;
use crate::state::{KeyRouter, KeySelector, KeyWatch};

/// How the names of an exchange's two stages begin.
const EXCHANGE: &str = "exchange #";

/// A stream of a [parallel](crate::Job::parallel) chain, as a function [takes and returns](Stream::apply) it.
pub type ParallelStream<T> = Stream<T, Boxed<T>, Parallel>;

/// The [`Mode`] of a chain that [several threads](crate::Job::parallel) run. Its records must be `Send` where
/// it is keyed, merged or split.
#[derive(derive_more::Debug, Clone)]
#[debug("Parallel({:?})", self.0.share)]
pub struct Parallel(Rc<Cuts>);

/// One of the threads of a [parallel](crate::Job::parallel) chain, while it builds its copy of that.
#[derive(Debug)]
pub struct Worker(Parallel);

struct Cuts {
    share: Share,
    mesh: Arc<Mesh>,
    /// How many there have been.
    count: Cell<usize>,
    /// Another thread has made one of them for other records.
    is_unlike: Cell<bool>,
    /// The pieces that have ended so far.
    pieces: RefCell<Vec<Pipeline>>,
}

impl Worker {
    pub(crate) fn new(share: Share, mesh: Arc<Mesh>) -> Self {
        let (count, is_unlike, pieces) = Default::default();
        Self(Parallel(Rc::new(Cuts { share, mesh, count, is_unlike, pieces })))
    }

    /// Starts a stream, as [`Stream::from_source`] does.
    ///
    /// A source that [divides its input](Source::reads_its_share) is read by all the threads. Any other is opened
    /// only by the first, which also runs the steps up to the first key, so that a key's records keep their order.
    pub fn read<T: 'static, S: Source<Out = T>, F: TimeOf<T>>(
        &self,
        source: S,
        event_time: EventTime<F>,
    ) -> Stream<T, impl Chain<T, In = Infallible> + use<T, S, F>, Parallel> {
        let is_alone = !source.reads_its_share();
        let Stream { chain, mut plan, .. } = Stream::from_source(source, event_time);
        plan.piece = Piece { is_parallel: true, is_alone, reads_sources: true, depth: 0 };
        Stream::new(chain, plan, self.0.clone())
    }

    /// All the pieces, of which `last` is the one that the program returned.
    pub(crate) fn finish(self, last: Pipeline) -> Result<Vec<Pipeline>, UsageError> {
        let Cuts { mesh, count, is_unlike, pieces, .. } = &*self.0.0;
        let mut pieces = pieces.take();
        if !last.plan.piece.is_parallel {
            return Err(UsageError::NotReadByWorker);
        }
        pieces.push(last);
        if pieces.iter().any(Pipeline::has_settings) {
            return Err(UsageError::SettingsOnParallelChain);
        }
        let stages = pieces.iter().flat_map(|piece| &piece.plan.stages);
        if is_unlike.get() || !mesh.agree(pieces.iter().map(|piece| piece.plan.piece).collect()) {
            return Err(UsageError::UnlikeWorkers);
        } else if stages.filter(|stage| stage.name.starts_with(EXCHANGE)).count() < 2 * count.get()
        {
            return Err(UsageError::StreamLeftLoose);
        }
        let mut all = Plan::new();
        pieces.iter().for_each(|piece| all.adopt_settings(&piece.plan));
        pieces.iter_mut().for_each(|piece| piece.plan.adopt_settings(&all));
        Ok(pieces)
    }
}

impl Parallel {
    fn threads(&self, is_alone: bool) -> usize {
        if is_alone { 1 } else { self.0.share.count() }
    }

    /// Joins the piece `from` to a new one. Returns a writer for the one, and the start of the other.
    fn join<T: Send + 'static, F: FindTask<T> + ?Sized>(
        &self,
        from: Piece,
        watch: impl FnOnce() -> Option<KeyWatch>,
        partitioner: impl FnOnce(Option<KeyWatch>) -> Partitioner<T, F>,
        is_forward: bool,
    ) -> (String, RecordWriter<T, F>, ParallelStream<T>) {
        let Cuts { share, mesh, count, is_unlike, .. } = &*self.0;
        let number = count.replace(count.get() + 1);
        let name = format!("{EXCHANGE}{}", number + 1);
        let to = Piece {
            is_alone: from.is_alone && is_forward,
            reads_sources: from.reads_sources && is_forward,
            depth: from.depth + 1,
            ..from
        };
        let tasks = [from, to].map(|piece| self.threads(piece.is_alone));
        let ends = mesh.ends(number, tasks, is_forward, watch, share.index());
        is_unlike.set(is_unlike.get() || ends.is_none());
        let Ends { outboxes, inputs, watch } = ends.unwrap_or_default();
        let writer = RecordWriter::new(outboxes, partitioner(watch), mesh.router.clone(), 0);
        let Stream { chain, mut plan, .. } = Stream::from_exchange(&name, inputs);
        plan.piece = to;
        (name, writer, Stream::new(Boxed::new(chain), plan, self.clone()))
    }

    /// Ends a piece with `stream`, and starts one on every thread that gets the records `find` gives it.
    fn cut<T: Send + 'static, C: Chain<T>, F: FindTask<T>>(
        stream: Stream<T, C, Self>,
        watch: impl FnOnce() -> Option<KeyWatch>,
        find: impl FnOnce(Option<KeyWatch>) -> F,
    ) -> Stream<T, Applied<T, C::In>, Self> {
        stream.apply(|stream| {
            let mode = stream.mode.clone();
            if mode.0.share.count() == 1 {
                return stream;
            }
            let by_key = |watch| Partitioner::ByKey(Arc::new(find(watch)));
            let (name, writer, next) = mode.join(stream.plan.piece, watch, by_key, false);
            mode.0.pieces.borrow_mut().push(stream.write_to(name, writer).boxed());
            next
        })
    }
}

impl<T: Send + 'static> Mode<T> for Parallel {
    type Chain<C: Chain<T>> = Applied<T, C::In>;
    type Selector<S: KeySelector<T>> = Rc<S>;
    type Side<P: Chain<Infallible, In = T>> = Boxed<Infallible, T>;

    fn partition<C: Chain<T>, S: KeySelector<T>>(
        stream: Stream<T, C, Self>,
        selector: S,
    ) -> (Stream<T, Applied<T, C::In>, Self>, Rc<S>) {
        let selector = Rc::new(selector);
        let find = |watch| find_owner(Rc::clone(&selector), watch);
        (Self::cut(stream, KeyWatch::of::<S::Key>, find), selector)
    }

    fn spread<C: Chain<T>>(
        stream: Stream<T, C, Self>,
        is_needed: bool,
    ) -> Stream<T, Applied<T, C::In>, Self> {
        if is_needed && stream.plan.piece.reads_sources {
            // The records stay on their thread, and so in order.
            let own = stream.mode.0.share.index();
            Self::cut(stream, || None, |_| move |_: &T, _: &mut KeyRouter, _| Ok(own))
        } else {
            stream.apply(|stream| stream)
        }
    }

    /// A side is a piece of its own, on the same thread, so that it can be cut in its turn.
    fn part<P: Chain<Infallible, In = T>>(
        &self,
        plan: &Plan,
        side: impl FnOnce(Stream<T, Applied<T, T>, Self>) -> Pipeline<P>,
    ) -> Pipeline<Boxed<Infallible, T>> {
        let forward = |_| <Partitioner<T>>::Forward;
        let (name, writer, next) = self.join(plan.piece, || None, forward, true);
        let pushed = Stream::new(Pushed(PhantomData), Plan::new(), self.clone());
        let side = side(pushed.apply(|_| next)).map_chain(|chain| inlet(chain).0);
        self.0.pieces.borrow_mut().push(side);
        Stream::pushed().write_to(name, writer).boxed()
    }
}

fn find_owner<T, S: KeySelector<T>>(selector: Rc<S>, watch: Option<KeyWatch>) -> impl FindTask<T> {
    // Only an owned key is known to be serializable. Copying into the last one does not allocate.
    let last = RefCell::new(None);
    move |record: &T, router: &mut KeyRouter, tasks| {
        let task = match (selector.key(record), &mut *last.borrow_mut()) {
            (Cow::Owned(key), _) => router.task_of(&key, tasks),
            (Cow::Borrowed(key), Some(last)) => {
                key.clone_into(last);
                router.task_of(last, tasks)
            }
            (Cow::Borrowed(key), none) => router.task_of(none.insert(key.to_owned()), tasks),
        };
        watched(task?, router, watch.as_ref())
    }
}
