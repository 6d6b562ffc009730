//! Breaks the code on purpose, to see that the gates notice.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lazy_regex::{regex, regex_is_match};
use takeover_core::{
    Change, Commit, Context, Edit, Error, Finding, Occasion, Result, Stage, Verdict, Verifier, async_trait, text,
};

use crate::integrity::{Harness, is_manifest, is_source, is_test};
use crate::results::{GateRun, Outcome};
use crate::suite::Suite;

/// No language takes this.
pub(crate) const NONSENSE: &str = ")] this file was broken on purpose ( \"\n";

/// Each file with no ending has to be read, to see whether it is a script.
const MOST_SCRIPTS: usize = 200;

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
    let suite = Suite::new(gates.into(), Vec::new(), false);
    let files = Files::of_source(commit, gates, context).await?;
    ruin(&files.subjects, &Edit::Write(NONSENSE.into()), &suite, commit, context).await
}

/// What each gate makes of `commit` once these files have had this edit.
async fn ruin(paths: &[String], edit: &Edit, suite: &Suite, commit: &Commit, context: &Context) -> Result<Vec<Canary>> {
    if paths.is_empty() {
        return Ok(vec![Canary::Inconclusive; suite.gates.len()]);
    }
    let whole = suite.at(commit, context).await?;
    let ruined =
        context.repository().derive(commit, paths.iter().map(|path| (path.clone(), edit.clone())).collect()).await?;
    let ruined = match suite.run_these(&suite.gates, &ruined, false, context).await {
        Err(Error::SetupFailed { .. }) => return Ok(vec![Canary::Noticed; suite.gates.len()]),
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

/// What the gates are there to test.
struct Files {
    subjects: Vec<String>,
    tests: Vec<String>,
}

impl Files {
    /// SQL and scripts count only where there is no other source. Beside it, a test that reads one of them would hide
    /// that the rest is tested in another copy.
    async fn of_source(commit: &Commit, gates: &[String], context: &Context) -> Result<Self> {
        let source = Self::at(commit, is_source, gates, context).await?;
        if !source.subjects.is_empty() {
            return Ok(source);
        }
        let others = Self::at(commit, |path| regex_is_match!(r"\.sql$|(^|/)[^./]+$", path), gates, context).await?;
        let (mut subjects, mut unnamed): (Vec<_>, Vec<_>) =
            others.subjects.into_iter().partition(|path| path.ends_with(".sql"));
        unnamed.truncate(MOST_SCRIPTS);
        let beginnings = context.repository().texts(commit, &unnamed, 2).await?;
        subjects.extend(unnamed.into_iter().zip(beginnings).filter(|it| it.1.as_deref() == Some("#!")).map(|it| it.0));
        Ok(Self { subjects, ..source })
    }

    /// Only the files of one kind are sorted, since that is slow.
    async fn at(commit: &Commit, is_wanted: fn(&str) -> bool, gates: &[String], context: &Context) -> Result<Self> {
        let harness = Harness::at(commit, gates, context).await?;
        let is_for_the_build = |path: &str| {
            is_manifest(path)
                || regex_is_match!(
                    r"(^|/)(setup\.py|build\.rs|go\.(mod|sum)|\.[^/]*|requirements[^/]*)$|\.config\.|[.-]lock",
                    path
                )
        };
        let paths = context.repository().paths(commit, &[]).await?.into_iter().filter(|path| is_wanted(path));
        let (tests, mut subjects): (Vec<_>, Vec<_>) = paths.partition(|path| is_test(path));
        let setup = context.state().settings.project.setup.unwrap_or_default();
        let scripts = regex!(r"(?:^|[;&|]|\b(?:sh|bash|python3?|node) )\s*(?:\./)?([\w./-]+)").captures_iter(&setup);
        let scripts: Vec<_> = scripts.map(|found| context.repository().path_from_root(&found[1])).collect();
        subjects.retain(|path| !harness.includes(path) && !is_for_the_build(path) && !scripts.contains(path));
        Ok(Self { subjects, tests })
    }

    /// Whether there are a few tests, and none of them names a source file or its folder.
    async fn has_only_placeholders(&self, commit: &Commit, context: &Context) -> Result<bool> {
        if !(1..=10).contains(&self.tests.len()) {
            return Ok(false);
        }
        let texts = context.repository().texts(commit, &self.tests, 1 << 20).await?;
        let words: HashSet<_> =
            texts.iter().flatten().flat_map(|text| regex!(r"[\w-]+").find_iter(text)).map(|it| it.as_str()).collect();
        Ok(!self
            .subjects
            .iter()
            .flat_map(|path| path.split('/'))
            .filter_map(|name| name.split('.').next())
            .any(|name| words.contains(name)))
    }
}

/// Tries the canary in a run, when the gates are first green, and stops the run if they could not tell good work from bad.
#[derive(Debug)]
pub(crate) struct Sight {
    suite: Arc<Suite>,
    /// The gates miss broken source, but do read other files, as a check of documents does.
    reads_only_other_files: AtomicBool,
    /// There was no source file to break when it last looked.
    had_no_source: AtomicBool,
}

impl Sight {
    pub(crate) fn new(suite: Arc<Suite>) -> Self {
        Self { suite, reads_only_other_files: false.into(), had_no_source: false.into() }
    }

    /// Whether a look would tell nothing new, and so can be left to the claim. It lists every file of the project.
    async fn can_wait(&self, change: &Change, context: &Context) -> Result<bool> {
        if change.occasion != Occasion::Progress {
            return Ok(false);
        }
        let changes = context.repository().changes(&change.base, &change.candidate).await?;
        Ok(self.reads_only_other_files.load(Ordering::Relaxed)
            || self.had_no_source.load(Ordering::Relaxed) && !changes.iter().any(|file| is_source(&file.path)))
    }

    /// Whether the gates would see broken source, were all else as at the base.
    async fn was_blinded(&self, files: &Files, change: &Change, context: &Context) -> Result<bool> {
        let repository = context.repository();
        let changed = repository.changes(&change.base, &change.candidate).await?.into_iter().map(|file| file.path);
        let undone: Vec<_> = changed
            .filter(|path| !files.subjects.contains(path))
            .map(|path| (path, Edit::AsIn(change.base.clone())))
            .collect();
        if undone.is_empty() {
            return Ok(false);
        }
        let commit = repository.derive(&change.candidate, undone).await?;
        Ok(ruin(&files.subjects, &Edit::Write(NONSENSE.into()), &self.suite, &commit, context)
            .await?
            .contains(&Canary::Noticed))
    }

    fn blind(&self, what: &str) -> Error {
        Error::usage(
            format!(
                "the gate `{}` stays green when {what}, so it cannot verify the work",
                text::one_line(&self.suite.gates.join("`, `"), 300)
            ),
            "Either it cannot fail, or it tests another copy of the code, such as one that you installed. Give a gate \
             that tests the checkout, and install the project with --setup. To rely on the reviewers alone, pass `--gate none`.",
        )
    }
}

#[async_trait]
impl Verifier for Sight {
    fn name(&self) -> String {
        "canary".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.suite.fingerprint())
    }

    fn is_due(&self, change: &Change) -> bool {
        change.occasion != Occasion::Proposal && !change.is_blocked()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        if !context.is_a_run() || self.can_wait(change, context).await? {
            return Ok(Verdict::default());
        }
        let (suite, commit) = (&self.suite, &change.candidate);
        let files = Files::of_source(commit, &suite.gates, context).await?;
        self.had_no_source.store(files.subjects.is_empty(), Ordering::Relaxed);
        if !self.reads_only_other_files.load(Ordering::Relaxed) {
            let (runs, nonsense) = (suite.at(commit, context).await?, Edit::Write(NONSENSE.into()));
            let found = ruin(&files.subjects, &nonsense, suite, commit, context).await?;
            // A linter notices nonsense even if the tests run another copy of the code.
            let has_tests = runs.iter().take(found.len()).any(|run| run.results.ran() > 0);
            let deciding: Vec<_> =
                runs.iter().zip(found).filter(|(run, _)| !has_tests || run.results.ran() > 0).collect();
            let missed = deciding.iter().filter(|(_, canary)| *canary == Canary::Missed);
            let note = |(run, _): &(&GateRun, _)| {
                Finding::note(format!("the gate `{}` stays green when the source is broken", run.name()))
            };
            let mut verdict = Verdict::from_iter(missed.map(note));
            verdict.is_lasting = deciding.iter().any(|(_, canary)| *canary == Canary::Noticed);
            // With no source yet, it is tried again when there is some.
            if verdict.is_lasting || verdict.findings.is_empty() {
                return Ok(verdict);
            }
            // The work may be to write the first real test.
            if has_tests && !change.occasion.is_claim() && files.has_only_placeholders(commit, context).await? {
                return Ok(verdict);
            }
            if self.was_blinded(&files, change, context).await? {
                return Ok(Verdict::from_iter([Finding::blocking(
                    "with the work's changes to them, the gates stay green when the source is broken",
                )]));
            }
            let others = Files::at(commit, |path| !is_source(path), &suite.gates, context).await?;
            let found = ruin(&others.subjects, &Edit::Remove, suite, commit, context).await?;
            if !found.contains(&Canary::Noticed) {
                return Err(self.blind("all of the source is broken"));
            }
            self.reads_only_other_files.store(true, Ordering::Relaxed);
        }
        let changes = context.repository().changes(&change.base, commit).await?;
        let is_product = |path: &String| files.subjects.contains(path) && !regex_is_match!(r"(^|/)docs?/", path);
        match changes.iter().find(|file| change.occasion.is_claim() && is_product(&file.path)) {
            Some(file) => {
                Err(self.blind(&format!("{}, which the work changes, is broken", text::one_line(&file.path, 200))))
            }
            None => Ok(Verdict::default()),
        }
    }
}
