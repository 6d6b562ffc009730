//! Finds an agent's program, and asks it about itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::{At, Error, Result, minutes};
use crate::system::{Env, Host, Input, run_tool};

pub(super) fn locate(given: Option<&Path>, usual: &str, remedy: &str, host: &Host) -> Result<PathBuf> {
    let name = given.unwrap_or(usual.as_ref());
    let found = host.which(name).ok_or_else(|| Error::usage(format!("`{}` was not found", name.display()), remedy))?;
    Ok(behind_batch_file(&found).unwrap_or(found))
}

/// On Windows, such a file ends a command at the first line break in its arguments.
pub(super) fn is_batch_file(program: &Path) -> bool {
    program.extension().is_some_and(|end| end.eq_ignore_ascii_case("cmd") || end.eq_ignore_ascii_case("bat"))
}

/// The program that one of npm's batch files starts, unless that is a script for Node.
fn behind_batch_file(file: &Path) -> Option<PathBuf> {
    let text = is_batch_file(file).then(|| std::fs::read_to_string(file).ok())??;
    let (_, program) = lazy_regex::regex_captures!(r#"(?im)^"%~?dp0%?\\([^"]+\.exe)" +%\*"#, &text)?;
    Some(file.with_file_name(program.replace('\\', "/")))
}

/// Runs the program for a moment, in an empty folder, and returns its two outputs.
pub(super) async fn ask(program: &Path, arguments: &[&str], env: Env) -> Result<(String, String)> {
    talk_to(program, arguments, env, Input::Whole(&[])).await
}

/// The same, with something for it to read.
pub(super) async fn talk_to(
    program: &Path,
    arguments: &[&str],
    env: Env,
    input: Input<'_>,
) -> Result<(String, String)> {
    let (mut command, folder) = (Command::new(program), tempfile::tempdir().at(std::env::temp_dir())?);
    command.args(arguments).current_dir(&folder).env_clear().envs(env);
    let broken = |error| Error::usage(format!("{} does not run: {error}", program.display()), "Install it again.");
    let output = run_tool(command, input, minutes(1)).await.map_err(broken)?;
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_file_from_npm_gives_way_to_the_program_that_it_starts() {
        let folder = tempfile::tempdir().unwrap();
        let behind = |last_line: &str| {
            let file = folder.path().join("agent.CMD");
            std::fs::write(&file, format!("@ECHO off\r\nCALL :find_dp0\r\n{last_line}\r\n")).unwrap();
            behind_batch_file(&file)
        };
        let native = behind(r#""%dp0%\node_modules\@a\c\bin\agent.exe"   %*"#);
        assert_eq!(native, Some(folder.path().join("node_modules/@a/c/bin/agent.exe")));
        assert_eq!(behind(r#"endLocal & "%_prog%"  "%dp0%\node_modules\@a\c\cli.js" %*"#), None);
    }
}
