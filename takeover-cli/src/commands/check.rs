//! `check` and `verify`: the verifiers, without a run.

use std::path::Path;

use serde_json::{Value, json};
use takeover::{Checked, Error, Excuse, Receipt, Rechecked, Recipe, Repository, Result, text};

use super::session::{interruptible, takeover, takeover_allowing};
use crate::args::Which;
use crate::machine::here;
use crate::render::assessment::{described, listed};
use crate::render::{Code, Output, terminal};

pub async fn check(range: &str, excuses: &[String], flags: Recipe) -> Result<Output> {
    let excuses = excuses.iter().map(|text| excuse(text)).collect::<Result<Vec<_>>>()?;
    let (repository, has_criteria) = (here().await?, !flags.criteria.is_empty());
    if flags.holdouts.is_empty() && repository.held_out_file().exists() {
        terminal::aside(
            "The held-out gates that `init` saved are for runs. To use them here, give them with --holdout.",
        );
    }
    let Checked { change, assessment, review, .. } =
        interruptible(takeover().check(&repository, range, flags, &excuses)).await?;
    if change.candidate == repository.commit("HEAD").await? && !repository.uncommitted().await?.is_empty() {
        terminal::aside("Your uncommitted changes were not examined.");
    }
    let heading = format!("{}..{}", change.base.short(), change.candidate.short());
    let mut json = described(&assessment);
    (json["base"], json["head"]) = (json!(change.base), json!(change.candidate));
    json["spent_usd"] = review.unwrap_or_default().usd.as_f64().into();
    let remark = match review {
        Some(spend) => format!(" The review cost {spend}."),
        None if has_criteria => " Its criteria were NOT judged, which needs --review.".into(),
        None => String::new(),
    };
    let verdict = if assessment.accepts() { "is accepted" } else { "is REJECTED" };
    Ok(verdict_output(
        format!("{}\n{heading} {verdict}.{remark}", listed(&assessment, true)),
        json,
        assessment.accepts(),
    ))
}

pub async fn verify(named: Option<&str>, which: &Which, allow_no_sandbox: bool) -> Result<Output> {
    let repository = super::session::home_of(which.run.as_deref()).await?;
    let receipts = find_receipts(named, which, &repository).await?;
    let (mut text, mut results) = (String::new(), Vec::new());
    for receipt in &receipts {
        let Some(Rechecked { assessment, not_run: skipped, .. }) =
            interruptible(takeover_allowing(allow_no_sandbox).verify(&repository, receipt)).await?
        else {
            text.push_str(&format!(
                "{} DOES NOT HOLD: the commit's tree is not the receipt's.\n",
                receipt.commit.short()
            ));
            results.push(json!({ "commit": receipt.commit, "accepted": false, "findings": [] }));
            continue;
        };

        let verdict = if assessment.accepts() { "still holds" } else { "DOES NOT HOLD" };
        let unrun = if skipped.is_empty() { String::new() } else { format!(" Not run again: {}.", skipped.join(", ")) };
        text.push_str(&format!(
            "{}{} {verdict}: {}.{unrun}\n",
            listed(&assessment, false),
            receipt.commit.short(),
            text::one_line(&receipt.item, 80).trim_end_matches('.')
        ));
        let mut json = described(&assessment);
        (json["commit"], json["not_run"]) = (json!(receipt.commit), json!(skipped));
        results.push(json);
    }
    let holds = results.iter().all(|result| result["accepted"] == true);
    Ok(verdict_output(text, json!({ "holds": holds, "receipts": results }), holds))
}

async fn find_receipts(named: Option<&str>, which: &Which, repository: &Repository) -> Result<Vec<Receipt>> {
    let receipts = match named {
        Some(path) if Path::new(path).is_file() || path.ends_with(".json") => {
            vec![repository.as_delivered(Receipt::read(Path::new(path))?).await?]
        }
        Some(revision) => repository.receipts_for(&repository.commit(revision).await?).await?,
        None => repository.runs().find(which.run.as_deref())?.receipts()?,
    };
    match receipts.is_empty() {
        true => Err(Error::usage(
            "there is no receipt to verify",
            "Only accepted and delivered commits have one. Give a receipt's file, or another run with --run.",
        )),
        false => Ok(receipts),
    }
}

fn excuse(text: &str) -> Result<Excuse> {
    let parts = text.split_once('=').filter(|(id, reason)| !id.is_empty() && !reason.trim().is_empty());
    parts.map(|(id, reason)| Excuse::new(id.trim(), reason)).ok_or_else(|| {
        Error::usage(
            format!("`{text}` is not an excuse"),
            "Write it as ID=REASON, with the id that is shown beside the finding.",
        )
    })
}

fn verdict_output(text: String, json: Value, is_accepted: bool) -> Output {
    Output::new(text, json).exiting(if is_accepted { Code::Done } else { Code::Rejected })
}
