//! Writes up what became of a plan's item, in the plan, in `decisions.md` and in a commit.

use crate::base::{Result, Timestamp, text};
use crate::model::{
    Assessment, Claim, Commit, Conclusion, CycleResult, EditAction, ItemOutcome, Next, Phase, PlanEdit, PlanFile,
    PlanFiles, Referral, Replan, Stage, State, Task, Weight, message,
};
use crate::system::Repository;

/// All that it writes goes on top of the run's tip.
pub(super) struct ItemWriter<'a> {
    pub(super) state: &'a State,
    pub(super) file: &'a PlanFile,
    pub(super) repository: &'a Repository,
    pub(super) now: Timestamp,
}

impl<'a> ItemWriter<'a> {
    pub(super) async fn open(&self) -> Result<PlanFiles<'a>> {
        let ([plan, decisions], Self { state, repository, .. }) = (self.file.records(), self);
        let (plan, decisions) =
            tokio::try_join!(repository.file(&state.tip, &plan), repository.file(&state.tip, &decisions))?;
        PlanFiles::new(self.file, &state.items, &plan.unwrap_or_default(), decisions)
    }

    /// A commit with the tree of `work` and these files.
    pub(super) async fn commit(&self, files: &PlanFiles<'_>, work: &Commit, message: &str) -> Result<Commit> {
        let mut entries = Vec::new();
        for (path, bytes) in files.contents() {
            entries.push(self.repository.store(&path, bytes, false).await?);
        }
        let tree = self.repository.edited(&self.repository.tree(work).await?, &entries).await?;
        let commit = self.repository.commit_tree(&tree, &self.state.tip, message).await?;
        self.repository.hold(&self.state.run, commit).await
    }

    /// Puts any work in hand under a ref of its own, and says where.
    pub(super) async fn keep_attempt(&self) -> Result<Option<String>> {
        let Some(task) = self.state.task.as_ref().filter(|task| task.head != task.base) else { return Ok(None) };
        let name = format!("refs/takeover/{}/item-{}-{}", self.state.run, task.item, task.head.short());
        self.repository.set_ref(&name, &task.head).await.map(|()| Some(format!("The attempt is kept at {name}")))
    }

    pub(super) async fn write(&self, task: &Task, outcome: ItemOutcome<'_>) -> Result<Conclusion> {
        let files = self.open().await?;
        match outcome {
            ItemOutcome::Accepted(assessment) => self.accept(files, task, assessment).await,
            ItemOutcome::Replanned(replan) => self.replan(files, task, replan).await,
            ItemOutcome::Blocked(reason, referrals) => self.block(files, task, reason, referrals).await,
        }
    }

    /// What agents and gates have said goes into a commit here, where no search for secrets follows.
    fn decide(&self, files: &mut PlanFiles, item: u32, title: &str, paragraphs: &[String]) {
        let masked = paragraphs.iter().map(|it| self.repository.host.secrets().mask(it));
        files.decide(self.now, item, title, &Vec::from_iter(masked));
    }

    fn text_of(&self, number: u32) -> &str {
        self.state.items.iter().find(|item| item.number == number).map_or("", |item| &item.text)
    }

    async fn accept(&self, mut files: PlanFiles<'_>, task: &Task, assessment: &Assessment) -> Result<Conclusion> {
        let changes = self.repository.differences(task.base.as_str(), task.head.as_str()).await?;
        let paths: Vec<_> = changes.iter().map(|entry| entry.name()).collect();
        let (message, simplify) = match task.phase {
            Phase::Simplify if paths.is_empty() => return Ok(Next::Discard.into()),
            Phase::Simplify => (message::for_simplifying(task.item, &paths), false),
            Phase::Build => {
                files.tick(task.item)?;
                self.note_excuses(&mut files, task.item, assessment);
                let message = message::for_item(task.item, self.text_of(task.item), &paths);
                (message, self.state.settings.simplify && !paths.is_empty())
            }
        };
        let commit = self.commit(&files, &task.head, &message).await?;
        Ok(Conclusion { simplify, ..Next::Accept { tree: self.repository.tree(&commit).await?.0, commit }.into() })
    }

    fn note_excuses(&self, files: &mut PlanFiles, item: u32, assessment: &Assessment) {
        let excused = |finding| Some(format!("{finding}. Reason: {}", assessment.excuse(finding)?.reason));
        for check in &assessment.checks {
            let excused: Vec<_> = check.verdict.findings.iter().filter_map(excused).collect();
            let title =
                if check.stage == Stage::Review { "the red cell was overruled" } else { "findings were excused" };
            if !excused.is_empty() {
                self.decide(files, item, title, &excused);
            }
        }
    }

    async fn replan(&self, mut files: PlanFiles<'_>, task: &Task, replan: &Replan) -> Result<Conclusion> {
        let applied = files.apply(&replan.edits);
        if applied.is_empty() {
            return self.block(files, task, "the judge wanted it replanned, but changed nothing", Vec::new()).await;
        }
        let describe = |&(edit, number): &(&PlanEdit, u32)| match edit.action {
            EditAction::Add => format!("Added item {number}: {}", edit.text),
            EditAction::Replace => format!("Item {number} was: {} It is now: {}", self.text_of(number), edit.text),
            EditAction::Drop => format!("Dropped item {number}: {}", self.text_of(number)),
        };
        let mut paragraphs = vec![format!("Why: {}", replan.reason)];
        paragraphs.extend(applied.iter().map(describe).chain(self.keep_attempt().await?));
        self.decide(&mut files, task.item, "the plan was changed", &paragraphs);

        // A run can end as done without a dropped item, so the owner must hear of it.
        let dropped = applied.iter().filter(|(edit, _)| edit.action == EditAction::Drop).map(|(_, number)| {
            let item = text::one_line(self.text_of(*number), 200);
            let question = format!("The judge dropped item {number}, \"{item}\". Is that right?");
            Referral::new(question, format!("Its reason: {}", replan.reason))
        });
        let tip = self.commit(&files, &self.state.tip, &format!("chore(plan): replan item {}", task.item)).await?;
        Ok(Conclusion { referrals: dropped.collect(), ..Next::Replan { tip, items: files.plan.items() }.into() })
    }

    async fn block(
        &self,
        mut files: PlanFiles<'_>,
        task: &Task,
        reason: &str,
        mut referrals: Vec<Referral>,
    ) -> Result<Conclusion> {
        let (State { turn, last_turn, tip, .. }, item) = (self.state, task.item);
        files.block(item, reason)?;
        let attempts = turn.as_ref().map_or_else(|| task.attempts.clone(), |turn| task.attempts_after(turn));
        let mut paragraphs: Vec<_> =
            (1..).zip(attempts).map(|(number, attempt)| format!("Attempt {number}: {attempt}")).collect();
        paragraphs.extend(turn.iter().chain(last_turn).take(1).flat_map(last_words).chain(self.keep_attempt().await?));
        self.decide(&mut files, item, &format!("blocked, because {reason}"), &paragraphs);
        if referrals.is_empty() {
            let text = text::one_line(self.text_of(item), 200);
            let obstacle = turn.iter().flat_map(|turn| &turn.report).find(|report| report.status == Claim::Blocked);
            let said = obstacle.map(|it| format!(" It said: {}", text::one_line(&it.summary, 600))).unwrap_or_default();
            let record = text::shell_word(&format!("{}:{}", self.state.branch(), self.file.records()[1]));
            referrals.push(Referral::new(
                format!("Item {item}, \"{text}\", is blocked, because {reason}. How should it be done?{said}"),
                format!("`git show {record}` has each attempt. An answer reopens the item."),
            ));
        }
        let tip = self.commit(&files, tip, &format!("chore(plan): block item {item}")).await?;
        Ok(Conclusion { referrals, ..Next::Block { tip }.into() })
    }
}

fn last_words(turn: &CycleResult) -> Vec<String> {
    let obstacles = turn.assessment.iter().flat_map(Assessment::obstacles).take(20);
    let label = |weight| if weight == Weight::Blocking { "Last finding" } else { "Last suspect finding" };
    let findings = obstacles.map(|finding| format!("{}: {finding}. {}", label(finding.weight), finding.detail));
    let report = turn.report.iter().filter(|report| report.status != Claim::Done);
    report.map(|report| format!("The worker last said: {}", report.summary)).chain(findings).collect()
}
