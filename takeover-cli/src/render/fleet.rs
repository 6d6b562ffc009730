//! Fleets, for people and for programs.

use serde_json::json;
use takeover::fleet::{Fleet, FleetSpec, FleetStatus, MemberStatus};
use takeover::report::wording;
use takeover::text::one_line;
use takeover::{Brake, Ending, Fact, Recipe, Result, RunState, Standing, Timestamp, brief_duration};

use super::{Output, table};

pub fn facts(spec: &FleetSpec) -> Result<Vec<Fact>> {
    let mut facts = vec![Fact::new("Fleet", format!("{} members, {} at a time", spec.members.len(), spec.jobs))];
    facts.push(Fact::new("Together", ceiling(spec)));
    for member in &spec.members {
        let goal =
            member.charter.plan.as_ref().map_or(member.charter.goal.clone(), |plan| plan.source.display().to_string());
        let lines = [
            ("claims", member.claims.join(", ")),
            ("after", member.needs.join(", ")),
            ("gates", Recipe::of(&member.settings)?.gates.join("; ")),
            ("within", wording::ceilings(&spec.terms(member).1.ceilings)),
        ];
        let lines =
            lines.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("\n  {name:<7}{value}"));
        facts.push(Fact::new(
            "Member",
            format!("{}: {}{}", member.name, one_line(&goal, 80), lines.collect::<String>()),
        ));
    }
    Ok(facts)
}

fn ceiling(spec: &FleetSpec) -> String {
    let tokens: String = spec.budget.tokens.iter().map(|tokens| format!(", {tokens} tokens")).collect();
    format!("{}{tokens}", spec.budget.usd.map_or("NO LIMIT on money".into(), |usd| usd.to_string()))
}

pub async fn of_fleet(fleet: &Fleet) -> Result<Output> {
    let (status, spec) = (fleet.status().await?, fleet.spec()?);
    let reason = status.ending.iter().filter(|ending| matches!(ending, Ending::Braked { .. } | Ending::Failed { .. }));
    let standing = fleet.standing().await.ok().flatten();
    let is_over = status.state == RunState::Done && standing.is_some_and(Standing::was_taken);
    let next = if is_over { String::new() } else { next_step(&status, &spec) };
    let rows = [
        (
            "Fleet",
            format!("{}, {}{}", status.fleet, status.state, reason.map(|it| format!(": {it}")).collect::<String>()),
        ),
        ("Kill switch", if status.kill_switch { "ON: no fleet can start or go on".into() } else { String::new() }),
        ("Used", format!("{} of {}", status.spend, ceiling(&spec))),
        ("Branch", status.branch.clone()),
        ("Verified", status.verified_commit.as_ref().map_or("nothing yet".into(), ToString::to_string)),
        ("Delivery", standing.and_then(wording::in_your_branch).unwrap_or_default().into()),
        ("Next", next.clone()),
    ];
    let width = status.members.iter().map(|member| member.name.len()).max().unwrap_or_default().max(6);
    let heading = format!(
        "{:<width$}  {:<15} {:>8} {:>6} {:>9}  {:<13}\n",
        "Member", "State", "Attempts", "Cycles", "Spent", "Last seen"
    );
    let members: String = status.members.iter().map(|member| row(member, width)).collect();
    let mut json = json!(status);
    (json["next"], json["standing"]) = (next.into(), json!(standing));
    Ok(Output::new(format!("{}\n{heading}{members}", table(rows)), json))
}

fn row(member: &MemberStatus, width: usize) -> String {
    let MemberStatus { name, state, attempts, cycles, spend, detail, .. } = member;
    let seen =
        member.last_seen.map(|at| format!("{} ago", brief_duration(Timestamp::now().since(at)))).unwrap_or_default();
    let spent = if spend.unpriced { "?".into() } else { spend.usd.to_string() };
    let line = format!(
        "{name:<width$}  {state:<15} {attempts:>8} {cycles:>6} {spent:>9}  {seen:<13} {}",
        one_line(detail, 80)
    );
    let run = member.run.as_deref().unwrap_or_default();
    let questions = member.punchlist.iter().map(|parked| {
        format!(
            "    {}\n    takeover answer {} \"TEXT\" --run {run}\n",
            one_line(&parked.question.question, 300),
            parked.number
        )
    });
    format!("{}\n{}", line.trim_end(), questions.collect::<String>())
}

fn next_step(status: &FleetStatus, spec: &FleetSpec) -> String {
    let resume = |flags: &str| format!("takeover fleet resume{flags}");
    // The flags are for the whole fleet, so they would not raise one member's own ceiling, and might lower others.
    let in_the_file = |key: &str| format!("raise the member's {key} in the fleet's file, then {}", resume(" FILE"));
    let has_other_cycles =
        |cycles: u32| spec.members.iter().any(|it| it.settings.ceilings.cycles.get() != Some(cycles));
    match &status.ending {
        None if status.state == RunState::Running => "takeover fleet log MEMBER, or takeover fleet stop".into(),
        Some(Ending::Done) => "takeover fleet diff, then takeover fleet accept".into(),
        Some(Ending::NeedsOwner) => format!("answer below, then {}", resume("")),
        Some(Ending::Failed { remedy, .. }) => format!("{remedy}\n{}", resume("")),
        Some(Ending::Braked { brake: Brake::Usd(usd) }) if spec.budget.usd != Some(*usd) => in_the_file("max_usd"),
        Some(Ending::Braked { brake: Brake::Tokens(tokens) }) if spec.budget.tokens != Some(*tokens) => {
            in_the_file("max_tokens")
        }
        Some(Ending::Braked { brake: Brake::Cycles(cycles) }) if has_other_cycles(*cycles) => in_the_file("max_cycles"),
        Some(Ending::Braked { brake: Brake::Usd(usd) }) => {
            resume(&format!(" --max-usd {}", (*usd + status.spend.usd).as_f64().ceil()))
        }
        Some(Ending::Braked { brake: Brake::Tokens(tokens) }) => {
            resume(&format!(" --max-tokens {}", tokens.saturating_mul(2)))
        }
        Some(Ending::Braked { brake: Brake::Cycles(cycles) }) => {
            resume(&format!(" --max-cycles {}", cycles.saturating_mul(2)))
        }
        Some(Ending::Braked { brake: Brake::Until(_) }) => resume(" --until none"),
        Some(Ending::Braked { brake: Brake::Time(_) }) => {
            format!("raise max_time in its file, then {}", resume(" FILE"))
        }
        _ => resume(""),
    }
}
