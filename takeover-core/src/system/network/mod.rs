//! The supervisor's proxy, which is a fenced command's only way out.

mod message;
mod policy;
mod proxy;
mod tls;
mod upstream;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

pub(crate) use message::{Body, reply, whole};
pub(crate) use policy::{Policy, Reach};
pub(crate) use proxy::{Endpoint, Proxy, Traffic};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::DropGuard;
pub(crate) use upstream::Upstream;

use crate::base::{At, Result};
use crate::system::launcher::Doors;

/// From here up is the proxy's port in a private network. No well-known server has it, and no client is given it.
const PRIVATE_PORT: u16 = 19128;

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection, however it was made.
type Wire = Box<dyn Duplex>;

/// Where a command will find the proxy.
#[derive(Clone, Debug)]
pub(crate) struct Door {
    pub(crate) port: u16,
    /// In a private network, the listener comes with the command.
    listener: Option<Arc<TcpListener>>,
}

impl Door {
    /// In a network that has these ports forwarded.
    pub(crate) fn private(taken: &[u16]) -> Self {
        Self { port: (PRIVATE_PORT..).find(|port| !taken.contains(port)).unwrap_or(PRIVATE_PORT), listener: None }
    }

    /// On this machine's loopback.
    pub(crate) fn shared() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).at("loopback")?;
        Ok(Self { port: listener.local_addr().at("loopback")?.port(), listener: Some(listener.into()) })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

/// The proxy, for as long as one command runs. Dropping it ends every connection.
pub(crate) struct Passage {
    proxy: Arc<Proxy>,
    pub(crate) doors: Doors,
    _end: DropGuard,
}

impl Passage {
    pub(crate) fn open(door: &Door, proxy: Proxy) -> Result<Self> {
        let (opened, mut listeners) = tokio::sync::mpsc::unbounded_channel();
        if let Some(listener) = &door.listener {
            opened.send(listener.try_clone().at("loopback")?).ok();
        }
        let (proxy, port) = (Arc::new(proxy), door.port);
        let serving = proxy.clone();
        proxy.spawn(async move {
            while let Some(listener) = listeners.recv().await {
                serving.spawn(serving.clone().serve(listener, port));
            }
        });
        let doors = Doors { ports: [vec![port], proxy.policy.forwarded()].concat(), opened };
        Ok(Self { _end: proxy.ended.clone().drop_guard(), proxy, doors })
    }

    pub(crate) fn close(self) -> Traffic {
        std::mem::take(&mut self.proxy.traffic.lock())
    }
}
