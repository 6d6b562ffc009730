//! Answers a command's connections: as a proxy at its door, and as a plain pipe at a forwarded port.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::upstream::{Target, Unreached};
use super::{Body, Policy, Reach, Upstream, reply};
use crate::model::Destination;

/// Of each kind, for one command. A program that makes up names would otherwise fill the records.
const HOSTS_KEPT: usize = 200;

/// Answers the requests that are addressed to the proxy itself.
#[async_trait]
pub(crate) trait Endpoint: Send + Sync {
    /// An error closes the connection.
    async fn answer(self: Arc<Self>, request: Request<Incoming>, proxy: Arc<Proxy>) -> io::Result<Response<Body>>;
}

/// The hosts that a command asked for, and that were not on its list or did not answer.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) recorded: BTreeSet<Destination>,
    pub(crate) refused: BTreeSet<Destination>,
    /// Those on the list that could not be reached, or that answered with an error of their own, and why.
    pub(crate) down: BTreeMap<Destination, String>,
}

pub(crate) struct Proxy {
    pub(super) policy: Policy,
    pub(crate) upstream: Upstream,
    pub(crate) endpoint: Option<Arc<dyn Endpoint>>,
    /// Hosts for an agent alone, and the header by which it is known.
    reserved: Option<(String, Vec<Destination>)>,
    pub(super) traffic: Mutex<Traffic>,
    pub(super) ended: CancellationToken,
}

impl Proxy {
    pub(crate) fn new(policy: Policy, upstream: Upstream) -> Self {
        let (endpoint, reserved, traffic, ended) = Default::default();
        Self { policy, upstream, endpoint, reserved, traffic, ended }
    }

    /// Opens `hosts` to whoever has the user and password that this returns.
    pub(crate) fn reserve(&mut self, hosts: Vec<Destination>) -> String {
        let pass = format!("agent:{}", uuid::Uuid::new_v4().simple());
        self.reserved = Some((format!("Basic {}", BASE64_STANDARD.encode(&pass)), hosts));
        pass
    }

    /// Does `work` in the background, for no longer than the command runs.
    pub(crate) fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work));
    }

    pub(super) async fn serve(self: Arc<Self>, listener: std::net::TcpListener, door: u16) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let (port, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
        loop {
            match listener.accept().await {
                Ok((client, _)) if port == door => self.spawn(self.clone().converse(client, door)),
                Ok((client, _)) => self.spawn(self.clone().forward(client, port)),
                // Out of files, most likely, until some connections end.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn forward(self: Arc<Self>, mut client: TcpStream, port: u16) -> Option<(u64, u64)> {
        let named = self.policy.allowed.iter().find(|named| named.covers(&Destination::local(port)))?;
        let mut server = self
            .upstream
            .tunnel(&Target::anywhere(named))
            .await
            .inspect_err(|_| self.note_down(named, "nothing answers there".into()))
            .ok()?;
        client.set_nodelay(true).ok()?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
    }

    async fn converse(self: Arc<Self>, client: TcpStream, door: u16) -> hyper::Result<()> {
        client.set_nodelay(true).ok();
        let service = hyper::service::service_fn(|request| self.clone().answer(request, door));
        let mut server = hyper::server::conn::http1::Builder::new();
        server.preserve_header_case(true).serve_connection(TokioIo::new(client), service).with_upgrades().await
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>, door: u16) -> io::Result<Response<Body>> {
        let asked = Target::named_by(request.uri()).filter(|asked| !Destination::local(door).covers(asked));
        let asked = match (asked, &self.endpoint) {
            (Some(asked), _) => asked,
            (None, Some(endpoint)) => return endpoint.clone().answer(request, self.clone()).await,
            (None, None) => return Ok(reply(StatusCode::BAD_REQUEST, "This is takeover's proxy.\n".into())),
        };
        let Some(reach) = self.admit(&request, &asked) else { return Ok(self.refuse(asked)) };
        let (target, is_tunnel) = (Target::within(&asked, reach, &self.policy), request.method() == Method::CONNECT);
        let answered = match is_tunnel {
            true => self.tunnel(request, &target).await,
            false => self.upstream.send(request.map(BodyExt::boxed), &target).await.map(|it| it.map(BodyExt::boxed)),
        };
        match &answered {
            Ok(response)
                if response.status().is_server_error()
                    || response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED =>
            {
                self.note_down(&asked, format!("the answer was {}", response.status()))
            }
            Err(Unreached::Failed(error)) => self.note_down(&asked, error.to_string()),
            _ => {}
        }
        match answered {
            Ok(response) => Ok(response),
            Err(Unreached::Forbidden(address)) => Ok(self.refuse(address)),
            Err(Unreached::Failed(error)) if is_tunnel => Ok(explained(StatusCode::BAD_GATEWAY, error.to_string())),
            // As it would without a proxy, the client sees a failure and no response.
            Err(Unreached::Failed(error)) => Err(error),
        }
    }

    fn note_down(&self, host: &Destination, why: String) {
        let down = &mut self.traffic.lock().down;
        if (self.policy.is_recording || self.policy.names(host)) && down.len() < HOSTS_KEPT {
            down.insert(host.clone().shortest(), why);
        }
    }

    fn admit(&self, request: &Request<Incoming>, asked: &Destination) -> Option<Reach> {
        let is_shown = |pass: &String| request.headers().get(PROXY_AUTHORIZATION).is_some_and(|shown| shown == pass);
        if self.reserved.iter().any(|(pass, hosts)| is_shown(pass) && hosts.iter().any(|host| host.covers(asked))) {
            return Some(Reach::Machine);
        }
        let reach = self.policy.reach(asked)?;
        if self.policy.is_recording && !self.policy.names(asked) {
            keep(&mut self.traffic.lock().recorded, asked.clone());
        }
        Some(reach)
    }

    async fn tunnel(&self, request: Request<Incoming>, target: &Target<'_>) -> Result<Response<Body>, Unreached> {
        let mut server = self.upstream.tunnel(target).await?;
        self.spawn(async move {
            let mut client = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
            tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
        });
        Ok(reply(StatusCode::OK, String::new()))
    }

    fn refuse(&self, host: Destination) -> Response<Body> {
        let why = format!("takeover does not allow {0}; its owner can, with --allow-host {0}", host.clone().shortest());
        keep(&mut self.traffic.lock().refused, host);
        explained(StatusCode::FORBIDDEN, why)
    }
}

/// No pattern is kept, since a kept host is allowed, or offered to be.
fn keep(hosts: &mut BTreeSet<Destination>, host: Destination) {
    hosts.extend((hosts.len() < HOSTS_KEPT && !host.host().contains('*')).then(|| host.shortest()));
}

/// Of a refused tunnel, clients show the status line at most.
fn explained(status: StatusCode, why: String) -> Response<Body> {
    let mut response = reply(status, format!("{why}\n"));
    ReasonPhrase::try_from(why).map(|phrase| response.extensions_mut().insert(phrase)).ok();
    response
}
