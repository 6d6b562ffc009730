//! Runs, loops and fleets, each read into the same kind of card.

use std::collections::HashMap;
use std::path::PathBuf;

use takeover::fleet::{Fleet, MemberState};
use takeover::inbox::{Kind, Stage};
use takeover::loops::{Loop, LoopState};
use takeover::{Control, Error, ItemStatus, Parked, Repository, Result, RunKind, RunState, Spend, State, Usd, Weight};

use crate::commands::control::STOP_WITHIN;
use crate::commands::loops;
use crate::commands::session::QUIET;
use crate::machine::store;
use crate::render;

/// A fleet's status reads every member's journal whole, so only the latest are shown.
const FLEETS_SHOWN: usize = 3;
/// So many of the inbox's runs are read in full.
const DETAILED: usize = 30;

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Run(String),
    Loop { name: String, run: String },
    Fleet(String),
}

#[derive(Debug, PartialEq)]
pub enum Command {
    Answer(u32, String),
    Steer(String),
    Pause,
    Stop,
}

/// How a line is coloured.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Live,
    Good,
    Warning,
    Bad,
}

pub struct Card {
    pub subject: Subject,
    pub state: (Tone, String),
    pub goal: String,
    pub now: String,
    pub spend: Spend,
    pub max_usd: Option<Usd>,
    pub cycles: String,
    pub items: Vec<(Tone, String)>,
    pub gates: Vec<(Tone, String)>,
    pub questions: Vec<Parked>,
}

pub struct Board {
    /// Without one, it shows the inbox.
    repository: Option<Repository>,
    /// The repository of each of the inbox's entries.
    projects: HashMap<String, PathBuf>,
    /// Kept, so that each look reads only what is new.
    controls: HashMap<String, Control>,
}

impl Subject {
    pub fn id(&self) -> &str {
        let (Self::Run(id) | Self::Fleet(id) | Self::Loop { run: id, .. }) = self;
        id
    }
}

impl Card {
    pub fn blank(subject: Subject) -> Self {
        let (state, goal, now, spend, max_usd, cycles, items, gates, questions) = Default::default();
        Self { subject, state, goal, now, spend, max_usd, cycles, items, gates, questions }
    }

    fn unreadable(subject: Subject, error: &Error) -> Self {
        Self { state: (Tone::Bad, "unreadable".into()), now: error.to_string(), ..Self::blank(subject) }
    }
}

impl Board {
    pub fn new(repository: Option<Repository>) -> Self {
        Self { repository, projects: HashMap::new(), controls: HashMap::new() }
    }

    pub async fn read(&mut self) -> Vec<Card> {
        match self.repository.clone() {
            Some(repository) => self.read_in(&repository).await,
            None => self
                .read_inbox()
                .await
                .unwrap_or_else(|error| vec![Card::unreadable(Subject::Run("inbox".into()), &error)]),
        }
    }

    async fn read_inbox(&mut self) -> Result<Vec<Card>> {
        let (mut cards, loops) = (Vec::new(), store().all());
        for entry in QUIET.inbox().await? {
            self.projects.entry(entry.run.clone()).or_insert(entry.project.clone());
            let subject = match loops.iter().find(|it| it.run == entry.run) {
                Some(it) => Subject::Loop { name: it.name.clone(), run: it.run.clone() },
                None if entry.kind == Kind::Fleet => Subject::Fleet(entry.run.clone()),
                None => Subject::Run(entry.run.clone()),
            };
            let is_read = cards.len() < DETAILED && entry.stage < Stage::Queued && entry.kind != Kind::Fleet;
            let card = if is_read { self.of_run(&subject).await.ok() } else { None };
            let spend = Spend::reported(Usd::from_f64(entry.spent_usd).unwrap_or_default());
            let card = card.unwrap_or(Card { spend, now: entry.detail, ..Card::blank(subject) });
            let tone = match entry.stage {
                Stage::NeedsYou => Tone::Warning,
                Stage::Ready => Tone::Good,
                Stage::InReview | Stage::Working => Tone::Live,
                _ => Tone::Plain,
            };
            let goal = format!("{}: {}", entry.project.file_name().unwrap_or_default().display(), entry.title);
            cards.push(Card { state: (tone, entry.stage.to_string().to_lowercase()), goal, ..card });
        }
        Ok(cards)
    }

