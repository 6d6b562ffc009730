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
mod sample;
mod self_test;
#[cfg(feature = "serve")]
mod serve;
mod session;
mod skills;
mod start;
mod supervise;
mod watch;

use std::pin::Pin;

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
    begin(command).await
}

/// Each future is boxed. In a debug build they would otherwise all take room on the stack, for as long as one runs.
fn begin(command: Command) -> Pin<Box<dyn Future<Output = Result<Output>>>> {
    match command {
        Command::Run { options, fresh, pr, following, confirmation } => {
            Box::pin(async move { start::run(options, fresh, pr.then(|| following.into()), &confirmation).await })
        }
        Command::Plan { options, full, .. } => Box::pin(start::plan(options, full)),
        Command::Init { options, explore, .. } => Box::pin(init::init(options, explore)),
        Command::Resume(it) => {
            Box::pin(async move { supervise::resume(&it.which, it.options, it.reload, it.confirmation.detach).await })
        }
        Command::Revise { merge_in, resumption: it } => Box::pin(async move {
            supervise::revise(&it.which, it.options, it.reload, merge_in.as_deref(), it.confirmation.detach).await
        }),
        Command::Follow { following, resumption: it } => Box::pin(async move {
            supervise::follow(&it.which, it.options, it.reload, following.into(), it.confirmation.detach).await
        }),
        Command::Supervise { which, resume } => {
            Box::pin(async move { supervise::in_own_session(&which, resume).await })
        }
        Command::Status(which) => Box::pin(async move { control::status(&which).await }),
        Command::Inbox => Box::pin(async move { Ok(crate::render::inbox::of_entries(&session::QUIET.inbox().await?)) }),
        Command::Queue(command) => Box::pin(queue::dispatch(command)),
        Command::Runs => Box::pin(browse::runs()),
        Command::Log { follow, which } => Box::pin(async move { browse::log(&which, follow).await }),
        Command::Diff { verified, which } => Box::pin(async move { browse::diff(&which, verified).await }),
        Command::Pause(which) => Box::pin(async move { halt::pause(&which).await }),
        Command::Stop { all: true, .. } => Box::pin(halt::stop_all()),
        Command::Stop { which, .. } => Box::pin(async move { halt::stop(&which).await }),
        Command::Punchlist(which) => Box::pin(async move { control::punchlist(&which).await }),
        Command::Answer { number, text, excuse, which } => {
            Box::pin(async move { control::answer(&which, number, &text.join(" "), excuse).await })
        }
        Command::Steer { text, which } => Box::pin(async move { control::steer(&which, &text.join(" ")).await }),
        Command::Retry { item, which } => Box::pin(async move { control::retry(&which, item).await }),
        Command::Draft(request) => Box::pin(draft::draft(request)),
        Command::Clean { run, all } => Box::pin(async move { control::clean(run.as_deref(), all).await }),
        Command::Doctor { self_test: true, .. } => Box::pin(self_test::self_test()),
        Command::Doctor { options, canary, .. } => Box::pin(async move { Ok(doctor::doctor(options, canary).await) }),
        Command::Check { range, excuses, options } => {
            Box::pin(async move { check::check(&range, &excuses, options).await })
        }
        Command::Verify { receipt, which, allow_no_sandbox } => {
            Box::pin(async move { check::verify(receipt.as_deref(), &which, allow_no_sandbox).await })
        }
        Command::Loop(command) => Box::pin(loops::dispatch(*command)),
        Command::Fleet(command) => Box::pin(fleet::dispatch(command)),
        Command::Checkpoint { note, tasks, wait } => {
            Box::pin(async move { checkpoint::checkpoint(&note, tasks.as_deref(), wait.value).await })
        }
        Command::Restore { dry_run } => Box::pin(checkpoint::restore(dry_run)),
        Command::Report { markdown, html, which } => {
            Box::pin(async move { browse::report(&which, markdown, html.as_deref()).await })
        }
        Command::Watch(which) => Box::pin(async move { watch::watch(&which).await }),
        Command::Accept { how, which } => Box::pin(async move { delivery::accept(&which, &how).await }),
        Command::Discard { yes, which } => Box::pin(async move { delivery::discard(&which, yes).await }),
        Command::Export { file, which } => Box::pin(async move { delivery::export(&which, file).await }),
        Command::Import { file } => Box::pin(async move { delivery::import(&file).await }),
        Command::Notify { deliver: true, .. } => Box::pin(notify::deliver()),
        Command::Notify { test, digest, .. } => Box::pin(notify::notify(test, digest)),
        Command::Skills { action, project } => Box::pin(skills::skills(action, project)),
        Command::Mcp => Box::pin(crate::mcp::serve()),
        Command::Completions { shell } => Box::pin(async move { Ok(manual::completions(shell)) }),
        Command::Man { folder } => Box::pin(async move { manual::man(folder.as_deref()) }),
        #[cfg(feature = "serve")]
        Command::Serve { port, origins } => Box::pin(serve::serve(port, origins)),
        #[cfg(feature = "serve")]
        Command::Demo { serve: true, .. } => Box::pin(demo::served()),
        Command::Demo { full, .. } => Box::pin(demo::demo(full)),
    }
}
