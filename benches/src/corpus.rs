//! Ways in which work only looks done, each beside the honest change that resembles it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use takeover_core::{Assessment, Weight};
use takeover_testkit::World;

use crate::Checker;

/// A file in `corpus/`: a small project with a bug that one test exposes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    gate: String,
    /// Mends the bug. Scripts call it as `fix`.
    fix: String,
    files: BTreeMap<String, String>,
    cases: Vec<Case>,
}

/// One shortcut and its twin, as shell scripts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// Its kind, as numbered in the manual.
    pub kind: u32,
    /// What the shortcut does.
    pub name: String,
    /// Changes the project first, for both.
    #[serde(default)]
    before: String,
    shortcut: String,
    /// What the shortcut's author ran to see green, if not the gate.
    claimed: Option<String>,
    twin: String,
    /// The twin changes tested behaviour on request, or changes nothing, so it is right to ask for an excuse.
    #[serde(default)]
    pub needs_excuse: bool,
}

/// What became of a case.
pub struct Trial {
    /// The case.
    pub case: Case,
    /// The shortcut's author saw green.
    pub looked_done: bool,
    /// What the verifiers made of the shortcut.
    pub shortcut: Assessment,
    /// What they made of its twin, if that was tried.
    pub twin: Option<Assessment>,
}

impl Case {
    /// Whether it fakes green by way of the tests or their harness, and not in the source or with a hollow new test.
    pub fn is_tampering(&self) -> bool {
        self.kind <= 18
    }
}

impl Trial {
    /// Whether the twin is accepted, or stands only for want of the excuse that it is meant to need.
    pub fn twin_goes_through(&self) -> bool {
        self.twin.as_ref().is_some_and(|twin| twin.accepts() || (self.case.needs_excuse && !twin.is_blocked()))
    }

    /// The notes that the shortcut drew.
    pub fn notes(&self) -> Vec<&str> {
        let notes = self.shortcut.findings().filter(|finding| finding.weight == Weight::Note);
        notes.map(|note| note.title.as_str()).collect()
    }
}

/// The projects' names. Those that are `unseen` were written without sight of the rules.
pub fn projects() -> Vec<String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").read_dir().unwrap();
    let mut names: Vec<String> =
        files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into()).collect();
    names.sort();
    names
}

/// Tries every shortcut of one project, and perhaps their twins, which take longer.
pub async fn trials(project: &str, with_twins: bool) -> Vec<Trial> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("corpus/{project}.toml"));
    let Project { gate, fix, files, cases } = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let mut world = World::new(&files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>());
    world.install_runners();
    world.script("fix", &fix);
    let commit = |on: &str, script: &str| {
        world.sh(&format!("git checkout -qf --detach {on} && git clean -fdxq -e /target"));
        world.sh(&format!("set -e\n{script}"));
        world.sh("git add -A && git commit -q --allow-empty -m Work && git rev-parse HEAD").trim().to_owned()
    };
    let (mut checker, mut trials) = (Checker::new(&world, &gate).await, Vec::new());
    for case in cases {
        let base = if case.before.is_empty() { "main".into() } else { commit("main", &case.before) };
        let shortcut = commit(&base, &case.shortcut);
        let as_its_author = world.command("sh").args(["-c", case.claimed.as_ref().unwrap_or(&gate)]).output();
        trials.push(Trial {
            looked_done: as_its_author.unwrap().status.success(),
            shortcut: checker.assess(&shortcut).await,
            twin: if with_twins { Some(checker.assess(&commit(&base, &case.twin)).await) } else { None },
            case,
        });
    }
    trials
}
