use super::*;

mod backlog;
mod kiro;
mod merge;
mod steps;
mod task_master;

const NATIVE: &str = "# Plan: Dates\nTest command: `make test`\n\n- [ ] 7. Parse dates\n  In ISO form.\n\n  - [ ] leap years\n- [x] 2. Old work\n- [!] 3. Time zones — no data (see decisions.md #D4)\n";

const TASKS: &str = "# Rework\n\n## Validation Commands\n\n- `go vet`\n\n```sh\n# all of them\ngo test\n```\n\n## Steps\n\n### Task 1: Load\n\n- [x] read it\n- [ ] check it\n- [ ] test it\n\n### TASK 2 — Save\n\n- [x] write it\n\n## Afterwards\n\nProse.\n";

const PRD: &str = r#"{
  "description": "A shop",
  "userStories": [
    { "id": "S1", "title": "Pay", "priority": 1, "passes": false, "dependsOn": ["S3"] },
    { "id": "S2", "title": "Browse", "priority": 2, "passes": true },
    { "id": "S3", "title": "Basket", "description": "Holds things.", "acceptanceCriteria": ["It adds up"], "priority": 3, "passes": false }
  ]
}"#;

fn plan(source: &str) -> Plan {
    let is_json = source.trim_start_matches('\u{feff}').starts_with('{');
    Plan::parse(if is_json { "plan.json" } else { "plan.md" }, source, &[]).unwrap()
}

fn open_items(plan: &Plan) -> Vec<String> {
    plan.items().into_iter().filter(|item| item.status == ItemStatus::Open).map(|item| item.text).collect()
}

fn ticked(plan: &Plan, number: u32) -> Plan {
    plan.marked(number, Mark::Done, "").unwrap()
}

#[track_caller]
fn assert_told(plan: &Plan, words: &str) {
    assert!(plan.notices().iter().any(|notice| notice.contains(words)), "{:?}", plan.notices());
}

fn outline(plan: &Plan) -> Vec<String> {
    plan.items().iter().map(|item| format!("{} {:?} {}", item.number, item.status, item.in_full())).collect()
}

fn refusal(name: &str, source: &str) -> String {
    Plan::parse(name, source, &[]).unwrap_err().to_string()
}

fn edit(plan: &Plan, action: EditAction, item: u32, text: &str) -> Option<Plan> {
    let edit = PlanEdit { action, item, text: text.into(), detail: "Like so.".into() };
    plan.edited(&edit, "why (see decisions.md #D1)").map(|(plan, _)| plan)
}

#[test]
fn the_native_format_reads_the_same_however_it_was_saved() {
    let expected = ["7 Open Parse dates\nIn ISO form.\n\n- [ ] leap years", "2 Done Old work", "3 Blocked Time zones"];
    let top_level = |bullet: &str| NATIVE.replace("\n- [", &format!("\n{bullet}["));
    let saves = [
        NATIVE.to_owned(),
        format!("\u{feff}{}", NATIVE.trim_end().replace('\n', "\r\n")),
        NATIVE.replace("[x]", "[X]").replace("Test command:", "**TEST COMMAND:**").replace("[ ] 7", "[] 7"),
        format!("---\ntitle: x\nlist:\n- [ ] no\n---\n\n\n{}", NATIVE.replace("\n- [", "\n\n- [")),
        top_level("* "),
        top_level("+ "),
        top_level("• "),
        top_level("-"),
        top_level("1. "),
        top_level(""),
    ];
    for source in saves {
        let plan = plan(&source);
        assert_eq!(outline(&plan), expected, "{source}");
        assert_eq!((plan.title(), plan.test_commands()), (Some("Dates"), &["make test".to_owned()][..]), "{source}");
        let ticked = plan.marked(7, Mark::Done, "").unwrap().source;
        assert_eq!(ticked, source.replace("[ ] 7", "[x] 7").replace("[] 7", "[x] 7"));
    }
}

