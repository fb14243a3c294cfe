//! Calls from any thread to an operator anywhere in a chain.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::ThreadId;

use postroom_mailbox::{Reply, ReplyError, reply_from};

use super::{Context, KeyedCore, KeyedOperator, Operator, Plan, StagePlan};
use crate::state::{Itself, KeyState};

/// Posting never blocks, so this is what bounds the memory of calls.
const MOST_WAITING_CALLS: usize = 65_536;

/// Why no address was found.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// No operator has the name.
    #[error("no operator is named `{name}`; the names are {known:?}")]
    #[non_exhaustive]
    NoSuchOperator {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// The operator is of another type, or only one of the two is keyed.
    #[error(
        "`{name}` is {found}, not {asked}; name its type, and ask for a keyed operator with `keyed`"
    )]
    #[non_exhaustive]
    WrongType {
        /// The operator's name.
        name: String,
        /// The type that was asked for.
        asked: &'static str,
        /// The type that it has.
        found: &'static str,
    },
}

/// Carries a call to its task, or refuses it.
pub(crate) type Route = Arc<dyn Fn(Call) + Send + Sync>;

/// A chain's operators by name, and the way to reach them.
pub(crate) struct Directory {
    stages: Vec<StagePlan>,
    route: Route,
    thread: Option<ThreadId>,
    waiting: Arc<AtomicUsize>,
}

impl Directory {
    /// `thread` is the one that runs the chain, if it cannot move.
    pub(crate) fn new(plan: &Plan, route: Route, thread: Option<ThreadId>) -> Self {
        Self { stages: plan.stages.clone(), route, thread, waiting: Arc::default() }
    }

    pub(crate) fn name_of(&self, stage: usize) -> Option<&str> {
        Some(&self.stages.get(stage)?.name)
    }

    pub(crate) fn thread(&self) -> Option<ThreadId> {
        self.thread
    }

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

    pub(super) fn find<O, Target: 'static>(&self, name: &str) -> Result<usize, AddressError> {
        let named = || self.stages.iter().enumerate().filter(|(_, stage)| stage.stateful);
        let Some((index, stage)) = named().find(|(_, stage)| stage.name == name) else {
            let known = named().map(|(_, stage)| stage.name.clone()).collect();
            return Err(AddressError::NoSuchOperator { name: name.to_owned(), known });
        };
        if stage.target != TypeId::of::<Target>() {
            let (asked, found) = (type_name::<O>(), stage.type_name);
            return Err(AddressError::WrongType { name: name.to_owned(), asked, found });
        }
        Ok(index)
    }

    fn address(&self, stage: usize) -> Address {
        let (route, waiting) = (Arc::clone(&self.route), Arc::clone(&self.waiting));
        Address { stage, route, thread: self.thread, waiting }
    }

    /// Whether the call was made to this chain, and not sent through another task's input.
    pub(super) fn is_addressee_of(&self, call: &Call) -> bool {
        Arc::ptr_eq(&self.waiting, &call.permit.0)
    }
}

type Granted<'a, 'b, Out> = Result<(&'a mut dyn Any, &'a mut Context<'b, Out>), ReplyError>;
type Request<Out> = Box<dyn FnOnce(Granted<'_, '_, Out>) + Send>;

/// A closure on its way to an operator. Dropping it fails its reply.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Call {
    pub(super) stage: usize,
    pub(super) may_emit: bool,
    /// A `Request` for the operator's output type.
    request: Box<dyn Any + Send>,
    fail: fn(Box<dyn Any + Send>, ReplyError),
    permit: Permit,
}

/// Counts one waiting call.
struct Permit(Arc<AtomicUsize>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn grant<Out: 'static>(request: Box<dyn Any + Send>, granted: Granted<'_, '_, Out>) {
    request.downcast::<Request<Out>>().expect("the address checked the operator's type")(granted);
}

impl Call {
    pub(super) fn run<Out: 'static>(self, target: &mut dyn Any, cx: &mut Context<'_, Out>) {
        grant(self.request, Ok((target, cx)));
    }

    pub(crate) fn refuse(self, reason: &str) {
        (self.fail)(self.request, ReplyError::Refused(reason.to_owned()));
    }
}

#[derive(Clone)]
struct Address {
    stage: usize,
    route: Route,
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
            core.access(key, &Itself, cx, |operator, _, state, cx| request(operator, state, cx))
        })
    }

    /// Reads the state of `key`.
    pub fn query<R: Send + 'static>(
        &self,
        key: O::Key,
        read: impl FnOnce(Option<&O::State>) -> R + Send + 'static,
    ) -> Reply<R> {
        self.0.call(false, move |core: &mut KeyedCore<O>, cx: &mut Context<'_, O::Out>| {
            read(core.get(&key, cx.now()))
        })
    }
}

macro_rules! address_basics {
    ($address:ident) => {
        impl<O> $address<O> {
            pub(crate) fn with_route(&self, route: Route) -> Self {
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
