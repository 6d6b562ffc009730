//! `takeover fleet`.

use std::path::Path;

use serde_json::json;
use takeover_core::fleet::{Fleet, FleetSpec, FleetSupervisor, Member};
use takeover_core::{Error, Fact, PreparedRun, Result, RunState};

use super::{browse, control, delivery, detach, start};
use crate::args::Confirmation;
use crate::args::fleet::{FleetCommand, Limits, WhichFleet};
use crate::assembly::{self, Place};
use crate::notify::{self, Notice};
use crate::platform;
use crate::render::{Output, briefing, fleet as render, terminal};

pub async fn dispatch(command: FleetCommand) -> Result<Output> {
    match command {
        FleetCommand::Run { file, limits, confirmation } => run(&file, limits, &confirmation).await,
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
        FleetCommand::Resume { file, which, limits, confirmation } => {
            resume(file.as_deref(), &which, limits, confirmation.detach).await
        }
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
    let (place, spec) = assembly::fleet::spec(file, &Limits::default()).await?;
    proposals(&place, &spec).await?;
    let members = spec.members.iter().map(|it| json!({ "name": it.name, "claims": it.claims, "needs": it.needs }));
    let json = json!({ "valid": true, "jobs": spec.jobs, "members": members.collect::<Vec<_>>() });
    Ok(Output::new(format!("{}\nThe fleet is valid.", briefing::table(&render::facts(&spec)?)), json))
}

async fn proposals(place: &Place, spec: &FleetSpec) -> Result<Vec<PreparedRun>> {
    let propose = |member: &Member| {
        let ((charter, settings), folder) = (spec.terms(member), place.repository.project_folder());
        let builder = assembly::fleet::builder(&folder, member, &[]);
        tokio::spawn(async { builder?.propose(charter, settings).await })
    };
    let mut proposals = Vec::new();
    for members in spec.members.chunks(spec.jobs) {
        for (member, task) in members.iter().zip(members.iter().map(propose).collect::<Vec<_>>()) {
            let proposal = task.await.unwrap_or_else(|panic| Err(Error::fault(panic, "Try again.")));
            proposals.push(proposal.map_err(|error| assembly::fleet::about(&member.name, &error))?);
        }
    }
    Ok(proposals)
}

/// Settles who pays, so that a resume cannot bill another account.
async fn with_payer(place: &Place, mut spec: FleetSpec, limits: &mut Limits) -> Result<FleetSpec> {
    for member in &spec.members {
        if limits.pay.is_none() {
            limits.pay = assembly::who_pays(&assembly::recall(&member.settings)?.0, &place.host).await?;
        }
    }
    assembly::fleet::amend(&mut spec, limits).map(|()| spec)
}

async fn run(file: &Path, mut limits: Limits, confirmation: &Confirmation) -> Result<Output> {
    let (place, spec) = assembly::fleet::spec(file, &limits).await?;
    Fleet::check_kill_switch(&place.repository)?;
    let spec = with_payer(&place, spec, &mut limits).await?;
    let (mut facts, mut routings) = (render::facts(&spec)?, Vec::new());
    for (member, proposal) in spec.members.iter().zip(proposals(&place, &spec).await?) {
        let routing = assembly::routing(&assembly::recall(&member.settings)?.0);
        let agents = if routings.contains(&routing) { Vec::new() } else { proposal.preflight().await? };
        routings.push(routing);
        let notes = proposal.notices().iter().map(|notice| Fact::new("Note", notice));
        let all = briefing::fence(&proposal.settings().fence, proposal.tier()).into_iter().chain(notes).chain(agents);
        facts.extend(all.filter(|fact| !fact.is_detail && !facts.contains(fact)).collect::<Vec<_>>());
    }
    terminal::aside(&format!("{}\n", briefing::table(&facts)));
    start::wait_for_confirmation(confirmation.yes, "Go? [y/N]")?;
    supervise(Fleet::create(&place.repository, spec).await?, confirmation.detach).await
}

async fn resume(file: Option<&Path>, which: &WhichFleet, mut limits: Limits, detached: bool) -> Result<Output> {
    let place = Place::here().await?;
    if Fleet::all(&place.repository).is_empty() && Fleet::check_kill_switch(&place.repository).is_err() {
        Fleet::release(&place.repository)?;
        return Ok(Output::new("Fleets may start again.", json!({ "kill_switch": false })));
    }
    let fleet = Fleet::find(&place.repository, which.fleet.as_deref())?;
    let spec = match file {
        Some(file) => assembly::fleet::spec(file, &limits).await?.1,
        None => fleet.spec()?,
    };
    fleet.amend(with_payer(&place, spec, &mut limits).await?).await?;
    Fleet::release(&place.repository)?;
    supervise(fleet, detached).await
}

async fn supervise(fleet: Fleet, detached: bool) -> Result<Output> {
    let folder = fleet.project_folder()?;
    if detached {
        detach::start_fleet_supervisor(&fleet, &folder).await?;
    } else {
        let assemble = move |member: &Member, merged: &[&Member]| assembly::fleet::builder(&folder, member, merged);
        let supervisor = FleetSupervisor::claim(fleet.clone(), assemble).await?;
        platform::stop_on_signal(supervisor.stopper())?;
        Notice::of_fleet(&supervisor.run().await?, &fleet.project_folder()?).iter().for_each(notify::send);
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
