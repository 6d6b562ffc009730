//! Turns options into the engine's charter, settings and parts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use takeover_core::claude::{self, Mode, Routing, Seat};
use takeover_core::{
    Builder, Ceilings, Charter, ClaudeCode, Engine, Error, Host, Limit, Operator, Plan, Profile, Repository, Result,
    Rules, Settings, Timestamp,
};
use takeover_gates::{Detected, Gates, Holdout, Protected, Ratchet, Review, When};

use crate::config::{ConfigFile, Options, ReviewMode, Spelled, read_text};
use crate::render::Progress;

/// Where the command was typed.
pub struct Place {
    pub host: Host,
    pub repository: Repository,
}

/// This machine, with this program as the helper.
pub fn host() -> Host {
    std::env::current_exe().into_iter().fold(Host::current(), Host::helper)
}

impl Place {
    pub async fn here() -> Result<Self> {
        let host = host();
        Ok(Self { repository: Repository::discover(".", &host).await?, host })
    }

    /// Finds the configuration, and moves to the project that it belongs to. Paths among `flags` move with it.
    pub async fn configured(mut self, flags: &mut Options) -> Result<(Self, ConfigFile)> {
        flags.expand();
        let typed_in = self.repository.project_folder();
        let file = ConfigFile::find(&typed_in, self.repository.root())?;
        if let Some(within) = typed_in.strip_prefix(&file.folder).ok().filter(|within| !within.as_os_str().is_empty()) {
            flags.paths_mut().filter(|path| !path.starts_with("~")).for_each(|path| *path = within.join(&*path));
            self.repository = Repository::discover(&file.folder, &self.host).await?;
        }
        Ok((self, file))
    }

    /// Flags, over the file and the plan, over what is detected.
    pub async fn layered(&self, flags: &Options, file: &Options) -> Result<Options> {
        let mut options = flags.over(file)?;
        if flags.gates.is_empty() {
            let named: Vec<_> =
                self.plans_gates(&options)?.into_iter().filter(|gate| !options.gates.contains(gate)).collect();
            options.gates.extend(named);
        }
        self.detect(&mut options).await.map(|()| options)
    }

    /// Fills in gates, setup and copies that the owner did not give.
    pub async fn detect(&self, options: &mut Options) -> Result<()> {
        self.detect_at("HEAD", options).await
    }

    pub async fn detect_at(&self, revision: &str, options: &mut Options) -> Result<()> {
        let detected = Detected::at(revision, &self.repository).await?;
        if options.gates.is_empty() {
            options.gates = detected.gates();
        }
        options.setup = options.setup.take().or_else(|| detected.setup(&options.gates));
        let copies: Vec<_> =
            detected.copies(&options.gates).into_iter().filter(|path| !options.copy.contains(path)).collect();
        options.copy.extend(copies);
        Ok(())
    }

    /// The test commands that the plan names, if there is a plan.
    pub fn plans_gates(&self, options: &Options) -> Result<Vec<String>> {
        let plan = options
            .plan
            .iter()
            .map(|path| Plan::read(&self.repository.project_folder().join(path), &options.sections))
            .next();
        Ok(plan.transpose()?.map(|plan| plan.test_commands().into()).unwrap_or_default())
    }

    pub fn charter(&self, options: &Options) -> Result<Charter> {
        if let Some(plan) = &options.plan {
            return Ok(options.criteria.iter().fold(Charter::plan(plan, options.sections.clone()), Charter::criterion));
        }
        if !options.sections.is_empty() {
            return Err(Error::usage("sections were chosen, but there is no plan", "Give one with --plan."));
        }
        let goal = match (&options.goal, &options.goal_file) {
            (Some(goal), _) => goal.clone(),
            (None, Some(path)) => read_text(&self.repository.project_folder().join(path))?,
            (None, None) => {
                return Err(Error::usage("there is no goal", "Give one: takeover run \"Get the tests passing\""));
            }
        };
        Ok(options.criteria.iter().fold(Charter::from(goal.trim()), Charter::criterion))
    }

