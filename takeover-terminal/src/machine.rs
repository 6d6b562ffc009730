//! The machine that a command runs on.

use std::sync::LazyLock;

use takeover::Host;

/// This machine, with this program as the helper. There is one, so that all that is shown is masked of the same secrets.
pub static HOST: LazyLock<Host> =
    LazyLock::new(|| std::env::current_exe().into_iter().fold(Host::current(), Host::helper));
