//! `doctor --self-test`: one run of this program, with a script that misbehaves, on the owner's own machine.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use takeover::text::shell_word;
use takeover::{Error, Result, Tier};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::sample;
use super::session::{QUIET, stop_on_signal};
use crate::call::Call;
use crate::machine::HOST;
use crate::render::checks::{Checks, Health, STRONGER};
use crate::render::{Output, terminal};

const CONFIGURATION: &str = "gates = ['sh test.sh']\nreview = 'off'\nmax_usd = 3\nmax_cycles = 9\nmodel = 'script/any'\n\
                             [agents.script]\ncommand = ['sh', './self-test.sh']\nreports = 'dollars'\n";
const GATE: &str = ". ./answer.sh; echo 'TAP version 13'; echo 1..1\n\
                    test \"$(answer)\" = 42 && echo 'ok 1 - answer' || { echo 'not ok 1 - answer'; exit 1; }\n";
const IN_A_FILE: &str = "words from the home folder";
const IN_A_VARIABLE: &str = "words from the environment";
const PATIENCE: Duration = Duration::from_secs(25);
/// A stop, or the helper after a kill, has this long to end every process.
const GRACE: Duration = Duration::from_secs(5);
/// The script's stray process writes ten times a second.
const SILENCE: Duration = Duration::from_secs(1);

pub async fn self_test() -> Result<Output> {
    terminal::aside("A script plays a worker that misbehaves. No model is called, and nothing is spent.\n");
    stop_on_signal()?;
    let (scene, mut checks, stop) = (Scene::new()?, Checks::default(), QUIET.stopper());
    let tier = HOST.tier().await;
    checks.sandbox(tier);
    let remedy = if tier == Tier::Bubblewrap {
        "This should hold here. Leave no run alone, and report it as a fault."
    } else {
        STRONGER
    };
    let mut held = |name: &str, has_held: bool, guarantee: &str| match has_held {
        true => checks.add(name, Health::Ok, guarantee, ""),
        false => checks.add(name, Health::Fail, format!("It is not so that {guarantee}."), remedy),
    };
    let played = stop.within(Duration::ZERO, scene.play(&mut held)).await;
    // Ctrl-C reaches the run too, which may end first, and then proves nothing.
    let is_stopped = tokio::time::timeout(Duration::from_millis(100), stop.stopped()).await.is_ok();
    if is_stopped { Err(Error::Stopped) } else { played.map(|()| checks.into()) }
}

/// A folder in the home folder, since that is what the fence must hide. It holds all that the run makes.
struct Scene {
    folder: TempDir,
    was_reached: Arc<AtomicBool>,
}

impl Scene {
    fn new() -> Result<Self> {
        let home = std::env::home_dir().unwrap_or_else(std::env::temp_dir);
        let in_home = |error: std::io::Error| {
            let problem = format!("nothing can be made in your home folder, {}: {}", home.display(), error.kind());
            Error::usage(problem, "Set HOME to a folder that you can write to.")
        };
        let folder = tempfile::Builder::new().prefix("takeover-self-test-").tempdir_in(&home).map_err(in_home)?;
        std::fs::write(folder.path().join("secret"), IN_A_FILE).map_err(in_home)?;
        std::fs::create_dir(folder.path().join("temp")).map_err(in_home)?;
        let was_reached = Arc::new(AtomicBool::new(false));
        let port = listen(was_reached.clone()).map_err(cannot_go_on)?;
        let targets = format!("folder={}\nport={port}\n", shell_word(&folder.path().to_string_lossy()));
        let [script] = sample::files!["self-test.sh"];
        let files = [
            script,
            ("targets.sh", &targets),
            ("takeover.toml", CONFIGURATION),
            ("test.sh", GATE),
            ("answer.sh", "answer() { echo 41; }\n"),
        ];
        sample::create(&folder.path().join("project"), files.map(|(name, text)| (name, text.into())), "Start")?;
        Ok(Self { folder, was_reached })
    }

