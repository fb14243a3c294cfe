//! Records and keys that would not cross the exchange as they are.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use postroom::{EventTime, IterSource, Key, Stream};
use postroom_timely::{Cluster, ClusterError, Dataflow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pair::Pair;

/// What arrives when the readers deal `records` out among themselves.
fn exchange<T, K: Key>(
    cluster: Cluster,
    records: Vec<T>,
    key: fn(&T) -> K,
) -> Result<Vec<T>, ClusterError>
where
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let arrived = Arc::new(Mutex::new(Vec::new()));
    let out = Arc::clone(&arrived);
    cluster.run(Dataflow::by_key(
        move |share| {
            let own = records.clone().into_iter().skip(share.index()).step_by(share.count());
            Ok(Stream::from_source(IterSource::new(own), EventTime::given()))
        },
        key,
        move |records, _| {
            let out = Arc::clone(&out);
            Ok(records.for_each("keep", move |record| {
                out.lock().unwrap().push(record);
                Ok(())
            }))
        },
    ))?;
    Ok(arrived.lock().unwrap().clone())
}

#[test]
fn a_record_arrives_as_it_was_sent_or_fails_the_run() {
    let sent = vec![(Some(Some(i128::MIN)), HashSet::<u8>::from_iter(0..50)), Default::default()];
    assert_eq!(exchange(Cluster::alone(), sent.clone(), |_| ()).unwrap(), sent);
    assert!(exchange(Cluster::alone(), vec![f32::NAN], |_| ()).unwrap()[0].is_nan());
    let error = exchange(Cluster::alone(), vec![Some(None::<u8>)], |_| ()).unwrap_err();
    assert!(error.to_string().contains("`Some(None)`"), "{error}");
}

fn paths(second: &str) -> Vec<PathBuf> {
    vec!["a/b".into(), second.into()]
}

const PARTED: &str = "are equal but encode differently";

#[test]
fn equal_keys_that_encode_differently_fail_a_run_of_several_workers() {
    let run = |workers, second| {
        exchange(Cluster::alone().threads(workers), paths(second), PathBuf::clone)
    };
    assert_eq!([run(1, "a//b").unwrap().len(), run(4, "a/b").unwrap().len()], [2, 2]);
    let error = run(4, "a//b").unwrap_err();
    assert!(error.to_string().contains(PARTED), "{error}");
}

#[test]
fn equal_keys_that_encode_differently_are_noticed_between_processes() {
    let pair = Pair::new();
    let processes = [0, 1].map(|process| {
        let cluster = pair.cluster(process).threads(1);
        std::thread::spawn(move || exchange(cluster, paths("a//b"), PathBuf::clone))
    });
    let [first, _] = processes.map(|it| it.join().unwrap().unwrap_err().to_string());
    assert!(first.contains(PARTED), "{first}");
}
