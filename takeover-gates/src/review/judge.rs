//! The judge, and what its ruling comes to.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use takeover_core::{
    Change, Evidence, Excuse, Finding, ItemStatus, Judgement, Occasion, PlanEdit, Replan, Result, Role, Verdict,
    Weight, text,
};

use super::{Attack, Brief, Conventions};

pub(crate) const PROMPT: &str = include_str!("../../prompts/judge.md");
/// Beyond this, findings are listed by title alone.
const DETAIL_BUDGET: usize = 60 << 10;
const MENDED_SHOWN: usize = 50;

/// Your ruling on the change.
#[derive(Deserialize, JsonSchema)]
struct JudgeRuling {
    verdict: Decision,
    /// Your reasons, in a few sentences.
    #[serde(default)]
    ruling: String,
    /// For `fix_required`: what the worker must do, one step in each.
    #[serde(default)]
    fix_instructions: Vec<String>,
    /// For `replan`: the changes to the plan.
    #[serde(default)]
    plan_edits: Vec<PlanEdit>,
    /// Each numbered finding that you let pass.
    #[serde(default)]
    excused: Vec<Pardon>,
    /// One entry for each exit criterion.
    #[serde(default)]
    criteria: Vec<Criterion>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decision {
    FixRequired,
    Approve,
    Replan,
}

#[derive(Deserialize, JsonSchema)]
struct Pardon {
    /// The finding's number.
    finding: i64,
    /// Why it is acceptable, or why it is mistaken.
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct Criterion {
    /// The criterion's number, counting from 1.
    number: i64,
    met: bool,
    /// Where you saw that. Name any of the mended tests that shows it.
    #[serde(default)]
    evidence: String,
}

pub(super) async fn rule(brief: &Brief<'_>, attack: &Attack, conventions: &Conventions) -> Result<Verdict> {
    let change = brief.change;
    let earlier = earlier_refusal(change);
    let all = || earlier.iter().chain(&change.findings).chain(&attack.probed.findings).chain(&attack.findings);
    let is_its_to_excuse = |finding: &&Finding| finding.weight == Weight::Suspect && !finding.is_the_owners;
    let numbered: Vec<_> = all().filter(is_its_to_excuse).collect();
    let mut evidence = change.evidence.clone();
    evidence.add(&attack.probed.evidence);
    let unrebutted = |ruling: &JudgeRuling| {
        let excuses = ruling.excuses(&numbered);
        let stands = |(_, finding): &(usize, &&Finding)| {
            attack.findings.contains(finding) && excuses.iter().all(|excuse| excuse.finding != finding.id)
        };
        let numbers: Vec<_> = (1..).zip(&numbered).filter(stands).map(|(number, _)| number.to_string()).collect();
        (ruling.verdict == Decision::Approve && !numbers.is_empty()).then(|| {
            format!("It approved without rebutting the red cell's finding {} in `excused`.", numbers.join(", "))
        })
    };
    let fault = |ruling: &JudgeRuling| {
        let numbers: Vec<_> = ruling.passed_over(change).map(|(number, _)| number.to_string()).collect();
        let silent = (!numbers.is_empty())
            .then(|| format!("It approved without reporting on exit criterion {} in `criteria`.", numbers.join(", ")));
        unrebutted(ruling).into_iter().chain(silent).reduce(|one, other| format!("{one} {other}"))
    };
    let unfinished = change.plan.iter().flat_map(|plan| &plan.items).filter(|item| item.status != ItemStatus::Done);
    let facts = json!({
           "conventions": conventions.quoted(brief).await?,
           "findings": listed(&numbered),
           "others": listed(&all().filter(|it| !is_its_to_excuse(it)).take(30).collect::<Vec<_>>()),
           "red_cell": (change.occasion != Occasion::Proposal).then_some(if attack.says_fail { "fail" } else { "pass" }),
           "proposal": change.proposal.trim(),
    "proofs": proofs(change, &evidence),
    "mended": evidence.mended.iter().take(MENDED_SHOWN).collect::<Vec<_>>(),
    "plan": change.plan.as_ref().filter(|plan| !plan.is_whole).map(|plan| json!({ "goal": plan.goal, "current": plan.current, "items": unfinished.collect::<Vec<_>>() })),
       });
    let mut verdict = attack.probed.clone();
    verdict.findings.extend(attack.findings.clone());
    match brief.ask(Role::Judge, PROMPT, facts, fault).await? {
        Some(ruling) => ruling.add_to(&mut verdict, &numbered, change),
        None => verdict.findings.push(Finding::blocking("the judge gave no valid ruling")),
    }
    Ok(verdict)
}

/// Otherwise a worker could repeat its claim until a pair of reviewers misses what an earlier pair saw.
fn earlier_refusal(change: &Change) -> Option<Finding> {
    let (refused, reasons) = change.last_refusal.as_ref()?;
    let since = if *refused == change.candidate { "NOTHING has changed since" } else { "it has changed since" };
    Some(Finding::note(format!("an earlier review refused this work, and {since}")).detail(reasons))
}

/// For each criterion, what the supervisor has measured.
fn proofs(change: &Change, evidence: &Evidence) -> Vec<Value> {
    let row = |(asked, known): (&String, takeover_core::Criterion)| {
        let probes = evidence.probes.iter().filter(|probe| probe.is_for(asked)).take(5).map(|probe| {
            let outcome = match (probe.passes, probe.proves()) {
                (false, _) => "fails",
                (_, true) => "fails before the change, and passes now",
                (_, false) => "passes, but proves nothing, since it did not fail before",
            };
            json!({ "command": text::clipped(&probe.command, 1500), "outcome": outcome })
        });
        json!({ "proof": known.proof, "probes": probes.collect::<Vec<_>>() })
    };
    change.asked().iter().zip(change.proofs(evidence)).map(row).collect()
}

fn listed(findings: &[&Finding]) -> Vec<Value> {
    let mut room = DETAIL_BUDGET;
    let entry = |finding: &&Finding| {
        room = room.saturating_sub(finding.detail.len());
        json!({ "title": finding.to_string(), "detail": if room > 0 { &finding.detail } else { "(Its detail is left out, for length.)" } })
    };
    findings.iter().map(entry).collect()
}

impl JudgeRuling {
    /// A number that was not shown, or that comes without a reason, excuses nothing.
    fn excuses(&self, numbered: &[&Finding]) -> Vec<Excuse> {
        let excuse = |Pardon { finding, reason }: &Pardon| {
            let finding = numbered.get(usize::try_from(*finding).ok()?.checked_sub(1)?)?;
            (!reason.trim().is_empty()).then(|| Excuse::new(&finding.id, text::one_line(reason, 1000)))
        };
        self.excused.iter().filter_map(excuse).collect()
    }

