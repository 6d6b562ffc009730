//! One function for each command.

mod browse;
mod check;
mod checkpoint;
mod control;
mod delivery;
mod demo;
mod detach;
mod doctor;
mod draft;
mod fleet;
mod halt;
mod init;
mod loops;
mod manual;
mod notify;
mod pull_request;
mod queue;
#[cfg(feature = "serve")]
mod serve;
mod session;
mod skills;
mod start;
mod supervise;
mod watch;

use takeover::{Error, INSIDE_FENCE, Result};

use crate::args::Command;
use crate::render::Output;

pub async fn dispatch(command: Command) -> Result<Output> {
    let is_owners = matches!(
        command,
        Command::Resume(_)
            | Command::Revise { .. }
            | Command::Follow { .. }
            | Command::Supervise { .. }
            | Command::Answer { .. }
            | Command::Steer { .. }
            | Command::Retry { .. }
            | Command::Loop(_)
            | Command::Queue(_)
            | Command::Fleet(_)
            | Command::Restore { .. }
            | Command::Accept { .. }
            | Command::Discard { .. }
            | Command::Import { .. }
            | Command::Watch(_)
    );
    #[cfg(feature = "serve")]
    let is_owners = is_owners || matches!(command, Command::Serve { .. });
    if is_owners && std::env::var_os(INSIDE_FENCE).is_some() {
        return Err(Error::usage(
            "this command is the owner's, and was given from inside a run",
            "Put the matter in your report.",
        ));
    }
    match command {
        Command::Run { options, fresh, pr, following, confirmation } => {
            start::run(options, fresh, pr.then(|| following.into()), &confirmation).await
        }
        Command::Plan { options, .. } => start::plan(options).await,
        Command::Init { options, explore, .. } => init::init(options, explore).await,
        Command::Resume(it) => supervise::resume(&it.which, it.options, it.reload, it.confirmation.detach).await,
        Command::Revise { merge_in, resumption: it } => {
            supervise::revise(&it.which, it.options, it.reload, merge_in.as_deref(), it.confirmation.detach).await
        }
        Command::Follow { following, resumption: it } => {
            supervise::follow(&it.which, it.options, it.reload, following.into(), it.confirmation.detach).await
        }
        Command::Supervise { which, resume } => supervise::in_own_session(&which, resume).await,
        Command::Status(which) => control::status(&which).await,
        Command::Inbox => Ok(crate::render::inbox::of_entries(&session::QUIET.inbox().await?)),
        Command::Queue(command) => queue::dispatch(command).await,
        Command::Runs => browse::runs().await,
        Command::Log { follow, which } => browse::log(&which, follow).await,
        Command::Diff { verified, which } => browse::diff(&which, verified).await,
        Command::Pause(which) => halt::pause(&which).await,
        Command::Stop { all: true, .. } => halt::stop_all().await,
        Command::Stop { which, .. } => halt::stop(&which).await,
        Command::Punchlist(which) => control::punchlist(&which).await,
        Command::Answer { number, text, excuse, which } => {
            control::answer(&which, number, &text.join(" "), excuse).await
        }
        Command::Steer { text, which } => control::steer(&which, &text.join(" ")).await,
        Command::Retry { item, which } => control::retry(&which, item).await,
        Command::Draft(request) => draft::draft(request).await,
        Command::Clean { run, all } => control::clean(run.as_deref(), all).await,
        Command::Doctor { options, canary } => Ok(doctor::doctor(options, canary).await),
        Command::Check { range, excuses, options } => check::check(&range, &excuses, options).await,
        Command::Verify { receipt, which, allow_no_sandbox } => {
            check::verify(receipt.as_deref(), &which, allow_no_sandbox).await
        }
        Command::Loop(command) => loops::dispatch(*command).await,
        Command::Fleet(command) => fleet::dispatch(command).await,
        Command::Checkpoint { note, tasks, wait } => checkpoint::checkpoint(&note, tasks.as_deref(), wait.value).await,
        Command::Restore { dry_run } => checkpoint::restore(dry_run).await,
        Command::Report { markdown, html, which } => browse::report(&which, markdown, html.as_deref()).await,
        Command::Watch(which) => watch::watch(&which).await,
        Command::Accept { how, which } => delivery::accept(&which, &how).await,
        Command::Discard { yes, which } => delivery::discard(&which, yes).await,
        Command::Export { file, which } => delivery::export(&which, file).await,
        Command::Import { file } => delivery::import(&file).await,
        Command::Notify { deliver: true, .. } => notify::deliver().await,
        Command::Notify { test, digest, .. } => notify::notify(test, digest).await,
        Command::Skills { action, project } => skills::skills(action, project).await,
        Command::Mcp => crate::mcp::serve().await,
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::Man { folder } => manual::man(folder.as_deref()),
        #[cfg(feature = "serve")]
        Command::Serve { port, origins } => serve::serve(port, origins).await,
        #[cfg(feature = "serve")]
        Command::Demo { serve: true, .. } => demo::served().await,
        Command::Demo { full, .. } => demo::demo(full).await,
    }
}
