//! State as applications keep it: a struct with text for each key.

use std::fmt::Write;

use postroom::{BoxError, Chain, Context, KeyState, KeyedOperator, Stream};
use serde::{Deserialize, Serialize};

use crate::events::{Row, splitmix64};
use crate::operators::Job;

const NOTE_LENGTH: usize = 96;

#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    sum: u64,
    count: u64,
    note: String,
}

impl Account {
    fn new(key: u64) -> Self {
        let mut note = String::with_capacity(NOTE_LENGTH);
        (0..6).for_each(|part| _ = write!(note, "{:016x}", splitmix64(key * 6 + part)));
        Self { sum: 0, count: 0, note }
    }

    /// As the event that fills in its key leaves it.
    pub(crate) fn filled(key: u64) -> Self {
        Self { count: 1, ..Self::new(key) }
    }
}

pub(crate) struct Accounts;

impl Accounts {
    pub(crate) const NAME: &str = "accounts";
}

impl Job for Accounts {
    fn apply<C: Chain<Row>>(events: Stream<Row, C>) -> Stream<Row, impl Chain<Row, In = C::In>> {
        events.key_by(|row| row.key).process(Self::NAME, Self)
    }
}

impl KeyedOperator for Accounts {
    type Key = u64;
    type In = Row;
    type Out = Row;
    type State = Account;

    #[inline]
    fn on_record(
        &mut self,
        Row { key, value, .. }: Row,
        account: &mut KeyState<'_, u64, Account>,
        cx: &mut Context<'_, Row>,
    ) -> Result<(), BoxError> {
        let account = account.or_insert_with(|| Account::new(key));
        account.sum += value;
        account.count += 1;
        let letter = account.note.as_bytes()[account.count as usize % NOTE_LENGTH];
        cx.emit(Row { key, time: letter.into(), value: account.sum });
        Ok(())
    }
}
