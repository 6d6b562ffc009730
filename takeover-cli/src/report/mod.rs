//! The morning report: is it done, what needs me, what changed, how do we know, what did it cost.
//!
//! The facts are gathered once, as JSON. The terminal, Markdown and HTML are three templates over them.

mod changes;
mod charts;
mod history;

use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};
use takeover_core::text::{clipped, escaped, fenced, one_line};
use takeover_core::{Ending, Error, ItemStatus, Parked, Repository, Result, Run, RunState, State, Status};

use crate::render::summary::{self, Commands};
use crate::render::{briefing, counted, secrets, without_mentions};
use history::History;

/// GitHub refuses a pull request's text past 65,536 characters.
const LONGEST_MARKDOWN: usize = 60_000;

#[derive(Clone, Copy)]
pub enum Form {
    Terminal,
    Markdown,
    Html,
}

pub struct Report {
    /// What `--json` prints.
    pub facts: Value,
    /// What only the templates need.
    page: Value,
}

impl Report {
    pub async fn of(run: &Run, repository: &Repository) -> Result<Self> {
        let control = run.control();
        let (state, status) = control.look().await?;
        secrets::learn_of(&state.settings.project, &repository.root().join(&state.folder));
        let history = History::of(&control.records().await?)?;
        let commands = Commands::lasting(run);
        let is_merged = match state.verified_work() {
            Some(work) => repository.has_merged(work).await?,
            None => false,
        };
        let changes = changes::of(&state, repository).await;

        let mut facts = json!(status);
        facts["next"] = if is_merged && status.state == RunState::Done {
            String::new()
        } else {
            summary::next_step(&state, &status, &commands)
        }
        .into();
        facts["goal"] = json!(state.charter.goal);
        facts["merged"] = is_merged.into();
        facts["history"] = json!(history.cycles);
        facts["spent_by_role"] =
            history.by_role.iter().map(|(role, spend)| (role.to_string(), spend.usd.as_f64())).collect();
        let page = json!({
            "headline": headline(&state, &status),
            "criteria": state.charter.criteria,
            "is_plan": state.charter.plan.is_some(),
            "period": format!("{} to {}", state.started, status.last_seen),
            "questions": status.punchlist.iter().map(|parked| question(parked, &commands)).collect::<Vec<_>>(),
            "changes": changes.as_ref().ok(),
            "changes_error": changes.as_ref().err().map(ToString::to_string),
            "verifiers": state.verifiers.iter().map(|it| &it.name).collect::<Vec<_>>(),

            "sandbox": state.tier.to_string(),
            "baseline": history.baseline,
            "excuses": history.excuses,
            "decisions": state.decisions.iter().map(|it| json!({ "question": it.question.question, "answer": it.answer, "reason": it.reason })).collect::<Vec<_>>(),
            "orders": history.orders,
            "notices": history.notices,
            "spent": status.spend.to_string(),
            "ceilings": briefing::ceilings(&state.settings.ceilings),
            "roles": history.by_role.iter().map(|(role, spend)| json!({ "name": role.to_string(), "usd": spend.usd.as_f64(), "spent": spend.to_string() })).collect::<Vec<_>>(),
            "tests_chart": charts::tests(&history.tests),
            "spend_chart": charts::spend(&history.spend, state.settings.ceilings.usd.get()),
        });
        Ok(Self { facts: secrets::all_cleaned(facts), page: secrets::all_cleaned(page) })
    }

    /// For a pull request.
    pub fn title(&self) -> String {
        without_mentions(&one_line(self.facts["goal"].as_str().unwrap_or_default(), 70))
    }

    pub fn render(&self, form: Form) -> Result<String> {
        let mut templates = Environment::new();
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.add_filter("line", |text: &str, limit: usize| one_line(text, limit));
        templates.add_filter("usd", |usd: f64| takeover_core::Usd::from_f64(usd).unwrap_or_default().to_string());
        templates.add_filter("counted", counted);
        templates.add_filter("fenced", |text: &str| minijinja::Value::from_safe_string(fenced(text)));
        let (name, template) = match form {
            Form::Terminal => ("report.txt", include_str!("../../templates/report.txt")),
            Form::Html => ("report.html", include_str!("../../templates/report.html")),
            Form::Markdown => {
                templates.set_auto_escape_callback(|_| AutoEscape::Custom("markdown"));
                templates.set_formatter(|out, _, value| {
                    let text = value.to_string();
                    Ok(out.write_str(&if value.is_safe() { text } else { without_mentions(&escaped(&text)) })?)
                });
                ("report.md", include_str!("../../templates/report.md"))
            }
        };
        let context = minijinja::context! { run => self.facts, page => self.page, style => include_str!("../../templates/report.css") };
        let text = templates.render_named_str(name, template, context);
        let text =
            text.map_err(|error| Error::fault(format!("the report cannot be written: {error}"), "Use --json."))?;
        Ok(if let Form::Markdown = form { clipped(&text, LONGEST_MARKDOWN) } else { text })
    }
}

fn headline(state: &State, status: &Status) -> String {
    let done = status.items.iter().filter(|item| item.status == ItemStatus::Done).count();
    let progress = state.charter.plan.as_ref().map(|_| format!(" {done} of {} items are done.", status.items.len()));
    let verdict = match &status.ending {
        Some(Ending::Done) if status.verified_commit.is_none() => "There was nothing to do, and the gates pass.".into(),
        Some(Ending::Done) => "Done and verified.".into(),
        Some(Ending::Resting) => "The loop is between fires.".into(),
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
