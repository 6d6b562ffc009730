//! `plan` and `run`: from options to confirmation.

use serde_json::json;
use takeover::claude::{Mode, Route, Seat};
use takeover::notify::Targets;
use takeover::recipe::{Recipe, Resolved};
use takeover::report::wording;
use takeover::{Delivery, Fact, Following, Limit, PreparedRun, Reload, Result, Takeover};

use super::session::takeover;
use super::supervise;
use crate::args::{Confirmation, Which};
use crate::machine::{HOST, here};
use crate::render::{Output, briefing, terminal};

/// Before the run starts; a dry run shows them all.
pub const ITEMS_SHOWN: usize = 15;

/// Unlike `run`, it goes on without ceilings or a gate, and says that they are missing.
pub async fn plan(flags: Recipe, is_full: bool) -> Result<Output> {
    let mut resolved = flags.resolve(&here().await?).await?;
    let (given, mut unlimited) =
        (resolved.recipe.clone(), Recipe::default().gate("GATE").ceilings(Limit::Unlimited, Limit::Unlimited));
    unlimited.max_time = "1h".parse().ok().filter(|_| given.max_usd.is_none());
    resolved.recipe = given.over(&unlimited)?;
    let proposal = takeover().prepare(None, &resolved).await?;
    let (mut facts, preflight) = (facts(&resolved, &proposal, usize::MAX).await?, proposal.preflight().await);
    facts.extend(preflight.iter().flatten().cloned());
    for fact in &mut facts {
        match fact.name.as_str() {
            "Ceilings" if given.max_usd.is_none() || given.max_cycles.is_none() => {
                fact.value = "NOT SET: a run needs --max-usd and --max-cycles".into()
            }
            "Gates" if given.gates.is_empty() => fact.value = "NOT SET: a run needs --gate".into(),
            _ => {}
        }
    }
    let json = json!({ "items": proposal.items(), "gates": given.gates, "checks": given.checks(), "base": proposal.base(), "tier": proposal.tier(), "facts": facts });
    for fact in facts.iter_mut().filter(|_| !is_full) {
        if let Some(brief) = fact.brief.take() {
            fact.value = format!("{brief}\n`takeover plan --full` shows all of it.");
        }
    }
    let output = Output::new(briefing::table(&facts), json);
    Ok(match preflight {
        Ok(_) => output,
        Err(error) => output.failing(error),
    })
}

pub async fn run(
    flags: Recipe,
    fresh: bool,
    following: Option<Following>,
    confirmation: &Confirmation,
) -> Result<Output> {
    let here = here().await?;
    // A stop must not wait for someone to answer a question.
    let starting = confirmation.yes.then(|| here.runs().starting());
    let mut resolved = flags.resolve(&here).await?;
    let roles = if confirmation.yes { Vec::new() } else { ask_for_roles(&resolved.recipe) };
    resolved.recipe.roles.extend(roles.clone());
    resolved.given.roles.extend(roles);
    takeover().settle_payer(&mut resolved).await?;
    let proposal = takeover().prepare(None, &resolved).await?;
    let mut facts = [facts(&resolved, &proposal, ITEMS_SHOWN).await?, proposal.preflight().await?].concat();
    if let Some(following) = following {
        let base = Takeover::check_forge(&resolved.repository, None).await?;
        facts.push(Fact::new("Pull request", format!("to {base} when done, and {}", wording::following(following))));
    }
    terminal::aside(&briefing::table(facts.iter().filter(|fact| !fact.is_detail)));
    terminal::aside("");
    if let (false, Some(earlier)) = (fresh, proposal.unmerged_run().await) {
        let (state, status) = earlier.control().look().await?;
        terminal::aside(&format!(
            "Run {} has already worked on this plan, and is not merged: {status}.\n\
             It will be continued, with these ceilings as its totals. To pay for its items again instead, pass --fresh.",
            earlier.id()
        ));
        wait_for_confirmation(confirmation.yes, "Continue that run? [y/N]")?;
        let (mut amendments, mut reload) = (resolved.given, Reload::default());
        (amendments.plan, amendments.sections) = Default::default();
        amendments.criteria.retain(|it| !state.charter.criteria.contains(it));
        (reload.reload_plan, reload.reload_config) = (true, true);
        drop(starting);
        let which = &Which { run: Some(earlier.id().into()) };
        return match following {
            Some(following) => supervise::follow(which, amendments, reload, following, confirmation.detach).await,
            None => supervise::resume(which, amendments, reload, confirmation.detach).await,
        };
    }
    wait_for_confirmation(confirmation.yes, "Go? [y/N]")?;
    let engine = proposal.start().await?;
    if let Some(following) = following {
        engine.control().report(Delivery::Wanted(following)).await?;
    }
    drop(starting);
    supervise::supervise(engine, confirmation.detach).await
}

pub fn wait_for_confirmation(is_given: bool, question: &str) -> Result<()> {
    // A mistake in them is better found now than at night.
    Targets::read(&HOST)?;
    terminal::confirm(is_given, question, "started")
}

pub async fn facts(resolved: &Resolved, run: &PreparedRun, items_shown: usize) -> Result<Vec<Fact>> {
    let notes = resolved.left_out(run).await?.into_iter().map(Fact::note);
    Ok(briefing::facts(run, &resolved.recipe, items_shown).into_iter().chain(notes).collect())
}

/// In custom mode, asks whoever is at the terminal for each role that has no model.
pub fn ask_for_roles(options: &Recipe) -> Vec<(Seat, Route)> {
    if options.mode != Some(Mode::Custom) || !terminal::is_attended() {
        return Vec::new();
    }
    let routing = options.routing();
    let ask = |seat: &Seat| loop {
        let reply = terminal::ask(&format!("Model for {seat}, such as sonnet or opus:high (empty to leave unset):"))?;
        match reply.parse::<Route>() {
            _ if reply.is_empty() => return None,
            Ok(route) => return Some((*seat, route)),
            Err(problem) => terminal::aside(&problem),
        }
    };
    Seat::ALL.iter().filter(|seat| routing.get(**seat).is_none()).filter_map(ask).collect()
}
