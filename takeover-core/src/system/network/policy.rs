//! Which hosts a command may reach, and at which addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::model::Destination;

/// What one command may reach.
#[derive(Default)]
pub(crate) struct Policy {
    pub(crate) allowed: BTreeSet<Destination>,
    /// If the project is a guest's, the hosts that were recorded for it. These, and any more, must have public addresses.
    pub(crate) guests_hosts: Option<BTreeSet<Destination>>,
    /// Every public host too.
    pub(crate) is_open: bool,
    /// It runs the owner's own code, so whatever it asks for is allowed from now on.
    pub(crate) is_recording: bool,
}

/// The addresses that a host may turn out to have, each with all that come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Public,
    Private,
    /// Loopback, and link-local addresses, where a cloud machine's credentials are served.
    Machine,
}

impl Reach {
    pub(crate) fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(it) => match it.octets() {
                // Some clouds serve credentials at the last two.
                [0 | 127, ..] | [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Machine,
                [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => Self::Private,
                _ if it.is_private() => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(it) => match (it.segments(), it.octets()) {
                ([0, ..] | [0xfe80..0xfec0, ..] | [0xfd00, 0xec2, ..], _) => Self::Machine,
                ([0x64, 0xff9b, ..], [.., a, b, c, d]) => Self::of([a, b, c, d].into()),
                ([0x2000..0x4000, ..], _) => Self::Public,
                _ => Self::Private,
            },
        }
    }
}

impl Policy {
    /// How far a connection to `asked` may go, if it may be made.
    pub(super) fn reach(&self, asked: &Destination) -> Option<Reach> {
        let spelt = if asked.is_local() { Some(Reach::Machine) } else { asked.address().map(Reach::of) };
        let reach = match () {
            () if self.allowed.iter().any(|named| named.covers(asked)) => spelt.unwrap_or(Reach::Private),
            () if self.is_recording && self.guests_hosts.is_none() => Reach::Private,
            () if self.is_recording || self.is_open || self.names(asked) => Reach::Public,
            () => return None,
        };
        (spelt <= Some(reach)).then_some(reach)
    }

    pub(super) fn names(&self, asked: &Destination) -> bool {
        self.allowed.iter().chain(self.guests_hosts.iter().flatten()).any(|named| named.covers(asked))
    }

    /// The ports of this machine that are open.
    pub(crate) fn forwarded(&self) -> Vec<u16> {
        let ports: BTreeSet<_> = self.allowed.iter().filter(|it| it.is_local()).map(Destination::port).collect();
        ports.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Reach::{Machine, Private, Public};
    use super::*;

    #[test]
    fn addresses_are_classed_however_they_are_spelt() {
        let cases = [
            (
                Machine,
                "127.8.0.1 0.0.0.0 169.254.169.254 ::1 :: fe80::1 ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe fd00:ec2::254",
            ),
            (Private, "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 224.0.0.1 fd12::1 ::ffff:10.0.0.1"),
            (Public, "8.8.8.8 172.32.0.1 2606:4700::1 64:ff9b::808:808"),
        ];
        for (reach, addresses) in cases {
            addresses.split(' ').for_each(|it| assert_eq!(Reach::of(it.parse().unwrap()), reach, "{it}"));
        }
    }

    #[test]
    fn a_guests_project_reaches_a_private_address_only_where_that_is_allowed() {
        let hosts = |host: &str| BTreeSet::from([host.parse().unwrap()]);
        let (allowed, guests_hosts) = (hosts("mirror.test"), Some(hosts("used.test")));
        let policy = Policy { allowed, guests_hosts, is_open: false, is_recording: true };
        let asked = ["mirror.test:443", "used.test:443", "other.test:443", "10.0.0.1:80"].map(|it| it.parse().unwrap());
        assert_eq!(asked.each_ref().map(|it| policy.reach(it)), [Some(Private), Some(Public), Some(Public), None]);
        let policy = Policy { is_recording: false, ..policy };
        assert_eq!(asked.each_ref().map(|it| policy.reach(it)), [Some(Private), Some(Public), None, None]);
    }

    #[test]
    fn this_machine_is_reached_only_when_it_is_named() {
        let named = ["mirror.test", "localhost:5432", "169.254.1.1"].map(|it| it.parse().unwrap());
        let policy =
            |is_open, is_recording| Policy { allowed: named.clone().into(), guests_hosts: None, is_open, is_recording };
        let cases = [
            ("mirror.test:443", [Some(Private); 3]),
            ("other.test:443", [None, Some(Public), Some(Private)]),
            ("10.0.0.1:80", [None, None, Some(Private)]),
            ("127.0.0.1:5432", [Some(Machine); 3]),
            ("169.254.1.1:80", [Some(Machine); 3]),
            ("app.localhost:80", [None; 3]),
            ("169.254.1.2:80", [None; 3]),
        ];
        for (asked, reaches) in cases {
            let policies = [policy(false, false), policy(true, false), policy(true, true)];
            assert_eq!(policies.map(|it| it.reach(&asked.parse().unwrap())), reaches, "{asked}");
        }
    }
}
