//! Drives a run from done to merged. All that must outlast a crash is in the journal or on the forge.

use std::sync::Arc;
use std::time::Duration;

use takeover_core::text::one_line;
use takeover_core::{
    Builder, Clash, Commit, Delivery, Ending, Engine, Error, Feedback, Following, Landing, Parked, PullRequest,
    PullState, Question, Reopening, Result, State, Status, Step, Target, Timestamp,
};

use super::feedback::{self, Writers};
use super::lookout::{Lookout, Post};
use super::readiness::{Awaited, Readiness};
use super::replies::Thread;
use super::upsets::Upset;
use super::{Offer, lacks_work, note_early_merge, offer, taking_in, upsets};
use crate::forge::{CheckRun, Forge, Tracker};

const GLANCE: Duration = Duration::from_millis(100);
/// The rest wait for the next revision.
const MOST_FEEDBACK: usize = 10;

type MakeChecks = dyn Fn(&Landing) -> Result<Builder> + Send + Sync;

/// Finishes a run's work, opens its pull request, and follows that until it is merged or closed.
///
/// Failed checks, writers' remarks, conflicts and others' commits each become a revision, which is pushed only once it is
/// verified. Waiting calls no model. It is safe to drop at any moment, and to begin again.
pub struct Follower {
    forge: Arc<dyn Forge>,
    tracker: Option<Arc<dyn Tracker>>,
    target: Target,
    checks: Box<MakeChecks>,
    writers: Writers,
    readiness: Readiness,
    /// The last head and base that passed the gates together.
    gated: Option<(Commit, Commit)>,
    /// The last head that had no commit which the run has not seen.
    familiar: Option<Commit>,
    /// The last base whose checks were looked at.
    surveyed: Option<Commit>,
    has_reported: bool,
    post: Post,
    /// Checks that are about to report were awaited at the last look.
    is_eager: bool,
    /// That look has left nothing to do but wait.
    is_waiting: bool,
}

/// What a look at the pull request leads to.
enum Move {
    /// Another look, at once.
    Again,
    /// Another look later, for this.
    Await(String),
    Revise(Reopening),
    Park(Upset),
    /// Only the owner's answer to a question stands before the merge.
    Defer,
    Over(PullState),
}

/// A pull request that has all of the verified work, and nothing else.
struct Sighting<'a> {
    landing: &'a Landing,
    thread: &'a Thread<'a>,
    base: &'a Commit,
    is_draft: bool,
    following: Following,
}

impl Follower {
    /// `checks` makes the verifiers for work that is merged with other commits outside the run.
    pub fn new(
        forge: Arc<dyn Forge>,
        target: Target,
        checks: impl Fn(&Landing) -> Result<Builder> + Send + Sync + 'static,
    ) -> Self {
        let (writers, readiness, gated, familiar, surveyed, has_reported, is_eager, is_waiting) = Default::default();
        let post = Lookout::default().post();
        Self {
            forge,
            tracker: None,
            target,
            checks: Box::new(checks),
            writers,
            readiness,
            gated,
            familiar,
            surveyed,
            has_reported,
            post,
            is_eager,
            is_waiting,
        }
    }

    /// Has it share its looks at the forge with others.
    #[must_use]
    pub fn sharing(self, lookout: &Lookout) -> Self {
        Self { post: lookout.post(), ..self }
    }

    /// Has it leave the merge to the owner if the run is for an issue that is closed there.
    #[must_use]
    pub fn minding(self, tracker: Arc<dyn Tracker>) -> Self {
        Self { tracker: Some(tracker), ..self }
    }

    /// Goes on until the run ends. If it has been told that a pull request is [wanted](Delivery::Wanted), it ends as done
    /// only when that is merged.
    pub async fn run(mut self, engine: &mut Engine) -> Result<Status> {
        loop {
            let step = match engine.step_short_of_done().await? {
                Some(step) => step,
                None if self.is_waiting => engine.end_with(self.wait(engine).await.map(|()| None)).await?,
                None => engine.end_with(engine.meanwhile(Box::pin(self.attend(engine))).await).await?,
            };
            match self.after(step, engine).await {
                Step::Ended(status) => return Ok(*status),
                Step::Wait(_) => tokio::time::sleep(GLANCE).await,
                _ => {}
            }
        }
    }

    /// One step of the same, for a driver that does its own waiting: a cycle, or a look at the pull request.
    pub async fn step(&mut self, engine: &mut Engine) -> Result<Step> {
        let step = match engine.step_short_of_done().await? {
            Some(step) => step,
            None => engine.end_with(engine.meanwhile(Box::pin(self.attend(engine))).await).await?,
        };
        let is_waiting = std::mem::take(&mut self.is_waiting) && step == Step::Worked;
        Ok(match engine.state().following.filter(|_| is_waiting) {
            Some(Following { poll, .. }) => Step::Wait(Timestamp::now() + self.post.pause(poll, self.is_eager)),
            None => self.after(step, engine).await,
        })
    }

