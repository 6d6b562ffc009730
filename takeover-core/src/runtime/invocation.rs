//! What a worker is lent for one order: a fenced way to run its agent, and a way to say how that is going.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::gateway::Gateway;
use super::meter::Meter;
use crate::base::output::{Lines, Log};
use crate::base::{Exit, Result, Spend, Stopper, files, output, text};
use crate::model::{Budget, Call, Destination, Party, Role, Tier};
use crate::runtime::{Api, Entrance, Order, Program, RunResources};
use crate::store::{Activity, CallLogs};
use crate::system::network::{Passage, Policy};
use crate::system::{Caches, ExtraAccess, GRACE, Host, Launch, OwnFolder, Repository, Stream};

/// How long a program gets to exit once it has given its last word.
const LINGER: Duration = Duration::from_secs(10);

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
    pub(crate) meter: Arc<Meter>,
    home: PathBuf,
    last_sign: Mutex<Instant>,
    finished_at: Mutex<Option<Instant>>,
}

impl Invocation {
    pub(crate) fn new(resources: &Arc<RunResources>, stop: &Stopper, call: Call) -> Self {
        let meter = Meter::new(CallLogs::of(&call, &resources.logs)).into();
        let home = resources.workspace.root.join("agents").join(call.role.to_string());
        let (last_sign, finished_at) = (Instant::now().into(), Mutex::default());
        Self {
            resources: resources.clone(),
            stop: stop.child(),
            enforced: call.budget,
            call,
            meter,
            home,
            last_sign,
            finished_at,
        }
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
        &self.meter.logs.0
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
        if self.meter.said(spend) {
            self.alive();
            if self.is_out_of_budget() {
                self.stop.stop();
            }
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
        *self.last_sign.lock() = Instant::now();
    }

    /// Says whether the agent has given its last word. If its program is still there ten seconds later,
    /// [`run`](Self::run) ends it, and returns as if it had exited 0.
    pub fn finished(&self, is_finished: bool) {
        let mut since = self.finished_at.lock();
        *since = is_finished.then(|| since.unwrap_or_else(Instant::now));
    }

    async fn lingered(&self) {
        while self.finished_at.lock().is_none_or(|since| since.elapsed() < LINGER) {
            tokio::time::sleep(LINGER / 20).await;
        }
    }

    pub(crate) fn spend_so_far(&self) -> Option<Spend> {
        self.meter.so_far()
    }

    pub(crate) fn is_out_of_budget(&self) -> bool {
        self.spend_so_far().is_some_and(|spend| self.enforced.is_reached_by(spend))
    }

    pub(crate) fn silent_for(&self) -> Duration {
        self.last_sign.lock().elapsed()
    }

    pub(crate) fn prompt_path(&self) -> PathBuf {
        self.logs().join("prompt.md")
    }

    /// Where [`run`](Self::run) keeps the program's standard output.
    pub fn stream_path(&self) -> PathBuf {
        self.meter.logs.stream()
    }

    fn extra<'a>(&'a self, order: &'a Order, program: &Program) -> ExtraAccess<'a> {
        let mut extra = self.resources.access_in(&order.root, Caches::Agents, "");
        let arguments = program.argv.iter().map(Path::new).filter(|word| word.is_absolute() && word.is_file());
        extra.commands.extend(arguments.map(|path| path.to_string_lossy().into_owned()));
        extra.readable.extend(program.readable.iter().cloned());
        extra.writable.extend(program.writable.iter().chain(&order.add_dirs).cloned());
        extra
    }

    /// Puts a gateway before `api`, for the program that gets this as its entrance.
    pub(crate) fn gateway(&self, api: Arc<dyn Api>, hosts: &[Destination]) -> Result<Entrance> {
        let door = self.resources.confinement.door(&self.policy(hosts))?;
        Ok(Entrance { door, gateway: Gateway::new(api, self.call.budget, self.meter.clone()).into() })
    }

    /// A shell script that runs its arguments without what is reserved for the agent.
    pub(crate) fn inner_fence(&self) -> PathBuf {
        self.home.join("inner-fence.sh")
    }

    /// Where the agent finds a path that is reserved for it.
    pub(crate) fn seen(&self, path: &Path) -> PathBuf {
        self.resources.confinement.seen(path)
    }

    fn policy(&self, hosts: &[Destination]) -> Policy {
        let mut policy = self.resources.confinement.policy(&self.resources.confinement.fence.worker);
        policy.allowed.extend(hosts.iter().cloned());
        policy
    }

    /// The program within the fence, its way out, and its own folder.
    async fn fence(&self, order: &Order, mut program: Program) -> Result<(Launch, Passage, OwnFolder)> {
        let (confinement, script) = (&self.resources.confinement, self.inner_fence());
        let has_inner_fence = confinement.fences_network() && !program.reserved.is_empty();
        if has_inner_fence {
            // Only a file that exists can be shown.
            files::replace(&script, "exit 1")?;
            program.readable.extend([script.clone()].into_iter().chain(self.host().helper.clone()));
        }
        let policy = self.policy(&[program.implied_hosts(), program.hosts.clone()].concat());
        let (mut env, access, own_folder) = confinement.around(self.extra(order, &program))?;
        let Program { argv, env: changes, temp_variables, entrance, reserved, .. } = program;
        for (name, value) in changes {
            env.remove(&name);
            env.extend(value.map(|value| (name, value)));
        }
        if let Some(temp) = confinement.temp_as_seen(&access) {
            env.extend(temp_variables.into_iter().map(|name| (name, temp.clone().into())));
        }
        let door = entrance.as_ref().map_or_else(|| confinement.door(&policy), |it| Ok(it.door.clone()))?;
        let mut proxy = confinement.proxy(policy, &door, &mut env);
        proxy.endpoint = entrance.map(|entrance| entrance.gateway as _);

        let (folder, stdin, access) = (order.folder.clone(), Some(self.prompt_path()), Some(access));
        let mut launch = Launch { argv, folder, env, stdin, access, has_inner_fence, ..Launch::default() };
        let reserved = confinement.reserve(reserved, &mut launch, &door, &mut proxy);
        let passage = Passage::open(&door, proxy)?;
        launch.doors = Some(passage.doors.clone());
        match has_inner_fence {
            true => files::replace(&script, confinement.inner_script(reserved, &mut launch).await?)?,
            false => launch.env.extend(reserved),
        }
        Ok((launch, passage, own_folder))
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
        let (launch, passage, _own_folder) = self.fence(order, program).await?;

        let (mut stream, mut errors) = (Log::create(self.stream_path())?, Log::create(self.logs().join("stderr.log"))?);
        let (mut lines, interrupted) = (Lines::default(), self.stop.child());
        let dismissed = Stopper::default();
        let mut read = |line: &str| {
            // What it says of being dismissed is not about its work.
            if !dismissed.is_stopped() && each_line(line).is_break() {
                interrupted.stop();
            }
        };
        let end = async {
            tokio::select! {
                () = interrupted.stopped() => {}
                () = self.lingered() => dismissed.stop(),
            }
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
        let exit = self.resources.confinement.launcher.run(launch, end, output).await?;
        self.resources.note_traffic(Party::Agent, passage.close()).await?;
        lines.flush(read);
        stream.finish()?;
        Ok(Finished {
            exit: if dismissed.is_stopped() { Exit::Code(0) } else { exit },
            stderr: output::excerpt(&errors.finish()?),
        })
    }
}
