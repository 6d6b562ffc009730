//! One service's server, which all the runs that need it share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::base::output::Log;
use crate::base::{Error, Result, Stopper, files, output, platform, text};
use crate::model::Service;
use crate::runtime::{RunResources, service_ports};
use crate::system::{GRACE, Launch, Launcher};

const START_WITHIN: Duration = Duration::from_secs(120);
pub(super) const PROBE_WITHIN: Duration = Duration::from_secs(20);

/// Stays alive beside a server that `up` sent to the background, so that the launcher keeps that server too, and
/// runs `down` when it is interrupted, which also happens when the supervisor dies.
const MINDER: &str = r#"trap '/bin/sh -c "$1"; exit' TERM
trap '' PIPE
/bin/sh -c "$0" & wait $! || exit
while :; do sleep 3600 & wait $!; done"#;

/// A process in the background. Dropping this ends it.
pub(super) struct Background {
    grace: oneshot::Sender<Duration>,
    task: JoinHandle<()>,
}

impl Background {
    /// `held` is dropped when it has ended.
    pub(super) fn start(launcher: Launcher, launch: Launch, log: PathBuf, held: impl Send + 'static) -> Result<Self> {
        let mut log = Log::create(log)?;
        let (grace, asked_to_end) = oneshot::channel();
        let task = tokio::spawn(async move {
            let end = async { asked_to_end.await.unwrap_or(GRACE) };
            if let Err(error) = launcher.run(launch, end, |_, bytes| log.write(bytes)).await {
                log.write(error.to_string().as_bytes());
            }
            log.finish().ok();
            drop(held);
        });
        Ok(Self { grace, task })
    }

    pub(super) fn end(self, grace: Duration) -> JoinHandle<()> {
        self.grace.send(grace).ok();
        self.task
    }
}

/// A service that is up.
pub(super) struct Server {
    /// Another process's server is only used, and is left up.
    pub(super) own: Option<Background>,
    /// They are known once it has been ready.
    pub(super) ports: Option<BTreeSet<u16>>,
}

/// Where the runs that need one service find it. It ends when the last of them lets go.
pub(super) type Slot = tokio::sync::Mutex<Option<Server>>;

/// By project and service. Otherwise the first loop or task to end would take a server from under the others.
static SLOTS: Mutex<Vec<(PathBuf, Service, Weak<Slot>)>> = Mutex::new(Vec::new());

pub(super) fn slot_for(project: PathBuf, service: &Service) -> Arc<Slot> {
    let mut slots = SLOTS.lock();
    slots.retain(|(.., slot)| slot.strong_count() > 0);
    let known = slots.iter().filter(|it| (&it.0, &it.1) == (&project, service)).find_map(|it| it.2.upgrade());
    known.unwrap_or_else(|| {
        let slot = Arc::default();
        slots.push((project, service.clone(), Arc::downgrade(&slot)));
        slot
    })
}

/// Lets go of these slots, and returns those that nobody else holds. A run that comes for one waits until it is dropped.
pub(super) fn let_go(held: Vec<Arc<Slot>>) -> Vec<OwnedMutexGuard<Option<Server>>> {
    let _nobody_joins = SLOTS.lock();
    held.into_iter().filter(|slot| Arc::strong_count(slot) == 1).flat_map(Slot::try_lock_owned).collect()
}

impl Server {
    /// Starts it, unless another process has it up. It is put in `slot` before it is ready, so that it is ended in good
    /// order whatever happens.
    pub(super) async fn start(
        slot: &mut Option<Self>,
        service: &Service,
        resources: &RunResources,
        stop: &Stopper,
    ) -> Result<()> {
        let (repository, began) = (&resources.workspace.repository, Instant::now());
        let name = text::digest(format!("{:?}", (repository.project_folder(), service)));
        let note = repository.host.scratch.join(format!("services/{name}.json"));
        let refuse = |what: &str, output: String| {
            Err(Error::could_not_run(format!("the service `{}` {what}\n{output}", service.name).trim()))
        };
        let claim = loop {
            if let Some(claim) = files::claim(&note.with_extension("lock")).await? {
                break claim;
            } else if let (true, Some(ports)) = (is_ready(service, resources, stop).await?, files::read_json(&note)) {
                *slot = Some(Self { own: None, ports: Some(ports) });
                return Ok(());
            } else if began.elapsed() > START_WITHIN {
                return refuse("is another run's, and is not ready", String::new());
            }
        };
        files::remove(&note)?;
        let is_the_owners =
            service.down.is_some() && can_fail(&service.ready) && is_ready(service, resources, stop).await?;
        let down = service.down.as_deref().filter(|_| !is_the_owners).unwrap_or_default();
        let argv = [platform::SHELL, "-c", MINDER, &service.up, down].map(Into::into).into();
        let (log, before) = (resources.log_path("service"), service_ports::listening());
        let launch = Launch { argv, is_server: true, ..outside("", resources) };
        let process = Background::start(resources.confinement.launcher.clone(), launch, log.clone(), claim)?;
        let server = slot.insert(Self { own: Some(process), ports: None });
        while !is_ready(service, resources, stop).await? {
            if server.own.iter().any(|process| process.task.is_finished()) {
                return refuse("failed to start", output::excerpt(&log));
            } else if began.elapsed() > START_WITHIN {
                return refuse("was not ready within two minutes", output::excerpt(&log));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let env = resources.recorder.read(|state| state.settings.project.env.clone());
        server.ports = Some(service_ports::of(service, &before, &env));
        files::replace(&note, serde_json::json!(server.ports).to_string())
    }
}

fn can_fail(ready: &str) -> bool {
    !lazy_regex::regex_is_match!(r"^\s*(true|:|exit 0|sleep [\d.]+)?\s*$", ready)
}

/// In the owner's checkout, since a command outside the fence must not come from the worker's.
pub(super) fn outside(command: &str, resources: &RunResources) -> Launch {
    Launch::shell(command, resources.workspace.repository.project_folder(), resources.confinement.open_env())
}

pub(super) async fn is_ready(service: &Service, resources: &RunResources, stop: &Stopper) -> Result<bool> {
    let end = async {
        tokio::time::timeout(PROBE_WITHIN, stop.stopped()).await.ok();
        Duration::ZERO
    };
    let exit = resources.confinement.launcher.run(outside(&service.ready, resources), end, |_, _| {}).await?;
    stop.check()?;
    Ok(exit.success())
}