    async fn repository_of(&self, id: &str) -> Result<Repository> {
        match &self.repository {
            Some(repository) => Ok(repository.clone()),
            None => QUIET.repository(self.projects.get(id).cloned().unwrap_or_default()).await,
        }
    }

    /// What is live comes first, and then the latest.
    async fn read_in(&mut self, repository: &Repository) -> Vec<Card> {
        let (mut cards, mut own_loops) = (Vec::new(), store().all());
        own_loops.retain(|it| it.folder.starts_with(repository.root()));
        for fleet in Fleet::all(repository).iter().rev().take(FLEETS_SHOWN) {
            let subject = Subject::Fleet(fleet.id().into());
            cards.push(of_fleet(fleet).await.unwrap_or_else(|error| Card::unreadable(subject, &error)));
        }
        for it in &own_loops {
            cards.push(self.of_loop(it).await);
        }
        let mut runs = repository.runs().all();
        runs.retain(|run| own_loops.iter().all(|it| it.run != run.id()));
        runs.sort_by_key(|run| run.kind() == RunKind::Own);
        for run in runs.iter().rev() {
            self.controls.entry(run.id().into()).or_insert_with(|| run.control());
            let subject = Subject::Run(run.id().into());
            cards.push(self.of_run(&subject).await.unwrap_or_else(|error| Card::unreadable(subject, &error)));
        }
        cards.sort_by_key(|card| card.state.0 != Tone::Live);
        cards
    }

    async fn of_run(&mut self, subject: &Subject) -> Result<Card> {
        let (state, status) = self.control(subject.id()).await?.look().await?;
        let waiting = status.waiting.map(|wait| format!("waiting until {}: {}", wait.until, wait.reason));
        let item = |item: &takeover::Item| {
            let (tone, mark) = match item.status {
                ItemStatus::Done => (Tone::Good, '✓'),
                ItemStatus::Blocked => (Tone::Bad, '✗'),
                _ if state.current_item() == Some(item) => (Tone::Live, '▸'),
                _ => (Tone::Plain, '·'),
            };
            (tone, format!("{mark} {}. {}", item.number, item.text))
        };
        Ok(Card {
            subject: subject.clone(),
            state: (tone_of(status.state), status.state.to_string()),
            goal: state.charter.goal.clone(),
            now: waiting.or(status.doing).or(status.ending.map(|ending| ending.to_string())).unwrap_or_default(),
            spend: status.spend,
            max_usd: state.settings.ceilings.usd.get(),
            cycles: format!(
                "cycle {} of {}",
                state.in_flight.as_ref().map_or(status.cycles, |call| call.cycle),
                state.settings.ceilings.cycles
            ),
            items: state.items.iter().map(item).collect(),
            gates: gates(&state),
            questions: status.punchlist,
        })
    }

    async fn of_loop(&mut self, it: &Loop) -> Card {
        let subject = Subject::Loop { name: it.name.clone(), run: it.run.clone() };
        // It has no run before its first fire.
        let card = self.of_run(&subject).await.unwrap_or_else(|_| Card::blank(subject));
        let tone = match it.state {
            LoopState::Active => Tone::Live,
            LoopState::Halted(_) => Tone::Bad,
            _ => Tone::Plain,
        };
        Card {
            state: (tone, it.state.to_string()),
            goal: it.prompt.clone(),
            now: if it.is_firing() { card.now } else { render::loops::standing(it) },
            max_usd: it.settings.as_ref().and_then(|settings| settings.ceilings.usd.get()),
            cycles: format!("{}, {}", takeover::text::counted(it.fires, "fire"), it.cadence),
            items: it
                .recent
                .iter()
                .rev()
                .map(|entry| (Tone::Plain, format!("{:?} {}", entry.change, entry.detail)))
                .collect(),
            ..card
        }
    }

    async fn control(&mut self, id: &str) -> Result<&Control> {
        if !self.controls.contains_key(id) {
            self.controls.insert(id.into(), self.repository_of(id).await?.runs().find(Some(id))?.control());
        }
        Ok(&self.controls[id])
    }

