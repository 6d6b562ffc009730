//! Every verdict on one commit, and whether together they accept it.

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::model::{Commit, Criterion, Evidence, Excuse, Finding, Measurement, Replan, Stage, Verdict, Weight};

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
    /// How each thing that was asked for is known, if the worker claimed that it was done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
}

impl Assessment {
    /// For a commit that no verifier looked at. `findings` are the supervisor's own.
    pub(crate) fn unexamined(commit: &Commit, findings: Vec<Finding>) -> Self {
        let check = Check { verifier: "supervisor".into(), stage: Stage::Gate, verdict: Verdict::from_iter(findings) };
        Self { commit: commit.clone(), claimed: false, checks: vec![check], criteria: Vec::new() }
    }

    /// Every finding, excused or not.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.checks.iter().flat_map(|check| &check.verdict.findings)
    }

    /// The commands that were run.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.checks.iter().flat_map(|check| &check.verdict.measurements)
    }

    /// Whether any of them failed, even if that is allowed.
    pub fn has_a_red_gate(&self) -> bool {
        self.measurements().any(|gate| gate.exit_code != Some(0))
    }

    /// What speaks for the commit.
    pub fn evidence(&self) -> Evidence {
        let mut all = Evidence::default();
        self.checks.iter().for_each(|check| all.add(&check.verdict.evidence));
        all
    }

    /// The excuse that covers `finding`, if it can have one and does.
    pub fn excuse(&self, finding: &Finding) -> Option<&Excuse> {
        let entitled = self.checks.iter().filter(|check| !finding.is_the_owners || check.verifier == "owner");
        let mut excuses = entitled.flat_map(|check| &check.verdict.excuses);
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

    /// If a gate is red and no test ran, a digest of how it failed. Numbers are left out, since most are times.
    pub(crate) fn failure_without_tests(&self) -> Option<String> {
        let is_red = self.has_a_red_gate();
        let has_run = self.measurements().filter_map(|gate| gate.tests).any(|tests| tests.passed + tests.failed > 0);
        let gates = self.checks.iter().filter(|check| !check.verdict.measurements.is_empty());
        let blocking = gates.flat_map(|check| &check.verdict.findings).filter(|it| it.weight == Weight::Blocking);
        let words = blocking.flat_map(|finding| text::words(&format!("{} {}", finding.title, finding.detail)));
        let steady = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        (is_red && !has_run).then(|| text::digest(steady.collect::<Vec<_>>().join(" ")))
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
    use crate::base::Exit;

    fn assessment(finding: Finding, excuse: (&str, &str)) -> Assessment {
        let excuses = vec![Excuse { finding: excuse.0.into(), reason: excuse.1.into() }];
        let verdict = Verdict { excuses, ..Verdict::from_iter([finding]) };
        Assessment {
            commit: Commit::default(),
            claimed: true,
            checks: vec![Check { verifier: "x".into(), stage: Stage::Gate, verdict }],
            criteria: Vec::new(),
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
    fn only_the_owner_can_excuse_a_finding_that_is_theirs() {
        let finding = Finding { is_the_owners: true, ..Finding::suspect("workflow") };
        let excuses = vec![Excuse::new(&finding.id, "asked for")];
        let verdict = Verdict { excuses, ..Verdict::from_iter([finding]) };
        assert_eq!(
            ["review", "owner"].map(|who| of(vec![(who, Stage::Gate, verdict.clone())]).accepts()),
            [false, true]
        );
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

    fn of(checks: Vec<(&str, Stage, Verdict)>) -> Assessment {
        let checks = checks.into_iter().map(|(name, stage, verdict)| Check { verifier: name.into(), stage, verdict });
        Assessment { commit: Commit::default(), claimed: true, checks: checks.collect(), criteria: Vec::new() }
    }

    #[test]
    fn work_is_accepted_only_if_it_is_claimed_and_nothing_but_notes_stands_against_it() {
        let with = |finding| of(vec![("x", Stage::Gate, Verdict::from_iter([finding]))]);
        let seen = [Finding::note("a"), Finding::suspect("a"), Finding::blocking("a")]
            .map(with)
            .map(|it| (it.accepts(), it.is_blocked()));
        assert_eq!(seen, [(true, false), (false, false), (false, true)]);
        assert!(!Assessment { claimed: false, ..with(Finding::note("a")) }.accepts());
    }

    #[test]
    fn only_a_reviewers_refusal_of_a_claim_is_a_dispute() {
        let red = || Verdict::from_iter([Finding::blocking("red")]);
        let replan = Verdict { replan: Some(Replan { reason: "why".into(), edits: Vec::new() }), ..Verdict::default() };
        let replanned = of(vec![("review", Stage::Review, replan)]);
        assert!(replanned.is_disputed());
        assert!(!replanned.accepts());
        assert!(!Assessment { claimed: false, ..replanned }.is_disputed());
        assert!(of(vec![("review", Stage::Review, red())]).is_disputed());
        assert!(!of(vec![("gates", Stage::Gate, red()), ("review", Stage::Review, Verdict::default())]).is_disputed());
    }

    #[test]
    fn the_supervisors_and_the_owners_word_is_no_examination() {
        let unexamined = Assessment::unexamined(&Commit::default(), Vec::new());
        assert!(!unexamined.was_examined());
        assert!(!unexamined.accepts());
        let measured = Verdict { measurements: vec![Measurement::new("test", Exit::Code(0))], ..Verdict::default() };
        let examined = of(vec![("owner", Stage::Gate, Verdict::default()), ("gates", Stage::Gate, measured)]);
        assert!(examined.was_examined());
        assert!(examined.measurements().count() == 1);
    }
}
