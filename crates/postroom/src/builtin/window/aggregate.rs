//! How a window's records are folded.

use crate::operator::Private;
use crate::state::{Schema, State};

/// Folds a window's records into an accumulator as they come, so that none is kept.
///
/// ```
/// use postroom::Aggregate;
///
/// struct Mean;
///
/// impl Aggregate for Mean {
///     type In = f64;
///     type Accumulator = (f64, u32);
///     type Out = f64;
///
///     fn create(&self) -> (f64, u32) {
///         (0.0, 0)
///     }
///
///     fn add(&self, total: &mut (f64, u32), value: f64) {
///         self.merge(total, &(value, 1));
///     }
///
///     fn merge(&self, (sum, count): &mut (f64, u32), other: &(f64, u32)) {
///         *sum += other.0;
///         *count += other.1;
///     }
///
///     fn result(&self, &(sum, count): &(f64, u32)) -> f64 {
///         sum / f64::from(count)
///     }
/// }
/// ```
pub trait Aggregate: 'static {
    /// The records that it takes.
    type In: 'static;
    /// What is kept for each key and window.
    type Accumulator: State;
    /// A window's result.
    type Out: 'static;

    /// The accumulator of a window with no records.
    fn create(&self) -> Self::Accumulator;

    /// Adds one record.
    fn add(&self, accumulator: &mut Self::Accumulator, record: Self::In);

    /// Adds all the records that `other` has taken, for sliding windows and sessions. `other`
    /// is the later part of the window.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: &Self::Accumulator);

    /// The result of a window that has at least one record.
    fn result(&self, accumulator: &Self::Accumulator) -> Self::Out;

    /// How accumulators are stored: override it to give a version, migrations or a codec.
    fn schema(&self) -> Schema<Self::Accumulator> {
        Self::Accumulator::schema()
    }

    /// Names the ready-made aggregates that it is made of, since several store the same type.
    #[doc(hidden)]
    fn list_members(&self, _: &mut Vec<&'static str>, _: Private) {}

    /// False if merging an accumulator with no records is known to change the other.
    #[doc(hidden)]
    fn is_empty_neutral(&self, _: Private) -> bool {
        true
    }
}
