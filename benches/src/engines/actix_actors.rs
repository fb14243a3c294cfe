//! actix's actors in one `System`, which is one thread. `do_send` is its quickest way to send.

use std::time::Instant;

use actix::{Actor, ActorContext, Addr, Context, Handler, Message, System};
use anyhow::{Result, anyhow};
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::yield_now;

use crate::actors::{CAPACITY, Finish, RING, Tally, Token, output, waves};
use crate::run::Run;

/// Runs `job` as a task, since the future that a runtime blocks on is the slower to wake.
fn on_system(job: impl Future<Output = Result<Run>> + 'static) -> Result<Run> {
    System::new().block_on(async { actix::spawn(job).await })?
}

struct Sum(u64);

impl Actor for Sum {
    type Context = Context<Self>;

    fn started(&mut self, cx: &mut Context<Self>) {
        cx.set_mailbox_capacity(CAPACITY);
    }
}

struct Add(u64);

impl Message for Add {
    type Result = u64;
}

impl Handler<Add> for Sum {
    type Result = u64;

    fn handle(&mut self, Add(amount): Add, _: &mut Context<Self>) -> u64 {
        self.0 += amount;
        self.0
    }
}

pub(super) fn tell(n: u64) -> Result<Run> {
    on_system(async move {
        let (sum, start) = (Sum(0).start(), Instant::now());
        for amount in 0..n {
            sum.do_send(Add(amount));
            if (amount + 1).is_multiple_of(CAPACITY as u64) {
                yield_now().await;
            }
        }
        let sum = sum.send(Add(0)).await?;
        Ok(Run::new(start.elapsed(), n, output(sum)))
    })
}

pub(super) fn ask(n: u64) -> Result<Run> {
    on_system(async move {
        let (sum, mut answers, start) = (Sum(0).start(), 0u64, Instant::now());
        for amount in 0..n {
            answers = answers.wrapping_add(sum.send(Add(amount)).await?);
        }
        Ok(Run::new(start.elapsed(), n, output(answers)))
    })
}

struct Link {
    number: u64,
    next: Addr<Link>,
    finish: Finish,
}

impl Actor for Link {
    type Context = Context<Self>;
}

impl Message for Token {
    type Result = ();
}

impl Handler<Token> for Link {
    type Result = ();

    fn handle(&mut self, token: Token, _: &mut Context<Self>) {
        match token.visit(self.number) {
            Token { hops_left: 0, sum } => _ = self.finish.send(sum),
            token => self.next.do_send(token),
        }
    }
}

pub(super) fn ring(n: u64) -> Result<Run> {
    on_system(async move {
        let (finish, mut finished) = unbounded_channel();
        let link = |number, next| Link { number, next, finish: finish.clone() };
        let first = Link::create(|cx| {
            let first = actix::AsyncContext::address(cx);
            link(0, (1..RING).rev().fold(first, |next, number| link(number, next).start()))
        });
        yield_now().await;
        let start = Instant::now();
        first.do_send(Token::new(n));
        let sum = finished.recv().await.ok_or_else(|| anyhow!("the ring broke"))?;
        Ok(Run::new(start.elapsed(), n, output(sum)))
    })
}

struct Worker(Tally);

impl Actor for Worker {
    type Context = Context<Self>;
}

impl Handler<Add> for Worker {
    type Result = u64;

    fn handle(&mut self, Add(amount): Add, cx: &mut Context<Self>) -> u64 {
        self.0.add(amount);
        cx.stop();
        amount
    }
}

pub(super) fn spawn(n: u64) -> Result<Run> {
    on_system(async move {
        let (tally, mut workers, start) = (Tally::default(), Vec::new(), Instant::now());
        for wave in waves(n) {
            for number in wave {
                let worker = Worker(tally.clone()).start();
                worker.do_send(Add(number));
                workers.push(worker);
            }
            for worker in workers.drain(..) {
                // actix has nothing to await for an actor's end.
                while worker.connected() {
                    yield_now().await;
                }
            }
        }
        Ok(Run::new(start.elapsed(), n, tally.output()))
    })
}
