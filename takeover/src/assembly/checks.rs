//! The verifiers without a run: on any range of commits, and on a receipt.

use takeover_core::{Assessment, Change, Error, Excuse, Inspector, Limit, Receipt, Repository, Result, Spend};
use takeover_gates::Detected;

use super::Takeover;
use crate::recipe::{ConfigFile, Recipe, ReviewMode};

const UNSTATED_GOAL: &str =
    "No task was stated. Judge whether the change is correct and complete for what it evidently sets out to do.";

/// What [`Takeover::check`] came to.
#[non_exhaustive]
pub struct Checked {
    /// What was examined.
    pub change: Change,
    /// What the verifiers made of it.
    pub assessment: Assessment,
    /// What the review cost, if there was one.
    pub review: Option<Spend>,
}

/// What [`Takeover::verify`] came to.
#[non_exhaustive]
pub struct Rechecked {
    /// What the verifiers make of the commit now.
    pub assessment: Assessment,
    /// The verifiers that cannot be run from a receipt.
    pub not_run: Vec<String>,
}

impl Takeover {
    /// Examines `BASE..HEAD` from its merge base, with `given` over the configuration that `BASE` has. No model is
    /// called unless `given` asks for a review.
    pub async fn check(
        &self,
        repository: &Repository,
        range: &str,
        mut given: Recipe,
        excuses: &[Excuse],
    ) -> Result<Checked> {
        let is_reviewed = given.review.is_some_and(|review| review != ReviewMode::Off);
        if is_reviewed && given.max_usd.is_none() {
            return Err(Error::usage("a review spends money, so it needs a ceiling", "Add one, such as --max-usd 3."));
        }
        let (target, head) = range.split_once("...").or(range.split_once("..")).unwrap_or((range, ""));
        let [target, head] = [target, head].map(|revision| if revision.is_empty() { "HEAD" } else { revision });
        let (target, head) = (repository.commit(target).await?, repository.commit(head).await?);
        let base = repository.merge_base(&target, &head).await?;

        // The change under test must have no say in how it is tested.
        let (folder, file) = match ConfigFile::in_commit(&target, repository).await? {
            Some(found) => found,
            None if given.gates.is_empty() => {
                (Detected::project(target.as_str(), repository).await?.project_folder(), Recipe::default())
            }
            None => (repository.project_folder(), Recipe::default()),
        };
        given.written_in(&repository.project_folder());
        let (repository, mut recipe) = (repository.at(&folder), given.over(&unmetered(file).without_a_task())?);
        recipe.review = Some(if is_reviewed { ReviewMode::Final } else { ReviewMode::Off });
        recipe.detect(target.as_str(), &repository).await?;

        let goal = if recipe.has_goal() { recipe.charter(&repository)?.goal } else { UNSTATED_GOAL.into() };
        let mut change = Change::new(goal, base, head);
        change.criteria.clone_from(&recipe.criteria);
        let builder = self.builder_for_checks(&folder, &recipe)?;
        let inspector = builder.inspector(change.base.as_str(), recipe.bare_settings()?).await?;
        let (assessment, spend) = assess(inspector, change.clone(), excuses).await?;
        Ok(Checked { change, assessment, review: is_reviewed.then_some(spend) })
    }

    /// Runs a receipt's deterministic verifiers again. `None` if the commit's tree is not the receipt's.
    pub async fn verify(&self, repository: &Repository, receipt: &Receipt) -> Result<Option<Rechecked>> {
        let repository = self.repository(repository.root().join(&receipt.folder)).await?;
        let Some(change) = receipt.change(&repository).await? else { return Ok(None) };
        // A receipt may come from anyone, so what reaches past the fence is taken from this checkout's configuration.
        // One of its own runs may also name files, variables and hosts.
        let mut recipe = unmetered(ConfigFile::find(&repository)?.recipe);
        if !repository.hosts_file().exists() {
            self.learn_hosts(&repository, recipe.clone()).await?;
        }
        recipe.gates = receipt.verifiers.iter().flat_map(|verifier| verifier.commands.clone()).collect();
        recipe.detect("HEAD", &repository).await?;
        let mut settings = recipe.bare_settings()?;
        (settings.project.setup, settings.project.caches) =
            (receipt.project.setup.clone(), receipt.project.caches.clone());

        let is_alike = |it: &Receipt| (&it.project, &it.verifiers) == (&receipt.project, &receipt.verifiers);
        if let Ok(run) = repository.runs().find(Some(&receipt.run))
            && run.receipts().is_ok_and(|ours| ours.iter().any(is_alike))
        {
            (settings.project.copy, settings.project.env) = (receipt.project.copy.clone(), receipt.project.env.clone());
            let fence = run.control().state().await?.settings.fence;
            settings.fence.setup.hosts.extend(fence.setup.hosts);
            settings.fence.gates.hosts.extend(fence.gates.hosts);
        }
        let builder = self.builder_without_verifiers(&repository.project_folder(), &recipe)?;
        let (builder, not_run) = takeover_gates::verifiers_of(receipt, builder)?;
        let mut inspector = builder.inspector(change.base.as_str(), settings).await?;
        inspector.keep_to_known_hosts();
        Ok(Some(Rechecked { assessment: assess(inspector, change, &receipt.excuses()).await?.0, not_run }))
    }

    /// Runs this checkout's own setup and gates, if it has any, so that the hosts which they use are allowed.
    async fn learn_hosts(&self, repository: &Repository, mut own: Recipe) -> Result<()> {
        own.detect("HEAD", repository).await?;
        if let Ok(builder) = self.builder_for_checks(&repository.project_folder(), &own) {
            let mut inspector = builder.inspector("HEAD", own.bare_settings()?).await?;
            // That they are red is no matter here.
            inspector.baseline().await.ok();
            inspector.close().await;
        }
        Ok(())
    }
}

/// A file's ceilings are for runs.
fn unmetered(recipe: Recipe) -> Recipe {
    Recipe { until: None, max_time: None, ..recipe.ceilings(Limit::Unlimited, Limit::Unlimited) }
}

async fn assess(mut inspector: Inspector, change: Change, excuses: &[Excuse]) -> Result<(Assessment, Spend)> {
    let assessment = inspector.assess(change, excuses).await;
    let spend = inspector.context().state().spend;
    inspector.close().await;
    Ok((assessment?, spend))
}
