//! The phases of a cycle. Each does nothing if the state shows that it has been done, so any of them can be resumed.

use tokio::time::Instant;

use super::super::item_writer::ItemWriter;
use super::super::{orders, owner_plan};
use super::losses;
use crate::base::{Brake, Error, FREE_SOME_SPACE, OrLog, Result, text};
use crate::engine::Engine;
use crate::model::{
    Agenda, Assessment, Change, CycleResult, Event, Failure, Finding, Next, Occasion, Question, Resolution, Ruling,
    Settlement, State, Task,
};
use crate::runtime::{Context, Order};

/// Further questions from one report are parked unasked, since each ruling costs money.
const QUESTIONS_RULED_PER_CYCLE: usize = 10;
/// Any beyond these stay in the report, where they swamp neither the owner nor the orders.
const QUESTIONS_HEARD_PER_CYCLE: usize = 30;

impl Engine {
    /// Books the spend and stores the work that a dead supervisor left behind.
    pub(super) async fn pick_up(&self, context: &Context) -> Result<()> {
        context.resources.workspace.settle().await?;
        context.recover().await?;
        self.snapshot().await?;
        self.publish().await
    }

    pub(in crate::engine) async fn reload_plan(&self) -> Result<()> {
        self.recover().await?;
        let (state, repository) = (self.state(), self.context.repository());
        let Some(file) = &state.charter.plan else { return Ok(()) };
        let writer = ItemWriter { state: &state, file, repository, now: self.recorder().now() };
        if let Some(replanned) = owner_plan::reload(&writer).await? {
            let notice = owner_plan::reopened(&state, &replanned);
            self.recorder().record(Event::Replanned(replanned)).await?;
            if let Some(notice) = notice {
                self.recorder().record(Event::Noted { notice }).await?;
            }
        }
        self.publish().await
    }

    /// Gets everything ready that costs no money: services, the baseline, the next item and its work copy.
    pub(super) async fn prepare(&self, context: &Context) -> Result<()> {
        let state = self.state();
        match &state.turn {
            None if state.needs_closing() || state.excused_claim().is_some() => self.may_go_on()?,
            None => self.check_brakes()?,
            Some(_) => {}
        }
        context.repository().host.check_disk().map_err(|problem| Error::fault(problem, FREE_SOME_SPACE))?;
        if self.keeps_awake {
            self.context.services.lock().await.keep_awake(&context.resources)?;
        }
        self.learn_hosts(context).await?;
        self.take_baseline(context).await?;
        context.ensure_services().await?;
        if let (None, Some(item)) = (&state.task, state.to_simplify.or(state.next_item())) {
            self.recorder().record(Event::Assigned { item, simplify: state.to_simplify.is_some() }).await?;
        }
        if state.needs_closing() {
            self.recorder().record(Event::Closing).await?;
        }
        self.reconsider().await?;
        if self.recorder().read(|state| state.turn.as_ref().is_some_and(|turn| turn.unpaid.is_some())) {
            return Ok(());
        }
        let task = in_hand(self.state().task)?;
        if let Some(place) = self.work_copy().keep_if_unstored(task.id)? {
            let notice =
                format!("The last work copy had files that no commit could hold. It is kept in {}", place.display());
            self.recorder().record(Event::Noted { notice }).await?;
        }
        if task.head == task.base && !task.is_unsettled() {
            self.work_copy().build_on(task.id, &task.head).await?;
        }
        context.unless_stopped(self.work_copy().prepare(&state.run, task.id, &task.head, context)).await
    }

    /// A run's own baseline shows them, unless its gates have changed since, or it began on another machine or release.
    async fn learn_hosts(&self, context: &Context) -> Result<()> {
        let (state, repository) = (self.state(), context.repository());
        let are_known = state.invocations == 0 || (state.baseline.is_some() && repository.hosts_file().exists());
        if !are_known && context.resources.confinement.fences_network() && repository.is_owners(&state.base).await? {
            self.assessor.recorded_baseline(context).await.or_log("learning the base's hosts");
            context.check_cancelled()?;
            repository.keep_hosts(&Default::default())?;
        }
        Ok(())
    }

