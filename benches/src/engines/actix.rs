//! An actix actor on a thread of its own. Events go by `try_send`, which makes no reply channel.

use std::sync::mpsc;
use std::thread;

use actix::dev::SendError;
use actix::{Actor, ActorContext, Context, Handler, Message, Recipient, System};
use anyhow::{Result, bail};

use super::{Engine, Runner, actix_actors};
use crate::checksum::Checksum;
use crate::events::Row;
use crate::handoff::{self, CAPACITY, Handoff, Probe};
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "actix", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::Tell => actix_actors::tell,
        Workload::Ask => actix_actors::ask,
        Workload::Ring => actix_actors::ring,
        Workload::Spawn => actix_actors::spawn,
        _ => return handoff::runner::<Address>(workload),
    }))
}

/// `None` stops the actor. Dropping its address would do so with events still queued.
struct Event(Option<Row>);

impl Message for Event {
    type Result = ();
}

struct Summer<H>(H);

impl<H: Probe> Actor for Summer<H> {
    type Context = Context<Self>;

    fn started(&mut self, cx: &mut Context<Self>) {
        cx.set_mailbox_capacity(CAPACITY);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        System::current().stop();
    }
}

impl<H: Probe> Handler<Event> for Summer<H> {
    type Result = ();

    fn handle(&mut self, event: Event, cx: &mut Context<Self>) {
        match event.0 {
            Some(event) => self.0(&event),
            None => cx.stop(),
        }
    }
}

struct Address(Recipient<Event>, mpsc::Receiver<Checksum>);

impl Handoff for Address {
    fn start(probe: impl Probe) -> Result<Self> {
        let ((handle, result), (started, address)) = (handoff::handler(probe), mpsc::channel());
        thread::spawn(move || {
            let system = System::new();
            drop(started.send(system.block_on(async { Summer(handle).start().recipient() })));
            system.run()
        });
        Ok(Self(address.recv()?, result))
    }

    #[inline(always)]
    fn send(&mut self, event: Row) -> Result<()> {
        loop {
            match self.0.try_send(Event(Some(event))) {
                Ok(()) => return Ok(()),
                Err(SendError::Full(_)) => thread::yield_now(),
                Err(SendError::Closed(_)) => bail!("the actor has stopped"),
            }
        }
    }

    fn finish(self) -> Result<Checksum> {
        self.0.do_send(Event(None));
        Ok(self.1.recv()?)
    }
}
