//! ractor on a current-thread runtime, without its default tracing of messages.

use std::time::Instant;

use anyhow::{Result, anyhow};
use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime, RpcReplyPort};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::yield_now;

use super::{Engine, Runner};
use crate::actors::{CAPACITY, Finish, RING, Tally, Token, on_tokio, output, waves};
use crate::run::Run;
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "ractor", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::Tell => |n| on_tokio(tell(n)),
        Workload::Ask => |n| on_tokio(ask(n)),
        Workload::Ring => |n| on_tokio(ring(n)),
        Workload::Spawn => |n| on_tokio(spawn(n)),
        _ => return None,
    }))
}

type Handled<T = ()> = Result<T, ActorProcessingErr>;

struct Sum;

struct Add(u64, Option<RpcReplyPort<u64>>);

impl Actor for Sum {
    type Msg = Add;
    type State = u64;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Add>, (): ()) -> Handled<u64> {
        Ok(0)
    }

    async fn handle(&self, _: ActorRef<Add>, Add(amount, reply): Add, sum: &mut u64) -> Handled {
        *sum += amount;
        Ok(reply.map_or(Ok(()), |reply| reply.send(*sum))?)
    }
}

async fn add(sum: &ActorRef<Add>, amount: u64) -> Result<u64> {
    let answer = sum.call(|reply| Add(amount, Some(reply)), None).await.map_err(stopped)?;
    answer.success_or(()).map_err(stopped)
}

fn stopped<E>(_: E) -> anyhow::Error {
    anyhow!("an actor has stopped")
}

async fn tell(n: u64) -> Result<Run> {
    let ((sum, _), start) = (Actor::spawn(None, Sum, ()).await?, Instant::now());
    for amount in 0..n {
        sum.send_message(Add(amount, None)).map_err(stopped)?;
        // Its mailbox has no bound, and a yield would let the actor take only some of what is there.
        if (amount + 1).is_multiple_of(CAPACITY as u64) {
            add(&sum, 0).await?;
        }
    }
    let sum = add(&sum, 0).await?;
    Ok(Run::new(start.elapsed(), n, output(sum)))
}

async fn ask(n: u64) -> Result<Run> {
    let ((sum, _), mut answers, start) = (Actor::spawn(None, Sum, ()).await?, 0u64, Instant::now());
    for amount in 0..n {
        answers = answers.wrapping_add(add(&sum, amount).await?);
    }
    Ok(Run::new(start.elapsed(), n, output(answers)))
}

struct Link(u64, Finish);

enum Hop {
    Token(Token),
    Next(ActorRef<Hop>),
}

impl Actor for Link {
    type Msg = Hop;
    type State = Option<ActorRef<Hop>>;
    type Arguments = Self::State;

    async fn pre_start(&self, _: ActorRef<Hop>, next: Self::State) -> Handled<Self::State> {
        Ok(next)
    }

    async fn handle(&self, _: ActorRef<Hop>, hop: Hop, next: &mut Self::State) -> Handled {
        match hop {
            Hop::Next(link) => *next = Some(link),
            Hop::Token(token) => match (token.visit(self.0), next) {
                (token @ Token { hops_left: 1.., .. }, Some(next)) => {
                    next.send_message(Hop::Token(token)).map_err(stopped)?;
                }
                (token, _) => self.1.send(token.sum)?,
            },
        }
        Ok(())
    }
}

async fn ring(n: u64) -> Result<Run> {
    let (finish, mut finished) = unbounded_channel();
    let (last, _) = Actor::spawn(None, Link(RING - 1, finish.clone()), None).await?;
    let mut first = last.clone();
    for number in (0..RING - 1).rev() {
        (first, _) = Actor::spawn(None, Link(number, finish.clone()), Some(first)).await?;
    }
    last.send_message(Hop::Next(first.clone())).map_err(stopped)?;
    yield_now().await;
    let start = Instant::now();
    first.send_message(Hop::Token(Token::new(n))).map_err(stopped)?;
    let sum = finished.recv().await.ok_or_else(|| anyhow!("the ring broke"))?;
    Ok(Run::new(start.elapsed(), n, output(sum)))
}

struct Worker(Tally);

impl Actor for Worker {
    type Msg = u64;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<u64>, (): ()) -> Handled {
        Ok(())
    }

    async fn handle(&self, myself: ActorRef<u64>, amount: u64, (): &mut ()) -> Handled {
        self.0.add(amount);
        myself.stop(None);
        Ok(())
    }
}

async fn spawn(n: u64) -> Result<Run> {
    let (tally, mut workers, start) = (Tally::default(), Vec::new(), Instant::now());
    for wave in waves(n) {
        for number in wave {
            let (worker, ended) = ActorRuntime::spawn(None, Worker(tally.clone()), ()).await?;
            worker.send_message(number).map_err(stopped)?;
            workers.push(ended);
        }
        for ended in workers.drain(..) {
            ended.await?;
        }
    }
    Ok(Run::new(start.elapsed(), n, tally.output()))
}