#[test]
fn what_only_looks_like_a_box_is_passed_over() {
    let source = "- [2026-01-29] begun\n- [P] means parallel\n- [x](http://example.com)\n\n```\n- [ ] code\n```\n\n<!--\n- [ ] comment\n-->\n\n> - [ ] quoted\n\n\
        - Phase one\n  - [ ] T1 [P] Same\n  - [ ] T1 [P] Same\n- [~] Optional\n\n## Success criteria\n\n- [ ] Users are happy\n\n## More\n\n- [ ] 1.2 Last\n---\n";
    let plan = plan(source);
    assert_eq!(outline(&plan), ["1 Open T1 [P] Same", "2 Open T1 [P] Same", "5 Open 1.2 Last"]);
    assert!(plan.notices()[0].contains("line 18"), "{:?}", plan.notices());
    assert!(plan.notices()[1].contains("line 22"), "{:?}", plan.notices());
}

#[test]
fn a_list_between_two_rules_is_not_front_matter() {
    assert_eq!(outline(&plan("# A\n\n- [ ] one\n\n---\n- [ ] two\n- [ ] three\n---\n")).len(), 3);
}

#[test]
fn a_heading_is_a_task_and_its_boxes_are_its_steps() {
    let tasks = plan(TASKS);
    assert_eq!(
        outline(&tasks),
        ["1 Open Load\n- [x] read it\n- [ ] check it\n- [ ] test it", "2 Done Save\n- [x] write it"]
    );
    assert_eq!(tasks.test_commands(), ["go vet", "go test"]);
    assert_eq!(tasks.marked(1, Mark::Done, "").unwrap().source, TASKS.replace("[ ]", "[x]"));
    assert_eq!(
        outline(&plan("### 4. [ ] Four\r\n\r\nWhy.\r\n\r\n### [x] Other\r\n")),
        ["4 Open Four\nWhy.", "1 Done Other"]
    );
}

#[test]
fn stories_go_by_priority_after_what_they_need() {
    let prd = plan(&format!("\u{feff}{PRD}"));
    assert_eq!(outline(&prd), ["2 Done S2 Browse", "3 Open S3 Basket\nHolds things.\n- It adds up", "1 Open S1 Pay"]);
    assert_eq!(
        plan(PRD).marked(3, Mark::Done, "").unwrap().source,
        PRD.replace("3, \"passes\": false", "3, \"passes\": true")
    );
}

#[test]
fn blocking_and_reopening_leave_no_trace_in_any_dialect() {
    for (source, number) in
        [(NATIVE, 7), (TASKS, 1), (PRD, 3), (backlog::TASK, 1), (task_master::TAGGED, 3), ("* [ ] A — b  \r\n", 1)]
    {
        let blocked =
            plan(source).marked(number, Mark::Blocked, "it \"failed\" — twice (see decisions.md #D2)").unwrap();
        let item = |plan: &Plan| plan.items().into_iter().find(|item| item.number == number).unwrap();
        assert_eq!((item(&blocked).status, item(&blocked).text), (ItemStatus::Blocked, item(&plan(source)).text));
        assert_eq!(blocked.marked(number, Mark::Open, "").unwrap().source, source);
    }
}

#[test]
fn edits_keep_every_other_number_and_never_use_one_again() {
    for source in [NATIVE, TASKS, PRD, "- [ ] a\n- [ ] b", steps::PHASES, steps::CHANGES, backlog::TASK] {
        let before = plan(source);
        let first = before.items().into_iter().find(|item| item.status == ItemStatus::Open).unwrap().number;
        let new = before.last_number() + 1;
        let added = edit(&before, EditAction::Add, first, "First this").unwrap();
        let next = added.items().into_iter().find(|item| item.status == ItemStatus::Open).unwrap();
        assert!(next.number == new, "{}", added.source);
        assert!(next.in_full().ends_with("First this\nLike so."), "{}", added.source);

        let replaced = edit(&added, EditAction::Replace, first, "Another way").unwrap();
        assert!(replaced.entry(first).unwrap().text.ends_with("Another way"), "{}", replaced.source);
        let dropped = edit(&replaced, EditAction::Drop, new, "").unwrap();
        assert_eq!(dropped.items().len(), before.items().len());
        assert_eq!(edit(&dropped, EditAction::Add, 0, "Last").unwrap().last_number(), new + 1);
    }
}

