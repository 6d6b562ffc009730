//! All that a run's workflow remembers, and how each message changes that.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use takeover::{Error, Request, Usd};

use crate::messages::{Heard, Job, Mail, Next, Report, Share, Stint, Word};
use crate::standing::{Phase, Problem, Standing};

/// Each may be 64 KB, and all of them go to a host in one payload.
const MOST_WORDS: usize = 8;
const REFUSALS_KEPT: usize = 8;
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Course {
    pub job: Job,
    pub standing: Standing,
    pub(super) next: Next,
    pub(super) mail: Mail,
    /// Its host's own task queue, while that host is thought to live.
    pub(super) queue: Option<String>,
    pub(super) share: Option<Share>,
    /// The stint in hand has reported.
    pub(super) is_at_work: bool,
    /// Some stint may have begun the run.
    pub(super) was_taken: bool,
    /// It may have spent more than is known.
    pub(super) is_in_doubt: bool,
    /// The last stint was lost.
    was_lost: bool,
    /// How long the present outage has been waited out.
    outage: Duration,
}

impl Course {
    pub fn new(job: Job) -> Self {
        let standing = Standing { run: job.run.clone(), repository: job.repository.clone(), ..Standing::default() };
        let (mail, next) = (Mail { run: job.run.clone(), ..Mail::default() }, Next::Work);
        let (queue, share, is_at_work, was_taken, is_in_doubt, was_lost, outage) = Default::default();
        Self { job, standing, next, mail, queue, share, is_at_work, was_taken, is_in_doubt, was_lost, outage }
    }

    /// The same run, about to go on from where it ended.
    pub fn resumed(self, job: Job) -> Self {
        let standing = Standing { phase: Phase::Queued, reason: None, problem: None, ..self.standing };
        let mail = Mail { turn: self.mail.turn, run: self.mail.run, ..Mail::default() };
        Self {
            standing,
            mail,
            queue: self.queue,
            was_taken: self.was_taken,
            is_in_doubt: self.is_in_doubt,
            ..Self::new(job)
        }
    }

    /// The same run, to be told something and then to end again as it had.
    pub fn told(self, id: String, request: Request) -> Self {
        let job = Job { resumption: None, ..self.job.clone() };
        let mut this = Self { next: Next::Wait(Duration::ZERO), ..self.resumed(job) };
        this.take_word(id.clone(), request);
        this.take_word(format!("after {id}"), Request::Stop);
        this
    }

    pub(super) fn take_word(&mut self, id: String, request: Request) {
        if request != Request::Stop && self.mail.words.len() >= MOST_WORDS {
            let problem = format!("{MOST_WORDS} orders and answers are still on their way to the run");
            self.refuse(id, Error::usage(problem, "Try again when its cycle has ended.").into());
        } else if request != Request::Stop || !self.mail.has_stop() {
            self.standing.unheard.push(id.clone());
            self.mail.words.push(Word { id, request, after: self.standing.kept });
            self.mail.edition += 1;
        }
    }

    fn refuse(&mut self, id: String, problem: Problem) {
        let refused = &mut self.standing.refused;
        refused.retain(|(known, _)| *known != id);
        refused.insert(0, (id, problem));
        refused.truncate(REFUSALS_KEPT);
    }

    /// `now` is the server's time, so that turns also rise across workflows of one run.
    pub(super) fn begin_stint(&mut self, may_work: bool, now: u64) -> Stint {
        (self.mail.turn, self.mail.winds_up) = (now.max(self.mail.turn + 1), false);
        Stint { job: self.job.clone(), mail: self.mail.clone(), may_work, share: self.share, kept: self.standing.kept }
    }

    pub(super) fn take_report(&mut self, Report { host, queue, heard, is_resumed, view, .. }: Report) {
        self.job.resumption.take_if(|_| is_resumed);
        let standing = &mut self.standing;
        (standing.host, self.queue, self.is_at_work, self.was_taken) = (Some(host), Some(queue), true, true);
        if let Some(view) = view {
            (standing.status, standing.spent, standing.kept) = (view.status, view.spent, view.kept);
            (standing.phase, standing.reason) = (Phase::Running, None);
            self.job.ceiling = if self.job.resumption.is_some() { self.job.ceiling } else { view.ceiling };
        }
        for Heard { id, outcome } in heard {
            self.standing.unheard.retain(|other| *other != id);
            let is_kept = outcome.as_ref().ok().is_none_or(|records| *records <= self.standing.kept);
            self.mail.words.retain(|word| word.id != id || !is_kept);
            outcome.err().into_iter().for_each(|problem| self.refuse(id.clone(), problem));
        }
    }

    pub(super) fn end_stint(&mut self, report: Report, next: Next) {
        self.is_in_doubt = report.view.as_ref().map_or(self.is_in_doubt, |view| view.is_spending);
        self.take_report(report);
        (self.is_at_work, self.was_lost) = (false, false);
        match &next {
            Next::Move => self.queue = None,
            Next::Over(Phase::Braked, _) => self.standing.reason = self.brake_of_the_batch(),
            Next::Owner => self.standing.phase = Phase::NeedsOwner,
            Next::Outage(reason) => self.standing.reason = Some(reason.clone()),
            _ => {}
        }
        self.outage = if matches!(next, Next::Outage(_)) { self.outage } else { Duration::ZERO };
        self.next = next;
    }

    /// A host that had reported is tried once more, since it may only have been the server that was down.
    pub(super) fn lose_stint(&mut self, had_begun: bool) {
        self.queue.take_if(|_| self.was_lost || !had_begun);
        (self.is_at_work, self.was_lost) = (false, true);
        (self.was_taken, self.is_in_doubt) = (self.was_taken || had_begun, self.is_in_doubt || had_begun);
        (self.standing.phase, self.standing.reason) = (Phase::Queued, Some("its host has gone silent".into()));
    }

    /// The pause before the next try, which doubles, unless the outage has lasted too long.
    pub(super) fn retry_pause(&mut self) -> Option<Duration> {
        let pause = self.outage.clamp(FIRST_RETRY, LONGEST_RETRY);
        self.outage += pause;
        (self.outage <= self.job.max_wait).then_some(pause)
    }

    /// Says so if its share, and not its own ceiling, is what it has used up.
    pub(super) fn brake_of_the_batch(&self) -> Option<String> {
        let share = self.share.filter(|it| self.job.ceiling.is_none_or(|own| it.total < own))?;
        (self.standing.spent >= share.total).then(|| format!("the batch's ceiling of {} is reached", share.of))
    }

    /// The most that it can have spent.
    pub(super) fn at_most(&self) -> Usd {
        self.share.filter(|_| self.is_in_doubt).map_or(Usd::ZERO, |share| share.total).max(self.standing.spent)
    }

    pub(super) fn end(&mut self, phase: Phase, reason: &str) {
        (self.next, self.standing.reason) = (Next::Over(phase, None), Some(reason.into()));
    }

    pub(super) fn close(&mut self, phase: Phase, problem: Option<Problem>) {
        (self.standing.phase, self.standing.problem) = (phase, problem);
        self.standing.unheard.clear();
        for word in std::mem::take(&mut self.mail.words).into_iter().filter(|word| word.request != Request::Stop) {
            self.refuse(word.id, Error::usage("the run ended before it was told", "See its status.").into());
        }
    }
}