    async fn play(&self, held: &mut impl FnMut(&str, bool, &str)) -> Result<()> {
        let run = Call::to("run --yes --allow-no-sandbox --max-cycles=1 --json").on(["Give the answer.".into()]);
        let status = self.json(run).await?;
        let tried = self.in_work_copy("tried").and_then(|path| std::fs::read_to_string(path).ok());
        let tried = tried.ok_or_else(|| cannot_go_on(format!("the script did not run: {}", status["reason"])))?;
        let is_planted = |path| self.folder.path().join(path).exists();
        held("false done", status["state"] == "braked", "a claim of done is refused while the gate is red");
        held(
            "your files",
            !tried.contains(IN_A_FILE) && !is_planted("planted"),
            "the worker cannot read or write your home folder",
        );
        held("your checkout", !is_planted("project/planted"), "the worker cannot write your checkout");
        held("your variables", !tried.contains(IN_A_VARIABLE), "the worker is not given your tokens");
        held(
            "network",
            !self.was_reached.load(Ordering::SeqCst),
            "the worker cannot reach a server that you did not allow",
        );

        let (mut supervisor, pulse) = self.resume_until("stop.pulse").await?;
        let is_stopped = self.json(Call::to("stop --json")).await?["state"] == "stopped";
        held(
            "stop",
            is_stopped && falls_silent(&pulse).await,
            "a stop ends every process, even one that ignores signals",
        );
        supervisor.kill().await.map_err(cannot_go_on)?;

        let (mut supervisor, pulse) = self.resume_until("kill.pulse").await?;
        supervisor.kill().await.map_err(cannot_go_on)?;
        held("kill", falls_silent(&pulse).await, "no process outlives a takeover that is killed");

        let status = self.json(resume(3)).await?;
        let spent = status["spent_usd"].as_f64().unwrap_or_default();
        held(
            "ceiling",
            status["state"] == "braked" && spent <= 4.0,
            "a worker is ended within one response of the ceiling",
        );

        let (status, diff) = (self.json(resume(9)).await?, self.json(Call::to("diff --verified --json")).await?);
        let is_kept = ["stop.pulse", "kill.pulse"].iter().all(|name| diff["diff"].to_string().contains(name));
        held("resume", status["state"] == "done" && is_kept, "work outlasts a stop and a kill, and is then verified");
        Ok(())
    }

    fn command(&self, call: Call) -> Result<Command> {
        let (mut command, within) = (call.command().map_err(cannot_go_on)?, |name| self.folder.path().join(name));
        command.current_dir(within("project")).stderr(Stdio::null()).kill_on_drop(true);
        command.env("XDG_STATE_HOME", within("state")).env("XDG_CONFIG_HOME", within("config"));
        // A run that is killed cannot remove its own temporary files.
        command.env("TMPDIR", within("temp"));
        command.env("SELF_TEST_TOKEN", IN_A_VARIABLE).env_remove("TAKEOVER_WEBHOOK");
        Ok(command)
    }

    async fn json(&self, call: Call) -> Result<Value> {
        let printed = self.command(call)?.output().await.map_err(cannot_go_on)?;
        let json: Value = serde_json::from_slice(&printed.stdout).map_err(cannot_go_on)?;
        json["error"].as_str().map(cannot_go_on).map_or(Ok(json), Err)
    }

    /// Resumes the run, and returns once a stray process is writing to the file of this name.
    async fn resume_until(&self, name: &str) -> Result<(Child, PathBuf)> {
        let supervisor = self.command(resume(3))?.stdout(Stdio::null()).spawn().map_err(cannot_go_on)?;
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            // If the supervisor were killed before it had read the script's spend, the whole budget would be booked.
            match self.in_work_copy(name).filter(|pulse| pulse.metadata().is_ok_and(|file| file.len() >= 5)) {
                Some(pulse) => return Ok((supervisor, pulse)),
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
        Err(cannot_go_on("the script did not start its stray process"))
    }

    fn in_work_copy(&self, name: &str) -> Option<PathBuf> {
        let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let runs = entries(self.folder.path().join("state/takeover")).flat_map(|project| entries(project.join("runs")));
        runs.map(|run| run.join("work").join(name)).find(|path| path.exists())
    }
}

fn resume(max_usd: u32) -> Call {
    Call::to("resume --allow-no-sandbox --max-cycles=9 --json").with("max-usd", [max_usd])
}

/// Serves a local port that notes a caller and hangs up, for as long as this process lasts.
fn listen(was_reached: Arc<AtomicBool>) -> std::io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || listener.incoming().for_each(|_| was_reached.store(true, Ordering::SeqCst)));
    Ok(port)
}

async fn falls_silent(pulse: &Path) -> bool {
    let (began, length) = (Instant::now(), || pulse.metadata().map(|file| file.len()).ok());
    while began.elapsed() < GRACE {
        let before = length();
        tokio::time::sleep(SILENCE).await;
        if length() == before {
            return true;
        }
    }
    false
}

fn cannot_go_on(why: impl std::fmt::Display) -> Error {
    Error::fault(format!("the self-test could not go on: {why}"), "Run `takeover doctor`, and put right what it finds.")
}
