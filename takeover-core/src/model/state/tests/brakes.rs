use super::*;
use crate::base::{Brake, Error, Spend, Usd};
use crate::model::{Budget, Ending, Event, Failure, Limit, Next, Request, Role, Wait};

fn brake<T>(result: crate::base::Result<T>) -> Option<Brake> {
    result.err().map(|error| if let Error::Braked(brake) = error { brake } else { panic!("{error}") })
}

#[test]
fn a_budget_is_reached_exactly_at_either_of_its_figures() {
    let budget = Budget { usd: Some(Usd::dollars(3)), tokens: Some(100) };
    let spend = |dollars, tokens| Spend::reported(Usd::dollars(dollars)).with_tokens(tokens);
    assert_eq!(budget.left_after(spend(2, 40)), Ok(Budget { usd: Some(Usd::dollars(1)), tokens: Some(60) }));
    assert_eq!(budget.left_after(spend(3, 0)), Err(Brake::Usd(Usd::dollars(3))));
    assert_eq!(budget.left_after(spend(0, 100)), Err(Brake::Tokens(100)));
    assert!(budget.is_reached_by(spend(4, 0)));
    assert!(!Budget::default().is_reached_by(spend(4, 400)));
    assert_eq!(budget.within(Budget { usd: None, tokens: Some(7) }), Budget { tokens: Some(7), ..budget });
    assert_eq!(budget.in_full(), Spend { estimated: true, ..spend(3, 100) });
}

#[test]
fn there_is_room_for_a_cycle_until_the_cycles_or_the_money_are_used() {
    let mut run = Story::goal();
    (0..4).for_each(|_| _ = run.cycle("continue", "a", &[]));
    assert_eq!((brake(run.room_for_a_cycle()), run.budget().unwrap().usd), (None, Some(Usd::dollars(6))));
    assert_eq!(brake(run.cycle("continue", "a", &[]).room_for_a_cycle()), Some(Brake::Cycles(5)));
    run.state.settings.ceilings.cycles = Limit::Unlimited;
    assert_eq!(brake(run.room_for_a_cycle()), None);
    assert_eq!(
        brake(run.fail(Role::Judge, 5, Failure::Cancelled).room_for_a_cycle()),
        Some(Brake::Usd(Usd::dollars(10)))
    );
}

#[test]
fn an_items_cap_holds_only_in_a_plan_and_starts_again_when_it_is_reopened() {
    let (mut goal, mut plan) = (Story::goal(), Story::plan(1));
    [&mut goal, &mut plan].into_iter().for_each(|run| run.state.settings.ceilings.per_item_usd = Some(Usd::dollars(3)));
    assert_eq!((goal.item_budget(), plan.report("done").item_budget()), (None, Some(Usd::dollars(2))));
    plan.conclude(Next::Block { tip: commit("marked") }).ask(Request::Retry(1)).assign(1);
    assert_eq!(plan.item_budget(), Some(Usd::dollars(3)));
}

#[test]
fn time_counts_while_a_supervisor_is_at_work_and_a_deadline_counts_always() {
    let (mut run, limit) = (Story::goal(), Duration::from_secs(100));
    run.state.settings.ceilings.time = Some(limit);
    run.later(60).then(Event::Ended(Ending::Paused)).later(500).ask(Request::Steer("x".into())).later(500).resume();
    assert_eq!([1099, 1100].map(|second| run.out_of_time(at(second))), [None, Some(Brake::Time(limit))]);
    run.state.settings.ceilings.until = Some(at(1070));
    assert_eq!([1069, 1070].map(|second| run.out_of_time(at(second))), [None, Some(Brake::Until(at(1070)))]);
    assert_eq!(run.out_of_time(at(0)), None, "a clock that jumps back gives no time back, and takes none");
    assert_eq!(run.supervised(at(0)), Duration::from_secs(60));
}

#[test]
fn each_ceiling_is_warned_of_once_at_four_fifths() {
    let (mut run, dollars) = (Story::goal(), |micros| Spend::reported(Usd::from_micros(micros)));
    assert_eq!(
        [7_999_999, 8_000_000].map(|micros| run.nearing(dollars(micros), at(0))),
        [None, Some(Brake::Usd(Usd::dollars(10)))]
    );
    run.then(Event::Nearing { brake: Brake::Usd(Usd::dollars(10)) });
    assert_eq!(run.nearing(dollars(9_000_000), at(0)), None);
    run.state.settings.ceilings.until = Some(at(1000));
    assert_eq!(
        [799, 800].map(|second| run.nearing(Spend::default(), at(second))),
        [None, Some(Brake::Until(at(1000)))]
    );
}

#[test]
fn retries_back_off_to_ten_minutes_keep_to_a_known_reset_and_give_up_past_the_longest_wait() {
    let mut run = Story::goal();
    let wait = |run: &mut Story| {
        let until = run.retry_at(None, at(0)).unwrap();
        run.then(Event::Waiting(Wait { until, reason: String::new() }));
        until.unix()
    };
    assert_eq!([(); 9].map(|()| wait(&mut run)), [5, 10, 20, 40, 80, 160, 320, 600, 600]);
    assert_eq!(run.retry_at(Some(at(50)), at(50)), Ok(at(650)));
    assert_eq!(run.retry_at(Some(at(21_600)), at(50)), Ok(at(21_600)));
    assert_eq!(run.retry_at(Some(at(21_601)), at(50)), Err(Brake::Wait(Duration::from_secs(21_601))));
    assert_eq!(run.fail(Role::Worker, 0, Failure::Cancelled).retry_at(None, at(0)), Ok(at(600)));
    assert_eq!(run.fail(Role::Worker, 1, Failure::Cancelled).retry_at(None, at(0)), Ok(at(5)));
}

#[test]
fn ceilings_are_named_with_their_figures() {
    assert_eq!(
        format!("{} {}; {}", Limit::At(3), Limit::<u32>::Unlimited, Brake::Cycles(3)),
        "3 unlimited; the ceiling on cycles, 3, is reached"
    );
}
