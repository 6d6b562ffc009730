use proptest::sample::subsequence;
use proptest::strategy::Strategy;

use super::*;

#[test]
fn the_owners_rewording_is_taken_in_with_the_runs_progress() {
    let earlier = plan("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n");
    let ours = earlier
        .marked(1, Mark::Done, "")
        .and_then(|plan| plan.marked(2, Mark::Blocked, "no (see decisions.md #D1)"))
        .unwrap();
    let ours =
        edit(&ours.marked(3, Mark::Blocked, "no (see decisions.md #D2)").unwrap(), EditAction::Add, 4, "before d")
            .unwrap();
    let (merged, numbers) =
        ours.carried_onto(&earlier, &plan("- [ ] new\n- [ ] a\n- [ ] b, better\n- [ ] c\n- [ ] d\n")).unwrap();
    let expected = "- [ ] new\n- [x] a\n- [ ] b, better\n- [!] c — no (see decisions.md #D2)\n- [ ] 6. before d\n  Like so.\n- [ ] d\n";
    assert_eq!((merged.source.as_str(), numbers), (expected, [(1, 2), (3, 4), (4, 5), (5, 6)].into()));
}

#[test]
fn a_merge_ticks_only_what_was_done_however_the_items_have_moved() {
    let file = crate::model::PlanFile { source: "plan.md".into(), sections: Vec::new(), path: "plan.md".into() };
    let merge = |ours: &str, theirs: &str| {
        let merged = file.merge(b"- [ ] a\r\n- [ ] b\r\n", ours.as_bytes(), theirs.as_bytes());
        String::from_utf8(merged.unwrap()).unwrap()
    };
    let (moved, both) = ("- [ ] new\n- [x] a\n- [ ] b\n", "- [x] a\n- [x] b\n");
    assert_eq!(merge(moved, "- [ ] b\n- [ ] a\n- [ ] new\n"), "- [ ] b\n- [x] a\n- [ ] new\n");
    assert_eq!(merge(both, "- [ ] a\r\n- [ ] b, better\r\n"), "- [x] a\r\n- [ ] b, better\r\n");
    assert_eq!(merge(both, "- [x] a\n  In full.\n- [x] b\n"), "- [ ] a\n  In full.\n- [x] b\n");
}

#[test]
fn progress_follows_the_words_when_items_are_numbered_again() {
    let after_the_first = |earlier: &str, later: &str| {
        open_items(&ticked(&plan(earlier), 1).carried_onto(&plan(earlier), &plan(later)).unwrap().0)
    };
    let open = after_the_first("- [ ] 1. a\n- [ ] 2. b\n", "- [ ] 1. new\n- [ ] 2. a\n- [ ] 3. b\n");
    assert_eq!(open, ["new", "b"]);
    let open =
        after_the_first("## Step 1: a\nx\n## Step 2: b\ny\n", "## Step 1: new\nz\n## Step 2: a\nx\n## Step 3: b\ny\n");
    assert_eq!(open, ["Step 1: new", "Step 3: b"]);
    assert_eq!(after_the_first("- [ ] 1. Test\n- [ ] 2. Test\n", "- [ ] 2. Test\n"), ["Test"]);
}

#[test]
fn a_finished_item_that_the_owner_rewrites_is_not_passed_off_as_done() {
    let earlier = plan("- [ ] 1. Add CSV\n");
    let (merged, _) =
        earlier.marked(1, Mark::Done, "").unwrap().carried_onto(&earlier, &plan("- [ ] 1. Add PDF\n")).unwrap();
    assert_eq!(outline(&merged), ["1 Open Add PDF"]);
}

#[test]
fn marks_that_came_to_the_owner_with_part_of_the_work_are_not_taken_for_their_word() {
    let earlier = plan("- [ ] 1. a\n- [ ] 2. b\n- [ ] 3. c\n- [ ] 4. d\n- [ ] 5. e\n- [ ] 6. f\n");
    let ours = plan(
        "- [x] 1. a\n- [x] 2. b\n- [x] 3. c\n- [!] 4. d — no (see decisions.md #D2)\n- [ ] 5. e\n- [!] 6. f — no (see decisions.md #D3)\n",
    );
    let later = "- [x] 1. a\n- [!] 2. b — no (see decisions.md #D1)\n- [x] 3. other\n- [!] 4. better — no (see decisions.md #D2)\n\
                 - [!] 5. e\n- [x] 6. f\n";
    let (merged, _) = ours.carried_onto(&earlier, &plan(later)).unwrap();
    assert_eq!(merged.source, "- [x] 1. a\n- [x] 2. b\n- [ ] 3. other\n- [ ] 4. better\n- [!] 5. e\n- [x] 6. f\n");
}