    /// Settings for a new run.
    pub fn settings(&self, options: &Options) -> Result<Settings> {
        let mut settings = settings(options)?;
        settings.prompts = self.prompts(options)?;
        if let Some(deadline) = settings.ceilings.until.filter(|deadline| *deadline <= Timestamp::now()) {
            return Err(Error::usage(
                format!("the deadline of {deadline} has passed"),
                "Give a later one with --until.",
            ));
        }
        Ok(settings)
    }

    /// The project's replacements for built-in prompts.
    pub fn prompts(&self, options: &Options) -> Result<BTreeMap<String, String>> {
        let Some(folder) = options.prompts.as_ref().map(|folder| self.repository.project_folder().join(folder)) else {
            return Ok(BTreeMap::new());
        };
        let known: Vec<_> = [takeover_core::PROMPTS, claude::PROMPTS, takeover_gates::PROMPTS]
            .concat()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        let entries = std::fs::read_dir(&folder)
            .map_err(|error| Error::usage(format!("{}: {error}", folder.display()), "Correct `prompts`."))?;
        let is_markdown =
            |path: &std::path::PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
        let read = |path: &Path| match path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase() {
            name if known.contains(&name.as_str()) => read_text(path).map(|template| Some((name, template))),
            name if name == "readme" => Ok(None),
            _ => Err(Error::usage(
                format!("{} replaces no prompt", path.display()),
                format!("Name it after one of: {}.", known.join(", ")),
            )),
        };
        entries
            .flatten()
            .map(|entry| entry.path())
            .filter(is_markdown)
            .filter_map(|path| read(&path).transpose())
            .collect()
    }

    /// The engine of a run.
    pub fn builder(&self, options: &Options) -> Result<Builder> {
        // Permission rules deny these edits, but a script gets past rules, and nobody is watching.
        let watched = Protected::new([".github/workflows", ".claude/settings*.json", "takeover.toml"])?.excusable();
        let builder = self.verifiers(options)?;
        let builder = if options.profile == Some(Profile::Open) { builder } else { builder.verifier(watched) };
        Ok(builder.authority(Rules::before(Operator).also_park(&options.park)).keep_awake())
    }

    /// A builder with the verifiers that any change goes before, whoever wrote it.
    pub fn verifiers(&self, options: &Options) -> Result<Builder> {
        if options.gates.is_empty() {
            return Err(Error::usage(
                "there is no gate, and none was detected",
                "Give the command that tests the project: --gate \"make test\"",
            ));
        }
        let mut gates = Gates::new(&options.gates);
        if options.ratchet.unwrap_or(!options.allow_red.is_empty()) {
            let mut ratchet = Ratchet::default();
            ratchet.only.clone_from(&options.allow_red);
            gates = gates.ratchet(ratchet);
        }
        let mut builder = self.bare_builder(options).verifier(gates.integrity()).verifier(gates);
        if !options.protect.is_empty() {
            builder = builder.verifier(Protected::new(&options.protect)?);
        }
        if !options.holdouts.is_empty() {
            builder = builder.verifier(Holdout::new(&options.holdouts));
        }
        Ok(review(options).map(Review::new).into_iter().fold(builder, Builder::verifier))
    }

    /// A builder with no verifiers.
    pub fn bare_builder(&self, options: &Options) -> Builder {
        Engine::builder(self.repository.project_folder(), worker(options)).host(self.host.clone()).observer(Progress)
    }
}

/// `each` means each item of a plan, and each cycle of a goal.
pub fn review(options: &Options) -> Option<When> {
    match (options.review, options.plan.is_some()) {
        (Some(ReviewMode::Off), _) => None,
        (Some(ReviewMode::Each), false) => Some(When::EveryChange),
        (Some(ReviewMode::Final), true) => Some(When::LastClaim),
        _ => Some(When::EveryClaim),
    }
}

/// What a run records, so that a resume can assemble the same parts.
#[derive(Serialize, Deserialize)]
struct Parts {
    /// The options in force.
    options: Value,
    /// Those that were typed, which still beat the file when that is read again.
    flags: Value,
}

