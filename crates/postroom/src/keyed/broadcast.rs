//! Rules that a second stream changes, and that every key sees.

use postroom_mailbox::BoxError;

use super::Lookup;
use super::{Feed, KeyedCore, KeyedOperator};
use crate::operator::{Context, Either};
use crate::state::{KeySelector, RestoreContext, Schema, SnapshotContext, State};

const RULES: &str = "postroom.rules";

/// A [`KeyedOperator`] with rules: a field of its own, which a stream of updates changes and which
/// is in every snapshot. See [`process_with_broadcast`](crate::KeyedStream::process_with_broadcast).
///
/// Rules are encoded while the task waits, so keep them small. Change them only in
/// [`on_update`](Self::on_update), so that they stay alike in the tasks of a parallel job.
///
/// ```
/// use postroom::{
///     BoxError, BroadcastOperator, Context, EventTime, IterSource, KeyState, KeyedOperator, Stream,
/// };
///
/// /// Names a customer whose spending is over the limit.
/// struct Overspending {
///     limit: u64,
/// }
///
/// impl KeyedOperator for Overspending {
///     type Key = u32;
///     type In = (u32, u64);
///     type Out = u32;
///     type State = u64;
///
///     fn on_record(
///         &mut self,
///         (customer, cents): (u32, u64),
///         spent: &mut KeyState<'_, u32, u64>,
///         cx: &mut Context<'_, u32>,
///     ) -> Result<(), BoxError> {
///         *spent.or_default() += cents;
///         if *spent.or_default() > self.limit {
///             cx.emit(customer);
///         }
///         Ok(())
///     }
/// }
///
/// impl BroadcastOperator for Overspending {
///     type Update = u64;
///     type Rules = u64;
///
///     fn rules(&mut self) -> &mut u64 {
///         &mut self.limit
///     }
///
///     fn on_update(&mut self, limit: u64, _: &mut Context<'_, u32>) -> Result<(), BoxError> {
///         self.limit = limit;
///         Ok(())
///     }
/// }
///
/// let limits = Stream::from_source(IterSource::new([300]), EventTime::given()).named("limits");
/// Stream::from_source(IterSource::new([(7, 250), (7, 100)]), EventTime::given())
///     .key_by(|(customer, _)| *customer)
///     .process_with_broadcast("overspending", Overspending { limit: u64::MAX }, limits)
///     .for_each("print", |customer| Ok(println!("{customer} is over the limit")))
///     .build()?
///     .run()?;
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[allow(clippy::missing_errors_doc)]
pub trait BroadcastOperator: KeyedOperator {
    /// The records that change the rules.
    type Update: 'static;
    /// What is kept for all keys.
    type Rules: State;

    /// The rules, for the runtime to save and restore.
    fn rules(&mut self) -> &mut Self::Rules;

    /// How the rules are stored: override it to give a version, migrations or a codec.
    fn rules_schema(&self) -> Schema<Self::Rules> {
        Self::Rules::schema()
    }

    /// Handles one update.
    fn on_update(
        &mut self,
        update: Self::Update,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError>;
}

/// Feeds an operator its records on the left, and its updates on the right.
pub(crate) struct WithBroadcast;

impl<O: BroadcastOperator> Feed<O> for WithBroadcast {
    type In = Either<O::In, O::Update>;

    #[inline(always)]
    fn deliver(
        input: Self::In,
        lookup: Lookup<'_, impl KeySelector<O::In, Key = O::Key>>,
        core: &mut KeyedCore<O>,
        cx: &mut Context<'_, O::Out>,
    ) -> Result<(), BoxError> {
        match input {
            Either::Left(record) => core.on_record(record, lookup, cx),
            Either::Right(update) => core.operator.on_update(update, cx),
        }
    }

    fn as_record(input: &Self::In) -> Option<&O::In> {
        input.as_ref().left()
    }

    fn snapshot(operator: &mut O, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        let schema = operator.rules_schema();
        Ok(cx.write(RULES, operator.rules(), &schema)?)
    }

    fn restore(operator: &mut O, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        if let Some(rules) = cx.load_alike_with(RULES, &operator.rules_schema())? {
            *operator.rules() = rules;
        }
        Ok(())
    }
}