#[test]
fn an_item_that_is_reworded_in_the_runs_own_ticked_copy_is_open_again_in_every_dialect() {
    let sources = [
        (backlog::TASK, "As CSV"),
        (steps::PHASES, "csv.py"),
        ("- [ ] 1. Export\n  - [ ] 1.1 Write CSV\n", "CSV"),
        ("### Task 1: Export\n\n- [ ] Write CSV\n- [ ] Test it\n", "CSV"),
        (r#"{"userStories": [{"id": "US-1", "title": "Export", "description": "As CSV", "passes": false}]}"#, "CSV"),
        (r#"{"tasks": [{"id": 1, "title": "Export", "description": "As CSV", "status": "pending"}]}"#, "CSV"),
    ];
    for (source, words) in sources {
        let earlier = plan(source);
        let ours = earlier.items().iter().fold(earlier.clone(), |ours, item| ticked(&ours, item.number));
        let later = Plan::unchecked(
            if source.starts_with('{') { "plan.json" } else { "plan.md" },
            ours.source.replace(words, "PDF"),
            &[],
        );
        let (merged, _) = ours.carried_onto(&earlier, &later.unwrap()).unwrap();
        assert_eq!(open_items(&merged).len(), 1, "{}", merged.source);
    }
}

/// What is open once the run has done all of `earlier`.
fn left_to_do(earlier: &str, later: &str) -> Vec<String> {
    let earlier = plan(earlier);
    let ours = earlier.items().iter().fold(earlier.clone(), |ours, item| ticked(&ours, item.number));
    open_items(&ours.carried_onto(&earlier, &plan(later)).unwrap().0)
}

#[test]
fn only_our_own_marks_and_notes_are_no_rewording() {
    let with = |detail: &str| format!("- [ ] a\n  {detail}\n");
    assert_eq!(left_to_do(&with("As CSV — with a header"), &with("As CSV — with no header")), ["a"]);
    assert_eq!(left_to_do(&with("Print `[x]`"), &with("Print `[ ]`")), ["a"]);
    assert!(left_to_do(&with("- [ ] b — c"), &with("- [!] b — c — no (see decisions.md #D1)")).is_empty());
}

#[test]
fn a_tick_is_not_carried_to_the_same_words_under_another_heading() {
    let earlier = "# Plan\n## Part 1: CSV\n- [ ] Write tests\n";
    assert_eq!(left_to_do(earlier, &earlier.replace("CSV", "PDF")), ["Write tests"]);
    for same in [earlier.replace('1', "2"), earlier.replace("Plan", "Export"), earlier.replace("CSV", "**c s v**")] {
        assert!(left_to_do(earlier, &same).is_empty(), "{same}");
    }
    assert!(left_to_do("## To do\n- [ ] Write tests\n", earlier).is_empty());
    assert!(left_to_do(earlier, "# Plan\n## Shipped\n- [x] Write tests\n").is_empty());
}

#[test]
fn a_tick_stays_with_its_group_however_the_group_is_named() {
    for form in ["# @\n", "- @\n  ", "1. @\n   ", "**@**\n", "@:\n", "@\n\n", "All of this is for the @, as agreed.\n"]
    {
        let [api, cli] = ["API", "CLI"].map(|name| format!("{}- [ ] Add tests\n\n", form.replace('@', name)));
        let earlier = plan(&format!("{api}{cli}"));
        assert_eq!(open_items(&ticked(&earlier, 1).carried_onto(&earlier, &plan(&cli)).unwrap().0).len(), 1, "{form}");
        let (merged, _) = ticked(&plan(&api), 1).carried_onto(&plan(&api), &plan(&format!("{cli}{api}"))).unwrap();
        assert!(merged.source.starts_with(&cli), "{}", merged.source);
        assert_eq!(merged.source.contains("[x]"), !form.contains("agreed"), "{form}");
    }
}

#[test]
fn a_group_is_not_ticked_while_a_new_part_is_open() {
    let earlier = plan("- [ ] 1. Export\n- [ ] 1.1 Write\n");
    let ours = ticked(&earlier, earlier.items()[0].number);
    let merged = |later: &str| ours.carried_onto(&earlier, &plan(later)).unwrap().0.source;
    assert_eq!(merged(&earlier.source), "- [x] 1. Export\n- [x] 1.1 Write\n");
    assert_eq!(
        merged(&format!("{}- [ ] 1.2 Read\n", earlier.source)),
        "- [ ] 1. Export\n- [x] 1.1 Write\n- [ ] 1.2 Read\n"
    );
}

/// A heading, a text and a detail, each of which other items have too.
type Wanted = [&'static str; 3];

fn some_items() -> impl Strategy<Value = Vec<Wanted>> {
    let texts = |heading| ["Write it", "Try it", "Ship it"].map(|text| (heading, text));
    let details = |(heading, text)| ["", "  Fast — or not.\n", "  Fast — always.\n"].map(|it| [heading, text, it]);
    let all: Vec<_> = ["CSV", "PDF"].into_iter().flat_map(texts).flat_map(details).collect();
    subsequence(all, 1..9).prop_shuffle()
}

fn written(items: &[Wanted], is_numbered: bool) -> Plan {
    let item = |(index, [heading, text, detail]): (usize, &Wanted)| {
        let number = if is_numbered { format!("{}. ", index + 1) } else { String::new() };
        format!("\n## {heading}\n\n- [ ] {number}{text}\n{detail}")
    };
    plan(&items.iter().enumerate().map(item).collect::<String>())
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn whatever_the_owner_does_to_a_plan_just_what_was_done_is_ticked(
        earlier in some_items(),
        later in some_items(),
        is_done: [bool; 8],
        is_numbered: [bool; 2],
    ) {
        let done: Vec<_> = (1..).zip(&earlier).zip(is_done).filter_map(|(item, is_done)| is_done.then_some(item)).collect();
        let original = written(&earlier, is_numbered[0]);
        let ours = done.iter().fold(original.clone(), |ours, (number, _)| ticked(&ours, *number));
        let (merged, _) = ours.carried_onto(&original, &written(&later, is_numbered[1])).unwrap();
        let ticks: Vec<_> = merged.items().iter().map(|item| item.status == ItemStatus::Done).collect();
        let expected: Vec<_> = later.iter().map(|item| done.iter().any(|(_, it)| *it == item)).collect();
        proptest::prop_assert_eq!(ticks, expected, "{}", merged.source);
    }
}
