//! Breaks the code on purpose, to see that the gates notice.

use takeover_core::{Commit, Context, Edit, Error, Result};

use crate::integrity::{Harness, is_source};
use crate::results::{GateRun, Outcome};

/// No language takes this.
const NONSENSE: &str = ")] this file was broken on purpose ( \"\n";

/// What a gate made of code that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Canary {
    /// It went red, or lost tests that had passed.
    Noticed,
    /// It stayed as it was. Either it cannot fail, or it tests another copy of the code, such as one that the
    /// owner installed.
    Missed,
    /// It was red already with no passing test to lose, or there is no source file to break.
    Inconclusive,
}

/// Runs each gate on `commit`, and again with every source file ruined, other than tests and the gates' own scripts.
pub async fn canary(gates: &[String], commit: &Commit, context: &Context) -> Result<Vec<Canary>> {
    let (repository, harness) = (context.repository(), Harness::at(commit, gates, context).await?);
    let is_product = |path: &String| {
        let is_build_script =
            ["setup.py", "build.rs"].iter().any(|name| path.ends_with(name)) || path.contains(".config.");
        is_source(path) && !harness.includes(path) && !is_build_script
    };
    let ruins: Vec<_> = repository
        .paths(commit, &[])
        .await?
        .into_iter()
        .filter(is_product)
        .map(|path| (path, Edit::Write(NONSENSE.into())))
        .collect();
    if ruins.is_empty() {
        return Ok(vec![Canary::Inconclusive; gates.len()]);
    }
    let suite = crate::suite::Suite::new(gates.into(), Vec::new(), false);
    let whole = suite.run(commit, false, context).await?;
    let ruined = match suite.run(&repository.derive(commit, ruins).await?, false, context).await {
        Err(Error::SetupFailed { .. }) => return Ok(vec![Canary::Noticed; gates.len()]),
        ruined => ruined?,
    };
    let passes = |run: &GateRun| run.results.with(Outcome::Passed).count();
    let verdict = |(whole, ruined): (&GateRun, &GateRun)| match () {
        () if ruined.exit.success() => Canary::Missed,
        () if whole.exit.success() || passes(ruined) < passes(whole) => Canary::Noticed,
        () if passes(whole) > 0 => Canary::Missed,
        () => Canary::Inconclusive,
    };
    Ok(whole.iter().zip(&ruined).map(verdict).collect())
}
