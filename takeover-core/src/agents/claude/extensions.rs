//! Skills, commands and subagents, without the fields that would run a hook or widen what is allowed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::agents::equipment::{File, FrontMatter, Shelf, Source, listed};
use crate::base::{At, Error, Result, files, platform};

/// Only these fields are passed on, so one that a later Claude Code adds does nothing until it has been looked at.
const FIELDS: &[&str] = &[
    "name",
    "description",
    "when_to_use",
    "argument-hint",
    "arguments",
    "disable-model-invocation",
    "user-invocable",
    "paths",
    "context",
    "agent",
    "shell",
    "model",
    "effort",
    "tools",
    "disallowedTools",
    "disallowed-tools",
    "maxTurns",
    "skills",
];
/// Nobody misses these.
const LABELS: [&str; 7] = ["color", "license", "version", "author", "tags", "metadata", "compatibility"];
/// It would make a skill's folder a plugin, with hooks and servers of its own.
const PLUGIN: &str = ".claude-plugin";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Skill,
    Command,
    Subagent,
}

impl Kind {
    fn folder(self) -> &'static str {
        match self {
            Self::Skill => "skills",
            Self::Command => "commands",
            Self::Subagent => "agents",
        }
    }
}

/// One that is on the shelf.
struct Offer {
    kind: Kind,
    name: String,
    /// The folder that holds `skills`, `commands` and `agents`.
    home: PathBuf,
    /// Its `SKILL.md`, or its only file.
    main: File,
}

/// Those that the worker gets.
#[derive(Default)]
pub(super) struct Extensions {
    /// Commands too, since the same tool calls them.
    pub(super) skills: BTreeSet<String>,
    pub(super) subagents: BTreeSet<String>,
    /// By path within the configuration: the contents, and whether it is a program.
    files: BTreeMap<PathBuf, (Vec<u8>, bool)>,
}

impl Extensions {
    /// All that are committed, and the owner's skills that are `wanted`. Of two with one name, the owner's wins, as in
    /// Claude Code, and then the one nearest to the project's folder.
    pub(super) async fn gather(shelf: &mut Shelf<'_>, config: &Path, wanted: &[String]) -> Result<Self> {
        let (root, project) = (shelf.repository.root(), shelf.repository.project_folder());
        let mut folders = shelf.equipped_folders();
        folders.retain(|it| it.starts_with(&project) || (it.starts_with(root) && project.starts_with(it)));
        folders.sort_by_key(|it| (!project.starts_with(it), it.iter().count().abs_diff(project.iter().count())));
        let mut offers = offers_in(shelf, config)?;
        for folder in folders {
            offers.extend(offers_in(shelf, &folder.join(".claude"))?);
        }
        let skills = || offers.iter().filter(|offer| offer.kind != Kind::Subagent).map(|offer| &offer.name);
        if let Some(unknown) = wanted.iter().find(|name| !skills().any(|known| known == *name)) {
            let remedy = match skills().next() {
                Some(_) => format!("Name one of these: {}.", listed(skills())),
                None => format!("Put it in {}/skills/{unknown}/SKILL.md.", shelf.name(config)),
            };
            return Err(Error::usage(format!("there is no skill `{unknown}`"), remedy));
        }

        let is_wanted = |offer: &Offer| offer.kind != Kind::Subagent && wanted.contains(&offer.name);
        let (mut taken, passed_over): (Vec<_>, Vec<_>) =
            offers.into_iter().partition(|offer| offer.main.is_committed() || is_wanted(offer));
        for group in passed_over.chunk_by(|one, other| (one.kind, &one.home) == (other.kind, &other.home)) {
            let how = if group[0].kind == Kind::Subagent { "not committed" } else { "pass one with --skill" };
            let names = listed(group.iter().map(|offer| &offer.name));
            shelf.leave_out(&group[0].home.join(group[0].kind.folder()), &format!("{names} ({how})"));
        }
        let mut names = BTreeSet::new();
        taken.retain(|offer| names.insert((offer.kind == Kind::Subagent, offer.name.clone())));
        Self::read(shelf, &taken).await
    }

    async fn read(shelf: &mut Shelf<'_>, offers: &[Offer]) -> Result<Self> {
        let (mut this, mut owned, mut files) = (Self::default(), BTreeMap::new(), Vec::new());
        for offer in offers {
            for file in offer.files(shelf)? {
                owned.insert(file.path.clone(), offer);
                files.push(file);
            }
        }
        for (file, mut bytes) in shelf.read(files).await? {
            let Some(offer) = owned.get(&file.path) else { continue };
            let is_main = file.path == offer.main.path;
            if is_main || file.path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")) {
                let text = Shelf::text(&bytes);
                let front = FrontMatter::of(&text);
                let dropped = listed(front.keys().filter(|key| !FIELDS.contains(key) && !LABELS.contains(key)));
                if !dropped.is_empty() {
                    shelf.leave_out(&file.path, &dropped);
                }
                match offer.kind {
                    Kind::Subagent => this.subagents.extend(front.name().map(String::from)),
                    _ => this.skills.extend([offer.name.clone()]),
                }
                bytes = front.keeping(FIELDS).into();
            }
            let within = file.path.strip_prefix(&offer.home).map(PathBuf::from);
            this.files.extend(within.map(|within| (within, (bytes, file.is_executable))));
        }
        Ok(this)
    }

    pub(super) fn write(&self, config: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(within, (bytes, is_executable))| {
            let path = config.join(within);
            files::replace(&path, bytes)?;
            if *is_executable { make_executable(&path) } else { Ok(()) }
        })
    }
}

impl Offer {
    fn files(&self, shelf: &mut Shelf<'_>) -> Result<Vec<File>> {
        let Some(folder) = self.main.path.parent().filter(|_| self.kind == Kind::Skill) else {
            return Ok(vec![self.main.clone()]);
        };
        let source = if self.main.is_committed() { Source::Base } else { Source::BaseOrOwner };
        let (plugin, files): (Vec<_>, _) =
            shelf.files(folder, source)?.into_iter().partition(|file| file.path.iter().any(|part| part == PLUGIN));
        if !plugin.is_empty() {
            shelf.leave_out(folder, "its plugin");
        }
        Ok(files)
    }
}

fn offers_in(shelf: &Shelf<'_>, home: &Path) -> Result<Vec<Offer>> {
    let offer = |kind: Kind, named_by: &Path, main: &File| {
        let parts = named_by.strip_prefix(home.join(kind.folder())).ok()?.iter();
        let name = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join(":");
        Some(Offer { kind, name, home: home.into(), main: main.clone() })
    };
    let skill =
        |folder: &PathBuf| offer(Kind::Skill, folder, &shelf.find(&folder.join("SKILL.md"), Source::BaseOrOwner)?);
    let skills = shelf.entries(&home.join(Kind::Skill.folder()), Source::BaseOrOwner);
    let mut offers: Vec<_> = skills.iter().filter_map(skill).collect();
    for kind in [Kind::Command, Kind::Subagent] {
        let files = shelf.files(&home.join(kind.folder()), Source::BaseOrOwner)?.into_iter().filter(File::is_markdown);
        offers.extend(files.filter_map(|file| offer(kind, &file.path.with_extension(""), &file)));
    }
    Ok(offers)
}

/// That leaves a file its owner's to read, write and run.
fn make_executable(path: &Path) -> Result<()> {
    platform::make_private(path).at(path)
}
