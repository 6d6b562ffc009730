//! Turns a brief into a plan.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::base::{Error, Result, text};
use crate::model::{Plan, Role, plan};
use crate::runtime::Context;

/// The plan.
#[derive(Deserialize, JsonSchema)]
struct PlanDraft {
    /// What the plan achieves, in a few words.
    title: String,
    /// The items, in the order in which they should be done.
    #[serde(default)]
    items: Vec<DraftItem>,
}

#[derive(Deserialize, JsonSchema)]
struct DraftItem {
    /// What is to be done, in one line that starts with a verb.
    text: String,
    /// The files concerned, and how to tell that it is done.
    #[serde(default)]
    detail: String,
}

/// Has a read-only planner study the context's base commit, and returns a plan in the native format, numbered from
/// `first_number`. Get a context from an [`Inspector`](crate::Inspector), whose ceiling it spends under.
pub async fn draft_plan(context: &Context, brief: &str, test_commands: &[String], first_number: u32) -> Result<String> {
    let facts = json!({ "brief": brief, "gates": test_commands });
    let prompt = context.prompt("planner", include_str!("../../prompts/planner.md"), &facts)?;
    let checkout = context.scratch(&context.state().base).await?;
    let unusable = || Error::fault("the planner gave no usable plan", "Try again, with a more concrete brief.");
    let PlanDraft { title, items } = context.ask(Role::Planner, prompt, Some(&checkout)).await?.ok_or_else(unusable)?;

    let items: Vec<_> = items.iter().filter(|item| !item.text.trim().is_empty()).collect();
    let render = |(number, item): (u32, &&DraftItem)| {
        plan::render("- ", number, &text::one_line(&item.text, 1000), &text::plain(item.detail.trim())) + "\n"
    };
    let code =
        |command: &String| if command.contains('`') { format!("`` {command} ``") } else { format!("`{command}`") };
    let commands: String = test_commands
        .iter()
        .filter(|command| !command.contains('\n'))
        .map(|command| format!("Test command: {}\n", code(command)))
        .collect();
    let draft = format!(
        "# Plan: {}\n{commands}\n{}",
        text::one_line(&title, 200),
        (first_number..).zip(&items).map(render).collect::<String>()
    );
    match Plan::parse("the draft", draft.clone(), &[]) {
        Ok(plan) if plan.items().len() == items.len() => Ok(draft),
        _ => Err(unusable()),
    }
}
