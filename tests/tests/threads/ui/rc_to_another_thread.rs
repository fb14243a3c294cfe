use std::rc::Rc;

use postroom::{BoxError, Context, EventTime, IterSource, Operator, Stream, Task, TaskError};

struct Shared(Rc<u32>);

impl Operator for Shared {
    type In = u32;
    type Out = std::convert::Infallible;

    fn on_record(&mut self, _: u32, _: &mut Context<Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }
}

fn build(sink: Shared) -> Result<Task, TaskError> {
    Stream::from_source(IterSource::new(0..3), EventTime::given()).sink("sink", sink).build()
}

fn main() {
    let sink = Shared(Rc::new(0));
    let _ = postroom::spawn("task", || build(sink));
}
