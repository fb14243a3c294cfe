//! Sockets as mail.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::task::Waker;
use std::time::Instant;

use postroom_mailbox::mio::{self, Interest};
use postroom_mailbox::{
    Actor, ActorContext, ActorGroup, ActorOptions, BoxError, ManualClock, Readiness, Registered,
    Schedule, reply, spawn_actor,
};

use crate::support::{PATIENCE, ms};

/// Echoes a byte at a time, for `reads` bytes or until a read would block.
struct Echo {
    unregistered: Option<mio::net::TcpStream>,
    socket: Option<Registered<mio::net::TcpStream>>,
    reads: usize,
    echoed: usize,
}

fn connect(reads: usize) -> (TcpStream, impl FnOnce() -> Result<Echo, BoxError> + Send) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    let server = listener.accept().unwrap().0;
    server.set_nonblocking(true).unwrap();
    server.set_nodelay(true).unwrap();
    let unregistered = Some(mio::net::TcpStream::from_std(server));
    (client, move || Ok(Echo { unregistered, socket: None, reads, echoed: 0 }))
}

impl Actor for Echo {
    type Message = ();

    fn on_start(&mut self, cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.socket =
            Some(cx.register(self.unregistered.take().unwrap(), 7, Interest::READABLE)?);
        Ok(())
    }

    fn on_message(&mut self, (): (), _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.socket = None;
        Ok(())
    }

    fn on_ready(
        &mut self,
        token: usize,
        ready: Readiness,
        _: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        assert!(token == 7 && ready.is_readable());
        let (socket, mut byte) = (self.socket.as_mut().expect("it was dropped"), [0]);
        for _ in 0..self.reads {
            match socket.read(&mut byte) {
                Ok(0) => break,
                Ok(_) => socket.write_all(&byte)?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
            self.echoed += 1;
        }
        Ok(())
    }
}

#[test]
fn one_sleep_is_ended_by_a_socket_by_mail_and_by_a_timer() {
    for reads in [1, usize::MAX] {
        let (clock, (mut client, build)) = (ManualClock::new(), connect(reads));
        let echo = spawn_actor(ActorOptions::named("echo").clock(clock.clock()), build).unwrap();
        let (sent, mut received) = (Vec::from_iter(0..100), [0; 100]);
        client.write_all(&sent).unwrap();
        client.read_exact(&mut received).unwrap();
        assert_eq!(sent, received);

        let (responder, mut fired) = reply::<()>();
        let mut responder = Some(responder);
        let mut set = echo.call(|_, cx| {
            let fire = move |_: &mut Echo, _, _: &mut _| {
                responder.take().ok_or("fired twice")?.send(());
                Ok(())
            };
            cx.set_timer(Schedule::after(ms(5)), fire).unwrap();
        });
        set.wait_timeout(PATIENCE).unwrap();
        clock.advance(ms(5));
        fired.wait_timeout(PATIENCE).unwrap();

        echo.stop();
        assert_eq!(client.read(&mut received).unwrap(), 0);
    }
}

#[test]
fn a_busy_socket_starves_neither_mail_nor_timers_and_is_silent_once_dropped() {
    let (clock, (mut client, build)) = (ManualClock::new(), connect(usize::MAX));
    let mut group = ActorGroup::with_clock(clock.clock());
    let echo = group.spawn(ActorOptions::named("echo"), build).unwrap();
    client.write_all(&[1; 1000]).unwrap();
    let (start, mut echoed) = (Instant::now(), 0);
    while echoed == 0 {
        assert!(start.elapsed() < PATIENCE);
        let count = echo.call(|it, _| it.echoed);
        assert!(group.step(Waker::noop()).is_pending());
        echoed = count.wait().unwrap();
    }
    assert!(echoed <= 16, "{echoed} reads came before the mail");

    let hang_up = |it: &mut Echo, _, _: &mut _| {
        it.socket = None;
        Ok(())
    };
    drop(echo.call(move |_, cx| cx.set_timer(Schedule::after(ms(1)), hang_up).unwrap()));
    assert!(group.step(Waker::noop()).is_pending());
    clock.advance(ms(1));
    group.run_until_idle().unwrap();
    let count = echo.call(|it, _| it.echoed);
    group.run_until_idle().unwrap();
    assert!(count.wait().unwrap() <= 3 * 16);
}

/// Starts a future for each datagram, and sends itself another.
struct Busy(Option<Registered<mio::net::UdpSocket>>);

impl Actor for Busy {
    type Message = ();

    fn on_message(&mut self, (): (), cx: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let socket = mio::net::UdpSocket::bind("127.0.0.1:0".parse()?)?;
        socket.send_to(b"x", socket.local_addr()?)?;
        self.0 = Some(cx.register(socket, 0, Interest::READABLE)?);
        Ok(())
    }

    fn on_ready(
        &mut self,
        _: usize,
        _: Readiness,
        cx: &mut ActorContext<Self>,
    ) -> Result<(), BoxError> {
        let socket = self.0.as_mut().expect("it is registered");
        if let Ok((_, own)) = socket.read_with(|it| it.recv_from(&mut [0])) {
            socket.get_ref().send_to(b"x", own)?;
            cx.spawn_future(cx.clock().sleep(ms(5)), |_, _, _| Ok(()))?;
            cx.stop();
        }
        Ok(())
    }
}

#[test]
fn a_socket_that_keeps_starting_futures_does_not_prolong_a_stop() {
    let clock = ManualClock::new();
    let mut group = ActorGroup::with_clock(clock.clock());
    let busy = group.spawn(ActorOptions::named("busy").grace(ms(50)), || Ok(Busy(None))).unwrap();
    busy.send(()).unwrap();
    while group.step(Waker::noop()).is_pending() {
        clock.advance(ms(1));
    }
    assert_eq!(busy.join().unwrap(), postroom_mailbox::ActorExit::Stopped);
}
