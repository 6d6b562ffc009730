//! What both reviewers are given.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use takeover_core::{Change, Checkout, Commit, Context, Decision, Error, ItemStatus, Occasion, Result, Role};

/// A longer diff would crowd out the reviewer's own reading, so it is handed over as a file.
const LONGEST_INLINE_DIFF: usize = 60 << 10;
/// In the git folder, where it is no part of the tree and no test will trip over it.
const DIFF_FILE: &str = ".git/change.diff";

pub(super) struct Brief<'a> {
    pub(super) change: &'a Change,
    pub(super) context: &'a Context,
    pub(super) base: Commit,
    task: String,
    diff: String,
}

impl<'a> Brief<'a> {
    pub(super) async fn new(change: &'a Change, context: &'a Context, covers_the_plan: bool) -> Result<Self> {
        let (base, task) = match change.plan.as_ref().filter(|_| covers_the_plan) {
            Some(plan) => {
                let delivered =
                    plan.items.iter().filter(|item| item.status == ItemStatus::Done || item.number == plan.current);
                let items: String = delivered.map(|item| format!("\n{}. {}", item.number, item.in_full())).collect();
                (
                    plan.start.clone(),
                    format!(
                        "{}\n\nThese items should now be done; some may have been before this change:{items}",
                        plan.goal
                    ),
                )
            }
            None => (change.base.clone(), change.item.clone()),
        };
        let records = change.plan.as_ref().map_or(&[][..], |plan| &plan.records);
        let diff = context.repository().diff(&base, &change.candidate, records).await?;
        Ok(Self { change, context, base, task, diff })
    }

    /// A scratch checkout of the candidate, with nothing left in it by an earlier reviewer.
    pub(super) async fn checkout(&self) -> Result<Checkout> {
        let checkout = self.context.scratch(&self.change.candidate).await?;
        // The decisions quote what the worker said of its earlier attempts.
        for decisions in self.change.plan.iter().flat_map(|plan| plan.records.last()) {
            checkout.remove(decisions)?;
        }
        if self.diff.len() > LONGEST_INLINE_DIFF {
            let path = checkout.root().join(DIFF_FILE);
            checkout.remove(DIFF_FILE)?;
            std::fs::write(&path, &self.diff).map_err(|error| Error::file(&path, &error))?;
        }
        Ok(checkout)
    }

    /// Asks a reviewer, and once more if its reply is missing or `fault` finds something wrong with it. The second
    /// reply stands, faulty or not.
    pub(super) async fn ask<T: JsonSchema + DeserializeOwned>(
        &self,
        role: Role,
        template: &str,
        mut facts: Value,
        fault: impl Fn(&T) -> Option<String>,
    ) -> Result<Option<T>> {
        facts["reminder"] = Value::Null;
        let mut reply = None;
        for _ in 0..2 {
            let checkout = self.checkout().await?;
            self.describe(&mut facts, &checkout);
            let prompt = self.context.prompt(&role.to_string(), template, &facts)?;
            reply = self.context.ask(role, prompt, Some(&checkout)).await?;
            match reply.as_ref().map_or(Some("It gave no valid reply.".into()), &fault) {
                Some(reminder) => facts["reminder"] = reminder.into(),
                None => break,
            }
        }
        Ok(reply)
    }

    fn describe(&self, facts: &mut Value, checkout: &Checkout) {
        let Self { change, diff, .. } = self;
        let is_inline = diff.len() <= LONGEST_INLINE_DIFF;
        facts["task"] = self.task.as_str().into();
        facts["criteria"] = json!(change.criteria);
        facts["owners_orders"] = json!(change.owners_orders);
        facts["feedback"] = json!(change.feedback);
        let decided = |it: &Decision| json!({ "question": it.question.question, "answer": it.answer });
        facts["decisions"] = change.decisions.iter().map(decided).collect();
        let state = self.context.state();
        facts["gates"] = json!(state.gate_commands());
        facts["terms"] = json!(state.terms());
        facts["is_unfinished"] = (!change.occasion.is_claim()).into();
        facts["is_claim"] = (change.occasion == Occasion::Claim).into();
        facts["is_simplification"] = (change.occasion == Occasion::Simplification).into();
        facts["diff"] = json!(is_inline.then_some(diff));
        facts["diff_file"] = json!((!is_inline).then(
            || json!({ "path": checkout.root().join(DIFF_FILE).to_string_lossy(), "lines": diff.lines().count() })
        ));
    }
}