    async fn after(&self, step: Step, engine: &Engine) -> Step {
        if let Step::Ended(status) = &step {
            // The run has ended whether or not the forge hears of it.
            tokio::time::timeout(Duration::from_secs(5), self.take_leave(engine, status)).await.ok();
        }
        step
    }

    async fn wait(&mut self, engine: &Engine) -> Result<()> {
        self.is_waiting = false;
        let State { following: Some(following), pull_request: Some(pull), .. } = engine.state() else { return Ok(()) };
        self.post.wait(engine, &*self.forge, &pull.url, following.poll, self.is_eager).await
    }

    async fn attend(&mut self, engine: &Engine) -> Result<Option<Ending>> {
        let Some(following) = engine.state().following else { return Ok(Some(Ending::Done)) };
        let landing = Landing::verified(engine.records()).await?;
        match self.look(&landing, following).await? {
            Move::Again => {}
            Move::Revise(reopening) => engine.revise(reopening).await?,
            Move::Await(what) => {
                self.report(&landing, what).await?;
                self.is_waiting = true;
            }
            Move::Park(Upset { question, key }) => {
                engine.park(question, "The pull request cannot go on without the owner.").await?;
                if let Some(key) = key {
                    engine.control().report(Delivery::Handled { key }).await?;
                }
                return Ok(Some(Ending::NeedsOwner));
            }
            Move::Defer => return Ok(Some(Ending::NeedsOwner)),
            Move::Over(state) => return self.conclude(state, &landing, engine).await.map(Some),
        }
        Ok(None)
    }

    /// Records that the pull request is merged or closed, with a question unless all of the work went in.
    async fn conclude(&self, state: PullState, landing: &Landing, engine: &Engine) -> Result<Ending> {
        let Some(known) = &landing.state().pull_request else { return Ok(Ending::NeedsOwner) };
        let (is_merged, is_whole) = (state == PullState::Merged, known.work == *landing.work());
        let lacks_work =
            is_merged && is_whole && lacks_work(landing, &known.url, &self.target, &*self.forge, &self.checks).await?;
        if is_merged && !is_whole {
            note_early_merge(landing, &known.url, &self.target, &*self.forge).await?;
        }
        let pull = PullRequest { lacks_work, ..known.now(state) };
        let has_delivered = pull.has_delivered(landing.work());
        if !has_delivered {
            engine.park(upsets::of_ending(&pull, &self.target.base), "Only the owner can say.").await?;
        }
        engine.control().report(Delivery::Seen(pull)).await?;
        Ok(if has_delivered { Ending::Done } else { Ending::NeedsOwner })
    }

    async fn look(&mut self, landing: &Landing, following: Following) -> Result<Move> {
        let (state, forge) = (landing.state(), self.forge.clone());
        let known =
            state.pull_request.as_ref().filter(|it| it.state != PullState::Merged || it.work == *landing.work());
        let Some(known) = known else { return self.offer(landing).await };
        let pull = forge.pull(&known.url).await?;
        if state.has_only_a_part_in(&known.now(pull.state)) {
            return landing.run().control().report(Delivery::Seen(known.now(pull.state))).await.map(|()| Move::Again);
        } else if pull.state != PullState::Open {
            return Ok(Move::Over(pull.state));
        } else if pull.base != self.target.base {
            return Ok(Move::Park(upsets::retargeted(&pull.base, &self.target.base).into()));
        }
        let (head, base) = self.heads(landing).await?;
        let Some(head) = head else {
            // A merge may have deleted it just now.
            let is_merged = forge.pull(&known.url).await?.state == PullState::Merged;
            return Ok(Move::Over(if is_merged { PullState::Merged } else { PullState::Closed }));
        };
        if let Some(upset) = upsets::of_history(landing, known, &head, &base).await? {
            return Ok(Move::Park(upset));
        } else if let Some(wiped) = landing.wiped(&head).await? {
            return Ok(Move::Park(Upset::once(upsets::wiped(&wiped, known), wiped.key)));
        } else if known.work != *landing.work() || known.draft {
            return self.offer(landing).await;
        } else if head != known.commit
            || self.familiar.as_ref() != Some(&head) && landing.has_strange_commits(&head, &base).await?
        {
            return Ok(Move::Revise(taking_in(head, base)));
        }
        self.familiar = Some(head.clone());
        // In this order, a review that came before a check went green is never missed.
        let (checks, remarks) = (forge.checks(&known.url, &head).await?, forge.remarks(&known.url).await?);
        let thread =
            &Thread { forge: &*forge, run: landing.run(), pull: known, author: &pull.author, remarks: &remarks };
        thread.answer(state).await?;
        let sighting = Sighting { landing, thread, base: &base, is_draft: pull.is_draft, following };
        let next = match self.work_to_do(&sighting, &checks).await? {
            Some(next) => next,
            None => self.towards_the_merge(&sighting, &checks).await?,
        };
        match &next {
            Move::Await(what) => thread.show(&format!("Waiting for {what}."), state).await?,
            Move::Revise(_) => {
                thread.show("Working on what has come in. Nothing is pushed until it is verified.", state).await?
            }
            _ => {}
        }
        Ok(next)
    }

