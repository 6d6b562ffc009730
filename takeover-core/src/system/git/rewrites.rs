//! Knows delivered work again after the owner has amended, rebased or squashed it.
//!
//! Work that was undone leaves the same reflog as work that was squashed, and the owner's own commits may share lines
//! with it. To take it for delivered would be a false "merged", so most of it must be there.

use std::collections::HashMap;

use lazy_regex::regex_is_match;

use super::lines::Share;
use super::{Delivered, Entry, Repository};
use crate::base::Result;
use crate::model::Commit;

const MOST_COMPARED: usize = 50;
const LARGEST_COMPARED: usize = 1 << 20;

/// What the reflogs of some branches say.
#[derive(Default)]
struct Past {
    places: Vec<Commit>,
    /// What each commit that was amended has become in the end.
    amended: HashMap<Commit, Commit>,
}

impl Repository {
    /// Counts as delivered, and returns, the work whose commit a branch once had and now has in another form. `tip` is
    /// where the branch stands.
    pub(crate) async fn note_rewrites(&self, run: &str, tip: &Commit) -> Result<Vec<Commit>> {
        let mut rewrites = Vec::new();
        for Delivered { work, commit } in self.once_had(run, tip).await? {
            if self.is_ancestor(commit.as_str(), tip.as_str()).await? || self.has_most_of(&commit, tip).await? {
                rewrites.push(Delivered { work, commit: tip.clone() });
            }
        }
        if !rewrites.is_empty() {
            self.note_deliveries(run, &rewrites).await?;
        }
        Ok(rewrites.into_iter().map(|it| it.work).collect())
    }

    /// The deliveries that the branch at `tip` has had and no longer has, each as it was last amended.
    pub(crate) async fn once_had(&self, run: &str, tip: &Commit) -> Result<Vec<Delivered>> {
        let mut missing = self.deliveries(run, &[]).await?;
        if !missing.is_empty() {
            let there = self.deliveries(run, &[tip.as_str()]).await?;
            missing.retain(|it| there.iter().all(|known| known.work != it.work));
        }
        let (past, mut had) = (if missing.is_empty() { Past::default() } else { self.past_of(tip).await? }, Vec::new());
        for Delivered { work, commit } in missing.into_iter().filter(|_| !past.places.is_empty()) {
            if self.beyond(&commit, &Vec::from_iter(&past.places)).await?.is_empty() {
                had.push(Delivered { work, commit: past.amended.get(&commit).unwrap_or(&commit).clone() });
            }
        }
        Ok(had)
    }

    /// That of the owner's branches which are at `tip`.
    async fn past_of(&self, tip: &Commit) -> Result<Past> {
        let names = ["for-each-ref", "--format=%(refname)", &format!("--points-at={tip}"), "refs/heads/"];
        let mut past = Past::default();
        for name in self.git.bytes(&names).await?.split_inclusive(|byte| *byte == b'\n') {
            let log = self.git.feed(&["log", "-g", "--no-show-signature", "--format=%H %gs", "--stdin"], name).await?;
            let mut amended_to: Option<Commit> = None;
            for (place, reason) in String::from_utf8_lossy(&log).lines().filter_map(|line| line.split_once(' ')) {
                let place = Commit(place.into());
                past.amended.extend(amended_to.clone().map(|latest| (place.clone(), latest)));
                amended_to = reason.starts_with("commit (amend)").then(|| amended_to.unwrap_or(place.clone()));
                past.places.push(place);
            }
        }
        Ok(past)
    }

    /// Whether `tip` has more than half of what `commit` changed, in at least half of its files.
    async fn has_most_of(&self, commit: &Commit, tip: &Commit) -> Result<bool> {
        let Some(parent) = self.resolve(&format!("{commit}^")).await? else { return Ok(false) };
        let changed = self.differences(parent.as_str(), commit.as_str()).await?;
        // Whoever adds the same dependency writes the same lines there.
        let is_telling = |path: &String| changed.len() == 1 || !regex_is_match!(r"[.-]lock\b|(^|/)go\.sum$", path);
        let paths: Vec<_> = changed.iter().map(Entry::name).filter(is_telling).take(MOST_COMPARED).collect();
        let read = async |commit| self.texts(commit, &paths, LARGEST_COMPARED).await;
        let (before, after, now) = tokio::try_join!(read(&parent), read(commit), read(tip))?;
        let share = |at: usize| Share::of([&before, &after, &now].map(|texts| texts[at].as_deref()));
        let shares: Vec<_> = (0..paths.len()).map(share).collect();
        let (kept, whole) = shares.iter().fold((0, 0), |(kept, whole), it| (kept + it.kept, whole + it.whole));
        Ok(kept * 2 > whole && shares.iter().filter(|it| it.kept > 0).count() * 2 >= shares.len())
    }
}
