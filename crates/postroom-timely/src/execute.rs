//! Runs one attempt on timely, watches over it, and sees its threads end.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use postroom::{BoxError, Panicked};
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::WorkerConfig;
use timely::communication::Hooks;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::worker::Worker;

use crate::attempt::Attempt;
use crate::net::{Hello, Link, Pipe, PipeEvent};
use crate::operator;
use crate::plan::Plan;
use crate::tally::{Conclusion, Exit, Tally};
use crate::watchdog::{Pulse, Watchdog};

/// How often the lease is renewed, and a stop or a stuck worker is looked for.
const TICK: Duration = Duration::from_millis(25);
/// How long a process that will not rejoin waits for its workers to end, and the others to hang up.
const GRACE: Duration = Duration::from_secs(10);

enum Event {
    Pipe(PipeEvent),
    Exited(usize, Exit),
    /// This worker could not be started, or has panicked outside its chains.
    Broke(usize, BoxError),
    /// All of timely's threads have ended.
    Joined,
}

/// If the attempt is lost, its threads have `rejoin_timeout` to end. With none, there is no rejoining.
pub(crate) fn execute<T: Serialize + DeserializeOwned + 'static>(
    plan: &Plan<T>,
    attempt: &Arc<Attempt>,
    own: Hello,
    links: &[Link],
    worker_timeout: Duration,
    rejoin_timeout: Option<Duration>,
) -> Conclusion {
    let (post, events) = crossbeam_channel::unbounded();
    let mut watchdog = Watchdog::new(own.threads, worker_timeout);
    spawn_timely(plan.clone(), Arc::clone(attempt), watchdog.pulses(), own, links, &post);

    let mut tally = Tally::new(own.threads, links.len(), rejoin_timeout.is_some());
    let (mut has_joined, mut has_told_stop, mut over_since) = (false, false, None);
    let (mut looked, mut has_told_stuck) = (Instant::now(), false);
    loop {
        let event = events.recv_timeout(TICK);
        attempt.renew_lease();
        if !attempt.has_lease() {
            tally.lose(|| "this process was frozen for `Cluster::peer_timeout`".to_owned());
        }
        match event {
            Ok(Event::Pipe(PipeEvent::Sent(peer))) if !tally.is_lost() => {
                let link = links.iter().find(|link| link.peer() == peer);
                link.inspect(|link| link.say_goodbye(tally.has_failed()));
            }
            Ok(Event::Pipe(PipeEvent::Ended(peer, ending))) => tally.link_ended(peer, ending),
            Ok(Event::Exited(worker, exit)) => tally.worker_exited(worker, exit),
            Ok(Event::Broke(worker, cause)) => tally.worker_failed(worker, cause),
            Ok(Event::Joined) => has_joined = true,
            Ok(Event::Pipe(PipeEvent::Sent(_))) | Err(_) => {}
        }
        if let Some(thread) =
            watchdog.look(std::mem::replace(&mut looked, Instant::now()).elapsed())
            && !std::mem::replace(&mut has_told_stuck, true)
        {
            let worker = own.process * own.threads + thread;
            links.iter().for_each(|link| link.say_stuck(worker));
            tally.worker_is_stuck(worker);
        }
        if plan.requests.is_stopping() && !std::mem::replace(&mut has_told_stop, true) {
            links.iter().for_each(Link::say_stopping);
        }
        if has_told_stop || attempt.has_verdict() || links.iter().any(Link::is_stopping) {
            tally.forbid_rejoining();
        }
        if tally.is_lost() {
            links.iter().for_each(Link::hang_up);
        }
        if tally.should_give_up() {
            attempt.give_up();
            plan.requests.wake_workers();
        }

        let cannot_join =
            has_told_stuck && tally.should_give_up() && watchdog.are_all_stuck_or_gone();
        if cannot_join || has_joined && (!tally.will_rejoin() || Arc::strong_count(attempt) == 1) {
            return tally.conclude();
        }
        let patience =
            rejoin_timeout.filter(|_| tally.will_rejoin()).map_or(GRACE, |it| it.max(GRACE));
        if tally.is_over() && over_since.get_or_insert_with(Instant::now).elapsed() > patience {
            attempt.give_up();
            plan.requests.wake_workers();
            tally.forbid_rejoining();
            return tally.conclude();
        }
    }
}

/// On a thread of its own, because joining a worker that is stuck takes for ever.
fn spawn_timely<T: Serialize + DeserializeOwned + 'static>(
    plan: Plan<T>,
    attempt: Arc<Attempt>,
    pulses: Vec<Arc<Pulse>>,
    own: Hello,
    links: &[Link],
    post: &Sender<Event>,
) {
    let pipe = |link| {
        let post = post.clone();
        Some(Pipe::new(link, move |event| drop(post.send(Event::Pipe(event)))))
    };
    let mut pipes = Vec::from_iter(links.iter().map(pipe));
    pipes.insert(own.process, None);

    let (for_workers, for_thread) = (post.clone(), post.clone());
    let work = move |worker: &mut Worker| {
        let pulse = &pulses[worker.index() % own.threads];
        run_worker(&plan, &attempt, pulse, worker, &for_workers);
    };
    let end = move |post: &Sender<Event>, error: Option<BoxError>| {
        let broke = error.map(|error| Event::Broke(own.process * own.threads, error));
        broke.into_iter().chain([Event::Joined]).for_each(|event| drop(post.send(event)));
    };
    let thread = thread::Builder::new().name("timely:cluster".to_owned()).spawn(move || {
        let ran = Panicked::catch(|| run_timely(own, pipes, work));
        end(&for_thread, ran.unwrap_or_else(|panic| Err(panic.into())).err());
    });
    if let Err(error) = thread {
        end(post, Some(error.into()));
    }
}

fn run_timely(
    own: Hello,
    pipes: Vec<Option<Pipe>>,
    work: impl Fn(&mut Worker) + Send + Sync + 'static,
) -> Result<(), BoxError> {
    let hooks = Hooks::default();
    let local = ProcessBuilder::new_typed_vector(own.threads, hooks.refill.clone(), None);
    let (builders, network) =
        initialize_networking_from_sockets(local, pipes, own.process, own.threads, hooks)?;
    let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
    let workers =
        timely::execute::execute_from(builders, Box::new(network), WorkerConfig::default(), work)?;
    Ok(workers.join().into_iter().collect::<Result<(), _>>()?)
}

/// No panic may leave it, since timely would pass that on to its other threads.
fn run_worker<T: Serialize + DeserializeOwned + 'static>(
    plan: &Plan<T>,
    attempt: &Arc<Attempt>,
    pulse: &Arc<Pulse>,
    worker: &mut Worker,
    post: &Sender<Event>,
) {
    let index = worker.index();
    let event =
        match Panicked::catch(|| operator::run(plan.clone(), attempt, Arc::clone(pulse), worker)) {
            Ok(exit) => exit.map(|exit| Event::Exited(index, exit)),
            Err(panic) => Some(Event::Broke(index, panic.into())),
        };
    event.into_iter().for_each(|event| drop(post.send(event)));
    pulse.step();
    // timely would otherwise step the dataflow until every worker had left it, even a lost one.
    for dataflow in worker.installed_dataflows() {
        drop(Panicked::catch(|| worker.drop_dataflow(dataflow)));
    }
    pulse.leave();
}
