//! Gives one command its way out through the proxy, and tells its tools where that is.

use super::{Confinement, append};
use crate::base::Result;
use crate::model::{Destination, Network, Opening, Profile, Tier};
use crate::system::Env;
use crate::system::network::{Door, Policy, Proxy, Upstream};

/// Each is also set in lower case, which is all that some programs read.
const PROXIES: [&str; 2] = ["HTTP_PROXY", "HTTPS_PROXY"];
const LOCAL: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];
/// These beat a proxy in the tool's own settings.
const OVERRIDES: [&str; 6] = [
    "npm_config_proxy",
    "npm_config_https_proxy",
    "PIP_PROXY",
    "CARGO_HTTP_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
/// Java reads no proxy variable. `JAVA_TOOL_OPTIONS` would reach every JVM, but each would print a line about it.
const JAVA_OPTIONS: [&str; 3] = ["MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"];

impl Confinement {
    pub(crate) fn fences_network(&self) -> bool {
        self.launcher.tier.fences_files() && self.fence.profile != Profile::Open
    }

    /// What a command with this opening may reach.
    pub(crate) fn policy(&self, opening: &Opening) -> Policy {
        if !self.fences_network() {
            return Policy::default();
        }
        let (mut allowed, is_guests) = (self.repository.kept_hosts(), self.repository.host.is_for_guests);
        let guests_hosts = is_guests.then(|| std::mem::take(&mut allowed));
        allowed.extend(self.registries.hosts.iter().chain(&opening.hosts).cloned());
        allowed.extend(self.service_ports.lock().iter().copied().map(Destination::local));
        Policy { allowed, guests_hosts, is_open: opening.network == Some(Network::Open), is_recording: false }
    }

    pub(crate) fn door(&self, policy: &Policy) -> Result<Door> {
        match self.fences_network() && self.launcher.tier == Tier::Bubblewrap {
            true => Ok(Door::private(&policy.forwarded())),
            false => Door::shared(),
        }
    }

    /// A proxy that chains to the one that `env` names. From now on `env` names this one.
    pub(crate) fn proxy(&self, policy: Policy, door: &Door, env: &mut Env) -> Proxy {
        let proxy = Proxy::new(policy, Upstream::of(env, self.registries.proxy.as_deref()));
        if !self.fences_network() {
            ["NO_PROXY", "no_proxy"].iter().for_each(|name| append(env, name, ",", "127.0.0.1"));
            return proxy;
        }
        let is_set = |name: &&str| env.keys().any(|set| set.eq_ignore_ascii_case(name));
        let overridden: Vec<_> =
            OVERRIDES.into_iter().filter(|it| self.registries.proxy.is_some() || is_set(it)).collect();
        env.retain(|name, _| !OVERRIDES.iter().chain(&["ALL_PROXY"]).any(|it| name.eq_ignore_ascii_case(it)));
        env.extend(overridden.into_iter().map(|name| (name.into(), door.url().into())));
        env.extend(proxy_variables(&door.url(), &LOCAL.join(",")));
        env.insert("YARN_HTTPS_PROXY".into(), door.url().into());
        if self.registries.proxy.is_some() {
            super::variables::set_for_git(env, "http.proxy", &door.url());
        }
        let properties =
            ["http", "https"].map(|it| format!("-D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={}", door.port));
        let properties = properties.join(" ") + " -Daether.connector.http.useSystemProperties=true";
        JAVA_OPTIONS.iter().for_each(|name| append(env, name, " ", &properties));
        proxy
    }
}

/// The variables that send everything but `direct` to the proxy at `url`.
pub(super) fn proxy_variables(url: &str, direct: &str) -> Env {
    let values = PROXIES.map(|name| (name, url)).into_iter().chain([("NO_PROXY", direct)]);
    values
        .flat_map(|(name, value)| [name.into(), name.to_lowercase()].map(|name| (name.into(), value.into())))
        .collect()
}