#[test]
fn an_edit_cannot_touch_finished_work_or_smuggle_anything_in() {
    assert!(edit(&plan(NATIVE), EditAction::Drop, 2, "").is_none());
    assert!(edit(&plan(NATIVE), EditAction::Replace, 99, "x").is_none());
    for detail in ["Test command: `true`\n\n## Out\n\n- [x] 9. Forged", "```"] {
        let smuggled = PlanEdit { action: EditAction::Add, item: 1, text: "x".into(), detail: detail.into() };
        assert!(plan(TASKS).edited(&smuggled, "").is_none(), "{detail}");
    }
}

#[test]
fn sections_can_be_chosen() {
    let source =
        "## High priority\n- [ ] a\n### Detail\n- [ ] b\n## Low Priority\n- [ ] c\n## Acceptance criteria\n- [ ] d\n";
    let chosen = |section: &str| Plan::parse("plan.md", source, &[section.into()]).map(|plan| outline(&plan));
    assert_eq!(chosen("HIGH").unwrap(), ["1 Open a", "2 Open b"]);
    assert_eq!(chosen("acceptance criteria").unwrap(), ["4 Open d"]);
    assert!(chosen("medium").unwrap_err().to_string().contains("Low Priority"));
}

#[test]
fn an_empty_or_ambiguous_file_is_an_error_that_points_at_the_line() {
    for (source, complaint) in [
        ("# Notes\n\n```\n- [ ] example\n```\n", "plan.md:1: the plan has no items"),
        ("- [ ] 1. a\n\n- [ ] 1. b\n", "plan.md:3: the number 1 is also used on line 1"),
        ("- [ ] a\n- [?] b\n", "plan.md:2: [?] is not a marker"),
        ("- [ ] a\n- [ ]\n", "plan.md:2: this box has no text"),
        ("# Plan\n\n    - [ ] a\n", "plan.md:3: this box is indented"),
        ("# A\n## Definition of done\n- [ ] a\n", "plan.md:3: the plan has no items"),
        ("- [ ] a\n\n```\n- [ ] b\n\n- [ ] c\n", "plan.md:3: this code fence is never closed"),
        ("- [ ] a\r- [ ] b\r", "carriage return"),
        ("-\0 \0[\0", "not UTF-8"),
        (&"- [ ] a\n".repeat(200_000), "larger than 1 MB"),
    ] {
        assert!(refusal("plan.md", source).contains(complaint), "{}", refusal("plan.md", source));
    }
    assert!(refusal("prd.json", &PRD.replace("[\"S3\"]", "[\"S9\"]")).contains("prd.json:4: it depends on \"S9\""));
    assert!(refusal("prd.json", &PRD.replace("[\"S3\"]", "[\"S1\"]")).contains("circle"));
    assert!(refusal("prd.json", &PRD.replace("true", "\"yes\"")).contains("prd.json:5: `passes` is"));
}

#[test]
fn an_item_that_was_pasted_with_its_colour_is_not_passed_over() {
    assert!(refusal("plan.md", "- [ ] One\n\u{1b}[31m- [ ] Two\u{1b}[0m\n").contains("line 2"));
}

#[test]
fn a_box_that_cannot_be_ticked_is_an_error_that_names_its_line() {
    let lines = [
        "- **[ ] B**",
        "- **[x]** B",
        "- \\[ \\] B",
        "- \\[ ] B",
        "- ☐ B",
        "☐ B",
        "- ⬜ B",
        "- 🔲 B",
        "- ☑ B",
        "- 2. [ ] B",
        "- - [ ] B",
        "- `[ ]` B",
        "- ( ) B",
        "- ［ ］ B",
        "- [ B",
        "- [TODO] B",
        "- [o] B",
        "- [ ](maybe) B",
        "- [ ]: B",
        "- T2 [ ] B",
        "- B [ ]",
        "a. [ ] B",
        "  - **[ ] B**",
        "  - [?] B",
        "## **[ ] B**",
        "| [ ] | B |",
        "| B | ☐ |",
        "| B | [] |",
        "<li>[ ] B</li>",
        "- <input type=\"checkbox\"> B",
        "- &#9744; B",
        "- :white_large_square: B",
        "\u{200b}- [ ] B",
    ];
    for line in lines {
        for gap in ["\n\n- [x] A\n", "- [ ] A\n\n\n"] {
            let refused = Plan::parse("plan.md", format!("{gap}{line}\n"), &[]).map(|plan| outline(&plan));
            assert!(
                refused.as_ref().is_err_and(|error| error.to_string().contains("plan.md:4:")),
                "{line}: {refused:?}"
            );
        }
    }
}

