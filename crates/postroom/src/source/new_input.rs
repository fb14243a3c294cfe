//! The refusal of input that has come after a restored end.

use std::fmt;

use crate::operator::TaskContext;

#[derive(Debug)]
pub(crate) struct NewInput {
    position: Option<String>,
    /// The operator that took the end as final, unless that is the input itself.
    spent: Option<String>,
}

impl NewInput {
    pub(crate) fn new(position: Option<String>, cx: &TaskContext<'_>) -> Self {
        Self { position, spent: cx.rt.settings.spent.clone().filter(|spent| spent != cx.name()) }
    }
}

impl fmt::Display for NewInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it has new input")?;
        self.position.iter().try_for_each(|position| write!(f, " ({position})"))?;
        f.write_str(", but had ended in the restored checkpoint, ")?;
        match &self.spent {
            Some(operator) => {
                write!(
                    f,
                    "where `{operator}` gave results that took that end as final, or fired timers at it"
                )
            }
            None => f.write_str("which does not show that it can be read on from there"),
        }?;
        f.write_str(
            "; run all the input again with new checkpoints and output, and give a run that more input \
             will follow `suspend_at_end`",
        )
    }
}

impl std::error::Error for NewInput {}
