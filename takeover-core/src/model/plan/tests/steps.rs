//! Headings without boxes.

use super::*;

pub(super) const PHASES: &str = "# Export\n\n## Phase 1: Writer\n\nIn `csv.py`.\n\n### Success Criteria\n\n- [ ] It is green\n\n\
    ## Phase 2 — Flag\n\nIn `cli.py`.\n\n**Manual verification:**\n- [ ] It looks right\n\n## References\n\nNone.\n";

pub(super) const CHANGES: &str = "# Export\n\n## Context\n\nWhy.\n\n## Backend changes\n\n### 1. Writer\n\nHow.\n\n### 2. Route\n\n\
    ## Frontend changes\n\n### 1. Button\n\n## Verification\n\n### 1. Click it\n\n- [ ] A file comes\n";

#[test]
fn a_step_is_an_item_however_it_is_labelled_and_reads_the_same_once_marked() {
    let labels = [
        "Step 1:",
        "STEP 1.",
        "Phase 2 —",
        "Stage B:",
        "Milestone IV -",
        "Step 1.2",
        "🚀 Phase One:",
        "Part 1:",
        "Task 1.1:",
    ];
    for label in labels {
        let source = format!("\u{feff}# P\r\n\r\n## {label} Writer\r\n\r\nHow.\r\n");
        let steps = plan(&source);
        assert_eq!(outline(&steps), [format!("1 Open {label} Writer\nHow.")]);
        assert_eq!(ticked(&steps, 1).source, source.replace("## ", "## [x] "));
        let blocked = steps.marked(1, Mark::Blocked, "no (see decisions.md #D1)").unwrap();
        assert_eq!(outline(&blocked), [format!("1 Blocked {label} Writer\nHow.")]);
    }
}

#[test]
fn a_task_without_a_box_gets_one_after_its_number() {
    let source = "### Task 1: A\n- [ ] a\n### Task 2: B\n";
    assert_eq!(ticked(&plan(source), 2).source, source.replace(": B", ": [x] B"));
}

#[test]
fn a_phases_criteria_are_its_detail_and_are_left_for_their_owner_to_tick() {
    let phases = plan(PHASES);
    assert_eq!(open_items(&phases), ["Phase 1: Writer", "Phase 2 — Flag"]);
    assert!(phases.items()[1].detail.ends_with("- [ ] It looks right"));
    assert_eq!(ticked(&phases, 1).source, PHASES.replace("Phase 1", "[x] Phase 1"));
}

#[test]
fn numbered_changes_may_count_again_and_keep_their_numbers_as_they_are_ticked() {
    assert_eq!(outline(&plan(CHANGES)), ["1 Open Writer\nHow.", "2 Open Route", "3 Open Button"]);
    assert_eq!(
        outline(&ticked(&ticked(&plan(CHANGES), 3), 1)),
        ["1 Done Writer\nHow.", "2 Open Route", "3 Done Button"]
    );
}

#[test]
fn what_holds_the_work_decides_which_headings_are_items() {
    for (source, expected) in [
        ("## Phase 1: A\n- [ ] T1 a\n## Phase 2: B\n### Tests\n- [ ] T2 b\n", &["T1 a", "T2 b"][..]),
        ("## Phase 1: A\n- [ ] a\n## Phase 2: B\nDo b.\n", &["a", "Phase 2: B"]),
        ("## Phase 1: A\nDo a.\n### Tests\n- [ ] green\n", &["Phase 1: A"]),
        ("## Phase 1: A\n### Task 1: a\n### Task 2: b\n", &["a", "b"]),
        ("## Phase 1: A\n### Step 1: a\n## Phase 2: B\n### Step 1: b\n", &["Phase 1: A", "Phase 2: B"]),
        ("## Phase 3: Export\n### Step 1: a\n### Step 2: b\n", &["Step 1: a", "Step 2: b"]),
        ("## Phase 1: A\n- [ ] a\n## Timeline\n### Phase 1: A\nA week.\n", &["a"]),
        ("- [ ] Phase 1: A\n\n## Phase 1: A\nHow.\n", &["Phase 1: A"]),
        ("## Changes\n### 1. A\nHow.\n## Tasks\n- [ ] a\n", &["a"]),
        ("## Step 1: A\n## Phase 2+ roadmap\n## Fix a bug\n## Verification\n### Step 1: Run it\n", &["Step 1: A"]),
        ("## Goals\n- [ ] Fast\n## Step 1: A\n## Testing\n- [ ] Green\n", &["Step 1: A"]),
        ("## Step 1: [x] A\n## Step 2: [ ] B\n", &["B"]),
    ] {
        assert_eq!(open_items(&plan(source)), expected, "{source}");
    }
}

#[test]
fn a_heading_beside_the_steps_is_not_passed_over_in_silence() {
    assert_told(&plan("## Steps\n### Step 1: A\n### Update the docs\nHow.\n"), "line 3");
}

#[test]
fn a_step_that_says_it_is_finished_or_deferred_is_not_worked() {
    for step in [
        "A ✅\n",
        "A (done)\n",
        "A — COMPLETE\n",
        "A\n**Status**: Complete\n",
        "A\n### Exit criteria\n- [x] a\n",
        "A (deferred)\n",
    ] {
        let steps = plan(&format!("## Step 1: {step}## Step 2: Mark as done\n**Status**: Not started\n"));
        assert_eq!(open_items(&steps), ["Step 2: Mark as done"], "{step}");
        assert_told(&steps, "ine 1 of");
    }
}

#[test]
fn a_section_chooses_a_phase_or_the_criteria_within_it() {
    let chosen = |section: &str| open_items(&Plan::parse("plan.md", PHASES, &[section.into()]).unwrap());
    assert_eq!(chosen("phase 2"), ["Phase 2 — Flag"]);
    assert_eq!(chosen("success criteria"), ["It is green"]);
}

#[test]
fn a_new_step_of_the_owners_does_not_move_the_runs_progress() {
    let later = plan(&PHASES.replace("## Phase 1", "## Phase 0: Setup\n\n## Phase 1"));
    let (merged, _) = ticked(&plan(PHASES), 1).carried_onto(&plan(PHASES), &later).unwrap();
    assert_eq!(open_items(&merged), ["Phase 0: Setup", "Phase 2 — Flag"]);
}

#[test]
fn a_run_that_began_on_the_boxes_still_ticks_them() {
    let source = "## Step 1: A\nHow.\n## Verification\n- [ ] It works\n";
    let (text, detail) = ("It works".into(), String::new());
    let items = [Item { number: 1, text, detail, status: ItemStatus::Open, needs: Vec::new() }];
    assert_eq!(ticked(&plan(source).known_by(&items).unwrap(), 1).source, source.replace("[ ]", "[x]"));
}
