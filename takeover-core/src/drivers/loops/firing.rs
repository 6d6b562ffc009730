//! One attempt at a fire: the loop's run is taken up for a cycle, and put down again.

use super::course::Attempt;
use super::{Cadence, Loop, LoopState, Loops};
use crate::base::{Error, Result, Stopper, files};
use crate::engine::{Assignment, Bookmark, Builder, Engine};
use crate::model::{Commit, Fire, RunKind};

/// It is safe to repeat: the run's journal says whether this fire has begun, and how far it got.
pub(super) async fn attempt(
    loops: &Loops,
    it: &Loop,
    builder: Builder,
    stop: Stopper,
    bookmark: &mut Option<Bookmark>,
) -> Result<Attempt> {
    // One from an earlier loop of the same name does not fit.
    let earlier = bookmark.take().filter(|earlier| it.fires > 0 && earlier.state.fires == it.fires);
    let host = it.host(&loops.host);
    let repository = it.repository(&host).await?;
    let upstream = repository.resolve(&it.follows).await?;
    if let Some(upstream) = &upstream {
        repository.check_folder_in(upstream).await?;
    }
    let settings =
        it.settings.clone().ok_or_else(|| Error::usage("the loop has no ceilings", "Resume it with some."))?;
    let (store, name) = (loops.clone(), it.name.clone());
    let is_active =
        move || store.get(&name).is_ok_and(|now| now.state == LoopState::Active && now.stop_file_present().is_none());
    let assignment = Assignment {
        kind: RunKind::Loop,
        base: it.follows.clone(),
        may_continue: Box::new(is_active.clone()),
        bookmark: earlier,
        ..Assignment::new(repository.runs().named(&it.run)?, it.charter(), settings)
    };
    let clock = loops.clock.clone();
    let mut engine = builder.host(host).clock(move || clock.now()).stopper(&stop).take_up(assignment).await?;
    if engine.state().spend.usd < it.spend.usd || engine.state().fires < it.fires {
        let problem = format!("the loop has spent {}, and its run's records no longer show that", it.spend);
        return Err(Error::usage(problem, "Put the records back, or stop the loop and add it again."));
    }
    let has_succeeded = carry_out(it, &mut engine, upstream, is_active()).await;
    let state = engine.state();
    let was_called_off =
        state.halt.is_some() || engine.records().stop_flag().is_raised() || engine.records().has_stop_file();
    *bookmark = has_succeeded.is_ok().then(|| engine.put_down());
    Ok(Attempt { state, has_succeeded, was_called_off })
}

/// Returns whether the loop's success command passes.
async fn carry_out(it: &Loop, engine: &mut Engine, upstream: Option<Commit>, may_begin: bool) -> Result<bool> {
    let mut has_succeeded = false;
    if engine.state().fires <= it.fires && may_begin {
        let gone = || {
            Error::usage(
                format!("the branch `{}`, which the loop follows, is gone", it.follows),
                "Name another with `loop edit --follow`.",
            )
        };
        engine.follow(upstream.ok_or_else(gone)?).await?;
        has_succeeded = succeeds(it, engine).await?;
        if !has_succeeded {
            engine.fire(fire(it, engine)).await?;
        }
    }
    engine.run().await?;
    let state = engine.state();
    if state.fires > it.fires && state.fire.is_none() {
        forget_idle_logs(it, engine)?;
        return succeeds(it, engine).await;
    }
    Ok(has_succeeded)
}

fn fire(it: &Loop, engine: &Engine) -> Fire {
    Fire {
        number: it.fires + 1,
        cause: it.course.firing.as_ref().map(|firing| firing.cause.clone()).unwrap_or_default(),
        prompt: (engine.state().charter.goal != it.prompt).then(|| it.prompt.clone()),
        pace: match it.cadence {
            Cadence::SelfPaced { least, most } => Some((least.as_secs(), most.as_secs())),
            _ => None,
        },
    }
}

async fn succeeds(it: &Loop, engine: &Engine) -> Result<bool> {
    // Work that was refused may pass only because it deleted a test.
    let state = engine.state();
    let is_refused = state.has_unverified_work() && state.last_turn.is_some_and(|turn| turn.fell_short());
    match it.stops.command.as_ref().filter(|_| !is_refused) {
        Some(command) => engine.passes(command).await,
        None => Ok(false),
    }
}

/// An idle fire's transcript is kept only until the next fire, or weeks of them would fill the disk.
fn forget_idle_logs(it: &Loop, engine: &Engine) -> Result<()> {
    let earlier = engine.records().folder().join(format!("cycles/{:04}", engine.state().cycles.saturating_sub(1)));
    if it.was_idle() { files::remove(&earlier) } else { Ok(()) }
}
