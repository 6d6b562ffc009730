//! The paths that a member may change.

use std::collections::HashSet;
use std::str::FromStr;

use async_trait::async_trait;

use crate::base::{Error, Result, text};
use crate::model::{Change, Commit, Finding, Occasion, PlanFile, Verdict};
use crate::runtime::{Context, Verifier};

const LONGEST_CLAIM: usize = 500;

/// A set of paths. Glob crates can match a path, but cannot say whether two patterns share one.
#[derive(Debug)]
pub(super) struct Pattern(Vec<Part<Name>>);

type Name = Vec<Part<char>>;

#[derive(Debug, PartialEq)]
enum Part<T> {
    One(T),
    /// Any number, or none.
    Any,
}

impl Pattern {
    pub(super) fn literal(path: &str) -> Self {
        Self(path.split('/').map(|name| Part::One(name.chars().map(Part::One).collect())).collect())
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        meet(&self.0, &other.0, |one, other| meet(one, other, char::eq))
    }
}

/// Whether some sequence fits both.
fn meet<T>(one: &[Part<T>], other: &[Part<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    // Most pairs differ at once.
    if matches!((one.first(), other.first()), (Some(Part::One(ours)), Some(Part::One(theirs))) if !agree(ours, theirs))
    {
        return false;
    }
    let mut meets_from = vec![vec![false; other.len() + 2]; one.len() + 2];
    for (i, j) in (0..=one.len()).rev().flat_map(|i| (0..=other.len()).rev().map(move |j| (i, j))) {
        meets_from[i][j] = match (one.get(i), other.get(j)) {
            (None, None) => true,
            (Some(Part::Any), _) | (_, Some(Part::Any)) => meets_from[i + 1][j] || meets_from[i][j + 1],
            (Some(Part::One(ours)), Some(Part::One(theirs))) => meets_from[i + 1][j + 1] && agree(ours, theirs),
            _ => false,
        };
    }
    meets_from[0][0]
}

impl FromStr for Pattern {
    type Err = Error;

    /// It takes in all that is beneath it, unless it ends in a name with a `*`.
    fn from_str(claim: &str) -> Result<Self> {
        let claim = claim.trim();
        let names: Vec<_> = claim.split('/').filter(|name| !["", "."].contains(name)).collect();
        if claim.is_empty() || claim.len() > LONGEST_CLAIM || claim.contains(['\\', '{', '?']) || names.contains(&"..")
        {
            let problem = format!("`{}` cannot be claimed", text::one_line(claim, 80));
            return Err(Error::usage(
                problem,
                "Write a path within the project, such as src/api/ or tests/test_*.py. Only * and ** are special.",
            ));
        }
        let letter = |c| if c == '*' { Part::Any } else { Part::One(c) };
        let part = |name: &&str| if *name == "**" { Part::Any } else { Part::One(name.chars().map(letter).collect()) };
        let goes_deeper = claim.ends_with('/') || names.last().is_none_or(|name| !name.contains('*'));
        Ok(Self(names.iter().map(part).chain(goes_deeper.then_some(Part::Any)).collect()))
    }
}

/// Blocks a change outside a member's claims, and doubts one that takes back other members' work.
pub(super) struct Claims {
    pub(super) paths: Vec<String>,
    /// Where the fleet began.
    pub(super) origin: Commit,
}

#[async_trait]
impl Verifier for Claims {
    fn name(&self) -> String {
        "claims".into()
    }

    fn settings(&self) -> serde_json::Value {
        self.paths.clone().into()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let patterns = self.paths.iter().map(|claim| claim.parse()).collect::<Result<Vec<Pattern>>>()?;
        let (repository, state) = (context.repository(), context.state());
        let records: Vec<_> = state.charter.plan.iter().flat_map(PlanFile::records).collect();
        let is_claimed = |path: &String| {
            let within = path.strip_prefix(&state.folder).map(Pattern::literal);
            records.contains(path) || within.is_some_and(|path| patterns.iter().any(|pattern| pattern.overlaps(&path)))
        };
        let changed = repository.differences(change.base.as_str(), change.candidate.as_str()).await?;
        let remedy = format!("Undo that. These are the paths that you may change: {}", self.paths.join(", "));
        let strays = changed.iter().map(|entry| entry.name()).filter(|path| !is_claimed(path));
        let stray = |path| Finding::blocking("a path outside the claim was changed").at(path, None).detail(&remedy);
        let mut verdict = Verdict::from_iter(strays.map(stray));
        // The owner's branch is still in the member's copy, and lacks what the members before it have done.
        if change.occasion == Occasion::Claim && change.base != self.origin {
            let names = async |commit: &Commit| {
                let entries = repository.differences(self.origin.as_str(), commit.as_str()).await?;
                Ok::<_, Error>(HashSet::<_>::from_iter(entries.iter().map(|entry| entry.name())))
            };
            let (theirs, left) = (names(&state.base).await?, names(&change.candidate).await?);
            let mut undone = Vec::new();
            for file in repository.changes(&change.base, &change.candidate).await? {
                // A member may well remove one file that another has added, such as a stand-in.
                if theirs.contains(&file.path)
                    && !left.contains(&file.path)
                    && (theirs.is_disjoint(&left) || repository.file(&self.origin, &file.path).await?.is_some())
                {
                    undone.push(file.path);
                }
            }
            let finding = |path| Finding::suspect("the work takes back what another member had changed").at(path, None);
            verdict.findings.extend(undone.into_iter().map(finding));
        }
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn two_claims_overlap_when_some_path_is_in_both() {
        for (one, other, expected) in [
            ("src", "src/api/a.rs", true),
            ("src/api", "src/api2", false),
            ("./src/", "/src/**", true),
            (".", "anything", true),
            ("src/*.rs", "src/api/", false),
            ("src/*.rs", "src/ma*", true),
            ("**/*.md", "**/*.rs", false),
            ("**/*.md", "src/", true),
            ("tests/a*z.py", "tests/*m*.py", true),
            ("tests/a*.py", "tests/b*.py", false),
            ("crates/*/", "crates/core/src/lib.rs", true),
            ("app/[id]/", "app/i/", false),
        ] {
            let (one, other): (Pattern, Pattern) = (one.parse().unwrap(), other.parse().unwrap());
            assert_eq!([one.overlaps(&other), other.overlaps(&one)], [expected; 2], "{one:?} and {other:?}");
        }
    }

    #[test]
    fn a_star_in_a_files_name_is_only_a_letter() {
        assert!(!"src/a.rs".parse::<Pattern>().unwrap().overlaps(&Pattern::literal("src/*")));
    }
}
