//! A real S3 server, which `.ci/with-s3` starts.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Barrier};
use std::time::SystemTime;
use std::{env, thread};

use postroom::{CheckpointError, CheckpointStore};
use postroom_object_store::BucketStore;
use postroom_tests::*;

use crate::contract::{self, LARGE, names, pattern, put, summing};
use crate::proxy::{Fate, Proxy};

fn setting(name: &str) -> String {
    env::var(format!("POSTROOM_S3_{name}")).expect("run this test through .ci/with-s3")
}

fn server() -> SocketAddr {
    setting("ADDRESS").parse().unwrap()
}

/// A location that no other test has used.
fn new_url() -> String {
    let (now, thread) = (SystemTime::UNIX_EPOCH.elapsed().unwrap(), thread::current());
    format!("s3://{}/{}/{}", setting("BUCKET"), thread.name().unwrap(), now.as_nanos())
}

fn store_with(address: SocketAddr, url: &str, more: &[(&str, &str)]) -> BucketStore {
    let (endpoint, key, secret) = (format!("http://{address}"), setting("KEY"), setting("SECRET"));
    let options = [
        ("aws_endpoint", &*endpoint),
        ("aws_allow_http", "true"),
        ("aws_access_key_id", &key),
        ("aws_secret_access_key", &secret),
    ];
    BucketStore::with_options(url, options.iter().chain(more).copied()).unwrap()
}

fn store(address: SocketAddr, url: &str) -> BucketStore {
    store_with(address, url, &[])
}

/// A proxy that gives this fate to the first request with all of `parts` in its first line.
fn once(parts: &'static [&str], fate: Fate) -> Proxy {
    let mut fate = Some(fate);
    Proxy::new(server(), move |line| {
        fate.take_if(|_| parts.iter().all(|it| line.contains(it))).unwrap_or(Fate::Pass)
    })
}

#[test]
#[ignore = "needs an S3 server"]
fn it_keeps_the_contract() {
    let store = store(server(), &new_url());
    contract::check(|| store.clone());
}

#[test]
#[ignore = "needs an S3 server"]
fn it_keeps_the_contract_whatever_happens_to_every_other_request() {
    let busy = Fate::Refuse(503, "<Error><Code>SlowDown</Code></Error>");
    let fates = [Fate::Delay(ms(50)), Fate::LoseRequest, Fate::LoseReply, Fate::CutReply, busy];
    thread::scope(|scope| {
        for (fate, url) in fates.map(|fate| (fate, new_url())) {
            scope.spawn(move || {
                let mut struck = BTreeSet::new();
                // Each request suffers, and its retry does not.
                let proxy = Proxy::new(server(), move |line| match struck.remove(line) {
                    true => Fate::Pass,
                    false => {
                        struck.insert(line.to_owned());
                        fate.clone()
                    }
                });
                let store = store(proxy.address, &url);
                contract::check(|| store.clone());
            });
        }
    });
}

#[test]
#[ignore = "needs an S3 server"]
fn a_reply_that_outlasts_the_timeout_is_asked_for_again() {
    let proxy = once(&["PUT"], Fate::Delay(PATIENCE));
    let mut store = store_with(proxy.address, &new_url(), &[("aws_timeout", "2s")]);
    put(&mut store, "a", b"slow");
    assert_eq!(store.read("a", 0, 9).unwrap(), b"slow");
    assert!(proxy.count(&["PUT"]) > 1);
}

#[test]
#[ignore = "needs an S3 server"]
fn a_listing_has_every_page_and_nothing_of_a_neighbour() {
    let (url, proxy) = (new_url(), Proxy::new(server(), |_| Fate::Pass));
    let expected = Vec::from_iter((0..1010).map(|it| format!("{it:04}")));
    let mut direct = store(server(), &url);
    expected.iter().for_each(|name| put(&mut direct, name, b""));
    for neighbour in ["/nested", "-longer"] {
        put(&mut store(server(), &(url.clone() + neighbour)), "other", b"");
    }
    assert_eq!(names(&mut store(proxy.address, &format!("{url}/"))), expected);
    assert_eq!(proxy.count(&["continuation-token"]), 1);
}