    /// Returns what to tell the owner.
    pub async fn give(&mut self, subject: &Subject, command: Command) -> Result<String> {
        let if_running = |was_running, then: &'static str| if was_running { then } else { "It is not running." };
        let said = match (subject, command) {
            (Subject::Fleet(id), Command::Pause) => if_running(
                Fleet::find(&self.repository_of(id).await?, Some(id))?.pause()?,
                "It pauses when its cycles end.",
            ),
            (Subject::Fleet(id), Command::Stop) => {
                Fleet::stop_all(&self.repository_of(id).await?, STOP_WITHIN).await?;
                "Fleets are stopped here, until `takeover fleet resume`."
            }
            (Subject::Fleet(_), _) => "Choose one of its members.",
            (Subject::Loop { name, .. }, Command::Pause) => store().pause(name).map(|_| "The loop is paused.")?,
            (Subject::Loop { name, .. }, Command::Stop) => loops::stop(name).await.map(|_| "The loop is stopped.")?,
            (Subject::Run(id), Command::Pause) => {
                if_running(self.control(id).await?.pause().await?, "It pauses when this cycle ends.")
            }
            (Subject::Run(id), Command::Stop) => {
                if_running(self.control(id).await?.stop(STOP_WITHIN).await?, "Stopped. Its work is kept.")
            }
            (_, Command::Steer(order)) => {
                self.control(subject.id()).await?.steer(&order).await.map(|()| "Noted, for the next cycle.")?
            }
            (_, Command::Answer(number, text)) => {
                self.control(subject.id()).await?.answer(number, &text).await.map(|()| "Answered.")?
            }
        };
        Ok(said.into())
    }
}

async fn of_fleet(fleet: &Fleet) -> Result<Card> {
    let (status, spec) = (fleet.status().await?, fleet.spec()?);
    let tone = |state| match state {
        MemberState::Run(state) => tone_of(state),
        MemberState::Merging => Tone::Live,
        MemberState::Merged => Tone::Good,
        _ => Tone::Plain,
    };
    let merged = status.members.iter().filter(|member| member.state == MemberState::Merged).count();
    let busy = status.members.iter().filter(|member| tone(member.state) == Tone::Live);
    Ok(Card {
        state: (tone_of(status.state), status.state.to_string()),
        goal: format!("A fleet of {}", status.members.len()),
        now: status.ending.as_ref().map(ToString::to_string).unwrap_or_else(|| {
            busy.map(|member| format!("{}: {}", member.name, member.detail)).collect::<Vec<_>>().join("; ")
        }),
        spend: status.spend,
        max_usd: spec.budget.usd,
        cycles: format!("{merged} merged"),
        items: status
            .members
            .iter()
            .map(|it| (tone(it.state), format!("{}: {}, {}", it.name, it.state, it.spend)))
            .collect(),
        ..Card::blank(Subject::Fleet(status.fleet))
    })
}

/// As of the last cycle, with what else stood in its way.
fn gates(state: &State) -> Vec<(Tone, String)> {
    let Some(assessment) = state.last_assessment() else {
        return state.gate_commands().into_iter().map(|command| (Tone::Plain, format!("· {command}"))).collect();
    };
    let gates = assessment.measurements().map(|gate| {
        let counts = gate.tests.map(|it| format!("{}/{} ", it.passed, it.passed + it.failed)).unwrap_or_default();
        let (tone, mark) = if gate.exit_code == Some(0) { (Tone::Good, '✓') } else { (Tone::Bad, '✗') };
        (tone, format!("{mark} {counts}{}", gate.command))
    });
    let tone = |weight| if weight == Weight::Blocking { Tone::Plain } else { Tone::Warning };
    gates.chain(assessment.obstacles().map(|finding| (tone(finding.weight), finding.to_string()))).collect()
}

fn tone_of(state: RunState) -> Tone {
    match state {
        RunState::Running => Tone::Live,
        RunState::Done => Tone::Good,
        RunState::Failed | RunState::Interrupted => Tone::Bad,
        RunState::Braked | RunState::NeedsOwner => Tone::Warning,
        _ => Tone::Plain,
    }
}
