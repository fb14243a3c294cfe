//! The rules: one keyed operator, which knows nothing of HTTP, tokio or disks.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use postroom::{BoxError, Context, KeyState, KeyedOperator, Timer, Timestamp};
use serde::{Deserialize, Serialize};

/// How long a payment's id is remembered, and so how late a retry may come.
const RETRY_PERIOD: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Command {
    pub(crate) card: String,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Pay { id: NonZeroU64, cents: NonZeroU32 },
    Confirm,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Card {
    pub(crate) payments: u64,
    pub(crate) cents: u64,
    pub(crate) standing: Standing,
    /// The amounts of the payments that may still be retried.
    pub(crate) recent: BTreeMap<NonZeroU64, NonZeroU32>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Standing {
    #[default]
    Confirmed,
    ConfirmBy(Timestamp),
    Flagged,
}

/// Counts each payment once, and emits the cards that are not confirmed in time.
pub(crate) struct Cards {
    pub(crate) confirm_within: Duration,
}

impl KeyedOperator for Cards {
    type Key = String;
    type In = Command;
    type Out = String;
    type State = Card;

    fn on_record(
        &mut self,
        command: Command,
        state: &mut KeyState<'_, String, Card>,
        cx: &mut Context<'_, String>,
    ) -> Result<(), BoxError> {
        match command.action {
            Action::Pay { id, cents } => {
                let (card, now) = (state.or_default(), cx.now());
                if card.recent.contains_key(&id) {
                    return Ok(());
                }
                card.recent.insert(id, cents);
                card.payments += 1;
                card.cents += u64::from(cents.get());
                if card.standing == Standing::Confirmed {
                    let deadline = now + self.confirm_within;
                    card.standing = Standing::ConfirmBy(deadline);
                    state.set_timer(Timer::processing(deadline));
                }
                state.set_timer(Timer::processing(now + RETRY_PERIOD).tagged(id.get()));
            }
            Action::Confirm => {
                if let Some(card) = state.get_mut()
                    && let Standing::ConfirmBy(deadline) = card.standing
                {
                    card.standing = Standing::Confirmed;
                    state.cancel_timer(Timer::processing(deadline));
                }
            }
        }
        Ok(())
    }

    /// A timer's tag is the id to forget. The deadline has none.
    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut KeyState<'_, String, Card>,
        cx: &mut Context<'_, String>,
    ) -> Result<(), BoxError> {
        if let Some(id) = NonZeroU64::new(timer.tag()) {
            state.or_default().recent.remove(&id);
        } else {
            state.or_default().standing = Standing::Flagged;
            cx.emit(state.key().clone());
        }
        Ok(())
    }
}
