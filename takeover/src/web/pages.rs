//! What each page is given to show.

use std::collections::BTreeMap;
use std::path::Path;

use axum::http::StatusCode;
use minijinja::context;
use serde_json::{Value, json};
use takeover_core::fleet::{Fleet, MemberState};
use takeover_core::inbox::{self, Entry, Kind, Stage};
use takeover_core::loops::{Loop, LoopState, Loops};
use takeover_core::text::digest;
use takeover_core::{Control, Error, Fact, Result, Run, RunState, Standing, State, Usd};

use super::subject::Subject;
use super::{Site, key_of};
use crate::report::{Report, commands::raised as raised_for, templates, wording};

/// Of each stage, until all are asked for.
const ENTRIES_SHOWN: usize = 30;
/// Of a diff, until more are asked for.
const LINES_SHOWN: usize = 1000;
const BRIEFLY: &str = "%-d %b %H:%M";

pub(super) struct Page {
    pub(super) status: StatusCode,
    pub(super) html: String,
    /// It changes when the page would.
    pub(super) version: String,
}

/// What can be told of a run without gathering its report.
pub(super) struct Pulse {
    pub(super) version: String,
    pub(super) now: Value,
}

impl Site {
    pub(super) fn masked(&self, facts: Value) -> Value {
        self.takeover.host().secrets().mask_json(facts)
    }

    fn page(&self, template: &str, facts: Value) -> Result<Page> {
        let (version, facts) = (digest(facts.to_string()), minijinja::Value::from_serialize(self.masked(facts)));
        let html = templates::render(template, context! { served => context! { version }, ..facts })?;
        Ok(Page { status: StatusCode::OK, html, version })
    }

    pub(super) fn problem(&self, error: &Error, status: StatusCode) -> Page {
        let page = self.page("web/problem.html", json!({ "problem": error.to_string(), "remedy": error.remedy() }));
        let (html, version) = page.map(|it| (it.html, it.version)).unwrap_or_default();
        Page { status, html, version }
    }

    pub(super) async fn inbox(&self, shows_all: bool) -> Result<Page> {
        let (entries, queue) = (self.takeover.inbox().await?, self.takeover.queue());
        let line = |it: &Entry| {
            let mut line = json!(it);
            (line["href"], line["when"]) =
                (format!("/runs/{}/{}", key_of(&it.project), it.run).into(), it.at.local(BRIEFLY).into());
            line["name"] = name_of(&it.project).into();
            line
        };
        let section = |all: &[Entry]| {
            let most = if shows_all {
                usize::MAX
            } else if all[0].stage < Stage::Merged {
                ENTRIES_SHOWN
            } else {
                ENTRIES_SHOWN / 3
            };
            let lines: Vec<_> = all.iter().take(most).map(line).collect();
            json!({ "stage": all[0].stage, "name": all[0].stage.to_string(), "count": all.len(), "lines": lines })
        };
        let (tasks, is_worked) = (queue.all()?, queue.is_worked());
        let shift = queue.shift()?.filter(|shift| is_worked || shift.is_unfinished()).map(|shift| {
            let spent = inbox::spent_in(&shift, &tasks, &entries).as_f64();
            json!({ "spent_usd": spent, "max_usd": shift.usd.get().map(Usd::as_f64), "ending": shift.ending.map(|it| it.to_string()) })
        });
        let waiting =
            entries.iter().filter(|it| it.kind == Kind::Task && it.next.starts_with("takeover queue run")).count();
        let sections: Vec<_> = entries.chunk_by(|one, other| one.stage == other.stage).map(section).collect();
        self.page(
            "web/inbox.html",
            json!({ "sections": sections, "queue": { "is_worked": is_worked, "waiting": waiting, "shift": shift } }),
        )
    }

    pub(super) fn task_form(&self) -> Result<Page> {
        let mut projects: Vec<_> = self.projects().into_iter().filter(|(_, folder)| folder.exists()).collect();
        projects.sort_by_key(|(_, folder)| (!self.folders.contains(folder), folder.clone()));
        let projects = projects.iter().map(|(key, folder)| json!({ "key": key, "name": name_of(folder), "within": folder.parent().map(Path::to_string_lossy) }));
        self.page("web/add.html", json!({ "projects": projects.collect::<Vec<_>>() }))
    }

