//! Several aggregates of the same records.

use super::fold::AddRef;
use crate::builtin::window::Aggregate;
use crate::operator::Private;

macro_rules! tuple {
    ($($member:ident $index:tt),+) => {
        impl<T: 'static, $($member: AddRef<In = T>),+> Aggregate for ($($member,)+) {
            type In = T;
            type Accumulator = ($($member::Accumulator,)+);
            type Out = ($($member::Out,)+);

            fn create(&self) -> Self::Accumulator {
                ($(self.$index.create(),)+)
            }

            #[inline]
            fn add(&self, all: &mut Self::Accumulator, record: T) {
                self.add_ref(all, &record);
            }

            fn merge(&self, all: &mut Self::Accumulator, other: &Self::Accumulator) {
                $(self.$index.merge(&mut all.$index, &other.$index);)+
            }

            fn result(&self, all: &Self::Accumulator) -> Self::Out {
                ($(self.$index.result(&all.$index),)+)
            }

            fn list_members(&self, names: &mut Vec<&'static str>, _: Private) {
                $(self.$index.list_members(names, Private);)+
            }

            fn is_empty_neutral(&self, _: Private) -> bool {
                $(self.$index.is_empty_neutral(Private))&&+
            }
        }

        impl<T: 'static, $($member: AddRef<In = T>),+> AddRef for ($($member,)+) {
            #[inline]
            fn add_ref(&self, all: &mut Self::Accumulator, record: &T) {
                $(self.$index.add_ref(&mut all.$index, record);)+
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