    async fn take_baseline(&self, context: &Context) -> Result<()> {
        let (state, began) = (self.state(), Instant::now());
        if state.baseline.is_some() {
            return Ok(());
        }
        let assessment = match (self.assessor.baseline(&state, context).await, &state.task) {
            // Unfinished work may be what broke it, and only the worker can mend that.
            (Err(error @ Error::Usage { .. }), Some(task)) if task.base != state.tip => {
                let mut before = state.clone();
                before.tip = task.base.clone();
                let at_the_base = self.assessor.baseline(&before, context).await;
                at_the_base.map_err(|other| if matches!(other, Error::Usage { .. }) { error } else { other })?
            }
            (assessment, _) => assessment?,
        };
        Agenda::of(&state).accept_baseline(&assessment)?;

        self.recorder().record(Event::Baselined { took: began.elapsed(), assessment }).await
    }

    /// Puts a claim that the owner has cleared before the verifiers again. A plan's is first carried onto the tip.
    async fn reconsider(&self) -> Result<()> {
        let (state, repository) = (self.state(), self.context.repository());
        let (Some((base, claimed)), Some(task)) = (state.excused_claim(), &state.task) else { return Ok(()) };
        let mut commit = claimed.clone();
        if task.head != commit {
            let carried = repository.transplant(base, claimed, &task.base, "takeover: an excused attempt").await?;
            if !carried.conflicts.is_empty() {
                return Ok(());
            }
            commit = repository.hold(&state.run, carried.commit).await?;
        }
        self.recorder().record(Event::Reconsidered { commit }).await
    }

    pub(super) fn next_order(&self, context: &Context) -> Result<Order> {
        let state = self.state();
        orders::next_order(&state, &in_hand(state.task.clone())?, context)
    }

    /// Invokes the worker, and returns what keeps the run from going straight on, if anything.
    pub(super) async fn work(&self, order: Order, context: &Context) -> Result<Option<Error>> {
        let was_fresh = order.conversation.is_none();
        let Settlement { failure, notices, .. } = context.keeping_services_up(Box::pin(context.invoke(order))).await?;
        let state = self.state();
        Ok(match failure {
            // A fresh start is the cure for these, so one that is no cycle cannot be cured.
            Some(failure @ (Failure::ContextOverflow | Failure::ConversationLost))
                if was_fresh && state.turn.is_none() =>
            {
                Some(Error::fault(
                    format!("{failure}, although it had only begun. {}", notices.join(" "))
                        .trim_end_matches(['.', ' ']),
                    "Shorten the goal and the project's CLAUDE.md.",
                ))
            }
            failure => failure.and_then(|failure| state.setback(&failure)),
        })
    }

    pub(super) async fn verify(&self, context: &Context) -> Result<()> {
        let state = self.state();
        let (Some(task), Some(turn @ CycleResult { assessment: None, .. })) = (&state.task, &state.turn) else {
            return Ok(());
        };
        let repository = context.repository();
        let has_work = repository.tree(&task.head).await? != repository.tree(&task.base).await?;
        let occasion = Agenda::of(&state).occasion(&state, task, turn, has_work);
        let mut findings = task.left_out.clone();
        findings.extend(self.work_left_behind(task, occasion == Some(Occasion::Claim)).await?);
        let is_rewound = state.charter.loop_kind.is_some() && self.work_copy().is_rewound(task.id).await;
        findings.extend(is_rewound.then(|| Finding::note(Task::REWOUND)));
        let Some(occasion) = occasion else {
            return self.recorder().record(Event::Verified(Assessment::unexamined(&task.head, findings))).await;
        };
        let proposal = turn.report.as_ref().map(|report| report.proposal.clone()).unwrap_or_default();
        let before_the_push = losses::before_the_push(&state, repository).await?;
        let change = Change { occasion, proposal, before_the_push, ..state.change(&task.base, &task.head) };
        if occasion == Occasion::Claim {
            findings.extend(change.emptiness(repository).await?);
            findings.extend(self.unanswered_order(&state, task).await?);
            findings.extend(losses::undone_merge(&state, task, repository).await?);
            findings.extend(losses::others_lines(&state, task, repository).await?);
            findings.extend(losses::undone_items(&state, task, repository).await?);
            if is_rewound || task.was_rewound {
                findings.extend(losses::undone_by_rewinding(&state, task, repository).await?);
            }
        }
        if occasion.is_claim() {
            findings.extend(losses::remnants(&state, task, repository).await?);
        }
        context.ensure_services().await?;
        let assessment = match self.assessor.assess(change, findings, &state.standing_excuses(), context).await {
            // Polish is not worth holding up a run for.
            Err(Error::Braked(Brake::Usd(_) | Brake::Tokens(_))) if turn.is_simplifying => Assessment::unexamined(
                &task.head,
                vec![Finding::note("no budget was left to review the simplifying pass")],
            ),
            assessment => assessment?,
        };
        self.recorder().record(Event::Verified(assessment)).await
    }

