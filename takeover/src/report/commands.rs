//! What the owner can do next, as commands that are ready to run.

use std::time::Duration;

use takeover_core::queue::{Phase, Queue};
use takeover_core::text::{one_line, shell_word};
use takeover_core::{
    Brake, Ending, ItemStatus, Parked, PullState, Run, RunKind, RunState, Standing, State, Status, Usd, brief_duration,
};

/// Writes commands that act on one run.
pub struct Commands {
    flag: String,
    is_queued: bool,
}

impl Commands {
    /// They name it unless it is the latest of the repository that this process is in, and no queue may begin a later one.
    pub fn new(run: &Run) -> Self {
        let is_here = std::env::current_dir().is_ok_and(|here| here.starts_with(run.repository().root()));
        let is_latest = is_here && run.repository().runs().find(None).is_ok_and(|latest| latest.id() == run.id());
        let queue = Queue::of(run.repository().host().clone());
        if is_latest && queue.task_of(run).is_none() && !queue.is_worked() {
            Self { flag: String::new(), ..Self::lasting(run) }
        } else {
            Self::lasting(run)
        }
    }

    /// For text that may be read after a later run has begun.
    pub(crate) fn lasting(run: &Run) -> Self {
        let task = Queue::of(run.repository().host().clone()).task_of(run);
        let is_queued = task.is_some_and(|task| task.phase == Phase::Begun);
        Self { flag: format!(" --run {}", run.id()), is_queued }
    }

    /// The whole line for one of the subcommands.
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

    /// What comes next, if anything.
    pub fn next_step(&self, state: &State, status: &Status, standing: Option<Standing>) -> String {
        match (&status.ending, &status.verified_commit) {
            (None, _) if status.state == RunState::Running => {
                format!("{}, or {}", self.to("pause"), self.to("stop"))
            }
            _ if state.kind == RunKind::FleetMember => "takeover fleet status".into(),
            (Some(Ending::Done), Some(_)) => self.once_done(state, standing),
            (Some(Ending::NeedsOwner), _) if state.is_finished() && state.following.is_none() => {
                match state.open_questions().next().filter(|_| standing != Some(Standing::Damaged)) {
                    Some(_) => "see the question below".into(),
                    None => self.once_done(state, standing),
                }
            }
            _ if state.charter.loop_kind.is_some() => "takeover loop list".into(),
            (Some(Ending::Done), None) => String::new(),
            (Some(Ending::Braked { brake: Brake::Usd(usd) }), _)
                if self.is_queued && state.settings.ceilings.usd.get() != Some(*usd) =>
            {
                format!("{usd} is the queue's ceiling. To raise it: takeover queue run --max-usd N")
            }
            (Some(Ending::Braked { .. }), _) => {
                let flags =
                    raised(state).into_iter().map(|(flag, value)| format!("--{flag} {value}").trim_end().to_owned());
                self.to(&format!("resume {}", flags.collect::<Vec<_>>().join(" ")))
            }
            (Some(Ending::Failed { remedy, .. }), _) => format!("{remedy}\n{}", self.to("resume")),
            (Some(Ending::NeedsOwner), _) if !state.punchlist.is_empty() && state.open_questions().next().is_none() => {
                let has = |status| state.items.iter().any(|item| item.status == status);
                match state.charter.plan.is_some() && has(ItemStatus::Blocked) && !has(ItemStatus::Open) {
                    true => format!("{}, and then {}", self.to("retry N"), self.to("resume")),
                    false => self.to("resume"),
                }
            }
            (Some(Ending::NeedsOwner), _) if state.charter.plan.is_some() && !state.is_finished() => {
                format!(
                    "answer below, or {}, and then {}\nor reword the plan, and then {}",
                    self.to("retry N"),
                    self.to("resume"),
                    self.to("resume --reload-plan")
                )
            }
            (Some(Ending::NeedsOwner), _) => format!("answer below, then {}", self.to("resume")),
            _ => self.to("resume"),
        }
    }

    fn once_done(&self, state: &State, standing: Option<Standing>) -> String {
        let pull = state.pull_request.as_ref().map(|pull| (pull.state, Some(&pull.work) == state.verified_work()));
        match standing {
            Some(standing) if standing.was_taken() => String::new(),
            Some(Standing::Damaged) => self.to("revise \"WHAT IS MISSING\""),
            _ if state.kind != RunKind::Own => self.to("accept"),
            _ if matches!(pull, Some((PullState::Open, _))) => self.to("follow"),
            // A plain merge would part the owner's branch from the remote's.
            _ if pull == Some((PullState::Merged, false)) => self.to("accept --pr"),
            Some(Standing::Conflicting) => {
                self.to(&format!("revise --merge-in {}", shell_word(state.began_on.as_deref().unwrap_or("HEAD"))))
            }
            _ => self.to("accept"),
        }
    }

    /// The one that lets a suspect finding pass, if the question is about one.
    pub fn excuse(&self, parked: &Parked) -> Option<String> {
        parked.finding.as_ref().map(|_| self.to(&format!("answer {} --excuse \"WHY\"", parked.number)))
    }
}

/// The flags that would let the run go on, with their values. Money and cycles are both raised if both are used up.
pub(crate) fn raised(state: &State) -> Vec<(&'static str, String)> {
    let (ceilings, brake) =
        (&state.settings.ceilings, if let Some(Ending::Braked { brake }) = &state.ending { Some(brake) } else { None });
    let twice = |duration: &Duration| brief_duration(duration.saturating_mul(2).max(Duration::from_secs(1)));
    let own = match brake {
        Some(Brake::Until(_)) => Some(("until", "none".into())),
        Some(Brake::Time(time)) => Some(("max-time", twice(time))),
        Some(Brake::Wait(wait)) => Some(("max-wait", format!("{}h", wait.as_secs() / 3600 + 1))),
        Some(Brake::Tokens(tokens)) => Some(("max-tokens", tokens.saturating_add(state.spend.tokens).to_string())),
        Some(Brake::Overage) => Some(("allow-overage", String::new())),
        _ => None,
    };
    let is_spent = |usd: &Usd| state.spend.usd >= *usd || matches!(brake, Some(Brake::Usd(_)));
    let usd = ceilings.usd.get().filter(is_spent).map(|usd| (usd + usd.max(state.spend.usd)).as_f64().ceil());
    let cycles =
        ceilings.cycles.get().filter(|cycles| state.cycles >= *cycles).map(|it| state.cycles.saturating_add(it));
    [own, usd.map(|usd| ("max-usd", usd.to_string())), cycles.map(|cycles| ("max-cycles", cycles.to_string()))]
        .into_iter()
        .flatten()
        .collect()
}
