//! Explains the gates of a project that has no test yet, or has outgrown its setup.

use lazy_regex::{regex, regex_is_match};
use takeover_core::{Change, Context, Error, Exit, Finding, Occasion, Result, text};

use crate::detection::Detected;
use crate::integrity::{is_source, is_test};
use crate::results::GateRun;
use crate::suite::Suite;

/// As pytest, unittest, jest, vitest, mocha and ctest say it.
const NO_TESTS: [&str; 5] =
    ["no tests ran", "NO TESTS RAN", "No tests found", "No test files found", "No tests were found"];

/// The hosts of npm, Yarn and PyPI. A download needs all of a registry's, and only the first is refused at first.
const REGISTRIES: [&[&str]; 3] =
    [&["registry.npmjs.org"], &["registry.yarnpkg.com"], &["pypi.org", "files.pythonhosted.org"]];

const LEFT_TO_THE_OWNER: &str =
    "Only the owner can run that. Do without the dependency, or report `blocked` and quote this.";

/// A note, if a gate is red only because the project is new, and has no test yet.
pub(super) async fn no_test_yet(run: &GateRun, change: &Change, context: &Context) -> Result<Option<Finding>> {
    let found_none = run.results.tests.is_empty() && NO_TESTS.iter().any(|sign| run.output.contains(sign));
    if change.occasion != Occasion::Baseline || !found_none {
        return Ok(None);
    }
    let is_a_test =
        |path: &String| is_test(path) && is_source(path) && !regex_is_match!(r"(__init__|conftest)\.py$", path);
    let has_tests = context.repository().paths(&change.candidate, &[]).await?.iter().any(is_a_test);
    Ok((!has_tests)
        .then(|| Finding::note(format!("the gate `{}` is red until the work adds a first test", run.name()))))
}

/// A project that had nothing to install has no setup, and only its owner can give it one.
pub(super) async fn first_dependency(runs: &[GateRun], change: &Change, context: &Context) -> Result<Option<Finding>> {
    let gates: Vec<_> = runs
        .iter()
        .filter(|run| run.lacks_a_package() || run.exit == Exit::Code(127))
        .map(|run| run.command.clone())
        .collect();
    let state = context.state();
    if gates.is_empty() || state.settings.project.setup.is_some() {
        return Ok(None);
    }
    let setup =
        async |commit: &str| Ok::<_, Error>(Detected::at(commit, context.repository()).await?.setup(&gates, &[]));
    let (None, Some(setup)) = (setup(change.base.as_str()).await?, setup(change.candidate.as_str()).await?) else {
        return Ok(None);
    };
    let was_refused = |hosts: &&[&str]| state.refusals.iter().any(|it| it.host.to_string() == hosts[0]);
    let hosts = REGISTRIES.into_iter().filter(was_refused).flatten().map(|host| format!(" --allow-host {host}"));
    let remedy = format!("takeover resume --setup {}{}", text::shell_word(&setup), String::from_iter(hosts));
    let finding = Finding::blocking(format!("nothing installs the project's first dependency, until `{remedy}`"));
    Ok(Some(finding.detail(LEFT_TO_THE_OWNER)))
}

/// The detected setup would take a package of the repository's own from a registry, where that name may be a stranger's.
pub(super) async fn new_sibling(suite: &Suite, change: &Change, context: &Context) -> Result<Option<Finding>> {
    let (repository, state) = (context.repository(), context.state());
    let Some(now) = state.settings.project.setup.as_ref().filter(|it| it.contains("pip install")) else {
        return Ok(None);
    };
    let is_a_manifest = |path: &str| regex_is_match!(r"(pyproject\.toml|setup\.py|requirements\.txt)$", path);
    if change.base == change.candidate
        || !repository.changes(&change.base, &change.candidate).await?.iter().any(|it| is_a_manifest(&it.path))
    {
        return Ok(None);
    }
    let setup = async |commit: &str| {
        Ok::<_, Error>(Detected::at(commit, repository).await?.setup(&suite.gates, &suite.checks).unwrap_or_default())
    };
    let wanted = setup(change.candidate.as_str()).await?;
    let mut links = regex!(r" -e (\S+/)").captures_iter(&wanted).map(|it| it.extract());
    let Some((_, [folder])) = links.find(|(link, _)| wanted.matches(link).count() > now.matches(link).count()) else {
        return Ok(None);
    };
    let remedy = format!("takeover resume --setup {}", text::shell_word(&wanted));
    let finding = Finding::blocking(format!("setup does not install the repository's own {folder}, until `{remedy}`"));
    Ok((setup(state.base.as_str()).await? == *now).then(|| finding.detail(LEFT_TO_THE_OWNER)))
}
