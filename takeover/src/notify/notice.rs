//! Which events are worth a notice, and what it says.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use takeover_core::fleet::FleetStatus;
use takeover_core::inbox::{Entry, Stage};
use takeover_core::loops::{Loop, LoopState};
use takeover_core::queue::Task;
use takeover_core::text::one_line;
use takeover_core::{
    Delivery, Ending, Error, Event, FollowedRun, Observer, Question, Record, Ruling, RunKind, Secrets, Spend, State,
    Timestamp, Wait,
};

use crate::report::wording::ceiling;

const LONG_WAIT: Duration = Duration::from_secs(5 * 60);

/// What a notice is about. It is displayed as in a notice's title.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// The work is done.
    #[strum(to_string = "done")]
    Done,
    /// A question was parked.
    #[strum(to_string = "a question for you")]
    Question,
    /// Nothing more can be done without the owner.
    #[strum(to_string = "waiting for you")]
    NeedsOwner,
    /// Most of a ceiling is used.
    #[strum(to_string = "near a ceiling")]
    Nearing,
    /// A ceiling was reached.
    #[strum(to_string = "braked")]
    Brake,
    /// An outage or a usage limit holds the work up.
    #[strum(to_string = "a long wait")]
    Wait,
    /// Something broke.
    #[strum(to_string = "failed")]
    Fault,
    /// The owner is trying their targets.
    #[strum(to_string = "a test")]
    Test,
    /// The inbox, as the owner asked for it.
    #[strum(to_string = "your inbox")]
    Digest,
}

/// What a hook reads, and a plain webhook is sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    /// What it is about.
    pub event: Kind,
    /// The project, and the news in a few words.
    pub title: String,
    /// The news.
    pub message: String,
    /// A run's id, or a fleet's.
    run: String,
    project: String,
    spent_usd: f64,
    at: Timestamp,
}

impl Notice {
    fn new((event, message): (Kind, String), run: &str, project: &Path, spend: Spend) -> Self {
        Self {
            event,
            title: format!(
                "takeover in {}: {event}",
                one_line(&project.file_name().unwrap_or_default().to_string_lossy(), 60)
            ),
            message: one_line(&message, 900),
            run: run.into(),
            project: project.components().as_path().to_string_lossy().into(),
            spent_usd: spend.usd.as_f64(),
            at: Timestamp::now(),
        }
    }

    /// One for trying the targets.
    pub fn test(project: &Path) -> Self {
        Self::new((Kind::Test, "Notifications reach you.".into()), "", project, Spend::default())
    }

    pub(crate) fn of_fleet(status: &FleetStatus, project: &Path) -> Option<Self> {
        let told = of_ending(status.ending.as_ref()?, &status.fleet, status.spend)?;
        Some(Self::new(told, &status.fleet, project, status.spend))
    }

    pub(crate) fn of_loop(it: &Loop) -> Option<Self> {
        let kind = match &it.state {
            LoopState::Stopped(why) if why == Loop::STOPPED_BY_THE_OWNER => return None,
            LoopState::Stopped(_) if it.has_fallen_short() => Kind::NeedsOwner,
            LoopState::Stopped(_) => Kind::Done,
            _ if it.brake.is_some() => Kind::Brake,
            _ => Kind::Fault,
        };
        let message = format!(
            "The loop {} is {}: {}. Spent: {}.",
            it.name,
            it.state,
            it.state.reason()?.trim_end_matches('.'),
            it.spend
        );
        Some(Self::new((kind, message), &it.run, &it.folder, it.spend))
    }

    /// For a run that broke so that even this could not be recorded.
    pub(crate) fn of_unrecorded(state: &State, project: &Path, error: &Error) -> Option<Self> {
        let ending = Ending::Failed { problem: error.to_string(), remedy: error.remedy().unwrap_or_default().into() };
        Some(Self::new(of_ending(&ending, &state.charter.goal, state.spend)?, &state.run, project, state.spend))
    }

    pub(crate) fn of_unfollowed(it: &FollowedRun, error: &Error) -> Self {
        let message = format!(
            "Nobody is following the pull request of run {}: {error}. {}",
            it.run,
            error.remedy().unwrap_or_default()
        );
        Self::new((Kind::Fault, message), &it.run, &it.folder, Spend::default())
    }

    pub(crate) fn of_task(task: &Task, error: &Error) -> Self {
        let message =
            format!("The queue cannot take up \"{}\": {error}. {}", task.title(), error.remedy().unwrap_or_default());
        Self::new((Kind::Fault, message), &task.id, &task.folder, Spend::default())
    }

    pub(crate) fn of_shift(ending: &Ending, spend: Spend) -> Option<Self> {
        let done = || (Kind::Done, format!("The queue has no more that it can do. Spent: {spend}."));
        let told = if *ending == Ending::Done { done() } else { of_ending(ending, "The queue", spend)? };
        Some(Self::new(told, "", Path::new("the queue"), spend))
    }

