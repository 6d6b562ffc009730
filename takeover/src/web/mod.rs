//! The morning in a browser: the inbox, each run beside its evidence, and the owner's acts.
//!
//! The pages are forms of the [inbox](crate::Takeover::inbox) and the [report](crate::Report). What they are asked to do
//! goes to the program's [`Controls`].

mod acts;
mod guard;
mod live;
mod pages;
mod routes;
mod subject;
mod terms;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

pub use acts::{Act, Controls, NewTask, Order, Raise, Recipient};
use guard::Guard;
pub use guard::Origin;
use takeover_core::{Error, Result, inbox, text};
use tokio::net::TcpListener;

use crate::assembly::Takeover;

/// The pages for one user.
pub struct Site {
    takeover: Takeover,
    controls: Box<dyn Controls>,
    folders: Vec<PathBuf>,
    origins: Vec<Origin>,
}

/// A [`Site`] that has its port.
pub struct Listening {
    listener: TcpListener,
    guard: Arc<Guard>,
    site: Arc<Site>,
}

impl Site {
    /// One that shows what `takeover` knows of, and passes acts to `controls`.
    pub fn new(takeover: Takeover, controls: impl Controls + 'static) -> Self {
        Self { takeover, controls: Box::new(controls), folders: Vec::new(), origins: Vec::new() }
    }

    /// Offers this project for new tasks, before those that have had runs.
    #[must_use]
    pub fn project(mut self, folder: PathBuf) -> Self {
        self.folders.push(folder);
        self
    }

    /// Also answers to this address, which a proxy of the owner's passes on.
    #[must_use]
    pub fn origin(mut self, origin: Origin) -> Self {
        self.origins.push(origin);
        self
    }

    /// Takes a port on loopback, or with 0 any that is free, and makes up a token.
    pub async fn listen(self, port: u16) -> Result<Listening> {
        let refused =
            |error| Error::usage(format!("port {port} cannot be used: {error}"), "Choose another with --port.");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let guard = Guard::new(listener.local_addr().map_err(refused)?.port(), self.origins.clone());
        Ok(Listening { listener, guard: guard.into(), site: self.into() })
    }

    /// By their keys. A browser names a project only so, and never by a path.
    fn projects(&self) -> BTreeMap<String, PathBuf> {
        let all = self.folders.iter().cloned().chain(inbox::projects(self.takeover.host()));
        all.map(|folder| (key_of(&folder), folder)).collect()
    }

    fn folder(&self, key: &str) -> Result<PathBuf> {
        self.projects()
            .remove(key)
            .ok_or_else(|| Error::usage("there is no such repository", "Choose one from the inbox."))
    }
}

fn key_of(folder: &std::path::Path) -> String {
    text::digest(folder.as_os_str().as_encoded_bytes())
}

impl Listening {
    /// The addresses to open, each with the token: the one on loopback, and then each origin's.
    pub fn addresses(&self) -> Vec<String> {
        self.guard.addresses()
    }

    /// Answers requests until it is dropped.
    pub async fn serve(self) -> Result<()> {
        let guarded = routes::all(self.site).layer(axum::middleware::from_fn_with_state(self.guard, guard::admit));
        let served = axum::serve(self.listener, guarded).await;
        served.map_err(|error| Error::fault(format!("the pages cannot be served: {error}"), "No run was affected."))
    }
}
