use ItemStatus::{Blocked, Done, Open};

use super::*;
use crate::base::Usd;
use crate::model::{Commit, Ending, Event, Finding, Fire, Followed, Item, LoopKind, Next, Replanned, Request, Stage};

fn block() -> Next {
    Next::Block { tip: commit("marked") }
}

fn followed(base: &str, head: &str, conflicts: &[&str]) -> Followed {
    let conflicts = conflicts.iter().map(ToString::to_string).collect();
    Followed { upstream: commit("upstream"), base: commit(base), head: commit(head), conflicts }
}

fn fire(number: u32, prompt: Option<&str>) -> Event {
    Event::Fired(Fire { number, cause: String::new(), prompt: prompt.map(String::from), pace: None })
}

fn replanned(items: Vec<Item>, renumbered: &[(u32, u32)]) -> Event {
    Event::Replanned(Replanned {
        tip: commit("edited"),
        items,
        renumbered: renumbered.into(),
        owners_plan: commit("own"),
    })
}

#[test]
fn an_item_waits_for_what_it_needs_and_the_last_is_one_that_nothing_follows() {
    let mut run = Story::plan(3);
    assert!(!run.is_on_last_item());
    (run.state.items[1].needs, run.state.items[2].needs) = (vec![3], vec![1]);
    assert!(!run.is_on_last_item());
    assert_eq!(run.conclude(accept("a")).next_item(), Some(3));
    assert_eq!(run.assign(3).conclude(block()).natural_ending(), Some(Ending::NeedsOwner));
    run.ask(Request::Retry(1)).ask(Request::Retry(3)).assign(3).conclude(accept("b")).assign(2);
    assert!(run.is_on_last_item());
    assert!(run.statuses() == [Done, Open, Done]);
    assert_eq!(run.conclude(accept("c")).natural_ending(), None);
    assert_eq!(run.then(Event::Closing).conclude(accept("c")).natural_ending(), Some(Ending::Done));
}

#[test]
fn three_blocks_in_a_row_end_a_run() {
    let mut run = Story::plan(7);
    run.conclude(block()).assign(2).conclude(accept("a")).assign(3).conclude(block());
    assert_eq!(run.assign(4).conclude(block()).natural_ending(), None);
    assert_eq!(run.assign(5).conclude(block()).natural_ending(), Some(Ending::NeedsOwner));
    assert_eq!(run.then(Event::Ended(Ending::NeedsOwner)).resume().natural_ending(), None);
}

#[test]
fn questions_lapse_with_what_they_were_about() {
    let mut run = Story::plan(3);
    run.refer(block(), referral("How?", None)).assign(2).refer(Next::Continue, referral("Odd?", Some("f")));
    run.refer(block(), referral("And how?", None)).ask(Request::Retry(2));
    assert_eq!((run.open_numbers(), run.statuses()), (vec![1, 2], vec![Blocked, Open, Open]));
    let replan = || Next::Replan { tip: commit("replanned"), items: Story::plan(3).items.clone() };
    run.assign(2).conclude(replan()).assign(2).refer(replan(), referral("Dropped?", None));
    assert_eq!(run.efforts[&2].replans, 2);
    assert_eq!(run.assign(2).conclude(accept("a")).open_numbers(), [1, 4]);
}

#[test]
fn a_duty_rests_between_fires_carries_its_tasks_and_is_never_done() {
    let mut run = Story::of_loop(LoopKind::Duty);
    assert_eq!(run.natural_ending(), Some(Ending::Resting));
    assert_eq!(
        (run.then(fire(1, Some("New."))).natural_ending(), run.fires, run.charter.goal.as_str()),
        (None, 1, "New.")
    );
    run.reply(json!({ "status": "done", "tasks": ["next"] }))
        .snapshot("a")
        .snapshot("a")
        .verify(Stage::Gate, &[Finding::suspect("odd")]);
    run.conclude(accept("a"));
    assert_eq!(
        (run.natural_ending(), &run.tasks, run.verified_work()),
        (Some(Ending::Resting), &vec!["next".into()], Some(&commit("a")))
    );
    assert_eq!((&run.task().base, run.task().has_work, &run.task().conversation), (&commit("a"), false, &None));
    assert_eq!(run.task().streaks, Default::default());
    assert_eq!(Story::of_loop(LoopKind::Task).conclude(accept("a")).natural_ending(), Some(Ending::Done));
}

