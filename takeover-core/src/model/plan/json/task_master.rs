//! Task Master's `tasks.json`: one list of tasks, or one under each tag. A task's subtasks are its steps.

use std::collections::HashSet;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Fields, Links, NO_PLAN, ordered};
use crate::base::{Result, text};
use crate::model::plan::{
    Entry, Flaw, Mark, Place, Reading, Splice, Wording, line_end, number_the_rest, passed_over, range_in,
};

const DEFAULT_TAG: &str = "master";
const SHAPE: &str = "Give each task an `id` of its own, a `title` and a `status`, as Task Master does.";

#[derive(Deserialize)]
struct Tag<'a> {
    #[serde(borrow)]
    tasks: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task<'a> {
    id: Value,
    title: String,
    description: Option<String>,
    details: Option<String>,
    test_strategy: Option<String>,
    status: Option<String>,
    priority: Option<Value>,
    dependencies: Option<Vec<Value>>,
    #[serde(borrow)]
    subtasks: Option<Vec<&'a RawValue>>,
}

#[derive(Clone, Debug)]
struct Spot {
    task: Object,
    open_subtasks: Vec<Object>,
    priority: Value,
    has_string_id: bool,
    /// The white space before the task, which a new one is given too.
    gap: String,
}

/// Where an object and its values are.
#[derive(Clone, Debug)]
struct Object {
    whole: Range<usize>,
    values: Vec<(String, Range<usize>)>,
}

pub(super) fn read(source: &str, file: &Fields, sections: &[String]) -> Result<Reading, Flaw> {
    let untagged = serde_json::from_str(source.trim_start_matches('\u{feff}')).ok().map(|tag| (DEFAULT_TAG, tag));
    let tagged = file.iter().filter_map(|(name, raw)| Some((name.as_str(), serde_json::from_str(raw.get()).ok()?)));
    let tags: Vec<(&str, Tag)> = tagged.chain(untagged).filter(|(_, tag): &(_, Tag)| !tag.tasks.is_empty()).collect();
    let chosen = choose(&tags, sections)?;
    let (name, tag) = &tags[chosen];
    let mut reading = Reading::default();
    let (mut entries, mut links, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    let (mut line, mut counted) = (1, 0);
    for raw in &tag.tasks {
        let start = range_in(source, raw.get()).start;
        line += source[std::mem::replace(&mut counted, start)..start].matches('\n').count();
        let (entry, link) = entry(source, raw, line, &mut reading.notices)?;
        if !ids.insert(link.id.to_string()) {
            return Err(Flaw(line, format!("the id {} is used twice", link.id), SHAPE));
        }
        entries.push(Entry { headings: vec![(*name).into()], ..entry });
        links.push(link);
    }
    number_the_rest(&mut entries);
    for (_, link) in entries.iter().zip(&mut links).filter(|(entry, _)| entry.mark != Mark::Open) {
        link.needs.retain(|need| ids.contains(&need.to_string()));
    }
    reading.entries = ordered(entries, &links, "Correct `dependencies`, or run `task-master fix-dependencies`.")?;
    reading.notices.extend(unmet_needs(&reading.entries));
    let has_work = |tag: &Tag| tag.tasks.iter().any(|raw| parse(raw, 0).map_or(true, |(_, mark)| mark == Mark::Open));
    let others = tags.iter().enumerate().filter(|(index, (_, tag))| *index != chosen && has_work(tag));
    let others = others.map(|(_, (name, _))| *name).collect::<Vec<_>>().join(", ");
    if !others.is_empty() {
        reading.notices.push(format!("Only the tag {name} is worked. `--section` chooses another: {others}."));
    }
    Ok(reading)
}

/// Ids begin again in each tag, so a run works one.
fn choose(tags: &[(&str, Tag)], sections: &[String]) -> Result<usize, Flaw> {
    let called = |wanted: &str| tags.iter().position(|(name, _)| text::words(name) == text::words(wanted));
    let found = match (tags, sections) {
        ([], _) => return Err(Flaw(1, "the plan has no items".into(), NO_PLAN)),
        ([_], []) => Some(0),
        (_, []) => called(DEFAULT_TAG),
        (_, [section]) => called(section),
        _ => None,
    };
    found.ok_or_else(|| {
        let names = tags.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        Flaw(1, format!("a run works one tag; there are: {names}"), "Name one of them with `--section`.")
    })
}

fn parse(raw: &RawValue, line: usize) -> Result<(Task<'_>, Mark), Flaw> {
    let task: Task =
        serde_json::from_str(raw.get()).map_err(|error| Flaw(line, format!("in this task: {error}"), SHAPE))?;
    let status = task.status.as_deref().unwrap_or("pending");
    let mark = match text::words(status).join("-").as_str() {
        // A task in review has not been accepted yet, and a run is a way to have that done.
        "pending" | "todo" | "in-progress" | "review" => Mark::Open,
        "done" | "completed" => Mark::Done,
        "blocked" => Mark::Blocked,
        "cancelled" | "canceled" | "deferred" => Mark::SetAside,
        _ => {
            let remedy = "Use pending, in-progress, review, done, blocked, deferred or cancelled.";
            return Err(Flaw(line, format!("in this task, the status `{status}` is not known"), remedy));
        }
    };
    Ok((task, mark))
}

fn entry(source: &str, raw: &RawValue, line: usize, notices: &mut Vec<String>) -> Result<(Entry, Links), Flaw> {
    let (task, mark) = parse(raw, line)?;
    let mut context: Vec<_> = task.description.iter().filter(|words| **words != task.title).cloned().collect();
    context.extend(task.test_strategy.iter().filter(|how| !how.is_empty()).map(|how| format!("How to test it: {how}")));
    let (mut open_subtasks, mut left_out) = (Vec::new(), Vec::new());
    for raw in task.subtasks.iter().flatten() {
        let (subtask, own_mark) = parse(raw, line)?;
        if own_mark == Mark::SetAside {
            left_out.push(line);
            continue;
        }
        let more = [subtask.description, subtask.details, subtask.test_strategy].into_iter().flatten();
        let more: String =
            more.flat_map(|words| words.lines().map(|line| format!("\n  {line}")).collect::<Vec<_>>()).collect();
        context.push(format!("- [{}] {}{more}", if own_mark == Mark::Done { 'x' } else { ' ' }, subtask.title));
        open_subtasks.extend((own_mark != Mark::Done).then(|| Object::new(source, raw)));
    }
    match mark {
        Mark::Done if !open_subtasks.is_empty() => {
            notices.push(format!("The task on line {line} of the plan is done, so its open subtasks are not worked."));
        }
        Mark::Open => {
            notices.extend(passed_over("they are deferred or cancelled subtasks", left_out.into_iter().take(1)))
        }
        _ => {}
    }
    let id = plain(&task.id);
    // `4.2` is a subtask, which is done when task 4 is.
    let needs = task.dependencies.iter().flatten().map(|need| match plain(need).split_once('.') {
        Some((of, _)) if !id.contains('.') => of.to_owned(),
        _ => plain(need),
    });
    let needs = needs.filter(|need| *need != id).map(Value::from).collect();
    let priority = task.priority.unwrap_or(json!("medium"));
    let rank = match plain(&priority).to_lowercase().as_str() {
        "critical" => 0.0,
        "high" => 1.0,
        "low" => 3.0,
        _ => 2.0,
    };
    let object = Object::new(source, raw);
    let before = &source[..object.whole.start];
    let gap = before[before.trim_end().len()..].into();
    let place = Spot { task: object, open_subtasks, priority, has_string_id: task.id.is_string(), gap };
    let own_number = id.parse().ok().filter(|number: &u32| *number > 0 && number.to_string() == id);
    let entry = Entry {
        detail: task.details.unwrap_or_default(),
        context: context.join("\n").trim().into(),
        ..Entry::new(own_number, task.title, mark, line, place)
    };
    Ok((entry, Links { id: id.into(), needs, priority: rank }))
}

/// The same for `4` and `"4"`, which Task Master mixes.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn unmet_needs(entries: &[Entry]) -> impl Iterator<Item = String> {
    let is_set_aside = |need: &&u32| entries.iter().any(|entry| entry.number == **need && entry.mark == Mark::SetAside);
    entries.iter().filter(|entry| entry.mark == Mark::Open).filter_map(move |entry| {
        let need = entry.needs.iter().find(is_set_aside)?;
        Some(format!("Item {} is worked although it depends on {need}, which is deferred or cancelled.", entry.number))
    })
}

