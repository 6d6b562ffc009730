//! Phrases that the report, notices and a terminal share.

use takeover_core::loops::{LoopState, Loops};
use takeover_core::{
    Assessment, Brake, Ceilings, Criterion, Following, Next, Proof, PullState, Run, RunState, Standing, State, Status,
    Unpaid, brief_duration, text,
};

/// All of a run's ceilings, in a line.
pub fn ceilings(ceilings: &Ceilings) -> String {
    let parts = [
        Some(ceilings.usd.get().map_or("NO LIMIT on money".into(), |usd| usd.to_string())),
        Some(ceilings.cycles.get().map_or("NO LIMIT on cycles".into(), |cycles| text::counted(cycles, "cycle"))),
        ceilings.tokens.map(|tokens| format!("{tokens} tokens")),
        ceilings.per_cycle_usd.map(|usd| format!("{usd} a cycle")),
        ceilings.per_item_usd.map(|usd| format!("{usd} an item")),
        ceilings.time.map(brief_duration),
        ceilings.until.map(|deadline| format!("until {deadline}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// One ceiling, as a noun.
pub fn ceiling(brake: &Brake) -> String {
    match brake {
        Brake::Usd(usd) => format!("the ceiling of {usd}"),
        Brake::Cycles(cycles) => format!("the ceiling on cycles ({cycles})"),
        Brake::Tokens(tokens) => format!("the ceiling of {tokens} tokens"),
        _ => "the time allowed".into(),
    }
}

/// What the cycle that has just concluded came to.
pub fn outcome(next: &Next, state: &State) -> &'static str {
    let turn = state.last_turn.as_ref();
    let assessment = turn.and_then(|turn| turn.assessment.as_ref());
    match next {
        Next::Accept { .. } => "verified",
        Next::Block { .. } => "blocked; going on to the next item",
        Next::Replan { .. } => "discarded; the plan is changed",
        Next::Discard => "no simplification is kept",
        Next::ChangeTack => "stalled; starting a fresh conversation",
        Next::Park => "this needs you",
        _ if assessment.is_some_and(Assessment::accepts) => "sound, but you have said more since",
        _ if turn.is_some_and(|turn| turn.unpaid == Some(Unpaid::Merge)) => "it fails together with the others",
        _ if turn.is_some_and(|turn| turn.unpaid == Some(Unpaid::Closing)) => "the plan as a whole falls short",
        _ if assessment.is_some_and(|assessment| assessment.claimed) => "claim refused",
        _ => "not finished",
    }
}

/// How a criterion is known, in a few words.
pub fn proof(Criterion { proof, evidence, .. }: &Criterion) -> String {
    let listed = text::one_line(&evidence.join(", "), 200);
    match proof {
        Proof::Test => format!("red before and green now: {listed}"),
        Proof::Probe => format!("fails before and passes now: {listed}"),
        Proof::Judged => format!("the judge found it met. {listed}").trim_end().into(),
        _ => "nothing shows it".into(),
    }
}

/// What has become of the verified work, if there is anything to say.
pub fn delivery(status: &Status, standing: Option<Standing>) -> String {
    let pull = status.pull_request.as_ref().map(|pull| {
        let waits = pull.waits_for.as_ref().filter(|_| status.state == RunState::Running);
        let state = match pull.state {
            PullState::Open if pull.draft => "a draft".into(),
            _ if pull.lacks_work => "merged WITHOUT the work".into(),
            state => state.to_string(),
        };
        format!("{} is {state}{}", pull.url, waits.map(|what| format!(", and waits for {what}")).unwrap_or_default())
    });
    let is_merged_there = status.pull_request.as_ref().is_some_and(|pull| pull.has_delivered(&pull.work));
    let here = standing.filter(|it| !(is_merged_there && *it == Standing::Merged)).and_then(in_your_branch);
    pull.into_iter().chain(here.map(String::from)).collect::<Vec<_>>().join("; ")
}

/// How far a pull request is seen through.
pub fn following(Following { merges, .. }: Following) -> String {
    format!("followed until {} merges it", if merges { "takeover" } else { "someone" })
}

/// How work stands with the owner's branch, unless it only waits to be taken.
pub fn in_your_branch(standing: Standing) -> Option<&'static str> {
    match standing {
        Standing::Merged => Some("its verified work is in your branch"),
        Standing::Forced => Some("its UNVERIFIED work is in your branch"),
        Standing::Reverted => Some("its work was merged, and has since been reverted"),
        Standing::PartlyReverted => Some("its work was merged, and a part of it has since been reverted"),
        Standing::Damaged => Some("your branch has that merge"),
        Standing::Conflicting => Some("its work conflicts with your branch"),
        _ => None,
    }
}

/// Named values in two columns. A value of several lines stays in its column.
pub fn table(rows: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let row =
        |(name, value): (&str, &str)| format!("{name:<14}{}\n", value.trim_end().replace('\n', "\n              "));
    rows.into_iter()
        .filter(|(_, value)| !value.as_ref().is_empty())
        .map(|(name, value)| row((name.as_ref(), value.as_ref())))
        .collect()
}

/// How a resting run's loop stands, if it is not going to fire. The run itself only knows that it is between fires.
pub fn inactive_loop(status: &Status, run: &Run) -> Option<String> {
    let repository = run.repository();
    let loops = (status.state == RunState::Resting).then(|| Loops::of(repository.host().clone()).all())?;
    let Some(it) = loops.into_iter().find(|it| it.run == run.id() && it.folder.starts_with(repository.root())) else {
        return Some("at rest, and none of your loops will fire it".into());
    };
    let reason = it.state.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
    (it.state != LoopState::Active).then(|| format!("{}{reason}", it.state))
}
