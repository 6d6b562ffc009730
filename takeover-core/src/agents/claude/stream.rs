//! Reads `--output-format stream-json`. Unknown lines and fields are ignored.
//!
//! Neither exit 0 nor `"subtype": "success"` means success, and one process can print several results.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::Value;

use super::usage::Tally;
use crate::base::{Exit, Timestamp, Usd, text};
use crate::model::Failure;
use crate::runtime::{Finished, Outcome};

/// Claude Code is told to retry without end, because only then does it say when a limit lifts. Past these, the wait
/// is the engine's, where it is on the record and can be stopped.
const MOST_RETRIES: u64 = 10;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Stream {
    pub(super) tally: Tally,
    allow_overage: bool,
    /// Why the program should be interrupted.
    alarm: Option<Failure>,
    last_result: Option<Value>,
    /// No work has been heard of since that.
    is_quiet: bool,
    /// Subagents or workflows are at work, which lead to another result. A shell in the background may never end.
    has_helpers: bool,
    reply: Option<Value>,
    /// The sum of what each result says is new.
    since_last: Option<f64>,
    /// The highest running total. Only where there is nothing else does it cover just this process.
    total: Option<f64>,
    /// The class of the latest API error.
    error: String,
    limit_lifts: Option<Timestamp>,
    current_message: String,
    denials: Vec<String>,
    notices: BTreeSet<String>,
}

impl Stream {
    pub(super) fn new(allow_overage: bool) -> Self {
        Self { allow_overage, ..Self::default() }
    }

    /// Takes in a line, and returns what it shows the agent to be doing.
    pub(super) fn read(&mut self, line: &str) -> Option<String> {
        let line: Value = serde_json::from_str(line).ok()?;
        self.is_quiet &=
            !matches!(words(&line["type"]), "assistant" | "stream_event" | "user") && line["subtype"] != "init";
        match (words(&line["type"]), words(&line["subtype"])) {
            ("system", "background_tasks_changed") => {
                self.has_helpers = list(&line["tasks"]).any(|task| task["task_type"] != "local_bash");
            }
            ("assistant", _) => return self.assistant(&line),
            ("stream_event", _) => self.partial(&line["event"]),
            ("result", _) => self.result(line),
            ("rate_limit_event", _) => self.rate_limit(&line["rate_limit_info"]),
            ("system", "api_retry") => return Some(self.retry(&line)),
            ("system", "init") => {
                let failed = list(&line["mcp_servers"]).filter(|server| server["status"] == "failed");
                self.notices
                    .extend(failed.map(|server| format!("The MCP server {} failed to start.", words(&server["name"]))));
            }
            ("system", _) if line["fallback_model"].is_string() => {
                let (from, to) = (words(&line["original_model"]), words(&line["fallback_model"]));
                self.notices
                    .insert(format!("The model was switched from {from} to {to} ({}).", words(&line["trigger"])));
            }
            _ => {}
        }
        None
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_quiet && !self.has_helpers
    }

