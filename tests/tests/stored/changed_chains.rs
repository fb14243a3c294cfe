//! A later release of a job renames, removes, adds, reorders or replaces operators.

use std::num::NonZeroU16;

use postroom::testing::Harness;
use postroom::{
    BoxError, Boxed, Context, Operator, RestoreContext, SnapshotContext, Stream, Tumbling,
};
use postroom_tests::*;

use crate::holder::{Holder, KINDS, Kind};

fn seven(kind: Kind) -> Vec<u8> {
    kind.of::<u8>().save(7)
}

fn renamed(kind: Kind) -> Holder<u8> {
    Holder { name: "keeper", ..kind.of() }
}

#[test]
fn a_renamed_operator_finds_its_state_under_its_former_name_or_its_new_one() {
    for kind in KINDS {
        let holder = Holder { then: |it| it.formerly("first").formerly("holder"), ..renamed(kind) };
        assert_eq!(holder.clone().load(&seven(kind)).unwrap(), 7, "{kind:?}");
        assert_eq!(holder.clone().load(&holder.save(8)).unwrap(), 8, "{kind:?}");
    }
}

#[test]
fn the_state_of_a_removed_operator_is_an_error_that_gives_both_remedies() {
    for kind in KINDS {
        let error = renamed(kind).load(&seven(kind)).unwrap_err();
        assert_says(&error, r#"formerly("holder")"#);
        assert_says(&error, r#"without_state_of("holder")"#);
    }
}

#[test]
fn a_new_operator_starts_empty_in_place_of_one_whose_state_is_waived() {
    for kind in KINDS {
        let holder = Holder { then: |it| it.without_state_of("holder"), ..renamed(kind) };
        assert_eq!(holder.load(&seven(kind)).unwrap(), 0);
    }
}

#[test]
fn a_waiver_covers_only_the_operator_that_it_names() {
    for kind in KINDS {
        let holder = Holder { then: |it| it.without_state_of("other"), ..renamed(kind) };
        assert_says(&holder.load(&seven(kind)).unwrap_err(), "state for `holder`");
    }
}

#[test]
fn an_operator_of_another_kind_under_the_same_name_is_refused() {
    for saved in KINDS {
        for kind in KINDS.into_iter().filter(|kind| *kind != saved) {
            let remedy = if saved == Kind::Plain { "load it" } else { "another kind of operator" };
            saved.assert_blamed(&kind.of::<u8>().load(&seven(saved)).unwrap_err(), remedy);
        }
    }
}

#[test]
fn a_changed_window_size_is_refused() {
    let holder = Holder { window_size: 20, ..Kind::Windowed.of::<u8>() };
    let error = holder.load(&seven(Kind::Windowed)).unwrap_err();
    Kind::Windowed.assert_blamed(&error, "size of 10 ms, but now");
}

#[test]
fn a_changed_number_of_key_groups_is_refused() {
    for kind in KINDS {
        let driver = kind.of::<u8>().stream(Stream::pushed().boxed()).driver();
        let opened = driver.key_groups(NonZeroU16::MIN).restore(seven(kind)).open();
        assert_says(&opened.unwrap_err(), "build it with `key_groups(128)`");
    }
}

/// Emits the running sum, which is plain state.
struct PlainSum(i64);

impl Operator for PlainSum {
    type In = i64;
    type Out = i64;

    fn on_record(&mut self, amount: i64, cx: &mut Context<i64>) -> Result<(), BoxError> {
        self.0 += amount;
        cx.emit(self.0);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext) -> Result<(), BoxError> {
        Ok(cx.save("sum", &self.0)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext) -> Result<(), BoxError> {
        self.0 = cx.load("sum")?.unwrap_or(0);
        Ok(())
    }
}

type Numbers = Stream<i64, Boxed<i64, i64>>;

fn sum(numbers: Numbers, kind: Kind, name: &str) -> Numbers {
    match kind {
        Kind::Keyed => numbers.key_by(|_| 0).process(name, Sum).boxed(),
        Kind::Windowed => {
            let windows = numbers.key_by(|_| 0).window(Tumbling::of(ms(10)));
            windows.aggregate(name, Total).map(|total| total.value).boxed()
        }
        Kind::Plain => numbers.process(name, PlainSum(0)).boxed(),
    }
}

#[test]
fn like_operators_that_change_places_keep_their_own_state() {
    for kind in KINDS {
        // The first gives the tens and the second the units. The filter keeps `b` empty at first.
        let pair = |first, second| {
            let tens = move |it| sum(it, kind, first).map(|n| n * 10).boxed();
            Harness::new(move |it| sum(tens(it).filter(|n| *n > 10).boxed(), kind, second)).unwrap()
        };
        let saved = pair("a", "b").record_at(1, at(0)).unwrap().snapshot().unwrap().into_bytes();
        let mut swapped = pair("b", "a");
        swapped.restore(saved).unwrap().record_at(2, at(0)).unwrap().finish().unwrap();
        assert_eq!(swapped.take_records(), [21], "{kind:?}");
    }
}

#[test]
fn two_operators_cannot_both_claim_one_name() {
    let twice = |it| sum(sum(it, Kind::Plain, "a"), Kind::Plain, "b").formerly("a");
    assert_says(&Harness::new(twice).unwrap_err(), "the name `a` is used twice");
}
