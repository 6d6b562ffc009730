//! What the owner is shown, and must agree to, before anything spends or cannot be undone.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use takeover_core::text::{clipped, counted, digest};
use takeover_core::{Error, Fact, Landing, Limit, Result, Settings, Standing, inbox};

use super::Site;
use super::acts::{Act, NewTask, Raise, Unsent};
use super::subject::Subject;
use crate::recipe::Recipe;
use crate::report::wording;

const PULL_REQUEST: &str = "Pull request";

#[derive(Serialize)]
pub(super) struct Terms {
    question: &'static str,
    /// What the button says.
    assent: &'static str,
    facts: Vec<Fact>,
}

impl Terms {
    /// An agreement names this, and so lapses if the terms change before it arrives.
    pub(super) fn digest(&self) -> String {
        digest(json!(self).to_string())
    }

    /// `None` for an act that needs no asking. Without a subject, it is done to the queue.
    pub(super) async fn of(act: &Act, subject: Option<&Subject>, unsent: Unsent, site: &Site) -> Result<Option<Self>> {
        let (question, assent, mut facts) = match (act, subject) {
            (Act::Retry { number }, Some(_)) if unsent.texts > 0 => {
                ("Reopen it without what you have typed?", "Reopen it", vec![Fact::new("Item", number)])
            }
            (Act::Answer { .. } | Act::Steer { .. } | Act::Retry { .. } | Act::Pause | Act::Stop, _) => {
                return Ok(None);
            }
            (Act::Add(task), None) => ("Add this task to the queue?", "Add it", adding(task, site).await?),
            (Act::Remove { task }, None) => {
                let task = site.takeover.queue().get(task)?;
                (
                    "Take this task off the queue?",
                    "Remove it",
                    vec![Fact::new("Task", format!("{}: {}", task.id, task.title()))],
                )
            }
            (Act::Resume(raise), None) => ("Work the queue?", "Start spending", of_queue(raise, site).await?),
            (Act::Resume(raise), Some(it)) => ("Carry on?", "Start spending", spending(it, &raise.recipe()).await?),
            (Act::Revise { text, .. }, _) if text.trim().is_empty() => {
                return Err(Error::usage("there is nothing to send", "Say what should change, or comment on a line."));
            }
            (Act::Revise { text, .. }, _) if text.len() > 64 << 10 => {
                return Err(Error::usage(
                    "that is more than 64 KB",
                    "Put the detail in a committed file, and name that.",
                ));
            }
            (Act::Revise { text, raise }, Some(it)) => {
                let asked = vec![Fact::new("You ask", clipped(text, 4000))];
                ("Reopen this run?", "Start spending", [spending(it, &raise.recipe()).await?, asked].concat())
            }
            (Act::MergeIn { branch }, Some(it)) => {
                let asked = vec![Fact::new("Merged in", branch)];
                (
                    "Have the worker resolve the conflict?",
                    "Start spending",
                    [asked, spending(it, &Recipe::default()).await?].concat(),
                )
            }
            (Act::Follow, Some(it)) => {
                let does = vec![Fact::new(
                    "It will",
                    "work on failed checks and reviews, and push what is verified. It never merges.",
                )];
                let mut terms = spending(it, &Recipe::default()).await?;
                terms.retain(|fact| fact.name != PULL_REQUEST);
                ("Follow the pull request?", "Start spending", [does, terms].concat())
            }
            (Act::Excuse { number, text }, Some(it)) => {
                ("Let this finding pass?", "Excuse it", excusing(it, *number, text).await?)
            }
            (Act::Accept, Some(it)) => ("Merge this work into your branch?", "Merge it", delivering(it, false).await?),
            (Act::Offer, Some(it)) => ("Open a pull request?", "Push and open it", delivering(it, true).await?),
            (Act::Discard, Some(it)) => ("Discard this for good?", "Discard it", discarding(it).await),
            _ => return Err(Error::usage("that cannot be done here", "Reload the page.")),
        };
        let comments = if matches!(act, Act::Revise { .. }) { 0 } else { unsent.comments };
        let left = [
            (comments > 0).then(|| format!("{} on its lines", counted(comments, "comment"))),
            (unsent.texts > 0).then(|| format!("what you have typed in {}", counted(unsent.texts, "field"))),
        ];
        facts.insert(0, Fact::new("Not sent", Vec::from_iter(left.into_iter().flatten()).join(", and ")));
        facts.retain(|fact| !fact.value.is_empty());
        Ok(Some(Self { question, assent, facts }))
    }
}

fn in_dollars(usd: Option<takeover_core::Usd>) -> String {
    usd.map_or("NO LIMIT on money".into(), |usd| usd.to_string())
}

async fn adding(task: &NewTask, site: &Site) -> Result<Vec<Fact>> {
    let folder = site.folder(&task.project)?;
    Ok([vec![Fact::new("Repository", folder.display())], site.controls.terms_of(task, folder).await?].concat())
}

async fn of_queue(raise: &Raise, site: &Site) -> Result<Vec<Fact>> {
    let (queue, given) = (site.takeover.queue(), raise.recipe());
    let usd = given
        .max_usd
        .ok_or_else(|| Error::usage("the queue needs a ceiling", "Say how much all tasks may spend together."))?;
    let (tasks, entries) = (queue.all()?, site.takeover.inbox().await?);
    let open = inbox::open_tasks(&tasks, &entries);
    let listed = open.iter().take(20).map(|task| format!("\n{}: {}", task.id, task.title()));
    let earlier = inbox::carried_over(&queue, usd.value.get(), &entries)?;
    Ok(vec![
        Fact::new("Together", in_dollars(usd.value.get())),
        Fact::new(
            "Of that",
            earlier.map(|spent| format!("{spent} is spent, as the last time was cut short")).unwrap_or_default(),
        ),
        Fact::new("Until", given.until.and_then(|it| it.value.get()).map(|it| it.to_string()).unwrap_or_default()),
        Fact::new(
            "Tasks",
            format!("{}, one at a time{}", counted(open.len() as u32, "task"), listed.collect::<String>()),
        ),
    ])
}

