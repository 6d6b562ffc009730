//! A Backlog.md task.

use super::*;

pub(super) const TASK: &str = "---\nid: task-4\ntitle: >-\n  Export the\n  report\nstatus: To Do\ndependencies:\n  - task-2\n---\n\n\
    ## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nAs CSV.\n<!-- SECTION:DESCRIPTION:END -->\n\n\
    ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It quotes\n<!-- AC:END -->\n";

#[test]
fn the_file_is_one_item_whose_status_and_criteria_are_ticked() {
    for source in [TASK.to_owned(), format!("\u{feff}\r\n{}", TASK.replace('\n', "\r\n"))] {
        let task = plan(&source);
        assert_eq!(outline(&task), ["1 Open Export the report\nAs CSV.\n\n## Acceptance Criteria\n- [ ] #1 It quotes"]);
        assert_eq!(ticked(&task, 1).source, source.replace("To Do", "Done").replace("[ ]", "[x]"));
        assert_told(&task, "depends on task-2");
    }
}

#[test]
fn a_rewording_keeps_the_markers_and_the_criteria() {
    let expected = TASK.replace(">-\n  Export the\n  report", "\"Print: it\"").replace("As CSV.", "Like so.");
    assert_eq!(edit(&plan(TASK), EditAction::Replace, 1, "Print: it").unwrap().source, expected);
}

#[test]
fn a_finished_task_is_open_again_if_the_owner_adds_a_criterion() {
    let later = plan(&TASK.replace("quotes\n", "quotes\n- [ ] #2 It streams\n"));
    let (merged, _) = ticked(&plan(TASK), 1).carried_onto(&plan(TASK), &later).unwrap();
    assert_eq!(open_items(&merged), ["Export the report"]);
}

#[test]
fn another_tools_front_matter_does_not_hide_its_tasks() {
    let source = "---\nid: 1\ntitle: Export\nstatus: done\n---\n## Description\n## Tasks\n- [ ] A\n";
    assert_eq!(open_items(&plan(source)), ["A"]);
}
