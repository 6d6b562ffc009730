//! The red cell, and running what it claims.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use takeover_core::{Finding, Result, Role, Verdict, text};

use super::Brief;

pub(crate) const PROMPT: &str = include_str!("../../prompts/red-cell.md");
/// Each one costs a clean checkout and may take as long as a gate.
const REPROS_RUN: usize = 10;

/// Your report on the change.
#[derive(Deserialize, JsonSchema)]
struct RedCellReport {
    /// `fail` if you found a way in which the change is wrong.
    verdict: Outcome,
    #[serde(default)]
    findings: Vec<Objection>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Fail,
    Pass,
}

#[derive(Deserialize, JsonSchema)]
struct Objection {
    /// What is wrong, in one sentence.
    #[serde(default)]
    problem: String,
    /// A concrete case: the input, what happens, and what should.
    #[serde(default)]
    scenario: String,
    /// If you can: one shell command that fails because of the problem, on a fresh checkout.
    #[serde(default)]
    repro: String,
}

/// What the red cell came up with. A finding with a scenario is suspect; one without is only a note.
#[derive(Clone, Debug, Default)]
pub(super) struct Attack {
    pub(super) says_fail: bool,
    pub(super) findings: Vec<Finding>,
}

/// `None` if it gave no valid report.
pub(super) async fn attack(brief: &Brief<'_>) -> Result<Option<Attack>> {
    let Some(RedCellReport { verdict, findings: objections }) =
        brief.ask(Role::RedCell, PROMPT, json!({}), |_| None).await?
    else {
        return Ok(None);
    };
    let mut findings = Vec::new();
    for (index, Objection { problem, scenario, repro }) in objections.iter().enumerate() {
        let title = format!("the red cell says: {problem}");
        let shown = match repro.trim() {
            "" => String::new(),
            repro if index < REPROS_RUN => reproduce(repro, brief).await?,
            repro => format!("\nIts command was not run: {repro}"),
        };
        findings.push(match scenario.trim().is_empty() && shown.is_empty() {
            true => Finding::note(format!("{title} (it gave no scenario)")),
            false => {
                Finding::suspect(title).about(scenario).detail(format!("{}{shown}", text::clipped(scenario, 1500)))
            }
        });
    }
    Ok(Some(Attack { says_fail: verdict == Outcome::Fail, findings }))
}

async fn reproduce(command: &str, brief: &Brief<'_>) -> Result<String> {
    if command.contains('\0') || command.len() > 64 << 10 {
        return Ok("\nIts command could not be run.".into());
    }
    let ran = brief.context.run(&brief.checkout().await?, command).await?;
    let (command, output) = (text::clipped(command, 1500), text::clipped(&ran.excerpt(), 4000));
    Ok(format!("\nThe supervisor ran its command on a fresh checkout, and it {}:\n$ {command}\n{output}", ran.exit))
}

impl Attack {
    /// With no judge to hear it, any objection stands.
    pub(super) fn unjudged(self) -> Verdict {
        self.findings
            .into_iter()
            .chain(self.says_fail.then(|| Finding::blocking("the red cell failed the change")))
            .collect()
    }
}