    async fn heads(&self, landing: &Landing) -> Result<(Option<Commit>, Commit)> {
        let heads = landing.run().repository().heads(&self.target).await?;
        Ok((
            heads.branch,
            heads.base.ok_or_else(|| Error::could_not_run(format!("{} is out of reach", self.target.to.name)))?,
        ))
    }

    async fn offer(&mut self, landing: &Landing) -> Result<Move> {
        let (offer, state) = (offer(landing, &self.target, &*self.forge, &self.checks).await?, landing.state());
        let (clash, may_be_theirs) = match offer {
            Offer::Made { pull, .. } if pull.state != PullState::Open => return Ok(Move::Again),
            Offer::Made { clash: None, pull, .. } if pull.draft => {
                return Err(Error::could_not_run("the base is out of reach"));
            }
            Offer::Made { clash: None, .. } => return Ok(Move::Again),
            Offer::Made { clash: Some(clash), .. } => (clash, false),
            Offer::Withheld(clash) => (clash, true),
            Offer::Refused(_) if state.has_unheard_word() => return Ok(Move::Revise(Reopening::default())),
            Offer::Refused(reason) => {
                let question =
                    format!("The push was refused. How should it get through? It said: {}", one_line(&reason, 1500));
                return Ok(Move::Park(
                    Question::new(question, "Remove the obstacle and resume, or say what should change.").into(),
                ));
            }
        };
        let (head, base) = self.heads(landing).await?;
        let is_known = |head: &Commit| {
            state.pull_request.as_ref().is_some_and(|it| it.commit == *head) || state.has_taken_in(head)
        };
        Ok(match head.filter(|head| may_be_theirs && !is_known(head)) {
            Some(head) => Move::Revise(taking_in(head, base)),
            None => catching_up(landing, &base, &clash).await?,
        })
    }

    /// A conflict, or feedback that no worker has had.
    async fn work_to_do(&mut self, sighting: &Sighting<'_>, checks: &[CheckRun]) -> Result<Option<Move>> {
        let (&Sighting { landing, thread, base, .. }, state) = (sighting, sighting.landing.state());
        let (forge, url, head) = (thread.forge, &thread.pull.url, &thread.pull.commit);
        if let Some(clash) = landing.clash(head, base, None).await? {
            return Ok(Some(catching_up(landing, base, &clash).await?));
        }
        let (mut all, mut parked) = (self.writers.requests(thread.remarks, state, forge, url).await?, None);
        let is_open =
            |it: &&CheckRun| state.has_unheard_word() || !state.handled.contains(&feedback::key_of_check(it, head));
        let failed: Vec<_> =
            checks.iter().filter(|it| it.passed == Some(false)).filter(is_open).take(MOST_FEEDBACK).collect();
        let of_base = if failed.is_empty() { Vec::new() } else { forge.checks(url, base).await? };
        for check in failed {
            let is_red_on_base = of_base.iter().any(|it| it.name == check.name && it.passed == Some(false));
            let failure = feedback::of_check(check, head, is_red_on_base, forge, url).await?;
            match feedback::beyond_the_worker(&failure, is_red_on_base, state).filter(|_| !state.has_unheard_word()) {
                Some(why) => parked = parked.or(Some(parking(failure, why))),
                None => all.push(failure),
            }
        }
        let secrets = landing.run().repository().host().secrets();
        let masked = |it: Feedback| Feedback { quote: secrets.mask(&it.quote), ..it };
        let feedback: Vec<_> = all.into_iter().take(MOST_FEEDBACK).map(masked).collect();
        let has_work = !feedback.is_empty() || state.has_unheard_word();
        Ok(has_work.then(|| Move::Revise(Reopening { feedback, ..Reopening::default() })).or(parked))
    }

