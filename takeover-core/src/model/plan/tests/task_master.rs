//! Task Master's `tasks.json`.

use super::*;

pub(super) const TAGGED: &str = r#"{
  "next": { "tasks": [{ "id": 1, "title": "Later" }] },
  "master": {
    "tasks": [
      { "id": 1, "title": "Schema", "status": "done" },
      { "id": "2", "title": "Flag", "status": "review", "priority": "high", "dependencies": ["3.1", 1] },
      { "id": 3, "title": "Writer", "details": "In csv.py.", "status": "pending", "subtasks": [
        { "id": 1, "title": "Quote", "status": "in-progress" },
        { "id": 2, "title": "Zip", "status": "cancelled" }
      ] },
      { "id": 7, "title": "PDF", "status": "deferred" }
    ],
    "metadata": {}
  }
}"#;

#[test]
fn tasks_of_the_default_tag_go_after_what_they_depend_on() {
    let tasks = plan(TAGGED);
    assert_eq!(outline(&tasks), ["1 Done Schema", "3 Open Writer\nIn csv.py.\n\n- [ ] Quote", "2 Open Flag"]);
    assert_told(&tasks, "deferred or dropped: line 11");
    assert_told(&tasks, "chooses another: next");
}

#[test]
fn a_section_chooses_a_tag_and_a_missing_status_is_written_in() {
    let next = Plan::parse("tasks.json", TAGGED, &["next".into()]).unwrap();
    assert_eq!(outline(&ticked(&next, 1)), ["1 Done Later"]);
}

#[test]
fn a_file_without_tags_may_have_ids_that_are_words() {
    let source = r#"{"tasks": [{"id": "ui", "title": "B", "dependencies": ["db"]}, {"id": "db", "title": "A"}]}"#;
    assert_eq!(outline(&plan(source)), ["2 Open A", "1 Open B"]);
}

#[test]
fn a_tick_changes_only_the_statuses_of_the_task_and_its_open_subtasks() {
    assert_eq!(ticked(&plan(TAGGED), 3).source, TAGGED.replace("pending", "done").replace("in-progress", "done"));
}

#[test]
fn the_judges_edits_are_carried_onto_the_owners_new_file() {
    let added = edit(&plan(TAGGED), EditAction::Add, 3, "Groundwork").unwrap();
    let ours = edit(&edit(&added, EditAction::Replace, 3, "Stream").unwrap(), EditAction::Drop, 2, "").unwrap();
    assert_eq!(outline(&ours), ["1 Done Schema", "8 Open Groundwork\nLike so.", "3 Open Stream\nLike so."]);
    let (merged, _) = ours.carried_onto(&plan(TAGGED), &plan(&TAGGED.replace("PDF", "XML"))).unwrap();
    assert_eq!(outline(&merged), outline(&ours));
}

#[test]
fn what_cannot_be_worked_in_order_is_an_error_at_its_task() {
    for (old, new, complaint) in [
        ("review", "dunno", "tasks.json:6: in this task, the status `dunno`"),
        ("\"3.1\"", "9", "tasks.json:6: it depends on \"9\""),
        ("\"id\": 7", "\"id\": 2", "tasks.json:11: the id \"2\" is used twice"),
        ("master", "other", "there are: next, other"),
    ] {
        let refusal = refusal("tasks.json", &TAGGED.replace(old, new));
        assert!(refusal.contains(complaint), "{refusal}");
    }
}
