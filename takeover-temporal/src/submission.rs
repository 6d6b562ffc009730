//! One task for many repositories: checking it, and naming its runs.

use std::collections::HashSet;
use std::path::{Component, Path};
use std::time::Duration;

use serde_json::json;
use takeover::recipe::read_text;
use takeover::{Ceilings, Error, Following, Limit, Plan, Recipe, Result, Timestamp, Usd, text};

use crate::addresses;
use crate::messages::{Job, Options};

/// A batch's accounts go into one payload.
const MOST_REPOSITORIES: usize = 5000;
/// The goal, the plan and the options go into one payload, with the owner's words.
const LARGEST_TASK: usize = 256 << 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

/// One task for any number of repositories.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Submission {
    /// What is to be done in each, and how. It must have the ceilings on money and cycles.
    pub recipe: Recipe,
    /// Their addresses, as hosts can clone them.
    pub repositories: Vec<String>,
    /// The branch to start from, in place of each one's default.
    pub base: Option<String>,
    /// How each pull request is followed. With none, the work is pushed as a branch.
    pub following: Option<Following>,
    /// The most that all of the runs may spend together.
    pub ceiling: Option<Usd>,
    /// How long a host may be silent before its runs go to another.
    pub patience: Duration,
    /// Do it again, even if the same was submitted before.
    pub is_fresh: bool,
}

/// A submission that has been checked. Its name and its runs' ids come from its terms, so the same twice is the same.
pub struct Batch {
    name: String,
    ceilings: Ceilings,
    pub(crate) ceiling: Option<Usd>,
    pub(crate) jobs: Vec<Job>,
}

impl Submission {
    /// One that pushes a branch to each repository.
    pub fn new(recipe: Recipe, repositories: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (repositories, patience) = (repositories.into_iter().map(Into::into).collect(), Duration::from_secs(40));
        Self { recipe, repositories, base: None, following: None, ceiling: None, patience, is_fresh: false }
    }

    /// Refuses what no host could do, and reads the goal's file and the plan. Nothing is sent.
    pub fn check(self) -> Result<Batch> {
        let Self { mut recipe, mut repositories, base, following, ceiling, patience, is_fresh } = self;
        repositories.iter().try_for_each(|address| addresses::check(address))?;
        let mut seen = HashSet::new();
        repositories.retain(|address| seen.insert(addresses::plain(address)));
        if !(1..=MOST_REPOSITORIES).contains(&repositories.len()) {
            let problem = format!("there are {} repositories", repositories.len());
            return Err(Error::usage(problem, format!("Give from 1 to {MOST_REPOSITORIES}, with --repo or --repos.")));
        } else if patience < LEAST_PATIENCE {
            return Err(Error::usage(
                "hosts would be taken for dead between two heartbeats",
                "Give a patience of 5s or more.",
            ));
        }
        let plan = read_task(&mut recipe)?;
        let ceilings = recipe.bare_settings()?.ceilings;
        let terms = json!([recipe.given()?, plan, base, following, is_fresh.then(|| fastrand::u64(..))]).to_string();
        if terms.len() > LARGEST_TASK {
            let remedy = "Put the detail in a committed file, and name that.";
            return Err(Error::usage("the goal, the plan and the options are over 256 KB", remedy));
        }
        let (name, options) = (format!("{:.12}", text::digest(terms)), to_send(recipe)?);
        let job = |repository: String| Job {
            run: run_id(&name, &repository),
            repository,
            base: base.clone(),
            options: options.clone(),
            plan: plan.clone(),
            following,
            batch: None,
            ceiling: ceilings.usd.get(),
            max_wait: ceilings.wait,
            patience,
            resumption: None,
        };
        Ok(Batch { jobs: repositories.into_iter().map(job).collect(), name, ceilings, ceiling })
    }
}

impl Batch {
    /// Its name, with which each of its runs' ids begins.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The ids of its runs, one for each repository.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = &str> {
        self.jobs.iter().map(|job| job.run.as_str())
    }

    /// The addresses of their repositories, each once.
    pub fn repositories(&self) -> impl ExactSizeIterator<Item = &str> {
        self.jobs.iter().map(|job| job.repository.as_str())
    }

    /// Each run's own ceilings.
    pub fn ceilings(&self) -> &Ceilings {
        &self.ceilings
    }

    /// The most that all of them may spend.
    pub fn most(&self) -> Limit<Usd> {
        let sum = self.jobs.iter().map(|job| job.ceiling).sum::<Option<Usd>>();
        sum.into_iter().chain(self.ceiling).min().map_or(Limit::Unlimited, Limit::At)
    }

    /// Whether its plan is a file of this machine's, and not one that each repository has.
    pub fn sends_a_plan(&self) -> bool {
        self.jobs.iter().any(|job| job.plan.is_some())
    }
}

/// Takes in the goal's file, and returns the plan's text if that is here.
fn read_task(recipe: &mut Recipe) -> Result<Option<String>> {
    if let Some(file) = recipe.goal_file.take() {
        recipe.goal = Some(read_text(&file)?);
    }
    recipe.goal = recipe.goal.as_deref().map(|goal| goal.trim().into());
    recipe.written_in(Path::new(""));
    let Some(path) = recipe.plan.clone() else {
        let no_goal = || Error::usage("there is no goal", "Give one, or --goal-file, or --plan.");
        return recipe.goal.as_ref().filter(|goal| !goal.is_empty()).map(|_| None).ok_or_else(no_goal);
    };
    let is_in_repositories = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if is_in_repositories && !path.exists() {
        return Ok(None);
    }
    Plan::read(&path, &recipe.sections)?;
    recipe.plan = if is_in_repositories { Some(path.clone()) } else { path.file_name().map(Into::into) };
    read_text(&path).map(Some)
}

/// The options as they mean the same on any host, unless some must not pass through the server.
pub fn to_send(mut recipe: Recipe) -> Result<Options> {
    if !recipe.holdouts.is_empty() || !recipe.holdout_paths.is_empty() {
        let remedy = "Give it in each host's settings, under [add.\"ADDRESS\"].";
        return Err(Error::usage("a held-out gate never passes through the server", remedy));
    }
    recipe.written_in(Path::new(""));
    let mut options = recipe.given()?;
    if let Some(deadline) = recipe.until.and_then(|until| until.value.get()) {
        if deadline <= Timestamp::now() {
            return Err(Error::usage(
                format!("the deadline of {deadline} has passed"),
                "Give a later one with --until.",
            ));
        }
        options.insert("until".into(), json!(deadline));
    }
    Ok(Options(options))
}

fn run_id(batch: &str, repository: &str) -> String {
    let address = addresses::plain(repository);
    let name = address.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{batch}-{name:.24}-{:.8}", text::digest(&address))
}
