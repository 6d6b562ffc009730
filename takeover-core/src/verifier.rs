//! The judges of the work, and what they say of it.

use std::fmt;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Commit, Context, Item, PlanEdit, Result, text};

/// Decides whether a change is acceptable. Work is done only when the worker claims so and every verifier accepts.
///
/// A verifier judges the whole change from [`Change::base`], never the work copy. It spawns and spends only through
/// the [`Context`], and passes the context's errors up with `?`. When it cannot tell, it returns
/// [`Error::could_not_run`](crate::Error::could_not_run): an empty verdict is an approval.
///
/// A closure from `&Change` to [`Verdict`] is a verifier too.
#[async_trait]
pub trait Verifier: Send + Sync {
    /// Names it in the journal. A run cannot be resumed without a verifier of each name that it had, so override this
    /// if the type might be renamed.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path).into()
    }

    /// When it runs.
    fn stage(&self) -> Stage {
        Stage::Gate
    }

    /// Whether it has anything to say on this occasion. Not being due is the same as accepting. Whatever this says, only
    /// the first stage runs while a finding blocks, other than to hear a proposal.
    fn is_due(&self, change: &Change) -> bool {
        self.stage() == Stage::Gate || change.occasion.is_claim()
    }

    /// Commands that agents are told about, and may run themselves.
    fn commands(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whatever else it would take to build it again. This goes in the journal and in receipts, so it must hold no secret.
    fn settings(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Examines the change.
    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict>;
}

#[async_trait]
impl<F: Fn(&Change) -> Verdict + Send + Sync> Verifier for F {
    async fn verify(&self, change: &Change, _: &Context) -> Result<Verdict> {
        Ok(self(change))
    }
}

/// When a verifier runs. Cheap ones go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// On every occasion, though not twice in a row on the same commits and occasion.
    Gate,
    /// On a claim of done that nothing blocks, once for each tree.
    Claim,
    /// Last, on every claim of done that nothing blocks. It may ask a model, so its verdict is never reused.
    Review,
}

/// A verifier as the journal knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VerifierInfo {
    /// See [`Verifier::name`].
    pub name: String,
    /// See [`Verifier::commands`].
    pub commands: Vec<String>,
    /// See [`Verifier::settings`].
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub settings: serde_json::Value,
}

impl VerifierInfo {
    pub(crate) fn of(verifier: &dyn Verifier) -> Self {
        Self { name: verifier.name(), commands: verifier.commands(), settings: verifier.settings() }
    }
}

/// Why verifiers are being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Occasion {
    /// No money has been spent yet, and the candidate is the base.
    Baseline,
    /// The worker has not finished.
    Progress,
    /// The worker says that it is done.
    Claim,
    /// The worker has not finished an item of a plan, and proposes that the plan should change.
    Proposal,
    /// The base was accepted, and the candidate is meant to do the same more simply. If it is refused, it is dropped.
    Simplification,
    /// Accepted work was merged with other work, without a conflict.
    Merge,
}

impl Occasion {
    /// Whether the candidate will be accepted unless a verifier objects.
    pub fn is_claim(self) -> bool {
        matches!(self, Self::Claim | Self::Simplification | Self::Merge)
    }
}

/// What a verifier is asked about. It holds nothing of the worker's own account but its proposal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// What was to be done.
    pub item: String,
    /// What must be true when it is.
    pub criteria: Vec<String>,
    /// What the owner has added since, which outranks the rest.
    pub owners_orders: Vec<String>,
    /// Where the item began.
    pub base: Commit,
    /// The work.
    pub candidate: Commit,
    /// Why verifiers are being asked.
    pub occasion: Occasion,
    /// What earlier verifiers found, and nobody has excused.
    pub findings: Vec<Finding>,
    /// The worker's plea, if it made one. It is an interested party's.
    pub proposal: String,
    /// The plan that the item belongs to, if it does.
    pub plan: Option<PlanOutline>,
}

/// A plan, as a verifier sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanOutline {
    /// What the plan is for.
    pub goal: String,
    /// All of its items.
    pub items: Vec<Item>,
    /// The number of the item in hand.
    pub current: u32,
    /// No other item is left to work.
    pub is_last: bool,
    /// The commit that the run started from.
    pub start: Commit,
    /// The paths of the plan and its decisions, which are the supervisor's and may quote the worker.
    pub records: Vec<String>,
}

