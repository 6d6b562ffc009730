//! What the installed Claude Code can do, found by asking it. No model is called.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lazy_regex::regex_is_match;
use serde_json::{Map, Value, json};

use super::login::{Login, STATE_FILE, is_claudes, is_inherited};
use super::routing::{RouteInForce, RoutingInForce, route_arguments};
use super::{ClaudeCode, Effort, Route, Seat};
use crate::agents::programs::{ask, is_batch_file, locate, talk_to};
use crate::base::{At, Error, Result, files, text};
use crate::system::{Env, Host, Input};

const REQUIRED_FLAGS: [&str; 5] =
    ["--json-schema", "--max-budget-usd", "--setting-sources", "--strict-mcp-config", "--tools"];
const FIRST_WITH_ULTRACODE: [u32; 3] = [2, 1, 203];

pub(super) struct Installation {
    pub(super) program: PathBuf,
    pub(super) version: String,
    pub(super) login: Login,
    pub(super) routing: RoutingInForce,
    /// What it noted of its first start, as JSON. Without that, each invocation would be a first start.
    pub(super) first_start: String,
}

impl std::fmt::Debug for Installation {
    /// The rest holds secrets.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Installation").field("version", &self.version).finish_non_exhaustive()
    }
}

impl ClaudeCode {
    pub(super) fn locate(&self, host: &Host) -> Result<PathBuf> {
        let remedy = "Install Claude Code: npm install -g @anthropic-ai/claude-code";
        let program = locate(self.program.as_deref(), "claude", remedy, host)?;
        if is_batch_file(&program) {
            let problem = format!("{} is a batch file, which would cut the agent's arguments short", program.display());
            return Err(Error::usage(
                problem,
                "Update Claude Code, or name its claude.exe as `claude` in takeover.toml.",
            ));
        }
        Ok(program)
    }
}

impl Installation {
    pub(super) async fn probe(claude: &ClaudeCode, settings: &Value, host: &Host) -> Result<Self> {
        let (program, config) = (claude.locate(host)?, tempfile::tempdir().at(std::env::temp_dir())?);
        let mut env = host.env.clone();
        env.retain(|name, _| !is_claudes(name) || is_inherited(name));
        env.insert("CLAUDE_CONFIG_DIR".into(), config.path().into());
        let ((version, _), (help, _), login) = tokio::try_join!(
            ask(&program, &["--version"], env.clone()),
            ask(&program, &["--help"], env.clone()),
            Login::find(&program, claude.payer, host),
        )?;
        let version = version.split_whitespace().next().unwrap_or("of no known version").to_owned();
        if let Some(flag) = REQUIRED_FLAGS.iter().find(|flag| !help.contains(**flag)) {
            return Err(Error::usage(
                format!("Claude Code {version} has no {flag}"),
                "Update it with `claude update`.",
            ));
        }
        env.extend(login.reserved(host).unfenced_env());

        // There may be more rules than fit in an argument.
        let file = config.path().join("given.json");
        files::replace(&file, settings.to_string())?;
        let probe = Probe { program, env, settings: file.to_string_lossy().into() };
        let seats = Seat::ALL.iter().copied().filter(|seat| !seat.is_subagent() || help.contains("--agents"));
        let offer = |seat| {
            let wanted = claude.routing.get(seat).filter(|route| route.agent.is_none())?;
            let effort = wanted.effort.and_then(|effort| step_down(effort, seat, &version, &help));
            Some((seat, RouteInForce { route: Route { effort, ..wanted.clone() }, wanted: wanted.effort, id: None }))
        };
        let routes = probe.in_force(seats.filter_map(offer).collect()).await?.into_iter();
        let routing = RoutingInForce(routes.chain(claude.routing.of_other_agents()).collect());
        let first_start = first_start(files::read_json(&config.path().join(STATE_FILE)).unwrap_or_default());
        Ok(Self { program: probe.program, version, login, routing, first_start })
    }
}

/// The rest of its state may be about the owner's account, or change what it does.
fn first_start(mut state: Map<String, Value>) -> String {
    state.retain(|key, _| regex_is_match!("^(firstStart|hasReset|migrationVersion|pluginUsage|machineID|userID)", key));
    Value::from(state).to_string()
}

/// The most effort, up to `wanted`, that this version of the program takes for a seat.
fn step_down(wanted: Effort, seat: Seat, version: &str, help: &str) -> Option<Effort> {
    let described = help.split_once("--effort")?.1.split("\n  -").next()?;
    let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let is_offered = |effort: &Effort| match effort {
        Effort::Ultracode => seat == Seat::Orchestrator && version.as_slice() >= FIRST_WITH_ULTRACODE.as_slice(),
        effort => text::words(described).contains(&effort.to_string()),
    };
    [wanted, Effort::Xhigh.min(wanted), Effort::High.min(wanted)].into_iter().find(is_offered)
}

struct Probe {
    program: PathBuf,
    env: Env,
    settings: String,
}

