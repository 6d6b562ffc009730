//! Gives a folder the `.git` of a shared clone with no remote, for the use of whoever works in it.
//!
//! It is written directly because it is thrown away and made again before every use of a checkout, and because
//! `git clone --shared` copies a shallow repository instead of borrowing from it.

use std::fmt::Write;
use std::fs;

use super::folder::Folder;
use crate::base::{At, Result};
use crate::model::Commit;
use crate::system::{FALLBACK_IDENTITY, Repository, Submodule};

/// The owner's branches and tags, for gates that compare with one and builds that take their version from one.
#[derive(Default)]
pub(super) struct Refs {
    /// In the form of a `packed-refs` file.
    packed: String,
    /// Each name, such as that of a remote's `HEAD`, and what its file holds.
    symbolic: Vec<(String, String)>,
    /// What the owner's branch follows, or else that branch.
    upstream: Option<String>,
}

impl Refs {
    pub(super) async fn of(source: &Repository) -> Result<Self> {
        let format = "--format=%(objectname)\t%(refname)\t%(symref)\t%(HEAD)\t%(upstream)";
        let listing = source.git.text(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]).await?;
        let mut refs = Self::default();
        for line in listing.lines() {
            let [object, name, target, head, upstream] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
            let branch = name.strip_prefix("refs/heads/").and_then(|branch| branch.split('/').next());
            match target {
                _ if matches!(branch, Some("work" | "takeover")) => continue,
                "" => refs.packed.push_str(&format!("{object} {name}\n")),
                target => refs.symbolic.push((name.into(), format!("ref: {target}\n"))),
            }
            if head == "*" {
                refs.upstream = Some(if upstream.is_empty() { name } else { upstream }.into());
            }
        }
        Ok(refs)
    }
}

/// The folder must have just been reset, which leaves it without one.
pub(super) fn write_git_folder(folder: &Folder, source: &Repository, commit: &Commit, refs: &Refs) -> Result<()> {
    let git = folder.root.join(".git");
    let objects = source.common_folder().join("objects");
    let contents: [(&str, &[u8]); 5] = [
        ("HEAD", b"ref: refs/heads/work\n"),
        ("refs/heads/work", commit.as_str().as_bytes()),
        ("packed-refs", refs.packed.as_bytes()),
        ("objects/info/alternates", objects.as_os_str().as_encoded_bytes()),
        ("config", &config(source, refs).into_bytes()),
    ];
    let symbolic = refs.symbolic.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
    for (name, bytes) in contents.into_iter().chain(symbolic) {
        let path = git.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes)).at(&path)?;
    }
    let borrowed = ["shallow", "info/exclude"].map(|name| (source.common_folder().join(name), git.join(name)));
    for (from, to) in
        borrowed.into_iter().chain([(folder.index.clone(), git.join("index"))]).filter(|(from, _)| from.exists())
    {
        let copy = || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(&from, &to)?;
            // Git trusts an index only for files that are older than it.
            fs::File::options().write(true).open(&to)?.set_modified(fs::metadata(&from)?.modified()?)
        };
        copy().at(&to)?;
    }
    Ok(())
}

/// Without one, a command that is meant for a submodule would act on the project.
pub(super) fn write_submodules_git_folder(folder: &Folder, submodule: &Submodule) -> Result<()> {
    submodule.pinned.iter().try_for_each(|pinned| write_git_folder(folder, &submodule.source, pinned, &Refs::default()))
}

fn config(source: &Repository, refs: &Refs) -> String {
    // The owner's signing keys are out of reach.
    let mut config = String::from("[commit]\ngpgsign = false\n[tag]\ngpgsign = false\n[gc]\nauto = 0\n");
    let _ = writeln!(config, "[core]\n{}", source.host.os.checkout_settings().join("\n"));
    if source.object_format != "sha1" {
        let _ = writeln!(
            config,
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {}",
            source.object_format
        );
    }
    if let Some(upstream) = &refs.upstream {
        let _ = writeln!(config, "[branch \"work\"]\nremote = .\nmerge = \"{}\"", upstream.replace('"', "\\\""));
    }
    // Commits made here are never kept, and the owner's name may be in a file that the fence hides.
    for (field, value) in FALLBACK_IDENTITY {
        let _ = writeln!(config, "[user]\n{field} = {value}");
    }
    config
}
