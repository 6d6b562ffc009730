//! `accept`, `discard`, `export` and `import`.

use std::path::{Path, PathBuf};

use serde_json::json;
use takeover::report::Commands;
use takeover::text::one_line;
use takeover::{Error, Landed, Landing, Recipe, Reload, Result, Run, RunKind, Standing, State};

use super::pull_request::offer;
use super::session::{find, interruptible, takeover_allowing};
use super::{control, supervise};
use crate::args::{Acceptance, Which};
use crate::machine::here;
use crate::render::{Code, Output, assessment, terminal};

pub async fn accept(which: &Which, how: &Acceptance) -> Result<Output> {
    accept_run(&find(which).await?, how).await
}

pub async fn accept_run(run: &Run, how: &Acceptance) -> Result<Output> {
    let (repository, state) = (run.repository(), run.control().state().await?);
    let landing = landing_of(run, &state, how).await?;
    if landing.leaves_commits_behind().await? {
        terminal::aside(&format!("Your own commits on {} are not part of the work, and stay there.", state.branch()));
    }
    if how.pr {
        return offer(&landing, how.allow_no_sandbox).await;
    }
    let branch = repository.current_branch().await?.unwrap_or_default();
    if let Some(began_on) = state.began_on.as_ref().filter(|it| **it != branch && !branch.is_empty()) {
        terminal::aside(&format!("The run began on {began_on}, and you have {branch} checked out."));
    }
    let standing = landing.standing().await.ok().flatten();
    let question =
        format!("The work conflicts with {branch}. Have the worker resolve that, within the run's ceilings? [y/N]");
    if standing == Some(Standing::Conflicting)
        && landing.can_be_revised()
        && state.began_on.as_ref().is_none_or(|it| *it == branch)
        && terminal::confirm(false, &question, "revised").is_ok()
    {
        let engine = takeover_allowing(how.allow_no_sandbox)
            .revise(run, Recipe::default(), Reload::default(), Some("HEAD"))
            .await?;
        let revised = supervise::supervise(engine, false).await?;
        return if revised.code == Code::Done { Box::pin(accept_run(run, how)).await } else { Ok(revised) };
    }
    let verifiers = || {
        terminal::aside("The merged result is verified first.");
        takeover_allowing(how.allow_no_sandbox).merge_checks(&landing)
    };
    let landed = interruptible(landing.merge(verifiers)).await?;
    let is_verified = match &landed {
        Landed::Merged { commit, assessment: None, .. } => landing.is_verified() && landing.is_same_as(commit).await?,
        _ => landing.is_verified(),
    };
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
            let whose = match landing.runs() {
                [_] => format!("run {}", run.id()),
                all => format!("{} members of the fleet", all.len()),
            };
            let refused =
                state.last_turn.iter().flat_map(|turn| &turn.assessment).filter(|it| it.commit == *landing.work());
            let obstacles = refused
                .flat_map(|it| it.obstacles())
                .map(|it| format!("\nStill against it: {}", one_line(&it.to_string(), 300)));
            let lacks_revision = is_verified && !state.is_finished() && !state.revisions.is_empty();
            let lacking = lacks_revision.then(|| "\nIt has nothing of the last revision, which is not done.".into());
            format!(
                "The {what} of {whose} is in {branch}, at {}.{}",
                commit.short(),
                String::from_iter(obstacles.chain(lacking))
            )
        }
        Landed::Rejected(assessment) => {
            (output.code, output.json["merged"], output.json["verified"]) =
                (Code::Rejected, false.into(), false.into());
            output.json["findings"] = assessment::described(assessment)["findings"].take();
            let remedy = match landing.can_be_revised() {
                true => format!("To have the worker mend it: takeover revise --merge-in HEAD --run {}", run.id()),
                false if state.kind == RunKind::Own => {
                    format!(
                        "Put that right on your branch and try again, or let the run finish first: {}",
                        Commands::new(run).to("status")
                    )
                }
                false => "Put that right on your branch and try again, or start a run from there.".into(),
            };
            format!(
                "{}\nThe work fails together with {branch}, so nothing was changed. {remedy}",
                assessment::listed(assessment, false)
            )
        }
        _ => {
            if matches!(standing, Some(Standing::Reverted | Standing::Damaged)) {
                (output.code, output.json["merged"]) = (Code::Usage, false.into());
            }
            nothing_to_merge(&landing, standing, &branch).await?
        }
    };
    if let Landed::Merged { brings_back, .. } = landed {
        output.text.push_str(&caveats(&landing, &branch, brings_back).await);
    }
    output.json["commit"] = json!(repository.commit("HEAD").await?);
    Ok(output)
}

