//! A host on the network, as the owner names one and as a command asks for one.

use core::net::IpAddr;
use std::fmt;
use std::str::FromStr;

use lazy_regex::{regex, regex_captures};
use serde::{Deserialize, Serialize};

const WEB_PORTS: [u16; 2] = [80, 443];
const LONGEST_NAME: usize = 253;

/// `HOST` or `HOST:PORT`. Without a port it means those of HTTP and HTTPS. A `*` stands for one part of a name or, at
/// the start, for any number of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Destination {
    host: String,
    port: Option<u16>,
}

impl Destination {
    /// A port on this machine.
    pub fn local(port: u16) -> Self {
        Self { host: "localhost".into(), port: Some(port) }
    }

    /// The hosts of the web addresses in `text`.
    pub(crate) fn in_urls(text: &str) -> impl Iterator<Item = Self> {
        regex!(r"(?i)http(s?)://(?:[^/\s]*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?").captures_iter(text).filter_map(|url| {
            let port = url.get(3).map_or(if url[1].is_empty() { ":80" } else { ":443" }, |port| port.as_str());
            format!("{}{port}", &url[2]).parse().ok().map(Self::shortest)
        })
    }

    /// The name or address, without brackets.
    pub(crate) fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(crate) fn port(&self) -> u16 {
        self.port.unwrap_or(WEB_PORTS[1])
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.host().parse().ok().map(|address: IpAddr| address.to_canonical())
    }

    /// Whether it names this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.host.rsplit('.').next() == Some("localhost")
            || self.address().is_some_and(|address| address.is_loopback() || address.is_unspecified())
    }

    /// Whether naming this allows `asked`.
    pub(crate) fn covers(&self, asked: &Self) -> bool {
        let (ours, theirs) = (self.host.rsplit('.'), asked.host.rsplit('.'));
        let (wanted, found) = (ours.clone().count(), theirs.clone().count());
        let is_same_name = (found == wanted || (found > wanted && self.host.starts_with("*.")))
            && ours.zip(theirs).all(|(our, their)| our == their || (our == "*" && asked.address().is_none()));
        let is_same_port = self.port.map_or(WEB_PORTS.contains(&asked.port()), |port| port == asked.port());
        is_same_port && (is_same_name || (self.is_local() && asked.is_local()))
    }

    /// As the owner would name it.
    #[must_use]
    pub(crate) fn shortest(self) -> Self {
        match self.is_local() {
            true => Self::local(self.port()),
            false => Self { port: self.port.filter(|port| !WEB_PORTS.contains(port)), ..self },
        }
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| format!("`{}` {why}", text.escape_debug());
        let lower = text.trim().to_lowercase();
        let form = regex_captures!(r"^(\[[\da-f:.]+\]|(?:(?:\*|[\w-]+)\.)*[\w-]+)\.?(?::(\d+))?$", &lower);
        let Some((_, host, port)) = form.filter(|(_, host, _)| host.len() <= LONGEST_NAME) else {
            return Err(refuse(match lower.as_str() {
                "*" => "is no host; to open every public one, set `network` to `open`",
                _ => "is no host; write it like example.com, *.example.com or localhost:5432, with no scheme or path",
            }));
        };
        let port = match port.parse() {
            Ok(port @ 1..) => Some(port),
            _ if port.is_empty() => None,
            _ => return Err(refuse("has a port that is not from 1 to 65535")),
        };
        let destination = Self { host: host.into(), port };
        match destination.is_local() && port.is_none() {
            true => Err(refuse("needs the port to forward, as in localhost:5432")),
            false => Ok(destination),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_covers_only_its_own_host_and_ports() {
        let cases = [
            (" Example.COM. ", "example.com:80", true),
            ("example.com", "example.com:8443", false),
            ("example.com:8443", "example.com:443", false),
            ("example.com", "a.example.com:443", false),
            ("example.com", "example.com.evil.test:443", false),
            ("*.example.com", "a.b.example.com:443", true),
            ("*.example.com", "example.com:443", false),
            ("sts.*.example.com", "sts.eu.example.com:443", true),
            ("sts.*.example.com", "sts.bucket.s3.example.com:443", false),
            ("*.254", "169.254.169.254:80", false),
            ("localhost:5432", "[::1]:5432", true),
            ("localhost:5432", "127.0.0.1:5433", false),
        ];
        for (named, asked, covers) in cases {
            let [named, asked] = [named, asked].map(|it| it.parse::<Destination>().unwrap());
            assert_eq!(named.covers(&asked), covers, "{named} {asked}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused_with_the_remedy() {
        let cases = [
            ("", "no host"),
            ("*", "`network`"),
            ("https://example.com/x", "no scheme"),
            ("a.test,b.test", "no host"),
            ("a.test:0", "1 to 65535"),
            ("a.test:65536", "1 to 65535"),
            ("localhost", "localhost:5432"),
        ];
        for (text, remedy) in cases {
            assert!(text.parse::<Destination>().unwrap_err().contains(remedy), "{text}");
        }
    }

    #[test]
    fn hosts_are_found_in_addresses_without_their_passwords() {
        let text = "sparse+https://me@corp.test:p@w@a.test/x,http://b.test:8081/ \"http://127.0.0.1/\"";
        let found: Vec<_> = Destination::in_urls(text).map(String::from).collect();
        assert_eq!(found, ["a.test", "b.test:8081", "localhost:80"]);
    }
}
