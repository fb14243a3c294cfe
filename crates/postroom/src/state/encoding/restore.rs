//! Decodes a stored value, and checks that the type has kept all of it.
//!
//! Decoding alone does not show that: serde rounds numbers to fit a float, lets sets drop elements,
//! and drops unknown fields wherever it buffers its input. So the value is encoded again, and each
//! stored part must be found in its place. Parts are counted and not paired up, which takes linear
//! time in whatever order a map or set comes back, and lets a struct gain fields.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use foldhash::fast::FixedState;
use serde::de::DeserializeOwned;
use serde::ser::{Error as _, Serialize};

use super::decode::Reader;
use super::error::{EncodingError, Result};
use super::walk::{Content, Name, Part, hash, walk};
use super::{decode_value, fingerprint, is_plain};

/// Each name that is asked about costs a decoding of the whole value, so their number is bounded.
const MAX_CHANGED_NAMES: usize = 256;

/// Like [`decode_value`], but also fails if any part of the value is lost or changed.
pub(crate) fn restore_value<T: Serialize + DeserializeOwned + 'static>(stored: &[u8]) -> Result<T> {
    let value: T = decode_value(stored)?;
    if !is_plain::<T>() {
        let mut kept = Vec::with_capacity(stored.len());
        rmp_serde::encode::write_named(&mut kept, &value).map_err(EncodingError::custom)?;
        if kept != stored && (kept.len() != stored.len() || checksum(&kept)? != checksum(stored)?) {
            check_kept(stored, &kept, |bytes| fingerprint(&decode_value::<T>(bytes)?))?;
        }
    }
    Ok(value)
}

fn hash_with_path(part: &Part<'_, '_>) -> u64 {
    hash((part.path, part.content))
}

fn hash_without_names(part: &Part<'_, '_>) -> u64 {
    hash((part.unnamed_path, part.content))
}

/// A hash of all parts that ignores the order of maps and sets. It spares most values the counting.
fn checksum(bytes: &[u8]) -> Result<u64> {
    let mut sum = 0_u64;
    walk(bytes, |part| {
        sum = sum.wrapping_add(hash_with_path(&part));
        Ok(())
    })?;
    Ok(sum)
}

/// How often each hash occurs.
#[derive(Default)]
struct Counts(HashMap<u64, usize, FixedState>);

impl Counts {
    fn add(&mut self, hash: u64) {
        *self.0.entry(hash).or_default() += 1;
    }

    fn take(&mut self, hash: u64) -> bool {
        self.0.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }

    fn ever_had(&self, hash: u64) -> bool {
        self.0.contains_key(&hash)
    }
}

/// Fails unless every part of `stored` is in `kept`, the value as it was encoded again. `decode`
/// decodes bytes as the type, and returns the fingerprint of the result.
fn check_kept(stored: &[u8], kept: &[u8], decode: fn(&[u8]) -> Result<u64>) -> Result<()> {
    let (mut counts, mut missing) = (Counts::default(), Vec::new());
    walk(kept, |part| {
        counts.add(hash_with_path(&part));
        Ok(())
    })?;
    walk(stored, |part| {
        if !counts.take(hash_with_path(&part)) {
            missing.push(part.span.start);
        }
        Ok(())
    })?;
    if missing.is_empty() {
        return Ok(());
    }

    // A missing part is not lost if it is among the new parts under an alias, or skipped as empty.
    let (mut paths, mut new, mut instead) = (HashSet::new(), Counts::default(), HashMap::new());
    walk(kept, |part| {
        paths.insert(part.path);
        if counts.take(hash_with_path(&part)) {
            new.add(hash_without_names(&part));
            instead.entry(part.path).or_insert(part.content);
        }
        Ok(())
    })?;
    let mut names = NameProbe { stored, decode, unchanged: decode(stored)?, known: HashSet::new() };
    walk(stored, |part| {
        if missing.binary_search(&part.span.start).is_err() {
            return Ok(());
        }
        let (instead, is_gone) = (instead.get(&part.path), !counts.ever_had(hash_with_path(&part)));
        let name = part.names.iter().find(|it| !paths.contains(&it.path)).or(part.names.last());
        let moved_or_skipped = new.take(hash_without_names(&part))
            || is_gone && instead.is_none() && is_empty(part.content);
        let is_kept = moved_or_skipped && name.is_some_and(|name| names.reads(name))
            || matches!(part.content, Content::Text(text) if is_gone && names.is_variant(text, &part.span));
        if is_kept { Ok(()) } else { Err(changed(&part, instead)) }
    })
}