impl Change {
    /// A claim that `candidate` does `item`.
    pub fn new(item: impl Into<String>, base: Commit, candidate: Commit) -> Self {
        Self {
            item: item.into(),
            criteria: Vec::new(),
            owners_orders: Vec::new(),
            base,
            candidate,
            occasion: Occasion::Claim,
            findings: Vec::new(),
            proposal: String::new(),
            plan: None,
        }
    }
}

/// How much a finding counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// The work is refused, and nobody can excuse it.
    Blocking,
    /// The work is refused, unless the judge or the owner excuses this very finding.
    Suspect,
    /// Worth knowing.
    Note,
}

/// One thing that a verifier found. Keep it as narrow as it can be: one test, one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Made from the title, the path and whatever [`about`](Self::about) was given, so an excuse lapses when they change.
    pub id: String,
    /// How much it counts.
    pub weight: Weight,
    /// What is wrong, in one line.
    pub title: String,
    /// The evidence. The worker sees it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The file, from the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The line in that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Finding {
    /// A finding of any weight.
    pub fn new(weight: Weight, title: impl AsRef<str>) -> Self {
        let id = text::digest(title.as_ref());
        Self { id, weight, title: text::one_line(title.as_ref(), 400), detail: String::new(), path: None, line: None }
    }

    /// A finding that nobody can excuse.
    pub fn blocking(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Blocking, title)
    }

    /// A finding that blocks until it is excused.
    pub fn suspect(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Suspect, title)
    }

    /// A finding that blocks nothing.
    pub fn note(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Note, title)
    }

    /// Adds the evidence, up to 8,000 characters of it.
    #[must_use]
    pub fn detail(mut self, detail: impl AsRef<str>) -> Self {
        self.detail = text::plain(&text::clipped(detail.as_ref(), 8000));
        self
    }

    /// Says where it is.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>, line: Option<u32>) -> Self {
        let path = path.into();
        self = self.about(&path);
        Self { path: Some(path), line, ..self }
    }

    /// Ties the id to the thing that was found, such as the text of a changed test.
    #[must_use]
    pub fn about(mut self, subject: impl AsRef<[u8]>) -> Self {
        self.id = text::digest([self.id.as_bytes(), subject.as_ref()].concat());
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path.as_deref().map(|path| text::one_line(path, 200)), self.line) {
            (Some(path), Some(line)) => write!(f, "{} ({path}:{line})", self.title),
            (Some(path), None) => write!(f, "{} ({path})", self.title),
            (None, _) => f.write_str(&self.title),
        }
    }
}

/// Lets one suspect finding pass. It does nothing for a blocking one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excuse {
    /// The finding's id.
    pub finding: String,
    /// Why it is acceptable. Without a reason, it excuses nothing.
    pub reason: String,
}

/// What one verifier says. The default accepts; one can also be collected from findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Verdict {
    /// What it found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Earlier findings that it lets pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excuses: Vec<Excuse>,
    /// That the item should be discarded and the plan changed. The work is then not accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replan: Option<Replan>,
    /// The commands that it ran, for the record.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<Measurement>,
}

/// What one command came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The command.
    pub command: String,
    /// Its exit code; `None` if it had to be ended.
    pub exit_code: Option<i32>,
    /// Its tests; `None` if they could not be read.
    pub tests: Option<TestCounts>,
}

/// How many tests ended in each way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCounts {
    /// Those that passed.
    pub passed: u32,
    /// Those that failed.
    pub failed: u32,
    /// Those that were skipped, or expected to fail.
    pub skipped: u32,
}

impl Measurement {
    /// A command and how it ended.
    pub fn new(command: impl Into<String>, exit: crate::Exit) -> Self {
        let exit_code = if let crate::Exit::Code(code) = exit { Some(code) } else { None };
        Self { command: command.into(), exit_code, tests: None }
    }

    /// Adds its tests.
    #[must_use]
    pub fn with_tests(self, passed: u32, failed: u32, skipped: u32) -> Self {
        Self { tests: Some(TestCounts { passed, failed, skipped }), ..self }
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            text::one_line(&self.command, 200),
            if self.exit_code == Some(0) { "green" } else { "red" }
        )?;
        match self.tests {
            Some(TestCounts { passed, failed, skipped }) => {
                write!(f, "; {passed} passed, {failed} failed, {skipped} skipped")
            }
            None => f.write_str("; no test results could be read"),
        }
    }
}

/// A directive to change the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replan {
    /// Why.
    pub reason: String,
    /// How.
    pub edits: Vec<PlanEdit>,
}

