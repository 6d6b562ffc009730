//! What a recipe takes from its project: the configuration, the plan, the prompts, and what is detected.

use std::collections::BTreeMap;
use std::path::Path;

use takeover_core::{Charter, Error, Plan, PreparedRun, Repository, Result, Settings, Timestamp, claude, text};
use takeover_gates::Detected;

use super::{ConfigFile, Recipe, read_text};

/// A recipe with all that its project adds.
#[non_exhaustive]
pub struct Resolved {
    /// The project.
    pub repository: Repository,
    /// What is in force.
    pub recipe: Recipe,
    /// The part of it that was given outright.
    pub given: Recipe,
    detected: Detected,
}

impl Resolved {
    /// What the project has that the run would go without.
    pub async fn left_out(&self, run: &PreparedRun) -> Result<Vec<String>> {
        let Self { repository, recipe, detected, .. } = self;
        let unused = detected.checks(&[recipe.gates.clone(), recipe.checks()].concat());
        let env_files = repository.uncopied_env_files(run.base(), &run.settings().project).await?;
        let ungated = if recipe.detected_gates.is_empty() { Vec::new() } else { detected.ungated().into() };
        let is_a_file = |goal: &&String| repository.project_folder().join(goal).is_file();
        let lists = [
            (
                recipe.goal.iter().filter(is_a_file).cloned().collect(),
                "The goal is only a file's name; --plan works through a file, and --goal-file reads the goal from one",
            ),
            (
                takeover_gates::Protected::new(&recipe.protect)?.idle(run.base(), repository).await?,
                "These protected paths match no file as yet",
            ),
            (unused, "These checks of the project's are no gates; --check adds one"),
            (detected.out_of_reach().into(), "These checks of the project's can run only in its workflows"),
            (ungated, "No detected gate runs the tests in these folders; --gate sets the gates"),
            (env_files, "Checkouts lack these env files of yours; if tests need one, pass it with --copy"),
        ];
        let lists = lists.into_iter().filter(|(list, _)| !list.is_empty());
        Ok(lists.map(|(list, words)| format!("{words}: {}.", text::one_line(&list.join("; "), 600))).collect())
    }
}

impl Recipe {
    /// Puts it over the project's configuration and plan, and over what is detected.
    pub async fn resolve(mut self, repository: &Repository) -> Result<Resolved> {
        let (repository, file) = self.find_tested_project(repository).await?;
        self.resolve_over(&file.recipe, repository).await
    }

    /// Finds the configuration, and the project that it belongs to, which may be a folder further up.
    pub async fn find_project(&mut self, repository: &Repository) -> Result<(Repository, ConfigFile)> {
        let file = ConfigFile::find(repository)?;
        self.written_in(repository.project_folder().strip_prefix(&file.folder).unwrap_or(Path::new("")));
        Ok((repository.at(&file.folder), file))
    }

    /// The same for a new run. With no file and no gate, the project is the nearest folder that has a manifest.
    pub async fn find_tested_project(&mut self, repository: &Repository) -> Result<(Repository, ConfigFile)> {
        if !self.gates.is_empty() || ConfigFile::find(repository)?.path().exists() {
            return self.find_project(repository).await;
        }
        let project = Detected::project("HEAD", repository).await?;
        self.written_in(repository.project_folder().strip_prefix(project.project_folder()).unwrap_or(Path::new("")));
        self.find_project(&project).await
    }

    pub(crate) async fn resolve_over(self, lower: &Self, repository: Repository) -> Result<Resolved> {
        let mut recipe = self.over(lower)?;
        // A pipe can be read only once.
        if let Some(pipe) = recipe.goal_file.take_if(|path| !repository.project_folder().join(path).is_file()) {
            recipe.goal = Some(read_text(&repository.project_folder().join(pipe))?);
        }
        recipe.add_plans_gates(&self, &repository)?;
        let detected = recipe.detect("HEAD", &repository).await?;
        Ok(Resolved { repository, recipe, given: self, detected })
    }

    /// Fills in the gates, checks, setup, copies and caches that it does not have, from the project as a revision has it.
    pub async fn detect(&mut self, revision: &str, repository: &Repository) -> Result<Detected> {
        let detected = Detected::at(revision, repository).await?;
        if self.gates.is_empty() {
            self.gates = detected.gates();
            if !detected.is_owners() {
                self.detected_gates = detected.gates();
                self.checks =
                    Some(self.checks.clone()).filter(|it| !it.is_empty()).unwrap_or(detected.checks(&self.gates));
            }
        }
        self.setup = self.setup.take().or(detected.setup(&self.gates, &self.checks()));
        add_new(detected.copies(&self.gates), &mut self.copy);
        add_new(detected.caches(&self.gates, &self.checks()), &mut self.caches);
        Ok(detected)
    }

    /// The test commands that the plan names, if there is a plan.
    pub fn plans_gates(&self, repository: &Repository) -> Result<Vec<String>> {
        let plan =
            self.plan.iter().map(|path| Plan::read(&repository.project_folder().join(path), &self.sections)).next();
        Ok(plan.transpose()?.map(|plan| plan.test_commands().into()).unwrap_or_default())
    }

    /// Adds those to its gates, unless gates were `given` outright.
    pub(crate) fn add_plans_gates(&mut self, given: &Self, repository: &Repository) -> Result<()> {
        if given.gates.is_empty() {
            add_new(self.plans_gates(repository)?, &mut self.gates);
        }
        Ok(())
    }

    /// What its run is for.
    pub fn charter(&self, repository: &Repository) -> Result<Charter> {
        if let Some(plan) = &self.plan {
            return Ok(self.criteria.iter().fold(Charter::plan(plan, self.sections.clone()), Charter::criterion));
        }
        if !self.sections.is_empty() {
            return Err(Error::usage("sections were chosen, but there is no plan", "Give one with --plan."));
        }
        let goal = match (&self.goal, &self.goal_file) {
            (Some(goal), _) => goal.clone(),
            (None, Some(path)) => read_text(&repository.project_folder().join(path))?,
            (None, None) => {
                return Err(Error::usage("there is no goal", "Give one: takeover run \"Get the tests passing\""));
            }
        };
        Ok(self.criteria.iter().fold(Charter::from(goal.trim()), Charter::criterion))
    }

    /// The settings of a new run, which do not record the recipe.
    pub fn settings(&self, repository: &Repository) -> Result<Settings> {
        let mut settings = self.bare_settings()?;
        settings.prompts = self.prompts(repository)?;
        if let Some(deadline) = settings.ceilings.until.filter(|deadline| *deadline <= Timestamp::now()) {
            return Err(Error::usage(
                format!("the deadline of {deadline} has passed"),
                "Give a later one with --until.",
            ));
        }
        Ok(settings)
    }

    /// The project's replacements for built-in prompts.
    pub(crate) fn prompts(&self, repository: &Repository) -> Result<BTreeMap<String, String>> {
        let Some(folder) = self.prompts.as_ref().map(|folder| repository.project_folder().join(folder)) else {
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
}

pub(crate) fn add_new(more: Vec<String>, list: &mut Vec<String>) {
    list.extend(more.into_iter().filter(|it| !list.contains(it)).collect::<Vec<_>>());
}
