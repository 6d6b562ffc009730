//! The morning report: is it done, what needs me, what changed, how do we know, what did it cost.
//!
//! The facts are gathered once. JSON, the terminal, Markdown and HTML are four forms of them.

mod changes;
mod charts;
pub(crate) mod commands;
mod excerpt;
mod history;
mod syntax;
pub(crate) mod templates;
pub mod wording;

use std::collections::BTreeMap;

pub use changes::{Changes, File};
pub use commands::Commands;
use excerpt::Excerpt;
use history::History;
pub use history::{Cycle, CycleKind, Found};
use minijinja::context;
use serde_json::{Value, json};
use takeover_core::text::clipped;
use takeover_core::{
    Ending, ItemStatus, Parked, Refusal, Result, Role, Run, RunState, Secrets, Spend, Standing, State, Status,
};

/// GitHub refuses a pull request's text past 65,536 characters.
const LONGEST_MARKDOWN: usize = 60_000;
/// Of a diff, in a page that can fetch no more.
const MOST_LINES: usize = 8000;
const LINES_PER_FILE: usize = 500;

/// What a report can be written as.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Form {
    /// Plain text.
    Terminal,
    /// All of it, in Markdown.
    Markdown,
    /// What the worker says that it did, in Markdown.
    Account,
    /// How that is known and what it cost, in Markdown.
    Proof,
    /// One self-contained page.
    Html,
}

/// The facts of one run. Its fields hold text as it was recorded, and what its methods write has secrets masked.
#[non_exhaustive]
pub struct Report {
    /// Where the run stands, with its items, questions and spend.
    pub status: Status,
    /// What it is for.
    pub goal: String,
    /// The command that comes next, if any.
    pub next: String,
    /// Its verified work is in the owner's branch.
    pub merged: bool,
    /// How that work stands there, if it has any and git could tell.
    pub standing: Option<Standing>,
    /// What it changed, with the verified part apart from the rest, unless git could not tell.
    pub changes: Result<Vec<Changes>>,
    /// What was claimed and found in each cycle.
    pub history: Vec<Cycle>,
    /// What each role spent.
    pub spent_by_role: BTreeMap<Role, Spend>,
    /// The hosts that were asked for and refused.
    pub refusals: Vec<Refusal>,
    /// What only the templates need.
    page: Value,
    secrets: Secrets,
}

impl Report {
    /// Gathers them, whether or not the run has ended.
    pub async fn of(run: &Run) -> Result<Self> {
        let (control, repository, secrets) =
            (run.control(), run.repository(), run.repository().host().secrets().clone());
        let (state, status) = control.look().await?;
        secrets.add_project(&Default::default(), repository.root());

        let history = History::of(&control.records().await?)?;
        let commands = Commands::lasting(run);
        let standing = repository.standing(&state).await.ok().flatten();
        let merged = standing.is_some_and(Standing::is_kept);
        let changes = changes::of(&state, &history.cycles, repository).await;

        let next = commands.next_step(&state, &status, standing);
        let page = json!({
            "headline": headline(&state, &status, run),
            "criteria": status.criteria.iter().map(|it| json!({ "text": it.text, "proof": it.proof, "how": wording::proof(it) })).collect::<Vec<_>>(),
            "left_behind": history.left_behind,
            "left_out": run.left_out().map(|it| it.display().to_string()),
            "is_plan": state.charter.plan.is_some(),
            "is_finished": state.is_finished(),
            "kind": state.kind,
            "raised": commands::raised(&state).into_iter().collect::<BTreeMap<_, _>>(),
            "period": format!("{} to {}", state.started, status.last_seen),
            "questions": status.punchlist.iter().map(|parked| question(parked, &commands)).collect::<Vec<_>>(),
            "changes": changes.as_ref().ok(),
            "changes_error": changes.as_ref().err().map(ToString::to_string),
            "verifiers": state.verifiers.iter().map(|it| &it.name).collect::<Vec<_>>(),
            "sandbox": state.tier.to_string(),
            "baseline": history.baseline,
            "excuses": history.excuses,
            "notes": history.notes,
            "accounts": history.accounts,
            "denials": history.denials,
            "delivery": wording::delivery(&status, standing),
            "decisions": state.decisions.iter().map(|it| json!({ "question": it.question.question, "answer": it.answer, "reason": it.reason })).collect::<Vec<_>>(),
            "orders": history.orders,
            "revisions": Vec::from_iter(state.ordered_revisions()),
            "notices": history.notices,
            "refusals": state.refusals.iter().map(Refusal::to_string).collect::<Vec<_>>(),
            "spent": status.spend.to_string(),
            "ceilings": wording::ceilings(&state.settings.ceilings),
            "roles": history.by_role.iter().map(|(role, spend)| json!({ "name": role.to_string(), "usd": spend.usd.as_f64(), "spent": spend.to_string() })).collect::<Vec<_>>(),
            "tests_chart": charts::tests(&history.tests),
            "spend_chart": charts::spend(&history.spend, state.settings.ceilings.usd.get()),
        });
        let History { cycles: history, by_role: spent_by_role, .. } = history;
        let (goal, refusals) = (state.charter.goal, state.refusals);
        Ok(Self { status, goal, next, merged, standing, changes, history, spent_by_role, refusals, page, secrets })
    }

