//! `skills`: the plugin's skills as plain files. Each ends in a digest of itself, which shows whether it was edited.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::json;
use takeover::{Error, Result, text};

use crate::args::SkillsAction;
use crate::machine::{HOST, here};
use crate::render::Output;

macro_rules! skills {
    ($($name:literal),*) => { [$(($name, include_str!(concat!(env!("SKILLS"), "/", $name, "/SKILL.md")))),*] };
}

const SKILLS: [(&str, &str); 8] = skills!(
    "takeover",
    "t-o",
    "talos",
    "talos-mini",
    "takeover-loops",
    "takeover-checkpoint",
    "takeover-fleet",
    "takeover-queue"
);
const SEAL: &str = "\n<!-- Written by `takeover skills`, which leaves it alone once it is edited. ";

pub async fn skills(action: SkillsAction, in_project: bool) -> Result<Output> {
    let folder = match in_project {
        true => here().await?.root().join(".claude/skills"),
        false => HOST.folder("CLAUDE_CONFIG_DIR", ".claude").join("skills"),
    };
    let (mut text, mut outcomes) = (format!("In {}:\n", folder.display()), serde_json::Map::new());
    for (name, skill) in SKILLS {
        let path = folder.join(name).join("SKILL.md");
        let outcome = apply(action, &path, skill).map_err(|error| Error::file(&path, &error))?;
        let why = if outcome == "kept" { ": it was edited, or is not ours. Remove it to start afresh" } else { "" };
        text.push_str(&format!("  {name:<21}{outcome}{why}\n"));
        outcomes.insert(name.into(), outcome.into());
    }
    if action == SkillsAction::Install {
        text.push_str("For the MCP tools too: claude mcp add --scope user takeover -- takeover mcp");
    }
    Ok(Output::new(text, json!({ "path": folder.to_string_lossy(), "skills": outcomes })))
}

fn apply(action: SkillsAction, path: &Path, skill: &str) -> io::Result<&'static str> {
    let (wanted, folder) = (sealed(&skill.replace("\r\n", "\n")), path.with_file_name(""));
    let found = match fs::read(path) {
        _ if path.is_symlink() => return Ok("kept"),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        // Git may have changed the line ends of a committed copy.
        found => Some(String::from_utf8_lossy(&found?).replace("\r\n", "\n")),
    };
    let is_unedited = |text: &str| text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text);
    match (action, found) {
        (_, Some(found)) if !is_unedited(&found) => Ok("kept"),
        (SkillsAction::Install, None) => {
            fs::create_dir_all(folder).and_then(|()| fs::write(path, wanted)).map(|()| "installed")
        }
        (_, None) => Ok("absent"),
        (SkillsAction::Uninstall, Some(_)) => {
            fs::remove_file(path)?;
            // It stays if anything else is in it.
            fs::remove_dir(folder).ok();
            Ok("removed")
        }
        (_, Some(found)) if found == wanted => Ok("current"),
        (_, Some(_)) => fs::write(path, wanted).map(|()| "updated"),
    }
}

fn sealed(skill: &str) -> String {
    format!("{skill}{SEAL}{} -->\n", text::digest(skill))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_copy_is_updated_even_with_other_line_ends_unless_it_was_edited() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("SKILL.md");
        fs::write(&path, sealed("old\n").replace('\n', "\r\n")).unwrap();
        assert_eq!(apply(SkillsAction::Update, &path, "new\n").unwrap(), "updated");
        assert_eq!(apply(SkillsAction::Update, &path, "new\n").unwrap(), "current");
        fs::write(&path, sealed("old\n") + "mine\n").unwrap();
        assert_eq!(apply(SkillsAction::Update, &path, "new\n").unwrap(), "kept");
    }
}
