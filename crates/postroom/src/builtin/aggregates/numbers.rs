//! Counts, sums and means.

use std::ops::AddAssign;

use super::fold::{Combinable, Stored, ready_made};

/// A number that can be [summed](sum): an integer of up to 64 bits, or a float.
pub trait Number: Copy + 'static {
    /// What its sums are: `i128` for an integer, which no stream is long enough to overflow, and `f64`
    /// for a float.
    type Sum: Copy + Default + AddAssign + Stored;

    /// The sum of this number alone.
    fn to_sum(self) -> Self::Sum;

    /// The nearest float to a sum.
    fn to_float(sum: Self::Sum) -> f64;
}

macro_rules! number {
    ($sum:ty: $($number:ty),+) => {$(
        impl Number for $number {
            type Sum = $sum;

            #[inline]
            fn to_sum(self) -> $sum {
                self as $sum
            }

            fn to_float(sum: $sum) -> f64 {
                sum as f64
            }
        }
    )+};
}

number!(i128: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
number!(f64: f32, f64);

/// How many records there are.
pub fn count<T: 'static>() -> impl Combinable<In = T, Accumulator = u64, Out = u64> {
    ready_made("count", 0, |count, _| *count += 1, |count, other| *count += other, |count| *count)
}

/// The sum of a number in each record, in a type that is wide enough never to wrap.
pub fn sum<T: 'static, N: Number>(
    number: impl Fn(&T) -> N + 'static,
) -> impl Combinable<In = T, Accumulator = N::Sum, Out = N::Sum> {
    let add = move |sum: &mut N::Sum, record: &T| *sum += number(record).to_sum();
    ready_made("sum", N::Sum::default(), add, |sum, other| *sum += *other, |sum| *sum)
}

/// The mean of a number in each record. Integers are summed exactly first.
pub fn mean<T: 'static, N: Number>(
    number: impl Fn(&T) -> N + 'static,
) -> impl Combinable<In = T, Accumulator = (N::Sum, u64), Out = f64> {
    let merge = |total: &mut (N::Sum, u64), other: &(N::Sum, u64)| {
        total.0 += other.0;
        total.1 += other.1;
    };
    let add =
        move |total: &mut (N::Sum, u64), record: &T| merge(total, &(number(record).to_sum(), 1));
    let result = |&(sum, count): &(N::Sum, u64)| N::to_float(sum) / count as f64;
    ready_made("mean", (N::Sum::default(), 0), add, merge, result)
}
