//! Inputs that other threads push into.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use postroom_mailbox::{
    Receiver, Reply, Responder, SendError, SendTimeoutError, Sender, Timestamp, TrySendError, lane,
};

use crate::address::{KeyedAddress, OperatorAddress};
use crate::checkpoint::CheckpointId;
use crate::operator::Element;
use crate::runtime::{Call, CallRoute, RecordId};
use crate::source::{Announcement, Urgent};
use crate::threads::Readers;

/// What travels in an input lane.
pub(crate) enum Item<T> {
    /// Only a record from another task of the job has an id already.
    Record(T, Option<Timestamp>, RecordId),
    /// Any element but a record.
    Signal(Element<T>),
    Tracked(T, Responder<CheckpointId>),
    /// Boxed, since it would make every item as large as itself.
    Call(Box<Call>),
}

impl<T> Item<T> {
    #[inline]
    fn record(record: T) -> Self {
        Self::Record(record, None, RecordId::NONE)
    }

    #[inline]
    pub(super) fn element(element: Element<T>) -> Self {
        match element {
            Element::Record(record, timestamp) => Self::Record(record, timestamp, RecordId::NONE),
            signal => Self::Signal(signal),
        }
    }

    #[inline]
    pub(super) fn is_record(&self) -> bool {
        matches!(self, Self::Record(..))
    }

    fn into_element(self) -> Element<T> {
        match self {
            Self::Record(record, timestamp, _) => Element::Record(record, timestamp),
            Self::Signal(signal) => signal,
            _ => unreachable!("a lane hands back what it was given"),
        }
    }

    fn into_record(self) -> T {
        match self {
            Self::Record(record, ..) | Self::Tracked(record, _) => record,
            _ => unreachable!("a lane hands back what it was given"),
        }
    }

    fn tracked(record: T, readers: &Readers) -> (Self, Receipt) {
        let (responder, receipt) = readers.reply();
        (Self::Tracked(record, responder), receipt)
    }
}

/// Resolves when a durable checkpoint covers a record, to that checkpoint's id.
///
/// The record's effect on state, and on two-phase sinks, then survives any crash. An error
/// promises nothing either way, so a sender that tries again should have duplicates dropped by id.
pub type Receipt = Reply<CheckpointId>;

/// What it means when a lane closes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Closing {
    /// Nobody said. If a task feeds the lane, that task has failed.
    Unexplained,
    Suspended,
    Ended,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SharedClosing(Arc<AtomicU8>);

impl SharedClosing {
    pub(super) fn raise_to(&self, closing: Closing) {
        self.0.fetch_max(closing as u8, SeqCst);
    }

    pub(crate) fn get(&self) -> Closing {
        [Closing::Unexplained, Closing::Suspended, Closing::Ended][usize::from(self.0.load(SeqCst))]
    }
}

/// Makes an input that holds `capacity` elements, or one if that is zero.
///
/// Give the [`Input`] to [`Stream::from_inputs`](crate::Stream::from_inputs).
///
/// ```
/// use postroom::{Element, EventTime, Stream, Timestamp};
///
/// let (sender, input) = postroom::input(16);
/// let pushing = std::thread::spawn(move || {
///     sender.send("now")?;
///     let at_noon = Element::Record("noon", Some(Timestamp::from_millis(43_200_000)));
///     sender.send_element(at_noon)?;
///     Ok::<(), postroom::BoxError>(()) // Dropping the sender ends the input.
/// });
/// let stream = Stream::from_inputs([input], EventTime::given());
/// let report = stream.for_each("print", |word| Ok(println!("{word}"))).build()?.run()?;
/// assert_eq!(report.records(), 2);
/// pushing.join().unwrap()?;
/// # Ok::<(), postroom::BoxError>(())
/// ```
pub fn input<T: Send + 'static>(capacity: usize) -> (InputSender<T>, Input<T>) {
    let (sender, receiver) = lane(capacity);
    let (closing, readers) = (SharedClosing::default(), Readers::default());
    let sender = InputSender { lane: sender, closing, readers, urgent: Urgent::default() };
    let InputSender { closing, readers, urgent, .. } = &sender;
    let input = Input {
        lane: receiver,
        closing: closing.clone(),
        readers: readers.clone(),
        urgent: urgent.clone(),
        is_bounded_by_time: false,
    };
    (sender, input)
}

/// The task's end of an [`input`]. It can be sent to the thread that builds the task.
#[derive(derive_more::Debug)]
#[debug("Input({:?})", self.lane)]
pub struct Input<T> {
    pub(crate) lane: Receiver<Item<T>>,
    pub(crate) closing: SharedClosing,
    pub(crate) readers: Readers,
    pub(super) urgent: Urgent,
    pub(super) is_bounded_by_time: bool,
}

/// Pushes into one of a task's inputs, from any thread. A value that is refused is handed back.
///
/// Clones share the input, and so its watermark. Dropping the last one [ends](Self::end) the
/// input, unless the task takes snapshots: then the input may go on in a later run, so it keeps
/// its watermark, and the task suspends when no input is left.
#[derive(derive_more::Debug)]
#[debug("InputSender({:?})", self.lane)]
pub struct InputSender<T> {
    pub(crate) lane: Sender<Item<T>>,
    pub(crate) closing: SharedClosing,
    readers: Readers,
    urgent: Urgent,
}

