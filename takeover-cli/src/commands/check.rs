//! `check` and `verify`: the verifiers, without a run.

use std::path::Path;

use serde_json::{Value, json};
use takeover_core::{
    Assessment, Builder, Change, Error, Excuse, Finding, Receipt, Repository, Result, Settings, Spend, Weight, text,
};

use crate::args::Which;
use crate::assembly::{self, Place};
use crate::config::{ConfigFile, Options, ReviewMode};
use crate::render::{Code, Output};

const UNSTATED_GOAL: &str =
    "No task was stated. Judge whether the change is correct and complete for what it evidently sets out to do.";

pub async fn check(range: &str, excuses: &[String], mut flags: Options) -> Result<Output> {
    let excuses = excuses.iter().map(|text| excuse(text)).collect::<Result<Vec<_>>>()?;
    let is_reviewed = flags.review.is_some_and(|review| review != ReviewMode::Off);
    if is_reviewed && flags.max_usd.is_none() {
        return Err(Error::usage("a review spends money, so it needs a ceiling", "Add one, such as --max-usd 3."));
    }
    let mut place = Place::here().await?;
    let (target, head) = range.split_once("...").or(range.split_once("..")).unwrap_or((range, ""));
    let [target, head] = [target, head].map(|revision| if revision.is_empty() { "HEAD" } else { revision });
    let (target, head) = (place.repository.commit(target).await?, place.repository.commit(head).await?);
    let base = place.repository.merge_base(&target, &head).await?;

    // The change under test must have no say in how it is tested.
    let (folder, file) = ConfigFile::in_commit(&target, &place.repository).await?;
    flags.expand();
    flags.paths_mut().for_each(|path| *path = place.repository.project_folder().join(&*path));
    place.repository = Repository::discover(folder, &place.host).await?;
    let mut options = flags.over(&unmetered(file).without_a_task())?;
    options.review = Some(if is_reviewed { ReviewMode::Final } else { ReviewMode::Off });
    place.detect_at(target.as_str(), &mut options).await?;

    let mut change =
        Change::new(if options.has_goal() { place.charter(&options)?.goal } else { UNSTATED_GOAL.into() }, base, head);
    change.criteria.clone_from(&options.criteria);
    let heading = format!("{}..{}", change.base.short(), change.candidate.short());
    let (assessment, spend) =
        assess(place.verifiers(&options)?, assembly::settings(&options)?, change.clone(), &excuses).await?;
    let mut json = described(&assessment);
    (json["base"], json["head"], json["spent_usd"]) =
        (json!(change.base), json!(change.candidate), json!(spend.usd.as_f64()));
    let cost = if is_reviewed { format!(" The review cost {spend}.") } else { String::new() };
    let verdict = if assessment.accepts() { "is accepted" } else { "is REJECTED" };
    Ok(verdict_output(format!("{}\n{heading} {verdict}.{cost}", listed(&assessment, true)), json, assessment.accepts()))
}

pub async fn verify(named: Option<&str>, which: &Which) -> Result<Output> {
    let mut place = Place::here().await?;
    let receipts = find_receipts(named, which, &place.repository).await?;
    let (mut text, mut results) = (String::new(), Vec::new());
    for receipt in &receipts {
        place.repository = Repository::discover(place.repository.root().join(&receipt.folder), &place.host).await?;
        let Some(change) = receipt.change(&place.repository).await? else {
            text.push_str(&format!(
                "{} DOES NOT HOLD: the commit's tree is not the receipt's.\n",
                receipt.commit.short()
            ));
            results.push(json!({ "commit": receipt.commit, "accepted": false, "findings": [] }));
            continue;
        };
        // A receipt may come from anyone, so what reaches past the fence is taken from this checkout's configuration.
        let mut options =
            unmetered(ConfigFile::find(&place.repository.project_folder(), place.repository.root())?.options);
        options.gates = receipt.verifiers.iter().flat_map(|verifier| verifier.commands.clone()).collect();
        place.detect(&mut options).await?;
        let mut settings = assembly::settings(&options)?;
        (settings.project.setup, settings.project.caches) =
            (receipt.project.setup.clone(), receipt.project.caches.clone());
        let (builder, skipped) = takeover_gates::verifiers_of(receipt, place.bare_builder(&options)?)?;
        let (assessment, _) = assess(builder, settings, change, &receipt.excuses()).await?;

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
        Some(path) if Path::new(path).is_file() || path.ends_with(".json") => vec![Receipt::read(Path::new(path))?],
        Some(revision) => {
            let (commit, all) = (repository.commit(revision).await?, repository.runs().all());
            all.iter()
                .flat_map(|run| run.receipts().unwrap_or_default())
                .filter(|receipt| receipt.commit == commit)
                .collect()
        }
        None => repository.runs().find(which.run.as_deref())?.receipts()?,
    };
    match receipts.is_empty() {
        true => Err(Error::usage(
            "there is no receipt to verify",
            "Only accepted commits have one. Give a receipt's file, or another run with --run.",
        )),
        false => Ok(receipts),
    }
}

/// A file's ceilings are for runs.
fn unmetered(options: Options) -> Options {
    Options { max_usd: "none".parse().ok(), max_cycles: "none".parse().ok(), until: None, max_time: None, ..options }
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

async fn assess(
    builder: Builder,
    settings: Settings,
    change: Change,
    excuses: &[Excuse],
) -> Result<(Assessment, Spend)> {
    let mut inspector = builder.inspector(change.base.as_str(), settings).await?;
    crate::platform::stop_on_signal(inspector.stopper())?;
    let assessment = inspector.assess(change, excuses).await;
    let spend = inspector.context().state().spend;
    inspector.close().await;
    Ok((assessment?, spend))
}

fn verdict_output(text: String, json: Value, is_accepted: bool) -> Output {
    let mut output = Output::new(text, json);
    output.code = if is_accepted { Code::Done } else { Code::Rejected };
    output
}

pub fn described(assessment: &Assessment) -> Value {
    let describe = |finding: &Finding| {
        let Finding { id, weight, title, path, line, detail, .. } = finding;
        let excuse = assessment.excuse(finding).map(|excuse| &excuse.reason);
        json!({ "id": id, "weight": weight, "title": title, "path": path, "line": line, "detail": detail, "excuse": excuse })
    };
    let (gates, findings): (Vec<_>, Vec<_>) =
        (assessment.measurements().collect(), assessment.findings().map(describe).collect());
    json!({ "accepted": assessment.accepts(), "gates": gates, "findings": findings })
}

pub fn listed(assessment: &Assessment, offers_excuses: bool) -> String {
    let entry = |finding: &Finding| {
        let detail: String = finding.detail.lines().take(40).map(|line| format!("    {line}\n")).collect();
        match (finding.weight, assessment.excuse(finding)) {
            (_, Some(excuse)) => format!("excused: {finding}\n    {}\n", text::one_line(&excuse.reason, 500)),
            (Weight::Suspect, None) if offers_excuses => {
                format!("suspect: {finding}\n{detail}    If that is intended: --excuse {}=REASON\n", finding.id)
            }
            (weight, None) => format!("{}: {finding}\n{detail}", format!("{weight:?}").to_lowercase()),
        }
    };
    assessment.measurements().map(|gate| format!("{gate}\n")).chain(assessment.findings().map(entry)).collect()
}