impl Probe {
    /// Has the program load our settings and then each route, and say what it made of them. Starting it is what takes
    /// time, so it is started once, as the orchestrator.
    async fn in_force(&self, mut routes: BTreeMap<Seat, RouteInForce>) -> Result<BTreeMap<Seat, RouteInForce>> {
        let streams = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
        let isolated = ["--setting-sources", "", "--strict-mcp-config", "--settings", &self.settings];
        let routed = route_arguments(routes.get(&Seat::Orchestrator).map(|it| &it.route));
        let arguments: Vec<_> = streams.into_iter().chain(isolated).chain(routed.iter().map(String::as_str)).collect();
        let mut requests = vec![ask_for_settings(Seat::Orchestrator)];
        for (seat, RouteInForce { route, .. }) in routes.iter().filter(|(seat, _)| **seat != Seat::Orchestrator) {
            let settings = json!({ "model": route.model, "effortLevel": route.effort, "ultracode": null });
            let switch = request(&switch_to(*seat), &json!({ "subtype": "apply_flag_settings", "settings": settings }));
            requests.extend([switch, ask_for_settings(*seat)]);
        }
        // Requests that arrive together are not answered in order.
        let input = Input::InTurns { requests: &requests, reply: r#""type":"control_response""# };
        let (stdout, stderr) = talk_to(&self.program, &arguments, self.env.clone(), input).await?;
        let lines: Vec<Value> = stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let reply = |id: &str| lines.iter().map(|line| &line["response"]).find(|reply| reply["request_id"] == id);
        let Some(first) = reply(&Seat::Orchestrator.to_string()) else {
            let problem = format!("Claude Code does not start with our flags: {}", text::one_line(&stderr, 400));
            return Err(Error::usage(problem, "Update it with `claude update`, and check the models that you named."));
        };
        check_that_our_rules_hold(&first["response"])?;
        for (seat, in_force) in &mut routes {
            // A version that does not know a request answers with an error, and is taken at its word.
            let has_switched = reply(&switch_to(*seat)).is_none_or(|reply| reply["subtype"] == "success");
            let settings = reply(&seat.to_string()).filter(|_| has_switched);
            take_as_applied(in_force, &settings.unwrap_or(&Value::Null)["response"]["applied"]);
        }
        Ok(routes)
    }
}

fn request(id: &str, request: &Value) -> String {
    format!("{}\n", json!({ "type": "control_request", "request_id": id, "request": request }))
}

fn ask_for_settings(seat: Seat) -> String {
    request(&seat.to_string(), &json!({ "subtype": "get_settings" }))
}

fn switch_to(seat: Seat) -> String {
    format!("to-{seat}")
}

fn check_that_our_rules_hold(settings: &Value) -> Result<()> {
    if settings.is_object() && !settings["effective"]["permissions"]["allow"].is_array() {
        let problem = format!("Claude Code drops the settings that hold its permission rules: {}", settings["errors"]);
        return Err(Error::usage(problem, "Correct the rules that you added."));
    }
    if settings["effective"]["allowManagedPermissionRulesOnly"] == true {
        return Err(Error::usage(
            "a managed policy has Claude Code ignore every permission rule but its own, so a run's rules would not hold",
            "Ask whoever manages this machine about `allowManagedPermissionRulesOnly`, or use another agent.",
        ));
    }
    Ok(())
}

fn take_as_applied(RouteInForce { route, id, .. }: &mut RouteInForce, applied: &Value) {
    route.effort = match (route.effort, applied.get("effort")) {
        (Some(Effort::Ultracode), _) if applied["ultracode"] == true => Some(Effort::Ultracode),
        (Some(_), Some(effort)) => serde_json::from_value(effort.clone()).ok(),
        (effort, _) => effort.map(|effort| if effort == Effort::Ultracode { Effort::Xhigh } else { effort }),
    };
    *id = applied["model"].as_str().map(String::from);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marks_of_a_first_start_reach_an_agent() {
        let state =
            json!({ "migrationVersion": 15, "oauthAccount": { "emailAddress": "a@b.c" }, "primaryApiKey": "k" });
        assert_eq!(first_start(serde_json::from_value(state).unwrap()), r#"{"migrationVersion":15}"#);
    }

    #[test]
    fn effort_steps_down_to_what_the_program_offers() {
        let step = |version, help| step_down(Effort::Ultracode, Seat::Orchestrator, version, help);
        let with_xhigh = "  --effort <level>  Effort level\n   (low, medium, high, xhigh, max)\n  --file";
        assert_eq!(step("2.1.203", with_xhigh), Some(Effort::Ultracode));
        assert_eq!(step("2.1.99", with_xhigh), Some(Effort::Xhigh));
        assert_eq!(step("2.1.70", "  --effort <level>  (low, medium, high)\n  --other xhigh"), Some(Effort::High));
        assert_eq!(step("2.0.70", "  --model <model>"), None);
        assert_eq!(step_down(Effort::Ultracode, Seat::Verify, "2.1.358", with_xhigh), Some(Effort::Xhigh));
    }
}
