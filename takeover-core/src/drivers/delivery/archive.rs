//! A run as one file, to carry on with on another machine: a tar archive of a manifest, the journal and a git bundle.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{At, Error, Format, Result, Spend, Timestamp, files, off_thread, open_input};
use crate::drivers::queue::{Phase, Queue};
use crate::model::{Commit, Event, Ledger, Record, RunKind, Settlement, State};
use crate::store::{Journal, Run, views};
use crate::system::{Positions, Repository};

const MANIFEST: &str = "manifest.json";
const JOURNAL: &str = "journal.jsonl";
/// Absent if the remotes have every commit.
const BUNDLE: &str = "work.bundle";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// By their names beneath the run's own refs.
    refs: BTreeMap<String, Commit>,
}

impl Run {
    /// Writes the journal, and the commits that no remote has, to `file`. Transcripts and logs stay behind.
    pub async fn export(&self, file: &Path) -> Result<()> {
        if self.kind() != RunKind::Own {
            let problem = format!("run {} belongs to a loop or a fleet, and cannot be resumed by itself", self.id());
            return Err(Error::usage(problem, "Push its branch instead."));
        }
        if file.is_dir() || file.parent().is_some_and(|folder| folder != "" && !folder.is_dir()) {
            let problem = format!("{} is not a file in a folder that exists", file.display());
            return Err(Error::usage(problem, "Name one, such as run.tar."));
        }
        let (_lease, _) = (self.idle_lease().await?, self.stored_state().await?);
        self.export_as_it_stands(file, None).await
    }

    /// The same for its supervisor, at any moment: the run as it would stand if this machine were lost now. An agent in
    /// flight is booked at `at_risk`, or else at its whole budget.
    pub async fn export_as_it_stands(&self, file: &Path, at_risk: Option<Spend>) -> Result<()> {
        let (repository, mut records) = (self.repository(), self.control().records().await?);
        let state = State::replay(&records)?;
        records.extend(state.in_flight.as_ref().map(|call| Record {
            format: Format::Journal.number(),
            seq: state.records,
            at: Timestamp::now(),
            event: Event::Settled(Settlement::lost(call, at_risk)),
        }));
        let named = [("tip", &state.tip), ("work", state.head()), ("plan", &state.owners_plan)];
        repository.set_refs_of(self.id(), named).await?;
        let staging = tempfile::tempdir_in(self.folder()).at(self.folder())?;
        let refs = repository.refs_of(self.id()).await?;
        repository.bundle(self.id(), refs.keys(), &staging.path().join(BUNDLE)).await?;
        files::save(&staging.path().join(MANIFEST), &Manifest { format: Format::Export.number(), refs })?;
        Journal::at(staging.path().join(JOURNAL)).append(0, &records).await?;
        let file = file.to_owned();
        off_thread(move || pack(staging.path(), &file).at(&file)).await
    }

    /// Takes in a run that was exported from a clone of `repository`. A run that is here already is only ever
    /// brought forward. Resuming it runs the commands in it, so import only what you trust.
    pub async fn import(repository: &Repository, file: &Path) -> Result<Self> {
        let runs = repository.runs();
        runs.prepare()?;
        let staging = tempfile::tempdir_in(runs.folder()).at(runs.folder())?;
        let not_ours = |why: &dyn std::fmt::Display| {
            let problem = format!("{} is not an exported run: {why}", file.display());
            Error::usage(problem, "Give a whole file, as `takeover export` wrote it.")
        };
        let (archive, folder) = (file.to_owned(), staging.path().to_owned());
        off_thread(move || unpack(&archive, &folder)).await.map_err(|error| not_ours(&error))?;
        let manifest = files::load::<Manifest>(&staging.path().join(MANIFEST), Format::Export)?;
        let manifest = manifest.ok_or_else(|| not_ours(&"it has no manifest"))?;
        let records = Journal::at(staging.path().join(JOURNAL)).read_from(0).await?;
        let state = State::replay(&records)?;
        let run = runs.named(&state.run).ok().filter(|_| state.kind == RunKind::Own);
        let run = run.ok_or_else(|| not_ours(&"its id is not a run's"))?;
        repository.unbundle(&staging.path().join(BUNDLE), manifest.refs.values()).await?;

        let (_lease, known) = (run.idle_lease().await?, run.control().records().await?);
        // Every machine's queue numbers its tasks from one.
        let is_queued =
            Queue::of(repository.host.clone()).task_of(&run).is_some_and(|task| task.phase == Phase::Queued);
        if is_queued || known.first().is_some_and(|first| Some(first) != records.first()) {
            let problem = format!("another task or run is called {} here", run.id());
            return Err(Error::usage(problem, "Nothing was changed. Import the file in another clone."));
        } else if !records.starts_with(&known) {
            let remedy = format!("To replace it, first: takeover discard --run {}", run.id());
            return Err(Error::usage(
                format!("run {} is here already, with events that the file lacks", run.id()),
                remedy,
            ));
        }
        if !known.is_empty() {
            run.stored_state().await?;
            run.remove_scratch().await?;
        }
        repository.set_refs_of(run.id(), manifest.refs.iter().map(|(name, commit)| (name.as_str(), commit))).await?;
        let positions = Positions { tip: state.tip.clone(), work: None, verified: state.verified_commit.clone() };
        repository.publish(run.id(), &positions).await?;
        run.write_label(state.kind, state.started)?;
        if known.len() < records.len() && !run.journal().append(known.len() as u64, &records[known.len()..]).await? {
            return Err(Error::usage(format!("run {} was changed meanwhile", run.id()), "Try again."));
        }
        views::Files::rebuild(run.folder(), records).await.map(|_| run)
    }
}

fn pack(staging: &Path, file: &Path) -> std::io::Result<()> {
    let beside = std::path::absolute(file)?.with_file_name("");
    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in(beside)?);
    for name in [MANIFEST, JOURNAL, BUNDLE].into_iter().filter(|name| staging.join(name).exists()) {
        archive.append_path_with_name(staging.join(name), name)?;
    }
    let written = archive.into_inner()?;
    written.as_file().sync_all()?;
    written.persist(file).map(drop).map_err(|failure| failure.error)
}

/// Only the three known names are written, and only as plain files.
fn unpack(file: &Path, staging: &Path) -> std::io::Result<()> {
    for entry in tar::Archive::new(open_input(file)?).entries()? {
        let mut entry = entry?;
        if let Some(name) = [MANIFEST, JOURNAL, BUNDLE].into_iter().find(|name| *entry.path_bytes() == *name.as_bytes())
            && std::io::copy(&mut entry, &mut File::create(staging.join(name))?)? < entry.size()
        {
            return Err(std::io::Error::other("it is cut short"));
        }
    }
    Ok(())
}
