//! `accept --pr`: pushes a run's work, and has `gh` open a pull request for it.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use takeover_core::text::one_line;
use takeover_core::{Error, Landing, Result, Run};

use crate::assembly::Place;
use crate::render::Output;
use crate::report::{Form, Report};

pub async fn open(landing: &Landing, run: &Run, Place { host, repository }: &Place) -> Result<Output> {
    let no_gh = || Error::usage("gh, the GitHub CLI, is not on PATH", "Install it, and run `gh auth login`.");
    let (program, state) = (host.which("gh").ok_or_else(no_gh)?, run.control().state().await?);
    if repository.changes(&state.base, landing.work()).await?.is_empty() {
        return Err(Error::usage(format!("run {} has changed nothing", run.id()), "There is nothing to propose."));
    }
    let gh = |arguments: &[&str]| ask(&program, repository.root(), arguments);
    let (branch, report) = (state.branch(), Report::of(run, repository).await?);
    // This also shows, before anything is pushed, that gh is logged in.
    let existing = gh(&["pr", "list", "--head", &branch, "--json", "url", "--jq", ".[0].url // empty"])?;
    let body = tempfile::NamedTempFile::new().map_err(|error| Error::file(&std::env::temp_dir(), &error))?;
    std::fs::write(&body, report.render(Form::Markdown)?).map_err(|error| Error::file(body.path(), &error))?;
    let (body, is_draft) = (format!("--body-file={}", body.path().display()), !landing.is_complete());

    let remote = landing.push().await?;
    let (url, what) = if existing.is_empty() {
        let base =
            repository.current_branch().await?.filter(|base| *base != branch).map(|base| format!("--base={base}"));
        let title = format!("--title={}", report.title());
        let options = base.as_deref().into_iter().chain(is_draft.then_some("--draft"));
        let create: Vec<_> = ["pr", "create", "--head", &branch, &title, &body].into_iter().chain(options).collect();
        (gh(&create)?, if is_draft { "opened a draft pull request" } else { "opened a pull request" })
    } else {
        gh(&["pr", "comment", &existing, &body])?;
        gh(&["pr", "ready", &existing, &format!("--undo={is_draft}")])?;
        (existing, "brought its pull request up to date")
    };
    let json = json!({ "run": run.id(), "remote": remote, "commit": landing.work(), "url": url, "draft": is_draft });
    Ok(Output::new(format!("Pushed {branch} to {remote}, and {what}: {url}"), json))
}

fn ask(gh: &Path, folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(gh);
    command.args(arguments).current_dir(folder).env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
    let output = command.stdin(Stdio::null()).output().map_err(|error| Error::file(gh, &error))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(Error::fault(
            format!(
                "`gh {}` failed: {}",
                arguments[..2].join(" "),
                one_line(&String::from_utf8_lossy(&output.stderr), 500)
            ),
            "Put right what gh reports, then try again. It is safe to repeat.",
        )),
    }
}
