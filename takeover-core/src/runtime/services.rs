//! Servers that the tests need, and other processes that last as long as the run.

use std::sync::Arc;
use std::time::Duration;

use crate::base::{Error, Result, Stopper, platform};
use crate::model::Service;
use crate::runtime::RunResources;
use crate::runtime::server::{self, Background, Server, Slot, is_ready, outside};
use crate::system::Launch;

#[derive(Default)]
pub(crate) struct Services {
    held: Vec<Arc<Slot>>,
    /// One of them is another process's, which may end at any time.
    pub(crate) is_borrowing: bool,
    awake: Option<Background>,
}

impl Services {
    /// Starts whatever is not up, and waits until all are ready.
    pub(crate) async fn ensure(&mut self, resources: &RunResources, stop: &Stopper) -> Result<()> {
        let mut is_borrowing = false;
        for service in &services_of(resources) {
            let slot = server::slot_for(resources.workspace.repository.project_folder(), service);
            if !self.held.iter().any(|held| Arc::ptr_eq(held, &slot)) {
                self.held.push(slot.clone());
            }
            let mut server = stop.within(Duration::ZERO, async { Ok(slot.lock().await) }).await?;
            if server.as_ref().is_none_or(|it| it.ports.is_none()) || !is_ready(service, resources, stop).await? {
                if let Some(failed) = server.take().and_then(|it| it.own) {
                    failed.end(server::PROBE_WITHIN).await.ok();
                }
                Server::start(&mut server, service, resources, stop).await?;
            }
            resources.confinement.service_ports.lock().extend(server.iter().flat_map(|it| &it.ports).flatten());
            is_borrowing |= server.iter().any(|it| it.own.is_none());
        }
        self.is_borrowing = is_borrowing;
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
            self.awake = Some(Background::start(launcher.clone(), launch, resources.log_path("awake"), ())?);
        }
        Ok(())
    }

    pub(crate) async fn stop(&mut self, grace: Duration) {
        let mut last_held = server::let_go(std::mem::take(&mut self.held));
        let all = last_held.iter_mut().filter_map(|slot| slot.take()?.own).chain(self.awake.take());
        for ending in all.map(|process| process.end(grace)).collect::<Vec<_>>() {
            ending.await.ok();
        }
    }
}

fn services_of(resources: &RunResources) -> Vec<Service> {
    resources.recorder.read(|state| state.settings.project.services.clone())
}
