//! What one line of the inbox stands for.

use std::path::PathBuf;

use takeover_core::fleet::Fleet;
use takeover_core::loops::{Loop, Loops};
use takeover_core::queue::Task;
use takeover_core::{Control, Error, Result, Run};

use super::Site;
use super::acts::Recipient;

/// A task or a loop has a run only once it has begun.
pub(super) struct Subject {
    pub(super) folder: PathBuf,
    pub(super) id: String,
    /// Its control is kept, so that each look reads only what is new.
    pub(super) run: Option<(Run, Control)>,
    pub(super) fleet: Option<Fleet>,
    pub(super) standing_loop: Option<Loop>,
    pub(super) task: Option<Task>,
}

impl Subject {
    pub(super) async fn find(site: &Site, project: &str, id: &str) -> Result<Self> {
        let (folder, takeover) = (site.folder(project)?, &site.takeover);
        let task = takeover.queue().get(id).ok().filter(|task| task.id == id && task.repository == folder);
        let standing_loop = Loops::of(takeover.host().clone())
            .all()
            .into_iter()
            .find(|it| it.run == id && it.folder.starts_with(&folder));
        let repository = match takeover.repository(&folder).await {
            Err(_) if task.is_some() => None,
            Err(_) if !folder.exists() => {
                let remedy =
                    "If it has moved, give any takeover command in its new place, and it is in the inbox again.";
                return Err(Error::usage(format!("there is no repository at {} any more", folder.display()), remedy));
            }
            repository => Some(repository?),
        };
        let run =
            repository.as_ref().and_then(|it| it.runs().find(Some(id)).ok()).map(|run| (run.clone(), run.control()));
        let fleet = repository.and_then(|it| Fleet::find(&it, Some(id)).ok());
        let task = task.filter(|task| run.is_some() || task.phase.is_waiting());
        if run.is_none() && fleet.is_none() && task.is_none() && standing_loop.is_none() {
            return Err(Error::usage(format!("there is no run `{id}` here"), "It may have been discarded."));
        }
        Ok(Self { folder, id: id.into(), run, fleet, standing_loop, task })
    }

    /// The run whose work would be delivered.
    pub(super) fn work(&self) -> Result<Run> {
        match (&self.fleet, &self.run) {
            (Some(fleet), _) => fleet.last_merged(),
            (_, Some((run, _))) => Ok(run.clone()),
            _ => Err(Error::usage(format!("{} has not begun", self.id), "Wait for its turn.")),
        }
    }

    pub(super) fn recipient(&self) -> Recipient {
        match (&self.fleet, &self.standing_loop) {
            (Some(_), _) => Recipient::Fleet(self.id.clone()),
            (_, Some(it)) => Recipient::Loop { name: it.name.clone(), run: it.run.clone() },
            _ => Recipient::Run(self.id.clone()),
        }
    }
}
