//! A host's own settings, which bound what a submission, or its repository's `takeover.toml`, may do there.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use takeover::recipe::{Agent, read_text};
use takeover::{Error, Host, Recipe, Repository, Result, State, text};

use crate::addresses;
use crate::messages::Job;

/// The options that act only within the fence. Any other needs the host's consent, so one that is added later does too.
const HARMLESS: &str = "goal sections criteria gates checks detected_gates setup caches protect ratchet allow_red red_is_work \
    review simplify max_usd max_cycles max_tokens until max_time per_cycle_usd per_item_usd max_wait gate_timeout \
    shell_timeout silence_timeout cycle_timeout mode model effort roles fallback_model preferences park forge";

/// What a host lets runs do. The default lets them work in any repository that it can clone, and open nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Bounds {
    /// If there are any, it works only in these repositories, and in those beneath these addresses.
    pub repositories: Vec<String>,
    /// The values that runs may give to options that open the fence or act outside it.
    pub allow: Recipe,
    /// The keys of such options that may have any value.
    pub allow_any: Vec<String>,
    /// Options for every run in a repository at or beneath an address. Held-out gates go here.
    pub add: BTreeMap<String, Recipe>,
}

impl Bounds {
    /// The file that a host reads unless it is given another.
    pub fn usual_path(host: &Host) -> PathBuf {
        host.folder("XDG_CONFIG_HOME", ".config").join("takeover/host.toml")
    }

    /// Reads them from a TOML file.
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |problem: &dyn std::fmt::Display| {
            let remedy =
                "It takes `repositories`, `allow_any`, [allow] and [add.\"ADDRESS\"], with the keys of takeover.toml.";
            Error::usage(format!("{}: {problem}", path.display()).trim_end(), remedy)
        };
        let this: Self = toml::from_str(&read_text(path)?).map_err(|error| refuse(&error))?;
        let keys = json!(Recipe::default());
        if let Some(key) = this.allow_any.iter().find(|key| keys.get(key).is_none()) {
            return Err(refuse(&format!("`{key}` is not an option")));
        } else if this.add.values().any(Recipe::has_task) {
            return Err(refuse(&"a host cannot add a goal, a plan or criteria"));
        } else if this.add.values().chain([&this.allow]).any(|it| it.max_usd.is_some() || it.max_cycles.is_some()) {
            return Err(refuse(&"`max_usd` and `max_cycles` are the submitter's, so they would limit nothing here"));
        }
        Ok(this)
    }

    pub(crate) fn allows_no_sandbox(&self) -> bool {
        self.add.values().chain([&self.allow]).any(|it| it.allow_no_sandbox == Some(true))
            || self.allow_any.iter().any(|key| key == "allow_no_sandbox")
    }

    /// The commands and paths that no report may show.
    pub(crate) fn held_out(&self) -> Vec<String> {
        let paths = self.add.values().flat_map(|it| &it.holdout_paths).map(|path| path.to_string_lossy().into_owned());
        self.add.values().flat_map(|it| it.holdouts.clone()).chain(paths).filter(|it| !it.is_empty()).collect()
    }

    /// What can be refused before anything is cloned.
    pub(crate) fn check_job(&self, job: &Job, store: &str) -> Result<()> {
        let address = &job.repository;
        addresses::check(address)?;
        let is_listed = self.repositories.iter().any(|prefix| addresses::is_within(address, prefix));
        let is_trusted = |site: String| site == "github.com" || Some(site) == addresses::site(store);
        let remedy = "Add it to `repositories` in each host's settings, and resume the run.";
        if addresses::is_same(address, store) {
            return Err(Error::usage(
                "the repository is the hosts' store",
                "Give the hosts a private repository of their own.",
            ));
        } else if !is_listed && !self.repositories.is_empty() {
            return Err(Error::usage("the host does not work in this repository", remedy));
        } else if !is_listed && job.following.is_some() && !addresses::site(address).is_none_or(is_trusted) {
            return Err(Error::usage("the host sends its forge token only to a site that it knows", remedy));
        }
        self.check(address, &job.recipe()?)
    }

    /// The recipe of a new run, provided that what its project adds is within bounds too.
    pub(crate) async fn admit(&self, job: &Job, clone: &Repository) -> Result<Recipe> {
        let mut recipe = job.recipe()?.over(&self.added(&job.repository)?)?;
        let (_, file) = recipe.find_project(clone).await?;
        self.check(&job.repository, &recipe.over(&file.recipe)?).map(|()| recipe)
    }

    /// The same for a run that has begun, perhaps on a host with other bounds. Who pays was that host's finding.
    pub(crate) fn check_recorded(&self, job: &Job, state: &State) -> Result<()> {
        let mut recipe = Recipe::of(&state.settings)?;
        recipe.pay = None;
        self.check(&job.repository, &recipe)
    }

    /// A longer address comes later, and so wins.
    fn added(&self, repository: &str) -> Result<Recipe> {
        let mut fitting = self.add.iter().filter(|(prefix, _)| addresses::is_within(repository, prefix));
        fitting.try_fold(Recipe::default(), |lower, (_, recipe)| recipe.over(&lower))
    }

    fn check(&self, repository: &str, recipe: &Recipe) -> Result<()> {
        let allowed = [self.allow.given()?, self.added(repository)?.given()?];
        let mut asked = recipe.clone();
        asked.agents.retain(|_, agent| !is_contained(agent));
        for (key, value) in asked.given()? {
            let is_allowed = |part: &Value| allowed.iter().any(|it| it.get(&key).is_some_and(|it| covers(it, part)));
            let is_free = is_harmless(&key, &value) || self.allow_any.contains(&key);
            if let Some(part) = parts(&value).into_iter().find(|part| !is_free && !is_allowed(part)) {
                return Err(Error::usage(
                    format!("the host does not allow `{key}` to be {}", text::one_line(&part.to_string(), 300)),
                    "Submit it without that. Or add it under [allow] in each host's settings, and resume the run.",
                ));
            }
        }
        Ok(())
    }
}