    /// What `takeover report --json` prints.
    pub fn json(&self) -> Value {
        let mut json = json!(self.status);
        (json["next"], json["goal"]) = (json!(self.next), json!(self.goal));
        (json["merged"], json["history"]) = (json!(self.merged), json!(self.history));
        json["standing"] = json!(self.standing);
        json["left_behind"] = self.page["left_behind"].clone();
        json["refused_hosts"] = json!(self.refusals);
        json["spent_by_role"] =
            self.spent_by_role.iter().map(|(role, spend)| (role.to_string(), spend.usd.as_f64())).collect();
        self.secrets.mask_json(json)
    }

    /// Writes it for people.
    pub fn render(&self, form: Form) -> Result<String> {
        let parts = context! { account => !matches!(form, Form::Proof), proof => !matches!(form, Form::Account), ..self.context() };
        match form {
            Form::Terminal => templates::render("report.txt", parts),
            Form::Html => templates::render("report.html", context! { excerpts => self.excerpts(MOST_LINES), ..parts }),
            Form::Markdown => templates::render("report.md", parts).map(|text| clipped(&text, LONGEST_MARKDOWN)),
            Form::Account | Form::Proof => templates::render("report.md", parts),
        }
    }

    /// What every template is given.
    pub(crate) fn context(&self) -> minijinja::Value {
        context! { run => self.json(), page => self.secrets.mask_json(self.page.clone()) }
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        self.changes.iter().flatten().flat_map(|part| &part.files)
    }

    /// The start of each file's diff, by its id, while there is `room` for lines. Files with findings come first.
    pub(crate) fn excerpts(&self, mut room: usize) -> BTreeMap<&str, Excerpt> {
        let (marked, others): (Vec<_>, Vec<_>) = self.files().partition(|file| !file.findings.is_empty());
        let start = |file| {
            let excerpt = Excerpt::of(file, 0, room.min(LINES_PER_FILE));
            room -= excerpt.rows.len();
            (file.id.as_str(), excerpt)
        };
        marked.into_iter().chain(others).map(start).collect()
    }

    /// The file with this id, and `most` lines of its diff.
    #[cfg(feature = "web")]
    pub(crate) fn excerpt(&self, id: &str, from: usize, most: usize) -> Option<minijinja::Value> {
        let file = self.files().find(|file| file.id == id)?;
        Some(context! { file => self.secrets.mask_json(json!(file)), excerpt => Excerpt::of(file, from, most) })
    }
}

fn headline(state: &State, status: &Status, run: &Run) -> String {
    let items = || status.items.iter().filter(|item| state.revision_of(item.number).is_none());
    let done = items().filter(|item| item.status == ItemStatus::Done).count();
    let progress = state.charter.plan.as_ref().map(|_| format!(" {done} of {} items are done.", items().count()));
    let verdict =
        match &status.ending.clone().filter(|_| !state.is_finished()).or(state.is_finished().then_some(Ending::Done)) {
            Some(Ending::Done) if status.verified_commit.is_none() => {
                "There was nothing to do, and the gates pass.".into()
            }
            Some(Ending::Done) if status.reviewed_only => "Done, and reviewed only: there is no gate.".into(),
            Some(Ending::Done) => "Done and verified.".into(),
            Some(Ending::Resting) => {
                let stands = wording::inactive_loop(status, run).unwrap_or_else(|| status.state.to_string());
                format!("The loop is {}.", stands.trim_end_matches('.'))
            }
            Some(ending) => format!("Not done: {ending}."),
            None if status.state == RunState::Running => "Not done yet: it is running.".into(),
            None => "Not done: the supervisor was interrupted.".into(),
        };
    format!("{verdict}{}", progress.unwrap_or_default())
}

fn question(parked: &Parked, commands: &Commands) -> Value {
    let mut question = json!(parked);
    question["command"] = commands.answer(parked).into();
    question["excuse_command"] = json!(commands.excuse(parked));
    question
}
