//! The order in which a mailbox loop runs mail and its input step.

use std::task::Waker;

use postroom::BoxError;
use postroom_mailbox::Mailbox;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::corpus::Player;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    Post(Mail),
    Resume,
    EndTurn,
    Suspend,
}

#[derive(Deserialize)]
pub(crate) struct Mail {
    id: i64,
    option: Option<MailOption>,
    #[serde(default)]
    then: Vec<Op>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum MailOption {
    Urgent,
}

pub(crate) struct Loop {
    mailbox: Mailbox<Mail>,
    is_suspended: bool,
}

impl Loop {
    fn suspend(&mut self, is_suspended: bool) {
        self.is_suspended = is_suspended;
        self.mailbox.set_input_suspended(is_suspended);
    }

    /// Runs mail until it is the input step's turn again.
    fn end_turn(&mut self) -> Result<Vec<Value>, BoxError> {
        let mut events = Vec::new();
        loop {
            self.mailbox.begin_turn();
            while let Some(mail) = self.mailbox.next_in_turn() {
                events.push(json!({"ev": "mail", "id": mail.id}));
                for op in mail.then {
                    events.extend(self.step(op)?);
                }
            }
            if !self.is_suspended {
                events.push(json!({"ev": "turn"}));
                return Ok(events);
            }
            if self.mailbox.poll_wait(Waker::noop()).is_pending() {
                return Err(format!("the loop sleeps for good after {}", json!(events)).into());
            }
        }
    }
}

impl Player for Loop {
    type Op = Op;

    fn start(_: &Value) -> Result<Self, BoxError> {
        Ok(Self { mailbox: Mailbox::new(), is_suspended: false })
    }

    fn step(&mut self, op: Op) -> Result<Vec<Value>, BoxError> {
        match op {
            Op::Post(mail) => match mail.option {
                Some(MailOption::Urgent) => self.mailbox.poster().post_urgent(mail)?,
                None => self.mailbox.poster().post(mail)?,
            },
            Op::Resume => self.suspend(false),
            Op::EndTurn => return self.end_turn(),
            Op::Suspend => {
                self.suspend(true);
                return self.end_turn();
            }
        }
        Ok(Vec::new())
    }
}
