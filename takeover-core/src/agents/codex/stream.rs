//! Reads Codex's events, and says how its turn ended.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use crate::agents::Tokens;
use crate::base::{Exit, Timestamp, text};
use crate::model::Failure;
use crate::runtime::{Finished, Outcome};

#[derive(Default)]
pub(super) struct Stream {
    pub(super) thread: Option<String>,
    last_message: String,
    failure: Option<String>,
    /// What the whole conversation has used, which is printed only when a turn completes.
    conversation_total: Option<Tokens>,
    /// The model and the tokens of each response, by its id.
    responses: HashMap<String, (String, Tokens)>,
}

impl Stream {
    /// Takes in a line, and returns what it says the agent is doing.
    pub(super) fn read(&mut self, line: &str) -> Option<String> {
        let event: Value = serde_json::from_str(line).ok()?;
        let (item, words) = (&event["item"], |value: &Value| value.as_str().map(String::from));
        match (event["type"].as_str()?, item["type"].as_str()) {
            ("thread.started", _) => self.thread = words(&event["thread_id"]),
            ("turn.completed", _) => self.conversation_total = Some(tokens(&event["usage"])),
            ("turn.failed", _) => self.failure = words(&event["error"]["message"]),
            ("item.completed", Some("agent_message")) => self.last_message = words(&item["text"])?,
            ("item.completed", Some("file_change")) => {
                return Some(format!("Edit {}", item["changes"][0]["path"].as_str()?));
            }
            ("item.started", Some("command_execution")) => return shlex::split(item["command"].as_str()?)?.pop(),
            _ => {}
        }
        None
    }

    pub(super) fn is_finished(&self) -> bool {
        self.failure.is_some() || self.conversation_total.is_some()
    }

    /// Takes in an entry of the session's file. The first figure for a response stands, so no edit can lower it.
    pub(super) fn note_usage(&mut self, entry: &Value) {
        let record = &entry["payload"];
        if let (true, Some(id)) = (entry["type"] == "token_usage_record", record["response_id"].as_str()) {
            let model = record["model"].as_str().unwrap_or_default();
            self.responses.entry(id.into()).or_insert_with(|| (model.into(), tokens(&record["usage"])));
        }
    }

    /// If the session's file told nothing, the conversation's total stands in, which errs high.
    pub(super) fn responses<'a>(&'a self, model: &'a str) -> impl Iterator<Item = (&'a str, &'a Tokens)> {
        let total = self.conversation_total.iter().filter(|_| self.responses.is_empty());
        self.responses
            .values()
            .map(|(model, tokens)| (model.as_str(), tokens))
            .chain(total.map(move |total| (model, total)))
    }

    pub(super) fn outcome(&self, Finished { exit, stderr }: &Finished) -> Outcome {
        let failure = match (&self.failure, exit) {
            (Some(said), _) => Some(classify(said)),
            _ if self.conversation_total.is_some() => None,
            (None, Exit::Ended) => Some(Failure::Cancelled),
            _ if stderr.contains("no rollout found") => Some(Failure::ConversationLost),
            _ => Some(Failure::Crashed { detail: text::one_line(&format!("it {exit}: {stderr}"), 400) }),
        };
        let refused = stderr.lines().filter(|line| line.contains("policy forbids"));
        let has_no_words = failure.as_ref().is_some_and(Failure::has_no_words);
        Outcome {
            notices: self.failure.iter().filter(|_| has_no_words).map(|said| format!("Codex said: {said}")).collect(),
            reply: serde_json::from_str(&self.last_message).ok().filter(|_| failure.is_none()),
            denials: refused
                .filter_map(|line| Some(line.split_once('`')?.1.split_once("` rejected")?.0.into()))
                .collect(),
            failure,
            ..Outcome::default()
        }
    }
}

/// Codex counts cached tokens within the input.
fn tokens(usage: &Value) -> Tokens {
    let count = |kind: &str| usage[kind].as_u64().unwrap_or_default();
    let (cache_read, cache_write) = (count("cached_input_tokens"), count("cache_write_input_tokens"));
    let input = count("input_tokens").saturating_sub(cache_read).saturating_sub(cache_write);
    Tokens { input, output: count("output_tokens"), cache_read, cache_write, cache_write_1h: 0 }
}

/// The API has the same counts, with the cached ones a level down.
pub(super) fn tokens_in_response(usage: &Value) -> Tokens {
    let (mut flat, details) = (usage.clone(), &usage["input_tokens_details"]);
    flat["cached_input_tokens"] = details["cached_tokens"].clone();
    flat["cache_write_input_tokens"] = details["cache_write_tokens"].clone();
    tokens(&flat)
}

/// Codex gives only a sentence.
fn classify(said: &str) -> Failure {
    let (detail, lower) = (text::one_line(said, 400), said.to_lowercase());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let fatal = |remedy: &str| Failure::Fatal { problem: format!("Codex says: {detail}"), remedy: remedy.into() };
    if says(&["context window", "context_length_exceeded"]) {
        Failure::ContextOverflow
    } else if says(&["usage limit", "status: 429", "status 429"]) {
        Failure::UsageLimit { resets_at: reset_in(said) }
    } else if says(&["status 401", "status 403", "sign in again", "log in again"]) {
        fatal("Run `codex login`, or check the API key.")
    } else if says(&["quota exceeded", "status 402"]) {
        fatal("Add credit to the account.")
    } else if says(&["status 404"]) {
        fatal("Check the model's name, its effort, and that the account may use it.")
    } else if says(&["invalid prompt", "flagged", "content filter", "content_filter"]) {
        Failure::Filtered { detail }
    } else if says(&["status 400", "status 413", "status 422", "invalid_request_error"]) {
        Failure::Rejected { detail }
    } else {
        Failure::Unreachable { detail }
    }
}

/// From "try again at Jan 3rd, 2027 6:13 PM.", which is in local time, has no date for today, and drops the seconds.
fn reset_in(said: &str) -> Option<Timestamp> {
    let when = said.rsplit_once("again at ")?.1.trim_end_matches('.');
    let now = jiff::ZonedDateTime::now();
    let dated = match when.split_once(',') {
        Some((day, rest)) => format!("{}{rest}", day.trim_end_matches(char::is_alphabetic)),
        None => format!("{} {when}", now.strftime("%b %d %Y")),
    };
    let local = jiff::civil::DateTime::strptime("%b %d %Y %I:%M %p", dated).ok()?;
    Some(Timestamp::of(&local.to_zoned_datetime(now.time_zone().clone()).ok()?) + Duration::from_secs(60))
}
