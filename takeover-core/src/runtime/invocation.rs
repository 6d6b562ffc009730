//! What a worker is lent for one order: a fenced way to run its agent, and a way to say how that is going.

use parking_lot::Mutex;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::base::output::{Lines, Log};
use crate::base::{Exit, Result, Spend, Stopper, output, text};
use crate::model::{Budget, Call, Role, Tier};
use crate::runtime::{Order, RunResources};
use crate::store::{Activity, CallLogs};
use crate::system::{Caches, ExtraAccess, FileAccess, GRACE, Host, Launch, Repository, Stream};

/// An agent's command line, and what it needs through the fence.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Program {
    /// The program and its arguments.
    pub argv: Vec<OsString>,
    /// Variables to set, even if they look like secrets, or with `None` to remove.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Variables to point at its temporary folder, besides `TMPDIR`.
    pub temp_variables: Vec<OsString>,
    /// Hidden paths that it must read.
    pub readable: Vec<PathBuf>,
    /// Paths that it must write, besides the checkout.
    pub writable: Vec<PathBuf>,
}

impl Program {
    /// A program and its arguments.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// How an agent's program ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its exit.
    pub exit: Exit,
    /// The telling part of its standard error.
    pub stderr: String,
}

/// The supervisor's side of one invocation.
pub struct Invocation {
    resources: Arc<RunResources>,
    pub(crate) stop: Stopper,
    pub(crate) call: Call,
    /// The part of its budget that the supervisor holds it to.
    pub(crate) enforced: Budget,
    logs: CallLogs,
    home: PathBuf,
    progress: Mutex<(Option<Spend>, Instant)>,
}

impl Invocation {
    pub(crate) fn new(resources: &Arc<RunResources>, stop: &Stopper, call: Call) -> Self {
        let logs = CallLogs::of(&call, &resources.logs);
        let home = resources.workspace.root.join("agents").join(call.role.to_string());
        let progress = Mutex::new((logs.spend(), Instant::now()));
        Self { resources: resources.clone(), stop: stop.child(), enforced: call.budget, call, logs, home, progress }
    }

    pub(crate) fn tier(&self) -> Tier {
        self.resources.confinement.launcher.tier
    }

    /// The part that the agent plays.
    pub fn role(&self) -> Role {
        self.call.role
    }

    /// This invocation's folder in the run's records. The agent cannot reach it.
    pub fn logs(&self) -> &Path {
        &self.logs.0
    }

    /// A folder for the agent's own configuration, private to this run and role. It is hidden like the rest of the
    /// run's state, so name the parts that the agent needs in its [`Program`].
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The machine, with the environment before the fence took anything out.
    pub fn host(&self) -> &Host {
        &self.resources.confinement.launcher.host
    }

    /// The owner's repository.
    pub fn repository(&self) -> &Repository {
        &self.resources.workspace.repository
    }

    /// Resolves when the agent must end.
    pub async fn cancelled(&self) {
        self.stop.stopped().await;
    }

    /// Says what this invocation has cost so far. The figure survives a crash. One that reaches the budget cancels it.
    pub fn spent(&self, spend: Spend) {
        if self.progress(|(so_far, _)| so_far.replace(spend)) != Some(spend) {
            self.alive();
            if self.is_out_of_budget() {
                self.stop.stop();
            }
            self.logs.note(spend);
        }
    }

    /// Says what the agent is doing, for whoever watches.
    pub fn doing(&self, what: &str) {
        self.alive();
        let mut spend = self.resources.recorder.read(|state| state.spend);
        spend += self.spend_so_far().unwrap_or_default();
        self.resources.recorder.show(&Activity::Agent {
            role: self.call.role,
            doing: text::one_line(what, 300),
            spend,
        });
    }

    /// Says that the agent is not hung. Its output, its spend and [`doing`](Self::doing) all say so already.
    pub fn alive(&self) {
        self.progress(|(_, last_sign)| *last_sign = Instant::now());
    }

    pub(crate) fn spend_so_far(&self) -> Option<Spend> {
        self.progress(|(so_far, _)| *so_far)
    }

    pub(crate) fn is_out_of_budget(&self) -> bool {
        self.spend_so_far().is_some_and(|spend| self.enforced.is_reached_by(spend))
    }

    pub(crate) fn silent_for(&self) -> Duration {
        self.progress(|(_, last_sign)| last_sign.elapsed())
    }

    fn progress<T>(&self, with: impl FnOnce(&mut (Option<Spend>, Instant)) -> T) -> T {
        with(&mut self.progress.lock())
    }

    pub(crate) fn prompt_path(&self) -> PathBuf {
        self.logs.0.join("prompt.md")
    }

    /// Where [`run`](Self::run) keeps the program's standard output.
    pub fn stream_path(&self) -> PathBuf {
        self.logs.stream()
    }

    fn extra<'a>(&'a self, order: &'a Order, program: &Program) -> ExtraAccess<'a> {
        let mut extra = self.resources.access_in(&order.root, Caches::Agents, "");
        let arguments = program.argv.iter().map(Path::new).filter(|word| word.is_absolute() && word.is_file());
        extra.commands.extend(arguments.map(|path| path.to_string_lossy().into_owned()));
        extra.readable.extend(program.readable.iter().cloned());
        extra.writable.extend(program.writable.iter().chain(&order.add_dirs).cloned());
        extra
    }

    /// What the fence would be, for an agent that has to put it up itself.
    pub(crate) fn access(&self, order: &Order) -> Result<FileAccess> {
        Ok(self.resources.confinement.around(self.extra(order, &Program::default()))?.1)
    }

    /// Runs the agent within the fence, with the order's prompt on its standard input.
    ///
    /// `each_line` sees its standard output, and can break to have it interrupted; the lines that it prints while it
    /// winds down still arrive. When this returns, none of its descendants is left.
    pub async fn run(
        &self,
        order: &Order,
        program: Program,
        mut each_line: impl FnMut(&str) -> ControlFlow<()> + Send,
    ) -> Result<Finished> {
        let confinement = &self.resources.confinement;
        let (mut env, access, _own_folders) = confinement.around(self.extra(order, &program))?;
        let Program { argv, env: changes, temp_variables, .. } = program;
        for (name, value) in changes {
            env.remove(&name);
            env.extend(value.map(|value| (name, value)));
        }
        if let Some(temp) = confinement.temp_as_seen(&access) {
            env.extend(temp_variables.into_iter().map(|name| (name, temp.clone().into())));
        }
        let launch = Launch {
            argv,
            folder: order.folder.clone(),
            env,
            stdin: Some(self.prompt_path()),
            access: Some(access),
            is_server: false,
        };

        let (mut stream, mut errors) = (Log::create(self.stream_path())?, Log::create(self.logs.0.join("stderr.log"))?);
        let (mut lines, interrupted) = (Lines::default(), self.stop.child());
        let mut read =
            |line: &str| each_line(line).map_break(|()| interrupted.stop()).continue_value().unwrap_or_default();
        let end = async {
            interrupted.stopped().await;
            GRACE
        };
        let output = |from, bytes: &[u8]| match from {
            Stream::Stderr => errors.write(bytes),
            Stream::Stdout => {
                self.alive();
                stream.write(bytes);
                lines.feed(bytes, &mut read);
            }
        };
        let exit = confinement.launcher.run(launch, end, output).await?;
        lines.flush(read);
        stream.finish()?;
        Ok(Finished { exit, stderr: output::excerpt(&errors.finish()?) })
    }
}
