//! The builder's steps that make async calls.

use postroom_mailbox::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Stream;
use crate::builtin::{AsyncCalls, AsyncOperator, FailedCall};
use crate::chain::Chain;
use crate::operator::Either;
use crate::runtime::StagePlan;

impl<T: 'static, C: Chain<T>, M> Stream<T, C, M> {
    /// Turns each record into the result of a future, with the same timestamp, and goes on with
    /// other records meanwhile. A call that fails for good fails the task.
    ///
    /// The task polls the futures itself, so they need not be `Send` but must not block. Spawn one
    /// that needs a runtime on that runtime, and await its handle. For a thread or a callback, see
    /// [`completer`](crate::completer).
    ///
    /// A checkpoint waits for no call: it saves the records whose results have not gone on, and a
    /// restore calls for them again. So a call may be made twice, but its result counts once.
    ///
    /// ```
    /// use std::time::Duration;
    /// use postroom::{AsyncCalls, BoxError, EventTime, IterSource, Stream};
    ///
    /// async fn name_of(customer: u32) -> Result<String, BoxError> {
    ///     Ok(format!("customer {customer}"))
    /// }
    ///
    /// let calls = AsyncCalls::ordered(100)
    ///     .timeout(Duration::from_secs(5))
    ///     .retry(3, Duration::from_millis(100));
    /// Stream::from_source(IterSource::new([7, 8]), EventTime::given())
    ///     .map_async("names", calls, |customer| name_of(*customer))
    ///     .for_each("print", |name| Ok(println!("{name}")))
    ///     .build()?
    ///     .run()?;
    /// # Ok::<(), postroom::TaskError>(())
    /// ```
    pub fn map_async<Call, F, U, E>(
        self,
        name: &str,
        calls: AsyncCalls,
        call: Call,
    ) -> Stream<U, impl Chain<U, In = C::In> + use<T, C, M, Call, F, U, E>, M>
    where
        T: Serialize + DeserializeOwned,
        Call: FnMut(&T) -> F + 'static,
        F: Future<Output = Result<U, E>> + 'static,
        U: 'static,
        E: Into<BoxError>,
    {
        let operator = AsyncOperator::new(calls, std::convert::identity, None, call);
        self.then(StagePlan::holding_records(name), calls.check(), operator)
    }

    /// Like [`map_async`](Self::map_async), but a call that fails for good is emitted in the place
    /// of its result: [`divert`](Stream::divert) it, or map it to a fallback.
    #[allow(clippy::type_complexity)]
    pub fn try_map_async<Call, F, U, E>(
        self,
        name: &str,
        calls: AsyncCalls,
        call: Call,
    ) -> Stream<
        Either<U, FailedCall<T>>,
        impl Chain<Either<U, FailedCall<T>>, In = C::In> + use<T, C, M, Call, F, U, E>,
        M,
    >
    where
        T: Serialize + DeserializeOwned,
        Call: FnMut(&T) -> F + 'static,
        F: Future<Output = Result<U, E>> + 'static,
        U: 'static,
        E: Into<BoxError>,
    {
        let operator = AsyncOperator::new(calls, Either::Left, Some(Either::Right), call);
        self.then(StagePlan::holding_records(name), calls.check(), operator)
    }
}
