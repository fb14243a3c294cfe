//! Apache Kafka in and out for [postroom], exactly once, on one machine or on as many as a topic has
//! partitions.
//!
//! | To | See |
//! |---|---|
//! | Connect, with any of librdkafka's settings | [`Kafka`] |
//! | Read topics | [`Kafka::source`], [`KafkaSource`] |
//! | Write a topic | [`Kafka::sink`], [`Outgoing`] |
//! | Share the work among copies of a program | [`Group`] |
//! | Change the key in a group | [`Kafka::repartition_sink`] |
//!
//! ```no_run
//! use std::time::Duration;
//! use postroom::{Checkpoints, EventTime, Stream, Timestamp, Tumbling, Windowed};
//! use postroom_kafka::{Kafka, Outgoing};
//!
//! #[derive(Clone, serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     customer: String,
//!     millis: i64,
//!     cents: u64,
//! }
//!
//! let kafka = Kafka::new("localhost:9092", "largest-orders")?;
//! let time = EventTime::of(|order: &Order| Timestamp::from_millis(order.millis));
//! let out = kafka.sink("largest", |it: Windowed<String, Order>| Ok(Outgoing::json(&it.value)?.key(it.key)));
//! Stream::from_source(kafka.source(["orders"]).json_values(), time.disorder(Duration::from_secs(5)))
//!     .key_by_ref(|order| order.customer.as_str())
//!     .window(Tumbling::of(Duration::from_secs(60)))
//!     .reduce("largest", |a, b| if a.cents >= b.cents { a } else { b })
//!     .sink("out", out)
//!     .checkpoints(Checkpoints::in_dir("checkpoints"))
//!     .build()?
//!     .run()?;
//! # Ok::<(), postroom::BoxError>(())
//! ```

#![forbid(unsafe_code)]

mod client;
mod error;
mod group;
mod kafka;
mod reader;
mod record;
mod scope;
mod settings;
mod sink;
mod source;
mod topics;
mod watermarks;

pub use error::Error;
pub use group::{Group, GroupHandle, crc32, murmur2};
pub use kafka::Kafka;
pub use record::{BadRecord, Message, Record};
pub use sink::{AtLeastOnce, KafkaSink, Outgoing};
pub use source::{KafkaSource, Start, Topics};

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/kafka.md")]
struct Manual;
