//! A second fence, around an agent's own commands, that keeps from them what is reserved for the agent.

use std::ffi::OsString;
use std::path::PathBuf;

use super::helper::Job;
use super::{FileAccess, Launch, Launcher, RESERVED, seatbelt};
use crate::base::Result;
use crate::model::Tier;

/// What puts it up.
#[derive(Clone, Copy, Debug)]
pub(crate) enum InnerFence {
    Landlock,
    /// For a program without a helper, or a kernel without Landlock. Ubuntu does not let it nest.
    Bubblewrap,
    Seatbelt,
}

impl InnerFence {
    pub(super) fn candidates(tier: Tier) -> &'static [Self] {
        match tier {
            Tier::Bubblewrap => &[Self::Landlock, Self::Bubblewrap],
            Tier::Landlock => &[Self::Landlock],
            Tier::Seatbelt => &[Self::Seatbelt],
            _ => &[],
        }
    }

    /// The words that go before a command which `launch` starts.
    pub(crate) fn argv(self, launcher: &Launcher, launch: &Launch) -> Result<Vec<OsString>> {
        let access = launch.access.clone().unwrap_or_default();
        Ok(match self {
            Self::Landlock => {
                let hidden: Vec<PathBuf> = match launcher.tier {
                    Tier::Bubblewrap => vec![RESERVED.into()],
                    _ => access.reserved.into_iter().map(|share| share.path).collect(),
                };
                let opened = access.readable.into_iter().chain(access.writable);
                let shown = opened.filter(|path| hidden.iter().any(|hidden| path.starts_with(hidden))).collect();
                Job::Hide { hidden, shown }.argv(launcher.helper()?)?
            }
            Self::Bubblewrap => {
                let words = ["--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", "--tmpfs", RESERVED, "--"];
                [launcher.bubblewrap()?.into()].into_iter().chain(words.map(Into::into)).collect()
            }
            Self::Seatbelt => {
                seatbelt::argv(&FileAccess { reserved: Vec::new(), ..access }, &launch.closed_ports(), false)
            }
        })
    }
}
