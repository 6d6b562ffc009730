//! `takeover fleet`.

use std::path::Path;

use serde_json::json;
use takeover_core::fleet::{Fleet, Foreman, Member, Roster};
use takeover_core::{Error, Fact, Proposal, Result, RunState};

use super::{browse, control, delivery, detach, start};
use crate::args::Go;
use crate::args::fleet::{FleetCommand, Limits, WhichFleet};
use crate::assembly::{self, Place};
use crate::notify::{self, Notice};
use crate::platform;
use crate::render::{Output, briefing, fleet as render, terminal};

pub async fn dispatch(command: FleetCommand) -> Result<Output> {
    match command {
        FleetCommand::Run { file, limits, go } => run(&file, limits, &go).await,
        FleetCommand::Validate { file } => validate(&file).await,
        FleetCommand::Status(which) => status(&which).await,
        FleetCommand::Log { member, follow, which } => {
            browse::log_of(&find(&which).await?.1.run_of(&member)?, follow).await
        }
        FleetCommand::Diff { member, which } => diff(member.as_deref(), &which).await,
        FleetCommand::Accept { how, which } => {
            let (place, fleet) = find(&which).await?;
            delivery::accept_run(&place, &fleet.last_merged()?, &how).await
        }
        FleetCommand::Discard { yes, which } => {
            let (_, fleet) = find(&which).await?;
            delivery::confirm_discarding(&format!("{} and each member's run", fleet.id()), yes)?;
            Ok(delivery::discarded(fleet.id(), &fleet.discard().await?))
        }
        FleetCommand::Pause(which) => pause(&which).await,
        FleetCommand::Stop => stop().await,
        FleetCommand::Resume { file, which, limits, go } => resume(file.as_deref(), &which, limits, go.detach).await,
        FleetCommand::Supervise(which) => {
            platform::leave_terminal()?;
            supervise(find(&which).await?.1, false).await
        }
    }
}

async fn find(which: &WhichFleet) -> Result<(Place, Fleet)> {
    let place = Place::here().await?;
    Fleet::find(&place.repository, which.fleet.as_deref()).map(|fleet| (place, fleet))
}

pub async fn status(which: &WhichFleet) -> Result<Output> {
    render::of_fleet(&find(which).await?.1).await
}

pub async fn validate(file: &Path) -> Result<Output> {
    let (place, roster) = assembly::fleet::roster(file, &Limits::default()).await?;
    proposals(&place, &roster).await?;
    let members = roster.members.iter().map(|it| json!({ "name": it.name, "claims": it.claims, "needs": it.needs }));
    let json = json!({ "valid": true, "jobs": roster.jobs, "members": members.collect::<Vec<_>>() });
    Ok(Output::new(format!("{}\nThe fleet is valid.", briefing::table(&render::facts(&roster)?)), json))
}

async fn proposals(place: &Place, roster: &Roster) -> Result<Vec<Proposal>> {
    let propose = |member: &Member| {
        let ((charter, settings), folder) = (roster.terms(member), place.repository.project_folder());
        let builder = assembly::fleet::builder(&folder, member, &[]);
        tokio::spawn(async { builder?.propose(charter, settings).await })
    };
    let mut proposals = Vec::new();
    for members in roster.members.chunks(roster.jobs) {
        for (member, task) in members.iter().zip(members.iter().map(propose).collect::<Vec<_>>()) {
            let proposal = task.await.unwrap_or_else(|panic| Err(Error::fault(panic, "Try again.")));
            proposals.push(proposal.map_err(|error| assembly::fleet::about(&member.name, &error))?);
        }
    }
    Ok(proposals)
}

/// Settles who pays, so that a resume cannot bill another account.
async fn with_payer(place: &Place, mut roster: Roster, limits: &mut Limits) -> Result<Roster> {
    for member in &roster.members {
        if limits.pay.is_none() {
            limits.pay = assembly::who_pays(&assembly::recall(&member.settings)?.0, &place.host).await?;
        }
    }
    assembly::fleet::amend(&mut roster, limits).map(|()| roster)
}