/// What the owner might not expect of a merge, each on a new line.
async fn caveats(landing: &Landing, branch: &str, brings_back: bool) -> String {
    let (repository, state, mut lines) = (landing.run().repository(), landing.state(), Vec::new());
    if brings_back {
        lines.push("That brings back work which you had taken and then dropped. To keep work out, revert it.".into());
    }
    if !repository.has_merged(landing.base()).await.unwrap_or(true) {
        let base = landing.base().short();
        lines.push(format!("It was built on {base}, which {branch} lacks. Only the run's own change was taken."));
    }
    if repository.has_newer_plan(state).await.unwrap_or_default() {
        let can_reload = repository.check_reload(state).await.is_ok();
        let reload = Commands::new(landing.run()).to(if can_reload { "resume --reload-plan" } else { "status" });
        lines.push(format!("What you have added to the plan, or changed, is still open: {reload}"));
    }
    for copies in landing.runs().iter().filter_map(Run::left_out) {
        lines.push(format!(
            "The report names what the worker made that is not in the work. Copies of up to 10 MB each are in {}",
            copies.display()
        ));
    }
    lines.iter().map(|line| format!("\n{line}")).collect()
}

async fn nothing_to_merge(landing: &Landing, standing: Option<Standing>, branch: &str) -> Result<String> {
    let run = landing.run();
    Ok(match standing {
        Some(Standing::Reverted) => {
            format!(
                "The work of run {} was merged, and then reverted. To bring it back, revert that revert, or run: {}",
                run.id(),
                landing.command_to_apply(landing.base()).await?
            )
        }
        Some(Standing::Damaged) => {
            let revise = Commands::new(run).to("revise \"WHAT IS MISSING\"");
            format!(
                "{branch} has the pull request, in which others took the work out or broke it. To mend that: {revise}"
            )
        }
        Some(Standing::PartlyReverted) => {
            format!("The work was merged into {branch} already. A part of it has since been reverted, and stays so.")
        }
        _ => format!("The work of run {} is in the history of {branch} already.", run.id()),
    })
}

async fn landing_of(run: &Run, state: &State, how: &Acceptance) -> Result<Landing> {
    // A pull request may be a draft, so it takes unverified work if that is all there is.
    if !how.force && (!how.pr || state.verified_work().is_some()) {
        return Landing::verified(run).await;
    }
    if state.kind == RunKind::Own && run.has_unsaved_work().await? {
        takeover_allowing(how.allow_no_sandbox).attach(run).await?.recover().await?;
    }
    Landing::forced(run).await
}

pub async fn discard(which: &Which, yes: bool) -> Result<Output> {
    let run = find(which).await?;
    // A run that cannot be read can still be discarded.
    let about = run.control().status().await.map_or_else(|error| error.to_string(), |status| status.to_string());
    confirm_discarding(&format!("run {} ({about})", run.id()), yes)?;
    let pull = run.control().state().await.ok().and_then(|state| state.pull_request);
    let mut output = discarded(run.id(), run.discard().await?.as_slice());
    if let Some(pull) = pull.filter(|it| it.state == takeover::PullState::Open) {
        output.text.push_str(&format!("\nIts pull request is left as it is: {}", pull.url));
    }
    Ok(output)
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
