//! Turns options into the engine's charter, settings and parts.

mod agents;
pub mod fleet;
pub mod parts;
mod settings;

use std::collections::BTreeMap;
use std::path::Path;

use takeover_core::{
    Builder, Charter, Error, Host, Plan, PreparedRun, Repository, Result, Settings, Timestamp, claude,
};
use takeover_gates::Detected;

pub use agents::{routing, who_pays};
pub use parts::review;
pub use settings::{amended, recall, record, settings};

use crate::config::{ConfigFile, Options, read_text};
use crate::machine::host;
use crate::render::Progress;

/// Where the command was typed.
pub struct Place {
    pub host: Host,
    pub repository: Repository,
}

impl Place {
    pub async fn here() -> Result<Self> {
        Self::at(".").await
    }

    pub async fn at(folder: impl AsRef<Path>) -> Result<Self> {
        let host = host();
        let repository = Repository::discover(folder, &host).await?;
        crate::render::secrets::learn_of(&Default::default(), repository.root());
        Ok(Self { repository, host })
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

    /// Fills in the gates, checks, setup, copies and caches that the owner did not give.
    pub async fn detect(&self, options: &mut Options) -> Result<()> {
        self.detect_at("HEAD", options).await
    }

    pub async fn detect_at(&self, revision: &str, options: &mut Options) -> Result<()> {
        let detected = Detected::at(revision, &self.repository, &self.host).await?;
        if options.gates.is_empty() {
            options.gates = detected.gates();
            if !detected.is_owners() {
                options.detected_gates = detected.gates();
                options.checks =
                    Some(options.checks.clone()).filter(|it| !it.is_empty()).unwrap_or(detected.checks(&options.gates));
            }
        }
        let setup = detected.setup(&options.gates, &options.checks());
        options.setup = options.setup.take().or(setup);
        let add = |list: &mut Vec<String>, more: Vec<String>| {
            list.extend(more.into_iter().filter(|it| !list.contains(it)).collect::<Vec<_>>());
        };
        add(&mut options.copy, detected.copies(&options.gates));
        add(&mut options.caches, detected.caches(&options.gates));
        Ok(())
    }

    /// What the project has that a run with these options would go without.
    pub async fn left_out(&self, options: &Options, proposal: &PreparedRun) -> Result<Vec<String>> {
        let detected = Detected::at(proposal.base().as_str(), &self.repository, &self.host).await?;
        let unused = detected.checks(&[options.gates.clone(), options.checks()].concat());
        let env_files = self.repository.uncopied_env_files(proposal.base(), &proposal.settings().project).await?;
        let ungated = if options.detected_gates.is_empty() { Vec::new() } else { detected.ungated().into() };
        let lists = [
            (unused, "These checks of the project's are no gates; --check adds one"),
            (detected.out_of_reach().into(), "These checks of the project's can run only in its workflows"),
            (ungated, "No detected gate runs the tests in these folders; --gate sets the gates"),
            (env_files, "Checkouts lack these env files of yours; if tests need one, pass it with --copy"),
        ];
        let notice = |(list, words): (Vec<String>, &str)| {
            (!list.is_empty()).then(|| format!("{words}: {}.", takeover_core::text::one_line(&list.join("; "), 600)))
        };
        Ok(lists.into_iter().filter_map(notice).collect())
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

    /// The engine of a run, which shows its progress.
    pub fn builder(&self, options: &Options) -> Result<Builder> {
        Ok(parts::builder(&self.repository.project_folder(), options)?.observer(Progress))
    }

    pub fn verifiers(&self, options: &Options) -> Result<Builder> {
        Ok(parts::verifiers(&self.repository.project_folder(), options)?.observer(Progress))
    }

    pub fn bare_builder(&self, options: &Options) -> Result<Builder> {
        Ok(parts::bare_builder(&self.repository.project_folder(), options)?.observer(Progress))
    }
}
