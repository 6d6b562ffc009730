//! Finds where a service listens, so that those ports can be forwarded. The owner never has to say.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::regex;

use crate::base::{platform, text};
use crate::model::Service;
use crate::system::launcher::Descendants;

/// A client that is given no port, and the one that it then uses.
const USUAL: [(&str, u16); 6] = [
    ("pg_isready", 5432),
    ("psql", 5432),
    ("redis-cli", 6379),
    ("mysqladmin", 3306),
    ("mysql", 3306),
    ("mongosh", 27017),
];

pub(super) fn listening() -> BTreeSet<u16> {
    platform::listeners().into_iter().map(|listener| listener.port).collect()
}

/// For a service that is ready, given what listened `before` it was started, and the project's variables.
pub(super) fn of(service: &Service, before: &BTreeSet<u16>, env: &BTreeMap<String, String>) -> BTreeSet<u16> {
    let (old, new): (Vec<_>, Vec<_>) = platform::listeners().into_iter().partition(|it| before.contains(&it.port));
    let ours = Descendants::beneath(std::process::id()).refresh();
    let mut ports: BTreeSet<_> = new.iter().filter(|it| platform::is_held(it, &ours)).map(|it| it.port).collect();
    // Docker and the like have a daemon listen, which may have been doing so already.
    let is_elsewhere = ports.is_empty();
    ports.extend(named(&service.up).chain(named(&service.ready)));
    let is_listening = |port: &u16| old.iter().chain(&new).any(|listener| listener.port == *port);
    let in_variables = env.iter().flat_map(|(name, value)| named(&format!("{name}={value}")).collect::<Vec<_>>());
    ports.extend(in_variables.filter(is_listening));
    if is_elsewhere && (ports.is_empty() || text::command_words(&service.up).any(is_a_manager)) {
        ports.extend(new.iter().map(|listener| listener.port));
    }
    if ports.is_empty() {
        let is_used = |client: &str| text::command_words(&service.ready).any(|word| word == client);
        ports.extend(USUAL.into_iter().filter(|(client, _)| is_used(client)).map(|(_, port)| port));
    }
    ports
}

fn is_a_manager(word: &str) -> bool {
    ["docker", "docker-compose", "podman", "podman-compose", "nerdctl", "supabase"].contains(&word)
}

fn named(text: &str) -> impl Iterator<Item = u16> {
    let ports = regex!(r"(?i)(?:localhost:|127\.0\.0\.1:|0\.0\.0\.0:|\[::1\]:|\s-p\s*|port[\s=]+)(\d{4,5})\b");
    ports.captures_iter(text).filter_map(|port| port[1].parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_read_from_commands_and_a_containers_own_are_not() {
        let commands =
            "docker run -p 5433:5432 -p 127.0.0.1:6380:6379 x; sleep 3600; x --port=8081 db://localhost:9000/x";
        assert_eq!(named(commands).collect::<Vec<_>>(), [5433, 6380, 8081, 9000]);
    }
}
