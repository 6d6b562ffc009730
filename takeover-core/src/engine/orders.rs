//! The worker's orders. They carry everything each time, so a compacted or fresh conversation loses nothing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::base::Result;
use crate::model::{
    Assessment, Budget, Claim, FireReport, LoopKind, Party, Phase, Role, SimplifyReport, State, Task, Weight,
    WorkerReport,
};
use crate::runtime::{Context, Order};
use crate::system::WorkCopy;

/// More would bury the first ones, and each is paid for on every later turn.
const FINDINGS_SHOWN: usize = 20;
const HOSTS_SHOWN: usize = 10;
/// The rest come as findings, once these are resolved.
const CONFLICTS_SHOWN: usize = 50;

pub(crate) fn next_order(state: &State, task: &Task, context: &Context) -> Result<Order> {
    let root = WorkCopy(&context.resources.workspace).root();
    let order = match task.phase {
        Phase::Build if state.fire.is_some() => {
            context.order::<FireReport>(Role::Worker, orders(state, task, context)?, &root)
        }
        Phase::Build => context.order::<WorkerReport>(Role::Worker, orders(state, task, context)?, &root),
        Phase::Simplify => {
            let facts = json!({
                "item": state.current_item(),
                "gates": state.gate_commands(),
                "terms": state.terms(),
                "rulings": state.rulings(),
            });
            let prompt = context.prompt("simplify", include_str!("../../prompts/simplify.md"), &facts)?;
            context.order::<SimplifyReport>(Role::Simplifier, prompt, &root)
        }
    };
    let for_the_cycle = state.settings.ceilings.per_cycle_usd.map(|cap| cap.less(task.spent_before_cycle));
    let budget = Budget { usd: for_the_cycle.into_iter().chain(state.item_budget()).min(), tokens: None };
    Ok(Order {
        conversation: task.conversation.clone(),
        budget,
        may_edit_workflows: state.asks_for_workflows(),
        ..order
    })
}

fn orders(state: &State, task: &Task, context: &Context) -> Result<String> {
    let last = state.last_turn.as_ref().filter(|_| !task.worklog.is_empty());
    let is_fresh = task.conversation.is_none();
    let was_claimed = last.is_some_and(|turn| turn.claim() == Some(Claim::Done));
    let seen = match (last.and_then(|turn| turn.assessment.as_ref()), &state.baseline) {
        (Some(assessment), _) => {
            (assessment.was_examined() || assessment.is_blocked()).then(|| seen(assessment, was_claimed, false))
        }
        (None, Some((_, baseline)))
            if baseline.commit == task.base && baseline.was_examined() && state.revision_in_hand().is_none() =>
        {
            Some(seen(baseline, false, true))
        }
        _ => None,
    };
    let refused = state.refusals.iter().filter(|it| it.by != Party::HeldOut).map(|it| &it.host);
    let facts = json!({
           "cycle": state.cycle_number(),
           "max_cycles": state.settings.ceilings.cycles.get(),
           "charter": state.charter,
           "plan": state.plan_in_hand().map(|file| json!({ "records": file.records(), "item": state.current_item().map(|item| json!({ "number": item.number, "text": item.in_full() })) })),
           "fire": state.fire.as_ref().map(|fire| json!({ "cause": fire.cause, "pace": fire.pace, "tasks": state.tasks, "is_task": state.charter.loop_kind == Some(LoopKind::Task) })),
           "is_merged": state.revision_in_hand().map_or(task.merge.is_some(), |it| it.merged.is_some()),
        "revision": state.revision_in_hand().filter(|it| !it.is_only_a_merge()).map(|it| json!({ "order": it.order, "feedback": state.quotes() })),
    "is_closing": state.is_closing(),
           "conflicts": task.conflicts.iter().take(CONFLICTS_SHOWN).collect::<Vec<_>>(),
           "gates": state.gate_commands(),
           "terms": state.terms(),
           "setup": state.settings.project.setup,
           "rulings": state.rulings(),
           "worklog": is_fresh.then_some(&task.worklog),
           "seen": seen,
           "denials": last.map(|turn| &turn.denials),
           "refused_hosts": refused.rev().take(HOSTS_SHOWN).collect::<BTreeSet<_>>(),
           "cut_off": task.cut_off,
           "was_blocked": last.is_some_and(|turn| turn.claim() == Some(Claim::Blocked)) && task.streaks.blocked > 0,
           "stalled": task.streaks.changed_tack.then_some(task.streaks.idle),
           "next_cycle": last.and_then(|turn| turn.report.as_ref()).map(|report| &report.next_cycle),
       });
    context.prompt("orders", include_str!("../../prompts/orders.md"), &facts)
}

fn seen(assessment: &Assessment, was_claimed: bool, is_baseline: bool) -> Value {
    let notes = assessment.findings().filter(|finding| finding.weight == Weight::Note && !assessment.accepts());
    let findings: Vec<_> = assessment.obstacles().chain(notes).collect();
    let shown = findings.iter().take(FINDINGS_SHOWN);
    json!({
        "is_baseline": is_baseline,
        "refused": was_claimed && !assessment.accepts(),
        "findings": shown.map(|it| json!({ "weight": it.weight, "title": it.to_string(), "detail": it.detail })).collect::<Vec<_>>(),
        "more": findings.len().saturating_sub(FINDINGS_SHOWN),
        "has_suspects": findings.iter().any(|finding| finding.weight == Weight::Suspect),
    })
}
