//! `plan` and `run`: from options to confirmation.

use serde_json::json;
use takeover_core::claude::{Mode, Route, Seat};
use takeover_core::{Fact, PreparedRun, Result};

use super::supervise;
use crate::args::{Confirmation, Reload, Which};
use crate::assembly::{self, Place};
use crate::config::Options;
use crate::notify::Targets;
use crate::render::{Output, briefing, terminal};

/// Before the run starts; a dry run shows them all.
const ITEMS_SHOWN: usize = 15;

/// Unlike `run`, it goes on without ceilings or a gate, and says that they are missing.
pub async fn plan(mut flags: Options) -> Result<Output> {
    let (place, given) = resolve(&mut flags).await?;
    let unlimited = Options {
        max_usd: "none".parse().ok(),
        max_cycles: "none".parse().ok(),
        max_time: given.max_usd.is_none().then(|| "1h".parse().ok()).flatten(),
        gates: vec!["GATE".into()],
        ..Options::default()
    };
    let options = given.over(&unlimited)?;
    let proposal = propose(&place, &options, &flags).await?;
    let (mut facts, preflight) = (briefing::facts(&proposal, &options, usize::MAX), proposal.preflight().await);
    facts.extend(notes(&place, &options, &proposal).await?.into_iter().chain(preflight.iter().flatten().cloned()));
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
    let output = Output::new(briefing::table(&facts), json);
    Ok(match preflight {
        Ok(_) => output,
        Err(error) => output.failing(error),
    })
}

pub async fn run(mut flags: Options, fresh: bool, confirmation: &Confirmation) -> Result<Output> {
    let (place, options) = resolve(&mut flags).await?;
    // Plain mistakes are reported before anything is asked or probed.
    place.charter(&options).and(place.settings(&options)).and(place.builder(&options))?;
    flags.roles.extend(if confirmation.yes { Vec::new() } else { ask_for_roles(&options) });
    flags.pay = assembly::who_pays(&options, &place.host).await?;
    let options = flags.over(&options)?;

    let proposal = propose(&place, &options, &flags).await?;
    let notes = notes(&place, &options, &proposal).await?;
    let facts = [briefing::facts(&proposal, &options, ITEMS_SHOWN), notes, proposal.preflight().await?].concat();
    terminal::aside(&briefing::table(facts.iter().filter(|fact| !fact.is_detail)));
    terminal::aside("");
    if let (false, Some(earlier)) = (fresh, proposal.unmerged_run().await) {
        let status = earlier.control().status().await?;
        terminal::aside(&format!(
            "Run {} has already worked on this plan, and is not merged: {status}.\n\
             It will be continued, with these ceilings as its totals. To pay for its items again instead, pass --fresh.",
            earlier.id()
        ));
        wait_for_confirmation(confirmation.yes, "Continue that run? [y/N]")?;
        let amendments = Options { plan: None, sections: Vec::new(), criteria: Vec::new(), ..flags };
        let reload = Reload { reload_plan: true, reload_config: true };
        return supervise::resume(&Which { run: Some(earlier.id().into()) }, amendments, &reload, confirmation.detach)
            .await;
    }
    wait_for_confirmation(confirmation.yes, "Go? [y/N]")?;
    supervise::supervise(proposal.start().await?, &place.repository.runs(), confirmation.detach).await
}

pub fn wait_for_confirmation(is_given: bool, question: &str) -> Result<()> {
    // A mistake in them is better found now than at night.
    Targets::read()?;
    terminal::confirm(is_given, question, "started")
}

pub async fn resolve(flags: &mut Options) -> Result<(Place, Options)> {
    let (place, file) = Place::here().await?.configured(flags).await?;
    let options = place.layered(flags, &file.options).await?;
    Ok((place, options))
}

async fn notes(place: &Place, options: &Options, proposal: &PreparedRun) -> Result<Vec<Fact>> {
    Ok(place.left_out(options, proposal).await?.into_iter().map(|notice| Fact::new("Note", notice)).collect())
}

async fn propose(place: &Place, options: &Options, flags: &Options) -> Result<PreparedRun> {
    let (charter, mut settings) = (place.charter(options)?, place.settings(options)?);
    settings.parts = assembly::record(options, flags)?;
    place.builder(options)?.propose(charter, settings).await
}

/// In custom mode, asks whoever is at the terminal for each role that has no model.
pub fn ask_for_roles(options: &Options) -> Vec<(Seat, Route)> {
    if options.mode != Some(Mode::Custom) || !terminal::is_attended() {
        return Vec::new();
    }
    let routing = assembly::routing(options);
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
