//! Runs one side's tests on the other's code, and takes out of their way what says nothing of that code.

use lazy_regex::regex_is_match;
use takeover_core::{Commit, Context, Edit, Error, Result};

use super::leniency::{lenient, lenient_file};
use super::test_changes::{Side, TestChanges};
use crate::results::GateRun;
use crate::suite::Suite;

/// Runs commands on a commit that has parts of both sides. A setup that fails there is a result too.
pub(super) async fn crossed(
    suite: &Suite,
    commands: &[String],
    commit: &Commit,
    context: &Context,
) -> Result<Vec<GateRun>> {
    match suite.run_these(commands, commit, true, context).await {
        Err(Error::SetupFailed { exit, output, .. }) => {
            let failed = |command: &String| GateRun {
                signs: Default::default(),
                command: command.clone(),
                exit,
                output: output.clone(),
                results: Default::default(),
                log: None,
                outage: None,
            };
            Ok(commands.iter().map(failed).collect())
        }
        runs => runs,
    }
}

/// The edits that give the other side what this one installs.
pub(super) async fn dependencies_of(side: Side, tests: &TestChanges, context: &Context) -> Result<Vec<(String, Edit)>> {
    let names_dependencies = |path: &String| {
        regex_is_match!(
            r"(?x) (^|/) ( package(-lock)?\.json | pnpm-lock\.yaml | [^/]*\.lock | pyproject\.toml | setup\.(cfg|py) | Pipfile
                | requirements([^/]*|/[^/]+)\.txt | Cargo\.toml | go\.(mod|sum) | pom\.xml | build\.gradle(\.kts)? ) $",
            path
        )
    };
    let changed = context.repository().changes(&tests.sides[0], &tests.sides[1]).await?.into_iter().map(|it| it.path);
    Ok(changed.filter(names_dependencies).map(|path| (path, Edit::AsIn(tests.sides[side as usize].clone()))).collect())
}

/// The gates, and the edits to `commit`, with which a linter that fails does not keep the tests from running.
pub(super) async fn past_linters(
    commit: &Commit,
    gates: &[String],
    tests: &TestChanges,
    context: &Context,
) -> Result<(Vec<String>, Vec<(String, Edit)>)> {
    let repository = context.repository();
    let scripts: Vec<_> = tests.harness.scripts().cloned().chain([repository.path_from_root("package.json")]).collect();
    let texts = repository.texts(commit, &scripts, 1 << 20).await?;
    let edit =
        |(path, text): (String, Option<String>)| Some((path.clone(), Edit::Write(lenient_file(&path, &text?)?.into())));
    let gates = gates.iter().map(|gate| lenient(gate)).collect();
    Ok((gates, scripts.into_iter().zip(texts).filter_map(edit).collect()))
}
