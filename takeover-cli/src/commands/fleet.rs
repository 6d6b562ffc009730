//! `takeover fleet`.

use std::path::Path;

use serde_json::json;
use takeover::fleet::Fleet;
use takeover::recipe::FleetLimits;
use takeover::{Error, Fact, Recipe, Result, RunState, Starting};

use super::session::{QUIET, stop_on_signal};
use super::{browse, control, delivery, detach, start};
use crate::args::Confirmation;
use crate::args::fleet::{FleetCommand, WhichFleet};
use crate::machine::here;
use crate::platform;
use crate::render::{Output, Progress, briefing, fleet as render, terminal};

pub async fn dispatch(command: FleetCommand) -> Result<Output> {
    match command {
        FleetCommand::Run { file, limits, confirmation } => run(&file, limits, &confirmation).await,
        FleetCommand::Validate { file } => validate(&file).await,
        FleetCommand::Status(which) => status(&which).await,
        FleetCommand::Log { member, follow, which } => {
            browse::log_of(&find(&which).await?.run_of(&member)?, follow).await
        }
        FleetCommand::Diff { member, which } => diff(member.as_deref(), &which).await,
        FleetCommand::Accept { how, which } => delivery::accept_run(&find(&which).await?.last_merged()?, &how).await,
        FleetCommand::Discard { yes, which } => {
            let fleet = find(&which).await?;
            delivery::confirm_discarding(&format!("{} and each member's run", fleet.id()), yes)?;
            Ok(delivery::discarded(fleet.id(), &fleet.discard().await?))
        }
        FleetCommand::Pause(which) => pause(&find(&which).await?).await,
        FleetCommand::Stop => stop().await,
        FleetCommand::Resume { file, which, limits, confirmation } => {
            resume(file.as_deref(), &which, limits, confirmation.detach).await
        }
        FleetCommand::Supervise(which) => {
            platform::leave_terminal()?;
            supervise(find(&which).await?, false, None).await
        }
    }
}

async fn find(which: &WhichFleet) -> Result<Fleet> {
    Fleet::find(&here().await?, which.fleet.as_deref())
}

pub async fn status(which: &WhichFleet) -> Result<Output> {
    render::of_fleet(&find(which).await?).await
}

pub async fn validate(file: &Path) -> Result<Output> {
    let (repository, spec) = QUIET.read_fleet(&here().await?, file, &FleetLimits::default()).await?;
    QUIET.prepare_fleet(&repository, &spec).await?;
    let members = spec.members.iter().map(|it| json!({ "name": it.name, "claims": it.claims, "needs": it.needs }));
    let json = json!({ "valid": true, "jobs": spec.jobs, "members": members.collect::<Vec<_>>() });
    Ok(Output::new(format!("{}\nThe fleet is valid.", briefing::table(&render::facts(&spec)?)), json))
}

async fn run(file: &Path, limits: FleetLimits, confirmation: &Confirmation) -> Result<Output> {
    let here = here().await?;
    let starting = confirmation.yes.then(|| here.runs().starting());
    let (repository, spec) = QUIET.read_fleet(&here, file, &limits).await?;
    Fleet::check_kill_switch(&repository)?;
    let spec = QUIET.settle_fleet(spec, limits).await?;
    let (mut facts, mut routings) = (render::facts(&spec)?, Vec::new());
    for (member, proposal) in spec.members.iter().zip(QUIET.prepare_fleet(&repository, &spec).await?) {
        let routing = Recipe::of(&member.settings)?.routing();
        let agents = if routings.contains(&routing) { Vec::new() } else { proposal.preflight().await? };
        routings.push(routing);
        let notes = proposal.notices().iter().map(Fact::note);
        let all = briefing::fence(&proposal.settings().fence, proposal.tier()).into_iter().chain(notes).chain(agents);
        facts.extend(all.filter(|fact| !fact.is_detail && !facts.contains(fact)).collect::<Vec<_>>());
    }
    terminal::aside(&format!("{}\n", briefing::table(&facts)));
    start::wait_for_confirmation(confirmation.yes, "Go? [y/N]")?;
    let starting = starting.unwrap_or_else(|| here.runs().starting());
    supervise(Fleet::create(&repository, spec).await?, confirmation.detach, Some(starting)).await
}

async fn resume(file: Option<&Path>, which: &WhichFleet, limits: FleetLimits, detached: bool) -> Result<Output> {
    let repository = here().await?;
    let starting = repository.runs().starting();
    if Fleet::all(&repository).is_empty() && Fleet::check_kill_switch(&repository).is_err() {
        Fleet::release(&repository)?;
        return Ok(Output::new("Fleets may start again.", json!({ "kill_switch": false })));
    }
    let fleet = Fleet::find(&repository, which.fleet.as_deref())?;
    let spec = match file {
        Some(file) => QUIET.reread_fleet(&repository, file, &limits, fleet.spec()?).await?,
        None => fleet.spec()?,
    };
    fleet.amend(QUIET.settle_fleet(spec, limits).await?).await?;
    Fleet::release(&repository)?;
    supervise(fleet, detached, Some(starting)).await
}

async fn supervise(fleet: Fleet, detached: bool, starting: Option<Starting>) -> Result<Output> {
    if detached {
        detach::start_fleet_supervisor(&fleet, &fleet.project_folder()?).await?;
    } else {
        drop(starting);
        stop_on_signal()?;
        QUIET.clone().observer(Progress(Some(fleet.id().into()))).run_fleet(&fleet).await?;
        terminal::aside("");
    }
    let (mut output, state) = (render::of_fleet(&fleet).await?, fleet.status().await?.state);
    if state == RunState::Running {
        output.text.push_str(&format!(
            "It carries on in the background. Progress goes to {}",
            detach::log_in(&fleet.folder()).display()
        ));
    }
    Ok(output.exiting(state.into()))
}

pub async fn pause(fleet: &Fleet) -> Result<Output> {
    let outcome = if fleet.pause()? { "will pause when the cycles in progress end" } else { "is not running" };
    Ok(Output::new(format!("{} {outcome}.", fleet.id()), json!(fleet.status().await?)))
}

async fn stop() -> Result<Output> {
    let stopped = Fleet::stop_all(&here().await?, control::STOP_WITHIN).await?;
    let ids: Vec<_> = stopped.iter().map(Fleet::id).collect();
    let ended: String = ids.iter().map(|id| format!("{id} is stopped, and its work is kept.\n")).collect();
    let text = format!("{ended}No fleet can start or go on here until: takeover fleet resume");
    Ok(Output::new(text, json!({ "stopped": ids, "kill_switch": true })))
}

async fn diff(member: Option<&str>, which: &WhichFleet) -> Result<Output> {
    let fleet = find(which).await?;
    if let Some(member) = member {
        return browse::diff_of(&fleet.run_of(member)?, false).await;
    }
    let status = fleet.status().await?;
    let merged = status.verified_commit.ok_or_else(|| Error::usage("nothing is merged yet", "Name a member."))?;
    browse::diff_between(&status.base, &merged, &here().await?).await
}
