//! Gates and setup: shell commands within the fence, under a time limit, with a log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::fence::{Caches, Reach};
use crate::launcher::{GRACE, Launch};
use crate::output::{self, Log};
use crate::platform::RealPath;
use crate::workspace::Services;
use crate::{Activity, Checkout, Context, Error, Exit, Opening, Result};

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
        let fence = &self.site.confinement.fence;
        let mut reach =
            reach(if checkout.caches == Caches::Agents { &fence.worker } else { &fence.gates }, checkout.caches);
        let is_held_out = checkout.caches == Caches::HeldOut;
        reach.readable.extend(fence.held_out.iter().filter(|_| is_held_out).map(|path| self.repository().locate(path)));
        let ran =
            self.shell(if is_held_out { "held-out" } else { "gate" }, command, checkout.root(), reach, extras).await?;
        if !ran.exit.success() {
            Services::check(&self.site.recorder.read(|state| state.settings.project.services.clone()), self).await?;
        }
        Ok(ran)
    }

    pub(crate) async fn set_up(&self, command: &str, root: &Path, caches: Caches) -> Result<()> {
        let ran = self
            .shell("setup", command, root, reach(&self.site.confinement.fence.setup, caches), &Extras::default())
            .await?;
        match ran.exit {
            Exit::Code(0) => Ok(()),
            exit => Err(Error::SetupFailed { command: command.into(), exit, output: ran.excerpt() }),
        }
    }

    async fn shell(
        &self,
        kind: &str,
        command: &str,
        root: &Path,
        mut reach: Reach<'_>,
        extras: &Extras,
    ) -> Result<Ran> {
        self.carry_on()?;
        self.site.recorder.show(&Activity::Command { command: command.into() });
        let mut log = Log::create(self.log_path(kind))?;
        let folder = self.repository().within(root);
        if !folder.real_path().is_ok_and(|real| real == folder && real.is_dir()) {
            log.write(format!("the project's folder, {}, is gone\n", self.repository().prefix).as_bytes());
            return Ok(Ran { exit: Exit::Code(1), log: log.finish()? });
        }
        reach.writable.push(root.into());
        let (mut env, walls, _temp) = self.site.confinement.around(reach)?;
        for [name, separator, value] in &extras.0 {
            let variable = env.entry(name.into()).or_default();
            variable.push(format!("{}{value}", if variable.is_empty() { "" } else { separator }));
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

fn reach(opening: &Opening, caches: Caches) -> Reach<'_> {
    Reach { opening, caches, readable: Vec::new(), writable: Vec::new() }
}