impl Object {
    fn new(source: &str, raw: &RawValue) -> Self {
        let fields: Fields = serde_json::from_str(raw.get()).unwrap_or_default();
        let values = fields.into_iter().map(|(key, value)| (key, range_in(source, value.get()))).collect();
        Self { whole: range_in(source, raw.get()), values }
    }

    fn set(&self, key: &str, words: &str) -> Splice {
        let opening = self.whole.start + 1;
        match self.values.iter().find(|(name, _)| name == key) {
            Some((_, value)) => (value.clone(), json!(words).to_string()),
            None => (opening..opening, format!("\"{key}\": {},", json!(words))),
        }
    }
}

impl Place for Spot {
    /// Task Master has no field for a reason, so that is only in `decisions.md`.
    fn mark(&self, mark: Mark, _: &str, _: &str) -> Vec<Splice> {
        let status = match mark {
            Mark::Open => "pending",
            Mark::Done => "done",
            Mark::Blocked => "blocked",
            Mark::SetAside => "cancelled",
        };
        let subtasks = self.open_subtasks.iter().filter(|_| mark == Mark::Done);
        subtasks.chain([&self.task]).map(|task| task.set("status", status)).collect()
    }

    /// The open subtasks were steps of the old wording, so they are cancelled.
    fn replace(&self, Wording { words, detail, .. }: Wording, _: &str) -> Vec<Splice> {
        let wording = [("title", words), ("description", words), ("details", detail)];
        let subtasks = self.open_subtasks.iter().map(|subtask| subtask.set("status", "cancelled"));
        wording.into_iter().map(|(key, words)| self.task.set(key, words)).chain(subtasks).collect()
    }

    /// With the same priority as this task, so that its position says when it is worked.
    fn add(&self, goes_before: bool, Wording { number, words, detail }: Wording, source: &str) -> Splice {
        let id = if self.has_string_id { json!(number.to_string()) } else { json!(number) };
        let task = json!({
            "id": id, "title": words, "description": words, "details": detail, "testStrategy": "",
            "status": "pending", "priority": self.priority, "dependencies": [], "subtasks": [],
        });
        let (gap, Range { start, end }) = (&self.gap, self.task.whole.clone());
        let task = match gap.rsplit_once('\n') {
            Some((_, margin)) => format!("{task:#}").replace('\n', &format!("{}{margin}", line_end(source))),
            None => task.to_string(),
        };
        if goes_before { (start..start, format!("{task},{gap}")) } else { (end..end, format!(",{gap}{task}")) }
    }
}
