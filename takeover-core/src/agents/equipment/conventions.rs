//! `CLAUDE.md`, `AGENTS.md`, `.claude/rules`, and the files that they import.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use super::{File, FrontMatter, Shelf, Source};
use crate::base::Result;
use crate::model::Commit;
use crate::system::Repository;

const NAMES: [&str; 4] = ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "CLAUDE.local.md"];
/// As in Claude Code.
const DEEPEST_IMPORT: usize = 5;

/// One file of instructions for agents.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Convention {
    /// Its path from the repository's root.
    pub path: String,
    /// What it says.
    pub text: String,
    /// The folder that it is for, from the repository's root and ending in a slash, unless it is for the whole project.
    pub folder: Option<String>,
    /// A rule's `paths` field, if its patterns start at the project's folder.
    pub(crate) paths: Option<String>,
}

impl Convention {
    /// Whether a file, named from the repository's root, is in the folder that this is for.
    pub fn covers(&self, path: &str) -> bool {
        self.folder.as_ref().is_none_or(|folder| path.starts_with(folder))
    }

    /// Its text under a heading, for an agent that is to follow it. Its imports come by themselves, so each mention
    /// is made a code span, which no agent takes for an import.
    pub(crate) fn titled(&self) -> String {
        let mut text = self.text.trim_end().to_owned();
        for mention in mentions(&text).into_iter().rev() {
            text.insert(mention.end, '`');
            text.insert(mention.start, '`');
        }
        let scope = self.folder.as_ref().map(|folder| format!(", for the files in `{folder}`")).unwrap_or_default();
        format!("# From `{}`{scope}\n\n{text}\n\n", self.path)
    }
}

impl Repository {
    /// What `commit` holds of `CLAUDE.md`, `AGENTS.md` and `.claude/rules` in any folder, and what those import.
    /// Outer folders come first. A file over 4 MB is left out.
    pub async fn conventions(&self, commit: &Commit) -> Result<Vec<Convention>> {
        Shelf::of_base(self, commit).await?.conventions(None).await
    }
}

/// A file, with the scope that it has from its place or from the file that imports it.
struct Pending {
    file: File,
    bytes: Vec<u8>,
    folder: Option<String>,
    paths: Option<String>,
    depth: usize,
}

