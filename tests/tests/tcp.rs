//! The TCP source, in a task that is stepped by hand.

use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use postroom::{Either, Element, EventTime, Stream};
use postroom_io::{BadRow, TcpSource};
use postroom_tests::*;

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn connect(address: SocketAddr, text: &str) -> TcpStream {
    let mut client = TcpStream::connect(address).unwrap();
    client.write_all(text.as_bytes()).unwrap();
    client
}

/// Runs the task until this many more records have come, and returns all that came.
fn next<T>(rig: &mut Rig<T>, records: usize) -> Vec<Element<T>> {
    let mut outputs = Vec::new();
    rig.until(|rig| {
        outputs.extend(rig.outputs());
        outputs.iter().filter(|it| matches!(it, Element::Record(..))).count() >= records
    });
    outputs
}

#[test]
fn hundreds_of_connections_are_read_at_once_each_in_its_order() {
    let (listener, address) = listen();
    let source = TcpSource::<(usize, u32)>::json_lines(listener).end_after(300);
    let mut rig = Setup::default().collect(Stream::from_source(source, EventTime::given()));
    let mut clients = Vec::new();
    for id in 0..300 {
        clients.push(connect(address, &format!("[{id},0]\n[{id},")));
        next(&mut rig, 1);
    }
    clients.into_iter().for_each(|mut client| client.write_all(b"1]").unwrap());
    assert_eq!(rig.end().unwrap().records(), 600);
    let mut records = rig.records();
    records.sort_unstable();
    assert_eq!(records, Vec::from_iter((0..300).map(|id| (id, 1))));
}

#[test]
fn a_silent_connection_stops_holding_the_watermark_after_its_timeout() {
    let (listener, address) = listen();
    let time = EventTime::of(|n: &i64| at(*n)).idle_after(ms(10));
    let mut rig =
        Setup::default().collect(Stream::from_source(TcpSource::json_lines(listener), time));
    let _silent = connect(address, "11\n");
    assert!(next(&mut rig, 1).contains(&watermark(10)));

    let mut busy = connect(address, "");
    let mut seen = Vec::new();
    for _ in 0..10 {
        busy.write_all(b"101\n").unwrap();
        seen.push(
            next(&mut rig, 1)
                .into_iter()
                .chain(rig.pass(5).outputs())
                .any(|it| it == watermark(100)),
        );
    }
    assert_eq!(seen.iter().position(|risen| *risen), Some(7));
}

#[test]
fn a_task_that_is_held_up_holds_up_its_client_and_loses_nothing() {
    let (listener, address) = listen();
    let stream = Stream::from_source(TcpSource::lines(listener).end_after(1), EventTime::given());
    let mut rig = Setup::default().collect(stream.map(|line| line.len()));
    rig.out.gate.allow(1);
    let mut client = connect(address, "");
    client.set_nonblocking(true).unwrap();
    let (line, mut sent) = ("x".repeat(9999) + "\n", 0);
    loop {
        match client.write(&line.as_bytes()[sent % line.len()..]) {
            Ok(written) => sent += written,
            Err(error) => break assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
        assert!(sent < 1 << 28, "the source reads on while the task is held up");
        rig.run();
    }
    drop(client);
    rig.out.gate.open();
    rig.end().unwrap();
    assert_eq!(rig.records().iter().sum::<usize>(), sent - sent / line.len());
}

#[test]
fn a_client_past_the_limit_waits_until_another_closes() {
    let (listener, address) = listen();
    let source = TcpSource::lines(listener).max_connections(1);
    let mut rig = Setup::default().collect(Stream::from_source(source, EventTime::given()));
    let (mut first, _second) = (connect(address, "a\n"), connect(address, "c\n"));
    let mut records = next(&mut rig, 1);
    first.write_all(b"b\n").unwrap();
    records.extend(next(&mut rig, 1));
    drop(first);
    records.extend(next(&mut rig, 1));
    assert_eq!(
        Vec::from_iter(records.into_iter().filter_map(Element::into_record)),
        ["a", "b", "c"]
    );
}

#[test]
fn a_bad_line_is_set_aside_and_counted_and_the_connection_goes_on() {
    let (listener, address) = listen();
    let source =
        TcpSource::<u32>::json_lines(listener).max_row_bytes(8).end_after(1).with_bad_rows();
    let mut rig = Setup::default().collect(Stream::from_source(source, EventTime::given()));
    let peer =
        connect(address, &format!("1\ntrue\n{}\n4", "3".repeat(20_000))).local_addr().unwrap();
    let report = rig.end().unwrap();
    assert_eq!((report.records(), report.bad_records()), (4, 2));
    let rows: Vec<Either<u32, BadRow>> = rig.records();
    let rows = rows.into_iter().map(|row| row.either(|n| n.to_string(), |bad| bad.to_string()));
    assert_eq!(
        Vec::from_iter(rows),
        [
            "1".to_owned(),
            format!("{peer}, line 2: invalid type: boolean `true`, expected u32"),
            format!(
                "{peer}, line 3: the line is over 8 bytes long; shorten it, or raise `max_row_bytes`"
            ),
            "4".to_owned()
        ]
    );
}

#[test]
fn by_default_a_bad_line_fails_the_task_with_its_place() {
    let (listener, address) = listen();
    let mut rig = Setup::default()
        .collect(Stream::from_source(TcpSource::lines(listener), EventTime::given()));
    connect(address, "fine\n").write_all(b"\xff\n").unwrap();
    assert_says(&rig.end().unwrap_err(), "line 2: the line is not valid UTF-8");
}
