//! Kiro's `tasks.md`.

use super::*;

const TASKS: &str = "# Implementation Plan\n\n- [-] 1. Store users\n  - In SQLite\n\n- [ ] 1.1 Add the table\n  - _Requirements: 2.1_\n\n\
    - [ ]* 1.2 Test the table\n\n- [ ] 1.3 Add the index\n\n- [ ] 2. Add a page\n  - [ ] 2.1 Form\n  - [ ]\\* 2.2 Test it\n\n- [-] 3. Ship\n";

#[test]
fn unindented_parts_are_the_items_and_know_their_parent() {
    let tasks = plan(TASKS);
    assert_eq!(open_items(&tasks), ["1.1 Add the table", "1.3 Add the index", "Add a page", "Ship"]);
    assert_eq!(tasks.items()[1].detail, "This is one part of: Store users\n- In SQLite");
    assert_told(&tasks, "optional: line 9");
}

#[test]
fn a_parent_is_ticked_with_its_last_part() {
    let first = ticked(&plan(TASKS), 4);
    assert_eq!(first.source, TASKS.replace("[ ] 1.1", "[x] 1.1"));
    assert_eq!(ticked(&first, 6).source, first.source.replace("[ ] 1.3", "[x] 1.3").replace("[-] 1.", "[x] 1."));
}

#[test]
fn indented_parts_are_ticked_with_their_parent_unless_they_are_optional() {
    assert_eq!(ticked(&plan(TASKS), 2).source, TASKS.replace("[ ] 2.", "[x] 2."));
}

#[test]
fn a_dropped_task_is_not_taken_for_a_started_one() {
    assert!(!open_items(&edit(&plan(TASKS), EditAction::Drop, 3, "").unwrap()).contains(&"Ship".into()));
}

#[test]
fn a_reworded_part_stays_a_part() {
    assert_eq!(open_items(&edit(&plan(TASKS), EditAction::Replace, 4, "Add a view").unwrap())[0], "1.1 Add a view");
}

#[test]
fn an_item_slipped_in_between_two_others_is_no_part() {
    assert_eq!(open_items(&plan("- [ ] 1. A\n- [ ] 1.5 B\n- [ ] 2. C\n")), ["A", "1.5 B", "C"]);
}