#[test]
#[ignore = "needs an S3 server"]
fn ranges_that_are_far_apart_are_read_at_once_and_neighbours_together() {
    let url = new_url();
    put(&mut store(server(), &url), "a", &pattern(4 << 20));
    // No request goes on until all four have arrived.
    let barrier = Arc::new(Barrier::new(4));
    let proxy = Proxy::new(server(), move |_| Fate::Hold(barrier.clone()));
    let ranges = Vec::from_iter((0..12).map(|it| (((it / 3) << 20) + it * 100, 10)));
    assert_eq!(store(proxy.address, &url).read_ranges("a", &ranges).unwrap().len(), 12);
    assert_eq!(proxy.count(&["GET"]), 4);
}

#[test]
#[ignore = "needs an S3 server"]
fn parts_are_sent_as_they_are_written_and_an_abandoned_upload_is_aborted() {
    let proxy = Proxy::new(server(), |_| Fate::Pass);
    let mut writer = store(proxy.address, &new_url()).create("a").unwrap();
    writer.write_all(&pattern(2 * LARGE)).unwrap();
    assert!(proxy.count(&["PUT", "partNumber"]) >= 2);
    drop(writer);
    assert_eq!(proxy.count(&["DELETE", "uploadId"]), 1);
}

#[test]
#[ignore = "needs an S3 server"]
fn an_upload_that_fails_is_aborted_and_is_not_mistaken_for_an_older_file() {
    for request in [&["PUT", "partNumber=1"], &["POST", "uploadId"]] {
        let (url, proxy) = (new_url(), once(request, Fate::Refuse(403, "")));
        put(&mut store(server(), &url), "a", &pattern(LARGE));
        let mut store = store(proxy.address, &url);
        let mut writer = store.create("a").unwrap();
        writer.write_all(&vec![7; LARGE]).unwrap();
        assert_says(&writer.finish().unwrap_err(), "403 Forbidden");
        assert_eq!(proxy.count(&["DELETE", "uploadId"]), 1);
        assert_eq!(store.read("a", 0, 3).unwrap(), [0, 1, 2]);
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn a_manifest_that_the_network_holds_up_until_after_a_takeover_is_void() {
    let (url, barrier) = (new_url(), Arc::new(Barrier::new(2)));
    let proxy = once(&["PUT", "0002.manifest"], Fate::Hold(barrier.clone()));
    let first = thread::scope(|scope| {
        let first = scope.spawn(|| {
            let mut rig = summing(store(proxy.address, &url));
            rig.send(0, [record(1)]).checkpoint().unwrap();
            rig.send(0, [record(10)]).checkpoint().unwrap_err();
            rig.error()
        });
        barrier.wait();
        assert_eq!(summing(store(server(), &url)).send(0, [record(0)]).run().records(), [1]);
        barrier.wait();
        first.join().unwrap()
    });
    assert!(
        matches!(first.cause().downcast_ref(), Some(CheckpointError::Fenced { .. })),
        "{first}"
    );
    assert!(names(&mut store(server(), &url)).contains(&"checkpoint-0000000002.manifest".into()));
    assert_eq!(summing(store(server(), &url)).send(0, [record(0)]).run().records(), [1]);
}

#[test]
#[ignore = "needs an S3 server"]
fn wrong_credentials_and_a_missing_bucket_are_named() {
    let mut denied = store_with(server(), &new_url(), &[("aws_secret_access_key", "wrong")]);
    assert_says(&denied.list().unwrap_err(), "SignatureDoesNotMatch (check the credentials");
    let error = store(server(), "s3://missing/path").list().unwrap_err();
    assert_says(&error, "NoSuchBucket (check that the bucket exists)");
}
