//! Calls from any thread to an operator anywhere in a chain.

mod scan;

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;

use postroom_mailbox::{Reply, ReplyError, reply_from};
pub use scan::Scan;

use crate::keyed::{KeyedCore, KeyedOperator};
use crate::operator::{Context, Operator, Request, grant};
use crate::runtime::{AddressError, Call, CallRoute, Directory, Permit};
use crate::state::{Itself, KeyState};

/// Posting never blocks, so this is what bounds the memory of calls.
const MOST_WAITING_CALLS: usize = 65_536;

impl Directory {
    pub(crate) fn operator<O: Operator>(
        &self,
        name: &str,
    ) -> Result<OperatorAddress<O>, AddressError> {
        Ok(OperatorAddress(self.address(self.find::<O, O>(name)?), PhantomData))
    }

    pub(crate) fn keyed<O: KeyedOperator>(
        &self,
        name: &str,
    ) -> Result<KeyedAddress<O>, AddressError> {
        Ok(KeyedAddress(self.address(self.find::<O, KeyedCore<O>>(name)?), PhantomData))
    }

    fn address(&self, stage: usize) -> Address {
        let (route, waiting) = (Arc::clone(&self.route), Arc::clone(&self.waiting));
        Address { stage, route, thread: self.thread, waiting }
    }
}

impl<Out> Context<'_, Out> {
    /// The operator's own address, to hand to other threads or to post itself mail.
    ///
    /// # Errors
    /// If `O` is not this operator's type.
    pub fn address<O: Operator>(&self) -> Result<OperatorAddress<O>, AddressError> {
        self.task.rt.host.directory.operator(self.name())
    }

    /// Like [`address`](Self::address), for a keyed operator.
    ///
    /// # Errors
    /// If `O` is not this operator's type.
    pub fn keyed_address<O: KeyedOperator>(&self) -> Result<KeyedAddress<O>, AddressError> {
        self.task.rt.host.directory.keyed(self.name())
    }
}

#[derive(Clone)]
struct Address {
    stage: usize,
    route: CallRoute,
    thread: Option<ThreadId>,
    waiting: Arc<AtomicUsize>,
}

impl Address {
    fn call<Target: 'static, Out: 'static, R: Send + 'static>(
        &self,
        may_emit: bool,
        request: impl FnOnce(&mut Target, &mut Context<'_, Out>) -> R + Send + 'static,
    ) -> Reply<R> {
        let (responder, reply) = reply_from(self.thread);
        let request: Request<Out> = Box::new(move |granted| match granted {
            Ok((target, cx)) => {
                let target =
                    target.downcast_mut().expect("the address checked the operator's type");
                responder.send(request(target, cx));
            }
            Err(error) => responder.fail(error),
        });
        let waiting = self.waiting.fetch_add(1, Relaxed);
        let call = Call {
            stage: self.stage,
            may_emit,
            request: Box::new(request),
            fail: |request, error| grant::<Out>(request, Err(error)),
            permit: Permit(Arc::clone(&self.waiting)),
        };
        if waiting < MOST_WAITING_CALLS {
            (self.route)(call);
        } else {
            call.refuse("too many calls wait for the task; wait for replies before making more");
        }
        reply
    }
}

/// Reaches one [`Operator`] from any thread. Dropping it does nothing.
///
/// Calls run on the task thread, between records, in the order made. They are not held up by
/// backpressure, and so may pass records that were sent before them: to keep that order, see
/// [`InputSender::ordered`](crate::InputSender::ordered). At most 65,536 may wait for one task.
pub struct OperatorAddress<O>(Address, PhantomData<fn() -> O>);

impl<O: Operator> OperatorAddress<O> {
    /// Runs `request` on the operator. A panic in it fails the task; an `Err` is just its answer.
    /// It runs whether or not there is [room](Context::has_room) for what it emits.
    pub fn call<R: Send + 'static>(
        &self,
        request: impl FnOnce(&mut O, &mut Context<'_, O::Out>) -> R + Send + 'static,
    ) -> Reply<R> {
        self.0.call(true, request)
    }

    /// Reads the operator. Unlike a call, this is answered after the operator has finished too.
    pub fn query<R: Send + 'static>(
        &self,
        read: impl FnOnce(&O) -> R + Send + 'static,
    ) -> Reply<R> {
        self.0.call(false, |operator: &mut O, _: &mut Context<'_, O::Out>| read(operator))
    }
}

