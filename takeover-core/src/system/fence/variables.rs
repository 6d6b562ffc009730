//! The variables that make a command behave as it would in the project's CI.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::{files, platform};
use crate::system::Env;

/// Test runners take any of these to mean that an agent is reading, and then print no names.
const SIGNS_OF_AN_AGENT: [&str; 18] = [
    "AGENT",
    "AI_AGENT",
    "ANTIGRAVITY_AGENT",
    "AUGMENT_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "CURSOR_TRACE_ID",
    "GEMINI_CLI",
    "GOOSE_PROVIDER",
    "OPENCODE",
    "OPENCODE_CLIENT",
    "REPL_ID",
];

/// Nothing waits in watch mode, and nothing is terse.
pub(super) fn as_in_ci(env: &mut Env) {
    env.retain(|name, _| !SIGNS_OF_AN_AGENT.iter().any(|sign| name == sign));
    env.insert("CI".into(), "true".into());
}

/// Where a search path or a variable of the `project`'s leads into the owner's checkout, makes it lead to the same place in the one at `root`.
pub(super) fn follow_checkout<'a>(
    owners: &Path,
    root: &Path,
    project: impl Iterator<Item = &'a String>,
    env: &mut Env,
) {
    let search_paths = ["PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH", "PERL5LIB", "RUBYLIB"];
    for name in project.map(String::as_str).chain(search_paths) {
        let Some(value) = env.get_mut(OsStr::new(name)) else { continue };
        let follow = |path: PathBuf| {
            let ours = path.strip_prefix(owners).map(|within| root.join(within)).ok();
            ours.filter(|ours| ours.exists()).unwrap_or(path)
        };
        *value = std::env::join_paths(std::env::split_paths(value).map(follow)).unwrap_or_else(|_| value.clone());
    }
}

/// Puts first on `PATH` what setup installed in `project` or above it, in the checkout at `root`.
pub(super) fn activate(project: &Path, root: &Path, env: &mut Env) {
    let folders = || project.ancestors().take_while(|folder| folder.starts_with(root));
    let venv = folders().map(|folder| folder.join(".venv")).find(|venv| files::is_real_folder(venv));
    let modules = folders().map(|folder| folder.join("node_modules/.bin")).filter(|bin| bin.is_dir());
    let installed: Vec<PathBuf> = venv.iter().map(|venv| venv.join(platform::VENV_PROGRAMS)).chain(modules).collect();
    let owners = env.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    let search_path = std::env::join_paths(installed.into_iter().chain(owners));
    env.extend(search_path.ok().filter(|path| !path.is_empty()).map(|path| ("PATH".into(), path)));
    env.extend(venv.map(|venv| ("VIRTUAL_ENV".into(), venv.into())));
}

/// Adds `value` to the end of a variable, after `separator` if the variable is set already.
pub(crate) fn append(env: &mut Env, name: &str, separator: &str, value: &str) {
    let variable = env.entry(name.into()).or_default();
    variable.push(format!("{}{value}", if variable.is_empty() { "" } else { separator }));
}