impl Shelf<'_> {
    /// The folders that may hold something for agents: the project's and all above it, and then the others.
    pub(crate) fn equipped_folders(&self) -> Vec<PathBuf> {
        let project = self.repository.project_folder();
        let holder = |path: &PathBuf| {
            let within = path.ancestors().take_while(|path| *path != self.repository.root());
            let is_named = |path: &&Path| NAMES.iter().any(|name| path.ends_with(name));
            let found = within.filter(|path| path.ends_with(".claude")).last();
            Some(found.or(Some(path.as_path()).filter(is_named))?.parent()?.to_owned())
        };
        let others: BTreeSet<_> = self.paths().filter_map(holder).filter(|it| !project.starts_with(it)).collect();
        let outer: Vec<_> = project.ancestors().map(PathBuf::from).collect();
        outer.into_iter().rev().chain(others).collect()
    }

    /// With the folder of the owner's configuration, their own files are read too.
    pub(crate) async fn conventions(&mut self, config: Option<&Path>) -> Result<Vec<Convention>> {
        let source = if config.is_some() { Source::BaseOrOwner } else { Source::Base };
        let mut pending = self.instruction_files(config, source).await?;
        let mut conventions = Vec::<(PathBuf, Convention)>::new();
        while let Some(Pending { file, bytes, folder, paths, depth }) = pending.pop_front() {
            let convention = Convention { path: self.name(&file.path), text: Self::text(&bytes), folder, paths };
            let repeats = |(real, earlier): &(PathBuf, Convention)| {
                let is_as_wide = earlier.covers(convention.folder.as_deref().unwrap_or_default())
                    && (earlier.paths.is_none() || earlier.paths == convention.paths);
                let is_a_copy = earlier.text == convention.text && real.parent() == file.real.parent();
                is_as_wide && (*real == file.real || is_a_copy)
            };
            if convention.text.trim().is_empty() || conventions.iter().any(repeats) {
                continue;
            }
            if depth < DEEPEST_IMPORT && (depth == 0 || file.is_markdown()) {
                let imports = self.imports(&file, &convention.text, source);
                for (file, bytes) in self.read(imports).await?.into_iter().rev() {
                    let (folder, paths) = (convention.folder.clone(), convention.paths.clone());
                    pending.push_front(Pending { file, bytes, folder, paths, depth: depth + 1 });
                }
            }
            conventions.push((file.real, convention));
        }
        Ok(conventions.into_iter().map(|(_, convention)| convention).collect())
    }

    async fn instruction_files(&mut self, config: Option<&Path>, source: Source) -> Result<VecDeque<Pending>> {
        let project = self.repository.project_folder();
        let owners = config.map(|config| (project.clone(), vec![config.join("CLAUDE.md")], config.join("rules")));
        let places = self.equipped_folders().into_iter().map(|folder| {
            let (named, rules) = (NAMES.map(|name| folder.join(name)).into(), folder.join(".claude/rules"));
            (folder, named, rules)
        });
        let mut found = Vec::new();
        for (folder, named, rules) in owners.into_iter().chain(places) {
            let rules = self.files(&rules, source)?.into_iter().filter(File::is_markdown);
            let files = named.iter().filter_map(|path| self.find(path, source)).chain(rules);
            // A committed link is no way to have any file of the owner's read out.
            found.extend(files.filter(|it| it.is_committed() || it.is_markdown()).map(|file| (file, folder.clone())));
        }
        let read = self.read(found.iter().map(|(file, _)| file.clone()).collect()).await?;
        let scoped = |(file, bytes): (File, Vec<u8>)| {
            let (_, folder) = found.iter().find(|(known, _)| known.path == file.path)?;
            let paths = FrontMatter::of(&Self::text(&bytes)).field("paths").map(String::from);
            let paths = paths.filter(|_| *folder == project);
            let folder = (!project.starts_with(folder)).then(|| format!("{}/", self.name(folder)));
            Some(Pending { file, bytes, folder, paths, depth: 0 })
        };
        Ok(read.into_iter().filter_map(scoped).collect())
    }

    /// Of the owner's files, a committed one may import only Markdown, since it could name a key.
    fn imports(&mut self, importer: &File, text: &str, source: Source) -> Vec<File> {
        let mut imports = Vec::new();
        for mention in mentions(text) {
            let written = text[mention.start + 1..mention.end].replace("\\ ", " ");
            let written = written.split('#').next().unwrap_or_default();
            let find = |written: &str| match written.strip_prefix("~/") {
                Some(within) => self.find(&self.repository.locate(Path::new("~")).join(within), source),
                None => self.find(&importer.real.parent()?.join(written), source),
            };
            let Some(file) = find(written).or_else(|| find(written.trim_end_matches(['.', ',', ';', ':', ')']))) else {
                continue;
            };
            match importer.is_committed() && !file.is_committed() && !file.is_markdown() {
                _ if self.is_guests(&importer.real) && !self.is_guests(&file.real) => {
                    self.leave_out(&importer.path, &format!("@{written}, which is outside the repository"))
                }
                true => self.leave_out(&importer.path, &format!("@{written}, which is not committed or Markdown")),
                false => imports.push(file.by_its_real_path()),
            }
        }
        imports
    }
}

/// Where a text has a word that starts with `@`, outside code. In a word, a backslash escapes a space.
fn mentions(text: &str) -> Vec<Range<usize>> {
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<_> = Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).collect();
    let starts_a_word = |at: &usize| text[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '*');
    let word = |start: usize| {
        let ends = |(at, c): &(usize, char)| {
            (c.is_whitespace() && !(*c == ' ' && text[..start + at].ends_with('\\'))) || matches!(c, '*' | '`')
        };
        start..text[start..].char_indices().find(ends).map_or(text.len(), |(at, _)| start + at)
    };
    let signs = text.match_indices('@').map(|(at, _)| at).filter(starts_a_word);
    let mut words: Vec<_> = signs.filter(|at| code.iter().all(|(_, span)| !span.contains(at))).map(word).collect();
    words.dedup_by_key(|word| word.end);
    words.retain(|word| word.len() > 1);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_a_word_outside_code() {
        let text = "@a.md, **@b_c.md** and @my\\ notes.md\nme@example.com `x @d` @\n\n```\n@e\n```\n";
        let found: Vec<_> = mentions(text).into_iter().map(|mention| &text[mention]).collect();
        assert_eq!(found, ["@a.md,", "@b_c.md", "@my\\ notes.md"]);
    }
}
