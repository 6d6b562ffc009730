//! Finds secrets that work would add to the repository's history.

use lazy_regex::regex;

use super::{Entry, Repository, TreeId};
use crate::base::{Result, files, platform};
use crate::model::{Commit, Finding};

const PATHS_PER_SEARCH: usize = 200;
const REMEDY: &str = "Take it out. Read a secret from the environment, make a key for tests when they run, and give \
                      settings by example in a file such as .env.example.";

impl Repository {
    /// Each file in which `tree` adds a known secret or a private key, or which is a new env file, as `before` has it
    /// and as a finding. What `before` holds anywhere is no secret.
    pub(crate) async fn leaks(&self, before: &Commit, tree: &TreeId) -> Result<Vec<(Entry, Finding)>> {
        let (known, mut leaks) = (self.host.secrets().distinctive(), Vec::new());
        let signs = known.iter().map(String::as_str).chain(["PRIVATE KEY"]).collect::<Vec<_>>().join("\n");
        for entries in self.differences(before.as_str(), &tree.0).await?.chunks(PATHS_PER_SEARCH) {
            let suspects =
                self.files_with(&signs, &tree.0, &entries.iter().map(Entry::name).collect::<Vec<_>>()).await?;
            for entry in entries {
                let is_new = entry.mode == "000000";
                let why = if is_new && files::is_named_as_env_file(platform::path_from_bytes(&entry.path)) {
                    Some("it is a new env file")
                } else if suspects.contains(&entry.name()) {
                    self.new_secret_in(&format!("{}:{}", tree.0, entry.name()), &known, before).await?
                } else {
                    None
                };
                let finding = |why| Finding::blocking(format!("a file was left out of the work, because {why}"));
                leaks.extend(why.map(|why| (entry.clone(), finding(why).at(entry.name(), None).detail(REMEDY))));
            }
        }
        Ok(leaks)
    }

    async fn new_secret_in(&self, file: &str, known: &[String], before: &Commit) -> Result<Option<&'static str>> {
        let text = self.git.text(&["cat-file", "blob", file]).await?;
        let keys = regex!(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END").captures_iter(&text);
        // All keys of one kind may begin alike.
        let keys =
            keys.filter_map(|key| Some(regex!("[A-Za-z0-9+/]{40,}").find_iter(key.get(1)?.as_str()).last()?.as_str()));
        let known = known
            .iter()
            .filter(|secret| text.contains(*secret))
            .map(|it| (it.as_str(), "it holds one of the owner's secrets"));
        // In a string literal, a line begins with the `n` of its escape.
        let found: Vec<_> = known.chain(keys.map(|line| (&line[1..], "it holds a private key"))).collect();
        for (secret, why) in found {
            if self.files_with(secret, before.as_str(), &[]).await?.is_empty() {
                return Ok(Some(why));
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
