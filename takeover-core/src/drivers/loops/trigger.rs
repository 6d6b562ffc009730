//! Events that a loop can wait for.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::base::Result;

/// Something to wait for, written as `pr-merged:12`. Looking for it calls no model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trigger {
    /// `pr-merged:N`: this pull request is merged.
    PrMerged(u64),
    /// `ci-status:REF`: every check on the commit that this names at GitHub has finished, however it went.
    CiStatus(String),
    /// `task-completed:RUN[/ITEM]`: this run, or this item of it, is verified.
    TaskCompleted(String, Option<u32>),
    /// `port-open:PORT`: something on this machine accepts connections there.
    PortOpen(u16),
    /// `watch-cmd:CMD`: this shell command exits 0, in the owner's checkout and outside the fence.
    WatchCmd(String),
}

impl Trigger {
    pub(super) fn usual_poll(&self) -> Duration {
        Duration::from_secs(match self {
            Self::PrMerged(_) | Self::CiStatus(_) => 60,
            Self::WatchCmd(_) => 30,
            Self::TaskCompleted(..) | Self::PortOpen(_) => 5,
        })
    }

    pub(super) fn can_recur(&self) -> bool {
        !matches!(self, Self::PrMerged(_) | Self::TaskCompleted(..))
    }
}

impl FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, subject) = text.split_once(':').map_or((text, ""), |(kind, subject)| (kind, subject.trim()));
        let is_a_name = !subject.is_empty() && !subject.contains(char::is_whitespace) && !subject.contains("..");
        let trigger = match kind.trim().to_lowercase().as_str() {
            "pr-merged" => {
                subject.trim_start_matches('#').parse().ok().filter(|number| *number > 0).map(Self::PrMerged)
            }
            "ci-status" => is_a_name.then(|| Self::CiStatus(subject.into())),
            "task-completed" => match subject.split_once('/') {
                Some((run, item)) => item.parse().ok().map(|item| Self::TaskCompleted(run.into(), Some(item))),
                None => is_a_name.then(|| Self::TaskCompleted(subject.into(), None)),
            },
            "port-open" => subject.parse().ok().filter(|port| *port > 0).map(Self::PortOpen),
            "watch-cmd" => (!subject.is_empty()).then(|| Self::WatchCmd(subject.into())),
            _ => None,
        };
        trigger.ok_or_else(|| {
            "write pr-merged:12, ci-status:main, task-completed:RUN, task-completed:RUN/3, port-open:8080 or watch-cmd:COMMAND".into()
        })
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PrMerged(number) => write!(f, "pr-merged:{number}"),
            Self::CiStatus(reference) => write!(f, "ci-status:{reference}"),
            Self::TaskCompleted(run, None) => write!(f, "task-completed:{run}"),
            Self::TaskCompleted(run, Some(item)) => write!(f, "task-completed:{run}/{item}"),
            Self::PortOpen(port) => write!(f, "port-open:{port}"),
            Self::WatchCmd(command) => write!(f, "watch-cmd:{command}"),
        }
    }
}

/// What a look for a trigger found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reading {
    /// It has not come about.
    #[strum(to_string = "not yet")]
    NotYet,
    /// It has.
    #[strum(to_string = "met")]
    Met {
        /// Tells one occurrence from the next.
        key: String,
        /// What was seen, for the worker.
        detail: String,
    },
    /// There is no telling, for this reason.
    #[strum(to_string = "BROKEN: {0}")]
    Broken(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trigger_is_written_as_it_is_read() {
        for text in [
            "pr-merged:12",
            "ci-status:fix/a",
            "task-completed:r",
            "task-completed:r/3",
            "port-open:80",
            "watch-cmd:a: b",
        ] {
            assert_eq!(text.parse::<Trigger>().unwrap().to_string(), text);
        }
        for text in
            ["pr-merged:x", "pr-merged", "ci-status:", "task-completed:r/x", "port-open:70000", "watch-cmd: ", "tea:4"]
        {
            assert!(text.parse::<Trigger>().is_err_and(|problem| problem.contains("port-open:8080")), "{text}");
        }
    }
}