impl FromIterator<Finding> for Verdict {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Self { findings: findings.into_iter().collect(), ..Self::default() }
    }
}

/// One verifier's part in an assessment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// Its name; `supervisor` for the engine's own findings, and `owner` for the owner's excuses.
    pub verifier: String,
    /// Its stage.
    pub stage: Stage,
    /// What it said.
    pub verdict: Verdict,
}

/// What all the verifiers that were due said of one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The commit.
    pub commit: Commit,
    /// Whether it was claimed to be done. Otherwise only the cheap verifiers ran.
    pub claimed: bool,
    /// The verdicts, in order.
    pub checks: Vec<Check>,
}

impl Assessment {
    /// For a commit that no verifier looked at. `findings` are the supervisor's own.
    pub(crate) fn unexamined(commit: &Commit, findings: Vec<Finding>) -> Self {
        let check = Check { verifier: "supervisor".into(), stage: Stage::Gate, verdict: Verdict::from_iter(findings) };
        Self { commit: commit.clone(), claimed: false, checks: vec![check] }
    }

    /// Every finding, excused or not.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.checks.iter().flat_map(|check| &check.verdict.findings)
    }

    /// The commands that were run.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.checks.iter().flat_map(|check| &check.verdict.measurements)
    }

    /// The excuse that covers `finding`, if it can have one and does.
    pub fn excuse(&self, finding: &Finding) -> Option<&Excuse> {
        let mut excuses = self.checks.iter().flat_map(|check| &check.verdict.excuses);
        excuses.find(|excuse| {
            finding.weight == Weight::Suspect && excuse.finding == finding.id && !excuse.reason.trim().is_empty()
        })
    }

    /// The findings that keep the work from being accepted.
    pub fn obstacles(&self) -> impl Iterator<Item = &Finding> {
        self.findings().filter(|finding| finding.weight != Weight::Note && self.excuse(finding).is_none())
    }

    /// Whether there is a finding that nobody can excuse.
    pub fn is_blocked(&self) -> bool {
        self.findings().any(|finding| finding.weight == Weight::Blocking)
    }

    /// Whether the work is done: it was claimed, and every verifier accepts.
    pub fn accepts(&self) -> bool {
        self.claimed && self.obstacles().next().is_none() && self.replan().is_none()
    }

    /// The first directive to change the plan.
    pub fn replan(&self) -> Option<&Replan> {
        self.checks.iter().find_map(|check| check.verdict.replan.as_ref())
    }

    /// Whether any verifier had a say in it.
    pub(crate) fn was_examined(&self) -> bool {
        self.checks.iter().any(|check| !["supervisor", "owner"].contains(&check.verifier.as_str()))
    }

    /// Whether a reviewer, rather than a deterministic check, refused the work.
    pub(crate) fn is_disputed(&self) -> bool {
        let mut reviews = self.checks.iter().filter(|check| check.stage == Stage::Review).map(|check| &check.verdict);
        self.claimed
            && reviews.any(|review| {
                review.replan.is_some() || self.obstacles().any(|finding| review.findings.contains(finding))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assessment(finding: Finding, excuse: (&str, &str)) -> Assessment {
        let excuses = vec![Excuse { finding: excuse.0.into(), reason: excuse.1.into() }];
        let verdict = Verdict { excuses, ..Verdict::from_iter([finding]) };
        Assessment {
            commit: Commit::default(),
            claimed: true,
            checks: vec![Check { verifier: "x".into(), stage: Stage::Gate, verdict }],
        }
    }

    #[test]
    fn only_a_suspect_finding_can_be_excused_and_only_with_a_reason() {
        let id = Finding::suspect("lost").id;
        assert!(assessment(Finding::suspect("lost"), (&id, "asked for")).accepts());
        assert!(!assessment(Finding::suspect("lost"), (&id, " ")).accepts());
        assert!(!assessment(Finding::blocking("lost"), (&id, "asked for")).accepts());
    }

    #[test]
    fn an_excuse_lapses_when_the_finding_changes() {
        let id = Finding::suspect("changed").about("assert 3").id;
        assert!(assessment(Finding::suspect("changed").about("assert 3").detail("0.2 s"), (&id, "fine")).accepts());
        assert!(!assessment(Finding::suspect("changed").about("assert 4"), (&id, "fine")).accepts());
    }

    #[test]
    fn nothing_is_accepted_without_a_claim() {
        assert!(!Assessment { claimed: false, ..assessment(Finding::note("fyi"), ("", "")) }.accepts());
    }
}
