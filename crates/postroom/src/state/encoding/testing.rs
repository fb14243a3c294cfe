//! Types and generators that this module's tests share.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize, Serializer};

/// The same cases on every run.
pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Has every kind of variant, and is fit to be a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Tree {
    Leaf,
    Link(Box<Tree>),
    Numbers(i64, u64, i128, u128),
    Text(char, String),
    Node { flag: Option<bool>, children: Vec<Tree> },
}

impl Tree {
    /// A leaf under `depth` links.
    pub(super) fn chain(depth: usize) -> Self {
        (0..depth).fold(Self::Leaf, |tree, _| Self::Link(Box::new(tree)))
    }
}

pub(super) fn trees() -> impl Strategy<Value = Tree> {
    // Shifted, or nearly every number would take its widest form.
    let numbers = (any::<(i64, u64, i128, u128)>(), 0..128).prop_map(|((a, b, c, d), shift)| {
        Tree::Numbers(a >> (shift / 2), b >> (shift / 2), c >> shift, d >> shift)
    });
    let text = any::<(char, String)>().prop_map(|(a, b)| Tree::Text(a, b));
    prop_oneof![Just(Tree::Leaf), numbers, text].prop_recursive(4, 32, 20, |tree| {
        (any::<Option<bool>>(), vec(tree, 0..20))
            .prop_map(|(flag, children)| Tree::Node { flag, children })
    })
}

/// Written as bytes and read as a sequence.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Blob(#[serde(serialize_with = "as_bytes")] pub(super) Vec<u8>);

fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Flat<T> {
    #[serde(flatten)]
    pub(super) inner: T,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Field<T> {
    pub(super) x: T,
}

/// Cannot be decoded when `tags` is empty.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sparse {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tags: Vec<u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Untagged<A, B> {
    First(A),
    Second(B),
}

#[track_caller]
pub(super) fn assert_fails<T>(result: super::error::Result<T>, expected: &str) {
    let message = result.err().expect("should have failed").to_string();
    assert!(message.contains(expected), "{message}");
}
