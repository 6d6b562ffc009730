//! The shell in which Claude Code runs the model's commands, and what is kept from it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::anchors::pattern;
use super::credentials::BASE_URL;
use super::login::{KEYS, TOKEN};
use crate::base::{At, RealPath, Result, files, platform, text};
use crate::runtime::Invocation;
use crate::system::{Host, Reserved};

/// Claude Code reads it into the shell before each command.
pub(super) const ENV_FILE: &str = "env.sh";

pub(super) struct Shell<'a> {
    /// One that the agent can read and cannot change.
    pub(super) folder: PathBuf,
    pub(super) invocation: &'a Invocation,
    pub(super) host: &'a Host,
}

impl Shell<'_> {
    /// This holds with no sandbox too, though only against a command that does not go looking.
    pub(super) fn keep_login_from_commands(
        &self,
        reserved: &Reserved,
        is_theirs: impl Fn(&String) -> bool,
    ) -> Result<()> {
        let others = reserved.env.keys().map(|name| name.to_string_lossy().into_owned());
        let others = others.filter(|name| !is_theirs(name) && !name.ends_with("_REGION"));
        let names = KEYS.into_iter().chain([TOKEN, BASE_URL]).map(String::from).chain(others);
        let names: Vec<_> = names.map(|name| text::shell_word(&name)).collect();
        // By now the shell has been given Claude Code's own `PATH`.
        files::replace(
            &self.folder.join(ENV_FILE),
            format!("unset {}\nPATH=${{commands_path:-$PATH}}", names.join(" ")),
        )
    }

    /// Has commands and MCP servers start within the inner fence. Returns the rules that deny its own tools what that hides.
    pub(super) fn enter_inner_fence(&self, reserved: &mut Reserved) -> Result<Vec<String>> {
        let is_usable = |shell: &PathBuf| shell.ends_with("bash") || shell.ends_with("zsh");
        let shell = self.host.var("SHELL").map(PathBuf::from).filter(is_usable).and_then(|it| self.host.which(it));
        let shell = shell.or_else(|| self.host.which("bash")).unwrap_or_else(|| "/bin/bash".into());
        let prefix = self.wrapper("prefix", &format!(r#"{} -c "commands_path=\$PATH; $1""#, word(&shell)))?;

        // What it starts by itself is outside that fence, so none of it may come from the work. Git would run the work's filters.
        self.wrapper("bin/git", r#"git "$@""#)?;
        let owners = std::env::split_paths(self.host.var("PATH").unwrap_or_default()).filter(|it| it.is_absolute());
        let search_path = [self.folder.join("bin")].into_iter().chain(owners.flat_map(|folder| folder.real_path()));
        let variables: [(_, OsString); 5] = [
            ("CLAUDE_CODE_SHELL_PREFIX", prefix.into()),
            ("CLAUDE_CODE_SHELL", shell.into()),
            ("PATH", std::env::join_paths(search_path).unwrap_or_default()),
            // With these, neither shell reads a start-up file.
            ("ZDOTDIR", self.folder.clone().into()),
            ("SHLVL", "2".into()),
        ];
        reserved.env.extend(variables.map(|(name, value)| (name.into(), value)));

        let hidden = reserved.paths.iter().map(|it| self.invocation.seen(&it.path)).chain(["/proc".into()]);
        let patterns = hidden.flat_map(|path| ["", "/**"].map(|within| format!("/{}{within}", pattern(&path))));
        Ok(patterns.flat_map(|pattern| ["Read", "Edit"].map(|tool| format!("{tool}({pattern})"))).collect())
    }

    /// A program that runs `command` within the inner fence.
    fn wrapper(&self, name: &str, command: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::replace(&path, format!("#!/bin/sh\nset -- {command}\n. {}\n", word(&self.invocation.inner_fence())))?;
        platform::make_private(&path).at(&path).map(|()| path)
    }
}

fn word(path: &Path) -> String {
    text::shell_word(&path.to_string_lossy())
}