    /// A revision is judged with the whole change, which is not empty even if nothing was done for it.
    async fn unanswered_order(&self, state: &State, task: &Task) -> Result<Option<Finding>> {
        let order = state.revision_in_hand().map(|it| &it.order).filter(|order| !order.is_empty());
        let Some((order, start)) = order.zip(task.merge.as_ref()) else { return Ok(None) };
        let change = Change::new(order, start.clone(), task.head.clone());
        change.emptiness(self.context.repository()).await
    }

    /// What the worker made that is no part of the work. It and the owner may both think otherwise.
    async fn work_left_behind(&self, task: &Task, is_a_claim: bool) -> Result<Option<Finding>> {
        let (copy, keeping) = (self.work_copy(), self.run.left_out_folder());
        // An item may be blocked, and its copy replaced, with no claim.
        let mut unseen = copy.keep_side_work(task.id, &task.head, &keeping).await;
        if is_a_claim {
            unseen.splice(..0, copy.unseen(task.id, &task.head, &keeping).await?);
        }
        let note = Finding::note(
            "these are in the work copy but not in the work, being ignored, cached, compiled, left out or written by setup",
        );
        Ok((!unseen.is_empty()).then(|| note.detail(text::clipped(&unseen.join("\n"), 1000))))
    }

    pub(super) async fn rule(&self, context: &Context) -> Result<()> {
        let report = self.state().turn.and_then(|turn| turn.report);
        let questions = report.into_iter().flat_map(|report| report.decisions_needed).take(QUESTIONS_HEARD_PER_CYCLE);
        for (index, question) in questions.map(Question::clipped).enumerate() {
            if question.question.trim().is_empty() || self.recorder().read(|state| state.has_heard(&question)) {
                continue;
            }
            let ruling = match self.recorder().read(|state| state.precedent(&question)) {
                Some(ruling) => ruling,
                None if index < QUESTIONS_RULED_PER_CYCLE => {
                    context.unless_stopped(self.authority.rule(&question, context)).await?.clipped()
                }
                None => Ruling::Park { reason: "The worker asked too many questions at once.".into() },
            };
            self.recorder().record(Event::Ruled { question, ruling }).await?;
        }
        Ok(())
    }

    pub(super) async fn conclude(&self, context: &Context) -> Result<()> {
        // A conclusion holds only for the state that it was drawn from, and the owner may speak at any moment.
        loop {
            let state = &self.state();
            let Some(task) = state.task.as_ref().filter(|_| !state.needs_an_invocation()) else { break };
            let repository = context.repository();
            let conclusion = match Agenda::of(state).resolve(state, task) {
                Resolution::Conclude(conclusion) => conclusion,
                Resolution::Accept(commit) => {
                    let (tree, mut commit) = (repository.tree(commit).await?, commit.clone());
                    if state.is_closing() && commit != state.tip {
                        let squashed = repository.commit_tree(&tree, &state.tip, "fix: meet the plan's last checks");
                        commit = repository.hold(&state.run, squashed.await?).await?;
                    }
                    Next::Accept { commit, tree: tree.0 }.into()
                }
                Resolution::Record(file, outcome) => {
                    ItemWriter { state, file, repository, now: self.recorder().now() }.write(task, outcome).await?
                }
            };
            let if_still_so =
                |now: &State| Ok((now.records == state.records).then(|| Event::Concluded(conclusion.clone())));
            if self.recorder().record_with(if_still_so).await? {
                break;
            }
            context.check_cancelled()?;
        }
        self.publish().await
    }
}

fn in_hand(task: Option<Task>) -> Result<Task> {
    task.ok_or_else(|| Error::fault("the ledger shows no item in hand", "Resume the run."))
}