async fn spending(subject: &Subject, changes: &Recipe) -> Result<Vec<Fact>> {
    let under = |settings: &Settings| {
        let amended = changes.amend(settings)?;
        let payer = json!(Recipe::of(&amended)?.pay).as_str().unwrap_or_default().to_owned();
        Ok::<_, Error>([
            Fact::new("In all, at most", wording::ceilings(&amended.ceilings)),
            Fact::new("Paid by", payer),
        ])
    };
    if let Some(fleet) = &subject.fleet {
        let usd = changes.max_usd.as_ref().map_or(fleet.spec()?.budget.usd, |usd| Limit::get(usd.value));
        let own: BTreeSet<_> = fleet.spec()?.members.iter().map(|it| it.settings.ceilings.cycles.to_string()).collect();
        let cycles = changes.max_cycles.as_ref().map_or(Vec::from_iter(own).join(" or "), |it| it.value.to_string());
        let spent = Fact::new("Used so far", fleet.status().await?.spend);
        return Ok(vec![spent, Fact::new("In all, at most", in_dollars(usd)), Fact::new("Cycles for each", cycles)]);
    } else if let Some(it) = &subject.standing_loop {
        let ceilings = it.settings.as_ref().map(under).transpose()?.into_iter().flatten();
        return Ok([Fact::new("Fires", &it.cadence), Fact::new("Used so far", it.spend)]
            .into_iter()
            .chain(ceilings)
            .collect());
    }
    let run = subject.work()?;
    let state = run.control().state().await?;
    let unseen = run.repository().has_newer_plan(&state).await.unwrap_or_default().then(|| {
        Fact::new("The plan", "It goes on WITHOUT your edits. `takeover resume --reload-plan` takes them in.")
    });
    let used = Fact::new("Used so far", format!("{} and {}", state.spend, counted(state.cycles, "cycle")));
    let apart = subject.task.as_ref().map(|_| Fact::new("The queue", "This is outside the queue's ceiling."));
    let ceilings = changes.amend(&state.settings)?.ceilings;
    let is_used_up = ceilings.usd.get().is_some_and(|usd| usd <= state.spend.usd)
        || ceilings.cycles.get().is_some_and(|most| most <= state.cycles);
    let warning = Fact::new(
        "Take care",
        if is_used_up { "A ceiling is used up, so no worker will start unless you raise it." } else { "" },
    );
    Ok([warning, used]
        .into_iter()
        .chain(under(&state.settings)?)
        .chain(state.following.map(|it| Fact::new(PULL_REQUEST, wording::following(it))))
        .chain(apart)
        .chain(unseen)
        .chain([Fact::new("Sandbox", state.tier)])
        .collect())
}

async fn excusing(subject: &Subject, number: u32, reason: &str) -> Result<Vec<Fact>> {
    let state = subject.work()?.control().state().await?;
    let asked = state.punchlist.iter().find(|parked| parked.number == number).map(|parked| &parked.question.question);
    Ok(vec![
        Fact::new("Question", asked.cloned().unwrap_or_default()),
        Fact::new("Your reason", clipped(reason, 4000)),
        Fact::new("It will", "no longer stand against the work, and be listed as excused by you."),
    ])
}

async fn delivering(subject: &Subject, is_pushed: bool) -> Result<Vec<Fact>> {
    let landing = Landing::verified(&subject.work()?).await?;
    let (repository, state) = (landing.run().repository(), landing.state());
    let part = if landing.is_complete() { "All of the work" } else { "Only the part that is finished" };
    let known = if state.status(false).reviewed_only { "reviewed only, with no gate" } else { "verified" };
    let mut facts = vec![
        Fact::new("What", format!("{part}, {known}, at {}", landing.work().short())),
        Fact::new("Repository", repository.root().display()),
    ];
    if is_pushed {
        let target = landing.target().await?;
        facts.push(Fact::new("Pushed to", format!("{} on {}", target.branch, target.from.name)));
        facts.push(Fact::new("Offered to", format!("{} on {}, where others can read it", target.base, target.to.name)));
    } else {
        let branch = repository.current_branch().await?.unwrap_or_else(|| "no branch".into());
        let elsewhere = state.began_on.iter().filter(|it| **it != branch).map(|it| format!(". The run began on {it}"));
        facts.push(Fact::new("Into", format!("{branch}, which is checked out{}", elsewhere.collect::<String>())));
        facts.push(Fact::new(
            "First",
            "If your branch has moved on, the merged result is verified. No model is called.",
        ));
    }
    Ok(facts)
}

/// One that cannot be read can still be discarded.
async fn discarding(subject: &Subject) -> Vec<Fact> {
    let is_unmerged = async {
        let run = subject.work().ok()?;
        let standing = run.repository().standing(&run.control().state().await.ok()?).await.ok()??;
        (!standing.is_kept() && standing != Standing::Forced)
            .then_some("It has verified work that is not in your branch.")
    };
    vec![
        Fact::new("What", format!("{}, in {}", subject.id, subject.folder.display())),
        Fact::new("Removed", "Its branch, records, transcripts and work copies. This cannot be undone."),
        Fact::new("Take care", is_unmerged.await.unwrap_or_default()),
    ]
}
