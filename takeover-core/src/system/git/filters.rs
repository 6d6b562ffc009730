//! Keeps plain text from being stored where the owner's git would have encrypted it.

use std::collections::{BTreeMap, HashSet};

use super::{Entry, Repository, TreeId, nul_separated};
use crate::base::{At, Result};
use crate::model::{Commit, Finding};

impl Repository {
    /// Each file that `tree` writes under a filter which encrypts, as `before` has it and as a finding. Filters are off
    /// in a run, so such a file would be stored just as the worker wrote it.
    pub(super) async fn unfiltered(
        &self,
        before: &Commit,
        tree: &TreeId,
        old: &[Entry],
        new: &[Entry],
    ) -> Result<Vec<(Entry, Finding)>> {
        let stored: HashSet<_> = old.iter().map(|entry| &entry.object).collect();
        let written = new.iter().filter(|entry| entry.mode.starts_with("100") && !stored.contains(&entry.object));
        let paths = nul_separated(written.map(|entry| &entry.path));
        let mut filters = filters_of(&self.git, &[], &paths).await?;
        // The work may have attributes that the owner's checkout has not.
        if !self.disabled_filters.is_empty() {
            let folder = tempfile::tempdir().at(std::env::temp_dir())?;
            let git = self.git.clone().env("GIT_INDEX_FILE", folder.path().join("index"));
            for source in [before.as_str(), &tree.0] {
                git.bytes(&["read-tree", source]).await?;
                filters.extend(filters_of(&git, &["--cached"], &paths).await?);
            }
        }
        let mut found = Vec::new();
        for (entry, filter) in old.iter().filter_map(|entry| Some((entry, filters.get(&entry.path)?))) {
            if self.may_encrypt(filter).await? {
                let title = format!(
                    "a file was left out of the work, because git's filter `{filter}` must encrypt it, and is off in a run"
                );
                let remedy = "Undo the edit. If the task needs it, report `blocked`, and the owner can make it.";
                found.push((entry.clone(), Finding::blocking(title).at(entry.name(), None).detail(remedy)));
            }
        }
        Ok(found)
    }

    /// By its name, or because it changes a file again on the way out. One that only strips or formats does not.
    async fn may_encrypt(&self, filter: &str) -> Result<bool> {
        if lazy_regex::regex_is_match!(r"(?i)crypt|secret|sops|vault|strongbox|cipher|gpg|\bage(nix)?\b", filter) {
            return Ok(true);
        }
        let smudge = self.git.stdout_if_yes(&["config", &format!("filter.{filter}.smudge")]).await?;
        let process = self.git.stdout_if_yes(&["config", &format!("filter.{filter}.process")]).await?;
        Ok(smudge.or(process).is_some_and(|command| !["", "cat"].contains(&command.trim())))
    }
}

async fn filters_of(git: &super::Git, options: &[&str], paths: &[u8]) -> Result<BTreeMap<Vec<u8>, String>> {
    let answer = git.feed(&[&["check-attr", "-z", "--stdin"], options, &["filter"]].concat(), paths).await?;
    let words: Vec<_> = answer.split(|byte| *byte == 0).collect();
    let named = words
        .as_chunks()
        .0
        .iter()
        .map(|[path, _, filter]| (path.to_vec(), String::from_utf8_lossy(filter).into_owned()));
    Ok(named.filter(|(_, filter)| !["unspecified", "unset", "set", "lfs"].contains(&filter.as_str())).collect())
}