    pub(super) async fn subject(&self, subject: &Subject) -> Result<Page> {
        let place = json!({ "id": subject.id, "name": name_of(&subject.folder) });
        let terms = |settings| Fact::new("Ceilings", wording::ceilings(settings));
        match (&subject.run, &subject.fleet, &subject.task, &subject.standing_loop) {
            (Some((run, control)), ..) => self.run(subject, run, control, place).await,
            (_, Some(fleet), ..) => {
                let (status, usd) = (fleet.status().await?, fleet.spec()?.budget.usd.map(Usd::as_f64));
                let mut raised = BTreeMap::new();
                for member in status.members.iter().filter(|it| it.state == MemberState::Run(RunState::Braked)) {
                    let own = raised_for(&fleet.run_of(&member.name)?.control().state().await?);
                    raised.extend(own.into_iter().filter(|(flag, _)| *flag == "max-cycles"));
                }
                let spent = status.spend.usd.as_f64();
                raised.extend(usd.filter(|usd| spent >= *usd).map(|usd| ("max-usd", (usd + spent).ceil().to_string())));
                let stage = self.takeover.inbox().await?.into_iter().find(|it| it.run == subject.id).map(|it| it.stage);
                self.page(
                    "web/fleet.html",
                    json!({ "place": place, "fleet": status, "max_usd": usd, "stage": stage, "raised": raised }),
                )
            }
            (_, _, Some(task), _) => {
                let facts = [
                    Fact::new("Held up", task.fault.clone().unwrap_or_default()),
                    Fact::new("Criteria", task.charter.criteria.join("\n")),
                    Fact::new("Starts from", &task.branch),
                    Fact::new("After", task.after.join(", ")),
                    terms(&task.settings.ceilings),
                ];
                let goal = Some(task.charter.goal.clone()).filter(|goal| !goal.is_empty()).unwrap_or(task.title());
                self.page("web/waiting.html", json!({ "place": place, "goal": goal, "facts": facts }))
            }
            (.., standing_loop) => {
                let it = standing_loop.as_ref().ok_or(Error::Stopped)?;
                let facts = [Fact::new("Fires", &it.cadence)]
                    .into_iter()
                    .chain(it.settings.iter().map(|it| terms(&it.ceilings)));
                let facts: Vec<_> = facts.collect();
                self.page(
                    "web/waiting.html",
                    json!({ "place": place, "goal": it.prompt, "facts": facts, "repeats": of_loop(it) }),
                )
            }
        }
    }

    async fn run(&self, subject: &Subject, run: &Run, control: &Control, place: Value) -> Result<Page> {
        // It is taken first, so that a change during the reading shows next time.
        let Pulse { version, now } = self.pulse(subject, run, control).await?;
        let (report, state) = (Report::of(run).await?, control.state().await?);
        let facts = json!({
            "place": place,
            "conflicts_with": conflicting_branch(run, &state, report.standing).await,
            "began": state.started, "when": report.status.last_seen.local(BRIEFLY),
            "repeats": subject.standing_loop.as_ref().map(of_loop),
            "fleet": Fleet::of(run).as_ref().map(Fleet::id),
            "awaits_the_queue": subject.task.is_some() && state.awaits_its_driver(),
        });
        let facts = minijinja::Value::from_serialize(self.masked(facts));
        let own = context! { served => context! { version }, now, excerpts => report.excerpts(LINES_SHOWN), ..facts };
        let html = templates::render("report.html", minijinja::value::merge_maps([own, report.context()]))?;
        Ok(Page { status: StatusCode::OK, html, version })
    }

    pub(super) async fn pulse(&self, subject: &Subject, run: &Run, control: &Control) -> Result<Pulse> {
        if !run.folder().exists() {
            return Err(Error::Stopped);
        }
        let (state, status) = control.look().await?;
        // Where its work stands changes with the owner's branch.
        let head = match state.verified_work() {
            Some(_) => run.repository().commit("HEAD").await.ok(),
            None => None,
        };
        let loops = Loops::of(self.takeover.host().clone());
        let repeats = subject.standing_loop.as_ref().and_then(|it| loops.get(&it.name).ok()).map(|it| of_loop(&it));
        let call = state.in_flight.as_ref().filter(|_| status.state == RunState::Running);
        let ceilings = &state.settings.ceilings;
        let doing = match state.is_finished() && state.following.is_some() {
            true => Some("following its pull request".into()),
            false => status.doing.or(call.map(|call| format!("{}: starting", call.role))),
        };
        let now = json!({
            "is_running": status.state == RunState::Running,
            "doing": doing,
            "waiting": status.waiting.map(|wait| format!("until {}: {}", wait.until, wait.reason)),
            "spent_usd": status.spend.usd.as_f64(),
            "is_unpriced": status.spend.unpriced,
            "max_usd": ceilings.usd.get().map(Usd::as_f64),
            "cycle": call.map_or(status.cycles, |call| call.cycle),
            "max_cycles": ceilings.cycles.get(),
        });
        Ok(Pulse {
            version: digest(json!([state.records, status.state, head, repeats]).to_string()),
            now: self.masked(now),
        })
    }
}

/// The branch that is checked out, which is where Accept would put the work, if the two do not go together.
async fn conflicting_branch(run: &Run, state: &State, standing: Option<Standing>) -> Option<String> {
    let branch = run.repository().current_branch().await.ok()?;
    let conflicts = match standing? {
        standing if branch == state.began_on => standing == Standing::Conflicting,
        Standing::Unmerged | Standing::Conflicting => run.repository().conflicts_with_head(state).await.ok()?,
        _ => false,
    };
    conflicts.then(|| branch.unwrap_or("HEAD".into()))
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into()
}

fn of_loop(it: &Loop) -> Value {
    let (is_active, is_over) = (it.state == LoopState::Active, matches!(it.state, LoopState::Stopped(_)));
    let next = it.next_fire.filter(|_| is_active).map(|at| at.local(BRIEFLY));
    json!({ "name": it.name, "state": it.state.to_string(), "reason": it.state.reason(), "is_active": is_active, "is_over": is_over, "next": next })
}