    pub(super) fn flow(&self) -> ControlFlow<()> {
        if self.alarm.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn assistant(&mut self, line: &Value) -> Option<String> {
        self.tally.message(&line["message"]);
        if line["parent_tool_use_id"].is_null() {
            self.error = words(&line["error"]).into();
        }
        let call = list(&line["message"]["content"]).find(|block| block["type"] == "tool_use")?;
        let (tool, input) = (words(&call["name"]), &call["input"]);
        if let ("Agent", Some(model)) = (tool, input["model"].as_str()) {
            self.notices
                .insert(format!("The orchestrator chose {model} for the subagent {}.", words(&input["subagent_type"])));
        }
        (tool != "StructuredOutput").then(|| describe(tool, input))
    }

    /// Whole messages carry only a placeholder for their output tokens; the true count comes here.
    fn partial(&mut self, event: &Value) {
        match words(&event["type"]) {
            "message_start" => {
                self.current_message = words(&event["message"]["id"]).into();
                self.tally.message(&event["message"]);
            }
            "message_delta" => self.tally.usage(&self.current_message, &event["usage"]),
            _ => {}
        }
    }

    fn result(&mut self, mut result: Value) {
        if let Some(models) = result["model_usage_since_last_result"].as_object() {
            *self.since_last.get_or_insert(0.0) +=
                models.values().filter_map(|usage| usage["costUSD"].as_f64()).sum::<f64>();
        }
        self.total = result["total_cost_usd"].as_f64().into_iter().chain(self.total).reduce(f64::max);
        let denials = list(&result["permission_denials"])
            .map(|denial| describe(words(&denial["tool_name"]), &denial["tool_input"]));
        self.denials.extend(denials);
        self.reply =
            result.get_mut("structured_output").map(Value::take).filter(|reply| !reply.is_null()).or(self.reply.take());
        (self.last_result, self.is_quiet) = (Some(result), true);
    }

    fn rate_limit(&mut self, info: &Value) {
        if info["isUsingOverage"] == true && !self.allow_overage {
            self.alarm.get_or_insert(Failure::Overage);
        } else if info["status"] == "rejected" {
            self.limit_lifts = info["resetsAt"].as_i64().and_then(Timestamp::from_unix);
        }
    }

    fn retry(&mut self, line: &Value) -> String {
        let (class, attempt) = (words(&line["error"]), line["attempt"].as_u64().unwrap_or_default());
        let delay = Duration::from_millis(line["retry_delay_ms"].as_f64().unwrap_or_default() as u64);
        let detail =
            line["error_status"].as_u64().map_or("no response".into(), |status| format!("HTTP {status}, {class}"));
        let is_exhausted = attempt > line["max_retries"].as_u64().unwrap_or(MOST_RETRIES).min(MOST_RETRIES);
        let lifts = line["usage_limit"]["resets_at"].as_i64().and_then(Timestamp::from_unix).or(self.limit_lifts);
        let alarm = match class {
            // The first refusal may only mean that a subscription's token is due for its refresh.
            "authentication_failed" if attempt >= 2 || is_exhausted => Some(fatal(class, &detail)),
            "rate_limit" if delay > LONGEST_RETRY_DELAY => {
                Some(Failure::UsageLimit { resets_at: lifts.or(Some(Timestamp::now() + delay)) })
            }
            "rate_limit" if is_exhausted => Some(Failure::UsageLimit { resets_at: lifts }),
            _ => (is_exhausted || delay > LONGEST_RETRY_DELAY).then(|| Failure::Unreachable { detail: detail.clone() }),
        };
        self.alarm = self.alarm.take().or(alarm);
        format!("retrying the API ({detail})")
    }

    /// What the program itself says that this process cost.
    pub(super) fn reported_cost(&self) -> Option<Usd> {
        self.since_last.or(self.total).and_then(Usd::from_f64)
    }

    /// Everything but spend and conversation. `routed` are the models that were meant to be used.
    pub(super) fn outcome(&mut self, finished: &Finished, routed: &Option<Vec<String>>) -> Outcome {
        let is_routed = |model: &&String| {
            routed.as_ref().is_none_or(|routed| routed.iter().any(|id| id.starts_with(*model) || model.starts_with(id)))
        };
        let strays: BTreeSet<_> = self.tally.models().filter(|model| !is_routed(model)).collect();
        let strays = strays.into_iter().map(|model| format!("{model} was used, which is not in the routing."));
        let failure = self.failure(finished);
        let has_no_words = failure.as_ref().is_some_and(Failure::has_no_words);
        let said = self.last_result.iter().map(said_in).filter(|said| has_no_words && !said.trim().is_empty());
        let said = said.map(|said| format!("Claude Code said: {said}"));
        Outcome {
            failure,
            notices: said.chain(self.notices.iter().cloned()).chain(strays).collect(),
            reply: self.reply.take(),
            denials: std::mem::take(&mut self.denials),
            ..Outcome::default()
        }
    }

    fn failure(&self, Finished { exit, stderr }: &Finished) -> Option<Failure> {
        let result = match (&self.alarm, exit, &self.last_result) {
            (Some(alarm), ..) => return Some(alarm.clone()),
            (_, Exit::Ended, _) => return Some(Failure::Cancelled),
            (_, Exit::Code(0 | 1), Some(result)) => result,
            (_, Exit::Code(1 | 126 | 127), None) if self.tally.is_empty() => return Some(fatal("start", stderr)),
            _ => return Some(Failure::Crashed { detail: text::one_line(&format!("it {exit}. {stderr}"), 400) }),
        };
        let (said, status) = (said_in(result), result["api_error_status"].as_u64());
        let detail = text::one_line(&said, 400);
        match (words(&result["terminal_reason"]), words(&result["subtype"]), self.error.as_str()) {
            (_, "error_max_budget_usd", _) => Some(Failure::OutOfBudget),
            _ if result["is_error"] != true => None,
            (_, "error_max_structured_output_retries" | "error_max_turns", _) | (_, _, "max_output_tokens") => None,
            ("prompt_too_long", ..) => Some(Failure::ContextOverflow),
            _ if said.contains("Prompt is too long") => Some(Failure::ContextOverflow),
            _ if said.contains("No conversation found") => Some(Failure::ConversationLost),
            _ if result["stop_reason"] == "refusal" => Some(Failure::Refused { detail }),
            _ if said.to_lowercase().contains("content filter") => Some(Failure::Filtered { detail }),
            (_, _, "rate_limit") => Some(Failure::UsageLimit { resets_at: self.limit_lifts }),
            (_, _, "server_error" | "overloaded") => Some(Failure::Unreachable { detail }),
            (_, _, class @ ("authentication_failed" | "billing_error" | "model_not_found")) => {
                Some(fatal(class, &detail))
            }
            (reason, _, class)
                if matches!(status, Some(400 | 413 | 422))
                    || (status.is_none() && (class == "invalid_request" || reason == "image_error")) =>
            {
                Some(Failure::Rejected { detail })
            }
            _ if matches!(status, Some(400..500)) => Some(fatal("", &detail)),
            ("api_error", ..) => Some(Failure::Unreachable { detail }),
            _ => Some(Failure::Crashed { detail }),
        }
    }
}

fn said_in(result: &Value) -> String {
    [words(&result["result"])].into_iter().chain(list(&result["errors"]).map(words)).collect::<Vec<_>>().join(" ")
}

fn fatal(class: &str, detail: &str) -> Failure {
    let (problem, remedy) = match class {
        "authentication_failed" => {
            ("the login was refused", "Run `claude auth login`, or correct your key or apiKeyHelper, then resume.")
        }
        "billing_error" => ("the account has no credit", "Add credit, then resume."),
        "model_not_found" => ("the model is not available to this account", "Resume with another model."),

        "start" => ("Claude Code did not start", "Check that `claude -p` runs by hand, then resume."),
        _ => ("the API rejected the request", "Put right what it reports, then resume."),
    };
    Failure::Fatal { problem: format!("{problem}: {}", text::one_line(detail, 400)), remedy: remedy.into() }
}

fn describe(tool: &str, input: &Value) -> String {
    let subject = ["command", "file_path", "pattern", "url", "query", "description"]
        .iter()
        .find_map(|field| input[field].as_str());
    subject.map_or_else(|| tool.into(), |subject| format!("{tool}: {}", text::clipped(subject, 300)))
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads what Claude Code 2.1.358 really printed.
    fn replay(capture: &str, exit: Exit) -> (Stream, Outcome) {
        let mut stream = Stream::new(false);
        let path = format!("{}/tests/captures/{capture}.jsonl", env!("CARGO_MANIFEST_DIR"));
        std::fs::read_to_string(path).unwrap().lines().for_each(|line| drop(stream.read(line)));
        let outcome = stream.outcome(&Finished { exit, stderr: String::new() }, &None);
        (stream, outcome)
    }

    #[test]
    fn a_resumed_invocation_costs_its_own_share_of_the_total() {
        let (stream, outcome) = replay("resume-cumulative-cost", Exit::Code(0));
        assert_eq!(stream.total.and_then(Usd::from_f64), Some(Usd::from_micros(9000)));
        assert_eq!(stream.reported_cost(), Some(Usd::from_micros(3000)));
        assert_eq!((outcome.reply, outcome.failure), (None, None));
    }

    #[test]
    fn several_results_are_summed_once() {
        let (stream, _) = replay("background-subagent-two-results", Exit::Code(0));
        assert_eq!(stream.reported_cost(), stream.total.and_then(Usd::from_f64));
    }

    #[test]
    fn a_result_is_not_the_last_word_while_a_subagent_is_at_work() {
        let mut stream = Stream::new(false);
        let mut after = |line: &str| (stream.read(line), stream.is_finished()).1;
        let tasks = |kind| {
            format!(r#"{{"type":"system","subtype":"background_tasks_changed","tasks":[{{"task_type":"{kind}"}}]}}"#)
        };
        let lines = [&tasks("local_agent"), r#"{"type":"result"}"#, &tasks("local_bash"), r#"{"type":"assistant"}"#];
        assert_eq!(lines.map(&mut after), [false, false, true, false]);
    }

    #[test]
    fn only_the_accepted_structured_output_is_the_reply() {
        let (_, outcome) = replay("structured-output", Exit::Code(0));
        assert_eq!(outcome.reply.unwrap()["summary"], "Added hello.txt");
    }

    #[test]
    fn failures_that_call_themselves_success_are_classified() {
        assert!(matches!(
            replay("rate-limit-429", Exit::Code(1)).1.failure,
            Some(Failure::UsageLimit { resets_at: None })
        ));
        let failure = replay("auth-failure-401", Exit::Code(1)).1.failure;
        assert!(matches!(failure, Some(Failure::Fatal { remedy, .. }) if remedy.contains("auth login")));
        assert_eq!(replay("budget-trip", Exit::Code(1)).1.failure, Some(Failure::OutOfBudget));
    }

    #[test]
    fn an_interrupt_that_we_did_not_send_is_no_success() {
        let (stream, outcome) = replay("sigint-partial-messages", Exit::Code(0));
        assert!(matches!(outcome.failure, Some(Failure::Crashed { .. })));
        assert_eq!(Some(stream.tally.price(&Default::default()).usd), stream.reported_cost());
    }

    #[test]
    fn a_long_retry_is_handed_to_the_engine_with_its_reset() {
        let (stream, outcome) = replay("usage-window-watchdog-no-result", Exit::Ended);
        assert!(stream.flow().is_break());
        assert_eq!(outcome.failure, Some(Failure::UsageLimit { resets_at: Timestamp::from_unix(1_798_219_935) }));
    }

    #[test]
    fn denials_are_named() {
        let (_, outcome) = replay("denial", Exit::Code(0));
        assert!(outcome.denials.iter().any(|denial| denial.starts_with("Bash: git push")), "{:?}", outcome.denials);
    }
}
