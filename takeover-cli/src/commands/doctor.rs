//! `doctor`: everything that a run checks first, one finding at a time.

use serde::Serialize;
use serde_json::json;
use takeover::gates::Canary;
use takeover::recipe::{Recipe, Resolved};
use takeover::{Error, Finding, Limit, Result, Tier, Weight};

use super::session::{interruptible, takeover};
use crate::machine::{HOST, here};
use crate::render::{Code, Output};

/// Build folders for the worker, the gates and the reviewers add up.
const COMFORTABLE_DISK: u64 = 5 << 30;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Check {
    name: String,
    health: Health,
    found: String,
    remedy: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, name: &str, health: Health, found: impl ToString, remedy: &str) {
        let remedy = if health == Health::Ok { "" } else { remedy };
        self.0.push(Check { name: name.to_lowercase(), health, found: found.to_string(), remedy: remedy.into() });
    }

    fn add_canary(&mut self, gate: &str, canary: Canary) {
        let (health, found, remedy) = match canary {
            Canary::Noticed => (Health::Ok, "notices broken code", ""),
            Canary::Missed => (
                Health::Fail,
                "did not notice that all the code was broken",
                "Either it cannot fail, or it tests another copy, such as one that you installed. Install the project with a setup command.",
            ),
            _ => (
                Health::Warn,
                "could not be tried: it is red already, or there is no source file to break",
                "Try again once it is green.",
            ),
        };
        self.add("canary", health, format!("`{gate}` {found}"), remedy);
    }

    /// Records a failure, or passes the value on.
    fn unless_failed<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error: Error| self.add(name, Health::Fail, &error, error.remedy().unwrap_or_default())).ok()
    }
}

pub async fn doctor(flags: Recipe, with_canary: bool) -> Output {
    let mut checks = Checks::default();
    machine(&mut checks).await;
    if let Some(resolved) = checks.unless_failed("project", async { flags.resolve(&here().await?).await }.await) {
        project(&mut checks, &resolved, with_canary).await;
    }
    let line = |Check { name, health, found, remedy }: &Check| {
        let mark = [(Health::Ok, "ok"), (Health::Warn, "warn")]
            .iter()
            .find(|(it, _)| it == health)
            .map_or("FAIL", |(_, mark)| mark);
        format!(
            "{mark:<5} {name:<14} {}\n",
            format!("{found}\n{remedy}").trim_end().replace('\n', &format!("\n{:21}", ""))
        )
    };
    let is_ready = checks.0.iter().all(|check| check.health != Health::Fail);
    let mut output =
        Output::new(checks.0.iter().map(line).collect::<String>(), json!({ "ready": is_ready, "checks": checks.0 }));
    output.code = if is_ready { Code::Done } else { Code::Usage };
    output
}

async fn machine(checks: &mut Checks) {
    if let Some(version) = checks.unless_failed("git", HOST.git_version().await) {
        checks.add("git", Health::Ok, version, "");
    }
    let tier = HOST.tier().await;
    let remedy = "For every guarantee, use Linux with bubblewrap installed and allowed to create user namespaces.";
    checks.add("sandbox", if tier == Tier::Bubblewrap { Health::Ok } else { Health::Warn }, tier, remedy);
    let free = HOST.free_disk().unwrap_or_default();
    let health = if free < COMFORTABLE_DISK { Health::Warn } else { Health::Ok };
    checks.add(
        "disk",
        health,
        format!("{} MB free for work copies", free >> 20),
        "Free some space; `takeover clean` may help.",
    );
}

async fn project(checks: &mut Checks, resolved: &Resolved, with_canary: bool) -> Option<()> {
    // Nothing is spent, so any ceilings that suit every agent will do.
    let (mut options, folder) =
        (resolved.recipe.clone().ceilings(Limit::Unlimited, 1), resolved.repository.project_folder());
    options.max_time = "1h".parse().ok();
    let settings = checks.unless_failed("project", options.settings(&resolved.repository))?;
    let has_gates = checks.unless_failed("gates", takeover().builder(&folder, &options)).is_some();
    if !has_gates {
        options.gates.push("true".into());
    }
    let proposal = checks.unless_failed(
        "project",
        takeover().builder(&folder, &options).ok()?.propose("A check-up.", settings.clone()).await,
    )?;
    checks.add("project", Health::Ok, format!("{} at {}", folder.display(), proposal.base().short()), "");
    let left_out = checks.unless_failed("project", resolved.left_out(&proposal).await)?;
    proposal.notices().iter().chain(&left_out).for_each(|notice| checks.add("project", Health::Warn, notice, ""));
    if let Some(facts) = checks.unless_failed("agent", proposal.preflight().await) {
        facts
            .iter()
            .filter(|fact| !fact.is_detail)
            .for_each(|fact| checks.add(&fact.name, Health::Ok, &fact.value, ""));
        checks.add("settings", Health::Ok, "every agent accepts its settings", "");
    }
    if has_gates && !options.waives_gates() {
        let baseline = interruptible(async {
            let mut inspector = takeover().builder(&folder, &options)?.inspector("HEAD", settings).await?;

            let baseline = inspector.baseline().await;
            if with_canary && baseline.is_ok() {
                let found = takeover::gates::canary(&options.gates, &inspector.base(), inspector.context()).await;
                options
                    .gates
                    .iter()
                    .zip(checks.unless_failed("canary", found).unwrap_or_default())
                    .for_each(|(gate, canary)| checks.add_canary(gate, canary));
            }
            inspector.close().await;
            baseline
        })
        .await;
        let baseline = checks.unless_failed("gates", baseline)?;
        let described = |finding: &Finding| format!("{finding}\n{}", finding.detail);
        for note in baseline.findings().filter(|finding| finding.weight == Weight::Note) {
            checks.add("gates", Health::Warn, described(note), "");
        }
        let red: Vec<_> = baseline.obstacles().map(described).collect();
        let green: Vec<_> = baseline.measurements().map(|gate| gate.command.as_str()).collect();
        match red.is_empty() {
            true => checks.add("gates", Health::Ok, format!("they pass on a fresh checkout: {}", green.join("; ")), ""),
            false => checks.add(
                "gates",
                Health::Warn,
                red.join("\n"),
                "That is fine if the goal is to fix it. If it passes for you, add a setup command or open the fence.",
            ),
        }
    }
    Some(())
}
