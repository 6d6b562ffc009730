//! Many items, each in a fresh conversation, and each one commit.

use async_trait::async_trait;

use super::{Agenda, Impasse, message, needs_change_of_tack};
use crate::plan::PlanFiles;
use crate::state::{Phase, Task};
use crate::{
    Assessment, Conclusion, Context, CycleResult, EditAction, Error, Next, Occasion, PlanFile, Question, Referral,
    Replan, Result, Stage, State, Weight, text,
};

const ATTEMPTS: usize = 3;
const REPLANS: u32 = 2;
/// How often a judge is paid to hear a proposal that comes without a claim.
const HEARINGS_PER_ITEM: u32 = 2;

pub(crate) struct PlanAgenda(pub(crate) PlanFile);

#[async_trait]
impl Agenda for PlanAgenda {
    fn accept_baseline(&self, baseline: &Assessment) -> Result<()> {
        baseline.obstacles().next().map_or(Ok(()), |red| {
            let problem = format!("the baseline is red, so no item could be verified: {red}\n{}", red.detail);
            Err(Error::usage(
                problem.trim_end(),
                "Fix that with a goal run first, such as: takeover run \"Get the tests passing\"",
            ))
        })
    }

    async fn occasion(&self, _: &State, task: &Task, turn: &CycleResult, _: &Context) -> Result<Option<Occasion>> {
        Ok(match super::plain_occasion(turn) {
            occasion if turn.is_simplifying => {
                (turn.changed && occasion.is_claim()).then_some(Occasion::Simplification)
            }
            _ if turn.proposal().is_some() && task.hearings < HEARINGS_PER_ITEM => Some(Occasion::Proposal),
            occasion => Some(occasion),
        })
    }

    async fn conclude(&self, state: &State, task: &Task, context: &Context) -> Result<Conclusion> {
        let writer = ItemWriter { state, task, context, file: &self.0 };
        let assessment = state.turn.as_ref().and_then(|turn| turn.assessment.as_ref());
        let accepted = assessment.filter(|assessment| assessment.accepts());
        if task.phase == Phase::Simplify {
            return writer.after_simplifying(accepted.is_some()).await;
        }
        let Some(turn) = &state.turn else { return writer.block("its spend cap is reached", Vec::new()).await };
        // With no item to follow, what the owner said during this cycle could reach no other worker.
        if state.owner_spoke.is_some() && state.is_on_last_item() && accepted.is_some() {
            return Ok(Next::Continue.into());
        }
        if let Some(assessment) = accepted {
            return writer.accept(assessment).await;
        }
        if let Some(replan) = assessment.and_then(Assessment::replan) {
            return writer.replan(replan).await;
        }
        let was_reviewed =
            assessment.is_some_and(|assessment| assessment.checks.iter().any(|check| check.stage == Stage::Review));
        match Impasse::of(state, task, turn, u32::MAX) {
            _ if task.attempts_after(turn).len() >= ATTEMPTS => {
                writer.block("three attempts were refused", Vec::new()).await
            }
            Some(impasse @ Impasse::Suspects) if !was_reviewed => {
                writer.block("a finding needs the owner", impasse.referrals(state, turn)).await
            }
            Some(Impasse::Blocked) => writer.block("the worker found no way to do it", Vec::new()).await,
            Some(Impasse::Stalled) => writer.block("the work stalled", Vec::new()).await,
            _ if state.item_budget() == Some(crate::Usd::ZERO) => {
                writer.block("its spend cap is reached", Vec::new()).await
            }
            _ if needs_change_of_tack(task, turn) => Ok(Next::ChangeTack.into()),
            _ => Ok(Next::Continue.into()),
        }
    }
}

/// Writes up what became of an item.
struct ItemWriter<'a> {
    state: &'a State,
    task: &'a Task,
    context: &'a Context,
    file: &'a PlanFile,
}