/// The goal is left out, since the charter has it.
pub fn record(options: &Options, flags: &Options) -> Result<Value> {
    let given =
        |options: &Options| Options { goal: None, goal_file: None, criteria: Vec::new(), ..options.clone() }.given();
    Ok(json!(Parts { options: given(options)?.into(), flags: given(flags)?.into() }))
}

/// The options in force, and the flags among them.
pub fn recall(settings: &Settings) -> Result<(Options, Options)> {
    let Ok(Parts { options, flags }) = Parts::deserialize(&settings.parts) else {
        return Err(Error::usage("this run was started by another program", "Resume it with that program."));
    };
    Ok((Options::from_given(options)?, Options::from_given(flags)?))
}

/// Everything but the prompts and the parts.
pub fn settings(options: &Options) -> Result<Settings> {
    let (Some(usd), Some(cycles)) = (&options.max_usd, &options.max_cycles) else {
        let remedy = "Give both, such as --max-usd 20 --max-cycles 8. Write `none` to go without one.";
        return Err(Error::usage("a run needs a ceiling on money and a ceiling on cycles", remedy));
    };
    fn limit<T: Copy>(option: &Option<Spelled<Limit<T>>>) -> Option<T> {
        option.as_ref().and_then(|limit| limit.value.get())
    }
    let mut settings = Settings::from(Ceilings::new(usd.value, cycles.value));
    let Settings { ceilings, timeouts, project, fence, .. } = &mut settings;
    (ceilings.until, ceilings.time) = (limit(&options.until), limit(&options.max_time));
    ceilings.per_cycle_usd = limit(&options.per_cycle_usd);
    ceilings.per_item_usd = limit(&options.per_item_usd);
    ceilings.wait = options.max_wait.as_ref().map_or(ceilings.wait, |wait| wait.value.get().unwrap_or(Duration::MAX));

    let duration = |option: &Option<Spelled<Duration>>| option.as_ref().map(|duration| duration.value);
    (timeouts.gate, timeouts.shell) = (duration(&options.gate_timeout), duration(&options.shell_timeout));
    (timeouts.silence, timeouts.cycle) = (duration(&options.silence_timeout), duration(&options.cycle_timeout));

    project.setup =
        options.setup.clone().filter(|setup| !setup.trim().is_empty() && !setup.eq_ignore_ascii_case("none"));
    project.copy = options.copy.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').into()).collect();
    project.caches.extend(options.caches.iter().cloned());
    (project.env, project.services) = (options.env.clone(), options.services.clone());

    fence.profile = options.profile.unwrap_or_default();
    fence.add_dirs.clone_from(&options.add_dirs);
    fence.held_out.clone_from(&options.holdout_paths);
    fence.require_sandbox = options.require_sandbox.unwrap_or_default();
    (fence.setup, fence.gates, fence.worker) =
        (options.fence.setup.clone(), options.fence.gates.clone(), options.fence.worker.clone());

    settings.simplify = options.simplify.unwrap_or(true);
    settings.preferences = options.preferences.clone().unwrap_or_default();
    Ok(settings)
}

pub fn worker(options: &Options) -> ClaudeCode {
    let mut claude = ClaudeCode::default();
    claude.routing = routing(options);
    claude.program.clone_from(&options.claude);
    claude.fallback_model.clone_from(&options.fallback_model);
    claude.permissions = options.permissions.clone();
    claude.mcp_servers.clone_from(&options.mcp_servers);
    claude.prices = options.prices.clone();
    claude.payer = options.pay;
    claude.allow_overage = options.allow_overage.unwrap_or_default();
    claude
}

/// The mode, then each role, then `--model` and `--effort`, which each change only their half of a route.
pub fn routing(options: &Options) -> Routing {
    let mut routing = Routing::from(options.mode.unwrap_or(Mode::Lab));
    options.roles.iter().for_each(|(seat, route)| routing.set(*seat, route.clone()));
    let preset = routing.get(Seat::Orchestrator).cloned();
    let model =
        options.model.clone().or(preset.clone()).or_else(|| options.effort.and_then(|_| "default".parse().ok()));
    if let Some(mut route) = model {
        route.effort = options.effort.or(route.effort).or(preset.and_then(|preset| preset.effort));
        routing.set(Seat::Orchestrator, route);
    }
    routing
}
