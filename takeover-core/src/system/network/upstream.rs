//! Reaches a host as the owner would: through their own proxy if they have one, and trusting their certificates.

use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::select_ok;
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::tls::Tls;
use super::{Body, Policy, Reach, Wire, whole};
use crate::model::Destination;
use crate::system::Env;

const PATIENCE: Duration = Duration::from_secs(30);
/// Each of a host's addresses gets this start on the next.
const HEAD_START: Duration = Duration::from_millis(250);
const AUTHORITIES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CODEX_CA_CERTIFICATE"];
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

/// A host, and the addresses at which it may be reached.
pub(super) struct Target<'a> {
    host: &'a Destination,
    reach: Reach,
    /// An address that this names is allowed whatever its kind.
    policy: Option<&'a Policy>,
}

pub(super) enum Unreached {
    /// It turned out to be somewhere that it may not be. This is what the owner would have to name.
    Forbidden(Destination),
    Failed(io::Error),
}

impl From<io::Error> for Unreached {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

impl<'a> Target<'a> {
    pub(super) fn anywhere(host: &'a Destination) -> Self {
        Self { host, reach: Reach::Machine, policy: None }
    }

    pub(super) fn within(host: &'a Destination, reach: Reach, policy: &'a Policy) -> Self {
        Self { host, reach, policy: Some(policy) }
    }

    pub(super) fn named_by(uri: &Uri) -> Option<Destination> {
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        format!("{}:{port}", uri.host()?).parse().ok()
    }

    /// The name is looked up once, so that the addresses which are checked are those that are dialled.
    async fn addresses(&self) -> Result<Vec<SocketAddr>, Unreached> {
        let name = if self.host.is_local() && self.host.address().is_none() { "localhost" } else { self.host.host() };
        let found = tokio::net::lookup_host((name, self.host.port())).await?;
        let named = |address: &SocketAddr| address.to_string().parse::<Destination>().ok();
        let (allowed, forbidden): (Vec<_>, Vec<_>) = found.partition(|address| {
            Reach::of(address.ip()) <= self.reach
                || self.policy.zip(named(address)).is_some_and(|(policy, address)| policy.names(&address))
        });
        match forbidden.first().filter(|_| allowed.is_empty()) {
            Some(address) => {
                let address = named(address).filter(|_| Reach::of(address.ip()) == Reach::Machine);
                Err(Unreached::Forbidden(address.unwrap_or_else(|| self.host.clone())))
            }
            None => Ok(allowed),
        }
    }

