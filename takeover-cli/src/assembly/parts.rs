//! Options as the engine's worker, verifiers and authority.

use std::path::Path;

use takeover_core::claude::{Mode, Routing, Seat};
use takeover_core::{Builder, ClaudeCode, Engine, Error, Operator, Profile, Result, Rules};
use takeover_gates::{Gates, Holdout, Protected, Ratchet, Review, When};

use crate::config::{Options, ReviewMode};

/// A builder with no verifiers.
pub fn bare_builder(folder: &Path, options: &Options) -> Builder {
    let authority = Rules::before(Operator).also_park(&options.park);
    Engine::builder(folder, worker(options)).host(super::host()).authority(authority)
}

/// The engine of a run.
pub fn builder(folder: &Path, options: &Options) -> Result<Builder> {
    // Permission rules deny these edits, but a script gets past rules, and nobody is watching.
    let watched = Protected::new([".github/workflows", ".claude/settings*.json", "takeover.toml"])?.excusable();
    let builder = verifiers(folder, options)?.keep_awake();
    Ok(if options.profile == Some(Profile::Open) { builder } else { builder.verifier(watched) })
}

/// A builder with the verifiers that any change goes before, whoever wrote it.
pub fn verifiers(folder: &Path, options: &Options) -> Result<Builder> {
    if options.gates.is_empty() {
        return Err(Error::usage(
            "there is no gate, and none was detected",
            "Give the command that tests the project: --gate \"make test\"",
        ));
    }
    let mut gates = Gates::new(&options.gates);
    if options.ratchet.unwrap_or(!options.allow_red.is_empty()) {
        let mut ratchet = Ratchet::default();
        ratchet.only.clone_from(&options.allow_red);
        gates = gates.ratchet(ratchet);
    }
    let mut builder = bare_builder(folder, options).verifier(gates.integrity()).verifier(gates);
    if !options.protect.is_empty() {
        builder = builder.verifier(Protected::new(&options.protect)?);
    }
    if !options.holdouts.is_empty() {
        builder = builder.verifier(Holdout::new(&options.holdouts));
    }
    Ok(review(options).map(Review::new).into_iter().fold(builder, Builder::verifier))
}

/// `each` means each item of a plan, and each cycle of a goal.
pub fn review(options: &Options) -> Option<When> {
    match (options.review, options.plan.is_some()) {
        (Some(ReviewMode::Off), _) => None,
        (Some(ReviewMode::Each), false) => Some(When::EveryChange),
        (Some(ReviewMode::Final), true) => Some(When::LastClaim),
        _ => Some(When::EveryClaim),
    }
}

pub fn worker(options: &Options) -> ClaudeCode {
    let mut claude = ClaudeCode::default();
    claude.routing = routing(options);
    claude.program.clone_from(&options.claude);
    claude.fallback_model.clone_from(&options.fallback_model);
    claude.permissions = options.permissions.clone();
    claude.mcp_servers.clone_from(&options.mcp_servers);
    claude.prices = options.prices.clone();
    claude.payer = options.pay;
    claude.allow_overage = options.allow_overage.unwrap_or_default();
    claude
}

/// The mode, then each role, then `--model` and `--effort`, which each change only their half of a route.
pub fn routing(options: &Options) -> Routing {
    let mut routing = Routing::from(options.mode.unwrap_or(Mode::Lab));
    options.roles.iter().for_each(|(seat, route)| routing.set(*seat, route.clone()));
    let preset = routing.get(Seat::Orchestrator).cloned();
    let model =
        options.model.clone().or(preset.clone()).or_else(|| options.effort.and_then(|_| "default".parse().ok()));
    if let Some(mut route) = model {
        route.effort = options.effort.or(route.effort).or(preset.and_then(|preset| preset.effort));
        routing.set(Seat::Orchestrator, route);
    }
    routing
}
