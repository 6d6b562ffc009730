//! The red cell, and running what it claims.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use takeover_core::{Change, Finding, Occasion, Probe, Result, Role, Verdict, text};

use super::Brief;
use crate::probes::{NO_FAULT, failing, try_out};

pub(crate) const PROMPT: &str = include_str!("../../prompts/red-cell.md");
/// Each one costs a clean checkout and may take as long as a gate.
const REPROS_RUN: usize = 10;
const PROBES_RUN: usize = 20;
/// A probe is kept in the ledger, with each claim that it is run on.
const LONGEST_PROBE: usize = 8 << 10;

/// Your report on the change.
#[derive(Deserialize, JsonSchema)]
struct RedCellReport {
    /// `fail` if you found a way in which the change is wrong.
    verdict: Outcome,
    #[serde(default)]
    findings: Vec<Objection>,
    /// For each criterion, a command that shows whether it holds.
    #[serde(default)]
    probes: Vec<Proposed>,
}

#[derive(Deserialize, JsonSchema)]
struct Proposed {
    /// The criterion's number. With no criteria, what was asked is number 1.
    number: i64,
    /// One shell command that exits 0 only if the criterion holds, on inputs that the tests do not use.
    #[serde(default)]
    command: String,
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
    /// What came of its probes.
    pub(super) probed: Verdict,
}

/// `None` if it gave no valid report.
pub(super) async fn attack(brief: &Brief<'_>) -> Result<Option<Attack>> {
    let Some(RedCellReport { verdict, findings: objections, probes }) =
        brief.ask(Role::RedCell, PROMPT, json!({}), |_| None).await?
    else {
        return Ok(None);
    };
    let (mut findings, mut shown_faults) = (Vec::new(), Vec::new());
    for (index, Objection { problem, scenario, repro }) in objections.iter().enumerate() {
        let title = format!("the red cell says: {problem}");
        let (shown, fault) = match repro.trim() {
            "" => (String::new(), None),
            repro if index < REPROS_RUN => reproduce(repro, brief).await?,
            repro => (format!("\nIts command was not run: {repro}"), None),
        };
        let detail = format!("{}{shown}", text::clipped(scenario, 1500));
        findings.push(match fault.filter(|it| !shown_faults.contains(it)) {
            Some(probe) => {
                let finding = failing(&probe, &title).detail(detail);
                shown_faults.push(probe);
                finding
            }
            None if detail.trim().is_empty() => Finding::note(format!("{title} (it gave no scenario)")),
            None => Finding::suspect(title).about(scenario).detail(detail),
        });
    }
    let mut probed = try_out(runnable(probes, brief.change), brief.change, brief.context).await?;
    probed.evidence.probes.extend(shown_faults.into_iter().filter(|it| !brief.change.evidence.probes.contains(it)));
    Ok(Some(Attack { says_fail: verdict == Outcome::Fail, findings, probed }))
}

/// Those that are for a criterion of finished work, and that have not been run on it already.
fn runnable(proposed: Vec<Proposed>, change: &Change) -> Vec<Probe> {
    let mut probes: Vec<Probe> = Vec::new();
    for Proposed { number, command } in proposed.into_iter().filter(|_| change.occasion == Occasion::Claim) {
        let asked = (1..).zip(change.asked()).find_map(|(place, asked)| (place == number).then_some(asked));
        let is_sound = !command.trim().is_empty() && !command.contains('\0') && command.len() <= LONGEST_PROBE;
        let is_known = |asked: &String| {
            probes.iter().chain(&change.evidence.probes).any(|it| it.command == command && it.is_for(asked))
        };
        let asked = asked.filter(|asked| is_sound && !is_known(asked) && probes.len() < PROBES_RUN);
        probes.extend(asked.map(|asked| Probe::new(asked, &command)));
    }
    probes
}

/// What happened, and a probe if the command failed, so that later claims are held to it.
async fn reproduce(command: &str, brief: &Brief<'_>) -> Result<(String, Option<Probe>)> {
    if command.contains('\0') || command.len() > 64 << 10 {
        return Ok(("\nIts command could not be run.".into(), None));
    }
    let ran = brief.context.run(&brief.checkout().await?, command).await?;
    let fault = (!ran.exit.success() && command.len() <= LONGEST_PROBE).then(|| Probe::new(NO_FAULT, command));
    let (command, output) = (text::clipped(command, 1500), text::clipped(&ran.excerpt(), 4000));
    let shown =
        format!("\nThe supervisor ran its command on a fresh checkout, and it {}:\n$ {command}\n{output}", ran.exit);
    Ok((shown, fault))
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
