//! A later release of a job changes the types of its state.

use postroom::{BoxError, Codec, Schema, State};
use postroom_tests::assert_says;
use serde::{Deserialize, Serialize};

use crate::holder::{Holder, KINDS, Kind};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Point {
    x: u8,
    y: u8,
}

const POINT: Point = Point { x: 1, y: 2 };

/// [`Point`] with its fields in another order, and a new one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Grown {
    #[serde(default)]
    z: u8,
    y: u8,
    x: u8,
}

/// Has no serde traits.
#[derive(Debug, Clone, Default, PartialEq)]
struct Raw(u8);

impl State for Raw {
    fn schema() -> Schema<Self> {
        Schema::with_codec(OneByte("byte"))
    }
}

/// A codec of any name, which refuses 255.
struct OneByte(&'static str);

impl Codec<Raw> for OneByte {
    fn name(&self) -> &str {
        self.0
    }

    fn encode(&self, raw: &Raw, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(raw.0.checked_add(1).ok_or("too great")?);
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<Raw, BoxError> {
        let [byte] = bytes.try_into()?;
        Ok(Raw(byte - 1))
    }
}

#[test]
fn a_struct_may_reorder_its_fields_and_gain_a_defaulted_one() {
    for kind in KINDS {
        let saved = kind.of().save(POINT);
        assert_eq!(kind.of::<Grown>().load(&saved).unwrap(), Grown { z: 0, y: 2, x: 1 });
    }
}

#[test]
fn a_struct_that_loses_a_field_or_gains_a_required_one_is_refused() {
    #[derive(Debug, Clone, Default, Serialize, Deserialize)]
    struct Demanding {
        x: u8,
        y: u8,
        z: u8,
    }
    for kind in KINDS {
        let (grown, point) = (kind.of().save(Grown::default()), kind.of().save(POINT));
        kind.assert_blamed(&kind.of::<Point>().load(&grown).unwrap_err(), "`z`");
        kind.assert_blamed(&kind.of::<Demanding>().load(&point).unwrap_err(), "`z`");
    }
}

#[test]
fn a_changed_value_type_is_refused_even_if_its_bytes_would_fit() {
    for kind in KINDS {
        let error = kind.of::<u64>().load(&kind.of::<u8>().save(1)).unwrap_err();
        kind.assert_blamed(&error, "values of type `u8`, but now has `u64`");
    }
}

fn second() -> Schema<u64> {
    u64::schema().version(2).migrate(u8::schema(), |n| u64::from(n) * 100)
}

fn third() -> Schema<String> {
    String::schema().version(3).migrate(second(), |n| format!("{n}c"))
}

#[test]
fn migrations_lead_from_every_earlier_version_and_leave_the_current_alone() {
    for kind in KINDS {
        let load = |saved: Vec<u8>| kind.with(third).load(&saved).unwrap();
        assert_eq!(load(kind.of::<u8>().save(1)), "100c");
        assert_eq!(load(kind.with(second).save(2)), "2c");
        assert_eq!(load(kind.with(third).save("3".into())), "3");
    }
}

#[test]
fn of_several_migrations_the_one_for_the_saved_version_is_used() {
    let both = || third().migrate(u8::schema().version(7), |n| format!("{n} of seven"));
    for kind in KINDS {
        let saved = kind.with(|| u8::schema().version(7)).save(1);
        assert_eq!(kind.with(both).load(&saved).unwrap(), "1 of seven");
    }
}

#[test]
fn a_version_that_no_migration_starts_from_is_refused() {
    for kind in KINDS {
        let error = kind.with(|| u8::schema().version(2)).load(&kind.of::<u8>().save(1));
        kind.assert_blamed(&error.unwrap_err(), "version 1, but is now at 2");
        let error = kind.with(second).load(&kind.with(third).save(String::new()));
        kind.assert_blamed(&error.unwrap_err(), "version 3, but is now at 2");
    }
}

#[test]
fn a_migration_from_the_wrong_type_is_refused() {
    for kind in KINDS {
        let error = kind.with(second).load(&kind.of::<u64>().save(1)).unwrap_err();
        kind.assert_blamed(&error, "values of type `u64`, but now has `u8`");
    }
}

#[test]
fn a_type_without_serde_is_kept_by_its_own_codec() {
    for kind in KINDS {
        assert_eq!(kind.of::<Raw>().load(&kind.of().save(Raw(7))).unwrap(), Raw(7));
        kind.assert_blamed(&kind.of().try_save(Raw(255)).unwrap_err(), "too great");
    }
}

#[test]
fn a_changed_codec_needs_a_migration() {
    for kind in KINDS {
        let saved = kind.of().save(Raw(7));
        let error = kind.with(|| Schema::with_codec(OneByte("other"))).load(&saved).unwrap_err();
        kind.assert_blamed(&error, "the codec `byte`, but now has `other`");
        let migrated = kind.with(|| u8::schema().version(2).migrate(Raw::schema(), |raw| raw.0));
        assert_eq!(migrated.load(&saved).unwrap(), 7);
    }
}

#[test]
fn a_changed_key_type_is_refused_even_if_its_bytes_would_fit() {
    for kind in [Kind::Keyed, Kind::Windowed] {
        let error = kind.by::<u8, _>(0_i64).load(&kind.of::<u8>().save(1)).unwrap_err();
        kind.assert_blamed(&error, "keys of type `u8`, but now has `i64`");
    }
}

#[test]
fn a_key_struct_may_not_change_as_a_value_may() {
    for kind in [Kind::Keyed, Kind::Windowed] {
        let saved = kind.by::<u8, _>(POINT).save(1);
        assert_eq!(kind.by::<u8, _>(POINT).load(&saved).unwrap(), 1);
        let error = kind.by::<u8, _>(Grown::default()).load(&saved).unwrap_err();
        kind.assert_blamed(&error, "no longer encodes as it was saved");
    }
}

#[test]
fn a_plain_state_is_found_under_its_former_name_and_is_not_dropped_without() {
    let saved = Kind::Plain.of::<u8>().save(7);
    let renamed = |schema| Holder { plain_name: "kept", ..Kind::Plain.with::<u8>(schema) };
    assert_eq!(renamed(|| u8::schema().formerly("x").formerly("held")).load(&saved).unwrap(), 7);
    Kind::Plain.assert_blamed(&renamed(u8::schema).load(&saved).unwrap_err(), "did not load");
}

#[test]
fn a_value_that_would_not_come_back_fails_the_snapshot() {
    for kind in KINDS {
        let holder = kind.of::<Option<Option<u8>>>();
        kind.assert_blamed(&holder.clone().try_save(Some(None)).unwrap_err(), "`Some(None)`");
        assert_eq!(holder.clone().load(&holder.save(Some(Some(1)))).unwrap(), Some(Some(1)));
    }
}

#[test]
fn a_key_with_a_float_fails_the_snapshot() {
    #[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
    struct Float(u8);

    impl Serialize for Float {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_f32(self.0.into())
        }
    }

    for kind in [Kind::Keyed, Kind::Windowed] {
        let error = kind.by::<u8, _>(Float(1)).try_save(1).unwrap_err();
        kind.assert_blamed(&error, "a key cannot hold a float");
        assert_says(&error, "use an integer");
    }
}

#[test]
fn a_key_that_would_come_back_as_another_fails_the_snapshot() {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Id {
        User(u8),
        Group(u8),
    }
    for kind in [Kind::Keyed, Kind::Windowed] {
        let error = kind.by::<u8, _>(Id::Group(1)).try_save(1).unwrap_err();
        kind.assert_blamed(&error, "would come back as another");
    }
}