/// Reaches one [`KeyedOperator`] and its state from any thread, as [`OperatorAddress`] does.
///
/// ```
/// use postroom::{BoxError, Context, EventTime, KeyState, KeyedOperator, Stream};
///
/// struct Visits;
///
/// impl KeyedOperator for Visits {
///     type Key = u32;
///     type In = u32;
///     type Out = ();
///     type State = u64;
///
///     fn on_record(&mut self, _: u32, visits: &mut KeyState<'_, u32, u64>, _: &mut Context<'_, ()>) -> Result<(), BoxError> {
///         Ok(*visits.or_default() += 1)
///     }
/// }
///
/// let (users, input) = postroom::input::<u32>(16);
/// let handle = postroom::spawn("site", || {
///     let users = Stream::from_inputs([input], EventTime::given());
///     users.key_by(|user| *user).process("visits", Visits).for_each("out", |()| Ok(())).build()
/// })?;
/// // Without `ordered_keyed`, the query could pass the records.
/// let visits = users.ordered_keyed(&handle.keyed::<Visits>("visits")?);
/// users.send_all([7, 8, 7])?;
/// assert_eq!(visits.query(7, |visits| visits.copied()).wait()?, Some(2));
/// handle.finish();
/// handle.join()?;
/// # Ok::<(), postroom::BoxError>(())
/// ```
pub struct KeyedAddress<O>(Address, PhantomData<fn() -> O>);

impl<O: KeyedOperator<Key: Send>> KeyedAddress<O> {
    /// Runs `request` on the operator, with the state and timers of `key`.
    pub fn call<R: Send + 'static>(
        &self,
        key: O::Key,
        request: impl FnOnce(&mut O, &mut KeyState<'_, O::Key, O::State>, &mut Context<'_, O::Out>) -> R
        + Send
        + 'static,
    ) -> Reply<R> {
        self.0.call(true, |core: &mut KeyedCore<O>, cx| {
            core.access(key, (&Itself, None), cx, |operator, _, state, cx| {
                request(operator, state, cx)
            })
        })
    }

    /// Reads the state of `key`.
    pub fn query<R: Send + 'static>(
        &self,
        key: O::Key,
        read: impl FnOnce(Option<&O::State>) -> R + Send + 'static,
    ) -> Reply<R> {
        self.0.call(false, move |core: &mut KeyedCore<O>, cx: &mut Context<'_, O::Out>| {
            read(core.query(&key, cx.now()))
        })
    }

    /// Gives every key that has state, with what `read` makes of that, in no stated order. Each step of
    /// the iterator may wait for the task, which reads a few hundred keys at a time between its records.
    pub fn scan<R: Send + 'static>(
        &self,
        read: impl Fn(&O::Key, &O::State) -> R + Send + Sync + 'static,
    ) -> Scan<O::Key, R> {
        Self::scan_all(Ok(vec![self.clone()]), read)
    }

    /// Scans several tasks in turn.
    pub(crate) fn scan_all<R: Send + 'static>(
        tasks: Result<Vec<Self>, ReplyError>,
        read: impl Fn(&O::Key, &O::State) -> R + Send + Sync + 'static,
    ) -> Scan<O::Key, R> {
        let (read, count) = (Arc::new(read), tasks.as_ref().map_or(1, Vec::len));
        Scan::new(count, move |task, from| {
            let (task, read) = (&tasks.as_ref().map_err(Clone::clone)?[task], Arc::clone(&read));
            let slice = move |core: &mut KeyedCore<O>, cx: &mut Context<'_, O::Out>| {
                let mut found = Vec::new();
                let next = core
                    .scan(from, cx.now(), |key, state| found.push((key.clone(), read(key, state))));
                (found, next)
            };
            task.0.call(false, slice).wait()
        })
    }
}

macro_rules! address_basics {
    ($address:ident) => {
        impl<O> $address<O> {
            pub(crate) fn with_route(&self, route: CallRoute) -> Self {
                Self(Address { route, ..self.0.clone() }, PhantomData)
            }
        }

        impl<O> Clone for $address<O> {
            fn clone(&self) -> Self {
                Self(self.0.clone(), PhantomData)
            }
        }

        impl<O> fmt::Debug for $address<O> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($address), type_name::<O>())
            }
        }
    };
}

address_basics!(OperatorAddress);
address_basics!(KeyedAddress);
