//! A Messages API and a Responses API on loopback, which play scripts, one for each kind of reply that is asked for.

use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// The worker's main thread.
pub const WORKER: &str = "WorkerReport";
/// The Operator.
pub const OPERATOR: &str = "OperatorRuling";
/// The red cell.
pub const RED_CELL: &str = "RedCellReport";
/// The judge.
pub const JUDGE: &str = "JudgeRuling";
/// Whoever is asked for no schema: subagents and workflow agents.
pub const SUBAGENT: &str = "";

/// What one output token costs on `sonnet`, in millionths of a dollar.
const SONNET_MICROS_PER_TOKEN: f64 = 10.0;

/// One response.
#[derive(Clone)]
pub struct Step {
    kind: Kind,
    usage: Value,
    headers: Vec<(String, String)>,
}

#[derive(Clone)]
enum Kind {
    Tool(String, Value),
    Text(String, &'static str),
    Error(u16, String),
    Hang,
}

impl Step {
    fn of(kind: Kind) -> Self {
        Self { kind, usage: json!({ "input_tokens": 0, "output_tokens": 100 }), headers: Vec::new() }
    }

    /// Costs this much when the model is `sonnet`.
    #[must_use]
    pub fn costing(self, usd: f64) -> Self {
        self.using(json!({ "input_tokens": 0, "output_tokens": (usd * 1e6 / SONNET_MICROS_PER_TOKEN).round() as u64 }))
    }

    /// Reports exactly this usage.
    #[must_use]
    pub fn using(self, usage: Value) -> Self {
        Self { usage, ..self }
    }

    /// Adds a response header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

/// Calls a tool.
pub fn tool(name: &str, input: Value) -> Step {
    Step::of(Kind::Tool(name.into(), input))
}

/// Runs a shell command.
pub fn bash(command: &str) -> Step {
    tool("Bash", json!({ "command": command }))
}

/// Gives a structured reply.
pub fn reply(fields: Value) -> Step {
    tool("StructuredOutput", fields)
}

/// Reports that the task is done.
pub fn done() -> Step {
    reply(json!({ "status": "done", "summary": "All finished." }))
}

/// Reports that there is more to do.
pub fn going_on() -> Step {
    reply(json!({ "status": "continue", "summary": "Under way." }))
}

/// Approves, and finds each of up to nine criteria met.
pub fn approval() -> Step {
    let criteria: Vec<_> = (1..10).map(|number| json!({ "number": number, "met": true })).collect();
    reply(json!({ "verdict": "approve", "ruling": "It does what was asked.", "criteria": criteria }))
}

/// Says something, and ends the turn.
pub fn text(words: &str) -> Step {
    Step::of(Kind::Text(words.into(), "end_turn"))
}

/// Refuses on grounds of policy.
pub fn refusal() -> Step {
    Step::of(Kind::Text("No.".into(), "refusal"))
}

/// Fails with an HTTP status and a message, or the whole error as JSON.
pub fn http_error(status: u16, message: &str) -> Step {
    Step::of(Kind::Error(status, message.into()))
}

/// Never answers.
pub fn hang() -> Step {
    Step::of(Kind::Hang)
}

/// A request that was received.
#[derive(Clone)]
pub struct Request {
    /// The title of the schema that it asks for.
    pub role: String,
    /// Its body.
    pub body: Value,
    /// The key or token that it came with.
    pub credential: String,
}

impl Request {
    /// Everything that the model was shown.
    pub fn text(&self) -> String {
        format!("{}{}", self.body["system"], self.body.get("messages").unwrap_or(&self.body["input"]))
    }

    /// The model and the effort, as `model:effort`.
    pub fn route(&self) -> String {
        format!(
            "{}:{}",
            self.body["model"].as_str().unwrap(),
            self.body.get("output_config").unwrap_or(&self.body["reasoning"])["effort"].as_str().unwrap_or("none")
        )
    }

    /// The tools that were offered.
    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str()).collect()
    }
}

#[derive(Default)]
struct Stage {
    scripts: HashMap<String, VecDeque<Step>>,
    reflexes: HashMap<String, fn(&Value) -> Step>,
    requests: Vec<Request>,
    unanswered: Vec<tiny_http::Request>,
}

/// The server. A finished script repeats its last step. By default, reviewers approve and the Operator parks.
pub struct Model {
    /// Its base URL.
    pub url: String,
    stage: Arc<Mutex<Stage>>,
    server: Arc<Server>,
}