    async fn dial(&self) -> Result<Wire, Unreached> {
        let attempt = async |(place, address)| {
            if place > 0 {
                tokio::time::sleep(HEAD_START * place).await;
            }
            tokio::time::timeout(PATIENCE, TcpStream::connect::<SocketAddr>(address)).await?
        };
        let addresses = self.addresses().await?;
        // Loopback answers at once.
        let places = (0..).map(|place| if self.host.is_local() { 0 } else { place });
        let attempts: Vec<_> = places.zip(addresses).map(|it| Box::pin(attempt(it))).collect();
        if attempts.is_empty() {
            return Err(io::Error::other("it has no address").into());
        }
        let (stream, _) = select_ok(attempts).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

/// The owner's way to the network.
pub(crate) struct Upstream {
    proxies: Matcher,
    /// The one that their package managers' settings name. The model is not reached through that.
    for_packages: Matcher,
    authorities: Vec<PathBuf>,
    tls: OnceLock<Result<Tls, String>>,
}

impl Upstream {
    pub(crate) fn of(env: &Env, for_packages: Option<&str>) -> Self {
        let var = |name: &str| env.get(OsStr::new(name)).filter(|value| !value.is_empty());
        let either = |name: &str| {
            let value = var(&name.to_lowercase()).or(var(name));
            value.map(|value| value.to_string_lossy().into_owned()).unwrap_or_default()
        };
        let builder = || Matcher::builder().no(either("NO_PROXY"));
        Self {
            proxies: builder()
                .all(either("ALL_PROXY"))
                .http(either("HTTP_PROXY"))
                .https(either("HTTPS_PROXY"))
                .build_lossy(),
            for_packages: builder().all(for_packages.unwrap_or_default()).build_lossy(),
            authorities: AUTHORITIES.into_iter().filter_map(var).map(PathBuf::from).collect(),
            tls: OnceLock::new(),
        }
    }

    /// Sends a request to an address that the owner chose.
    pub(crate) async fn request(&self, request: Request<Body>) -> io::Result<Response<Incoming>> {
        let host = Target::named_by(request.uri()).ok_or_else(|| io::Error::other("the address names no host"))?;
        self.send(request, &Target::anywhere(&host)).await.map_err(|unreached| match unreached {
            Unreached::Failed(error) => error,
            Unreached::Forbidden(_) => io::ErrorKind::PermissionDenied.into(),
        })
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Body>,
        to: &Target<'_>,
    ) -> Result<Response<Incoming>, Unreached> {
        let uri = request.uri().clone();
        let authority = uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
        drop_hop_by_hop(request.headers_mut());
        request.headers_mut().insert(HOST, HeaderValue::from_str(authority).map_err(io::Error::other)?);
        *request.uri_mut() = uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
        let wire = if uri.scheme_str() == Some("https") {
            self.tls()?.wrap(to.host.host(), self.tunnel(to).await?).await?
        } else {
            match self.proxy_for("http", to).await? {
                Some(proxy) if !is_socks(&proxy) => {
                    request.headers_mut().extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
                    *request.uri_mut() = uri;
                    self.reach_proxy(&proxy).await?
                }
                Some(proxy) => through_socks(&proxy, to.host).await?,
                None => to.dial().await?,
            }
        };
        let mut response = exchange(wire, request).await?;
        drop_hop_by_hop(response.headers_mut());
        Ok(response)
    }

    pub(super) async fn tunnel(&self, to: &Target<'_>) -> Result<Wire, Unreached> {
        let proxy = match self.proxy_for("https", to).await? {
            Some(proxy) if is_socks(&proxy) => return Ok(through_socks(&proxy, to.host).await?),
            Some(proxy) => proxy,
            None => return to.dial().await,
        };
        let connect = Request::connect(to.host.to_string()).header(HOST, to.host.to_string());
        let mut connect = connect.body(whole("")).map_err(io::Error::other)?;
        connect.headers_mut().extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
        let response = exchange(self.reach_proxy(&proxy).await?, connect).await?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("your own proxy answered {}", response.status())).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }

    async fn proxy_for(&self, scheme: &str, to: &Target<'_>) -> Result<Option<Intercept>, Unreached> {
        let uri: Uri = format!("{scheme}://{}", to.host).parse().map_err(io::Error::other)?;
        let for_packages = || self.for_packages.intercept(&uri).filter(|_| to.reach != Reach::Machine);
        let proxy = self.proxies.intercept(&uri).or_else(for_packages).filter(|_| !to.host.is_local());
        // Behind a proxy, names often do not resolve at all. One that does must still be public.
        if proxy.is_some()
            && to.reach == Reach::Public
            && let Err(forbidden @ Unreached::Forbidden(_)) = to.addresses().await
        {
            return Err(forbidden);
        }
        Ok(proxy)
    }

    async fn reach_proxy(&self, proxy: &Intercept) -> Result<Wire, Unreached> {
        let host = Target::named_by(proxy.uri()).ok_or_else(|| io::Error::other("your proxy's address has no host"))?;
        let wire = Target::anywhere(&host).dial().await.map_err(|unreached| match unreached {
            Unreached::Failed(error) => {
                io::Error::other(format!("your own proxy, {host}, was not reached: {error}")).into()
            }
            forbidden => forbidden,
        })?;
        Ok(if proxy.uri().scheme_str() == Some("https") { self.tls()?.wrap(host.host(), wire).await? } else { wire })
    }

    fn tls(&self) -> io::Result<&Tls> {
        let tls = self.tls.get_or_init(|| Tls::trusting(&self.authorities).map_err(|error| error.to_string()));
        tls.as_ref().map_err(|error| io::Error::other(error.clone()))
    }
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

async fn through_socks(proxy: &Intercept, host: &Destination) -> io::Result<Wire> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    let mut socks = SocksV5::new(proxy.uri().clone(), connector);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.into(), password.into());
    }
    let uri = format!("https://{host}").parse().map_err(io::Error::other)?;
    Ok(Box::new(
        socks
            .call(uri)
            .await
            .map_err(|error| io::Error::other(format!("your own proxy failed, as SOCKS5: {error}")))?
            .into_inner(),
    ))
}

/// The connection lasts as long as the response does.
async fn exchange(wire: Wire, request: Request<Body>) -> io::Result<Response<Incoming>> {
    let mut client = hyper::client::conn::http1::Builder::new();
    let handshake = client.preserve_header_case(true).handshake(TokioIo::new(wire));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await.map_err(io::Error::other)
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    HOP_BY_HOP.iter().for_each(|name| drop(headers.remove(*name)));
}
