//! `loop add` and `loop edit`: from flags to what a loop does.

use std::path::{Path, PathBuf};

use takeover::loops::{Loop, Reading, Stops};
use takeover::recipe::{Recipe, ReviewMode, read_text};
use takeover::{Error, Fact, LoopKind, Plan, Result, Settings};

use crate::args::loops::Terms;
use crate::commands::detach::ensure_scheduler;
use crate::commands::session::{QUIET, interruptible, takeover};
use crate::commands::start;
use crate::machine::{here, store};
use crate::platform;
use crate::render::{Output, briefing, loops as render, terminal};

pub async fn add(name: &str, task: Option<&str>, mut terms: Terms, yes: bool) -> Result<Output> {
    let (cadence, flags) = (terms.timing.over(None)?, &mut terms.options);
    let wrapped = task.filter(|task| !task.is_empty()).map(|task| task_text(task, flags.plan.take())).transpose()?;
    resolve(flags)?;
    if let Some((text, plan)) = wrapped {
        flags.goal = Some(Vec::from_iter([text].into_iter().chain(flags.goal.take())).join("\n\n"));
        flags.plan = plan.and_then(|plan| std::path::absolute(plan).ok());
    }
    let prompt = flags.goal.clone().ok_or_else(|| {
        Error::usage("the loop has no prompt", r#"Give one: takeover loop add NAME "Check the deploy" --every 5m"#)
    })?;
    let (repository, _) = Recipe::default().find_project(&here().await?).await?;
    let mut it = Loop::new(name, prompt.trim(), cadence, &repository).await?;
    (it.loop_kind, it.criteria) =
        (if task.is_some() { LoopKind::Task } else { LoopKind::Duty }, flags.criteria.clone());
    (it.follows, it.search_path) = (terms.follow.unwrap_or(it.follows), std::env::var("PATH").ok());
    terms.stops.apply(&mut it.stops);
    repository.commit(&it.follows).await?;
    let settings = QUIET.loop_settings(&it, &terms.options).await?;
    it.settings = Some(settings.clone());
    store().admit(&it)?;
    try_the_trigger(&it).await?;
    brief(&it, &settings).await?;
    start::wait_for_confirmation(yes, "Go? [y/N]")?;
    try_the_gates(&it, settings).await?;

    let it = store().add(it)?;
    ensure_scheduler().await?;
    Ok(Output::new(
        format!("{} is {}\n`takeover loop list` shows how it goes.", it.name, render::standing(&it)),
        render::json(&it),
    ))
}

/// A task's text, or the item that `plan.md#3` names, with its plan.
fn task_text(task: &str, plan: Option<PathBuf>) -> Result<(String, Option<PathBuf>)> {
    let reference = task
        .rsplit_once('#')
        .filter(|(file, _)| !file.contains(' ') && file.contains('.') || Path::new(file).is_file());
    let (plan, number) = reference.map_or((plan, task), |(file, number)| (Some(file.into()), number));
    let Some(plan) = plan else { return Ok((task.into(), None)) };
    let item = Plan::read(&plan, &[])?.items().into_iter().find(|item| number.parse() == Ok(item.number));
    let missing = || {
        Error::usage(
            format!("{} has no item {number}", plan.display()),
            "`takeover plan --plan FILE` lists the numbers.",
        )
    };
    Ok((item.ok_or_else(missing)?.in_full(), Some(plan)))
}

/// Makes flags mean the same from any folder, with the prompt as `goal`.
pub fn resolve(flags: &mut Recipe) -> Result<()> {
    if flags.plan.is_some() || !flags.sections.is_empty() {
        return Err(Error::usage(
            "a loop cannot work through a plan",
            "Wrap one item with --from-task plan.md#3, or use `takeover run --plan`.",
        ));
    }

    flags.goal = flags.goal_file.take().map(|file| read_text(&file)).transpose()?.or(flags.goal.take());
    flags.written_in(&std::env::current_dir().unwrap_or_default());
    Ok(())
}

async fn brief(it: &Loop, settings: &Settings) -> Result<()> {
    let mut options = Recipe::of(settings)?;
    if !options.has_gates() {
        (options.gates, options.review) = (vec!["none, so its work is UNVERIFIED".into()], Some(ReviewMode::Off));
    }
    let proposal = QUIET.loop_builder(it)?.propose(it.charter(), settings.clone()).await?;
    let own = [Fact::new("Fires", &it.cadence), Fact::new("Ends", render::ends(it)), Fact::new("Follows", &it.follows)];
    let facts = [own.into(), briefing::facts(&proposal, &options, 0), proposal.preflight().await?].concat();
    terminal::aside(&briefing::table(facts.iter().filter(|fact| !fact.is_detail && fact.name != "Starts from")));
    terminal::aside("");
    Ok(())
}

async fn try_the_trigger(it: &Loop) -> Result<()> {
    match store().probe(it).await {
        Some(Reading::Broken(why)) => Err(Error::usage(
            format!("the trigger cannot be looked for: {why}"),
            "Put that right. Nothing was changed.",
        )),
        _ => Ok(()),
    }
}

/// Nobody should walk away from a loop whose gates cannot start.
async fn try_the_gates(it: &Loop, settings: Settings) -> Result<()> {
    if !Recipe::of(&settings)?.has_gates() {
        return Ok(());
    }
    interruptible(async {
        let mut inspector = takeover().loop_builder(it)?.inspector(&it.follows, settings).await?;
        let baseline = inspector.baseline().await;
        inspector.close().await;
        baseline.map(drop)
    })
    .await
}

/// What `terms` do to a loop. It is applied under the lock, so that two commands at once both take effect.
pub async fn change(name: &str, terms: &Terms) -> Result<impl FnOnce(&mut Loop) -> Result<()>> {
    let (now, mut flags) = (store().get(name)?, terms.options.clone());
    flags.goal = None;
    if let Some(branch) = &terms.follow {
        QUIET.repository(&now.folder).await?.commit(branch).await?;
    }
    if !flags.criteria.is_empty() {
        return Err(Error::usage("a loop's criteria cannot be changed", "Add to its prompt with --append."));
    }
    let mut retimed = now.clone();
    retimed.cadence = terms.timing.over(Some(&now.cadence))?;
    if retimed.cadence != now.cadence {
        try_the_trigger(&retimed).await?;
    }
    let is_first = now.settings.is_none() && flags != Recipe::default();
    let first = if is_first { Some(QUIET.loop_settings(&now, &flags).await?) } else { None };
    Ok(move |it: &mut Loop| {
        it.cadence = terms.timing.over(Some(&it.cadence))?;
        terms.stops.apply(&mut it.stops);
        it.follows = terms.follow.clone().unwrap_or(it.follows.clone());
        it.prompt = terms.options.goal.as_ref().map_or(it.prompt.clone(), |prompt| prompt.trim().into());
        it.search_path = it.search_path.take().or(std::env::var("PATH").ok());
        it.settings = match &it.settings {
            Some(settings) if flags.pay.is_some() => Some(QUIET.billed_here(&it.name, flags.amend(settings)?)?),
            Some(settings) if flags != Recipe::default() => Some(flags.amend(settings)?),
            settings => settings.clone().or(first),
        };
        it.settings.as_ref().map_or(Ok(()), |_| QUIET.loop_builder(it).map(drop))
    })
}

pub async fn edit(
    name: &str,
    mut terms: Terms,
    append: Option<&str>,
    in_editor: bool,
    clear_stops: bool,
) -> Result<Output> {
    if in_editor || (terms == Terms::default() && append.is_none() && !clear_stops) {
        terms.options.goal = Some(edited_by_hand(&store().get(name)?.prompt)?);
    }
    resolve(&mut terms.options)?;
    let change = change(name, &terms).await?;
    let it = store().edit(name, |it| {
        if clear_stops {
            it.stops = Stops::default();
        }
        change(it)?;
        append.into_iter().for_each(|more| it.prompt = format!("{}\n\n{}", it.prompt, more.trim()));
        Ok(())
    })?;
    ensure_scheduler().await?;
    Ok(Output::new(render::block(&it), render::json(&it)))
}

fn edited_by_hand(prompt: &str) -> Result<String> {
    let editor = ["VISUAL", "EDITOR"].iter().flat_map(std::env::var).find(|editor| !editor.trim().is_empty());
    let editor = editor.ok_or_else(|| {
        Error::usage(
            "there is nothing to change, and $EDITOR is not set",
            "Give --prompt, --append, --every or another option.",
        )
    })?;
    let edit = || {
        let file = tempfile::Builder::new().prefix("takeover-prompt-").suffix(".md").tempfile()?;
        std::fs::write(file.path(), format!("{prompt}\n"))?;
        Ok((platform::editor_on(&editor, file.path()).status()?, file))
    };
    match edit().map_err(|error| Error::file(&std::env::temp_dir(), &error))? {
        (status, file) if status.success() => read_text(file.path()),
        (status, _) => Err(Error::usage(format!("the editor ended with {status}"), "Nothing was changed.")),
    }
}
