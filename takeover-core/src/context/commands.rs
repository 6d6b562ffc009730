//! Gates and setup: shell commands within the fence, under a time limit, with a log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::fence::{self, Caches, Reach};
use crate::launcher::{GRACE, Launch};
use crate::output::{self, Log};
use crate::platform::RealPath;
use crate::workspace::{GATES, Services};
use crate::{Activity, Checkout, Context, Error, Exit, Result, State};

/// A command that has run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ran {
    /// How it ended.
    pub exit: Exit,
    /// The file that holds both of its outputs.
    pub log: PathBuf,
}

impl Ran {
    /// The first failures in its output, and the end of it: some 6 KB at most, as plain text.
    pub fn excerpt(&self) -> String {
        output::excerpt(&self.log)
    }

    /// Calls `each` with every line of its output.
    pub fn each_line(&self, each: impl FnMut(&str)) {
        output::each_line(&self.log, each);
    }
}

/// Additions to a command's environment.
#[derive(Clone, Debug, Default)]
pub struct Extras(Vec<[String; 3]>);

impl Extras {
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
    pub async fn run(&self, checkout: &Checkout, command: &str) -> Result<Ran> {
        self.run_with(checkout, command, &Extras::default()).await
    }

    /// Like [`run`](Self::run), with more in its environment.
    pub async fn run_with(&self, checkout: &Checkout, command: &str, extras: &Extras) -> Result<Ran> {
        let kind = if checkout.caches == Caches::HeldOut { "held-out" } else { "gate" };
        let ran = self.shell(kind, command, self.reach_in(checkout.root(), checkout.caches, command), extras).await?;
        if !ran.exit.success() {
            Services::check(&self.site.recorder.read(|state| state.settings.project.services.clone()), self).await?;
        }
        Ok(ran)
    }

    /// What the owner can do, if the `output` of the latest gate shows that it lacked something which they have: an
    /// uncommitted file, or a path or a variable that the fence keeps from it.
    pub fn remedy_for_gate(&self, output: &str) -> Result<Option<String>> {
        let root = self.site.workspace.root.join(GATES);
        self.site.confinement.remedy(self.reach_in(&root, Caches::Gates, ""), "gates", output)
    }

    /// The same for a setup command.
    pub(crate) fn remedy_for_setup(&self, command: &str, output: &str) -> Result<Option<String>> {
        let root = self.site.workspace.root.join(GATES);
        self.site.confinement.remedy(self.reach_of_setup(&root, Caches::Gates, command), "setup", output)
    }

    pub(crate) async fn set_up(&self, command: &str, root: &Path, caches: Caches) -> Result<()> {
        let ran = self.shell("setup", command, self.reach_of_setup(root, caches, command), &Extras::default()).await?;
        match ran.exit {
            Exit::Code(0) => Ok(()),
            exit => Err(Error::SetupFailed { command: command.into(), exit, output: ran.excerpt() }),
        }
    }

    fn reach_of_setup<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> Reach<'a> {
        let (opening, commands) = (&self.site.confinement.fence.setup, vec![command.into()]);
        Reach { opening, caches, root, commands, readable: Vec::new(), writable: Vec::new() }
    }

    /// A command in an agents' checkout may be a model's, so what it names is not shown for that.
    pub(crate) fn reach_in<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> Reach<'a> {
        let (fence, mut commands) = (&self.site.confinement.fence, self.site.recorder.read(State::gate_commands));
        commands.extend((caches != Caches::Agents).then(|| command.into()));
        let held_out = fence.held_out.iter().filter(|_| caches == Caches::HeldOut);
        let readable = held_out.map(|path| self.repository().locate(path)).collect();
        let opening = if caches == Caches::Agents { &fence.worker } else { &fence.gates };
        Reach { opening, caches, root, commands, readable, writable: Vec::new() }
    }

    async fn shell(&self, kind: &str, command: &str, reach: Reach<'_>, extras: &Extras) -> Result<Ran> {
        self.carry_on()?;
        self.site.recorder.show(&Activity::Command { command: command.into() });
        let mut log = Log::create(self.log_path(kind))?;
        let folder = self.repository().within(reach.root);
        if !folder.real_path().is_ok_and(|real| real == folder && real.is_dir()) {
            log.write(format!("the project's folder, {}, is gone\n", self.repository().prefix).as_bytes());
            return Ok(Ran { exit: Exit::Code(1), log: log.finish()? });
        }
        let (mut env, walls, _temp) = self.site.confinement.around(reach)?;
        for [name, separator, value] in &extras.0 {
            fence::append(&mut env, name, separator, value);
        }
        let launch = Launch { walls: Some(walls), ..Launch::shell(command, folder, env) };
        let limit = self.site.recorder.read(|state| state.time_limits().gate);
        let end = async {
            // An interrupted test runner often says where it was stuck.
            tokio::time::timeout(limit, self.cancelled()).await.map_or(GRACE, |()| Duration::from_millis(500))
        };
        let exit = self.site.confinement.launcher.run(launch, end, |_, bytes| log.write(bytes)).await?;
        self.carry_on()?;
        Ok(Ran { exit: if exit == Exit::Ended { Exit::TimedOut(limit) } else { exit }, log: log.finish()? })
    }
}
