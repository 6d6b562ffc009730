//! Finds secrets that work would add to the repository's history.

use std::collections::{HashMap, HashSet};

use lazy_regex::{regex, regex_is_match};

use super::{Entry, Repository, TreeId};
use crate::base::{Result, files};
use crate::model::{Commit, Finding};

const PATHS_PER_SEARCH: usize = 200;
const REMEDY: &str = "Take it out. Read a secret from the environment, make a key for tests when they run, and give \
                      settings by example in a file such as .env.example.";

impl Repository {
    /// Each file in which `tree` adds a known secret or a private key, or which is a new env file or should be encrypted, as `before` has it
    /// and as a finding. What `before` holds anywhere is no secret.
    pub(crate) async fn leaks(&self, before: &Commit, tree: &TreeId) -> Result<Vec<(Entry, Finding)>> {
        let (old, new) = self.both_sides(before.as_str(), &tree.0).await?;
        let (unfiltered, secrets) =
            tokio::try_join!(self.unfiltered(before, tree, &old, &new), self.secrets(before, tree, &old, &new))?;
        Ok([unfiltered, secrets].concat())
    }

    async fn secrets(
        &self,
        before: &Commit,
        tree: &TreeId,
        old: &[Entry],
        new: &[Entry],
    ) -> Result<Vec<(Entry, Finding)>> {
        let (known, mut leaks) = (self.host.secrets().distinctive(), Vec::new());
        let signs =
            known.iter().map(|(secret, _)| secret.as_str()).chain(["PRIVATE KEY"]).collect::<Vec<_>>().join("\n");
        let (old_objects, old): (HashSet<_>, HashMap<_, _>) =
            old.iter().map(|entry| (&entry.object, (&entry.path, entry))).unzip();
        for entries in new.chunks(PATHS_PER_SEARCH) {
            let suspects =
                self.files_with(&signs, &tree.0, &entries.iter().map(Entry::name).collect::<Vec<_>>()).await?;
            for entry in entries.iter().filter(|entry| !entry.is_absent() && !entry.is_submodule()) {
                let (Some(&earlier), name) = (old.get(&entry.path), entry.name()) else { continue };
                let is_new = earlier.is_absent();
                let may_be_env =
                    is_new && !old_objects.contains(&entry.object) && files::is_named_as_env_file(name.as_ref());
                // Git searches neither names nor links.
                let is_in_name = is_new && known.iter().any(|(secret, _)| name.contains(secret));
                if !(may_be_env || is_in_name || entry.is_link() || suspects.contains(&name)) {
                    continue;
                }
                let text = self.git.text(&["cat-file", "blob", &entry.object]).await?;
                let why = if may_be_env && regex_is_match!(r"(?m)^\W*(export )?\w+ *= *\S", &text) {
                    Some("it is a new env file".into())
                } else {
                    self.new_secret_in(&if is_in_name { format!("{name}\n{text}") } else { text }, before).await?
                };
                let finding = |why| Finding::blocking(format!("a file was left out of the work, because {why}"));
                leaks.extend(why.map(|why| {
                    (earlier.clone(), finding(why).at(self.host.secrets().mask(&name), None).detail(REMEDY))
                }));
            }
        }
        Ok(leaks)
    }

    /// Says which, if `text` has one that `before` does not.
    pub(crate) async fn new_secret_in(&self, text: &str, before: &Commit) -> Result<Option<String>> {
        let known = self.host.secrets().distinctive();
        let known = known.iter().filter(|(secret, _)| text.contains(secret));
        let named = |name: &Option<String>| {
            name.as_ref().map_or("one of the owner's secrets".into(), |name| format!("the owner's {name}"))
        };
        let mut found: Vec<_> = known.map(|(secret, name)| (secret.as_str(), named(name))).collect();
        for key in regex!(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?-----END").find_iter(text) {
            // All keys of one kind may begin alike. In a string literal, a line begins with the `n` of its escape.
            let last_line = regex!("[A-Za-z0-9+/]{40,}").find_iter(key.as_str()).last();
            found.extend(last_line.map(|line| (&line.as_str()[1..], "a private key".into())));
        }
        for (secret, what) in found {
            if self.files_with(secret, before.as_str(), &[]).await?.is_empty() {
                return Ok(Some(format!("it holds {what}")));
            }
        }
        Ok(None)
    }

    /// The files among `paths`, or among all, that have one of these lines. Arguments would show them to other users.
    async fn files_with(&self, lines: &str, tree: &str, paths: &[String]) -> Result<Vec<String>> {
        let search = ["--literal-pathspecs", "grep", "-lzF", "--no-color", "-f", "-", tree, "--"];
        let search: Vec<_> = search.into_iter().chain(paths.iter().map(String::as_str)).collect();
        let found = self.git.fed_if_yes(&search, lines).await?.unwrap_or_default();
        Ok(found.split('\0').filter_map(|name| Some(name.split_once(':')?.1.into())).collect())
    }
}
