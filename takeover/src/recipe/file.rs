//! `takeover.toml`: finding it, reading it, and saving options into it.

use std::io::Read;
use std::path::{Path, PathBuf};

use takeover_core::{Commit, Error, Repository, Result, Runs, open_input, write_output};
use toml_edit::DocumentMut;

use super::Recipe;

const NAME: &str = "takeover.toml";

const LARGEST_TEXT: u64 = 1 << 20;

/// The project's configuration, which need not exist.
pub struct ConfigFile {
    /// The project's folder: where the file is, or else where the command was typed.
    pub folder: PathBuf,
    /// What it says.
    pub recipe: Recipe,
    text: String,
    repository: Repository,
}

impl ConfigFile {
    /// The nearest file from the project's folder up to the repository's root, with the held-out gates that `init` saved.
    pub fn find(repository: &Repository) -> Result<Self> {
        let (start, root) = (&repository.project_folder(), repository.root());
        let mut folders = start.ancestors().take_while(|folder| folder.starts_with(root));
        let folder = folders.find(|folder| folder.join(NAME).exists()).unwrap_or(start);
        let read = |path: &Path| if path.exists() { read_text(path) } else { Ok(String::new()) };
        let (text, own) = (read(&folder.join(NAME))?, repository.held_out_file());
        let private = if own.exists() { own } else { repository.shared_held_out_file() };
        let Recipe { holdouts, holdout_paths, .. } = parse(&read(&private)?, &private)?;
        let recipe = Recipe { holdouts, holdout_paths, ..parse_public(&text, &folder.join(NAME))? };
        Ok(Self { folder: folder.into(), recipe, text, repository: repository.clone() })
    }

    /// The nearest file as a commit has it, with its folder. Nothing of the checkout's is read.
    pub(crate) async fn in_commit(commit: &Commit, repository: &Repository) -> Result<Option<(PathBuf, Recipe)>> {
        let start = repository.project_folder();
        for folder in start.ancestors().filter_map(|folder| folder.strip_prefix(repository.root()).ok()) {
            let path = folder.join(NAME);
            if let Some(bytes) = repository.file(commit, &path.to_string_lossy()).await? {
                let recipe = parse_public(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'), &path)?;
                return Ok(Some((repository.root().join(folder), recipe)));
            }
        }
        Ok(None)
    }

    /// Where it is, or would be.
    pub fn path(&self) -> PathBuf {
        self.folder.join(NAME)
    }

    /// Sets the options that are given, and keeps the rest of the file, comments included.
    pub fn save(&self, recipe: &Recipe, runs: &Runs) -> Result<()> {
        let unwritable = |error: &dyn std::fmt::Display| {
            Error::usage(format!("the options cannot be saved: {error}"), "Edit the file by hand.")
        };
        let mut document: DocumentMut = self.text.parse().map_err(|error| unwritable(&error))?;
        let Recipe { holdouts, holdout_paths, allow_hosts, .. } = recipe.over(&self.recipe)?;
        let held_out = Recipe { holdouts, holdout_paths, ..Recipe::default() }.given()?;
        if !held_out.is_empty() {
            runs.prepare()?;
            write_output(
                &self.repository.held_out_file(),
                toml::to_string(&held_out).map_err(|error| unwritable(&error))?,
            )?;
            // This keeps its copy.
            self.repository.held_out_file();
        }
        let public = Recipe {
            holdouts: Vec::new(),
            holdout_paths: Vec::new(),
            allow_no_sandbox: None,
            allow_hosts,
            ..recipe.clone()
        };
        let new = toml::to_string(&public.given()?).map_err(|error| unwritable(&error))?;
        let new: DocumentMut = new.parse().map_err(|error| unwritable(&error))?;
        let displaced = recipe.displaces(&self.recipe);
        document.retain(|key, _| !displaced.contains(&key) || new.contains_key(key));
        for (key, item) in new.iter() {
            match (item.as_table(), document.get_mut(key)) {
                (Some(entries), Some(old)) => entries.iter().for_each(|(name, entry)| set(&mut old[name], entry)),
                _ => set(&mut document[key], item),
            }
        }
        write_output(&self.path(), document.to_string())
    }
}

fn parse(text: &str, path: &Path) -> Result<Recipe> {
    toml::from_str(text).map_err(|error| {
        Error::usage(format!("{}: {error}", path.display()).trim_end(), "Correct the file, and try again.")
    })
}

fn parse_public(text: &str, path: &Path) -> Result<Recipe> {
    let recipe = parse(text, path)?;
    let refuse = |problem, remedy| Err(Error::usage(format!("{}: {problem}", path.display()), remedy));
    if [recipe.goal.is_some(), recipe.goal_file.is_some(), recipe.plan.is_some()]
        .iter()
        .filter(|is_set| **is_set)
        .count()
        > 1
    {
        return refuse("it has more than one of `goal`, `goal_file` and `plan`", "Keep one.");
    }
    recipe.check_variables(path)?;
    if recipe.allow_no_sandbox.is_some() {
        return refuse(
            "a project's file cannot agree to go without a sandbox",
            "Remove the key, and pass --allow-no-sandbox.",
        );
    }
    if !recipe.holdouts.is_empty() || !recipe.holdout_paths.is_empty() {
        return refuse(
            "the worker can read this file, so it cannot have held-out gates",
            "Remove them, and save them with `takeover init --holdout CMD`.",
        );
    }
    Ok(recipe)
}

impl Recipe {
    /// A ceiling that is written after `[env]` is a variable, and would limit nothing.
    pub(super) fn check_variables(&self, file: &Path) -> Result<()> {
        let ceilings = ["max_usd", "max_cycles", "max_tokens", "max_time", "max_wait", "until"];
        let Some(key) = ceilings.iter().find(|key| self.env.contains_key(**key)) else { return Ok(()) };
        Err(Error::usage(format!("{}: `{key}` is under [env]", file.display()), "Move it above the first table."))
    }
}

/// Replaces a value, and keeps the comment after it.
fn set(old: &mut toml_edit::Item, new: &toml_edit::Item) {
    let decor = old.as_value().map(|value| value.decor().clone());
    *old = new.clone();
    old.as_value_mut().zip(decor).into_iter().for_each(|(value, decor)| *value.decor_mut() = decor);
}

/// A text file of the owner's, without a byte-order mark and with plain line ends.
pub fn read_text(path: &Path) -> Result<String> {
    text_from(open_input(path), &path.display())
}

/// JSON that is given as it is, as a file's name, or as `-` for standard input.
pub fn read_json_argument(given: &str) -> Result<String> {
    match given {
        "-" => text_from(Ok(std::io::stdin()), &"standard input"),
        json if json.trim_start().starts_with(['[', '{']) => Ok(json.into()),
        path => read_text(Path::new(path)),
    }
}

fn text_from(source: std::io::Result<impl Read>, name: &dyn std::fmt::Display) -> Result<String> {
    let refuse = |problem: &dyn std::fmt::Display, remedy| Error::usage(format!("{name}: {problem}"), remedy);
    let mut bytes = Vec::new();
    let read = source.and_then(|source| source.take(LARGEST_TEXT + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(&error, "Check the path."))? as u64 > LARGEST_TEXT {
        return Err(refuse(&"it is larger than 1 MB", "Check that it is the right file."));
    }
    let text = String::from_utf8(bytes).map_err(|_| refuse(&"it is not UTF-8 text", "Save it as UTF-8."))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