#[test]
fn following_a_branch_moves_the_base_and_conflicts_stand_until_they_are_settled() {
    let mut run = Story::of_loop(LoopKind::Duty);
    let earlier = run.task().id;
    run.then(Event::Followed(followed("joined", "merged", &["a.txt"])));
    assert_eq!(
        [&run.base, &run.tip, &run.task().base, run.head()].map(Commit::as_str),
        ["upstream", "merged", "joined", "merged"]
    );
    assert!(run.task().has_work);
    assert!(run.task().id > earlier);
    let unresolved = Event::Snapshotted { commit: commit("merged"), left_out: vec![Finding::blocking("markers")] };
    assert!(!run.report("continue").then(unresolved).turn().changed);
    assert_eq!(run.conclude(Next::Continue).task().conflicts, ["a.txt"]);
    assert!(run.cycle("continue", "b", &[]).task().conflicts.is_empty());
    run.state.task = None;
    assert!(!run.then(Event::Followed(followed("same", "same", &[]))).task().has_work);
    assert!(run.task().item == 1);
}

#[test]
fn a_merge_is_a_new_item_that_is_verified_at_once_unless_it_conflicts() {
    let mut run = Story::plan(2);
    run.report("done").conclude(accept("a")).then(Event::Merged(followed("upstream", "merged", &[])));
    let (turn, task) = (run.turn(), run.task());
    assert_eq!(
        (turn.claimed().as_str(), turn.changed, turn.cycle, turn.item, turn.base.as_str()),
        ("nothing (a merge)", true, 1, 3, "upstream")
    );
    assert_eq!(
        (task.id, task.item, task.has_work, task.base.as_str(), task.head.as_str()),
        (run.records - 1, 3, true, "upstream", "merged")
    );
    assert!(run.plan_in_hand().is_none());
    assert!(run.verified_work() == Some(&commit("a")));
    assert!(!run.conclude(Next::Continue).report("done").snapshot("merged").turn().changed);
    assert_eq!(run.snapshot("mended").tip, commit("mended"));

    run.conclude(accept("mended")).then(Event::Merged(followed("upstream", "again", &["a.txt"])));
    assert_eq!((run.turn.is_none(), run.merges, run.task().conflicts.len()), (true, 2, 1));
    assert_eq!(run.current_item().unwrap().detail, "That work was: \n- item 1");
    assert!(!run.report("done").snapshot("again").turn().changed);
}

#[test]
fn an_edited_plan_keeps_the_item_in_hand_only_if_that_is_unchanged() {
    let mut run = Story::plan(4);
    run.refer(block(), referral("One?", None)).assign(2).refer(block(), referral("Two?", None));
    run.assign(3).refer(block(), referral("Three?", None)).assign(4).report("continue");
    let items = |last| vec![item(5, "item 2", Blocked), item(6, "item 3", Open), item(7, last, Open)];
    run.then(replanned(items("item 4"), &[(2, 5), (3, 6), (4, 7)]));
    assert_eq!(
        (run.task().item, run.efforts[&7].spend, run.open_numbers(), run.blocks_in_a_row),
        (7, Usd::dollars(1), vec![2], 0)
    );
    assert_eq!((run.punchlist[1].item, run.tip.as_str(), run.owners_plan.as_str()), (Some(5), "edited", "own"));
    run.then(replanned(items("reworded"), &[(5, 5), (6, 6), (7, 7)]));
    assert!(run.task.is_none());
    assert!(run.turn.is_none());
    assert!(run.efforts[&7].before_reopening == Usd::ZERO);
}
