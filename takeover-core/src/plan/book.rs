//! The plan and `decisions.md` as a run's branch has them. Only the supervisor changes either.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Mark, Plan, PlanEdit};
use crate::git::{Entry, TreeId};
use crate::{
    Commit, EditAction, Error, Item, ItemStatus, PlanFile, Replanned, Repository, Result, State, Timestamp, text,
};

/// The two files, open for writing.
pub(crate) struct PlanFiles<'a> {
    repository: &'a Repository,
    file: &'a PlanFile,
    tip: Commit,
    items: Vec<Item>,
    pub(crate) plan: Plan,
    decisions: Option<Vec<u8>>,
}

impl PlanFile {
    /// The plan, and `decisions.md` beside it, from the repository's root.
    pub(crate) fn records(&self) -> [String; 2] {
        let folder = self.path.rfind('/').map_or("", |slash| &self.path[..=slash]);
        [self.path.clone(), format!("{folder}decisions.md")]
    }

    async fn as_of(&self, commit: &Commit, repository: &Repository) -> Result<Plan> {
        let source = repository.file(commit, &self.path).await?.unwrap_or_default();
        Plan::unchecked(&self.path, String::from_utf8_lossy(&source).into_owned(), &self.sections)
    }
}

impl<'a> PlanFiles<'a> {
    /// The files at the run's tip, with any item that the owner has since reopened marked as open.
    pub(crate) async fn open(state: &State, file: &'a PlanFile, repository: &'a Repository) -> Result<Self> {
        let [_, decisions] = file.records();
        let (plan, decisions) =
            tokio::try_join!(file.as_of(&state.tip, repository), repository.file(&state.tip, &decisions))?;
        let mut plan = plan.known_by(&state.items)?;
        for item in state.items.iter().filter(|item| item.status == ItemStatus::Open) {
            if plan.entry(item.number).is_some_and(|entry| entry.mark == Mark::Blocked) {
                plan = plan.marked(item.number, Mark::Open, "")?;
            }
        }

        Ok(Self { repository, file, tip: state.tip.clone(), items: state.items.clone(), plan, decisions })
    }

    pub(crate) fn tick(&mut self, item: u32) -> Result<()> {
        self.mark(item, Mark::Done, "")
    }

    /// Marks nothing but the entry that says what the run's item says.
    fn mark(&mut self, number: u32, mark: Mark, note: &str) -> Result<()> {
        let item = self.items.iter().find(|item| item.number == number);
        if item.zip(self.plan.entry(number)).is_some_and(|(item, entry)| item.text != entry.text) {
            return Err(Error::usage(
                format!("item {number} of {} is not the one that the run worked on", self.file.path),
                "Merge the run's branch, and run the plan again with --fresh.",
            ));
        }
        self.plan.marked(number, mark, note).map(|plan| self.plan = plan)
    }

    /// Marks an item as blocked, and points to the decision that is recorded next.
    pub(crate) fn block(&mut self, item: u32, reason: &str) -> Result<()> {
        self.mark(item, Mark::Blocked, &self.note(reason))
    }

    fn note(&self, reason: &str) -> String {
        format!("{} (see decisions.md #D{})", text::one_line(reason, 100), self.next_decision())
    }

