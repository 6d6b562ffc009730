//! Starting a run, and taking one up again.

use std::path::Path;

use takeover_core::{
    Amendment, Builder, Charter, Engine, Error, PreparedRun, Repository, Result, Run, RunKind, Settings, State,
};

use super::Takeover;
use crate::recipe::{Recipe, Resolved, Stored};

/// What a resume reads again. The default is nothing.
#[derive(clap::Args, Clone, Copy, Default)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Reload {
    /// Read takeover.toml and the project's prompts again; otherwise the run keeps what it started with
    #[arg(long)]
    pub reload_config: bool,
    /// Take in your changes to the plan file
    #[arg(long)]
    pub reload_plan: bool,
}

impl Takeover {
    /// Starts a run from `HEAD` of the project in `folder`, without asking anyone.
    pub async fn start(&self, folder: impl AsRef<Path>, recipe: Recipe) -> Result<Engine> {
        self.start_as(None, folder, recipe).await
    }

    /// The same, under an id of your choice, so that a start which is repeated is refused.
    pub async fn start_as(&self, id: Option<&str>, folder: impl AsRef<Path>, recipe: Recipe) -> Result<Engine> {
        let mut resolved = recipe.resolve(&self.repository(folder).await?).await?;
        self.settle_payer(&mut resolved).await?;
        self.prepare(id, &resolved).await?.start().await
    }

    /// Records [who pays](Self::who_pays), once plain mistakes in the recipe are ruled out.
    pub async fn settle_payer(&self, Resolved { repository, recipe, given, .. }: &mut Resolved) -> Result<()> {
        recipe.charter(repository).and(recipe.settings(repository)).and(self.builder(repository.root(), recipe))?;
        given.pay = self.who_pays(recipe).await?;
        recipe.pay = given.pay.or(recipe.pay);
        Ok(())
    }

    /// Works out what a run would do, for the owner to look at first. Nothing is written or spent.
    pub async fn prepare(&self, id: Option<&str>, resolved: &Resolved) -> Result<PreparedRun> {
        let Resolved { repository, recipe, given, .. } = resolved;
        let (charter, settings) = (recipe.charter(repository)?, recipe.settings(repository)?);
        let builder = id.into_iter().fold(self.builder(&repository.project_folder(), recipe)?, Builder::id);
        builder.propose(charter, self.record(settings, recipe.clone(), given.clone())?).await
    }

    /// Carries on, on the owner's word, with `changes` on top of the run's recipe. See [`Builder::resume`].
    pub async fn resume(&self, run: &Run, changes: Recipe, reload: Reload) -> Result<Engine> {
        self.take_up(run, changes, reload, false).await
    }

    pub(super) async fn take_up(&self, run: &Run, mut changes: Recipe, reload: Reload, reopen: bool) -> Result<Engine> {
        if changes.has_task() {
            let remedy = "Add an order with `takeover steer`, or start a new run. To name a run, use --run ID.";
            return Err(Error::usage("a run's goal cannot be changed", remedy));
        }
        let (state, repository, _) = self.recall(run).await?;
        changes.written_in(&run.repository().project_folder());
        let mut settings = changes.amend(&state.settings)?;
        let Stored { mut recipe, given, .. } = Stored::of(&settings)?;
        if reload.reload_config {
            (recipe, settings) = reloaded(recipe, given.clone(), &state.charter, &settings, &repository).await?;
        }
        let (builder, mut amendment) = (self.builder(&repository.project_folder(), &recipe)?, Amendment::default());
        amendment.settings = Some(self.record(settings, recipe, given)?);
        (amendment.replace_verifiers, amendment.reload_plan, amendment.reopen) = (true, reload.reload_plan, reopen);
        builder.id(run.id()).resume(amendment).await
    }

    /// Becomes the supervisor of a run that has none, and changes nothing. See [`Builder::attach`].
    pub async fn attach(&self, run: &Run) -> Result<Engine> {
        let (_, repository, recipe) = self.recall(run).await?;
        self.builder(&repository.project_folder(), &recipe)?.id(run.id()).attach().await
    }

    async fn recall(&self, run: &Run) -> Result<(State, Repository, Recipe)> {
        let state = run.control().state().await?;
        let refuse = |owner, remedy| Err(Error::usage(format!("run {} belongs to {owner}", run.id()), remedy));
        match state.kind {
            RunKind::Own => {}
            RunKind::Driven => return refuse("another program", "Resume it with that program."),
            _ => return refuse("a loop or a fleet", "Use `takeover loop resume` or `takeover fleet resume`."),
        }
        let (repository, recipe) = (run.repository().at(&state.folder), self.admit(Stored::of(&state.settings)?)?);
        Ok((state, repository, recipe))
    }
}

/// What was given outright, over the project's file and prompts as they are now.
async fn reloaded(
    old: Recipe,
    given: Recipe,
    charter: &Charter,
    earlier: &Settings,
    repository: &Repository,
) -> Result<(Recipe, Settings)> {
    let (own, (repository, file)) = (repository, Recipe::default().find_project(repository).await?);
    if file.folder != own.project_folder() {
        return Err(Error::usage(
            format!("{} is for another folder, and the run works in {}", file.path().display(), own.path_from_root("")),
            "Give that folder a file of its own, or pass the options as flags.",
        ));
    }
    let now = given.over(&file.recipe)?;
    let has_own_goal = !given.has_goal() && (now.goal.is_some() || now.goal_file.is_some());
    if (!given.has_goal() && now.plan.is_some() && now.plan != old.plan)
        || now.criteria.iter().any(|it| !charter.criteria.contains(it))
        || (has_own_goal && now.charter(&repository).is_ok_and(|it| it.goal != charter.goal))
    {
        return Err(Error::usage(
            format!("{} has another goal or a new criterion, and a run's cannot be changed", file.path().display()),
            "Put that back, and add an order with `takeover steer`. Or start a new run.",
        ));
    }
    let file = Recipe { goal: None, goal_file: None, plan: old.plan, sections: old.sections, ..file.recipe };
    let Resolved { recipe, repository, .. } = given.resolve_over(&file, repository).await?;
    let mut settings = recipe.bare_settings()?;
    settings.prompts = recipe.prompts(&repository)?;
    if recipe.until == old.until {
        settings.ceilings.until = earlier.ceilings.until;
    }
    Ok((recipe, settings))
}