/// Whether `skip_serializing_if` may have left this out. A container's parts are checked singly.
fn is_empty(content: Content<'_>) -> bool {
    use Content::*;
    matches!(content, Nil | Bool(false) | Whole(0) | Text("") | Bytes([]) | Container)
}

#[cold]
fn changed(part: &Part<'_, '_>, instead: Option<&Content<'_>>) -> EncodingError {
    let path = Vec::from_iter(part.names.iter().map(|name| name.text)).join(".");
    let place = if path.is_empty() { path } else { format!("at `{path}`, ") };
    let fate = instead.map_or("be lost".to_owned(), |it| format!("come back as {it}"));
    EncodingError::new(
        format_args!("{place}{} would {fate}", part.content),
        "change the type back, or raise the state's version and add a migration",
    )
}

/// Finds out whether the type knows a stored name, by changing the bytes and decoding them again.
/// Serde has no other way to ask.
struct NameProbe<'a> {
    stored: &'a [u8],
    decode: fn(&[u8]) -> Result<u64>,
    /// The fingerprint that the unchanged bytes give.
    unchanged: u64,
    /// The names that the type knows, each with whether it is a variant's or a field's.
    known: HashSet<(&'a str, bool)>,
}

impl<'a> NameProbe<'a> {
    /// Whether the type reads this name. Serde refuses a repeated field only if it reads that field.
    fn reads(&mut self, Name { text, span, map: (header, len), .. }: &Name<'a>) -> bool {
        let refuses_twice = |this: &Self| {
            let Ok(value) = Reader::new(&this.stored[span.end..]).skip() else { return false };
            let mut twice = vec![rmp::Marker::Map32.to_u8()];
            twice.extend((*len as u32).wrapping_add(1).to_be_bytes());
            twice.extend(&this.stored[span.start..span.end + value.len()]);
            this.decode_with(header, &twice).ok() != Some(this.unchanged)
        };
        self.known.contains(&(*text, true))
            || self.ask((text, false), refuses_twice)
            || self.is_variant(text, span)
    }

    /// Whether this names a variant. If an unknown name is refused in its place, then the enum has
    /// no `#[serde(other)]` that could have swallowed it.
    fn is_variant(&mut self, text: &'a str, span: &Range<usize>) -> bool {
        self.ask((text, true), |this| {
            this.decode_with(span, b"\xa1?").is_err_and(|it| it.cause().contains("unknown variant"))
        })
    }

    fn ask(&mut self, name: (&'a str, bool), is_known: impl FnOnce(&Self) -> bool) -> bool {
        self.known.contains(&name)
            || self.known.len() < MAX_CHANGED_NAMES && is_known(self) && self.known.insert(name)
    }

    fn decode_with(&self, span: &Range<usize>, instead: &[u8]) -> Result<u64> {
        (self.decode)(&[&self.stored[..span.start], instead, &self.stored[span.end..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::hash_map;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use serde::{Deserialize, Serialize};

    use super::super::testing::*;
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Grown {
        #[serde(default)]
        y: u8,
        #[serde(alias = "x")]
        z: Tree,
    }

    type Map<T> = HashMap<String, T>;

    fn maps() -> impl Strategy<Value = Map<Field<Tree>>> {
        hash_map(any::<String>(), trees().prop_map(|x| Field { x }), 0..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn generated_values_are_kept_by_a_type_that_has_grown(old in maps()) {
            let stored = rmp_serde::to_vec_named(&old)?;
            prop_assert_eq!(&restore_value::<Map<Field<Tree>>>(&stored)?, &old);
            let new: Map<Grown> = restore_value(&stored)?;
            prop_assert!(old.iter().all(|(key, it)| new[key].z == it.x));
        }

        #[test]
        fn damaged_bytes_never_panic(old in maps(), at: Index, byte: u8) {
            let mut stored = rmp_serde::to_vec_named(&old)?;
            *at.get_mut(&mut stored) = byte;
            let _ = restore_value::<Map<Grown>>(&stored);
            let _ = super::super::children(&stored);
        }
    }
}
