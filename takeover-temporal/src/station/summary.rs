//! What a host lets the server know of a run: short texts, with no secret, no output of a command and no held-out gate.

use serde_json::{Value, json};
use takeover::{Error, Run, Secrets, text};

use crate::messages::View;
use crate::standing::Problem;

/// A workflow's history has one of these for each report.
const LARGEST_STATUS: usize = 64 << 10;
const LONGEST_TEXT: usize = 2000;
const LONGEST_LIST: usize = 500;

pub struct Censor<'a> {
    pub secrets: &'a Secrets,
    /// The commands and paths of held-out gates.
    pub held_out: Vec<String>,
}

impl Censor<'_> {
    fn text(&self, text: &str, longest: usize) -> String {
        let text = self.held_out.iter().fold(text.to_owned(), |text, gate| text.replace(gate, "[held out]"));
        text::clipped(&self.secrets.mask(&text), longest)
    }

    /// An error's further lines quote what a command printed.
    pub fn headline(&self, text: &str) -> String {
        self.text(text, usize::MAX).lines().next().map(|line| text::clipped(line, LONGEST_TEXT)).unwrap_or_default()
    }

    pub fn problem(&self, error: Error) -> Problem {
        let Problem { cause, remedy, is_usage } = error.into();
        Problem { cause: self.headline(&cause), remedy: self.text(&remedy, LONGEST_TEXT), is_usage }
    }

    pub async fn view(&self, run: &Run, kept: u64) -> Option<View> {
        let (state, status) = run.control().look().await.ok()?;
        let mut whole = json!(status);
        (whole["doing"], whole["reason"]) = (Value::Null, json!(whole["reason"].as_str().map(|it| self.headline(it))));
        let sizes = (0..).map(|halvings| self.shortened(&whole, LONGEST_TEXT >> halvings, LONGEST_LIST >> halvings));
        let Value::Object(short) = sizes.into_iter().find(|it| it.to_string().len() <= LARGEST_STATUS)? else {
            return None;
        };
        Some(View {
            status: short,
            spent: status.spend.usd,
            ceiling: state.settings.ceilings.usd.get(),
            is_spending: state.in_flight.is_some(),
            kept,
        })
    }

    fn shortened(&self, value: &Value, longest: usize, most: usize) -> Value {
        match value {
            // A commit, a branch or an address is of no use in part.
            Value::String(text) => self.text(text, longest.max(200)).into(),
            Value::Array(all) => all.iter().take(most).map(|it| self.shortened(it, longest, most)).collect(),
            Value::Object(all) => {
                all.iter().map(|(key, it)| (key.clone(), self.shortened(it, longest, most))).collect()
            }
            other => other.clone(),
        }
    }
}
