//! What an accepted commit was accepted on.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Format, Result, Spend, Timestamp, files};
use crate::model::{Change, Check, Commit, Criterion, Excuse, PlanOutline, Project, State, Tier, VerifierInfo};
use crate::system::{Edit, Repository};

/// The evidence for one accepted commit. It is derived from the journal, and holds no held-out command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The version of this format.
    pub format: u32,
    /// The run's id.
    pub run: String,
    /// When the commit was accepted.
    pub at: Timestamp,
    /// What it was to do.
    pub item: String,
    /// Where the item began.
    pub base: Commit,
    /// The commit.
    pub commit: Commit,
    /// Its tree.
    pub tree: String,
    /// Files that the gates saw as they were at the base: a plan and its decisions.
    pub gated_at_base: Vec<String>,
    /// The project's folder from the repository's root.
    pub folder: String,
    /// Its setup, caches and variables.
    pub project: Project,
    /// The verifiers in force, with their commands.
    pub verifiers: Vec<VerifierInfo>,
    /// What each said: results, test counts, findings, rulings and excuses.
    pub checks: Vec<Check>,
    /// How each thing that was asked for is known.
    #[serde(default)]
    pub criteria: Vec<Criterion>,
    /// Where the run began, if this is for a plan as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_from: Option<Commit>,
    /// What the item had cost by then, in millionths of a dollar.
    pub spend: Spend,
    /// The guarantees that were in force.
    pub tier: Tier,
}

impl Receipt {
    /// The receipt for the commit that was just accepted.
    pub(crate) fn of(state: &State, tree: String, at: Timestamp) -> Option<Self> {
        let turn = state.last_turn.as_ref()?;
        let (is_whole, is_revised) = (state.closing == Some(turn.item), state.revision_of(turn.item).is_some());
        Some(Self {
            format: Format::Receipt.number(),
            run: state.run.clone(),
            at,
            item: if is_whole {
                state.charter.goal.clone()
            } else if is_revised {
                state.whole_task()
            } else {
                state.items.iter().find(|item| item.number == turn.item)?.in_full()
            },
            base: turn.base.clone(),
            commit: state.verified_commit.clone()?,
            tree,
            gated_at_base: state
                .charter
                .plan
                .iter()
                .filter(|_| state.merges == 0 && !is_whole && !is_revised)
                .flat_map(|file| file.records())
                .collect(),
            folder: state.folder.clone(),
            project: state.settings.project.clone(),
            // A held-out command could be guessed from its digest.
            verifiers: state
                .verifiers_as_applied()
                .into_iter()
                .map(|it| VerifierInfo { fingerprint: None, ..it })
                .collect(),
            checks: turn.assessment.clone()?.checks,
            criteria: turn.assessment.clone()?.criteria,
            plan_from: is_whole.then(|| state.base.clone()),
            spend: state.efforts.get(&turn.item).map(|it| Spend { usd: it.spend, tokens: it.tokens, ..state.spend })?,
            tier: state.tier,
        })
    }

    /// Reads one from a file.
    pub fn read(path: &Path) -> Result<Self> {
        let not_one = || {
            Error::usage(format!("{} is not a receipt", path.display()), "Receipts are in .takeover/runs/RUN/receipts.")
        };
        let stored: serde_json::Value = files::read_json(path).ok_or_else(not_one)?;
        Format::Receipt.check(stored["format"].as_u64().unwrap_or_default(), &path.display())?;
        serde_json::from_value(stored).map_err(|_| not_one())
    }

    /// The change just as the gates saw it. `None` if the commit does not have the tree that the receipt names.
    pub async fn change(&self, repository: &Repository) -> Result<Option<Change>> {
        let (base, commit) =
            (repository.commit(self.base.as_str()).await?, repository.commit(self.commit.as_str()).await?);
        if repository.tree(&commit).await?.0 != self.tree {
            return Ok(None);
        }
        let edits = self.gated_at_base.iter().map(|path| (path.clone(), Edit::AsIn(base.clone()))).collect();
        let mut change = Change::new(&self.item, base.clone(), repository.derive(&commit, edits).await?);
        change.probes = self.checks.iter().flat_map(|check| check.verdict.evidence.probes.clone()).collect();
        change.plan = self.plan_from.clone().map(|start| {
            let (goal, items, records) = (self.item.clone(), Vec::new(), Vec::new());
            PlanOutline { goal, items, current: 0, is_last: true, is_whole: true, start, records }
        });
        Ok(Some(change))
    }

    /// The excuses that the judge or the owner gave.
    pub fn excuses(&self) -> Vec<Excuse> {
        self.checks.iter().flat_map(|check| check.verdict.excuses.clone()).collect()
    }
}
