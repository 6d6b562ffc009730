//! Where a checkout's records are. They are kept in the repository's git folder, which neither `git clean` nor the
//! removal of a worktree reaches, and `.takeover/` has links to them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Repository;
use crate::base::{At, OrLog, Result, files, platform, text};

const HELD_OUT: &str = "holdout.toml";
const OF_WORKTREES: &str = "takeover/worktrees";

/// A folder of records.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Records {
    Runs,
    Fleets,
}

impl Repository {
    /// The folder `.takeover`.
    pub(crate) fn shown_folder(&self) -> PathBuf {
        self.root().join(".takeover")
    }

    pub(crate) fn kept_folder(&self) -> PathBuf {
        match self.git_folder.file_name().filter(|_| self.git_folder != self.common_folder()) {
            Some(worktree) => self.common_folder().join(OF_WORKTREES).join(worktree).join("takeover"),
            None => self.common_folder().join("takeover"),
        }
    }

    /// Takes in the records of each worktree that has been removed, once nothing is at work in them.
    fn inherit(&self) -> Result<()> {
        let is_removed = |left: &PathBuf| {
            !self.common_folder().join("worktrees").join(left.file_name().unwrap_or_default()).exists()
        };
        for left in files::entries(&self.common_folder().join(OF_WORKTREES)).into_iter().filter(is_removed) {
            let folders = ["spare", "runs", "fleets"].map(|name| (left.join("takeover").join(name), name));
            let mut records = folders.iter().flat_map(|(folder, _)| files::entries(folder));
            if !records.any(|it| ["journal.lease", "lease"].iter().any(|lease| files::is_claimed(&it.join(lease)))) {
                for (folder, name) in folders.iter().filter(|(folder, _)| folder.exists()) {
                    self.take_in(folder, &self.kept_folder().join(name))?;
                }
                files::remove(&left)?;
            }
        }
        Ok(())
    }

    /// Asking puts back a link that was cleaned away, and takes in records that lie in `.takeover` itself, as those of
    /// format 1 do. If they cannot be moved, they are used where they are.
    pub(crate) fn records(&self, kind: Records) -> PathBuf {
        let [shown, kept] = [self.shown_folder(), self.kept_folder()].map(|folder| folder.join(kind.to_string()));
        if self.git_folder == self.common_folder() {
            self.inherit().or_log("taking in a removed worktree's records");
        }
        if files::is_real_folder(&shown) {
            self.take_in(&shown, &kept).or_log("moving records into the git folder");
        }
        let is_our_link = shown.read_link().is_ok_and(|target| target.ends_with(format!("takeover/{kind}")));
        if shown.is_dir() && !is_our_link {
            return shown;
        }
        if kept.is_dir() && !(is_our_link && is_same(&shown, &kept)) {
            self.show(kind, &shown, &kept).or_log("linking to the records");
        }
        kept
    }

    /// Makes that folder, and `.takeover`, private and ignored by git.
    pub(crate) fn prepare_records(&self, kind: Records) -> Result<PathBuf> {
        let folder = self.records(kind);
        platform::create_private_folder(&folder).at(&folder)?;
        self.prepare_shown_folder().map(|()| self.records(kind))
    }

    /// The file of held-out gates, which need not exist. A copy is kept each time that this is asked.
    pub fn held_out_file(&self) -> PathBuf {
        let [shown, kept] = [self.shown_folder(), self.kept_folder()].map(|folder| folder.join(HELD_OUT));
        self.records(Records::Runs);
        match shown.is_file().then(|| fs::read(&shown)) {
            Some(Ok(text)) if fs::read(&kept).ok().as_ref() != Some(&text) => files::replace_durably(&kept, text),
            // A clean would have taken the link too, so the owner removed it.
            None if self.shown_folder().join(Records::Runs.to_string()).exists() => files::remove(&kept),
            _ => Ok(()),
        }
        .or_log("keeping the held-out gates");
        shown
    }

    /// The copy of the main checkout's, which counts in a worktree that has none of its own.
    pub fn shared_held_out_file(&self) -> PathBuf {
        self.common_folder().join("takeover").join(HELD_OUT)
    }

    fn take_in(&self, shown: &Path, kept: &Path) -> Result<()> {
        platform::create_private_folder(&self.kept_folder()).at(kept)?;
        if fs::rename(shown, kept).is_ok() {
            return Ok(());
        }
        for entry in files::entries(shown) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            // Of two with one name, ours is the later: the other is from a backup, or a stash.
            let aside = || text::first_free(&format!("{name}~old"), '.', |name| kept.join(name).exists());
            let target = Some(kept.join(&*name)).filter(|it| !it.exists()).unwrap_or_else(|| kept.join(aside()));
            fs::rename(&entry, target).at(&entry)?;
        }
        fs::remove_dir(shown).at(shown)
    }

    fn show(&self, kind: Records, shown: &Path, kept: &Path) -> Result<()> {
        self.prepare_shown_folder()?;
        let held_out = self.shown_folder().join(HELD_OUT);
        if let (Records::Runs, Ok(text), false) = (kind, fs::read(self.kept_folder().join(HELD_OUT)), held_out.exists())
        {
            files::replace_durably(&held_out, text)?;
        }
        if shown.is_symlink() {
            files::remove(shown)?;
        }
        // A relative link moves with the repository.
        let within = kept.strip_prefix(self.root()).ok().filter(|_| !self.shown_folder().is_symlink());
        let target = within.map_or(kept.into(), |within| Path::new("..").join(within));
        platform::link_folder(target.as_path(), shown).at(shown)
    }

    fn prepare_shown_folder(&self) -> Result<()> {
        let (folder, exclude) = (self.shown_folder(), self.common_folder().join("info/exclude"));
        platform::create_private_folder(&folder).and_then(|()| platform::make_private(&folder)).at(&folder)?;
        let has_line =
            |path: &Path, wanted| fs::read_to_string(path).is_ok_and(|text| text.lines().any(|it| it == wanted));
        let ignore = folder.join(".gitignore");
        if !ignore.exists() {
            return files::replace(&ignore, "*\n");
        }
        if has_line(&ignore, "*") || has_line(&exclude, "/.takeover/runs") {
            return Ok(());
        }
        // That one is the owner's own, and may be committed.
        let append = || {
            fs::create_dir_all(exclude.with_file_name(""))?;
            let mut file = fs::File::options().create(true).append(true).open(&exclude)?;
            writeln!(file, "\n/.takeover/runs\n/.takeover/fleets\n/.takeover/{HELD_OUT}")
        };
        append().at(&exclude)
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