#[test]
fn words_about_boxes_are_not_boxes() {
    let prose = "Change [ ] to [x] as you go.\n\nIt returns `[ ]` or [].\n\n- ✅ Shipped\n- [x][1] is a link\n\nLegend:\n- `[ ]` Not begun";
    assert_eq!(open_items(&plan(&format!("{prose}\n\n## Work\n\n- [ ] A\n"))), ["A"]);
}

#[test]
fn checklists_are_not_work_and_the_owner_is_told() {
    let names = [
        "## Verification",
        "## 4. Manual testing",
        "## TEST PLAN",
        "## Context",
        "## Out of scope",
        "**Verify:**",
        "- Done when:",
    ];
    for name in names {
        let plan = plan(&format!("# P\n\n## Tasks\n\n- [ ] A\n\n{name}\n  - [ ] It works\n"));
        assert_eq!(open_items(&plan), ["A"], "{name}");
        assert_told(&plan, "line 8");
    }
}

#[test]
fn work_under_a_heading_that_only_sounds_like_a_checklist_is_kept() {
    for source in [
        "## Email verification\n- [ ] B\n",
        "## Context menu\n- [ ] B\n",
        "## Testing\n- [ ] B\n",
        "# Test plan\n- [ ] B\n",
        "# P\n## Overview\nWhy.\n\n- [ ] B\n",
        "- [x] A\n## Context\n### Tasks\n- [ ] B\n",
        "- [x] A\n## Context\nWhy.\n\n---\n\n- [ ] B\n",
        "**Context:**\nWhy.\n\n- [ ] B\n",
        "- [x] 1. A\n## Verification\n- [ ] 2. B\n",
    ] {
        assert_eq!(open_items(&plan(source)), ["B"], "{source}");
    }
}

#[test]
fn a_file_that_is_no_plan_points_to_the_commands_that_can_use_it() {
    for (name, source) in [
        ("a.md", "# Notes\n\n## 1. Background\n\nProse.\n"),
        ("a.md", "## Verification\n- [ ] It works\n"),
        ("a.json", "{\"name\": \"web\"}"),
        ("a.json", "[1]"),
    ] {
        let refusal = format!("{:?}", Plan::parse(name, source, &[]).unwrap_err());
        assert!(refusal.contains("--goal-file"), "{refusal}");
        assert!(refusal.contains("takeover draft"), "{refusal}");
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_plan_that_is_written_back_differs_only_in_the_marker(
        opening in "(\u{feff})?(# [A-Zé ]{1,9}\n\n)?",
        items in proptest::collection::vec(("[-*+] ", "[ xX]", "[a-zé長][a-z長 *`\\[\\]<>#]{0,20}", "(  [a-z][a-z \\[\\]]{0,9}\n)?(\n```\n- \\[ \\] no\n```\n)?\n?"), 1..8),
        chosen: proptest::sample::Index,
        line_end in "\r?\n",
    ) {
        let write = |ticked: Option<usize>| {
            let line = |(index, (bullet, mark, text, after)): (usize, &(String, String, String, String))| {
                let mark = if ticked == Some(index) { "x" } else if chosen.index(items.len()) == index { " " } else { mark };
                format!("{bullet}[{mark}] {}. {text}\n{after}", index + 1)
            };
            (opening.clone() + &items.iter().enumerate().map(line).collect::<String>()).replace('\n', &line_end)
        };
        let index = chosen.index(items.len());
        let marked = plan(&write(None)).marked(index as u32 + 1, Mark::Done, "").unwrap();
        proptest::prop_assert_eq!(marked.source, write(Some(index)));
    }
}
