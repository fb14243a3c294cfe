//! A snapshot as one tree of values, so that any piece can be changed and the checksums still hold.
//!
//! Each block's content is kept in its place in the manifest, under `content`. Byte strings that hold
//! MessagePack are opened too, down to the fields of keys and values.

use arbitrary::Arbitrary;
use rmpv::Value;

use crate::encode;

const MAGIC_AND_FORMAT: &[u8] = b"POSTROOM\x01\0\0\0";
const HEADER: usize = MAGIC_AND_FORMAT.len() + 8;
/// Starts an array that stands for a byte string: its other elements, encoded end to end.
const OPENED: Value = Value::F32(0.5);

/// What is done to one node.
#[derive(Debug, Arbitrary)]
pub enum Change {
    Add(i8),
    Unsigned(u64),
    Signed(i64),
    /// A number near one of the ends of an integer type.
    Limit {
        signed: bool,
        shift: u8,
        add: i8,
    },
    Flag(Option<bool>),
    Text(String),
    Bytes(Vec<u8>),
    MessagePack(Vec<u8>),
    CopyOf(u16),
    Remove(u8),
    Repeat(u8),
    Reverse,
}

#[derive(Clone)]
pub struct Tree(Value);

impl Tree {
    /// The snapshot must be sound.
    pub fn open(snapshot: &[u8]) -> Self {
        let mut rest = &snapshot[HEADER..];
        let mut manifest = rmpv::decode::read_value(&mut rest).unwrap();
        let data = &rest[size_of::<u32>()..];
        // Fields that are left out while they have their defaults.
        for operator in list(&mut manifest, "operators") {
            set_default(operator, "floors", Value::Array(vec![vec![Value::from(0); 2].into()]));
            set_default(operator, "idle", Value::Nil);
            let progress = field(operator, "progress").unwrap();
            set_default(progress, "reached", Value::Nil);
            set_default(progress, "bad_records", 0.into());
            set_default(progress, "records_ahead", 0.into());
        }
        for block in blocks(&mut manifest) {
            let [offset, length] = ["offset", "length"].map(|it| block[it].as_u64().unwrap());
            let mut content = Value::from(&data[offset as usize..][..length as usize]);
            open_bytes(&mut content);
            set_default(block, "content", content);
            // Worked out again, unless a change sets them.
            for name in ["entries", "part", "offset", "length", "crc32"] {
                set_default(block, name, Value::Nil);
                *field(block, name).unwrap() = Value::Nil;
            }
        }
        Self(manifest)
    }

    /// Makes these bytes the content of every block.
    pub fn set_blocks(&mut self, bytes: &[u8]) {
        blocks(&mut self.0).for_each(|block| *field(block, "content").unwrap() = bytes.into());
    }

    /// Changes the node that has this number, counted depth first.
    pub fn change(&mut self, number: u16, change: &Change) {
        let old = self.node(number).clone();
        let integer = |n: i128| u64::try_from(n).map_or(Value::from(n as i64), Value::from);
        let new = match (change, old) {
            (Change::Add(n), old) => old.as_i64().unwrap_or(0).wrapping_add((*n).into()).into(),
            (Change::Unsigned(n), _) => (*n).into(),
            (Change::Signed(n), _) => (*n).into(),
            (Change::Limit { signed, shift, add }, _) => {
                let limit = if *signed { i64::MIN.into() } else { i128::from(u64::MAX) };
                integer((limit >> (shift % 64)) + i128::from(*add))
            }
            (Change::Flag(flag), _) => flag.map_or(Value::Nil, Value::from),
            (Change::Text(text), _) => text.as_str().into(),
            (Change::Bytes(bytes), _) => bytes.as_slice().into(),
            (Change::MessagePack(bytes), old) => {
                rmpv::decode::read_value_with_max_depth(&mut &bytes[..], 64).unwrap_or(old)
            }
            (Change::CopyOf(other), _) => self.node(*other).clone(),
            (_, Value::Array(items)) => rearranged(items, change).into(),
            (_, Value::Map(fields)) => rearranged(fields, change).into(),
            (_, old) => old,
        };
        *self.node(number) = new;
    }