    /// The inbox in one notice, without what is closed or was merged more than a day ago.
    pub fn digest(entries: &[Entry], secrets: &Secrets) -> Self {
        let is_news = |it: &&Entry| {
            it.stage < Stage::Merged || (it.stage == Stage::Merged && Timestamp::now().since(it.at).as_secs() < 86_400)
        };
        let (entries, mut lines): (Vec<_>, Vec<String>) = (entries.iter().filter(is_news).collect(), Vec::new());
        for all in entries.chunk_by(|one, other| one.stage == other.stage) {
            let line = |it: &&Entry| {
                format!(
                    "- {}: {} ({})",
                    it.project.file_name().unwrap_or_default().display(),
                    one_line(&it.title, 60),
                    it.run
                )
            };
            lines.extend([format!("{}: {}", all[0].stage, all.len())].into_iter().chain(all.iter().take(3).map(line)));
        }
        let spend =
            entries.iter().filter_map(|it| takeover_core::Usd::from_f64(it.spent_usd)).map(Spend::reported).sum();
        let message =
            if lines.is_empty() { "Nothing is open.".into() } else { takeover_core::text::plain(&lines.join("\n")) };
        Self {
            title: format!("takeover: {}", Kind::Digest),
            message,
            ..Self::new((Kind::Digest, String::new()), "", Path::new(""), spend)
        }
        .masked(secrets)
    }

    pub(crate) fn masked(self, secrets: &Secrets) -> Self {
        let [title, message, project] = [self.title, self.message, self.project].map(|text| secrets.mask(&text));
        Self { title, message, project, ..self }
    }
}

/// What the owner did themselves is no news to them.
fn of_ending(ending: &Ending, subject: &str, spend: Spend) -> Option<(Kind, String)> {
    let (kind, remedy) = match ending {
        Ending::Done => (Kind::Done, ""),
        Ending::NeedsOwner => (Kind::NeedsOwner, ""),
        Ending::Braked { .. } => (Kind::Brake, ""),
        Ending::Failed { remedy, .. } => (Kind::Fault, remedy.as_str()),
        _ => return None,
    };
    Some((kind, format!("{}: {ending}. {remedy} Spent: {spend}.", one_line(subject, 120))))
}

/// Sends the notices of one run.
pub(crate) struct Notifier {
    project: PathBuf,
    send: Box<dyn Fn(Notice) + Send + Sync>,
    /// When the waits in a row began, and whether the owner has heard of them.
    outage: Mutex<Option<(Timestamp, bool)>>,
}

impl Notifier {
    pub fn new(project: &Path, send: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { project: project.into(), send: Box::new(send), outage: Mutex::default() }
    }

    fn news(&self, record: &Record, state: &State) -> Vec<(Kind, String)> {
        let mut outage = self.outage.lock();
        let asked = |question: &Question| {
            let parked = state.open_questions().find(|parked| parked.question == *question)?;
            let answer = format!("takeover answer {} \"TEXT\" --run {}", parked.number, state.run);
            Some((Kind::Question, format!("{} To answer: {answer}", one_line(&question.question, 600))))
        };
        let one = match &record.event {
            Event::Concluded(conclusion) => {
                *outage = None;
                return conclusion.referrals.iter().filter_map(|referral| asked(&referral.question)).collect();
            }
            Event::Ruled { question, ruling: Ruling::Park { .. }, .. } => asked(question),
            Event::Delivery(Delivery::Opened(pull)) if state.following.is_some() => Some((
                Kind::Done,
                format!("{}: the work is verified, and offered at {}", one_line(&state.charter.goal, 120), pull.url),
            )),
            Event::Delivery(_) => {
                outage.take_if(|_| state.waiting.is_none());
                None
            }
            Event::Nearing { brake, .. } => Some((Kind::Nearing, format!("80% of {} is used.", ceiling(brake)))),
            Event::Waiting(Wait { until, reason, .. }) => {
                let (since, was_told) = outage.get_or_insert((record.at, false));
                let is_news = until.since(*since) >= LONG_WAIT && !std::mem::replace(was_told, true);
                is_news.then(|| (Kind::Wait, format!("Waiting until {until}: {reason}.")))
            }
            // A loop or a fleet tells of its own end.
            Event::Ended(ending) if state.kind == RunKind::Own => of_ending(ending, &state.charter.goal, state.spend),
            _ => None,
        };
        one.into_iter().collect()
    }
}

impl Observer for Notifier {
    fn recorded(&self, record: &Record, state: &State) {
        for told in self.news(record, state) {
            (self.send)(Notice::new(told, &state.run, &self.project, state.spend));
        }
    }
}
