//! What one verifier has to say.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Exit, text};
use crate::model::{Evidence, Excuse, Finding, PlanEdit};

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
    /// At a baseline, those of its [commands](crate::Verifier::commands) that the work will not be held to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What speaks for the change.
    #[serde(skip_serializing_if = "Evidence::is_empty")]
    pub evidence: Evidence,
    /// It holds for the rest of the run, so the verifier is not asked again unless the verifiers or the setup change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_lasting: bool,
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
    /// How many ran, by the totals of runners that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed_tests: Option<usize>,
    /// The name by which [`Run::output`](crate::Run::output) finds what it printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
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
    pub fn new(command: impl Into<String>, exit: Exit) -> Self {
        let exit_code = if let Exit::Code(code) = exit { Some(code) } else { None };
        Self { command: command.into(), exit_code, tests: None, unnamed_tests: None, log: None }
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
            None => match self.unnamed_tests {
                Some(count) => write!(f, "; {count} ran, and their runner names none"),
                None => f.write_str("; no test results could be read"),
            },
        }
    }
}

/// A directive to change the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replan {
    /// Why.
    pub reason: String,
    /// How.
    pub edits: Vec<PlanEdit>,
}

impl Replan {
    /// Discards the work, and makes these edits to the plan.
    pub fn new(reason: impl Into<String>, edits: Vec<PlanEdit>) -> Self {
        Self { reason: reason.into(), edits }
    }
}

impl FromIterator<Finding> for Verdict {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Self { findings: findings.into_iter().collect(), ..Self::default() }
    }
}
