//! Options as the engine's settings, and back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use takeover_core::{Ceilings, Error, Limit, Result, Settings};

use crate::config::{Options, Spelled};

/// What a run records, so that a resume can assemble the same parts.
#[derive(Serialize, Deserialize)]
struct Parts {
    /// The options in force.
    options: Value,
    /// Those that were typed, which still beat the file when that is read again.
    flags: Value,
}

/// The goal is left out, since the charter has it.
pub fn record(options: &Options, flags: &Options) -> Result<Value> {
    let given =
        |options: &Options| Options { goal: None, goal_file: None, criteria: Vec::new(), ..options.clone() }.given();
    Ok(json!(Parts { options: given(options)?.into(), flags: given(flags)?.into() }))
}

/// The options in force, and the flags among them.
pub fn recall(settings: &Settings) -> Result<(Options, Options)> {
    let Ok(Parts { options, flags }) = Parts::deserialize(&settings.parts) else {
        return Err(Error::usage("this run was started by another program", "Resume it with that program."));
    };
    Ok((Options::from_given(options)?, Options::from_given(flags)?))
}

/// Everything but the prompts and the parts.
pub fn settings(options: &Options) -> Result<Settings> {
    let (Some(usd), Some(cycles)) = (&options.max_usd, &options.max_cycles) else {
        let remedy = "Give both, such as --max-usd 20 --max-cycles 8. Write `none` to go without one.";
        return Err(Error::usage("a run needs a ceiling on money and a ceiling on cycles", remedy));
    };
    fn limit<T: Copy>(option: &Option<Spelled<Limit<T>>>) -> Option<T> {
        option.as_ref().and_then(|limit| limit.value.get())
    }
    let mut settings = Settings::from(Ceilings::new(usd.value, cycles.value));
    let Settings { ceilings, timeouts, project, fence, .. } = &mut settings;
    (ceilings.until, ceilings.time) = (limit(&options.until), limit(&options.max_time));
    ceilings.tokens = limit(&options.max_tokens);
    ceilings.per_cycle_usd = limit(&options.per_cycle_usd);
    ceilings.per_item_usd = limit(&options.per_item_usd);
    ceilings.wait = options.max_wait.as_ref().map_or(ceilings.wait, |wait| wait.value.get().unwrap_or(Duration::MAX));

    let duration = |option: &Option<Spelled<Duration>>| option.as_ref().map(|duration| duration.value);
    (timeouts.gate, timeouts.shell) = (duration(&options.gate_timeout), duration(&options.shell_timeout));
    (timeouts.silence, timeouts.cycle) = (duration(&options.silence_timeout), duration(&options.cycle_timeout));

    project.setup =
        options.setup.clone().filter(|setup| !setup.trim().is_empty() && !setup.eq_ignore_ascii_case("none"));
    project.copy = options.copy.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').into()).collect();
    project.caches.extend(options.caches.iter().cloned());
    (project.env, project.services) = (options.env.clone(), options.services.clone());

    fence.profile = options.profile.unwrap_or_default();
    fence.add_dirs.clone_from(&options.add_dirs);
    fence.held_out.clone_from(&options.holdout_paths);
    fence.require_sandbox = options.require_sandbox.unwrap_or_default();
    (fence.setup, fence.gates, fence.worker) =
        (options.fence.setup.clone(), options.fence.gates.clone(), options.fence.worker.clone());

    settings.simplify = options.simplify.unwrap_or(true);
    settings.preferences = options.preferences.clone().unwrap_or_default();
    Ok(settings)
}

/// The settings of something that has some already, with `flags` on top.
pub fn amended(earlier: &Settings, flags: &Options) -> Result<Settings> {
    let (options, earlier_flags) = recall(earlier)?;
    let options = flags.over(&options)?;
    let mut settings = settings(&options)?;
    (settings.prompts, settings.parts) = (earlier.prompts.clone(), record(&options, &flags.over(&earlier_flags)?)?);
    // Read again, a time of day would move on to tomorrow.
    if flags.until.is_none() {
        settings.ceilings.until = earlier.ceilings.until;
    }
    Ok(settings)
}