impl ItemWriter<'_> {
    async fn files(&self) -> Result<PlanFiles<'_>> {
        PlanFiles::open(self.state, self.file, self.context.repository()).await
    }

    fn decide(&self, files: &mut PlanFiles, title: &str, paragraphs: &[String]) {
        files.decide(self.context.resources.recorder.now(), self.task.item, title, paragraphs);
    }

    fn item_text(&self) -> &str {
        self.state.current_item().map_or("", |item| &item.text)
    }

    async fn changed_paths(&self) -> Result<Vec<String>> {
        let changes = self.context.repository().differences(self.task.base.as_str(), self.task.head.as_str()).await?;
        Ok(changes.iter().map(|entry| entry.name()).collect())
    }

    async fn accept(&self, assessment: &Assessment) -> Result<Conclusion> {
        let mut files = self.files().await?;
        files.tick(self.task.item)?;
        for check in &assessment.checks {
            let excused = check
                .verdict
                .findings
                .iter()
                .filter_map(|finding| Some(format!("{finding}. Reason: {}", assessment.excuse(finding)?.reason)));
            let excused: Vec<_> = excused.collect();
            if !excused.is_empty() {
                self.decide(
                    &mut files,
                    if check.stage == Stage::Review { "the red cell was overruled" } else { "findings were excused" },
                    &excused,
                );
            }
        }
        let paths = self.changed_paths().await?;
        let commit =
            files.commit(&self.task.head, &message::for_item(self.task.item, self.item_text(), &paths)).await?;
        Ok(Conclusion {
            simplify: self.state.settings.simplify && !paths.is_empty(),
            ..super::accept(commit, self.context).await?
        })
    }

    async fn after_simplifying(&self, is_accepted: bool) -> Result<Conclusion> {
        let paths = self.changed_paths().await?;
        if !is_accepted || paths.is_empty() {
            return Ok(Next::Discard.into());
        }
        let commit =
            self.files().await?.commit(&self.task.head, &message::for_simplifying(self.task.item, &paths)).await?;
        super::accept(commit, self.context).await
    }

    async fn replan(&self, replan: &Replan) -> Result<Conclusion> {
        if self.state.efforts.get(&self.task.item).is_some_and(|effort| effort.replans >= REPLANS) {
            return self.block("it was replanned twice already", Vec::new()).await;
        }
        let mut files = self.files().await?;
        let applied = files.apply(&replan.edits);
        if applied.is_empty() {
            return self.block("the judge wanted it replanned, but changed nothing", Vec::new()).await;
        }
        let was =
            |number: &u32| self.state.items.iter().find(|item| item.number == *number).map_or("", |item| &item.text);
        let describe = |(edit, number): &(&crate::PlanEdit, u32)| match edit.action {
            EditAction::Add => format!("Added item {number}: {}", edit.text),
            EditAction::Replace => format!("Item {number} was: {} It is now: {}", was(number), edit.text),
            EditAction::Drop => format!("Dropped item {number}: {}", was(number)),
        };
        let paragraphs = [format!("Why: {}", replan.reason)]
            .into_iter()
            .chain(applied.iter().map(describe))
            .chain(self.keep_attempt().await?);
        self.decide(&mut files, "the plan was changed", &paragraphs.collect::<Vec<_>>());
        // A run can end as done without a dropped item, so the owner must hear of it.
        let dropped = applied.iter().filter(|(edit, _)| edit.action == EditAction::Drop).map(|(_, number)| {
            let question =
                format!("The judge dropped item {number}, \"{}\". Is that right?", text::one_line(was(number), 200));
            Referral { question: Question::new(question, format!("Its reason: {}", replan.reason)), finding: None }
        });
        let tip = files.commit(&self.state.tip, &format!("chore(plan): replan item {}", self.task.item)).await?;
        Ok(Conclusion { referrals: dropped.collect(), ..Next::Replan { tip, items: files.plan.items() }.into() })
    }

    async fn block(&self, reason: &str, mut referrals: Vec<Referral>) -> Result<Conclusion> {
        let (mut files, item) = (self.files().await?, self.task.item);
        files.block(item, reason)?;
        let turn = self.state.turn.as_ref().or(self.state.last_turn.as_ref());
        let attempts =
            self.state.turn.as_ref().map_or_else(|| self.task.attempts.clone(), |turn| self.task.attempts_after(turn));
        let mut paragraphs: Vec<_> =
            (1..).zip(attempts).map(|(number, attempt)| format!("Attempt {number}: {attempt}")).collect();
        paragraphs.extend(turn.into_iter().flat_map(last_words).chain(self.keep_attempt().await?));
        self.decide(&mut files, &format!("blocked, because {reason}"), &paragraphs);
        if referrals.is_empty() {
            let question = format!(
                "Item {item}, \"{}\", is blocked, because {reason}. How should it be done?",
                text::one_line(self.item_text(), 200)
            );
            let advice = format!("Read {} on the run's branch. An answer reopens the item.", self.file.records()[1]);
            referrals.push(Referral { question: Question::new(question, advice), finding: None });
        }
        let tip = files.commit(&self.state.tip, &format!("chore(plan): block item {item}")).await?;
        Ok(Conclusion { referrals, ..Next::Block { tip }.into() })
    }

    /// Keeps work that is leaving the branch, and says where.
    async fn keep_attempt(&self) -> Result<Option<String>> {
        let kept = self.task.keep(&self.state.run, self.context.repository()).await?;
        Ok(kept.map(|name| format!("The attempt is kept at {name}")))
    }
}

fn last_words(turn: &CycleResult) -> Vec<String> {
    let obstacles = turn.assessment.iter().flat_map(Assessment::obstacles).take(20);
    let label = |weight| if weight == Weight::Blocking { "Last finding" } else { "Last suspect finding" };
    let findings = obstacles.map(|finding| format!("{}: {finding}. {}", label(finding.weight), finding.detail));
    let report = turn.report.iter().filter(|report| report.status != crate::Claim::Done);
    report.map(|report| format!("The worker last said: {}", report.summary)).chain(findings).collect()
}
