//! Loops whose fires follow a recipe.

use takeover_core::loops::{Errand, Loop, LoopState, Loops, Scheduler};
use takeover_core::{Builder, Codex, Error, LoopKind, Result, Settings};

use super::Takeover;
use crate::notify::Notice;
use crate::recipe::{Recipe, Stored};

impl Takeover {
    /// The settings for a loop that has none: `given` over the project's file. Gates are detected only for a task.
    /// A plan in `given` is the one that the task is from, and only its test commands are taken.
    pub async fn loop_settings(&self, it: &Loop, given: &Recipe) -> Result<Settings> {
        let (repository, file) = Recipe::default().find_project(&self.repository(&it.folder).await?).await?;
        let (mut recipe, is_task) = (given.over(&file.recipe.without_a_task())?, it.loop_kind == LoopKind::Task);
        recipe.add_plans_gates(given, &repository)?;
        let mut given = given.clone();
        (recipe.plan, given.plan) = (None, None);
        if recipe.max_usd.is_none() || recipe.max_cycles.is_none() {
            return Err(no_ceilings());
        }
        if recipe.has_gates() || is_task {
            recipe.detect("HEAD", &repository).await?;
        }
        if !recipe.has_gates() && (is_task || !recipe.holdouts().is_empty() || !recipe.protect.is_empty()) {
            let remedy = r#"Give the command that tests the project: --gate "make test""#;
            return Err(Error::usage("nothing can be verified without a gate", remedy));
        }
        let settings = recipe.settings(&repository)?;
        recipe.pay = self.who_pays(&recipe).await?;
        self.billed_here(&it.name, self.record(settings, recipe, given)?)
    }

    /// The settings of the loop called `name`, tied to the account that pays on this host. No other will pay for its fires.
    pub fn billed_here(&self, name: &str, mut settings: Settings) -> Result<Settings> {
        let others = Loops::of(self.host.clone()).all();
        let mut others = others.iter().filter(|it| it.name != name && it.state == LoopState::Active);
        if let Some(other) = others.find(|it| !self.can_pay_for(it)) {
            return Err(Error::usage(
                format!(
                    "one scheduler fires all your loops, and the loop {} has another login than this shell",
                    other.name
                ),
                "Use the same login, or pause that loop. For a second set of loops, set XDG_STATE_HOME to another folder.",
            ));
        }
        let mut stored = Stored::of(&settings)?;
        (stored.account, stored.secrets) = (self.account(&stored.recipe), Some(self.passed_secrets(&stored.recipe)));
        settings.parts = stored.to_value()?;
        Ok(settings)
    }

    pub(super) fn account(&self, recipe: &Recipe) -> Option<String> {
        let of_codex =
            (self.worker.is_none() && recipe.uses_codex()).then(|| Codex::account(&self.host).unwrap_or_default());
        recipe.pay.map(|payer| payer.account(&self.host)).into_iter().chain(of_codex).reduce(|all, more| all + &more)
    }

    fn can_pay_for(&self, it: &Loop) -> bool {
        let stored = it.settings.as_ref().and_then(|settings| Stored::of(settings).ok());
        stored.is_none_or(|stored| stored.account.is_none() || stored.account == self.account(&stored.recipe))
    }

    fn fire_builder(&self, it: &Loop) -> Result<Builder> {
        if self.can_pay_for(it) {
            it.settings.iter().try_for_each(|settings| self.check_secrets(settings))?;
            return self.loop_builder(it);
        }
        Err(Error::usage(
            "the scheduler has another login than the one that was shown for this loop",
            "Start the scheduler with that login. To change who pays, resume the loop with `--pay`.",
        ))
    }

    /// The parts of a loop's fires.
    pub fn loop_builder(&self, it: &Loop) -> Result<Builder> {
        let recipe = self.admit(Stored::of(it.settings.as_ref().ok_or_else(no_ceilings)?)?)?;
        if recipe.has_gates() {
            return self.builder(&it.folder, &recipe);
        }
        let builder = self.builder_without_verifiers(&it.folder, &recipe)?;
        Ok(self.unattended(self.with_holdouts_and_own_verifiers(builder, &recipe), &it.folder))
    }

    /// Fires the host's loops, and runs its [errands](Errand), until there are none. It returns
    /// at once if another process is doing that.
    pub async fn run_loops(&self) -> Result<()> {
        let (assembler, teller, rescuer) = (self.clone(), self.clone(), self.clone());
        let claimed = Scheduler::claim(Loops::of(self.host.clone()), move |it| assembler.fire_builder(it)).await?;
        let Some(scheduler) = claimed.map(|it| it.on_end(move |it| teller.tell(Notice::of_loop(it)))) else {
            return Ok(());
        };
        let scheduler = scheduler.on_errand(move |errand| match errand {
            Errand::Follow(it) => Box::pin(rescuer.clone().rescue(it)),
            _ => Box::pin(rescuer.clone().work_detached()),
        });
        self.passing_on_a_stop(scheduler.stopper(), scheduler.run()).await
    }
}

impl Recipe {
    /// Whether it has a gate. A loop may go without, or say `none`.
    pub fn has_gates(&self) -> bool {
        !self.gates.is_empty() && !self.waives_gates()
    }
}

fn no_ceilings() -> Error {
    let remedy = "Give both, such as --max-usd 10 --max-cycles 100. Each fire is a cycle.";
    Error::usage("a loop needs a ceiling on money and a ceiling on cycles", remedy)
}
