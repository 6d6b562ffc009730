//! `init`: options, and what is detected or explored, into `takeover.toml`.

use serde_json::json;
use takeover::gates::ProjectCommands;
use takeover::recipe::Recipe;
use takeover::{Error, Limit, Repository, Result, Spend, Usd};

use super::session::{reader, takeover};
use super::start::ask_for_roles;
use crate::machine::here;
use crate::render::Output;

const EXPLORERS_CEILING: Limit<Usd> = Limit::At(Usd::dollars(2));

pub async fn init(mut flags: Recipe, explores: bool) -> Result<Output> {
    let (repository, file) = flags.find_tested_project(&here().await?).await?;
    let mut options = flags.over(&file.recipe)?;
    flags.roles.extend(ask_for_roles(&options));
    let is_gated_by_plan = options.gates.is_empty() && !options.plans_gates(&repository)?.is_empty();
    let own_checks = options.checks.clone();
    options.detect("HEAD", &repository).await?;
    if is_gated_by_plan {
        (options.gates, options.checks) = (Vec::new(), own_checks);
    }
    let mut output = Output::new("", json!({}));
    if explores {
        let (explored, spend) = explore(&repository, &options, &flags).await?;
        (output.text, output.json["spent_usd"]) = (format!("The explorer spent {spend}.\n"), spend.usd.as_f64().into());
        let ProjectCommands { setup, gates, .. } = match explored {
            Ok(commands) => commands,
            Err(error) => return Ok(output.failing(error)),
        };
        (options.gates, options.setup) = (gates, Some(if setup.trim().is_empty() { "none".into() } else { setup }));
    }
    let found = |own: &Vec<String>, all: Vec<String>| if *own == all { Vec::new() } else { all };
    flags.gates = found(&file.recipe.gates, options.gates);
    flags.detected_gates =
        options.detected_gates.into_iter().filter(|it| !explores && flags.gates.contains(it)).collect();
    flags.checks = if flags.gates.is_empty() { found(&file.recipe.checks, options.checks) } else { options.checks };
    flags.caches = found(&file.recipe.caches, options.caches);
    flags.copy = found(&file.recipe.copy, options.copy);
    flags.setup = options.setup.filter(|setup| file.recipe.setup.as_ref() != Some(setup));
    file.save(&flags, &repository.runs())?;
    let (path, saved) = (file.path(), takeover::recipe::read_text(&file.path())?);
    output.text += &format!("Saved in {}:\n\n{saved}\n`takeover plan` shows what a run would do.", path.display());
    if !flags.holdouts.is_empty() {
        output.text += &format!("\nThe held-out gates are saved apart, in {}.", repository.held_out_file().display());
    }
    output.json["path"] = path.to_string_lossy().into();
    output.json["options"] = flags.over(&file.recipe)?.given()?.into();
    Ok(output)
}

/// The proved commands, or why there are none, and what they cost either way.
async fn explore(
    repository: &Repository,
    options: &Recipe,
    flags: &Recipe,
) -> Result<(Result<ProjectCommands>, Spend)> {
    // A ceiling in the file is a run's, and far more than this needs.
    let max_usd = flags.max_usd.as_ref().map_or(EXPLORERS_CEILING, |usd| usd.value);
    let mut own = options.clone().without_a_task().ceilings(max_usd, Limit::Unlimited);
    (own.checks, own.detected_gates, own.holdouts, own.ratchet, own.allow_red) = Default::default();
    let explorer = reader("Exploring", repository, &mut own).await?;
    let inspector = async |proposal: &ProjectCommands| {
        if proposal.gates.is_empty() {
            return Err(Error::usage("it named no gate", ""));
        }
        let mut options = own.clone();
        (options.gates, options.setup) = (proposal.gates.clone(), Some(proposal.setup.clone()));
        takeover()
            .builder_for_checks(&repository.project_folder(), &options)?
            .inspector("HEAD", options.settings(repository)?)
            .await
    };
    let guess = ProjectCommands::new(options.setup.clone(), options.gates.clone());
    let explored = takeover::gates::explore(explorer.context(), &guess, inspector).await;
    Ok((explored, explorer.context().state().spend))
}
