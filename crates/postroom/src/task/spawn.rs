//! A task on a thread of its own.

use postroom_mailbox::{BoxError, Panicked, reply};

use super::{Handle, Task};
use crate::runtime::TaskError;

/// Starts a thread that builds a task and runs it. The thread and the task both get `name`.
///
/// The task is built on that thread, so its operators need not be `Send`. This returns once it is
/// built; a failure to restore or open it comes from [`Handle::join`].
///
/// ```
/// use std::rc::Rc;
/// use postroom::{EventTime, Stream};
///
/// let (orders, input) = postroom::input::<u32>(1024);
/// let handle = postroom::spawn("orders", || {
///     let label = Rc::new("order");
///     Stream::from_inputs([input], EventTime::given())
///         .for_each("print", move |id| Ok(println!("{label} {id}")))
///         .build()
/// })?;
/// orders.send_all([1, 2, 3])?;
/// orders.end();
/// assert_eq!(handle.join()?.records(), 3);
/// # Ok::<(), postroom::BoxError>(())
/// ```
///
/// # Errors
/// If the thread cannot be started, or `build` fails or panics.
pub fn spawn<E: Into<BoxError>>(
    name: &str,
    build: impl FnOnce() -> Result<Task, E> + Send + 'static,
) -> Result<Handle, TaskError> {
    let failed = |cause: BoxError| match cause.downcast::<TaskError>() {
        Ok(error) => error.in_task(name),
        Err(cause) => TaskError::new(name, None, cause),
    };
    let ((built, handle), task_name) = (reply(), name.to_owned());
    let run = move || match Panicked::catch(|| build().map_err(E::into))
        .unwrap_or_else(|panic| Err(panic.into()))
    {
        Ok(mut task) => {
            task.rename(&task_name);
            built.send(Ok(task.handle()));
            // The outcome goes to whoever joins.
            drop(task.run());
        }
        Err(cause) => built.send(Err(cause)),
    };
    let thread = std::thread::Builder::new().name(name.replace('\0', ""));
    thread.spawn(run).map_err(|error| failed(error.into()))?;
    handle.wait().map_err(|error| failed(error.into()))?.map_err(failed)
}
