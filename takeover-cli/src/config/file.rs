//! `takeover.toml`: finding it, reading it, and saving options into it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use takeover_core::{Error, Result};
use toml_edit::DocumentMut;

use super::Options;

const NAME: &str = "takeover.toml";
const LARGEST_TEXT: u64 = 1 << 20;

/// The project's configuration, which need not exist.
pub struct ConfigFile {
    /// The project's folder: where the file is, or else where the command was typed.
    pub folder: PathBuf,
    pub options: Options,
    text: String,
}

impl ConfigFile {
    /// The nearest file from `start` up to the repository's `root`.
    pub fn find(start: &Path, root: &Path) -> Result<Self> {
        let Some(folder) =
            start.ancestors().take_while(|folder| folder.starts_with(root)).find(|folder| folder.join(NAME).exists())
        else {
            return Ok(Self { folder: start.into(), options: Options::default(), text: String::new() });
        };
        let path = folder.join(NAME);
        let text = read_text(&path)?;
        let refuse = |problem: &dyn std::fmt::Display| {
            Error::usage(format!("{}: {problem}", path.display()).trim_end(), "Correct the file, and try again.")
        };
        let options: Options = toml::from_str(&text).map_err(|error| refuse(&error))?;
        if [options.goal.is_some(), options.goal_file.is_some(), options.plan.is_some()]
            .iter()
            .filter(|is_set| **is_set)
            .count()
            > 1
        {
            return Err(refuse(&"it has more than one of `goal`, `goal_file` and `plan`"));
        }
        Ok(Self { folder: folder.into(), options, text })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(NAME)
    }

    /// Sets the options that are given, and keeps the rest of the file, comments included.
    pub fn save(&self, options: &Options) -> Result<()> {
        let unwritable = |error: &dyn std::fmt::Display| {
            Error::usage(format!("the options cannot be saved: {error}"), "Edit the file by hand.")
        };
        let mut document: DocumentMut = self.text.parse().map_err(|error| unwritable(&error))?;
        let new = toml::to_string(&options.given()?).map_err(|error| unwritable(&error))?;
        let new: DocumentMut = new.parse().map_err(|error| unwritable(&error))?;
        let displaced = options.displaces(&self.options);
        document.retain(|key, _| !displaced.contains(&key) || new.contains_key(key));
        for (key, item) in new.iter() {
            match (item.as_table(), document.get_mut(key)) {
                (Some(entries), Some(old)) => entries.iter().for_each(|(name, entry)| set(&mut old[name], entry)),
                _ => set(&mut document[key], item),
            }
        }
        let path = self.path().canonicalize().unwrap_or_else(|_| self.path());
        let write = || {
            let mut builder = tempfile::Builder::new();
            // Temporary files are private by default, and this one is meant to be committed.
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.tempfile_in(path.parent().unwrap_or(&self.folder))?;
            file.write_all(document.to_string().as_bytes())?;
            file.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| Error::file(&path, &error))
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
    let refuse =
        |problem: &dyn std::fmt::Display, remedy| Error::usage(format!("{}: {problem}", path.display()), remedy);
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_TEXT + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(&error, "Check the path."))? as u64 > LARGEST_TEXT {
        return Err(refuse(&"it is larger than 1 MB", "Check that it is the right file."));
    }
    let text = String::from_utf8(bytes).map_err(|_| refuse(&"it is not UTF-8 text", "Save it as UTF-8."))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
