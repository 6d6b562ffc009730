//! Servers that the tests need, and other processes that last as long as the run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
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

/// A service that is up.
struct Server {
    process: Background,
    ports: BTreeSet<u16>,
}

/// Where the runs that need one service find it. It ends when the last of them lets go.
type Slot = tokio::sync::Mutex<Option<Server>>;

/// By project and service. Otherwise the first loop or task to end would take a server from under the others.
static SLOTS: Mutex<Vec<(PathBuf, Service, Weak<Slot>)>> = Mutex::new(Vec::new());

fn slot_for(project: PathBuf, service: &Service) -> Arc<Slot> {
    let mut slots = SLOTS.lock();
    slots.retain(|(.., slot)| slot.strong_count() > 0);
    let known = slots.iter().filter(|it| (&it.0, &it.1) == (&project, service)).find_map(|it| it.2.upgrade());
    known.unwrap_or_else(|| {
        let slot = Arc::default();
        slots.push((project, service.clone(), Arc::downgrade(&slot)));
        slot
    })
}

impl Server {
    /// The process is put in `slot` before it is ready, so that it is ended in good order whatever happens.
    async fn start(slot: &mut Option<Self>, service: &Service, resources: &RunResources, stop: &Stopper) -> Result<()> {
        let down = service.down.as_deref().unwrap_or_default();
        let argv = [platform::SHELL, "-c", MINDER, &service.up, down].map(Into::into).into();
        let (log, before) = (resources.log_path("service"), service_ports::listening());
        let process = Background::start(
            resources.confinement.launcher.clone(),
            Launch { argv, is_server: true, ..outside("", resources) },
            log.clone(),
        )?;
        let (server, began) = (slot.insert(Self { process, ports: BTreeSet::new() }), Instant::now());
        while !is_ready(service, resources, stop).await? {
            let has_failed = server.process.task.is_finished();
            if has_failed || began.elapsed() > START_WITHIN {
                let what = if has_failed { "failed to start" } else { "was not ready within two minutes" };
                return Err(Error::could_not_run(
                    format!("the service `{}` {what}\n{}", service.name, output::excerpt(&log)).trim(),
                ));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let env = resources.recorder.read(|state| state.settings.project.env.clone());
        server.ports = service_ports::of(service, &before, &env);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Services {
    held: Vec<Arc<Slot>>,
    awake: Option<Background>,
}

impl Services {
    /// Starts whatever is not up, and waits until all are ready.
    pub(crate) async fn ensure(&mut self, resources: &RunResources, stop: &Stopper) -> Result<()> {
        for service in &services_of(resources) {
            let slot = slot_for(resources.workspace.repository.project_folder(), service);
            if !self.held.iter().any(|held| Arc::ptr_eq(held, &slot)) {
                self.held.push(slot.clone());
            }
            let mut server = stop.within(Duration::ZERO, async { Ok(slot.lock().await) }).await?;
            if server.is_none() || !is_ready(service, resources, stop).await? {
                if let Some(failed) = server.take() {
                    failed.process.end(PROBE_WITHIN).await.ok();
                }
                Server::start(&mut server, service, resources, stop).await?;
            }
            resources.confinement.service_ports.lock().extend(server.iter().flat_map(|it| &it.ports));
        }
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
        // A run that comes for one of these meanwhile waits until it is down.
        let mut last_held: Vec<_> = {
            let _nobody_joins = SLOTS.lock();
            self.held.drain(..).filter(|slot| Arc::strong_count(slot) == 1).flat_map(Slot::try_lock_owned).collect()
        };
        let all = last_held.iter_mut().filter_map(|slot| Some(slot.take()?.process)).chain(self.awake.take());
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
