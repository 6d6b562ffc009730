//! Options as the engine's verifiers and authority.

use std::path::Path;

use takeover_core::{Builder, Engine, Error, Operator, Profile, Result, Rules};
use takeover_gates::{Gates, Holdout, Protected, Ratchet, Review, When};

use crate::config::{Options, ReviewMode};
use crate::notify::Notifier;
use crate::render::secrets;

/// A builder with no verifiers.
pub fn bare_builder(folder: &Path, options: &Options) -> Result<Builder> {
    let mut project = takeover_core::Project::default();
    (project.env, project.copy) = (options.env.clone(), options.copy.clone());
    secrets::learn_of(&project, folder);
    let authority = Rules::before(Operator).also_park(&options.park);
    Ok(Engine::builder(folder, super::agents::cast(options)?).host(crate::machine::host()).authority(authority))
}

/// The engine of a run.
pub fn builder(folder: &Path, options: &Options) -> Result<Builder> {
    // Permission rules deny these edits, but a script gets past rules, and nobody is watching.
    let watched = Protected::new([".github/workflows", ".claude/settings*.json", "takeover.toml"])?.excusable();
    let builder = unattended(verifiers(folder, options)?, folder);
    Ok(if options.profile == Some(Profile::Open) { builder } else { builder.verifier(watched) })
}

/// A builder with the verifiers that any change goes before, whoever wrote it.
pub fn verifiers(folder: &Path, options: &Options) -> Result<Builder> {
    let gates = gates(options)?;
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

/// For work that was verified already, and has since been merged: only the commands can find anything new.
pub fn commands_only(folder: &Path, options: &Options) -> Result<Builder> {
    let builder = bare_builder(folder, options)?.verifier(gates(options)?);
    Ok(if options.holdouts.is_empty() { builder } else { builder.verifier(Holdout::new(&options.holdouts)) })
}

/// For work that nobody is watching.
pub fn unattended(builder: Builder, folder: &Path) -> Builder {
    builder.keep_awake().observer(Notifier::new(folder))
}

fn gates(options: &Options) -> Result<Gates> {
    if options.gates.is_empty() {
        return Err(Error::usage(
            "there is no gate, and none was detected",
            "Give the command that tests the project: --gate \"make test\"",
        ));
    }
    let gates = Gates::new(&options.gates).checks(options.checks()).detected(&options.detected_gates);
    let gates = if options.red_is_work == Some(true) { gates.red_is_work() } else { gates };
    let mut ratchet = Ratchet::default();
    ratchet.only.clone_from(&options.allow_red);
    Ok(if options.ratchet.unwrap_or(!options.allow_red.is_empty()) { gates.ratchet(ratchet) } else { gates })
}
