//! kameo on a current-thread runtime, without tracing. Its unbounded mailbox is the quicker one.

use std::time::Instant;

use anyhow::{Result, anyhow};
use kameo::actor::{Actor, ActorRef, Spawn};
use kameo::error::Infallible;
use kameo::mailbox::unbounded;
use kameo::message::{Context, Message};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::yield_now;

use super::{Engine, Runner};
use crate::actors::{CAPACITY, Finish, RING, Tally, Token, on_tokio, output, waves};
use crate::run::Run;
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "kameo", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::Tell => |n| on_tokio(tell(n)),
        Workload::Ask => |n| on_tokio(ask(n)),
        Workload::Ring => |n| on_tokio(ring(n)),
        Workload::Spawn => |n| on_tokio(spawn(n)),
        _ => return None,
    }))
}

/// An actor that is given its state ready made.
struct Plain<S>(S);

impl<S: Send + 'static> Actor for Plain<S> {
    type Args = S;
    type Error = Infallible;

    async fn on_start(state: S, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(Self(state))
    }
}

fn start<S: Send + 'static>(state: S) -> ActorRef<Plain<S>> {
    Plain::spawn_with_mailbox(state, unbounded())
}

fn stopped<E>(_: E) -> anyhow::Error {
    anyhow!("an actor has stopped")
}

impl Message<u64> for Plain<u64> {
    type Reply = u64;

    async fn handle(&mut self, amount: u64, _: &mut Context<Self, u64>) -> u64 {
        self.0 += amount;
        self.0
    }
}

async fn tell(n: u64) -> Result<Run> {
    let (sum, start) = (start(0u64), Instant::now());
    for amount in 0..n {
        sum.tell(amount).try_send().map_err(stopped)?;
        if (amount + 1).is_multiple_of(CAPACITY as u64) {
            // The actor takes only some in each of its turns, so a yield would not bound the queue.
            sum.ask(0).send().await.map_err(stopped)?;
        }
    }
    let sum = sum.ask(0).send().await.map_err(stopped)?;
    Ok(Run::new(start.elapsed(), n, output(sum)))
}

async fn ask(n: u64) -> Result<Run> {
    let (sum, mut answers, start) = (start(0u64), 0u64, Instant::now());
    for amount in 0..n {
        answers = answers.wrapping_add(sum.ask(amount).send().await.map_err(stopped)?);
    }
    Ok(Run::new(start.elapsed(), n, output(answers)))
}

struct Link {
    number: u64,
    next: Option<ActorRef<Plain<Link>>>,
    finish: Finish,
}

struct Next(Option<ActorRef<Plain<Link>>>);

impl Message<Next> for Plain<Link> {
    type Reply = ();

    async fn handle(&mut self, Next(next): Next, _: &mut Context<Self, ()>) {
        self.0.next = next;
    }
}

impl Message<Token> for Plain<Link> {
    type Reply = ();

    async fn handle(&mut self, token: Token, _: &mut Context<Self, ()>) {
        let Link { number, next, finish } = &self.0;
        match (token.visit(*number), next) {
            (token @ Token { hops_left: 1.., .. }, Some(next)) => _ = next.tell(token).try_send(),
            (token, _) => _ = finish.send(token.sum),
        }
    }
}

async fn ring(n: u64) -> Result<Run> {
    let (finish, mut finished) = unbounded_channel();
    let link = |number, next| start(Link { number, next, finish: finish.clone() });
    let last = link(RING - 1, None);
    let first = (0..RING - 1).rev().fold(last.clone(), |next, number| link(number, Some(next)));
    last.ask(Next(Some(first.clone()))).send().await.map_err(stopped)?;
    yield_now().await;
    let start = Instant::now();
    first.tell(Token::new(n)).try_send().map_err(stopped)?;
    let sum = finished.recv().await.ok_or_else(|| anyhow!("the ring broke"))?;
    Ok(Run::new(start.elapsed(), n, output(sum)))
}

impl Message<u64> for Plain<Tally> {
    type Reply = ();

    async fn handle(&mut self, amount: u64, cx: &mut Context<Self, ()>) {
        self.0.add(amount);
        cx.stop();
    }
}

async fn spawn(n: u64) -> Result<Run> {
    let (tally, mut workers, began) = (Tally::default(), Vec::new(), Instant::now());
    for wave in waves(n) {
        for number in wave {
            let worker = start(tally.clone());
            worker.tell(number).try_send().map_err(stopped)?;
            workers.push(worker);
        }
        for worker in workers.drain(..) {
            worker.wait_for_shutdown().await;
        }
    }
    Ok(Run::new(began.elapsed(), n, tally.output()))
}
