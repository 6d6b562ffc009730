//! The plan and `decisions.md` as a run's branch has them. Only the supervisor changes either.

use super::{Mark, Plan, PlanEdit};
use crate::base::{Error, Result, Timestamp, text};
use crate::model::{EditAction, Item, ItemStatus, PlanFile};

/// The two files, open for writing.
pub(crate) struct PlanFiles<'a> {
    file: &'a PlanFile,
    items: &'a [Item],
    pub(crate) plan: Plan,
    decisions: Option<Vec<u8>>,
}

impl<'a> PlanFiles<'a> {
    /// The files as they were stored, with any of `items` that the owner has since reopened marked as open.
    pub(crate) fn new(file: &'a PlanFile, items: &'a [Item], plan: &[u8], decisions: Option<Vec<u8>>) -> Result<Self> {
        let mut plan = stored(file, plan)?.known_by(items)?;
        for item in items.iter().filter(|item| item.status == ItemStatus::Open) {
            if plan.entry(item.number).is_some_and(|entry| entry.mark == Mark::Blocked) {
                plan = plan.marked(item.number, Mark::Open, "")?;
            }
        }
        Ok(Self { file, items, plan, decisions })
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

    /// Each file that exists, by its path.
    pub(crate) fn contents(&self) -> impl Iterator<Item = (String, &[u8])> {
        self.file.records().into_iter().zip([self.plan.source.as_bytes()].into_iter().chain(self.decisions.as_deref()))
    }

    /// Takes in what the owner changed from `earlier` to `later`, and returns the old and new number of each item.
    /// An item that the run has `worked` is open again if it was reworded, whatever its mark.
    pub(crate) fn take_in(&mut self, earlier: &[u8], later: &[u8], worked: &[u32]) -> Result<Vec<(u32, u32)>> {
        let earlier = stored(self.file, earlier)?.with_scope(self.plan.scope)?;
        let (mut merged, mut renumbered) = self.plan.carried_onto(&earlier, &stored(self.file, later)?)?;
        for (was, now) in self.plan.outgrown_in(&merged, worked) {
            merged = merged.marked(now, Mark::Open, "")?;
            renumbered.insert(was, now);
        }
        self.plan = merged;
        Ok(renumbered.into_iter().collect())
    }

    /// Once `later` is taken in, opens the items from which the owner has taken a mark that was `delivered` to them,
    /// and those that were delivered as blocked and that the run has `open` again.
    pub(crate) fn reopen_unmarked(&mut self, delivered: &[u8], later: &[u8], open: &[u32]) -> Result<()> {
        for number in stored(self.file, later)?.unmarked_since(&stored(self.file, delivered)?, open) {
            self.plan = self.plan.marked(number, Mark::Open, "")?;
        }
        Ok(())
    }
}

impl PlanFile {
    /// `theirs` with the progress of `ours`, both of which began as `earlier`.
    pub(crate) fn merge(&self, earlier: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let read = |source| Plan::parse(&self.path, source, &self.sections);
        Ok(stored(self, ours)?.carried_onto(&stored(self, earlier)?, &read(theirs)?)?.0.source.into())
    }

    /// A merge by lines, with the marks of the merge by items. Git puts a tick on any line that looks the same.
    pub(crate) fn remark(&self, by_lines: &[u8], by_items: &[u8]) -> Result<Vec<u8>> {
        Ok(stored(self, by_lines)?.marked_as(&stored(self, by_items)?)?.source.into())
    }

    /// Refuses to guess whether an item under another heading is the one that the run has `worked` in `ours`.
    pub(crate) fn check_nothing_moved(&self, ours: &[u8], theirs: &Plan, worked: &[u32]) -> Result<()> {
        let lines: Vec<_> = stored(self, ours)?.moved_in(theirs, worked).iter().map(usize::to_string).collect();
        if lines.is_empty() {
            return Ok(());
        }
        Err(Error::usage(
            format!(
                "{}, line {}: the run has done these very words, but under another title or heading",
                self.path,
                text::clipped(&lines.join(", "), 200)
            ),
            "Tick what is the same work, reword what is not, and try again.",
        ))
    }

    /// Whether an item that is done in `earlier` is open, reworded or gone in `theirs`.
    pub(crate) fn takes_back(&self, earlier: &[u8], theirs: &Plan) -> Result<bool> {
        let done = |plan: &Plan| -> Vec<_> {
            plan.items().iter().filter(|it| it.status == ItemStatus::Done).map(Item::in_full).collect()
        };
        let still = done(theirs);
        Ok(done(&stored(self, earlier)?).iter().any(|item| !still.contains(item)))
    }

    pub(crate) fn has_open_items(&self, source: &[u8]) -> bool {
        stored(self, source).is_ok_and(|plan| plan.items().iter().any(|item| item.status == ItemStatus::Open))
    }

    /// Whether `theirs` rewords an item that the run has `worked` in `ours`, and leaves its mark.
    pub(crate) fn is_outgrown(&self, ours: &[u8], theirs: &[u8], worked: &[u32]) -> Result<bool> {
        Ok(!stored(self, ours)?.outgrown_in(&stored(self, theirs)?, worked).is_empty())
    }
}

fn stored(file: &PlanFile, source: &[u8]) -> Result<Plan> {
    Plan::unchecked(&file.path, String::from_utf8_lossy(source).into_owned(), &file.sections)
}
