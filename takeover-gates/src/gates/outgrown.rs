//! Explains work that needs other gates, or another setup, than were detected at the base. Only the owner can give those.

use std::collections::BTreeSet;

use lazy_regex::regex;
use takeover_core::text::shell_word;
use takeover_core::{Change, Context, Exit, Finding, Result};

use crate::detection::{Detected, is_telling};
use crate::identifiers::places_of;
use crate::results::GateRun;
use crate::suite::Suite;

/// A registry's hosts, by a word in the setup that uses it. A download needs them all, and only one is refused at a time.
const REGISTRIES: [(&str, &[&str]); 5] = [
    ("npm", &["registry.npmjs.org"]),
    ("bun", &["registry.npmjs.org"]),
    ("yarn", &["registry.yarnpkg.com"]),
    ("pip", &["pypi.org", "files.pythonhosted.org"]),
    ("uv", &["pypi.org", "files.pythonhosted.org"]),
];

struct Commands {
    gates: Vec<String>,
    checks: Vec<String>,
    setup: String,
}

pub(super) struct Outgrowth<'a> {
    pub(super) suite: &'a Suite,
    pub(super) is_detected: bool,
    pub(super) change: &'a Change,
    pub(super) context: &'a Context,
}

impl Outgrowth<'_> {
    /// The setup would take a package of the repository's own from a registry, where that name may be a stranger's.
    pub(super) async fn before_setup(&self) -> Result<Option<Finding>> {
        if !self.context.state().settings.project.setup.is_some_and(|it| it.contains("pip install")) {
            return Ok(None);
        }
        let Some([now, wanted]) = self.commands().await? else { return Ok(None) };
        let mut links = regex!(r" -e (\S+/)").captures_iter(&wanted.setup).map(|it| it.extract());
        let new = links.find(|(link, _)| wanted.setup.matches(link).count() > now.setup.matches(link).count());
        Ok(new.map(|(_, [folder])| {
            self.finding(&format!("setup does not install the repository's own {folder}"), &now, &wanted)
        }))
    }

    /// A gate did not get as far as a test that fails.
    pub(super) async fn after(&self, runs: &[GateRun]) -> Result<Option<Finding>> {
        let lacks_something = |run: &GateRun| run.lacks_a_package() || run.exit == Exit::Code(127);
        let never_began = |run: &GateRun| !run.exit.success() && !run.results.names_a_failure();
        if !runs.iter().any(|run| lacks_something(run) || never_began(run)) {
            return Ok(None);
        }
        let Some([now, wanted]) = self.commands().await? else { return Ok(None) };
        let is_outdated = |run: &GateRun| {
            lacks_something(run)
                || never_began(run) && now.gates.contains(&run.command) && !wanted.gates.contains(&run.command)
        };
        let problem = match () {
            () if now.gates != wanted.gates && runs.iter().any(is_outdated) => "the gates no longer fit the project",
            () if !runs.iter().any(lacks_something) => return Ok(None),
            () if now.setup.is_empty() => "nothing installs the project's first dependency",
            () => "setup no longer installs all that the project needs",
        };
        Ok(Some(self.finding(problem, &now, &wanted)))
    }

    /// The same, where setup itself has failed, as in a folder that is gone.
    pub(super) async fn after_setup(&self) -> Result<Option<Finding>> {
        let commands = self.commands().await?;
        Ok(commands.map(|[now, wanted]| self.finding("setup no longer fits the project", &now, &wanted)))
    }

    /// Those in force and those that the work calls for, if they differ, and the owner has not chosen the setup.
    async fn commands(&self) -> Result<Option<[Commands; 2]>> {
        let (change, state) = (self.change, self.context.state());
        if change.base == change.candidate {
            return Ok(None);
        }
        let changes = self.context.repository().changes(&state.base, &change.candidate).await?;
        if !changes.iter().any(|it| is_telling(&it.path)) {
            return Ok(None);
        }
        let repository = self.context.repository();
        let was = Detected::at(state.base.as_str(), repository).await?;
        let now = self.commands_of(&was, &was);
        let wanted = self.commands_of(&Detected::at(change.candidate.as_str(), repository).await?, &was);
        let is_in_force =
            now.gates == self.suite.gates && now.setup == state.settings.project.setup.unwrap_or_default();
        let differs = !wanted.gates.is_empty() && (&now.gates, &now.setup) != (&wanted.gates, &wanted.setup);
        Ok((is_in_force && differs).then_some([now, wanted]))
    }

    /// The checks are found anew only with new gates, and only if the owner has not chosen them.
    fn commands_of(&self, detected: &Detected, at_the_base: &Detected) -> Commands {
        let Suite { gates: in_force, checks, .. } = self.suite;
        let gates = if self.is_detected { detected.gates() } else { in_force.clone() };
        let is_found_anew = gates != *in_force && *checks == at_the_base.checks(in_force);
        let checks = if is_found_anew { detected.checks(&gates) } else { checks.clone() };
        Commands { setup: detected.setup(&gates, &checks).unwrap_or_default(), gates, checks }
    }

    fn finding(&self, problem: &str, now: &Commands, wanted: &Commands) -> Finding {
        let mut flags = Vec::new();
        if wanted.gates != now.gates {
            flags.extend(wanted.gates.iter().map(|it| format!("--gate {}", shell_word(it))));
            flags.extend(wanted.checks.iter().map(|it| format!("--check {}", shell_word(it))));
        }
        let setup = if wanted.setup.is_empty() { "none" } else { &wanted.setup };
        flags.extend((wanted.setup != now.setup).then(|| format!("--setup {}", shell_word(setup))));
        if !self.context.is_a_run() {
            return Finding::blocking(format!("{problem}; it calls for `{}`", flags.join(" ")));
        }
        let uses = |setup: &str, word: &str| places_of(word, setup).next().is_some();
        let is_new = |(word, _): &(&str, _)| uses(&wanted.setup, word) && !uses(&now.setup, word);
        let hosts = BTreeSet::from_iter(REGISTRIES.into_iter().filter(is_new).flat_map(|(_, hosts)| hosts));
        flags.extend(hosts.into_iter().map(|host| format!("--allow-host {host}")));
        Finding::blocking(format!("{problem}, until `takeover resume {}`", flags.join(" ")))
            .detail("Only the owner can run that. Do without that change, or report `blocked` and quote this.")
    }
}