    async fn towards_the_merge(&mut self, sighting: &Sighting<'_>, checks: &[CheckRun]) -> Result<Move> {
        let (&Sighting { landing, thread, base, is_draft, following }, state) = (sighting, sighting.landing.state());
        let (forge, url, head) = (thread.forge, &thread.pull.url, &thread.pull.commit);
        if following.merges && self.surveyed.as_ref() != Some(base) {
            self.readiness.expect(forge.checks(url, base).await?.into_iter().map(|it| it.name));
            self.surveyed = Some(base.clone());
        }
        let failed = state.feedback().filter_map(|it| it.check.as_deref());
        let required = Vec::from_iter(failed.filter(|name| !state.handled.contains(&key_of_absence(name, state))));
        let Awaited { what: awaited, given_up } =
            self.readiness.awaited(head, checks, &required, following.poll, landing.run().repository()).await?;
        self.is_eager = awaited.is_some() && self.readiness.is_fresh(following.poll);
        let objectors = self.writers.objectors(thread.remarks, forge, url).await?;
        let awaited = awaited
            .or((!objectors.is_empty()).then(|| format!("another review by {}", objectors.join(", "))))
            .or(is_draft.then(|| "someone to mark it as ready".into()))
            .or((!following.merges).then(|| "someone to merge it".into()));
        let pair = Some((head.clone(), base.clone()));
        if let Some(name) = given_up.filter(|_| following.merges) {
            return Ok(Move::Park(Upset::once(upsets::absent(name), key_of_absence(name, state))));
        } else if let Some(awaited) = awaited {
            return Ok(Move::Await(awaited));
        } else if state.open_questions().any(Parked::needs_an_answer) {
            return Ok(Move::Defer);
        } else if self.gated != pair {
            // The gates take time, so all is looked at again before the merge.
            let clash = landing.clash(head, base, Some(&self.checks)).await?;
            self.gated = pair.filter(|_| clash.is_none());
            return match clash {
                Some(clash) => catching_up(landing, base, &clash).await,
                None => Ok(Move::Again),
            };
        } else if let Some((tracker, issue)) = self.tracker.as_ref().zip(state.charter.issue)
            && tracker.issue(issue).await?.is_none()
        {
            return Ok(Move::Park(upsets::withdrawn(issue).into()));
        }
        Ok(match forge.merge(url, head).await? {
            None => Move::Over(PullState::Merged),
            Some(reason) if reason.contains("behind") && state.base != *base => {
                Move::Revise(Reopening { base: Some(base.clone()), ..Reopening::default() })
            }
            Some(reason) => Move::Await(format!("the forge, which says: {}", reason.trim_end_matches('.'))),
        })
    }

    /// Records what the pull request waits for, if that is news.
    async fn report(&mut self, landing: &Landing, waits_for: String) -> Result<()> {
        let Some(known) = &landing.state().pull_request else { return Ok(()) };
        let now = PullRequest { state: PullState::Open, waits_for: Some(waits_for), ..known.clone() };
        if now != *known || !self.has_reported || landing.state().waiting.is_some() {
            landing.run().control().report(Delivery::Seen(now)).await?;
        }
        self.has_reported = true;
        Ok(())
    }

    async fn take_leave(&self, engine: &Engine, status: &Status) -> Result<()> {
        let Some(pull) = &status.pull_request else { return Ok(()) };
        let now = match pull.state {
            PullState::Open => {
                format!("No longer following: the run is {}.", status.state.to_string().replace("needs", "waiting for"))
            }
            state => format!("The pull request is {state}."),
        };
        let (author, remarks) = (&self.forge.pull(&pull.url).await?.author, &self.forge.remarks(&pull.url).await?);
        Thread { forge: &*self.forge, run: engine.records(), pull, author, remarks }.show(&now, &engine.state()).await
    }
}

async fn catching_up(landing: &Landing, base: &Commit, clash: &Clash) -> Result<Move> {
    let state = landing.state();
    let apart = landing.run().repository().transplanted(state).await?.filter(|it| it.state == PullState::Open);
    if let Some(question) = upsets::of_clash(landing, base, clash).await? {
        return Ok(Move::Park(question.into()));
    } else if let Some(pull) = apart.filter(|pull| !state.has_taken_in(&pull.commit)) {
        // It may have commits of others that the run has never seen.
        return Ok(Move::Revise(taking_in(pull.commit.clone(), base.clone())));
    } else if state.base != *base || state.has_unheard_word() {
        return Ok(Move::Revise(Reopening {
            base: Some(base.clone()).filter(|it| *it != state.base),
            ..Reopening::default()
        }));
    }
    let question =
        format!("The work was verified with the base, yet does not go with what the remote has: {clash}. What now?");
    Ok(Move::Park(Question::new(question, "Say what should change, or see to the pull request by hand.").into()))
}

/// It is another with each failure, since a check that has failed again is not gone.
fn key_of_absence(check: &str, state: &State) -> String {
    let failures = state.feedback().filter(|it| it.check.as_deref() == Some(check));
    format!("absent-{}-{check}", failures.count())
}

fn parking(failure: Feedback, why: &str) -> Move {
    let question =
        format!("The check \"{}\" is still red, and {why}. What should be done?", failure.check.unwrap_or_default());
    let advice = "Put it right on the forge and resume, or say what the worker should try.";
    Move::Park(Upset::once(Question::new(question, advice), failure.key))
}
