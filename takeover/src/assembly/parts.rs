//! A recipe as the engine's worker, verifiers and authority.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use takeover_core::claude::Payer;
use takeover_core::{Builder, Engine, Error, Landing, Operator, Profile, Project, Result, Rules, Settings, text};
use takeover_gates::{Gates, Holdout, NoGate, Protected, Ratchet, Review, When};

use super::Takeover;
use crate::notify::Notifier;
use crate::recipe::{OwnPart, Recipe, ReviewMode, Stored};

/// Permission rules deny edits to these, but a script gets past rules, and nobody is watching.
const WATCHED: [&str; 3] = [".github/workflows", ".claude/settings*.json", "takeover.toml"];

impl Takeover {
    /// The parts of a run of the project in `folder`.
    pub fn builder(&self, folder: &Path, recipe: &Recipe) -> Result<Builder> {
        let builder = self.unattended(self.builder_for_checks(folder, recipe)?, folder);
        let is_open = recipe.profile == Some(Profile::Open);
        Ok(if is_open { builder } else { builder.verifier(Protected::new(WATCHED)?.excusable()) })
    }

    /// The same, with only the verifiers that any change goes before, whoever wrote it.
    pub fn builder_for_checks(&self, folder: &Path, recipe: &Recipe) -> Result<Builder> {
        let builder = self.builder_without_verifiers(folder, recipe)?;
        let mut builder = match (recipe.waives_gates(), recipe.when_reviewed()) {
            (false, _) => builder.verifier(recipe.gates()?),
            (true, Some(_)) => builder.verifier(NoGate),
            (true, None) => {
                return Err(Error::usage(
                    "with no gate and no review, nothing would be verified",
                    "Give a gate, or turn the review on.",
                ));
            }
        };
        if !recipe.protect.is_empty() {
            builder = builder.verifier(Protected::new(&recipe.protect)?);
        }
        let builder = self.with_holdouts_and_own_verifiers(builder, recipe);
        Ok(recipe.when_reviewed().map(Review::new).into_iter().fold(builder, Builder::verifier))
    }

    /// The same, for an agent that only reads and proposes.
    pub fn builder_without_verifiers(&self, folder: &Path, recipe: &Recipe) -> Result<Builder> {
        let mut project = Project::default();
        (project.env, project.copy) = (recipe.env.clone(), recipe.copy.clone());
        self.host.secrets().add_project(&project, folder);
        let builder = match &self.worker {
            Some(worker) => Engine::builder(folder, worker.clone()),
            None => Engine::builder(folder, recipe.cast()?),
        };
        let authority = self.authority.clone().unwrap_or_else(|| Arc::new(Operator));
        let builder = builder.authority(Rules::before(authority).also_park(&recipe.park));
        let builder = self.observers.iter().cloned().fold(builder, Builder::observer);
        let builder = builder.host(self.host.clone()).stopper(&self.stop);
        Ok(if self.allows_no_sandbox || recipe.allow_no_sandbox == Some(true) {
            builder.allow_no_sandbox()
        } else {
            builder
        })
    }

    /// What [`Landing::merge`] and [`Landing::push`] need. The work was verified already, so only commands can find anything new.
    pub fn merge_checks(&self, landing: &Landing) -> Result<Builder> {
        let (state, mut stored) = (landing.state(), Stored::of(&landing.state().settings)?);
        stored.own_parts.retain(|part| matches!(part, OwnPart::Verifier { .. }));
        let mut recipe = Recipe { gates: state.gate_commands(), checks: Vec::new(), ..self.admit(stored)? };
        recipe.allow_no_sandbox = recipe.allow_no_sandbox.or(Some(!state.tier.fences_files()));
        let builder =
            self.builder_without_verifiers(&landing.run().repository().root().join(&state.folder), &recipe)?;
        // Held-out gates are for a plan as a whole.
        recipe.holdouts.retain(|_| state.charter.plan.is_none() || state.has_done_its_items());
        let builder = if state.is_reviewed_only() {
            builder.verifier(NoGate)
        } else {
            builder.verifier(recipe.gates()?.without_integrity())
        };
        Ok(self.with_holdouts_and_own_verifiers(builder, &recipe))
    }