fn is_harmless(key: &str, value: &Value) -> bool {
    match (key, value) {
        ("plan" | "goal_file" | "prompts", Value::String(path)) => is_inside(path),
        ("copy", Value::Array(paths)) => paths.iter().all(|path| path.as_str().is_some_and(is_inside)),
        ("profile", _) => value != "open",
        ("network", _) => value == "listed",
        ("require_sandbox", _) => value == true,
        ("allow_no_sandbox" | "allow_overage", _) => value == false,
        _ => HARMLESS.split_whitespace().any(|harmless| harmless == key),
    }
}

/// A file that an agent's command names is shown to it, wherever that is.
fn is_contained(agent: &Agent) -> bool {
    let names_a_file = |word: &&String| word.starts_with(['/', '~']) || word.starts_with('.') && word.contains('/');
    agent.pass_env.is_empty() && agent.command.iter().filter(names_a_file).all(|path| is_inside(path))
}

/// Whether a path stays among the clone's checked-out files, none of which is a link.
fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| match part {
        Component::Normal(name) => !["~", ".git", ".takeover"].iter().any(|it| name.eq_ignore_ascii_case(it)),
        other => other == Component::CurDir,
    })
}

/// A list or a table as one for each entry, since the entries may be allowed in different places.
fn parts(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(all) => all.iter().map(|it| json!([it])).collect(),
        Value::Object(all) => all.iter().map(|(key, it)| json!({ key: it })).collect(),
        other => vec![other.clone()],
    }
}

fn covers(allowed: &Value, asked: &Value) -> bool {
    match (allowed, asked) {
        (Value::Array(allowed), Value::Array(asked)) => asked.iter().all(|it| allowed.contains(it)),
        (Value::Object(allowed), Value::Object(asked)) => {
            asked.iter().all(|(key, it)| match (key.as_str(), allowed.get(key)) {
                // Some of a command's words, or the same in another order, are another command.
                ("command", allowed) => allowed == Some(it),
                (_, allowed) => allowed.is_some_and(|allowed| covers(allowed, it)),
            })
        }
        _ => allowed == asked,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(settings: &str, options: &str) -> bool {
        toml::from_str::<Bounds>(settings)
            .unwrap()
            .check("https://example.com/acme/calc", &toml::from_str(options).unwrap())
            .is_ok()
    }

    #[test]
    fn whatever_opens_the_fence_or_acts_outside_it_needs_the_hosts_consent() {
        for options in [
            "profile = 'open'",
            "network = 'open'",
            "allow_no_sandbox = true",
            "allow_overage = true",
            "allow_hosts = ['localhost:5432']",
            "add_dirs = ['/etc']",
            "mcp_servers = ['mail']",
            "skills = ['deploy']",
            "claude = './claude'",
            "codex = './codex'",
            "pay = 'subscription'",
            "plan = '../plan.md'",
            "plan = '.git/config'",
            "goal_file = '/etc/passwd'",
            "prompts = '~/prompts'",
            "copy = ['a', '../b']",
            "holdout_paths = ['/etc']",
            "env = { LD_PRELOAD = 'x.so' }",
            "fence = { gates = { pass_env = ['GITEA_TOKEN'] } }",
            "services = [{ name = 'db', up = 'start', ready = 'true' }]",
            "agents = { mine = { command = ['sh', '~/.ssh/id'] } }",
            "agents = { mine = { command = ['./../../token'] } }",
            "agents = { mine = { command = ['agent'], pass_env = ['GH_TOKEN'] } }",
        ] {
            assert!(!allows("", options), "{options}");
            assert!(allows(&format!("[allow]\n{options}"), options), "{options}");
            assert!(allows(&format!("[add.'https://example.com/acme']\n{options}"), options), "{options}");
            assert!(!allows(&format!("[add.'https://example.com/other']\n{options}"), options), "{options}");
        }
        assert!(allows(
            "",
            "gates = ['make']\nplan = 'docs/plan.md'\nprofile = 'fenced'\nagents.mine.command = ['sh', './agent']"
        ));
    }

    #[test]
    fn consent_is_for_the_values_that_were_named() {
        let settings = "allow_any = ['env']\n[allow]\nallow_hosts = ['a.test', 'b.test']\nagents.mine.command = ['/bin/agent', '--safe']";
        assert!(allows(settings, "allow_hosts = ['b.test']\nenv.CI = '1'"));
        assert!(!allows(settings, "allow_hosts = ['b.test', 'c.test']"));
        assert!(!allows(settings, "agents.mine.command = ['/bin/agent']"));
    }
}
