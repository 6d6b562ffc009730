//! A model that answers routine questions in the owner's voice.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::base::{Brake, Error, Result};
use crate::model::{Question, Role, Ruling};
use crate::runtime::{Authority, Context};

/// Asks a model with a fresh context, which sees the charter, the owner's preferences and earlier rulings.
/// Put [`Rules`](crate::Rules) in front of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operator;

/// Your ruling on the question.
#[derive(Deserialize, JsonSchema)]
struct OperatorRuling {
    ruling: Choice,
    /// If you decide: the instruction that the worker gets.
    #[serde(default)]
    answer: String,
    /// Why, in a sentence, for the owner to read.
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Park,
    Decide,
}

#[async_trait]
impl Authority for Operator {
    async fn rule(&self, question: &Question, context: &Context) -> Result<Ruling> {
        let state = context.state();
        let facts = json!({
            "charter": state.charter,
            "item": state.current_item(),
            "preferences": state.settings.preferences,
            "rulings": state.rulings(),
            "question": question,
        });
        let prompt = context.prompt("operator", include_str!("../../prompts/operator.md"), &facts)?;
        let park = |reason: &str| Ruling::Park { reason: reason.into() };
        Ok(match context.ask(Role::Operator, prompt, None).await {
            Ok(Some(OperatorRuling { ruling: Choice::Decide, answer, reason })) if !answer.trim().is_empty() => {
                Ruling::Decide { answer, reason }
            }
            Ok(Some(OperatorRuling { ruling: Choice::Park, reason, .. })) => park(&reason),
            Ok(_) => park("The Operator gave no valid ruling."),
            // Verified work should not wait on a question that the owner can answer for nothing.
            Err(Error::Braked(Brake::Usd(_))) => park("No budget was left to ask the Operator."),
            Err(Error::Fault { problem, .. }) => park(&format!("The Operator could not be asked: {problem}.")),
            Err(error) => return Err(error),
        })
    }
}