async fn run(file: &Path, mut limits: Limits, go: &Go) -> Result<Output> {
    let (place, roster) = assembly::fleet::roster(file, &limits).await?;
    Fleet::check_kill_switch(&place.repository)?;
    let roster = with_payer(&place, roster, &mut limits).await?;
    let (mut facts, mut routings) = (render::facts(&roster)?, Vec::new());
    for (member, proposal) in roster.members.iter().zip(proposals(&place, &roster).await?) {
        let routing = assembly::routing(&assembly::recall(&member.settings)?.0);
        let agents = if routings.contains(&routing) { Vec::new() } else { proposal.preflight().await? };
        routings.push(routing);
        let notes = proposal.notices().iter().map(|notice| Fact::new("Note", notice));
        let all = briefing::fence(&proposal.settings().fence, proposal.tier()).into_iter().chain(notes).chain(agents);
        facts.extend(all.filter(|fact| !fact.is_detail && !facts.contains(fact)).collect::<Vec<_>>());
    }
    terminal::aside(&format!("{}\n", briefing::table(&facts)));
    start::wait_for_the_go(go.yes, "Go? [y/N]")?;
    supervise(Fleet::create(&place.repository, roster).await?, go.detach).await
}

async fn resume(file: Option<&Path>, which: &WhichFleet, mut limits: Limits, detached: bool) -> Result<Output> {
    let place = Place::here().await?;
    if Fleet::all(&place.repository).is_empty() && Fleet::check_kill_switch(&place.repository).is_err() {
        Fleet::release(&place.repository)?;
        return Ok(Output::new("Fleets may start again.", json!({ "kill_switch": false })));
    }
    let fleet = Fleet::find(&place.repository, which.fleet.as_deref())?;
    let roster = match file {
        Some(file) => assembly::fleet::roster(file, &limits).await?.1,
        None => fleet.roster()?,
    };
    fleet.amend(with_payer(&place, roster, &mut limits).await?).await?;
    Fleet::release(&place.repository)?;
    supervise(fleet, detached).await
}

async fn supervise(fleet: Fleet, detached: bool) -> Result<Output> {
    let folder = fleet.project_folder()?;
    if detached {
        detach::start_foreman(&fleet, &folder).await?;
    } else {
        let assemble = move |member: &Member, merged: &[&Member]| assembly::fleet::builder(&folder, member, merged);
        let foreman = Foreman::claim(fleet.clone(), assemble).await?;
        platform::stop_on_signal(foreman.stopper())?;
        Notice::of_fleet(&foreman.run().await?, &fleet.project_folder()?).iter().for_each(notify::send);
        terminal::aside("");
    }
    let (mut output, state) = (render::of_fleet(&fleet).await?, fleet.status().await?.state);
    if state == RunState::Running {
        output.text.push_str(&format!(
            "It carries on in the background. Progress goes to {}",
            detach::log_in(&fleet.folder()).display()
        ));
    }
    output.code = state.into();
    Ok(output)
}

async fn pause(which: &WhichFleet) -> Result<Output> {
    let (_, fleet) = find(which).await?;
    let outcome = if fleet.pause()? { "will pause when the cycles in progress end" } else { "is not running" };
    Ok(Output::new(format!("{} {outcome}.", fleet.id()), json!(fleet.status().await?)))
}

async fn stop() -> Result<Output> {
    let stopped = Fleet::stop_all(&Place::here().await?.repository, control::STOP_WITHIN).await?;
    let ids: Vec<_> = stopped.iter().map(Fleet::id).collect();
    let ended: String = ids.iter().map(|id| format!("{id} is stopped, and its work is kept.\n")).collect();
    let text = format!("{ended}No fleet can start or go on here until: takeover fleet resume");
    Ok(Output::new(text, json!({ "stopped": ids, "kill_switch": true })))
}

async fn diff(member: Option<&str>, which: &WhichFleet) -> Result<Output> {
    let (place, fleet) = find(which).await?;
    if let Some(member) = member {
        return browse::diff_of(&fleet.run_of(member)?, &place.repository, false).await;
    }
    let status = fleet.status().await?;
    let merged = status.verified_commit.ok_or_else(|| Error::usage("nothing is merged yet", "Name a member."))?;
    browse::diff_between(&status.base, &merged, &place.repository).await
}
