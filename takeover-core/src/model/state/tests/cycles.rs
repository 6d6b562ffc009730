use super::*;
use crate::base::Usd;
use crate::model::{
    Assessment, Change, Conclusion, Ending, Event, Failure, Finding, ItemStatus, Limit, LoopKind, Next, Question,
    Replan, Request, Role, Ruling, Settings, Settlement, Stage, Verdict, VerifierInfo,
};

fn unreachable() -> Failure {
    Failure::Unreachable { detail: String::new() }
}

#[test]
fn only_an_invocation_that_got_to_work_is_a_cycle_and_all_of_them_are_paid_for() {
    let cases = [
        (Failure::OutOfBudget, 0, 1),
        (Failure::TimedOut { detail: String::new() }, 1, 1),
        (Failure::ContextOverflow, 1, 1),
        (Failure::ContextOverflow, 0, 0),
        (Failure::Cancelled, 1, 0),
        (unreachable(), 0, 0),
        (unreachable(), 1, 0),
    ];
    for (failure, dollars, cycles) in cases {
        let mut run = Story::goal();
        run.fail(Role::Worker, dollars, failure.clone());
        assert_eq!(
            (run.cycles, run.turn.is_some(), run.spend.usd),
            (cycles, cycles == 1, Usd::dollars(dollars)),
            "{failure:?}"
        );
        assert_eq!(run.task().spent_before_cycle, Usd::dollars(dollars * (1 - cycles)));
        assert_eq!(run.task().cut_off.is_some(), cycles + dollars > 0);
        assert!(run.task().unsaved);
        assert!(run.in_flight.is_none());
    }
}

#[test]
fn a_conversation_is_kept_until_it_is_lost_or_outgrown_or_the_work_changes_tack() {
    for failure in [Failure::ConversationLost, Failure::ContextOverflow] {
        let mut run = Story::goal();
        assert_eq!(run.cycle("continue", "a", &[]).task().conversation.as_deref(), Some("talk"));
        run.fail(Role::Worker, 1, failure);
        assert_eq!((&run.task().conversation, run.cycles), (&None, 1));
    }
    let mut run = Story::goal();
    run.report("continue").conclude(Next::ChangeTack);
    assert!(run.task().conversation.is_none());
    assert!(run.cycle("continue", "base", &[]).task().streaks.changed_tack);
    assert!(!run.cycle("continue", "a", &[]).task().streaks.changed_tack);
}

#[test]
fn a_simplifying_pass_is_no_cycle_and_is_tried_again_only_if_it_never_began() {
    for (failure, dollars, is_over) in
        [(unreachable(), 0, false), (unreachable(), 1, true), (Failure::Cancelled, 0, true)]
    {
        let mut run = Story::plan(1);
        run.report("done").then(Event::Concluded(Conclusion { simplify: true, ..accept("a").into() }));
        assert_eq!(run.natural_ending(), None);
        run.then(Event::Assigned { item: 1, simplify: true }).fail(Role::Simplifier, dollars, failure);
        assert_eq!((run.turn.is_some(), run.cycles, run.cycle_number(), run.natural_ending()), (is_over, 1, 1, None));
        assert!(run.conclude(Next::Discard).needs_closing());
    }
}

#[test]
fn a_reviewers_spend_goes_to_the_turn_and_the_item_and_only_claims_are_attempts() {
    let mut run = Story::plan(2);
    run.cycle("continue", "a", &[]).report("done").fail(Role::Judge, 2, Failure::Cancelled);
    assert_eq!(
        (run.turn().spend.usd, run.turn().cycle, run.turn().item, &run.turn().base),
        (Usd::dollars(3), 2, 1, &commit("base"))
    );
    assert_eq!((run.efforts[&1].spend, run.efforts[&1].attempts, run.invocations), (Usd::dollars(4), 1, 3));
}

#[test]
fn crashes_count_only_in_a_row() {
    let (mut run, crash) = (Story::goal(), || Failure::Crashed { detail: String::new() });
    run.fail(Role::Worker, 1, crash()).fail(Role::Worker, 2, crash());
    assert_eq!((run.crashes, run.task().spent_before_cycle), (2, Usd::dollars(3)));
    assert_eq!(run.report("done").crashes, 0);
}