impl Model {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model =
            Self { url: format!("http://{}", server.server_addr()), stage: Arc::default(), server: server.clone() };
        model.script(RED_CELL, [reply(json!({ "verdict": "pass" }))]);
        model.script(JUDGE, [approval()]);
        model.script(OPERATOR, [reply(json!({ "ruling": "park", "reason": "Not mine to say." }))]);
        let stage = model.stage.clone();
        std::thread::spawn(move || server.incoming_requests().for_each(|request| answer(request, &stage)));
        model
    }

    /// Sets the steps for a role.
    pub fn script(&self, role: &str, steps: impl IntoIterator<Item = Step>) {
        self.stage.lock().unwrap().scripts.insert(role.into(), steps.into_iter().collect());
    }

    /// Answers `role` from each request's body alone, so that it does not matter which conversations were cut short.
    pub fn react(&self, role: &str, reflex: fn(&Value) -> Step) {
        self.stage.lock().unwrap().reflexes.insert(role.into(), reflex);
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.stage.lock().unwrap().requests.clone()
    }

    /// The requests of one role.
    pub fn asked(&self, role: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.role == role).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut incoming: tiny_http::Request, stage: &Mutex<Stage>) {
    let mut body = Vec::new();
    Read::read_to_end(incoming.as_reader(), &mut body).ok();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    if incoming.url().starts_with("/api/") {
        return drop(incoming.respond(Response::empty(404)));
    }
    let is_openai = incoming.url().ends_with("/responses");
    if !(is_openai || body["messages"].is_array()) || incoming.url().contains("count_tokens") {
        return drop(incoming.respond(Response::from_string(r#"{"input_tokens": 1}"#)));
    }
    let structured = body["tools"].as_array().into_iter().flatten().find(|tool| tool["name"] == "StructuredOutput");
    let schema = structured.map_or(&body["text"]["format"]["schema"], |tool| &tool["input_schema"]);
    let role = schema["title"].as_str().unwrap_or(SUBAGENT).to_owned();
    let credential =
        incoming.headers().iter().find(|header| header.field.equiv("x-api-key") || header.field.equiv("authorization"));
    let credential = credential.map(|header| header.value.to_string()).unwrap_or_default();

    let mut stage = stage.lock().unwrap();
    let script = stage.scripts.entry(role.clone()).or_default();
    let step =
        if script.len() > 1 { script.pop_front() } else { script.front().cloned() }.unwrap_or_else(|| text("Noted."));
    let step = stage.reflexes.get(&role).map_or(step, |reflex| reflex(&body));
    let (id, model) = (stage.requests.len(), body["model"].clone());
    stage.requests.push(Request { role, body, credential });
    let (status, kind, text) = match &step.kind {
        Kind::Hang => return stage.unanswered.push(incoming),
        Kind::Error(status, message) => (*status, "application/json", error_body(*status, message)),
        kind if is_openai => (200, "text/event-stream", openai_events(id, kind, &step.usage)),
        Kind::Tool(name, input) => {
            let block = json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
            let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
            (200, "text/event-stream", events(id, &model, &step.usage, [block, delta], "tool_use"))
        }
        Kind::Text(words, stop) => {
            let content = [json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": words })];
            (200, "text/event-stream", events(id, &model, &step.usage, content, stop))
        }
    };
    let headers =
        step.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain([("content-type", kind)]);
    let response = Response::from_data(text).with_status_code(status);
    incoming
        .respond(
            headers.fold(response, |response, (name, value)| {
                response.with_header(Header::from_bytes(name, value).unwrap())
            }),
        )
        .ok();
}

fn error_body(status: u16, message: &str) -> String {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "invalid_request_error",
    };
    let error = serde_json::from_str(message).unwrap_or(json!({ "type": kind, "message": message }));
    json!({ "type": "error", "error": error }).to_string()
}

/// As in the real API, a message opens with a placeholder for its output tokens, and the true count comes last.
fn events(id: usize, model: &Value, usage: &Value, [block, delta]: [Value; 2], stop: &str) -> String {
    let mut opening = usage.clone();
    opening["output_tokens"] = 1.into();
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": opening });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": usage["output_tokens"] } }),
        json!({ "type": "message_stop" }),
    ];
    server_sent(&events)
}

/// To Codex, a structured reply is a message that holds JSON.
fn openai_events(id: usize, kind: &Kind, usage: &Value) -> String {
    let message = |text: &str| json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
    let item = match kind {
        Kind::Tool(name, input) if name == "StructuredOutput" => message(&input.to_string()),
        Kind::Tool(_, input) => {
            let arguments = json!({ "cmd": input["command"], "yield_time_ms": 30_000 }).to_string();
            json!({ "type": "function_call", "call_id": format!("call_{id}"), "name": "exec_command", "arguments": arguments })
        }
        Kind::Text(words, _) => message(words),
        Kind::Error(..) | Kind::Hang => unreachable!("these are the same for every API"),
    };
    let (id, mut usage) = (format!("resp_{id}"), usage.clone());
    usage["total_tokens"] = (usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap()).into();
    server_sent(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}

fn server_sent(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}
