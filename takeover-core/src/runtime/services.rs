//! Servers that the tests need, and other processes that last as long as the run.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::base::output::Log;
use crate::base::{Error, Result, Stopper, output, platform};
use crate::model::Service;
use crate::runtime::{RunResources, service_ports};
use crate::system::{GRACE, Launch, Launcher};

const START_WITHIN: Duration = Duration::from_secs(120);
const PROBE_WITHIN: Duration = Duration::from_secs(20);

/// Stays alive beside a server that `up` sent to the background, so that the launcher keeps that server too, and
/// runs `down` when it is interrupted, which also happens when the supervisor dies.
const MINDER: &str = r#"trap '/bin/sh -c "$1"; exit' TERM
trap '' PIPE
/bin/sh -c "$0" & wait $! || exit
while :; do sleep 3600 & wait $!; done"#;

/// A process in the background. Dropping this ends it.
struct Background {
    grace: oneshot::Sender<Duration>,
    task: JoinHandle<()>,
}

impl Background {
    fn start(launcher: Launcher, launch: Launch, log: PathBuf) -> Result<Self> {
        let mut log = Log::create(log)?;
        let (grace, asked_to_end) = oneshot::channel();
        let task = tokio::spawn(async move {
            let end = async { asked_to_end.await.unwrap_or(GRACE) };
            if let Err(error) = launcher.run(launch, end, |_, bytes| log.write(bytes)).await {
                log.write(error.to_string().as_bytes());
            }
            log.finish().ok();
        });
        Ok(Self { grace, task })
    }

    fn end(self, grace: Duration) -> JoinHandle<()> {
        self.grace.send(grace).ok();
        self.task
    }
}

#[derive(Default)]
pub(crate) struct Services {
    running: Vec<(String, Background)>,
    awake: Option<Background>,
}

impl Services {
    /// Starts whatever is not up, and waits until all are ready.
    pub(crate) async fn ensure(&mut self, resources: &RunResources, stop: &Stopper) -> Result<()> {
        for service in &services_of(resources) {
            let known = self.running.iter().position(|(name, _)| *name == service.name);
            if known.is_some() && is_ready(service, resources, stop).await? {
                continue;
            }
            if let Some(index) = known {
                self.running.remove(index).1.end(PROBE_WITHIN).await.ok();
            }
            self.start(service, resources, stop).await?;
        }
        Ok(())
    }

    async fn start(&mut self, service: &Service, resources: &RunResources, stop: &Stopper) -> Result<()> {
        let down = service.down.as_deref().unwrap_or_default();
        let argv = [platform::SHELL, "-c", MINDER, &service.up, down].map(Into::into).into();
        let (log, before) = (resources.log_path("service"), service_ports::listening());
        let server = Background::start(
            resources.confinement.launcher.clone(),
            Launch { argv, is_server: true, ..outside("", resources) },
            log.clone(),
        )?;
        self.running.push((service.name.clone(), server));
        let began = Instant::now();
        while !is_ready(service, resources, stop).await? {
            let has_failed = self.running.last().is_some_and(|(_, server)| server.task.is_finished());
            if has_failed || began.elapsed() > START_WITHIN {
                let what = if has_failed { "failed to start" } else { "was not ready within two minutes" };
                return Err(Error::could_not_run(
                    format!("the service `{}` {what}\n{}", service.name, output::excerpt(&log)).trim(),
                ));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let env = resources.recorder.read(|state| state.settings.project.env.clone());
        resources.confinement.service_ports.lock().extend(service_ports::of(service, &before, &env));
        Ok(())
    }

    /// Fails if one has gone down, in which case a red gate says nothing about the work.
    pub(crate) async fn check(resources: &RunResources, stop: &Stopper) -> Result<()> {
        for service in &services_of(resources) {
            if !is_ready(service, resources, stop).await? {
                return Err(Error::could_not_run(format!("the service `{}` went down", service.name)));
            }
        }
        Ok(())
    }

    /// Asks the system not to sleep, where it has a way to be asked.
    pub(crate) fn keep_awake(&mut self, resources: &RunResources) -> Result<()> {
        let launcher = &resources.confinement.launcher;
        if self.awake.is_none()
            && platform::STAY_AWAKE.first().and_then(|program| launcher.host.which(program)).is_some()
        {
            let launch =
                Launch { argv: platform::STAY_AWAKE.iter().map(Into::into).collect(), ..outside("", resources) };
            self.awake = Some(Background::start(launcher.clone(), launch, resources.log_path("awake"))?);
        }
        Ok(())
    }

    pub(crate) async fn stop(&mut self, grace: Duration) {
        let all = self.running.drain(..).map(|(_, server)| server).chain(self.awake.take());
        for ending in all.map(|process| process.end(grace)).collect::<Vec<_>>() {
            ending.await.ok();
        }
    }
}

/// In the owner's checkout, since a command outside the fence must not come from the worker's.
fn outside(command: &str, resources: &RunResources) -> Launch {
    Launch::shell(command, resources.workspace.repository.project_folder(), resources.confinement.open_env())
}

async fn is_ready(service: &Service, resources: &RunResources, stop: &Stopper) -> Result<bool> {
    let end = async {
        tokio::time::timeout(PROBE_WITHIN, stop.stopped()).await.ok();
        Duration::ZERO
    };
    let exit = resources.confinement.launcher.run(outside(&service.ready, resources), end, |_, _| {}).await?;
    stop.check()?;
    Ok(exit.success())
}

fn services_of(resources: &RunResources) -> Vec<Service> {
    resources.recorder.read(|state| state.settings.project.services.clone())
}
