//! The files beside the journal, for people to read. They are derived from it, and decide nothing.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use super::bookmark::Bookmark;
use crate::base::text::{escaped, fenced, one_line};
use crate::base::{OrLog, Result, files, off_thread, platform};
use crate::model::{Conclusion, CycleResult, Delivery, Ending, Event, Next, Record, Request, State, Unpaid, Weight};
use crate::store::{Activity, Observer, Receipt};

const WORKLOG: &str = "worklog.md";
const SPEND: &str = "spend.txt";
/// The latest thing that was done, for whoever watches from another process.
pub(crate) const DOING: &str = "doing.txt";

/// Keeps the files in a run's folder up to date.
pub(crate) struct Files(PathBuf);

impl Files {
    /// Writes them all afresh, and returns the state after `records`.
    pub(crate) async fn rebuild(folder: &Path, records: Vec<Record>) -> Result<(Self, State)> {
        let this = Self(folder.into());
        off_thread(move || this.write_all(&records).map(|state| (this, state))).await
    }

    /// For a folder whose files are up to date, if they are there.
    pub(crate) fn as_they_are(folder: &Path) -> Option<Self> {
        folder.join(WORKLOG).exists().then(|| Self(folder.into()))
    }

    fn write_all(&self, records: &[Record]) -> Result<State> {
        let (mut worklog, mut spend) = (String::from("# Worklog\n"), String::new());
        let mut receipts = Ok(());
        let state = State::replay_with(records, |record, state| {
            worklog.extend(worklog_entry(record, state));
            spend.extend(spend_line(record, state));
            receipts = receipts.clone().and(self.write_receipt(record, state));
            if Bookmark::is_latest(record, records.len()) {
                Bookmark::put(&self.0, record, state).or_log("moving the bookmark");
            }
        })?;
        receipts?;
        files::replace(&self.0.join(WORKLOG), worklog)?;
        files::replace(&self.0.join(SPEND), spend)?;
        self.write_documents(&state).map(|()| state)
    }

    fn write_documents(&self, state: &State) -> Result<()> {
        files::replace(&self.0.join("charter.md"), charter(state))?;
        files::replace(&self.0.join("OPERATOR.md"), operator(state))?;
        files::replace(&self.0.join("punchlist.md"), punchlist(state))
    }

    fn write_receipt(&self, record: &Record, state: &State) -> Result<()> {
        let Event::Concluded(Conclusion { next: Next::Accept { commit, tree }, .. }) = &record.event else {
            return Ok(());
        };
        let Some(receipt) = Receipt::of(state, tree.clone(), record.at) else { return Ok(()) };
        // The whole plan's may be for the same commit as its last item's.
        let path =
            self.0.join(format!("receipts/{commit}{}.json", if receipt.plan_from.is_some() { "-plan" } else { "" }));
        serde_json::to_vec_pretty(&receipt)
            .ok()
            .filter(|_| !path.exists())
            .map_or(Ok(()), |json| files::replace(&path, json))
    }

    fn append(&self, name: &str, text: &str) -> std::io::Result<()> {
        platform::private_file().create(true).append(true).open(self.0.join(name))?.write_all(text.as_bytes())
    }
}

/// A failed write is let go: the journal has it all, and the next supervisor writes these again.
impl Observer for Files {
    fn recorded(&self, record: &Record, state: &State) {
        for (name, text) in [(WORKLOG, worklog_entry(record, state)), (SPEND, spend_line(record, state))] {
            text.map(|text| self.append(name, &text));
        }
        self.write_receipt(record, state).or_log("writing a receipt");
        if Bookmark::is_due(record) {
            Bookmark::put(&self.0, record, state).or_log("moving the bookmark");
        }
        let refers = matches!(&record.event, Event::Concluded(conclusion) if *conclusion != Next::Continue.into());
        if refers
            || matches!(
                record.event,
                Event::Amended { .. } | Event::Ruled { .. } | Event::Requested { .. } | Event::Revised(_)
            )
        {
            self.write_documents(state).or_log("writing the charter");
        }
    }

