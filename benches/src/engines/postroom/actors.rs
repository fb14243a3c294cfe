//! Plain actors in one group. The sender is a future of another actor in it.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use postroom_mailbox::{Actor, ActorContext, ActorGroup, ActorOptions, Address, BoxError};

use crate::actors::{CAPACITY, Finish, RING, Tally, Token, output, waves};
use crate::run::Run;

fn options() -> ActorOptions {
    ActorOptions::named("bench").capacity(CAPACITY)
}

struct Sum(u64);

impl Actor for Sum {
    type Message = u64;

    fn on_message(&mut self, amount: u64, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.0 += amount;
        Ok(())
    }
}

/// Runs the group until `job` is done.
fn drive<T: Send + 'static>(
    group: ActorGroup,
    job: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (done, result) = mpsc::channel();
    let driver = group.spawn(options(), || Ok(Sum(0)))?;
    driver.post(move |_, cx| {
        let running = cx.address();
        cx.spawn_future(job, move |_, result, _| {
            running.stop();
            done.send(result).map_err(|_| "nobody waits for the result".into())
        })?;
        Ok(())
    })?;
    group.run()?;
    result.try_recv()?
}

pub(super) fn tell(n: u64) -> Result<Run> {
    let group = ActorGroup::new();
    let sum = group.spawn(options(), || Ok(Sum(0)))?;
    let job = async move {
        for amount in 0..n {
            sum.send_async(amount).await?;
        }
        Ok(output(sum.ask(|sum, _| sum.0).await?))
    };
    Run::timed(n, || drive(group, job))
}

pub(super) fn ask(n: u64) -> Result<Run> {
    let group = ActorGroup::new();
    let sum = group.spawn(options(), || Ok(Sum(0)))?;
    let job = async move {
        let mut answers = 0u64;
        for amount in 0..n {
            let add = move |sum: &mut Sum, _: &mut _| {
                sum.0 += amount;
                sum.0
            };
            answers = answers.wrapping_add(sum.call_async(add).await?);
        }
        Ok(output(answers))
    };
    Run::timed(n, || drive(group, job))
}

struct Link {
    number: u64,
    next: Option<Address<Link>>,
    finish: Finish,
}

impl Actor for Link {
    type Message = Token;

    fn on_message(&mut self, token: Token, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        match (token.visit(self.number), &self.next) {
            (token @ Token { hops_left: 1.., .. }, Some(next)) => next.send(token)?,
            (token, _) => self.finish.send(token.sum)?,
        }
        Ok(())
    }
}

pub(super) fn ring(n: u64) -> Result<Run> {
    let (group, (finish, mut finished)) =
        (ActorGroup::new(), tokio::sync::mpsc::unbounded_channel());
    let link =
        |number, next| group.spawn(options(), || Ok(Link { number, next, finish: finish.clone() }));
    let last = link(RING - 1, None)?;
    let first =
        (0..RING - 1).rev().try_fold(last.clone(), |next, number| link(number, Some(next)))?;
    drive(group, async move {
        let next = Some(first.clone());
        last.ask(|last, _| last.next = next).await?;
        let start = Instant::now();
        first.send(Token::new(n))?;
        let sum = finished.recv().await.ok_or_else(|| anyhow!("the ring broke"))?;
        let run = Run::new(start.elapsed(), n, output(sum));
        // Each that ends drops the last address of the next.
        last.stop();
        Ok(run)
    })
}

struct Worker(Tally);

impl Actor for Worker {
    type Message = u64;

    fn on_message(&mut self, amount: u64, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        self.0.add(amount);
        Ok(())
    }
}

pub(super) fn spawn(n: u64) -> Result<Run> {
    let (mut group, tally, mut workers) = (ActorGroup::new(), Tally::default(), Vec::new());
    Run::timed(n, || {
        for wave in waves(n) {
            for number in wave {
                let worker = group.spawn(options(), || Ok(Worker(tally.clone())))?;
                worker.send(number)?;
                worker.stop();
                workers.push(worker);
            }
            group.run_until_idle()?;
            workers.drain(..).try_for_each(|worker| worker.join().map(drop))?;
        }
        Ok(tally.output())
    })
}
