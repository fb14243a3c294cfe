use std::time::Duration;

use postroom::{Stream, Tumbling};

#[derive(Clone)]
struct Order {
    customer: String,
}

fn minutes() -> Tumbling {
    Tumbling::of(Duration::from_secs(60))
}

fn a_record_without_serialize(orders: Stream<Order>) {
    let _ = orders.key_by(|_| 0).window(minutes()).reduce("last", |_, last| last);
}

fn a_borrowed_key(orders: Stream<Order>) {
    let _ = orders.key_by(|order| &order.customer);
}

fn a_forgotten_key(orders: Stream<Order>) {
    let _ = orders.window(minutes()).aggregate("counts", postroom::aggregates::count());
}

fn main() {}
