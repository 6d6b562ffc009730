//! Fills prompt templates. Values are inserted as they are, and never read as templates themselves.

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::base::{Error, Result, text};

/// The engine's own prompts, by the name under which [`Settings::prompts`](crate::Settings::prompts) replaces them.
pub const PROMPTS: &[(&str, &str)] = &[
    ("orders", include_str!("../../prompts/orders.md")),
    ("operator", include_str!("../../prompts/operator.md")),
    ("simplify", include_str!("../../prompts/simplify.md")),
    ("planner", include_str!("../../prompts/planner.md")),
];

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.add_filter("fenced", |words: &str| text::fenced(words));
    environment.add_filter("line", |words: &str| text::one_line(words, 1000));
    environment
}

fn refusal(name: &str, error: &minijinja::Error) -> Error {
    Error::usage(
        format!("the prompt `{name}` cannot be used: {error}"),
        "Correct the template, or remove it to get the built-in one.",
    )
}

pub(crate) fn check(name: &str, template: &str) -> Result<()> {
    environment().template_from_named_str(name, template).map(drop).map_err(|error| refusal(name, &error))
}

pub(crate) fn render(name: &str, template: &str, facts: &impl Serialize) -> Result<String> {
    environment().render_named_str(name, template, facts).map_err(|error| refusal(name, &error))
}
