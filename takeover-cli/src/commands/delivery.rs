//! `accept`, `discard`, `export` and `import`.

use std::path::{Path, PathBuf};

use serde_json::json;
use takeover::{Error, Landed, Landing, PullRequest, Result, Run};

use super::control;
use super::session::{find, interruptible, takeover_allowing};
use crate::args::{Acceptance, Which};
use crate::machine::here;

use crate::render::{Code, Output, assessment, terminal};

pub async fn accept(which: &Which, how: &Acceptance) -> Result<Output> {
    accept_run(&find(which).await?, how).await
}

pub async fn accept_run(run: &Run, how: &Acceptance) -> Result<Output> {
    let (repository, state) = (run.repository(), run.control().state().await?);
    // A pull request may be a draft, so it takes unverified work if that is all there is.
    let landing = match how.force || (how.pr && state.verified_work().is_none()) {
        true => Landing::forced(run).await?,
        false => Landing::verified(run).await?,
    };
    if landing.leaves_commits_behind().await? {
        terminal::aside(&format!("Your own commits on {} are not part of the work, and stay there.", state.branch()));
    }
    if how.pr {
        return pull_request(&landing).await;
    }
    let verifiers = || {
        terminal::aside("Your branch has moved, so the merged result is verified first.");
        takeover_allowing(how.allow_no_sandbox).merge_checks(&landing)
    };
    let (landed, branch) =
        (interruptible(landing.merge(verifiers)).await?, repository.current_branch().await?.unwrap_or_default());
    let is_unchecked = matches!(&landed, Landed::Merged { commit, assessment: None, .. } if commit != landing.work());
    let is_verified = state.verified_work() == Some(landing.work()) && !is_unchecked;
    let mut output =
        Output::new("", json!({ "run": run.id(), "into": branch, "merged": true, "verified": is_verified }));
    output.text = match &landed {
        Landed::Merged { commit, assessment, .. } => {
            output.json["verified_again"] = assessment.is_some().into();
            let what = if !is_verified {
                "UNVERIFIED work"
            } else if landing.is_complete() {
                "verified work"
            } else {
                "verified part"
            };
            format!("The {what} of run {} is in {branch}, at {}.", run.id(), commit.short())
        }
        Landed::Rejected(assessment) => {
            (output.code, output.json["merged"], output.json["verified"]) =
                (Code::Rejected, false.into(), false.into());
            output.json["findings"] = assessment::described(assessment)["findings"].take();
            let remedy = "Put that right on your branch and try again, or start a run from there.";
            format!(
                "{}\nThe work fails together with {branch}, so nothing was changed. {remedy}",
                assessment::listed(assessment, false)
            )
        }
        _ => format!("The work of run {} is in the history of {branch} already.", run.id()),
    };
    output.json["commit"] = json!(repository.commit("HEAD").await?);
    Ok(output)
}

async fn pull_request(landing: &Landing) -> Result<Output> {
    let opened = PullRequest::open(landing).await?;
    let what = match (opened.is_new, opened.draft) {
        (true, true) => "opened a draft pull request",
        (true, false) => "opened a pull request",
        (false, _) => "brought its pull request up to date",
    };
    let text = format!("Pushed {} to {}, and {what}: {}", landing.state().branch(), opened.remote, opened.url);
    let mut output = Output::new(text, json!(opened));
    output.json["run"] = landing.run().id().into();
    Ok(output)
}

pub async fn discard(which: &Which, yes: bool) -> Result<Output> {
    let run = find(which).await?;
    // A run that cannot be read can still be discarded.
    let about = run.control().status().await.map_or_else(|error| error.to_string(), |status| status.to_string());
    confirm_discarding(&format!("run {} ({about})", run.id()), yes)?;
    let kept = run.discard().await?;
    Ok(discarded(run.id(), kept.as_slice()))
}

pub fn confirm_discarding(what: &str, yes: bool) -> Result<()> {
    let question = format!("Discard {what}, with its branch, records and transcripts? This cannot be undone. [y/N]");
    terminal::confirm(yes, &question, "discarded")
}

pub fn discarded(id: &str, kept: &[String]) -> Output {
    let reasons =
        kept.iter().map(|branch| format!("\nThe branch {branch} is kept: it is checked out, or has commits of yours."));
    Output::new(
        format!("{id} is discarded.{}", reasons.collect::<String>()),
        json!({ "discarded": id, "kept_branches": kept }),
    )
}

pub async fn export(which: &Which, file: Option<PathBuf>) -> Result<Output> {
    let run = find(which).await?;
    let file = file.unwrap_or_else(|| format!("takeover-{}.tar", run.id()).into());
    may_overwrite(&file, "tar")?;
    run.export(&file).await?;
    let text = format!("Run {} is in {}. It holds the journal, so keep it private.", run.id(), file.display());
    Ok(Output::new(text, json!({ "run": run.id(), "path": file.to_string_lossy() })))
}

pub async fn import(file: &Path) -> Result<Output> {
    control::status_of(&Run::import(&here().await?, file).await?).await
}

/// A slip of the hand must not cost the owner a source file.
pub fn may_overwrite(file: &Path, extension: &str) -> Result<()> {
    match file.is_file() && file.extension().is_none_or(|found| !found.eq_ignore_ascii_case(extension)) {
        true => Err(Error::usage(
            format!("{} exists", file.display()),
            format!("Name another file. Only a .{extension} is overwritten."),
        )),
        false => Ok(()),
    }
}