impl<T: Send + 'static> InputSender<T> {
    /// Sends a record, blocking while the input is full.
    ///
    /// # Errors
    /// If the task takes no more input, or if the input is full and this thread runs the task.
    #[inline(always)]
    pub fn send(&self, record: T) -> Result<(), SendError<T>> {
        self.lane.send_as(record, Item::record).map_err(|error| error.map(Item::into_record))
    }

    /// Sends a record if there is room now.
    ///
    /// # Errors
    /// If the task takes no more input, or the input is full.
    #[inline]
    pub fn try_send(&self, record: T) -> Result<(), TrySendError<T>> {
        self.lane.try_send(Item::record(record)).map_err(|error| error.map(Item::into_record))
    }

    /// Sends a record, blocking for at most `timeout` of real time.
    ///
    /// # Errors
    /// If the task takes no more input, or the input stays full.
    pub fn send_timeout(&self, record: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        let sent = self.lane.send_timeout(Item::record(record), timeout);
        sent.map_err(|error| error.map(Item::into_record))
    }

    /// Sends a record, waiting on any executor while the input is full. If the future is dropped
    /// before it completes, the record is dropped unsent.
    ///
    /// # Errors
    /// If the task takes no more input.
    pub async fn send_async(&self, record: T) -> Result<(), SendError<T>> {
        let sent = self.lane.send_async(Item::record(record)).await;
        sent.map_err(|error| error.map(Item::into_record))
    }

    /// Sends each record in turn. None waits for the next.
    ///
    /// # Errors
    /// As [`send`](Self::send), with the first record refused. Pass `iterator.by_ref()` to keep
    /// the ones after it.
    pub fn send_all(&self, records: impl IntoIterator<Item = T>) -> Result<(), SendError<T>> {
        records.into_iter().try_for_each(|record| self.send(record))
    }

    /// Like [`send`](Self::send), and returns a receipt. A pushed record cannot be replayed, so
    /// only its receipt says that it is safe. Without checkpoints the receipt is an error.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    pub fn send_tracked(&self, record: T) -> Result<Receipt, SendError<T>> {
        let (item, receipt) = Item::tracked(record, &self.readers);
        self.lane.send(item).map(|()| receipt).map_err(|error| error.map(Item::into_record))
    }

    /// Like [`send_tracked`](Self::send_tracked), waiting on any executor while the input is full.
    ///
    /// # Errors
    /// As [`send_async`](Self::send_async).
    pub async fn send_tracked_async(&self, record: T) -> Result<Receipt, SendError<T>> {
        let (item, receipt) = Item::tracked(record, &self.readers);
        let sent = self.lane.send_async(item).await;
        sent.map(|()| receipt).map_err(|error| error.map(Item::into_record))
    }

    /// Sends a record with a timestamp, a watermark, a status or a barrier.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    #[inline]
    pub fn send_element(&self, element: Element<T>) -> Result<(), SendError<Element<T>>> {
        let announced = self.announce(&element);
        self.lane.send_as(element, Item::element).map_err(|error| error.map(Item::into_element))?;
        Announcement::keep(announced);
        Ok(())
    }

    /// Like [`send_element`](Self::send_element), if there is room now.
    ///
    /// # Errors
    /// As [`try_send`](Self::try_send).
    #[inline]
    pub fn try_send_element(&self, element: Element<T>) -> Result<(), TrySendError<Element<T>>> {
        let announced = self.announce(&element);
        self.lane
            .try_send(Item::element(element))
            .map_err(|error| error.map(Item::into_element))?;
        Announcement::keep(announced);
        Ok(())
    }

    /// Like [`send_element`](Self::send_element), waiting on any executor while the input is full.
    ///
    /// # Errors
    /// As [`send_async`](Self::send_async).
    pub async fn send_element_async(
        &self,
        element: Element<T>,
    ) -> Result<(), SendError<Element<T>>> {
        let announced = self.announce(&element);
        let sent = self.lane.send_async(Item::element(element)).await;
        sent.map_err(|error| error.map(Item::into_element))?;
        Announcement::keep(announced);
        Ok(())
    }

    #[inline(always)]
    fn announce(&self, element: &Element<T>) -> Option<Announcement<'_>> {
        matches!(element, Element::Barrier(_) | Element::CancelBarrier(_))
            .then(|| self.urgent.announce())
    }

    /// Ends the input for good, for every clone, after what has been sent.
    pub fn end(&self) {
        // An input that the task has closed already may have refused records, so it has not ended.
        if !self.lane.is_closed() {
            self.closing.raise_to(Closing::Ended);
            self.lane.close();
        }
    }

    /// An address whose calls travel through this input, and so run after the records sent before
    /// them. They block while the input is full, and the address keeps the input open.
    pub fn ordered<O>(&self, address: &OperatorAddress<O>) -> OperatorAddress<O> {
        address.with_route(self.route())
    }

    /// Like [`ordered`](Self::ordered), for a keyed operator.
    pub fn ordered_keyed<O>(&self, address: &KeyedAddress<O>) -> KeyedAddress<O> {
        address.with_route(self.route())
    }

    fn route(&self) -> CallRoute {
        let (lane, urgent) = (self.lane.clone(), self.urgent.clone());
        Arc::new(move |call| {
            let announced = urgent.announce();
            match lane.send(Item::Call(Box::new(call))) {
                Ok(()) => Announcement::keep(Some(announced)),
                Err(SendError::OwnThread(Item::Call(call))) => {
                    call.refuse(
                        "the input is full and this thread runs its task; step the task first",
                    );
                }
                Err(_) => {}
            }
        })
    }
}

impl<T> Clone for InputSender<T> {
    fn clone(&self) -> Self {
        Self {
            lane: self.lane.clone(),
            closing: self.closing.clone(),
            readers: self.readers.clone(),
            urgent: self.urgent.clone(),
        }
    }
}
