//! `loop add` and `loop edit`: from flags to what a loop does.

use std::path::Path;

use takeover_core::loops::{Loop, Reading, Stops};
use takeover_core::{Builder, Error, Fact, LoopKind, Plan, Result, Settings};

use super::{ensure_scheduler, store};
use crate::args::loops::Terms;
use crate::assembly::{self, Place, parts};
use crate::commands::start;
use crate::config::{Options, ReviewMode, read_text};
use crate::platform;
use crate::render::{Output, briefing, loops as render, terminal};

/// The engine of a loop's fires.
pub fn builder(it: &Loop) -> Result<Builder> {
    let (options, _) = assembly::recall(it.settings.as_ref().ok_or_else(no_ceilings)?)?;
    match has_gates(&options) {
        true => parts::builder(&it.folder, &options),
        false => Ok(parts::unattended(parts::bare_builder(&it.folder, &options)?, &it.folder)),
    }
}

fn has_gates(options: &Options) -> bool {
    !options.gates.is_empty() && options.gates != ["none"]
}

fn no_ceilings() -> Error {
    Error::usage(
        "a loop needs a ceiling on money and a ceiling on cycles",
        "Give both, such as --max-usd 10 --max-cycles 100. Each fire is a cycle.",
    )
}

pub async fn add(name: &str, task: Option<&str>, mut terms: Terms, yes: bool) -> Result<Output> {
    let (cadence, flags) = (terms.timing.over(None)?, &mut terms.options);
    if let Some(task) = task.filter(|task| !task.is_empty()) {
        flags.goal = Some(
            [task_text(task, flags.plan.take().as_deref())?]
                .into_iter()
                .chain(flags.goal.take())
                .collect::<Vec<_>>()
                .join("\n\n"),
        );
    }
    resolve(flags)?;
    let prompt = flags.goal.clone().ok_or_else(|| {
        Error::usage("the loop has no prompt", r#"Give one: takeover loop add NAME "Check the deploy" --every 5m"#)
    })?;
    let place = Place::here().await?.configured(&mut Options::default()).await?.0;
    let mut it = Loop::new(name, prompt.trim(), cadence, &place.repository).await?;
    (it.loop_kind, it.criteria) =
        (if task.is_some() { LoopKind::Task } else { LoopKind::Duty }, flags.criteria.clone());
    (it.follows, it.search_path) = (terms.follow.unwrap_or(it.follows), std::env::var("PATH").ok());
    terms.stops.apply(&mut it.stops);
    store().admit(&it)?;
    place.repository.commit(&it.follows).await?;
    let settings = first_settings(&it, &terms.options).await?;
    it.settings = Some(settings.clone());
    if let Some(Reading::Broken(why)) = store().probe(&it).await {
        return Err(Error::usage(
            format!("the trigger cannot be looked for: {why}"),
            "Put that right. Nothing was added.",
        ));
    }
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

/// A task's text, or the item that `plan.md#3` names.
fn task_text(task: &str, plan: Option<&Path>) -> Result<String> {
    let reference = task
        .rsplit_once('#')
        .filter(|(file, _)| !file.contains(' ') && file.contains('.') || Path::new(file).is_file());
    let (plan, number) = reference.map_or((plan, task), |(file, number)| (Some(Path::new(file)), number));
    let Some(plan) = plan else { return Ok(task.into()) };
    let item = Plan::read(plan, &[])?.items().into_iter().find(|item| number.parse() == Ok(item.number));
    let missing = || {
        Error::usage(
            format!("{} has no item {number}", plan.display()),
            "`takeover plan --plan FILE` lists the numbers.",
        )
    };
    item.map(|item| item.in_full()).ok_or_else(missing)
}

/// Makes flags mean the same from any folder, with the prompt as `goal`.
pub fn resolve(flags: &mut Options) -> Result<()> {
    if flags.plan.is_some() || !flags.sections.is_empty() {
        return Err(Error::usage(
            "a loop cannot work through a plan",
            "Wrap one item with --from-task plan.md#3, or use `takeover run --plan`.",
        ));
    }
    flags.expand();
    flags.goal = flags.goal_file.take().map(|file| read_text(&file)).transpose()?.or(flags.goal.take());
    flags
        .paths_mut()
        .filter(|path| !path.starts_with("~"))
        .for_each(|path| *path = std::path::absolute(&*path).unwrap_or_default());
    Ok(())
}

/// Flags over the project's file. Gates are detected only for a task, which cannot do without.
async fn first_settings(it: &Loop, flags: &Options) -> Result<Settings> {
    let (place, file) = Place::at(&it.folder).await?.configured(&mut Options::default()).await?;
    let mut options = flags.over(&file.options.without_a_task())?;
    if options.max_usd.is_none() || options.max_cycles.is_none() {
        return Err(no_ceilings());
    }
    if has_gates(&options) || it.loop_kind == LoopKind::Task {
        place.detect(&mut options).await?;
    }
    if !has_gates(&options)
        && (it.loop_kind == LoopKind::Task || !options.holdouts.is_empty() || !options.protect.is_empty())
    {
        return Err(Error::usage(
            "nothing can be verified without a gate",
            r#"Give the command that tests the project: --gate "make test""#,
        ));
    }
    let mut settings = place.settings(&options)?;
    options.pay = assembly::who_pays(&options, &place.host).await?;
    settings.parts = assembly::record(&options, flags)?;
    Ok(settings)
}

async fn brief(it: &Loop, settings: &Settings) -> Result<()> {
    let (mut options, _) = assembly::recall(settings)?;
    if !has_gates(&options) {
        (options.gates, options.review) = (vec!["none, so its work is UNVERIFIED".into()], Some(ReviewMode::Off));
    }
    let proposal = builder(it)?.propose(it.charter(), settings.clone()).await?;
    let own = [Fact::new("Fires", &it.cadence), Fact::new("Ends", render::ends(it)), Fact::new("Follows", &it.follows)];
    let facts = [own.into(), briefing::facts(&proposal, &options, 0), proposal.preflight().await?].concat();
    terminal::aside(&briefing::table(facts.iter().filter(|fact| !fact.is_detail && fact.name != "Starts from")));
    terminal::aside("");
    Ok(())
}

/// Nobody should walk away from a loop whose gates cannot start.
async fn try_the_gates(it: &Loop, settings: Settings) -> Result<()> {
    if !has_gates(&assembly::recall(&settings)?.0) {
        return Ok(());
    }
    let mut inspector = builder(it)?.observer(crate::render::Progress).inspector(&it.follows, settings).await?;
    platform::stop_on_signal(inspector.stopper())?;
    let baseline = inspector.baseline().await;
    inspector.close().await;
    baseline.map(drop)
}

/// What `terms` do to a loop. It is applied under the lock, so that two commands at once both take effect.
pub async fn change(name: &str, terms: &Terms) -> Result<impl FnOnce(&mut Loop) -> Result<()>> {
    let (now, flags) = (store().get(name)?, Options { goal: None, ..terms.options.clone() });
    if let Some(branch) = &terms.follow {
        Place::at(&now.folder).await?.repository.commit(branch).await?;
    }
    if !flags.criteria.is_empty() {
        return Err(Error::usage("a loop's criteria cannot be changed", "Add to its prompt with --append."));
    }
    let is_first = now.settings.is_none() && flags != Options::default();
    let first = if is_first { Some(first_settings(&now, &flags).await?) } else { None };
    Ok(move |it: &mut Loop| {
        it.cadence = terms.timing.over(Some(&it.cadence))?;
        terms.stops.apply(&mut it.stops);
        it.follows = terms.follow.clone().unwrap_or(it.follows.clone());
        it.prompt = terms.options.goal.as_ref().map_or(it.prompt.clone(), |prompt| prompt.trim().into());
        it.search_path = it.search_path.take().or(std::env::var("PATH").ok());
        it.settings = match &it.settings {
            Some(settings) if flags != Options::default() => Some(assembly::amended(settings, &flags)?),
            settings => settings.clone().or(first),
        };
        it.settings.as_ref().map_or(Ok(()), |_| builder(it).map(drop))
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
