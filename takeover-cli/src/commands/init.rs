//! `init`: options, and what is detected or explored, into `takeover.toml`.

use serde_json::json;
use takeover_core::{Error, Result, Spend};
use takeover_gates::ProjectCommands;

use super::start::ask_for_roles;
use crate::assembly::{self, Place};
use crate::config::Options;
use crate::render::{Output, terminal};

const EXPLORERS_CEILING: &str = "2";

pub async fn init(mut flags: Options, explores: bool) -> Result<Output> {
    let (place, file) = Place::here().await?.configured(&mut flags).await?;
    let mut options = flags.over(&file.options)?;
    flags.roles.extend(ask_for_roles(&options));
    let is_gated_by_plan = options.gates.is_empty() && !place.plans_gates(&options)?.is_empty();
    let own_checks = options.checks.clone();
    place.detect(&mut options).await?;
    if is_gated_by_plan {
        (options.gates, options.checks) = (Vec::new(), own_checks);
    }
    let mut output = Output::new("", json!({}));
    if explores {
        let (explored, spend) = explore(&place, &options, &flags).await?;
        (output.text, output.json["spent_usd"]) = (format!("The explorer spent {spend}.\n"), spend.usd.as_f64().into());
        let ProjectCommands { setup, gates, .. } = match explored {
            Ok(commands) => commands,
            Err(error) => return Ok(output.failing(error)),
        };
        (options.gates, options.setup) = (gates, Some(if setup.trim().is_empty() { "none".into() } else { setup }));
    }
    let found = |own: &Vec<String>, all: Vec<String>| if *own == all { Vec::new() } else { all };
    flags.gates = found(&file.options.gates, options.gates);
    flags.checks = if flags.gates.is_empty() { found(&file.options.checks, options.checks) } else { options.checks };
    flags.caches = found(&file.options.caches, options.caches);
    flags.copy = found(&file.options.copy, options.copy);
    flags.setup = options.setup.filter(|setup| file.options.setup.as_ref() != Some(setup));
    file.save(&flags, &place.repository.runs())?;
    let (path, saved) = (file.path(), crate::config::read_text(&file.path())?);
    output.text += &format!("Saved in {}:\n\n{saved}\n`takeover plan` shows what a run would do.", path.display());
    output.json["path"] = path.to_string_lossy().into();
    output.json["options"] = flags.over(&file.options)?.given()?.into();
    Ok(output)
}

/// The proved commands, or why there are none, and what they cost either way.
async fn explore(place: &Place, options: &Options, flags: &Options) -> Result<(Result<ProjectCommands>, Spend)> {
    // A ceiling in the file is a run's, and far more than this needs.
    let max_usd = flags.max_usd.clone().or(EXPLORERS_CEILING.parse().ok());
    let mut own = Options { max_usd, max_cycles: "none".parse().ok(), ..options.clone().without_a_task() };
    (own.checks, own.detected_gates, own.holdouts, own.ratchet, own.allow_red) = Default::default();
    own.pay = assembly::who_pays(&own, &place.host).await?;
    let settings = place.settings(&Options { setup: None, services: Vec::new(), ..own.clone() })?;
    let payer = json!(own.pay).as_str().map(|payer| format!(", paid by {payer}")).unwrap_or_default();
    terminal::aside(&format!("Exploring HEAD, for at most {}{payer}", settings.ceilings.usd));

    let explorer = place.bare_builder(&own)?.inspector("HEAD", settings).await?;
    crate::platform::stop_on_signal(explorer.stopper())?;
    let inspector = async |proposal: &ProjectCommands| {
        if proposal.gates.is_empty() {
            return Err(Error::usage("it named no gate", ""));
        }
        let options = Options { gates: proposal.gates.clone(), setup: Some(proposal.setup.clone()), ..own.clone() };
        place.verifiers(&options)?.inspector("HEAD", place.settings(&options)?).await
    };
    let guess = ProjectCommands::new(options.setup.clone(), options.gates.clone());
    let explored = takeover_gates::explore(explorer.context(), &guess, inspector).await;
    Ok((explored, explorer.context().state().spend))
}
