//! One seed: a run is started, and each time that its supervisor leaves, the owner may set it going again.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use takeover_core::fleet::{Fleet, FleetSpec, FleetSupervisor, Member};
use takeover_core::loops::{Cadence, Loop, LoopState, Loops, Scheduler};
use takeover_core::{
    Amendment, Builder, Ceilings, Charter, Engine, Event, Limit, LoopKind, Repository, Result, Settings, State, Usd,
};

use super::agents::{Agent, Checker};
use super::ledger::Line;
use super::machine::{FOLDERS, Machine};
use super::mishaps::{Fate, LOOP, answer};
use super::stage::{Kind, Stage, cents};
use super::{Night, promises};

const MOST_SUPERVISORS: usize = 5;
/// By the paused clock. The ceilings, the longest wait and the timeouts together allow far less.
const ENDLESS: Duration = Duration::from_secs(4 * 3600);
/// What a supervisor gets after a stop, to book its spend and store its work.
const WIND_DOWN: Duration = Duration::from_secs(10);

struct Owner {
    stage: Arc<Stage>,
    settings: Settings,
    ceiling: Usd,
}

pub(super) async fn play(seed: u64, machine: Machine) -> Night {
    let mut owner = Owner::new(seed, machine).await;
    let (stage, mut was_killed) = (owner.stage.clone(), false);
    for number in 0..MOST_SUPERVISORS {
        let left = tokio::select! {
            biased;
            () = stage.killed.notified() => None,
            left = tokio::time::timeout(ENDLESS, owner.supervise(number == 0, was_killed)) => Some(left),
        };
        was_killed = left.is_none();
        stage.require(!matches!(left, Some(Err(_))), || "it never ends".into());
        stage.require_no_old_stop(WIND_DOWN, "the supervisor left");
        if let Some(Ok(Err(error))) = left {
            // Paths differ from one process to the next.
            stage.tell(format!(
                "Error: {}",
                Vec::from_iter(error.to_string().split(' ').filter(|it| !it.contains('/'))).join(" ")
            ));
        }
        owner.put_things_right().await;
        let ending = owner.ending().await;
        stage.tell(format!("Left: {ending}"));
        stage.facts().night.endings.push(format!("{:?} {ending}", stage.kind).to_lowercase());
        let is_over = ending == "done" || (stage.kind == Kind::Loop && ending == "stopped" && !was_killed);
        if is_over || (!was_killed && !owner.comes_back().await) {
            break;
        }
    }
    promises::check(&stage, owner.ceiling).await;
    let night = std::mem::take(&mut stage.facts().night);
    Night { seed, ..night }
}

impl Owner {
    async fn new(seed: u64, machine: Machine) -> Self {
        let kind = [Kind::Goal, Kind::Plan, Kind::Loop, Kind::Fleet][seed as usize % 4];
        let line = (seed / 4 % 2 == 1).then(Line::default);
        let host = line.iter().fold(machine.host(), |host, line| host.store(line.clone()));
        let owners = line.iter().fold(machine.host(), |host, line| host.store(line.store.clone()));
        let repository = Repository::discover(machine.repository(), &owners).await.unwrap();
        let (base, began) = (repository.commit("HEAD").await.unwrap(), tokio::time::Instant::now());
        let (killed, facts) = Default::default();
        let stage = Arc::new(Stage { seed, kind, machine, host, repository, base, line, began, killed, facts });

        let mut chance = stage.chance("terms");
        let ceiling = cents(chance.u64(20..400));
        let mut settings = Settings::from(Ceilings::new(ceiling, chance.u32(1..7)));
        let mut cap = || Some(cents(chance.u64(10..60))).filter(|_| chance.u8(..4) == 0);
        (settings.ceilings.per_cycle_usd, settings.ceilings.per_item_usd) = (cap(), cap());
        settings.ceilings.time = Some(Duration::from_secs(chance.u64(2..60))).filter(|_| chance.u8(..10) == 0);
        (settings.ceilings.wait, settings.timeouts.silence) = (Duration::from_secs(100), Some(Duration::from_secs(10)));
        settings.simplify = chance.u8(..4) == 0;
        Self { stage, settings, ceiling }
    }

    /// Until the supervisor leaves. One that follows a kill takes over on nobody's word, where that can be done.
    async fn supervise(&self, is_first: bool, follows_a_kill: bool) -> Result<()> {
        let stage = &self.stage;
        let stands = stage.kind == Kind::Loop || (follows_a_kill && stage.kind != Kind::Fleet);
        stage.facts().stopped_at.take_if(|_| !stands);
        match stage.kind {
            Kind::Loop => self.schedule(is_first).await,
            Kind::Fleet => self.run_fleet(is_first).await,
            kind => {
                let (builder, mut amendment) = (builder(stage, FOLDERS[0]), Amendment::default());
                amendment.settings = Some(self.settings.clone());
                let mut engine = match (is_first, follows_a_kill) {
                    (true, _) => builder.start(charter(kind == Kind::Plan, FOLDERS[0]), self.settings.clone()).await,
                    (_, true) => builder.attach().await,
                    _ => builder.resume(amendment).await,
                }?;
                engine.run().await?;
                let mut records = stage.repository.runs().find(None)?.control().records().await?;
                // The owner may have spoken since the last one.
                while records.last().is_some_and(|it| matches!(it.event, Event::Requested { .. })) {
                    records.pop();
                }
                stage.require(State::replay(&records)? == engine.state(), || {
                    "a replay differs from the live state".into()
                });
                Ok(())
            }
        }
    }

