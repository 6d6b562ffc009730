//! A recipe as the agents that play each role.

use takeover_core::claude::{Effort, Mode, Payer, Route, Routing, Seat};
use takeover_core::{Cast, ClaudeCode, Codex, CommandWorker, Error, Host, Result, Role};

use super::Recipe;

const CODEX: &str = "codex";

impl Recipe {
    pub(crate) fn cast(&self) -> Result<Cast> {
        let routing = self.routing();
        let is_foreign = |seat: &&Seat| routing.get(**seat).is_some_and(|route| route.agent.is_some());
        if let Some(seat) = Seat::ALL.iter().filter(|seat| seat.is_subagent()).find(is_foreign) {
            let problem = format!("the {seat} role is one of Claude Code's subagents, so no other agent can play it");
            return Err(Error::usage(problem, "Name an agent for the orchestrator or verify role."));
        }
        let mut cast = Cast::new(self.claude());
        let mut others: Vec<_> =
            [Seat::Orchestrator, Seat::Verify].iter().filter_map(|seat| routing.get(*seat)).collect();
        others.dedup();
        for route in others {
            let roles = Role::ALL.iter().copied().filter(|role| routing.get(Seat::of(*role)) == Some(route));
            cast = self.with_agent(cast, roles, route)?;
        }
        Ok(cast)
    }

    fn with_agent(&self, cast: Cast, roles: impl Iterator<Item = Role>, route: &Route) -> Result<Cast> {
        let effort =
            route.effort.map(|effort| if effort == Effort::Ultracode { Effort::Xhigh } else { effort }.to_string());
        let named =
            |name: &str| self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, agent)| agent);
        let is_agent = |name: &str| name.eq_ignore_ascii_case(CODEX) || named(name).is_some();
        match route.agent.as_deref().map(|name| (name, named(name))) {
            None if is_agent(&route.model) => Err(Error::usage(
                format!("`{route}` names an agent, but no model"),
                format!("Write {}/MODEL.", route.model),
            )),
            None => Ok(cast),
            Some((_, Some(agent))) => {
                let mut command = CommandWorker::new(&agent.command);
                (command.reports, command.pass_env) = (agent.reports, agent.pass_env.clone());
                (command.model, command.effort, command.prices) =
                    (Some(route.model.clone()), effort, self.prices.clone());
                Ok(cast.with(roles, command))
            }
            Some((CODEX, None)) => {
                let mut codex = Codex::new(&route.model);
                (codex.program, codex.effort, codex.prices) = (self.codex.clone(), effort, self.prices.clone());
                Ok(cast.with(roles, codex))
            }
            Some((name, None)) => Err(Error::usage(
                format!("there is no agent `{name}`"),
                format!(
                    "Use codex/MODEL, define [agents.{name}] in takeover.toml, or write claude/{route} for a model of Claude Code's."
                ),
            )),
        }
    }

    /// Who would pay for Claude Code, if it has a part.
    pub(crate) async fn who_pays(&self, host: &Host) -> Result<Option<Payer>> {
        let routing = self.routing();
        let is_claudes = |seat: &Seat| routing.get(*seat).is_none_or(|route| route.agent.is_none());
        match [Seat::Orchestrator, Seat::Verify].iter().any(is_claudes) {
            true => self.claude().who_pays(host).await.map(Some),
            false => Ok(None),
        }
    }

    pub(crate) fn uses_codex(&self) -> bool {
        let routing = self.routing();
        let mut agents = Seat::ALL.iter().filter_map(|seat| routing.get(*seat)?.agent.as_deref());
        agents.any(|agent| agent == CODEX && !self.agents.contains_key(CODEX))
    }

    fn claude(&self) -> ClaudeCode {
        let mut claude = ClaudeCode::default();
        claude.routing = self.routing();
        claude.program.clone_from(&self.claude);
        claude.fallback_model.clone_from(&self.fallback_model);
        claude.permissions = self.permissions.clone();
        claude.mcp_servers.clone_from(&self.mcp_servers);
        claude.skills.clone_from(&self.skills);
        claude.prices = self.prices.clone();
        claude.payer = self.pay;
        claude.allow_overage = self.allow_overage.unwrap_or_default();
        claude
    }

    /// The mode, then each role, then `--model` and `--effort`, which each change only their half of a route.
    /// The modes are Claude Code's, so under another orchestrator nothing is preset, and it also verifies unless one is named.
    pub fn routing(&self) -> Routing {
        let named = self.roles.iter().rev().find(|(seat, _)| *seat == Seat::Orchestrator).map(|(_, route)| route);
        let is_foreign = self.model.as_ref().or(named).is_some_and(|route| route.agent.is_some());
        let mut routing = Routing::from(if is_foreign { Mode::Custom } else { self.mode.unwrap_or(Mode::Lab) });
        self.roles.iter().for_each(|(seat, route)| routing.set(*seat, route.clone()));
        let preset = routing.get(Seat::Orchestrator).cloned();
        let model = self.model.clone().or(preset.clone()).or_else(|| self.effort.and_then(|_| "default".parse().ok()));
        if let Some(mut route) = model {
            route.effort = self.effort.or(route.effort).or(preset.and_then(|preset| preset.effort));
            if is_foreign && routing.get(Seat::Verify).is_none() {
                routing.set(Seat::Verify, route.clone());
            }
            routing.set(Seat::Orchestrator, route);
        }
        routing
    }
}
