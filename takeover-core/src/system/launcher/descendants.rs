//! Picks the processes to signal: only descendants of one that we started.

use std::collections::HashSet;

use crate::base::platform;
use crate::base::platform::Process;

/// The known descendants of a process. One stays known after its parent has gone.
pub(crate) struct Descendants {
    /// By id and start time, since an id alone may be used again.
    members: HashSet<(u32, String)>,
    founder: u32,
}

impl Descendants {
    /// The descendants of `founder`, which must be this process or a child that has not been collected.
    pub(crate) fn beneath(founder: u32) -> Self {
        let alive = platform::processes();
        let members = alive.iter().filter(|process| process.pid == founder).map(identity).collect();
        let mut descendants = Self { members, founder };
        descendants.grow(&alive);
        descendants
    }

    /// The first child of a process that we started. Later ones may be orphans that it has adopted.
    pub(super) fn eldest(parent: u32) -> Option<u32> {
        let children = platform::processes().into_iter().filter(|process| process.parent == parent);
        children.min_by_key(|child| (child.started.parse::<u64>().ok(), child.pid)).map(|child| child.pid)
    }

    /// Takes in new descendants, and returns all that are alive.
    pub(crate) fn refresh(&mut self) -> Vec<u32> {
        self.grow(&platform::processes())
    }

    fn grow(&mut self, alive: &[Process]) -> Vec<u32> {
        let mut descendants: Vec<_> =
            alive.iter().filter(|process| self.members.contains(&identity(process))).collect();
        let mut next = 0;
        while let Some(parent) = descendants.get(next).map(|process| process.pid) {
            descendants
                .extend(alive.iter().filter(|child| child.parent == parent && self.members.insert(identity(child))));
            next += 1;
        }
        self.members = descendants.iter().map(|process| identity(process)).collect();
        descendants.iter().map(|process| process.pid).filter(|pid| *pid != self.founder).collect()
    }

    /// Kills every descendant, but not the founder. Returns whether there were any.
    pub(super) fn kill(&mut self) -> bool {
        let descendants = self.refresh();
        descendants.iter().copied().for_each(platform::kill);
        !descendants.is_empty()
    }
}

fn identity(process: &Process) -> (u32, String) {
    (process.pid, process.started.clone())
}
