//! How a loop, a fleet or any other driver gets an engine for one of its runs.

use super::resuming::Arrival;
use super::supervisor::ContinueCheck;
use crate::base::{Error, Result};
use crate::engine::{Amendment, Bookmark, Builder, Engine};
use crate::model::{Charter, RunKind, Settings};
use crate::runtime::SharedBudget;
use crate::store::Run;

/// A run as its driver wants it. The driver keeps no state of the work or the spend: the run's ledger has that.
#[non_exhaustive]
pub struct Assignment {
    /// The run, from [`Runs::named`](crate::Runs::named).
    pub run: Run,
    /// What kind of driver it has. The default is [`RunKind::Driven`].
    pub kind: RunKind,
    /// What it is for, if it has not begun.
    pub charter: Charter,
    /// The revision that it starts from, if it has not begun. The default is `HEAD`.
    pub base: String,
    /// The owner's branch that it is for. The default is the one that is checked out, if that is at `base`.
    pub began_on: Option<String>,
    /// Its settings from now on.
    pub settings: Settings,
    /// Asked before each cycle. If it says no, the run ends as stopped.
    pub may_continue: ContinueCheck,
    /// A ceiling that it shares with other runs.
    pub shared_budget: Option<SharedBudget>,
    /// From when this same run was last [put down](Engine::put_down).
    pub bookmark: Option<Bookmark>,
}

impl Assignment {
    /// One that only its own ceilings hold.
    pub fn new(run: Run, charter: impl Into<Charter>, settings: impl Into<Settings>) -> Self {
        let (charter, settings, may_continue) = (charter.into(), settings.into(), Box::new(|| true));
        Self {
            run,
            kind: RunKind::Driven,
            charter,
            base: "HEAD".into(),
            began_on: None,
            settings,
            may_continue,
            shared_budget: None,
            bookmark: None,
        }
    }
}

impl Builder {
    /// Starts the run, or attaches to it, or sets it going again if it has ended, with this builder's verifiers. The
    /// stop file stands. It is safe to repeat.
    pub async fn take_up(mut self, assignment: Assignment) -> Result<Engine> {
        let Assignment { run, kind, charter, base, began_on, settings, may_continue, shared_budget, bookmark } =
            assignment;
        self.began_on = began_on;
        if self.ledger.is_some() {
            let problem = "a driver opens the ledgers of its runs itself, so a builder's own would be lost to it";
            return Err(Error::usage(problem, "Give a store to `Host::store`, in place of `Builder::ledger`."));
        }
        let (ledger, known) = bookmark.filter(|it| it.state.run == run.id()).map(|it| (it.ledger, it.state)).unzip();
        (self.id, self.kind, self.from, self.ledger) =
            (Some(run.id().into()), kind, base, ledger.or(Some(run.journal())));
        let mut engine = if known.is_none() && run.state().await?.is_none() {
            self.start(charter, settings).await?
        } else if run.kind() == kind {
            Box::pin(self.reopen(
                Arrival::Driver,
                Amendment { settings: Some(settings), replace_verifiers: true, ..Amendment::default() },
                known,
            ))
            .await?
        } else {
            return Err(Error::usage(format!("the id `{}` is another run's", run.id()), "Choose another name."));
        };
        engine.may_continue = may_continue;
        engine.share_budget(shared_budget);
        Ok(engine)
    }
}

impl Engine {
    /// Puts it under a ceiling that it shares with other runs, or under none, from its next step on.
    pub fn share_budget(&mut self, shared_budget: Option<SharedBudget>) {
        self.context.shared_budget = shared_budget;
        self.context.report_spend();
    }
}
