//! Positive evidence, and how each criterion is known to be met.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::base::text;

/// No more tests than this are remembered as mended.
const MOST_MENDED: usize = 200;
const SHOWN_PER_CRITERION: usize = 10;

/// How a criterion is known to be met, from the strongest way to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Proof {
    /// Named tests were red at the base, and are green now.
    Test,
    /// A probe fails at the base, and passes now.
    Probe,
    /// The judge found it met.
    Judged,
    /// It is not known.
    None,
}

/// Something that was asked for, with its proof.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Criterion {
    /// An exit criterion, or else the goal or the item itself, up to 2,000 characters.
    pub text: String,
    /// How it is known.
    pub proof: Proof,
    /// The tests' names, the probes' commands, or the judge's words.
    pub evidence: Vec<String>,
}

impl Criterion {
    pub(crate) fn unproved(text: &str) -> Self {
        Self { text: text::clipped(text.trim(), 2000), proof: Proof::None, evidence: Vec::new() }
    }
}

/// A command that exits 0 if a criterion holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The shell command.
    pub command: String,
    /// Whether it passes on the candidate.
    pub passes: bool,
    /// Whether it fails at the base, if that was tried.
    pub fails_at_base: Option<bool>,
    /// A digest of the criterion.
    criterion: String,
}

impl Probe {
    /// One that has not been run.
    pub fn new(criterion: &str, command: impl Into<String>) -> Self {
        Self { command: command.into(), passes: false, fails_at_base: None, criterion: text::digest(criterion.trim()) }
    }

    /// Whether it was written for this criterion.
    pub fn is_for(&self, criterion: &str) -> bool {
        self.criterion == text::digest(criterion.trim())
    }

    pub(crate) fn has_the_subject_of(&self, other: &Self) -> bool {
        self.criterion == other.criterion
    }

    /// One that passes on both sides shows nothing of the change.
    pub fn proves(&self) -> bool {
        self.passes && self.fails_at_base == Some(true)
    }
}

/// A judge's finding that a criterion is met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The criterion's place in [`Change::asked`](crate::Change::asked), counting from 1.
    pub number: usize,
    /// Where the judge saw that. A mended test that it names counts for the criterion.
    pub grounds: String,
}

impl Judgement {
    /// The criterion with this number is met.
    pub fn new(number: usize, grounds: &str) -> Self {
        Self { number, grounds: text::one_line(grounds, 2000) }
    }
}

/// What speaks for a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// The tests that are red on the base's code, and green now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mended: Vec<String>,
    /// The tests that passed at the base and are gone, so that they no longer prove earlier work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// The probes that were run, whatever came of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
    /// The criteria that a judge found met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judgements: Vec<Judgement>,
}

impl Evidence {
    /// Adds tests to the mended ones, of which the first 200 are kept.
    pub fn mend(&mut self, tests: impl IntoIterator<Item = String>) {
        for test in tests.into_iter().take(MOST_MENDED).map(|test| text::one_line(&test, 300)) {
            if self.mended.len() < MOST_MENDED && !self.mended.contains(&test) {
                self.mended.push(test);
            }
        }
    }

    /// Adds tests to the lost ones, of which the first 200 are kept.
    pub fn lose<'a>(&mut self, tests: impl IntoIterator<Item = &'a String>) {
        let room = MOST_MENDED.saturating_sub(self.lost.len());
        self.lost.extend(tests.into_iter().take(room).map(|test| text::one_line(test, 300)));
    }

    /// Adds another verifier's.
    pub fn add(&mut self, more: &Self) {
        self.lose(&more.lost);
        self.mended.retain(|test| !more.lost.contains(test));
        self.mend(more.mended.iter().cloned());
        self.probes.extend(more.probes.iter().cloned());
        self.judgements.extend(more.judgements.iter().cloned());
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A mended test counts for the task as a whole, and for a criterion only if that or the judge names it.
    pub(crate) fn criterion(&self, number: usize, asked: &str, is_the_task: bool) -> Criterion {
        let judged: Vec<_> =
            self.judgements.iter().filter(|it| it.number == number).map(|it| it.grounds.clone()).collect();
        let counts = |test: &&String| is_the_task || names(asked, test) || judged.iter().any(|it| names(it, test));
        let tests = self.mended.iter().filter(counts).cloned().collect();
        let probes = self.probes.iter().filter(|it| it.proves() && it.is_for(asked)).map(|it| it.command.clone());
        let ways = [(Proof::Test, tests), (Proof::Probe, probes.collect()), (Proof::Judged, judged)];
        let (proof, mut evidence) =
            ways.into_iter().find(|(_, it)| !it.is_empty()).unwrap_or((Proof::None, Vec::new()));
        evidence.retain(|it| !it.is_empty());
        evidence.truncate(SHOWN_PER_CRITERION);
        Criterion { proof, evidence, ..Criterion::unproved(asked) }
    }
}

/// Whether `words` have the test's whole name, or a last part of it that could not be an ordinary word.
fn names(words: &str, test: &str) -> bool {
    let is_in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let has = |name: &str| {
        let is_whole =
            |at: usize| !words[..at].ends_with(is_in_a_word) && !words[at + name.len()..].starts_with(is_in_a_word);
        !name.chars().skip(1).all(char::is_lowercase) && words.match_indices(name).any(|(at, _)| is_whole(at))
    };
    has(test)
        || test.split('[').next().and_then(|it| it.rsplit([':', '.', '>']).next()).is_some_and(|it| has(it.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mended_test_counts_only_for_a_criterion_that_names_it() {
        let mended = vec!["tests/a.py::test_mean[1]".into(), "calc > adds".into()];
        let evidence =
            Evidence { mended, judgements: vec![Judgement::new(2, "See calc > adds.")], ..Default::default() };
        let proof = |number, asked| evidence.criterion(number, asked, false).proof;
        assert_eq!(proof(1, "test_mean passes"), Proof::Test);
        assert_eq!(proof(1, "test_meaning passes, and it adds"), Proof::None);
        assert_eq!(proof(2, "Sums are right"), Proof::Test);
        assert_eq!(evidence.criterion(1, "Mend it", true).evidence.len(), 2);
    }

    #[test]
    fn a_probe_proves_only_its_own_criterion_and_only_if_it_fails_at_the_base() {
        let proof = |fails_at_base, asked| {
            let probes = vec![Probe { passes: true, fails_at_base, ..Probe::new("A", "x") }];
            Evidence { probes, ..Default::default() }.criterion(1, asked, false).proof
        };
        let proofs = [proof(Some(true), "A"), proof(Some(true), "B"), proof(Some(false), "A"), proof(None, "A")];
        assert_eq!(proofs, [Proof::Probe, Proof::None, Proof::None, Proof::None]);
    }
}
