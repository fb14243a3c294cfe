//! Saves and restores state under keys of every shape, and under keys read from any bytes.
//!
//! A key is either refused, or has the group that the format defines and comes back as itself.

#![no_main]

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use postroom::host::{DriverBuilder, KeyRouter};
use postroom::{BoxError, Boxed, Context, Element, KeyState, KeyedOperator, Stream};
use postroom_fuzz::tree::{Tree, seal};
use postroom_fuzz::{drain, encode, key_group, snapshot};
use rmpv::Value;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, Arbitrary)]
enum Key {
    Unit,
    Nothing(()),
    Bool(bool),
    Small(i8, u8, i16, u16, i32, u32),
    Large { signed: i64, unsigned: u64 },
    Signed(i128),
    Unsigned(u128),
    Char(char),
    Text(String),
    Bytes(std::ffi::CString),
    Address(std::net::IpAddr),
    Optional(Option<Box<Key>>),
    Twice(Option<Option<u8>>),
    List(Vec<Key>),
    Named(Named),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, Arbitrary)]
struct Named {
    marker: Marker,
    pair: (Id, Box<Key>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, Arbitrary)]
struct Marker;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, Arbitrary)]
struct Id(u64);

impl Key {
    /// Whether any part of it is picked.
    fn has(&self, pick: fn(&Self) -> bool) -> bool {
        pick(self)
            || match self {
                Self::Optional(Some(key)) | Self::Named(Named { pair: (_, key), .. }) => {
                    key.has(pick)
                }
                Self::List(keys) => keys.iter().any(|key| key.has(pick)),
                _ => false,
            }
    }
}

/// Emits how often it has seen each key.
struct Count;

impl KeyedOperator for Count {
    type Key = Key;
    type In = Key;
    type Out = u32;
    type State = u32;

    fn on_record(
        &mut self,
        _: Key,
        count: &mut KeyState<Key, u32>,
        cx: &mut Context<u32>,
    ) -> Result<(), BoxError> {
        *count.or_default() += 1;
        cx.emit(*count.or_default());
        Ok(())
    }
}

fn counter() -> DriverBuilder<u32, Boxed<u32, Key>> {
    let counts = Stream::pushed().key_by(Key::clone).process("count", Count);
    counts.boxed().driver().key_groups(NonZeroU16::MIN).checkpointed()
}

/// Whether the key is accepted.
fn check_group(key: &Key) -> bool {
    let group = KeyRouter::new(NonZeroU16::MAX).group_of(key);
    if key.has(|part| *part == Key::Twice(Some(None))) {
        assert!(group.is_err(), "`Some(None)` has the bytes of `None`");
    }
    // Another encoder gives the same bytes, but for integers of 128 bits.
    if let (Ok(group), false) =
        (&group, key.has(|it| matches!(it, Key::Signed(_) | Key::Unsigned(_))))
    {
        assert_eq!(*group, key_group(&rmp_serde::to_vec_named(key).unwrap(), u16::MAX));
    }
    group.is_ok()
}

fn count_across_a_restore(keys: &[Key]) -> Vec<u8> {
    let (mut counts, mut saved) = (HashMap::new(), Vec::new());
    for restores in [false, true] {
        let builder = if restores { counter().restore(saved) } else { counter() };
        let mut driver = builder.open().unwrap();
        for key in keys {
            let count = counts.entry(key).or_insert(0);
            *count += 1;
            driver.push(Element::Record(key.clone(), None)).unwrap();
            assert_eq!(drain(&mut driver).unwrap(), [*count]);
        }
        saved = snapshot(&mut driver).unwrap();
    }
    saved
}

/// Restores a state whose one entry has these bytes as its key, and saves it again.
fn restore_key(sound: &[u8], bytes: &[u8]) {
    let entry = [bytes.into(), Value::Nil, vec![1_u8].into(), Value::Array(vec![])];
    let entry = encode(&entry.to_vec().into());
    let mut tree = Tree::open(sound);
    tree.set_blocks(&entry);
    let (manifest, data) = tree.close(0);
    if let Ok(mut driver) = counter().restore([seal(&manifest), data].concat()).open() {
        assert!(snapshot(&mut driver).unwrap().ends_with(&entry), "the key has other bytes now");
    }
}

static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| count_across_a_restore(&[Key::Unit]));

libfuzzer_sys::fuzz_target!(|case: (Vec<Key>, Vec<(u16, u8)>, &[u8])| {
    let (mut keys, damage, bytes) = case;
    keys.retain(check_group);
    count_across_a_restore(&keys);
    restore_key(&SOUND, bytes);
    if let Some(key) = keys.first() {
        let mut bytes = rmp_serde::to_vec_named(key).unwrap();
        let len = bytes.len();
        damage.iter().for_each(|(at, byte)| bytes[usize::from(*at) % len] = *byte);
        restore_key(&SOUND, &bytes);
    }
});
