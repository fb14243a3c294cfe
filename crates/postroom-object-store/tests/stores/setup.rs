//! Bad URLs and options, and secrets.

use std::fmt::{Debug, Display};
use std::net::TcpListener;

use postroom::CheckpointStore;
use postroom_object_store::{BucketStore, SetupError};
use postroom_tests::assert_says;

use crate::proxy::{Fate, Proxy};

const SECRET: &str = "made-up-secret";

/// A server that refuses every request, and repeats the session token as S3 does.
fn refusing() -> Proxy {
    const BODY: &str = "<Error><Code>InvalidToken</Code><Token-0>made-up-secret</Token-0></Error>";
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    Proxy::new(unused.local_addr().unwrap(), |_| Fate::Refuse(400, BODY))
}

fn store(server: &Proxy, url: &str, more: &[(&str, &str)]) -> Result<BucketStore, SetupError> {
    let endpoint = format!("http://{}", server.address);
    let options = [
        ("AWS_ENDPOINT", &*endpoint),
        ("AWS_ACCESS_KEY_ID", "made-up"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_SESSION_TOKEN", SECRET),
    ];
    BucketStore::with_options(url, options.iter().chain(more).copied())
}

#[track_caller]
fn assert_says_no_secret(error: &(impl Debug + Display), text: &str) {
    assert_says(error, text);
    assert!(!format!("{error} {error:?}").contains(SECRET), "{error:?}");
}

#[test]
fn a_bad_url_or_option_is_refused() {
    let server = refusing();
    for (url, problem) in [
        ("bucket/path", "does not start with s3://"),
        ("file:///path", "does not start with s3://"),
        ("s3://", "does not name a bucket"),
        ("s3://../path", "does not name a bucket"),
        ("s3://bucket/a/../b", "in its path"),
        ("s3://key:made-up-secret@bucket/path", "credentials and options go apart"),
        ("s3://bucket/path?token=made-up-secret", "credentials and options go apart"),
    ] {
        assert_says_no_secret(&store(&server, url, &[]).unwrap_err(), problem);
    }
    for (option, problem) in [("aws_regoin", "aws_regoin"), ("aws_allow_http", "[hidden]")] {
        let error = store(&server, "s3://bucket", &[(option, SECRET)]).unwrap_err();
        assert_says_no_secret(&error, problem);
    }
}

#[test]
fn a_refusal_is_explained_without_the_secrets_in_it() {
    let server = refusing();
    let mut strict = store(&server, "s3://bucket/path", &[]).unwrap();
    assert_says_no_secret(&strict.list().unwrap_err(), "set AWS_ALLOW_HTTP=true");

    let mut store = store(&server, "s3://bucket/path", &[("AWS_ALLOW_HTTP", "true")]).unwrap();
    assert_eq!(format!("{store:?}"), r#"BucketStore("s3://bucket/path")"#);
    let (read, written) = (store.read("a", 0, 1).map(drop), store.create("a").unwrap().finish());
    for result in [store.list().map(drop), read, written, store.delete("a")] {
        assert_says_no_secret(&result.unwrap_err(), "400 Bad Request, InvalidToken (check the");
    }
}
