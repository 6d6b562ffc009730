//! Keeps one project's secrets from another's commands, where work is begun by one process and done by another.

use std::collections::BTreeMap;

use takeover_core::{Error, Result, Settings, text};

use super::Takeover;
use crate::recipe::{Recipe, Stored};

impl Takeover {
    /// A digest of each secret that this host would pass to the recipe's commands.
    pub(super) fn passed_secrets(&self, recipe: &Recipe) -> BTreeMap<String, String> {
        let openings = [&recipe.fence.setup, &recipe.fence.gates, &recipe.fence.worker];
        let listed = openings.into_iter().flat_map(|it| &it.pass_env).map(String::as_str);
        let digest = |name: &str| {
            let value = self.host.var(name)?.to_string_lossy();
            let is_passed = !recipe.env.contains_key(name) && self.host.secrets().mask(&value) != value;
            is_passed.then(|| (name.to_owned(), text::digest(format!("{name}={value}"))))
        };
        listed.filter_map(digest).collect()
    }

    /// The account that would pay, and those secrets, as one digest.
    pub(super) fn credentials(&self, recipe: &Recipe) -> Option<String> {
        self.account(recipe)
            .into_iter()
            .chain(self.passed_secrets(recipe).into_values())
            .reduce(|all, more| all + &more)
    }

    /// Refuses a loop that was given other secrets than this host has.
    pub(super) fn check_secrets(&self, settings: &Settings) -> Result<()> {
        let Stored { recipe, secrets: Some(given), .. } = Stored::of(settings)? else { return Ok(()) };
        let here = self.passed_secrets(&recipe);
        let Some(name) = given.keys().chain(here.keys()).find(|name| given.get(*name) != here.get(*name)) else {
            return Ok(());
        };
        Err(Error::usage(
            format!("{name} has another value in the scheduler than this loop was given, or none"),
            "The scheduler has the variables of the shell that started it. Let it leave with `takeover loop pause --all`, \
             and resume the loops from a shell that has them all. Add `--pay` if the value itself has changed.",
        ))
    }
}
