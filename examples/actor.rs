//! The mailbox crate alone: many threads use a value that is not `Send`, and none takes a lock.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::thread;

use postroom_mailbox::{Actor, ActorContext, ActorOptions, BoxError, spawn_actor};

const LINES: [&str; 3] = ["the mail must go through", "sort the mail", "the post is late"];
const REPEATS: usize = 10_000;

/// Keeps a text, with one copy of each word. `Rc` ties it to the thread that made it.
#[derive(Default)]
struct Transcript {
    text: Vec<Rc<str>>,
    counts: BTreeMap<Rc<str>, usize>,
}

impl Actor for Transcript {
    type Message = &'static str;

    fn on_message(&mut self, word: &str, _: &mut ActorContext<Self>) -> Result<(), BoxError> {
        let entry = self.counts.entry(word.into());
        self.text.push(Rc::clone(entry.key()));
        *entry.or_default() += 1;
        Ok(())
    }
}

fn main() -> Result<(), BoxError> {
    // Only the closure crosses to the new thread. The actor is built there, and never leaves.
    let transcript = spawn_actor(ActorOptions::named("transcript"), || Ok(Transcript::default()))?;

    let writers = LINES.map(|line| {
        let transcript = transcript.clone();
        thread::spawn(move || {
            let words = line.split(' ').collect::<Vec<_>>().repeat(REPEATS);
            let count = words.len();
            transcript.send_all(words).map(|()| count)
        })
    });
    let mut sent = 0;
    for writer in writers {
        sent += writer.join().expect("a writer does not panic")?;
    }
    println!(
        "{} threads sent {sent} words to an actor made of Rc, which is not Send.",
        LINES.len()
    );

    // A call queues behind what was sent before it. Only its answer has to be `Send`.
    let summary = transcript.call(|it, _| (it.text.len(), it.counts.len(), it.counts["mail"]));
    let (kept, distinct, mail) = summary.wait()?;
    println!("It kept {kept}, {distinct} of them distinct, and counted \"mail\" {mail} times.");

    let owner = transcript.call(|_, _| thread::current()).wait()?;
    let owner = owner.name().unwrap_or("unnamed");
    println!("Its thread, \"{owner}\", ran one message at a time, so the state needed no lock.");

    transcript.stop();
    transcript.join()?;
    if let Err(refusal) = transcript.send("more") {
        println!("Once it had stopped, another word was refused: {refusal}.");
    }
    Ok(())
}
