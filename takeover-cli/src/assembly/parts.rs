//! Options as the engine's verifiers and authority.

use std::path::Path;

use takeover_core::{Builder, Engine, Error, Operator, Profile, Result, Rules};
use takeover_gates::{Gates, Holdout, Protected, Ratchet, Review, When};

use crate::config::{Options, ReviewMode};

/// A builder with no verifiers.
pub fn bare_builder(folder: &Path, options: &Options) -> Result<Builder> {
    let authority = Rules::before(Operator).also_park(&options.park);
    Ok(Engine::builder(folder, super::agents::cast(options)?).host(super::host()).authority(authority))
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
    let mut builder = bare_builder(folder, options)?.verifier(gates.integrity()).verifier(gates);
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
