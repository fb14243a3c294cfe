//! What the group's offset of a partition says beside the offset.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Note {
    /// How many partitions the group's state is in.
    pub(super) partitions: i32,
    /// The partition's task has come to the end of its input.
    pub(super) has_ended: bool,
}

impl Note {
    pub(super) fn text(self) -> String {
        format!("postroom {}{}", self.partitions, if self.has_ended { " ended" } else { "" })
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix("postroom ")?;
        let count = rest.strip_suffix(" ended");
        Some(Self { partitions: count.unwrap_or(rest).parse().ok()?, has_ended: count.is_some() })
    }
}
