//! `prd.json`: user stories with `passes`, a priority, and perhaps dependencies.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Links, ordered};
use crate::base::Result;
use crate::model::plan::reading::{Entry, Flaw, Mark, Place, Reading, Splice, Wording, range_in};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(default)]
    description: Option<String>,
    #[serde(borrow)]
    user_stories: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story<'a> {
    #[serde(default)]
    id: Value,
    title: String,
    #[serde(default)]
    description: Option<String>,
    #[serde(default)]
    acceptance_criteria: Option<Vec<String>>,
    #[serde(default)]
    priority: Option<f64>,
    #[serde(default)]
    depends_on: Option<Vec<Value>>,
    #[serde(borrow)]
    passes: &'a RawValue,
    /// Ours: why it is blocked, or why it was dropped.
    #[serde(borrow, default)]
    blocked: Option<&'a RawValue>,
    #[serde(borrow, default)]
    dropped: Option<&'a RawValue>,
}

#[derive(Clone, Debug)]
struct Spot {
    story: Range<usize>,
    /// The value of `passes`, with a note of ours that follows it.
    marker: Range<usize>,
    /// A note that is elsewhere in the story, since someone has reordered its keys.
    stray_note: Option<Range<usize>>,
    priority: f64,
    end_of_last_story: usize,
}

pub(super) fn read(source: &str) -> Result<Reading, Flaw> {
    let range = |raw: &RawValue| range_in(source, raw.get());
    let remedy = "Give `userStories`, each with a `title` and with `passes` as true or false.";
    let file: File = serde_json::from_str(source.trim_start_matches('\u{feff}'))
        .map_err(|error| Flaw(error.line(), error.to_string(), remedy))?;
    let end_of_last_story = file.user_stories.last().map_or(0, |story| range(story).end);
    let (mut entries, mut links) = (Vec::new(), Vec::new());
    let (mut line, mut counted) = (1, 0);
    for (number, raw) in (1..).zip(&file.user_stories) {
        line += source[std::mem::replace(&mut counted, range(raw).start)..counted].matches('\n').count();
        let story: Story =
            serde_json::from_str(raw.get()).map_err(|error| Flaw(line, format!("in this story: {error}"), remedy))?;
        let is_set = |note: &&RawValue| !["false", "\"\""].contains(&note.get());
        let mark = match (story.passes.get(), story.blocked.filter(is_set), story.dropped.filter(is_set)) {
            ("true", ..) => Mark::Done,
            ("false", _, Some(_)) => Mark::SetAside,
            ("false", Some(_), _) => Mark::Blocked,
            ("false", ..) => Mark::Open,
            (other, ..) => return Err(Flaw(line, format!("`passes` is {other}"), remedy)),
        };
        let (mut marker, mut stray_note) = (range(story.passes), story.blocked.map(range));
        if let Some(note) = stray_note
            .take_if(|note| source.get(marker.end..note.start).is_some_and(|between| between.matches('"').count() == 2))
        {
            marker.end = note.end;
        }
        let criteria = story.acceptance_criteria.iter().flatten().map(|criterion| format!("- {criterion}"));
        let id = story.id.as_str().map(|id| format!("{id} ")).unwrap_or_default();
        let priority = story.priority.unwrap_or(f64::INFINITY);
        let place = Spot { story: range(raw), marker, stray_note, priority, end_of_last_story };
        entries.push(Entry {
            number,
            note: story
                .blocked
                .or(story.dropped)
                .and_then(|note| serde_json::from_str(note.get()).ok())
                .unwrap_or_default(),
            detail: story.description.into_iter().chain(criteria).collect::<Vec<_>>().join("\n"),
            ..Entry::new(None, format!("{id}{}", story.title), mark, line, place)
        });
        links.push(Links { id: story.id, needs: story.depends_on.unwrap_or_default(), priority });
    }
    Ok(Reading {
        title: file.description,
        entries: ordered(entries, &links, "Correct `dependsOn`.")?,
        ..Reading::default()
    })
}

impl Place for Spot {
    fn mark(&self, mark: Mark, note: &str, _: &str) -> Vec<Splice> {
        let note = json!(if note.is_empty() { "yes" } else { note });
        let (marker, stray) = match (mark, &self.stray_note) {
            (Mark::Done, _) => ("true".into(), "false".into()),
            (Mark::SetAside, _) => (format!("false, \"dropped\": {note}"), "false".into()),
            (Mark::Blocked, None) => (format!("false, \"blocked\": {note}"), String::new()),
            (Mark::Blocked, Some(_)) => ("false".into(), note.to_string()),
            (Mark::Open, _) => ("false".into(), "false".into()),
        };
        self.stray_note.clone().map(|range| (range, stray)).into_iter().chain([(self.marker.clone(), marker)]).collect()
    }

    fn replace(&self, Wording { words, detail, .. }: Wording, source: &str) -> Vec<Splice> {
        let mut story: Value = serde_json::from_str(&source[self.story.clone()]).unwrap_or_default();
        let title = story["id"].as_str().and_then(|id| words.strip_prefix(id)).unwrap_or(words).trim().to_owned();
        (story["title"], story["description"], story["acceptanceCriteria"]) = (title.into(), detail.into(), json!([]));
        vec![(self.story.clone(), story.to_string())]
    }

    /// A story's number is its position, so a new one goes at the end, and its priority says when it is worked.
    fn add(&self, goes_before: bool, Wording { number, words, detail }: Wording, _: &str) -> Splice {
        let priority = match (self.priority.is_finite(), goes_before) {
            (true, true) => json!(self.priority.ceil() as i64 - 1),
            (true, false) => json!(self.priority.ceil() as i64),
            (false, true) => json!(0),
            (false, false) => Value::Null,
        };
        let story = json!({ "id": format!("ADDED-{number}"), "title": words, "description": detail, "priority": priority, "passes": false });
        (self.end_of_last_story..self.end_of_last_story, format!(", {story}"))
    }
}