    /// The criteria that an approval of finished work says nothing of, with their numbers.
    fn passed_over<'a>(&self, change: &'a Change) -> impl Iterator<Item = (i64, &'a String)> {
        let is_owed = self.verdict == Decision::Approve && change.occasion.is_claim();
        (1..)
            .zip(&change.criteria)
            .filter(move |(number, _)| is_owed && self.criteria.iter().all(|it| it.number != *number))
    }

    /// A number that was not shown says nothing. With no criteria, the task itself is the first.
    fn unmet(&self, change: &Change) -> Vec<Finding> {
        let denied = (1..).zip(change.asked()).filter_map(|(number, criterion)| {
            let report = self.criteria.iter().find(|it| it.number == number && !it.met)?;
            Some((criterion, report.evidence.as_str()))
        });
        let passed_over = self.passed_over(change).map(|(_, criterion)| (criterion, "The judge did not report on it."));
        let finding = |(criterion, why): (&String, &str)| {
            Finding::blocking(format!("an exit criterion is not met: {}", text::one_line(criterion, 300))).detail(why)
        };
        denied.chain(passed_over).filter(|_| change.occasion.is_claim()).map(finding).collect()
    }

    /// An approval of a task that has no criteria finds the task itself met.
    fn met(&self, change: &Change) -> Vec<Judgement> {
        let judgement = |number: usize| {
            let reports = || self.criteria.iter().filter(move |it| usize::try_from(it.number) == Ok(number));
            let of_the_task = Some(&self.ruling).filter(|_| change.criteria.is_empty());
            let grounds = reports().next().map(|it| &it.evidence).or(of_the_task)?;
            reports().all(|it| it.met).then(|| Judgement::new(number, grounds))
        };
        let is_approved = self.verdict == Decision::Approve && change.occasion == Occasion::Claim;
        (1..=change.asked().len()).filter(|_| is_approved).filter_map(judgement).collect()
    }

    fn add_to(self, verdict: &mut Verdict, numbered: &[&Finding], change: &Change) {
        (verdict.excuses, verdict.evidence.judgements) = (self.excuses(numbered), self.met(change));
        let instructions: String = self.fix_instructions.iter().map(|step| format!("- {step}\n")).collect();
        let reasons = format!("{instructions}{}", if self.ruling.chars().count() > 300 { &self.ruling } else { "" });
        let said = |weight, what: &str| {
            Finding::new(weight, format!("the judge {what}: {}", text::one_line(&self.ruling, 300))).detail(&reasons)
        };
        verdict.findings.push(match self.verdict {
            Decision::Replan => said(Weight::Blocking, "wants the task replanned"),
            _ if change.occasion == Occasion::Proposal => said(Weight::Note, "keeps the plan as it is"),
            Decision::FixRequired => said(Weight::Blocking, "requires a fix"),
            Decision::Approve => said(Weight::Note, "approves"),
        });
        verdict.findings.extend(self.unmet(change));
        verdict.replan = (self.verdict == Decision::Replan).then_some(Replan::new(self.ruling, self.plan_edits));
    }
}
