//! Gates and setup: shell commands within the fence, under a time limit, with a log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use crate::base::output::Log;
use crate::base::{Error, Exit, RealPath, Result, output};
use crate::model::Party;
use crate::runtime::{Context, Services};
use crate::store::Activity;
use crate::system::network::{Passage, Policy};
use crate::system::{Caches, Checkout, ExtraAccess, GATES, GRACE, Installer, Launch, fence};

/// A command that has run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandOutput {
    /// How it ended.
    pub exit: Exit,
    /// The file that holds both of its outputs.
    pub log: PathBuf,
    /// An allowed host that it could not get through to, and why.
    pub outage: Option<String>,
}

impl CommandOutput {
    /// The first failures in its output, and the end of it: some 6 KB at most, as plain text.
    pub fn excerpt(&self) -> String {
        output::excerpt(&self.log)
    }

    /// The name of its log among the run's.
    pub fn log_name(&self) -> Option<String> {
        Some(format!("{}/{}", self.log.parent()?.file_name()?.display(), self.log.file_name()?.display()))
    }

    /// Calls `each` with every line of its output.
    pub fn each_line(&self, each: impl FnMut(&str)) {
        output::each_line(&self.log, each);
    }
}

/// Additions to a command's environment.
#[derive(Clone, Debug, Default)]
pub struct ExtraEnv(Vec<[String; 3]>);

impl ExtraEnv {
    /// Adds `value` to the end of a variable, after `separator` if the variable is set already.
    #[must_use]
    pub fn append(mut self, name: &str, separator: &str, value: &str) -> Self {
        self.0.push([name, separator, value].map(String::from));
        self
    }
}

impl Context {
    /// Runs a shell command in a checkout's project folder, within the fence and the gates' time limit, with no input.
    ///
    /// A command that fails is no error, unless one of the project's services has gone down.
    pub async fn run(&self, checkout: &Checkout, command: &str) -> Result<CommandOutput> {
        self.run_with(checkout, command, &ExtraEnv::default()).await
    }

    /// Like [`run`](Self::run), with more in its environment.
    pub async fn run_with(&self, checkout: &Checkout, command: &str, extra_env: &ExtraEnv) -> Result<CommandOutput> {
        if checkout.caches != Caches::Agents {
            self.repository().check_gate(command).await?;
        }
        let kind = if checkout.caches == Caches::HeldOut { "held-out" } else { "gate" };
        let mut may_retry = self.services.lock().await.is_borrowing;
        loop {
            let mut extra = self.resources.access_in(checkout.root(), checkout.caches, command);
            extra.own_caches = checkout.own_caches.as_deref();
            // What setup installed may link to what it downloaded.
            extra.readable.extend(extra.own_caches.map(|_| Caches::Downloads.folder(&self.repository().caches())));
            let ran = self.shell(kind, command, extra, extra_env).await?;
            match if ran.exit.success() { Ok(()) } else { Services::check(&self.resources, &self.stop).await } {
                // The process that had started it has left, which is nobody's fault.
                Err(Error::CouldNotRun { .. }) if std::mem::take(&mut may_retry) => self.ensure_services().await?,
                checked => return checked.map(|()| ran),
            }
        }
    }

    /// What the owner can do, if the `output` of the latest gate shows that it lacked something which they have: an
    /// uncommitted file, or a path or a variable that the fence keeps from it.
    pub fn remedy_for_gate(&self, output: &str) -> Result<Option<String>> {
        let root = self.resources.workspace.root.join(GATES);
        let extra = self.resources.access_in(&root, Caches::Gates, "");
        self.resources.confinement.remedy(extra, "gates", output, &self.state().refusals)
    }

    /// The same for a setup command.
    pub(crate) fn remedy_for_setup(&self, command: &str, output: &str) -> Result<Option<String>> {
        let root = self.resources.workspace.root.join(GATES);
        let extra = self.resources.access_of_setup(&root, Caches::Gates, command);
        let down = self.resources.down_for_setup.lock().pop_first();
        let down =
            down.map(|(host, why)| format!("It did not get through to {host}: {why}. Put that right, then try again."));
        Ok(self.resources.confinement.remedy(extra, "setup", output, &self.state().refusals)?.or(down))
    }

    async fn shell(
        &self,
        kind: &str,
        command: &str,
        extra: ExtraAccess<'_>,
        extra_env: &ExtraEnv,
    ) -> Result<CommandOutput> {
        self.check_cancelled()?;
        self.resources.recorder.show(&Activity::Command { command: command.into() });
        let mut log = Log::create(self.resources.log_path(kind))?;
        let folder = self.repository().within(extra.root);
        if !folder.real_path().is_ok_and(|real| real == folder && real.is_dir()) {
            log.write(format!("the project's folder, {}, is gone\n", self.repository().prefix).as_bytes());
            return Ok(CommandOutput { exit: Exit::Code(1), log: log.finish()?, outage: None });
        }
        let (confinement, party) = (&self.resources.confinement, extra.party);
        let policy = Policy { is_recording: self.resources.is_recording(), ..confinement.policy(extra.opening) };
        let (mut env, access, _own_folder) = confinement.around(extra)?;
        let open = || {
            let door = confinement.door(&policy)?;
            // Node warns of this, which would change what a gate prints.
            env.extend((party == Party::Setup).then(|| ("NODE_USE_ENV_PROXY".into(), "1".into())));
            Passage::open(&door, confinement.proxy(policy, &door, &mut env))
        };
        let passage = confinement.fences_network().then(open).transpose()?;
        for [name, separator, value] in &extra_env.0 {
            fence::append(&mut env, name, separator, value);
        }
        let doors = passage.as_ref().map(|passage| passage.doors.clone());
        let launch = Launch { access: Some(access), doors, ..Launch::shell(command, folder, env) };
        let limit = self.resources.recorder.read(|state| state.time_limits().gate);
        let end = async {
            // An interrupted test runner often says where it was stuck.
            tokio::time::timeout(limit, self.cancelled()).await.map_or(GRACE, |()| Duration::from_millis(500))
        };
        let exit = confinement.launcher.run(launch, end, |_, bytes| log.write(bytes)).await?;
        let traffic = passage.map(Passage::close).unwrap_or_default();
        let outage = traffic.down.first_key_value().map(|(host, why)| format!("{host} is down: {why}"));
        self.resources.note_traffic(party, traffic).await?;
        self.check_cancelled()?;
        Ok(CommandOutput {
            exit: if exit == Exit::Ended { Exit::TimedOut(limit) } else { exit },
            log: log.finish()?,
            outage,
        })
    }
}

#[async_trait]
impl Installer for Context {
    async fn set_up(&self, command: &str, root: &Path, caches: Caches) -> Result<()> {
        let ran = self
            .shell("setup", command, self.resources.access_of_setup(root, caches, command), &ExtraEnv::default())
            .await?;
        match ran.exit {
            Exit::Code(0) => Ok(()),
            exit => Err(Error::SetupFailed { command: command.into(), exit, output: ran.excerpt() }),
        }
    }
}