    /// Applies what can be applied, and returns each such edit with the number of its item.
    pub(crate) fn apply<'e>(&mut self, edits: &'e [PlanEdit]) -> Vec<(&'e PlanEdit, u32)> {
        let note = self.note("dropped by the judge");
        let apply = |edit: &'e PlanEdit| {
            let (plan, number) = self.plan.edited(edit, &note)?;
            // A plan with no items left would pass for a finished one.
            (edit.action != EditAction::Drop || !plan.items().is_empty()).then(|| {
                self.plan = plan;
                (edit, number)
            })
        };
        edits.iter().filter_map(apply).collect()
    }

    fn next_decision(&self) -> u32 {
        let decisions = String::from_utf8_lossy(self.decisions.as_deref().unwrap_or_default());
        let number = |line: &str| {
            line.trim_start_matches('\u{feff}')
                .strip_prefix("## D")?
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse::<u32>()
                .ok()
        };
        decisions.lines().filter_map(number).max().unwrap_or_default().saturating_add(1)
    }

    /// Appends a decision. Each paragraph is kept to one line of plain words, so none can pass for a heading.
    pub(crate) fn decide(&mut self, at: Timestamp, item: u32, title: &str, paragraphs: &[String]) {
        let heading = format!(
            "## D{} — {} — item {item}: {}",
            self.next_decision(),
            at.local("%Y-%m-%d"),
            text::one_line(title, 100)
        );
        let lines: String = paragraphs
            .iter()
            .map(|paragraph| format!("- {}\n", text::one_line(paragraph, 3000).replace('<', "\\<")))
            .collect();
        let decisions = self.decisions.get_or_insert_with(|| b"# Decisions\n".into());
        let line_end = if decisions.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        let gap = if decisions.ends_with(b"\n") || decisions.is_empty() { "\n" } else { "\n\n" };
        decisions.extend(format!("{gap}{heading}\n\n{lines}").replace('\n', line_end).bytes());
    }

    /// A commit on the run's tip: the tree of `work`, with these two files.
    pub(crate) async fn commit(&self, work: &Commit, message: &str) -> Result<Commit> {
        let contents = [Some(self.plan.source.as_bytes()), self.decisions.as_deref()];
        let mut entries = Vec::new();
        for (path, bytes) in self.file.records().into_iter().zip(contents) {
            if let Some(bytes) = bytes {
                entries.push(self.repository.store(&path, bytes, false).await?);
            }
        }
        let tree = self.repository.edited(&self.repository.tree(work).await?, &entries).await?;
        self.repository.commit_tree(&tree, &self.tip, message).await
    }

    /// Takes in the plan as the owner has it now. `None` if they have not changed it.
    pub(crate) async fn reload(mut self, state: &State) -> Result<Option<Replanned>> {
        let owner_plan = OwnerPlan::read(self.file, self.repository)?;
        let owners_plan = owner_plan.commit(&state.owners_plan, self.repository).await?;
        if owners_plan == state.owners_plan {
            return Ok(None);
        }
        self.repository.set_ref(&format!("refs/takeover/{}/plan", state.run), &owners_plan).await?;
        let (earlier, later) = (
            self.file.as_of(&state.owners_plan, self.repository).await?.with_scope(self.plan.scope)?,
            self.file.as_of(&owners_plan, self.repository).await?,
        );
        let renumbered: BTreeMap<_, _>;
        (self.plan, renumbered) = self.plan.carried_onto(&earlier, &later)?;
        let tip = self.commit(&self.tip, "chore(plan): take in the owner's changes").await?;
        // Entries that the judge added, or that moved, are numbered by the merged plan from here on.
        Ok(Some(Replanned { tip, items: self.plan.items(), renumbered: renumbered.into_iter().collect(), owners_plan }))
    }
}

/// The plan as it is in the owner's checkout, committed or not.
pub(crate) struct OwnerPlan {
    pub(crate) plan: Plan,
    /// Where it belongs in the repository.
    pub(crate) path: String,
}

impl OwnerPlan {
    pub(crate) fn read(file: &PlanFile, repository: &Repository) -> Result<Self> {
        let source = repository.locate(&file.source);
        let plan = Plan::read(&source, &file.sections)?;
        let is_usable = |path: &&Path| !path.iter().any(|part| part == ".git" || part == ".takeover");
        let within = source
            .strip_prefix(repository.root())
            .ok()
            .filter(is_usable)
            .map(|path| path.to_string_lossy().into_owned());
        let path = within
            .unwrap_or_else(|| repository.path_from_root(&source.file_name().unwrap_or_default().to_string_lossy()));
        if path.rsplit('/').next() == Some("decisions.md") {
            return Err(Error::usage(
                "a plan cannot be called decisions.md, which is where decisions go",
                "Rename it.",
            ));
        }
        Ok(Self { plan, path })
    }

    /// A commit on `base` that has this plan; `base` itself if that has it already.
    pub(crate) async fn commit(&self, base: &Commit, repository: &Repository) -> Result<Commit> {
        let entry: Entry = repository.store(&self.path, self.plan.source.as_bytes(), true).await?;
        let before: TreeId = repository.tree(base).await?;
        match repository.entry(base.as_str(), &self.path).await? {
            Some(committed) if committed.object == entry.object => Ok(base.clone()),
            _ => {
                repository
                    .commit_tree(
                        &repository.edited(&before, &[entry]).await?,
                        base,
                        &format!("chore(plan): add {}", self.path),
                    )
                    .await
            }
        }
    }
}
