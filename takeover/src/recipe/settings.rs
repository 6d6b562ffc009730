//! A recipe as the engine's settings, and back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use takeover_core::{Ceilings, Error, Limit, Result, Settings};

use super::{Recipe, Spelled};

/// What a run, a loop or a member keeps in [`Settings::parts`], so that any program can assemble it again.
#[derive(Deserialize)]
pub(crate) struct Stored {
    #[serde(rename = "options")]
    pub recipe: Recipe,
    /// What was given outright, which still beats the file when that is read again.
    #[serde(rename = "flags")]
    pub given: Recipe,
    #[serde(default)]
    pub own_parts: Vec<OwnPart>,
    /// For a loop, a digest of the account that its owner was shown.
    pub account: Option<String>,
    /// For a loop, digests of the secrets that its owner's shell would have passed to its commands.
    pub secrets: Option<std::collections::BTreeMap<String, String>>,
}

/// Something that a program brought, and that no recipe can describe.
#[derive(PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OwnPart {
    Worker,
    Authority,
    #[strum(to_string = "verifier `{name}`")]
    Verifier {
        name: String,
        digest: String,
    },
}

impl Stored {
    pub fn of(settings: &Settings) -> Result<Self> {
        if settings.parts.get("options").is_none() {
            return Err(Error::usage("this run was started by another program", "Resume it with that program."));
        }
        Self::deserialize(&settings.parts)
            .map_err(|error| Error::usage(format!("the run's recipe cannot be read: {error}"), "Upgrade takeover."))
    }

    /// The goal is left out, since the charter has it.
    pub fn to_value(&self) -> Result<Value> {
        let given =
            |recipe: &Recipe| Recipe { goal: None, goal_file: None, criteria: Vec::new(), ..recipe.clone() }.given();
        let (recipe, given) = (given(&self.recipe)?, given(&self.given)?);
        let Self { own_parts, account, secrets, .. } = self;
        Ok(json!({ "options": recipe, "flags": given, "own_parts": own_parts, "account": account, "secrets": secrets }))
    }
}

impl Recipe {
    /// The one that a run, a loop or a fleet's member has recorded.
    pub fn of(settings: &Settings) -> Result<Self> {
        Ok(Stored::of(settings)?.recipe)
    }

    /// Its settings, apart from the prompts.
    pub fn bare_settings(&self) -> Result<Settings> {
        let (Some(usd), Some(cycles)) = (&self.max_usd, &self.max_cycles) else {
            let remedy = "Give both, such as --max-usd 20 --max-cycles 8. Write `none` to go without one.";
            return Err(Error::usage("a run needs a ceiling on money and a ceiling on cycles", remedy));
        };
        fn limit<T: Copy>(option: &Option<Spelled<Limit<T>>>) -> Option<T> {
            option.as_ref().and_then(|limit| limit.value.get())
        }
        let mut settings = Settings::from(Ceilings::new(usd.value, cycles.value));
        let Settings { ceilings, timeouts, project, fence, .. } = &mut settings;
        (ceilings.until, ceilings.time) = (limit(&self.until), limit(&self.max_time));
        ceilings.tokens = limit(&self.max_tokens);
        ceilings.per_cycle_usd = limit(&self.per_cycle_usd);
        ceilings.per_item_usd = limit(&self.per_item_usd);
        ceilings.wait = self.max_wait.as_ref().map_or(ceilings.wait, |wait| wait.value.get().unwrap_or(Duration::MAX));

        let duration = |option: &Option<Spelled<Duration>>| option.as_ref().map(|duration| duration.value);
        (timeouts.gate, timeouts.shell) = (duration(&self.gate_timeout), duration(&self.shell_timeout));
        (timeouts.silence, timeouts.cycle) = (duration(&self.silence_timeout), duration(&self.cycle_timeout));

        project.setup =
            self.setup.clone().filter(|setup| !setup.trim().is_empty() && !setup.eq_ignore_ascii_case("none"));
        project.copy =
            self.copy.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').into()).collect();
        project.caches.extend(self.caches.iter().cloned());
        (project.env, project.services) = (self.env.clone(), self.services.clone());

        fence.profile = self.profile.unwrap_or_default();
        fence.add_dirs.clone_from(&self.add_dirs);
        fence.held_out.clone_from(&self.holdout_paths);
        fence.require_sandbox = self.require_sandbox.unwrap_or_default();
        (fence.setup, fence.gates, fence.worker) =
            (self.fence.setup.clone(), self.fence.gates.clone(), self.fence.worker.clone());
        for opening in [&mut fence.setup, &mut fence.gates, &mut fence.worker] {
            opening.hosts.extend(self.allow_hosts.iter().cloned());
            opening.network = opening.network.or(self.network).or(self.fence.network);
        }

        settings.simplify = self.simplify.unwrap_or(true);
        settings.preferences = self.preferences.clone().unwrap_or_default();
        Ok(settings)
    }

    /// The settings of something that has recorded a recipe, with this one on top.
    pub fn amend(&self, earlier: &Settings) -> Result<Settings> {
        let mut stored = Stored::of(earlier)?;
        (stored.recipe, stored.given) = (self.over(&stored.recipe)?, self.over(&stored.given)?);
        let mut settings = stored.recipe.bare_settings()?;
        (settings.prompts, settings.parts) = (earlier.prompts.clone(), stored.to_value()?);
        // Read again, a time of day would move on to tomorrow.
        if self.until.is_none() {
            settings.ceilings.until = earlier.ceilings.until;
        }
        Ok(settings)
    }
}