#[test]
fn a_goals_branch_follows_each_snapshot_and_a_plans_only_accepted_work() {
    let (mut goal, mut plan) = (Story::goal(), Story::plan(2));
    assert!(!goal.cycle("continue", "base", &[]).task().has_work);
    assert!(goal.report("done").snapshot("a").turn().changed);
    assert!(goal.snapshot("a").task().has_work);
    assert_eq!((&goal.tip, goal.verified_work()), (&commit("a"), None));
    assert_eq!((plan.report("done").snapshot("a").tip.clone(), plan.head()), (commit("base"), &commit("a")));
    plan.conclude(accept("b")).assign(2).report("blocked").conclude(Next::Block { tip: commit("c") });
    assert_eq!((&plan.verified_commit, plan.verified_work()), (&Some(commit("b")), Some(&commit("c"))));
}

#[test]
fn other_verifiers_or_another_project_void_what_was_verified_and_other_ceilings_do_not() {
    let survives = |amend: fn(&mut Settings, &mut Vec<VerifierInfo>)| {
        let mut run = Story::goal();
        let assessment = Assessment::unexamined(&commit("base"), Vec::new());
        run.then(Event::Baselined { took: Duration::ZERO, assessment }).report("done").verify(Stage::Gate, &[]);
        let (mut settings, mut verifiers) = (run.settings.clone(), Vec::new());
        amend(&mut settings, &mut verifiers);
        run.then(Event::Amended { settings: settings.into(), verifiers }).last_assessment().is_some()
    };
    assert!(survives(|settings, _| settings.ceilings.cycles = Limit::Unlimited));
    assert!(!survives(|settings, _| settings.project.setup = Some("make".into())));
    assert!(!survives(|_, verifiers| verifiers.push(VerifierInfo::of(&|_: &Change| Verdict::default()))));
}

#[test]
fn a_stop_outranks_a_pause_and_only_a_pause_can_be_taken_back() {
    let mut run = Story::goal();
    assert_eq!(run.ask(Request::Pause).halt, Some(Ending::Paused));
    assert_eq!(run.ask(Request::Unpause).halt, None);
    assert_eq!(run.ask(Request::Stop).ask(Request::Pause).ask(Request::Unpause).halt, Some(Ending::Stopped));
    assert_eq!(run.resume().halt, None);
}

#[test]
fn the_owners_word_is_unheard_until_a_cycle_has_begun_after_it() {
    let mut run = Story::goal();
    run.invoke(Role::Worker).ask(Request::Steer("Also this.".into()));
    run.then(Event::Settled(settlement(Role::Worker, 1, None, None))).conclude(Next::Continue);
    assert!(run.owner_spoke.is_some());
    assert_eq!((run.report("done").owner_spoke, run.owners_words()), (None, vec!["Also this.".into()]));
}

#[test]
fn an_excuse_is_for_its_own_question_and_a_later_answer_withdraws_it() {
    let (mut run, answer) = (Story::goal(), |number, excuse| Request::Answer { number, answer: "So.".into(), excuse });
    run.refer(Next::Continue, referral("One?", Some("f1"))).refer(Next::Park, referral("Two?", Some("f2")));
    let excused = |run: &Story| run.owners_excuses.iter().map(|excuse| excuse.finding.clone()).collect::<Vec<_>>();
    assert_eq!(
        (excused(run.ask(answer(2, true))), run.open_numbers(), run.statuses()),
        (vec!["f2".into()], vec![1], vec![ItemStatus::Open])
    );
    assert_eq!(excused(run.ask(answer(1, true)).ask(answer(2, false))), ["f1"]);
}

#[test]
fn streaks_count_cycles_in_a_row_and_start_again_when_the_owner_steps_in() {
    let (mut run, suspect) = (Story::goal(), [Finding::suspect("odd"), Finding::note("aside")]);
    let streaks =
        |run: &Story| (run.task().streaks.idle, run.task().streaks.blocked, run.task().streaks.suspects.len());
    assert_eq!(streaks(run.cycle("done", "a", &suspect)), (0, 0, 1));
    assert_eq!(streaks(run.cycle("blocked", "a", &[]).cycle("blocked", "a", &[])), (2, 2, 1));
    assert_eq!(streaks(run.cycle("blocked", "b", &[])), (0, 1, 1));
    let ruling = Ruling::Decide { answer: "Yes.".into(), reason: String::new() };
    run.report("blocked").snapshot("b").then(Event::Ruled { question: Question::new("May I?", ""), ruling });
    assert_eq!(streaks(run.conclude(Next::Continue)), (1, 1, 1));
    assert_eq!(streaks(run.cycle("done", "b", &[Finding::suspect("odd"), Finding::blocking("red")])), (2, 0, 0));
    for disputes in [1, 2] {
        assert_eq!(
            run.report("done").verify(Stage::Review, &suspect).conclude(Next::Continue).task().streaks.disputes,
            disputes
        );
    }
    assert_eq!(streaks(run.then(Event::Ended(Ending::Paused)).resume()).0, 4);
    assert_eq!(streaks(run.then(Event::Ended(Ending::NeedsOwner)).resume()), (0, 0, 0));
}