    fn loops(&self) -> Loops {
        let stage = self.stage.clone();
        Loops::of(stage.host.clone()).clock(move || stage.now())
    }

    async fn schedule(&self, is_first: bool) -> Result<()> {
        let (stage, loops, settings) = (self.stage.clone(), self.loops(), Some(self.settings.clone()));
        if is_first {
            let mut it = Loop::new(LOOP, "Work.", Cadence::every(Duration::from_secs(5)), &stage.repository).await?;
            let mut chance = stage.chance("loop");
            it.loop_kind = if chance.bool() { LoopKind::Duty } else { LoopKind::Task };
            (it.settings, it.stops.count) = (settings, Some(chance.u32(1..5)));
            loops.add(it)?;
        } else if matches!(loops.get(LOOP)?.state, LoopState::Paused | LoopState::Halted(_)) {
            let amend = |it: &mut Loop| {
                it.settings = settings;
                Ok(())
            };
            loops.resume(LOOP, amend).await?;
            let mine = "git commit -q --allow-empty -m Mine";
            stage.machine.sh(&format!("cd Repository/project; {mine}"));
        }
        Scheduler::claim(loops, move |_| Ok(builder(&stage, FOLDERS[0]))).await?.unwrap().run().await
    }

    async fn run_fleet(&self, is_first: bool) -> Result<()> {
        let (stage, mut settings) = (self.stage.clone(), self.settings.clone());
        settings.ceilings.usd = Limit::Unlimited;
        // The seed's higher bits choose what must stay the same from one supervisor to the next.
        let (has_a_plan, jobs) = (stage.seed / 8 % 2 == 1, 1 + (stage.seed / 16 % 2) as usize);
        let member = |name| Member::new(name, charter(has_a_plan && name == "b", name), [name], settings.clone());
        let mut spec = FleetSpec::new(self.ceiling, FOLDERS.map(member));
        spec.jobs = jobs;
        let repository = Repository::discover(stage.repository.root(), &stage.host).await?;
        if is_first {
            Fleet::create(&repository, spec.clone()).await?;
        }
        let fleet = Fleet::find(&repository, None)?;
        fleet.amend(spec).await?;
        FleetSupervisor::claim(fleet, move |member, _| Ok(builder(&stage, &member.name))).await?.run().await.map(drop)
    }

    async fn put_things_right(&self) {
        let stage = &self.stage;
        // The clock moves only once all that was dropped has ended.
        tokio::time::sleep(Duration::from_millis(1)).await;
        tokio::time::timeout(Duration::ZERO, stage.killed.notified()).await.ok();
        stage.line.iter().for_each(|line| line.set(None));
        if std::mem::take(&mut stage.facts().is_disk_full) {
            stage.machine.make_room();
        }
        stage.facts().stopped_at.iter_mut().for_each(|at| *at = tokio::time::Instant::now());
    }

    async fn ending(&self) -> String {
        let repository = &self.stage.repository;
        let state = match self.stage.kind {
            Kind::Loop => return self.loops().get(LOOP).unwrap().state.to_string(),
            Kind::Fleet => Fleet::find(repository, None).unwrap().status().await.unwrap().state,
            _ => repository.runs().find(None).unwrap().control().status().await.unwrap().state,
        };
        json!(state).as_str().unwrap().into()
    }

    /// Returns whether the owner goes on, perhaps with answers and higher ceilings.
    async fn comes_back(&mut self) -> bool {
        let mut chance = self.stage.chance("owner");
        for control in self.stage.repository.runs().all().iter().map(|run| run.control()) {
            if let (Ok(state), true) = (control.state().await, chance.bool()) {
                answer(&control, &state, chance.bool()).await;
            }
        }
        if chance.bool() {
            self.ceiling = self.ceiling + cents(100);
            let ceilings = &mut self.settings.ceilings;
            (ceilings.usd, ceilings.cycles, ceilings.time) =
                (self.ceiling.into(), (ceilings.cycles.get().unwrap() + 2).into(), None);
        }
        chance.u8(..4) > 0
    }
}

fn charter(is_plan: bool, folder: &str) -> Charter {
    if is_plan { Charter::plan(format!("{folder}/plan.md"), Vec::new()) } else { "Work.".into() }
}

fn builder(stage: &Arc<Stage>, member: &str) -> Builder {
    let (agent, clock) = (|| Agent(stage.clone(), member.into()), stage.clone());
    Engine::builder(stage.repository.root(), agent())
        .host(stage.host.clone())
        .clock(move || clock.now())
        .authority(agent())
        .verifier(Checker::Gate(stage.clone(), member.into()))
        .verifier(Checker::Reviewer(stage.clone(), member.into()))
        .observer(Fate(stage.clone(), member.into()))
        .allow_no_sandbox()
}
