//! What the installed Claude Code can do, found by asking it. No model is called.

use std::path::PathBuf;

use serde_json::Value;

use super::login::{Login, is_claudes, is_inherited};
use super::routing::{RouteInForce, RoutingInForce, route_arguments};
use super::{ClaudeCode, Effort, Route, Seat};
use crate::agents::programs::{ask, locate};
use crate::base::{At, Error, Result, files, text};
use crate::system::{Env, Host};

const REQUIRED_FLAGS: [&str; 5] =
    ["--json-schema", "--max-budget-usd", "--setting-sources", "--strict-mcp-config", "--tools"];
const FIRST_WITH_ULTRACODE: [u32; 3] = [2, 1, 203];
const GET_SETTINGS: &str =
    concat!(r#"{"type":"control_request","request_id":"1","request":{"subtype":"get_settings"}}"#, "\n");

pub(super) struct Installation {
    pub(super) program: PathBuf,
    pub(super) version: String,
    pub(super) login: Login,
    pub(super) routing: RoutingInForce,
}

impl std::fmt::Debug for Installation {
    /// The rest holds secrets.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Installation").field("version", &self.version).finish_non_exhaustive()
    }
}

impl ClaudeCode {
    pub(super) fn locate(&self, host: &Host) -> Result<PathBuf> {
        locate(self.program.as_deref(), "claude", "Install Claude Code: npm install -g @anthropic-ai/claude-code", host)
    }
}

impl Installation {
    pub(super) async fn probe(claude: &ClaudeCode, settings: &Value, host: &Host) -> Result<Self> {
        let (program, config) = (claude.locate(host)?, tempfile::tempdir().at(std::env::temp_dir())?);
        let mut env = host.env.clone();
        env.retain(|name, _| !is_claudes(name) || is_inherited(name));
        env.insert("CLAUDE_CONFIG_DIR".into(), config.path().into());
        let ((version, _), (help, _), login) = tokio::try_join!(
            ask(&program, &["--version"], env.clone(), ""),
            ask(&program, &["--help"], env.clone(), ""),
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
        let mut asked = tokio::task::JoinSet::new();
        for seat in Seat::ALL.iter().copied().filter(|seat| !seat.is_subagent() || help.contains("--agents")) {
            let wanted = claude.routing.get(seat).filter(|route| route.agent.is_none()).cloned();
            let offered = wanted.clone().map(|route| Route {
                effort: route.effort.and_then(|effort| step_down(effort, seat, &version, &help)),
                ..route
            });
            // The orchestrator is always tried, since that also tries the settings.
            if wanted.is_some() || seat == Seat::Orchestrator {
                let probe = probe.clone();
                asked.spawn(async move {
                    Ok::<_, Error>((seat, probe.in_force(offered, wanted.and_then(|route| route.effort)).await?))
                });
            }
        }
        let routes = asked.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;

        let routes = routes.into_iter().filter_map(|(seat, route)| Some((seat, route?)));
        let routing = RoutingInForce(routes.chain(claude.routing.of_other_agents()).collect());
        Ok(Self { program: probe.program, version, login, routing })
    }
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

#[derive(Clone)]
struct Probe {
    program: PathBuf,
    env: Env,
    settings: String,
}

impl Probe {
    /// Has the program load our settings and a route, and say what it made of them.
    async fn in_force(self, route: Option<Route>, wanted: Option<Effort>) -> Result<Option<RouteInForce>> {
        let streams = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
        let isolated = ["--setting-sources", "", "--strict-mcp-config", "--settings", &self.settings];
        let routed = route_arguments(route.as_ref());
        let arguments: Vec<_> = streams.into_iter().chain(isolated).chain(routed.iter().map(String::as_str)).collect();
        let (stdout, stderr) = ask(&self.program, &arguments, self.env, GET_SETTINGS).await?;
        let reply = stdout
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find(|line| line["type"] == "control_response");
        let Some(reply) = reply else {
            let problem = format!("Claude Code does not start with our flags: {}", text::one_line(&stderr, 400));
            return Err(Error::usage(problem, "Update it with `claude update`, and check the models that you named."));
        };
        // A version that does not know the question answers with an error, and is taken at its word.
        let reply = &reply["response"]["response"];
        if reply.is_object() && !reply["effective"]["permissions"]["allow"].is_array() {
            let problem = format!("Claude Code drops the settings that hold its permission rules: {}", reply["errors"]);
            return Err(Error::usage(problem, "Correct the rules that you added."));
        }
        if reply["effective"]["allowManagedPermissionRulesOnly"] == true {
            return Err(Error::usage(
                "a managed policy has Claude Code ignore every permission rule but its own, so a run's rules would not hold",
                "Ask whoever manages this machine about `allowManagedPermissionRulesOnly`, or use another agent.",
            ));
        }
        let applied = &reply["applied"];
        Ok(route.map(|route| {
            let effort = match (route.effort, applied.get("effort")) {
                (Some(Effort::Ultracode), _) if applied["ultracode"] == true => Some(Effort::Ultracode),
                (Some(_), Some(effort)) => serde_json::from_value(effort.clone()).ok(),
                (effort, _) => effort.map(|effort| if effort == Effort::Ultracode { Effort::Xhigh } else { effort }),
            };
            RouteInForce { route: Route { effort, ..route }, wanted, id: applied["model"].as_str().map(String::from) }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
