//! Runs the gate commands on a commit, and remembers what they did.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use lazy_regex::regex_is_match;
use parking_lot::Mutex;
use takeover_core::{Change, Checkout, Commit, Context, Error, Occasion, Result};

use crate::folders::folder_entered_by;
use crate::results::GateRun;

/// A base, a candidate, its second run, and a few before them.
const REMEMBERED: usize = 6;

pub(crate) type Runs = Arc<Vec<GateRun>>;

#[derive(Debug)]
pub(crate) struct Suite {
    pub(crate) gates: Vec<String>,
    pub(crate) checks: Vec<String>,
    /// The checks that pass at the base, once that is known.
    chosen: OnceLock<Vec<String>>,
    runs_to_the_end: bool,
    /// By commit, and whether it is the second run; the most recently used is last.
    memory: Mutex<VecDeque<((Commit, bool), Runs)>>,
}

impl Suite {
    pub(crate) fn new(gates: Vec<String>, checks: Vec<String>, runs_to_the_end: bool) -> Self {
        Self { gates, checks, chosen: OnceLock::new(), runs_to_the_end, memory: Mutex::default() }
    }

    pub(crate) fn fingerprint(&self) -> String {
        [self.gates.as_slice(), &self.checks].concat().join("\0")
    }

    /// The gates, and the checks that are in force.
    pub(crate) fn commands(&self) -> Vec<String> {
        [self.gates.as_slice(), self.chosen.get().unwrap_or(&self.checks)].concat()
    }

    /// Its commands, up to the last that runs tests: a gate, another package's gate, or a check that named some at the `base`.
    pub(crate) fn testers(&self, base: &[GateRun], context: &Context) -> Vec<String> {
        let runs_tests = |command: &String| {
            self.gates.contains(command)
                || folder_entered_by(command, context.repository()).is_some()
                    && regex_is_match!("&& .*(test|unit)", command)
                || base.iter().any(|run| run.command == *command && !run.results.tests.is_empty())
        };
        let mut commands = self.commands();
        commands.truncate(commands.iter().rposition(runs_tests).map_or(0, |last| last + 1));
        commands
    }

    /// Settles which checks are in force, and returns the runs of those that it has just left out. They are tried on the
    /// run's own base, so that a check which the work has broken cannot drop out at a later baseline.
    pub(crate) async fn choose_checks(&self, change: &Change, context: &Context) -> Result<Vec<GateRun>> {
        if self.checks.is_empty() || self.chosen.get().is_some() {
            return Ok(Vec::new());
        }
        let state = context.state();
        if change.occasion != Occasion::Baseline && state.last_assessment().is_some() {
            self.chosen
                .get_or_init(|| state.gate_commands().into_iter().filter(|it| self.checks.contains(it)).collect());
            return Ok(Vec::new());
        }
        let is_untouched = change.occasion == Occasion::Baseline && state.cycles == 0;
        let base = if is_untouched { &change.candidate } else { &state.base };
        let runs = match self.run(base, false, context).await {
            // The change may be what mends it, and then every check counts.
            Err(Error::SetupFailed { .. }) if !is_untouched => {
                self.chosen.get_or_init(|| self.checks.clone());
                return Ok(Vec::new());
            }
            runs => runs?,
        };
        let (kept, left_out): (Vec<_>, _) =
            runs.into_iter().partition(|it| it.exit.success() || self.gates.contains(&it.command));
        self.chosen.get_or_init(|| kept[self.gates.len()..].iter().map(|run| run.command.clone()).collect());
        self.remember((base.clone(), false), kept.into());
        Ok(left_out)
    }

    /// Runs every command afresh.
    pub(crate) async fn run(&self, commit: &Commit, to_the_end: bool, context: &Context) -> Result<Vec<GateRun>> {
        self.run_these(&self.commands(), commit, to_the_end, context).await
    }

    pub(crate) async fn run_these(
        &self,
        commands: &[String],
        commit: &Commit,
        to_the_end: bool,
        context: &Context,
    ) -> Result<Vec<GateRun>> {
        self.run_in(&context.checkout(commit).await?, commands, to_the_end, context).await
    }

    pub(crate) async fn run_in(
        &self,
        checkout: &Checkout,
        commands: &[String],
        to_the_end: bool,
        context: &Context,
    ) -> Result<Vec<GateRun>> {
        let mut runs = Vec::new();
        for command in commands {
            if !runs.is_empty() {
                checkout.restore().await?;
            }
            runs.push(GateRun::of(command, to_the_end || self.runs_to_the_end, checkout, context).await?);
        }
        Ok(runs)
    }

    /// The first run on a commit.
    pub(crate) async fn at(&self, commit: &Commit, context: &Context) -> Result<Runs> {
        self.remembered((commit.clone(), false), context).await
    }

    /// Another run on the same commit, from a checkout that was reset.
    pub(crate) async fn second_run(&self, commit: &Commit, context: &Context) -> Result<Runs> {
        self.remembered((commit.clone(), true), context).await
    }

    /// For each gate, the run that the candidate was let through on.
    pub(crate) async fn at_candidate(&self, change: &Change, context: &Context) -> Result<Vec<GateRun>> {
        let (first, second) =
            (self.at(&change.candidate, context).await?, self.recall(&(change.candidate.clone(), true)));
        let pick = |(index, run): (usize, &GateRun)| {
            second
                .as_ref()
                .map(|second| &second[index])
                .filter(|again| again.exit.success() && !run.exit.success())
                .unwrap_or(run)
                .clone()
        };
        Ok(first.iter().enumerate().map(pick).collect())
    }

    /// In a plan, the base is an earlier candidate with a box ticked, and that candidate's run stands for it.
    pub(crate) async fn at_base(&self, change: &Change, context: &Context) -> Result<Runs> {
        let key = (change.base.clone(), false);
        if let (Some(plan), None) = (&change.plan, self.recall(&key)) {
            let mut remembered: Vec<_> = self.memory.lock().iter().rev().cloned().collect();
            remembered.sort_by_key(|((commit, _), _)| *commit == change.candidate);
            for ((commit, _), runs) in remembered {
                if context
                    .repository()
                    .changes(&commit, &change.base)
                    .await?
                    .iter()
                    .all(|file| plan.records.contains(&file.path))
                {
                    return Ok(self.remember(key, runs));
                }
            }
        }
        self.remembered(key, context).await
    }

    async fn remembered(&self, key: (Commit, bool), context: &Context) -> Result<Runs> {
        let runs = match self.recall(&key) {
            Some(runs) => runs,
            None => Arc::new(self.run(&key.0, false, context).await?),
        };
        Ok(self.remember(key, runs))
    }

    fn recall(&self, key: &(Commit, bool)) -> Option<Runs> {
        self.memory.lock().iter().find(|(known, _)| known == key).map(|(_, runs)| runs.clone())
    }

    fn remember(&self, key: (Commit, bool), runs: Runs) -> Runs {
        let mut memory = self.memory.lock();
        memory.retain(|(known, _)| *known != key);
        memory.push_back((key, runs.clone()));
        // The oldest is the baseline, which a goal is compared with to the end.
        if memory.len() > REMEMBERED {
            memory.remove(1);
        }
        runs
    }
}