    fn activity(&self, activity: &Activity) {
        let doing = match activity {
            Activity::Agent { role, doing, .. } => format!("{role}: {doing}"),
            Activity::Command { command } => format!("supervisor: {}", one_line(command, 300)),
        };
        // It must not make the folder again where a repository has been moved from.
        if self.0.is_dir() {
            files::replace(&self.0.join(DOING), doing).ok();
        }
    }
}

fn spend_line(record: &Record, state: &State) -> Option<String> {
    let Event::Settled(settlement) = &record.event else { return None };
    Some(format!("{}  {:<10} {}; total {}\n", record.at, settlement.role, settlement.spend, state.spend))
}

fn worklog_entry(record: &Record, state: &State) -> Option<String> {
    let remark = match &record.event {
        Event::Concluded(_) => {
            return state
                .last_turn
                .as_ref()
                .filter(|turn| !turn.is_idle())
                .map(|turn| cycle(turn, record, state.charter.plan.is_some()));
        }
        // These come with every fire, idle or not.
        Event::Resumed { .. } | Event::Baselined { .. } | Event::Ended(Ending::Resting)
            if state.charter.loop_kind.is_some() =>
        {
            return None;
        }
        Event::Followed(followed) | Event::Merged(followed) if !followed.conflicts.is_empty() => {
            format!("Taking in {} conflicted in {}.", followed.upstream.short(), followed.conflicts.join(", "))
        }
        Event::Baselined { assessment, .. } => {
            match assessment.obstacles().map(ToString::to_string).collect::<Vec<_>>() {
                red if red.is_empty() && assessment.has_a_red_gate() => {
                    "Baseline: some tests fail, as is allowed.".into()
                }
                red if red.is_empty() => "Baseline: the gates pass.".into(),
                red => format!("Baseline: {}.", red.join("; ")),
            }
        }
        Event::Settled(settlement) if settlement.role.edits() && state.turn.is_none() => {
            let asides = settlement
                .denials
                .iter()
                .map(|denial| format!(" Denied: {denial}."))
                .chain(settlement.notices.iter().map(|notice| format!(" {notice}")));
            format!("Not counted as a cycle: {}.{}", settlement.failure.as_ref()?, asides.collect::<String>())
        }
        Event::Revised(revision) => format!("Reopened: {}", revision.title()),
        Event::Delivery(Delivery::Opened(pull)) => format!("Opened {}", pull.url),
        Event::Replanned(_) => "The owner's changes to the plan were taken in.".into(),
        Event::Requested { request: Request::Retry(item) } => format!("The owner reopened item {item}."),
        Event::Resumed { .. } => "Resumed.".into(),
        Event::Amended { .. } => "The owner amended the run; charter.md has what is now in force.".into(),
        Event::Waiting(wait) => format!("Waiting until {}: {}.", wait.until, wait.reason),
        Event::Noted { notice } => notice.clone(),
        Event::Requested { request: Request::Steer(order) } => format!("The owner ordered: {order}"),
        Event::Requested { request: Request::Answer { number, answer, .. } } => {
            format!("The owner answered question {number}: {answer}")
        }
        Event::Ended(ending) => format!("Ended: {ending}."),
        _ => return None,
    };
    Some(format!("\n*{}* {}\n", record.at, escaped(&remark)))
}

