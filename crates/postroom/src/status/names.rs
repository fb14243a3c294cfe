//! What a stall calls an operator or input. It uses only names that the program gave.

use super::table::quoted;
use super::{InputStatus, TaskStatus};

/// The steps that need no name. The builder calls them `map #2` and so on.
const UNNAMED: [&str; 7] =
    ["branch", "filter", "filter_map", "flat_map", "inspect", "map", "union"];

pub(super) struct Name {
    /// What the program called it, if anything.
    pub(super) given: Option<String>,
    /// How a sentence refers to it.
    pub(super) phrase: String,
}

impl Name {
    pub(super) fn described(phrase: impl Into<String>) -> Self {
        Self { given: None, phrase: phrase.into() }
    }

    pub(super) fn of_input(input: &InputStatus) -> Self {
        Self { given: Some(input.name.clone()), phrase: format!("input {}", quoted(&input.name)) }
    }

    /// A step with no name is counted from the last one that has, as in "the 2nd map after `sums`".
    pub(super) fn of_operator(task: &TaskStatus, index: usize) -> Self {
        let name = &task.operators[index].name;
        let Some(kind) = unnamed_kind(name) else {
            return Self { given: Some(name.clone()), phrase: quoted(name) };
        };
        let before = || task.operators[..index].iter().rev().map(|it| it.name.as_str());
        let is_given = |name: &&str| unnamed_kind(name).is_none() && !is_exchange(name);
        let between = before().take_while(|name| !is_given(name));
        let place = match between.filter(|name| unnamed_kind(name) == Some(kind)).count() {
            0 => String::new(),
            earlier => format!("{} ", ordinal(earlier + 1)),
        };
        Self::described(match before().find(is_given) {
            Some(named) => format!("the {place}{kind} after {}", quoted(named)),
            None => format!("the {place}{kind} after its input"),
        })
    }
}

fn unnamed_kind(name: &str) -> Option<&str> {
    let (kind, number) = name.split_once(" #")?;
    (UNNAMED.contains(&kind) && number.parse::<usize>().is_ok()).then_some(kind)
}

fn is_exchange(name: &str) -> bool {
    name.starts_with("exchange #") || name.contains(" -> ")
}

fn ordinal(number: usize) -> String {
    let ending = match (number / 10 % 10, number % 10) {
        (1, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
    };
    format!("{number}{ending}")
}
