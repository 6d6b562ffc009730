//! Where a run stands, and what the owner can do next.

use std::time::Duration;

use takeover_core::text::{one_line, shell_word};
use takeover_core::{
    Brake, Ending, ItemReport, ItemStatus, Parked, Run, RunState, Runs, State, Status, Usd, brief_duration,
};

use super::{Output, briefing, counted, table};

/// The output of `run`, `resume` and `status`.
pub fn of_run(state: &State, status: &Status, runs: &Runs) -> Output {
    let commands = Commands::new(&status.run, runs);
    let next = next_step(state, status, &commands);
    let reason = status
        .ending
        .iter()
        .filter(|ending| !matches!(ending, Ending::Done | Ending::NeedsOwner))
        .map(|ending| format!(": {ending}"));
    let doing = state.in_flight.as_ref().filter(|_| status.state == RunState::Running);
    let doing = doing.map(|call| format!("the {} is at work on cycle {}", call.role, call.cycle));
    let last = state
        .last_turn
        .as_ref()
        .filter(|turn| !turn.is_simplifying)
        .map(|turn| format!("claimed: {}; verified: {}", turn.claimed(), turn.verified()));
    let rows = [
        ("Run", format!("{}, {}{}", status.run, status.state, reason.collect::<String>())),
        ("Goal", one_line(&state.charter.goal, 100)),
        (
            "Used",
            format!(
                "{} and {} of {}",
                status.spend,
                counted(status.cycles, "cycle"),
                briefing::ceilings(&state.settings.ceilings)
            ),
        ),
        ("Items", state.charter.plan.as_ref().map(|_| items(status)).unwrap_or_default()),
        ("Now", doing.unwrap_or_default()),
        (
            "Waiting",
            status
                .waiting
                .as_ref()
                .map(|wait| format!("until {}: {}", wait.until, one_line(&wait.reason, 200)))
                .unwrap_or_default(),
        ),
        ("Last cycle", last.unwrap_or_default()),
        ("Branch", status.branch.clone()),
        ("Verified", status.verified_commit.as_ref().map_or("nothing yet".into(), ToString::to_string)),
        ("Records", commands.run.as_ref().map(|run| run.folder().display().to_string()).unwrap_or_default()),
        ("Next", next.clone()),
    ];
    let mut json = serde_json::json!(status);
    json["next"] = next.into();
    Output::new(format!("{}{}", table(rows), punchlist(status, runs)), json)
}

/// Every item but those that were done before the run.
fn items(status: &Status) -> String {
    let line = |item: &ItemReport| {
        let outcome = format!("{:?}", item.status).to_lowercase();
        let attempts = counted(item.attempts, "attempt");
        format!("{:>3}. {outcome:<8} {attempts:<11} {:>8}  {}\n", item.number, item.spend, one_line(&item.text, 60))
    };
    status.items.iter().filter(|item| item.status != ItemStatus::Done || item.attempts > 0).map(line).collect()
}

/// Writes commands that act on one run, naming it unless it is the latest.
pub struct Commands {
    run: Option<Run>,
    flag: String,
}

impl Commands {
    pub fn new(id: &str, runs: &Runs) -> Self {
        let is_latest = runs.find(None).is_ok_and(|latest| latest.id() == id);
        Self { run: runs.find(Some(id)).ok(), flag: if is_latest { String::new() } else { format!(" --run {id}") } }
    }

    /// For text that may be read after a later run has begun.
    pub fn lasting(run: &Run) -> Self {
        Self { run: Some(run.clone()), flag: format!(" --run {}", run.id()) }
    }

    pub fn to(&self, command: &str) -> String {
        format!("takeover {command}{}", self.flag)
    }

    /// Ready to run: it gives the worker's own recommendation as the answer, if that is short.
    pub fn answer(&self, parked: &Parked) -> String {
        let recommended = one_line(&parked.question.recommendation, usize::MAX);
        let is_ready = (1..=200).contains(&recommended.len()) && !recommended.starts_with('-') && parked.from_worker;
        let text = if is_ready { shell_word(&recommended) } else { "\"TEXT\"".into() };
        self.to(&format!("answer {} {text}", parked.number))
    }

    pub fn excuse(&self, parked: &Parked) -> Option<String> {
        parked.finding.as_ref().map(|_| self.to(&format!("answer {} --excuse \"WHY\"", parked.number)))
    }
}

pub fn next_step(state: &State, status: &Status, commands: &Commands) -> String {
    match (&status.ending, &status.verified_commit) {
        (None, _) if status.state == RunState::Running => {
            format!("{}, or {}", commands.to("pause"), commands.to("stop"))
        }
        _ if state.run.starts_with("fleet-") => "takeover fleet status".into(),
        (Some(Ending::Done), Some(_)) => commands.to("accept"),
        _ if state.charter.loop_kind.is_some() => "takeover loop list".into(),
        (Some(Ending::Done), None) => String::new(),
        (Some(Ending::Braked { brake }), _) => commands.to(&format!("resume {}", raised(brake, state))),
        (Some(Ending::Failed { remedy, .. }), _) => format!("{remedy}\n{}", commands.to("resume")),
        (Some(Ending::NeedsOwner), _) if state.charter.plan.is_some() => {
            format!(
                "answer below, or {}, and then {}\nor reword the plan, and then {}",
                commands.to("retry N"),
                commands.to("resume"),
                commands.to("resume --reload-plan")
            )
        }
        (Some(Ending::NeedsOwner), _) => format!("answer below, then {}", commands.to("resume")),
        _ => commands.to("resume"),
    }
}

/// The flags that would let the run go on. Money and cycles are both raised if both are used up.
fn raised(brake: &Brake, state: &State) -> String {
    let ceilings = &state.settings.ceilings;
    let twice = |duration: &Duration| brief_duration(duration.saturating_mul(2).max(Duration::from_secs(1)));
    let own = match brake {
        Brake::Until(_) => Some("--until none".into()),
        Brake::Time(time) => Some(format!("--max-time {}", twice(time))),
        Brake::Wait(wait) => Some(format!("--max-wait {}h", wait.as_secs() / 3600 + 1)),
        Brake::Tokens(tokens) => Some(format!("--max-tokens {}", tokens.saturating_add(state.spend.tokens))),
        Brake::Overage => Some("--allow-overage".into()),
        _ => None,
    };
    let is_spent = |usd: &Usd| state.spend.usd >= *usd || matches!(brake, Brake::Usd(_));
    let usd = ceilings
        .usd
        .get()
        .filter(is_spent)
        .map(|usd| format!("--max-usd {}", (usd + usd.max(state.spend.usd)).as_f64().ceil()));
    let cycles = ceilings
        .cycles
        .get()
        .filter(|cycles| state.cycles >= *cycles)
        .map(|cycles| format!("--max-cycles {}", state.cycles.saturating_add(cycles)));
    [own, usd, cycles].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The open questions, each with the command that answers it.
pub fn punchlist(status: &Status, runs: &Runs) -> String {
    let commands = Commands::new(&status.run, runs);
    let entry = |parked @ Parked { number, question, reason, .. }: &Parked| {
        let rows = [
            ("   Recommended", one_line(&question.recommendation, 2000)),
            ("   Why you", one_line(reason, 500)),
            ("   Answer", commands.answer(parked)),
            ("   Or", commands.excuse(parked).unwrap_or_default()),
        ];
        let rows: String = rows
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name:<16}{value}\n"))
            .collect();
        format!("\n{number}. {}\n{rows}", one_line(&question.question, 2000))
    };
    status.punchlist.iter().map(entry).collect()
}
