//! What the fuzz targets share.

pub mod tree;

use std::task::Poll;

use postroom::host::Driver;
use postroom::{Chain, Element, TaskError};
use rmpv::Value;

/// Takes all the records that a driver has to give.
pub fn drain<T>(driver: &mut Driver<T, impl Chain<T>>) -> Result<Vec<T>, TaskError> {
    let outputs = std::iter::from_fn(|| driver.next_output().transpose());
    outputs.filter_map(|output| output.map(Element::into_record).transpose()).collect()
}

/// Takes a snapshot of a driver whose operators never wait.
pub fn snapshot<T>(driver: &mut Driver<T, impl Chain<T>>) -> Result<Vec<u8>, TaskError> {
    let Poll::Ready(snapshot) = driver.snapshot()? else { panic!("the snapshot is held up") };
    Ok(snapshot.into_bytes())
}

/// The bytes of a MessagePack value.
pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

/// The group of the key that has these bytes, as the format defines it.
pub fn key_group(key: &[u8], groups: u16) -> u16 {
    (twox_hash::XxHash3_64::oneshot(key) % u64::from(groups)) as u16
}
