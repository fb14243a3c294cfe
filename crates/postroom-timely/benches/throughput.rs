//! Records a second between two workers: in one process, and in two that talk over loopback.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use postroom::{EventTime, IterSource, Stream};
use postroom_timely::{Cluster, Dataflow};

const RUNS: usize = 3;
const READING: Duration = Duration::from_secs(2);
const ADDRESSES: [&str; 2] = ["127.0.0.1:2311", "127.0.0.1:2312"];

/// Each worker reads for a fixed time, and sends about half of its records to the other.
fn dataflow(bytes: usize) -> Dataflow<(u64, String)> {
    Dataflow::by_key(
        move |_| {
            let began = Instant::now();
            let numbers = (0_u64..).take_while(move |n| n % 256 != 0 || began.elapsed() < READING);
            let numbers = Stream::from_source(IterSource::new(numbers), EventTime::given());
            Ok(numbers.map(move |n| (n, "x".repeat(bytes))))
        },
        |record| record.0,
        |records, _| {
            Ok(records.for_each("drop", |record| {
                black_box(record);
                Ok(())
            }))
        },
    )
    .readers(2)
}

fn records_a_second(clusters: &[Cluster], bytes: usize) -> f64 {
    let start = |cluster: Cluster| thread::spawn(move || cluster.run(dataflow(bytes)));
    let processes = Vec::from_iter(clusters.iter().cloned().map(start));
    let records = processes.into_iter().map(|it| it.join().unwrap().unwrap().records());
    records.sum::<u64>() as f64 / READING.as_secs_f64()
}

fn main() {
    let alone = [Cluster::alone().threads(2)];
    let pair = [0, 1].map(|process| Cluster::new(ADDRESSES, process));
    for bytes in [0, 1024] {
        for (name, clusters) in [("one process", &alone[..]), ("two over loopback", &pair[..])] {
            let mut rates = [(); RUNS].map(|()| records_a_second(clusters, bytes));
            rates.sort_by(f64::total_cmp);
            let (least, median, most) = (rates[0], rates[RUNS / 2], rates[RUNS - 1]);
            println!(
                "{bytes} bytes of text, {name}: {median:.0} a second ({least:.0} to {most:.0})"
            );
        }
    }
}
