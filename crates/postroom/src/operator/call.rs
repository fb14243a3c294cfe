//! Runs a call from another thread, now that its operator's output type is known again.

use std::any::Any;

use postroom_mailbox::ReplyError;

use super::Context;
use crate::runtime::Call;

type Granted<'a, 'b, Out> = Result<(&'a mut dyn Any, &'a mut Context<'b, Out>), ReplyError>;
pub(crate) type Request<Out> = Box<dyn FnOnce(Granted<'_, '_, Out>) + Send>;

pub(crate) fn grant<Out: 'static>(request: Box<dyn Any + Send>, granted: Granted<'_, '_, Out>) {
    request.downcast::<Request<Out>>().expect("the address checked the operator's type")(granted);
}

impl Call {
    pub(crate) fn run<Out: 'static>(self, target: &mut dyn Any, cx: &mut Context<'_, Out>) {
        grant(self.request, Ok((target, cx)));
    }
}