#[test]
fn refused_claims_and_proposals_are_counted_and_the_worklog_keeps_the_last_ten() {
    let (mut run, red) = (Story::plan(1), [Finding::blocking("red"), Finding::blocking("worse")]);
    run.cycle("done", "a", &[]).cycle("continue", "a", &red).cycle("done", "a", &red);
    assert_eq!(run.task().attempts, ["the worker said: said Refused: red, and 1 more."]);
    assert_eq!(run.task().worklog[0], "Cycle 1. Claimed: done. Verified: accepted. said");
    for (status, proposal, hearings) in
        [("continue", " ", 0), ("done", "Split it.", 0), ("blocked", "Split it.", 1), ("continue", "Drop it.", 2)]
    {
        assert_eq!(
            run.reply(json!({ "status": status, "proposal": proposal })).conclude(Next::Continue).task().hearings,
            hearings
        );
    }
    (0..12).for_each(|_| _ = run.cycle("done", "a", &red));
    assert_eq!((run.task().attempts.len(), run.task().worklog.len()), (10, 10));
}

#[test]
fn a_turn_says_what_was_claimed_and_what_was_verified() {
    let mut run = Story::goal();
    let said = |run: &Story| format!("{}; {}", run.turn().claimed(), run.turn().verified());
    assert_eq!(said(run.reply(json!({}))), "nothing (no report); not yet");
    assert_eq!(said(run.verify(Stage::Gate, &[])), "nothing (no report); no gate is red");
    let mut unexamined = Assessment::unexamined(&commit("a"), Vec::new());
    assert_eq!(
        said(run.report("continue").then(Event::Verified(unexamined.clone()))),
        "more to do; nothing; no gate ran"
    );
    unexamined.checks[0].verdict.replan = Some(Replan { reason: String::new(), edits: Vec::new() });
    assert_eq!(said(run.then(Event::Verified(unexamined))), "more to do; the plan should change");
    assert_eq!(said(run.verify(Stage::Gate, &[Finding::blocking("red")])), "more to do; red");
    assert_eq!(said(run.fail(Role::Worker, 1, Failure::OutOfBudget)), "nothing (the budget ran out); not yet");
}

#[test]
fn a_fire_is_idle_only_if_it_has_nothing_at_all_to_show() {
    let is_idle = |reply: Value, snapshot, findings: &[Finding]| {
        Story::of_loop(LoopKind::Duty).reply(reply).snapshot(snapshot).verify(Stage::Gate, findings).turn().is_idle()
    };
    let quiet = json!({ "status": "continue" });
    assert!(is_idle(quiet.clone(), "base", &[]));
    assert!(!is_idle(quiet.clone(), "a", &[]));
    assert!(!is_idle(quiet.clone(), "base", &[Finding::blocking("red")]));
    let asks = json!({ "status": "continue", "decisions_needed": [{ "question": "May I?" }] });
    let others = [
        asks,
        json!({ "status": "continue", "news": "Down." }),
        json!({ "status": "done" }),
        json!({ "status": "blocked" }),
    ];
    assert!(others.into_iter().all(|reply| !is_idle(reply, "base", &[])));
    assert!(!Story::goal().reply(quiet).turn().is_idle());
}

#[test]
fn a_turn_carries_what_its_invocation_came_to() {
    let (mut run, said) = (Story::plan(1), || vec!["said".to_owned()]);
    assert_eq!(run.task().id, 1);
    run.then(Event::Assigned { item: 1, simplify: true });
    run.then(Event::Settled(Settlement {
        denials: said(),
        notices: said(),
        ..settlement(Role::Simplifier, 1, None, None)
    }));
    assert!(run.turn().is_simplifying);
    assert!(run.turn().denials == said());
    assert!(run.turn().notices == said());
    assert_eq!(Story::goal().report("done").efforts[&1].attempts, 1);
}
