//! What the owner decides about a run. All of it is journaled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{minutes, text};
use crate::model::{Ceilings, Fence};

/// What a run is for. Every order repeats it, and only a loop's can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Charter {
    /// The goal, in the owner's words.
    pub goal: String,
    /// What must be true for the goal to be met.
    pub criteria: Vec<String>,
    /// The plan to work through. Its title is then the goal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanFile>,
    /// It is a loop's, and does one cycle for each fire.
    #[serde(default, rename = "standing", skip_serializing_if = "Option::is_none")]
    pub loop_kind: Option<LoopKind>,
    /// The number of the issue whose text the goal is. Its words may be a stranger's, so they mention nobody and open nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
}

/// What a loop's prompt is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LoopKind {
    /// Something to attend to again and again.
    Duty,
    /// One task. The loop ends when it is verified.
    Task,
}

/// Where a run's plan is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanFile {
    /// The owner's file: an absolute path, or one from the project's folder.
    pub source: PathBuf,
    /// Parts of the headings whose items are to be worked; empty for all.
    pub sections: Vec<String>,
    /// Where the run's branch has it, from the repository's root.
    pub path: String,
}

impl Charter {
    /// The goal, as a commit or a pull request may have it.
    pub fn for_the_forge(&self) -> String {
        let closing = |number| {
            format!(
                "{}\n\nCloses #{number}",
                text::without_mentions(&text::clipped(&self.goal, 3000)).replace("[skip", "(skip")
            )
        };
        self.issue.map_or(self.goal.clone(), closing)
    }

    /// Works through a plan file, which need not be committed. See [`Plan::read`](crate::Plan::read) for `sections`.
    pub fn plan(source: impl Into<PathBuf>, sections: Vec<String>) -> Self {
        Self { plan: Some(PlanFile { source: source.into(), sections, path: String::new() }), ..Self::default() }
    }

    /// Adds an exit criterion.
    #[must_use]
    pub fn criterion(mut self, criterion: impl Into<String>) -> Self {
        self.criteria.push(criterion.into());
        self
    }
}

impl<S: Into<String>> From<S> for Charter {
    fn from(goal: S) -> Self {
        Self { goal: goal.into(), ..Self::default() }
    }
}

/// How a run is carried out. A resume may amend it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// What the run may never outrun.
    pub ceilings: Ceilings,
    /// How long things may take.
    pub timeouts: Timeouts,
    /// What a fresh checkout needs.
    pub project: Project,
    /// What agents and gates can reach.
    pub fence: Fence,
    /// Follow each of a plan's items with a simplifying pass.
    pub simplify: bool,
    /// How the owner likes things done. The Operator answers from it.
    pub preferences: String,
    /// Templates that replace built-in prompts, by name.
    pub prompts: BTreeMap<String, String>,
    /// Whatever the embedding program needs to assemble the same worker and verifiers again. The engine only stores it.
    pub parts: serde_json::Value,
}

impl From<Ceilings> for Settings {
    fn from(ceilings: Ceilings) -> Self {
        Self {
            ceilings,
            timeouts: Timeouts::default(),
            project: Project::default(),
            fence: Fence::default(),
            simplify: true,
            preferences: String::new(),
            prompts: BTreeMap::new(),
            parts: serde_json::Value::Null,
        }
    }
}

/// What a fresh checkout needs before its gates can run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Project {
    /// A shell command that installs dependencies. What it writes is not part of the worker's change.
    pub setup: Option<String>,
    /// Untracked files or folders to copy from the owner's checkout, relative to the project's folder.
    pub copy: Vec<String>,
    /// Untracked folders that are never snapshotted and that survive between gate runs, as `.gitignore` patterns.
    pub caches: Vec<String>,
    /// Variables for setup, gates, services and the worker.
    pub env: BTreeMap<String, String>,
    /// Servers that the tests need.
    pub services: Vec<Service>,
}

impl Default for Project {
    fn default() -> Self {
        let caches = ["/target/", "node_modules/", "/.venv/"].map(String::from).into();
        Self { setup: None, copy: Vec::new(), caches, env: BTreeMap::new(), services: Vec::new() }
    }
}

/// A server that the supervisor runs outside the fence, from the owner's checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Service {
    /// What to call it.
    pub name: String,
    /// Starts it. The command may stay in the foreground or return.
    pub up: String,
    /// Exits 0 when it is ready for use.
    pub ready: String,
    /// Stops it. Processes that `up` left behind are ended in any case.
    #[serde(default)]
    pub down: Option<String>,
}

impl Service {
    /// One that needs no command to shut it down.
    pub fn new(name: impl Into<String>, up: impl Into<String>, ready: impl Into<String>) -> Self {
        Self { name: name.into(), up: up.into(), ready: ready.into(), down: None }
    }
}

/// Time limits that the owner set. One that is unset is scaled from how long the baseline took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeouts {
    /// One gate or setup command.
    pub gate: Option<Duration>,
    /// One of an agent's own shell commands.
    pub shell: Option<Duration>,
    /// An agent that shows no sign of life.
    pub silence: Option<Duration>,
    /// One invocation of an agent.
    pub cycle: Option<Duration>,
}

/// The time limits in force.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeLimits {
    pub(crate) gate: Duration,
    pub(crate) shell: Duration,
    pub(crate) silence: Duration,
    pub(crate) cycle: Duration,
}

impl Timeouts {
    /// The floors are generous because a baseline that fails to compile says little about a passing run.
    pub(crate) fn scaled(self, baseline: Option<Duration>) -> TimeLimits {
        let times = |factor: u32| baseline.unwrap_or_default().saturating_mul(factor);
        let gate = self.gate.unwrap_or(if baseline.is_some() { times(4).max(minutes(30)) } else { minutes(120) });
        let shell = self.shell.unwrap_or(times(4).max(minutes(20)));
        let silence = self.silence.unwrap_or(shell.saturating_add(minutes(5)));
        let cycle = self.cycle.unwrap_or(shell.saturating_mul(6).max(minutes(120)));
        TimeLimits { gate, shell, silence, cycle }
    }
}

impl PlanFile {
    /// The plan, and `decisions.md` beside it, from the repository's root.
    pub(crate) fn records(&self) -> [String; 2] {
        let folder = self.path.rfind('/').map_or("", |slash| &self.path[..=slash]);
        [self.path.clone(), format!("{folder}decisions.md")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_baseline_stretches_every_limit() {
        let limits = Timeouts::default().scaled(Some(minutes(15)));
        assert_eq!(
            limits,
            TimeLimits { gate: minutes(60), shell: minutes(60), silence: minutes(65), cycle: minutes(360) }
        );
    }

    #[test]
    fn a_quick_baseline_still_leaves_room_for_a_long_build() {
        let limits = Timeouts::default().scaled(Some(Duration::from_secs(1)));
        assert_eq!(
            limits,
            TimeLimits { gate: minutes(30), shell: minutes(20), silence: minutes(25), cycle: minutes(120) }
        );
    }

    #[test]
    fn the_owners_limit_is_not_scaled() {
        let timeouts = Timeouts { gate: Some(minutes(1)), ..Timeouts::default() };
        assert_eq!(timeouts.scaled(Some(minutes(15))).gate, minutes(1));
    }
}
