//! A later release of a sink changes its transactions, while a checkpoint holds some uncommitted.

use std::sync::mpsc;
use std::task::Poll;

use postroom::{
    BoxError, Commit, Prepare, Schema, State, Stream, TaskContext, Timestamp, TwoPhaseSink,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

struct Sink<T> {
    prepared: T,
    schema: fn() -> Schema<Vec<T>>,
    committed: mpsc::Sender<T>,
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> TwoPhaseSink for Sink<T> {
    type In = ();
    type Transaction = T;

    fn write(
        &mut self,
        (): (),
        _: Option<Timestamp>,
        _: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    fn prepare(
        &mut self,
        out: &mut Prepare<'_, T>,
        _: &mut TaskContext<'_>,
    ) -> Poll<Result<(), BoxError>> {
        out.add(self.prepared.clone());
        Poll::Ready(Ok(()))
    }

    fn commit(&mut self, transaction: &T, _: &mut TaskContext<'_>) -> Result<Commit, BoxError> {
        self.committed.send(transaction.clone())?;
        Ok(Commit::Done)
    }

    fn schema(&self) -> Schema<Vec<T>> {
        (self.schema)()
    }
}

#[test]
fn uncommitted_transactions_are_migrated_and_then_committed() -> Result<(), BoxError> {
    let old = Sink { prepared: 7_u32, schema: Vec::schema, committed: mpsc::channel().0 };
    let mut driver = Stream::pushed().sink("out", old).driver().checkpointed().open()?;
    let Poll::Ready(snapshot) = driver.snapshot()? else { panic!("nothing holds the barrier") };

    let to_paths = || {
        let convert = |parts: Vec<u32>| parts.iter().map(|it| format!("part-{it}")).collect();
        Vec::schema().version(2).migrate(Vec::schema(), convert)
    };
    let (committed, commits) = mpsc::channel();
    let new = Sink { prepared: String::new(), schema: to_paths, committed };
    Stream::pushed().sink("out", new).driver().restore(snapshot.into_bytes()).open()?;
    assert_eq!(Vec::from_iter(commits.try_iter()), ["part-7"]);
    Ok(())
}