    fn node(&mut self, number: u16) -> &mut Value {
        fn size(node: &mut Value) -> usize {
            1 + children(node).map(size).sum::<usize>()
        }
        fn find<'a>(node: &'a mut Value, left: &mut usize) -> Option<&'a mut Value> {
            let Some(fewer) = left.checked_sub(1) else { return Some(node) };
            *left = fewer;
            children(node).find_map(|child| find(child, left))
        }
        let mut number = usize::from(number) % size(&mut self.0);
        find(&mut self.0, &mut number).unwrap()
    }

    /// The manifest, and the data that it lists as the given part.
    pub fn close(mut self, part: usize) -> (Value, Vec<u8>) {
        let mut data = Vec::new();
        for block in blocks(&mut self.0) {
            let Some(content) = field(block, "content") else { continue };
            let entries = content.as_array().map_or(1, |items| items.len().saturating_sub(1));
            close_bytes(content);
            let content = std::mem::replace(content, Value::Nil);
            let bytes = content.as_slice().unwrap_or_default();
            let (offset, length, crc32) =
                (data.len(), bytes.len(), crc32fast::hash(bytes) as usize);
            let names = ["entries", "part", "offset", "length", "crc32"];
            for (name, value) in names.into_iter().zip([entries, part, offset, length, crc32]) {
                set_default(block, name, value.into());
            }
            data.extend(bytes);
        }
        (self.0, data)
    }
}

/// A manifest's file.
pub fn seal(manifest: &Value) -> Vec<u8> {
    let body = encode(manifest);
    let mut bytes = [MAGIC_AND_FORMAT, &(body.len() as u64).to_le_bytes(), &body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// One manifest with the operators of them all.
pub fn join(mut whole: Value, mut other: Value) -> Value {
    if let Some(Value::Array(operators)) = field(&mut whole, "operators") {
        operators.extend(list(&mut other, "operators").map(|operator| operator.clone()));
    }
    whole
}

fn rearranged<T: Clone>(mut items: Vec<T>, change: &Change) -> Vec<T> {
    match (change, items.len()) {
        (_, 0) => {}
        (Change::Remove(index), len) => drop(items.remove(usize::from(*index) % len)),
        (Change::Repeat(index), len) => items.push(items[usize::from(*index) % len].clone()),
        _ => items.reverse(),
    }
    items
}

fn open_bytes(node: &mut Value) {
    if let Value::Binary(bytes) = node {
        let (mut rest, mut items) = (&bytes[..], vec![OPENED]);
        while !rest.is_empty() {
            items.push(rmpv::decode::read_value(&mut rest).unwrap());
        }
        *node = items.into();
    }
    children(node).for_each(open_bytes);
}

fn close_bytes(node: &mut Value) {
    children(node).for_each(close_bytes);
    if let Some([first, items @ ..]) = node.as_array().map(Vec::as_slice)
        && *first == OPENED
    {
        *node = Value::Binary(items.iter().flat_map(encode).collect());
    }
}

fn children(node: &mut Value) -> impl Iterator<Item = &mut Value> {
    let (items, fields): (&mut [_], &mut [_]) = match node {
        Value::Array(items) => (items, &mut []),
        Value::Map(fields) => (&mut [], fields),
        _ => Default::default(),
    };
    items.iter_mut().chain(fields.iter_mut().map(|(_, value)| value))
}

fn field<'a>(node: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let Value::Map(fields) = node else { return None };
    fields.iter_mut().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
}

/// Sets a field that is missing or nil.
fn set_default(node: &mut Value, name: &str, value: Value) {
    if let Some(old) = field(node, name) {
        if old.is_nil() {
            *old = value;
        }
    } else if let Value::Map(fields) = node {
        fields.push((name.into(), value));
    }
}

fn list<'a>(node: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    field(node, name).into_iter().flat_map(children)
}

fn blocks(manifest: &mut Value) -> impl Iterator<Item = &mut Value> {
    let states = list(manifest, "operators").flat_map(|operator| list(operator, "states"));
    states.flat_map(|state| list(state, "blocks"))
}