    /// Who would pay for Claude Code, if it has a part. Recording that keeps a resume from billing another account.
    pub async fn who_pays(&self, recipe: &Recipe) -> Result<Option<Payer>> {
        if self.worker.is_some() { Ok(recipe.pay) } else { recipe.who_pays(&self.host).await }
    }

    pub(super) fn with_holdouts_and_own_verifiers(&self, builder: Builder, recipe: &Recipe) -> Builder {
        let holdout = Some(recipe.holdouts()).filter(|commands| !commands.is_empty()).map(Holdout::new);
        self.verifiers.iter().cloned().fold(holdout.into_iter().fold(builder, Builder::verifier), Builder::verifier)
    }

    pub(super) fn unattended(&self, builder: Builder, folder: &Path) -> Builder {
        let this = self.clone();
        builder.keep_awake().observer(Notifier::new(folder, move |notice| this.tell(Some(notice))))
    }

    fn own_parts(&self) -> Vec<OwnPart> {
        let verifiers = self.verifiers.iter().map(|it| OwnPart::Verifier {
            name: it.name(),
            digest: text::digest(json!([it.commands(), it.settings(), it.fingerprint()]).to_string()),
        });
        let others =
            [self.worker.as_ref().map(|_| OwnPart::Worker), self.authority.as_ref().map(|_| OwnPart::Authority)];
        verifiers.chain(others.into_iter().flatten()).collect()
    }

    /// `settings`, with a record of what it takes to assemble the same parts again.
    pub(super) fn record(&self, mut settings: Settings, recipe: Recipe, given: Recipe) -> Result<Settings> {
        settings.parts =
            Stored { recipe, given, own_parts: self.own_parts(), account: None, secrets: None }.to_value()?;
        Ok(settings)
    }

    /// The recipe that was recorded, provided that this has every part that went with it.
    pub(super) fn admit(&self, Stored { recipe, own_parts: needed, .. }: Stored) -> Result<Recipe> {
        let (own, count) = (self.own_parts(), |all: &[OwnPart], part| all.iter().filter(|it| *it == part).count());
        match needed.iter().find(|part| count(&own, *part) < count(&needed, *part)) {
            None => Ok(recipe),
            Some(part) => Err(Error::usage(
                format!("this was started by a program with its own {part}, which is missing or differs here"),
                "Carry on with that program.",
            )),
        }
    }
}

impl Recipe {
    /// When the red cell and the judge are asked, if ever.
    pub fn when_reviewed(&self) -> Option<When> {
        match (self.review, self.plan.is_some()) {
            (Some(ReviewMode::Off), _) => None,
            (Some(ReviewMode::Each), false) => Some(When::EveryChange),
            (Some(ReviewMode::Final), true) => Some(When::LastClaim),
            _ => Some(When::EveryClaim),
        }
    }

    /// Whether the owner has said that there is no gate.
    pub fn waives_gates(&self) -> bool {
        matches!(&self.gates[..], [only] if only.trim().eq_ignore_ascii_case("none"))
    }

    fn gates(&self) -> Result<Gates> {
        if self.gates.iter().any(|gate| gate.trim().eq_ignore_ascii_case("none")) {
            return Err(Error::usage("`none` is given beside other gates", "Give gates, or `none` alone."));
        }
        if self.gates.is_empty() {
            let remedy = "Give the command that tests the project: --gate \"make test\". If there is none, --gate none relies on review.\n\
                          If the tests are run from a folder above this one, start there.";
            return Err(Error::usage("there is no gate, and none was detected", remedy));
        }
        let gates = Gates::new(&self.gates).checks(self.checks()).detected(&self.detected_gates);
        let gates = if self.red_is_work == Some(true) { gates.red_is_work() } else { gates };
        let mut ratchet = Ratchet::default();
        ratchet.only.clone_from(&self.allow_red);
        Ok(if self.ratchet.unwrap_or(!self.allow_red.is_empty()) { gates.ratchet(ratchet) } else { gates })
    }
}