fn cycle(turn: &CycleResult, record: &Record, is_plan: bool) -> String {
    let title = match (turn.is_simplifying, turn.unpaid) {
        (true, _) => "Simplifying after cycle",
        (_, Some(Unpaid::Merge)) => "Merging after cycle",
        (_, Some(Unpaid::Closing)) => "The whole plan after cycle",
        (_, Some(Unpaid::Excused)) => "Your excuse after cycle",
        _ => "Cycle",
    };
    let item = if is_plan { format!(", item {}", turn.item) } else { String::new() };
    let mut text = format!("\n## {title} {}{item}\n\n", turn.cycle);
    let mut line = |label: &str, words: &str| {
        if !words.trim().is_empty() {
            let _ = writeln!(text, "- **{label}:** {}", escaped(words));
        }
    };
    line("Claimed", &turn.claimed());
    line("Verified", &turn.verified());
    turn.loop_report.iter().for_each(|loop_report| line("Its news", &loop_report.news));
    if let Some(report) = &turn.report {
        line("Its summary", &report.summary);
        report.evidence.iter().for_each(|evidence| line("Its evidence", evidence));
        line("Its proposal", &report.proposal);
        line("Its next step", &report.next_cycle);
    }
    turn.denials.iter().for_each(|denial| line("Denied", denial));
    turn.notices.iter().for_each(|notice| line("Notice", notice));
    let Some(assessment) = &turn.assessment else { return text };
    assessment.measurements().for_each(|gate| line("Gate", &gate.to_string()));
    let proved = assessment.criteria.iter().filter(|_| assessment.accepts());
    proved.for_each(|it| line("Proof", &format!("{}: {}", it.proof, one_line(&it.text, 200))));
    let changed = if turn.changed { "" } else { " (unchanged)" };
    line("Commit", &format!("{}{changed}, {}, {}", assessment.commit.short(), turn.spend, record.at));
    for finding in assessment.findings() {
        let label = match finding.weight {
            Weight::Blocking => "Blocking",
            Weight::Suspect => "Suspect",
            Weight::Note => "Note",
        };
        let _ = writeln!(text, "\n**{label}:** {}", escaped(&finding.to_string()));
        if let Some(excuse) = assessment.excuse(finding) {
            let _ = writeln!(text, "\nExcused: {}", escaped(&excuse.reason));
        }
        if !finding.detail.is_empty() {
            let _ = writeln!(text, "\n{}", fenced(&finding.detail));
        }
    }
    text
}

fn section(title: &str, entries: impl IntoIterator<Item = String>) -> String {
    let list: String = entries.into_iter().map(|entry| format!("- {}\n", escaped(&entry))).collect();
    if list.is_empty() { list } else { format!("\n## {title}\n\n{list}") }
}

fn charter(state: &State) -> String {
    let ceilings = &state.settings.ceilings;
    let terms = [
        format!("Base: {}", state.base),
        format!("Ceilings: {} and {} cycles", ceilings.usd, ceilings.cycles),
        format!(
            "Verifiers: {}",
            state.verifiers.iter().map(|verifier| verifier.name.as_str()).collect::<Vec<_>>().join(", ")
        ),
        format!("Profile: {}", state.settings.fence.profile),
        format!("Sandbox: {}", state.tier),
    ];
    [
        format!("# Charter\n\n{}\n", state.charter.goal),
        section("Exit criteria", state.charter.criteria.clone()),
        section("Gates", state.gate_commands()),
        section("Setup", state.settings.project.setup.clone()),
        section("Terms", terms),
    ]
    .concat()
}

fn operator(state: &State) -> String {
    let decisions = state
        .decisions
        .iter()
        .map(|it| format!("{} Answer: {} Reason: {}", it.question.question, it.answer, it.reason));
    let parked = state.open_questions().map(|parked| format!("{} Reason: {}", parked.question.question, parked.reason));
    [
        format!(
            "# Operator\n\nWhat questions are answered from, and the rulings so far.\n\n## Goal\n\n{}\n",
            state.charter.goal
        ),
        section("Exit criteria", state.charter.criteria.clone()),
        section(
            "The owner's preferences",
            state.settings.preferences.lines().filter(|line| !line.trim().is_empty()).map(String::from),
        ),
        section("From the owner", state.owners_words()),
        section("Decided", decisions),
        section("Parked", parked),
    ]
    .concat()
}

fn punchlist(state: &State) -> String {
    let mut text = String::from("# Punch-list\n");
    for parked in state.open_questions() {
        let (question, recommendation) = (escaped(&parked.question.question), escaped(&parked.question.recommendation));
        let _ = writeln!(
            text,
            "\n## {}. {question}\n\nRecommendation: {recommendation}\n\n{}",
            parked.number,
            escaped(&parked.reason)
        );
    }
    if state.open_questions().next().is_none() {
        text.push_str("\nNothing needs you.\n");
    }
    text
}
