//! The library, as every command sets it up.

use std::sync::LazyLock;
use std::time::Duration;

use takeover::{Inspector, Recipe, Repository, Result, Run, Runs, Takeover};

use crate::args::Which;
use crate::machine::{HOST, here};
use crate::render::{Progress, terminal};
use crate::{courier, platform};

/// It shows no progress.
pub static QUIET: LazyLock<Takeover> = LazyLock::new(|| Takeover::on(HOST.clone()).on_notice(courier::send));

pub fn takeover() -> Takeover {
    QUIET.clone().observer(Progress(None))
}

/// For the commands that take the flag, and no recipe.
pub fn takeover_allowing(no_sandbox: bool) -> Takeover {
    if no_sandbox { takeover().allow_no_sandbox() } else { takeover() }
}

pub async fn find(which: &Which) -> Result<Run> {
    home_of(which.run.as_deref()).await?.runs().find(which.run.as_deref())
}

/// The repository that has this run: the one that the command was typed in, or else any other of the user's.
pub async fn home_of(run: Option<&str>) -> Result<Repository> {
    let here = here().await;
    let Some(id) = run.filter(|id| !here.as_ref().is_ok_and(|it| it.runs().find(Some(id)).is_ok())) else {
        return here;
    };
    match Runs::find_anywhere(&HOST, id).await? {
        Some(run) => QUIET.repository(run.repository().root()).await,
        None if QUIET.queue().get(id).is_ok_and(|task| task.id == id) => {
            Err(takeover::Error::usage(format!("{id} has not begun"), "See `takeover queue list`."))
        }
        None => here.map_err(|_| takeover::Error::usage(format!("there is no run `{id}`"), "See `takeover inbox`.")),
    }
}

/// From now on, Ctrl-C stops the library's work in good order, where before it ended the process.
pub fn stop_on_signal() -> Result<()> {
    // The worker would go on with nobody watching it.
    let refuse_to_suspend = || {
        terminal::aside(
            "A run cannot be suspended. Ctrl-C stops it, and `takeover resume --detach` carries on in the background.",
        )
    };
    platform::stop_on_signal(QUIET.stopper(), refuse_to_suspend)
}

/// For work that has no ledger to end it, and may be waiting on git when Ctrl-C comes.
pub async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    stop_on_signal()?;
    QUIET.stopper().within(Duration::from_secs(10), work).await
}

/// For an agent that only reads `HEAD` and proposes, so nothing is installed or started for it.
pub async fn reader(doing: &str, repository: &Repository, recipe: &mut Recipe) -> Result<Inspector> {
    recipe.pay = QUIET.who_pays(recipe).await?;
    let mut settings = recipe.settings(repository)?;
    (settings.project.setup, settings.project.services) = Default::default();
    let payer = serde_json::json!(recipe.pay).as_str().map(|payer| format!(", paid by {payer}")).unwrap_or_default();
    terminal::aside(&format!("{doing} HEAD, for at most {}{payer}", settings.ceilings.usd));
    interruptible(
        takeover().builder_without_verifiers(&repository.project_folder(), recipe)?.inspector("HEAD", settings),
    )
    .await
}
