//! The `takeover-temporal` binary against the real Temporal server, with hosts that share no folder.
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test, as it should")]

mod batches;
mod bounds;
mod directing;
mod faults;
mod formats;
mod server;
mod submitting;

use serde_json::Value;
use takeover_testkit::model::{Model, Step, WORKER};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE, GitServer, Outcome, Running, Temporal, World, until};

const PROGRAM: &str = env!("CARGO_BIN_EXE_takeover-temporal");
const DONE: i32 = 0;
const FAILED: i32 = 1;
const USAGE: i32 = 2;
const BRAKED: i32 = 3;
const STOPPED: i32 = 4;
const NEEDS_OWNER: i32 = 5;

/// What a scripted agent prints.
const CLAIM: &str = r#"echo '{"status": "done", "summary": "All finished."}'"#;
const GO_ON: &str = r#"echo '{"status": "continue", "summary": "Under way."}'"#;

struct Machine {
    process: Option<Running>,
    world: World,
}

/// A server, a store, hosts, and the owner's own machine.
struct Rig {
    hosts: Vec<Machine>,
    owner: World,
    server: Temporal,
    git: GitServer,
    store: String,
    model: Model,
}

impl Rig {
    fn new() -> Self {
        Self::on(Temporal::start(&[]))
    }

    fn on(server: Temporal) -> Self {
        let git = GitServer::start();
        Self {
            hosts: Vec::new(),
            owner: World::new(CALC),
            server,
            store: git.empty("store"),
            git,
            model: Model::start(),
        }
    }

    /// Three hosts with Claude Code, and the address of a repository for them.
    fn of_three(worker: impl IntoIterator<Item = Step>) -> (Self, String) {
        let mut rig = Self::new();
        rig.model.script(WORKER, worker);
        (0..3).for_each(|_| rig.add_host(&[], |_| {}));
        let address = rig.git.publish("calc", &rig.owner);
        (rig, address)
    }

    fn add_host(&mut self, options: &[&str], furnish: impl FnOnce(&mut World)) {
        let mut world = World::new(&[]);
        world.share_claude(CLAUDE, &self.model);
        furnish(&mut world);
        self.hosts.push(Machine { process: None, world });
        self.boot(self.hosts.len() - 1, options);
    }

    fn boot(&mut self, host: usize, options: &[&str]) {
        let mut command = self.hosts[host].world.command(PROGRAM);
        command.args(["work", "--server", &self.server.address, "--store", &self.store]).args(options);
        let mut process = Running::start(&mut command);
        until("the host is up", || process.logged().contains("Sandbox") || process.has_ended());
        assert!(!process.has_ended(), "{}", process.logged());
        self.hosts[host].process = Some(process);
    }

    /// Commits a shell script as the worker, with no reviewers. It says first that it has spent `usd`.
    fn employ(&self, usd: f64, script: &str) {
        self.owner
            .write("agent.sh", &format!("echo '{{\"takeover\": {{\"usd\": {usd}}}}}'\norders=$(cat)\n{script}\n"));
        let agent = "[agents.script]\nreports = 'dollars'\ncommand = ['sh', './agent.sh']\n";
        self.owner.write("takeover.toml", &format!("model = 'script/any'\nreview = 'off'\nsimplify = false\n{agent}"));
        self.owner.sh("git add -A && git commit -qm Staff --allow-empty");
    }

    /// A repository whose worker is that script.
    fn staffed(&self, name: &str, usd: f64, script: &str) -> String {
        self.employ(usd, script);
        self.git.publish(name, &self.owner)
    }

    fn start(&self, arguments: &[&str]) -> Running {
        Running::start(self.owner.command(PROGRAM).args(arguments).args(["--server", &self.server.address, "--json"]))
    }

    fn command(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    /// Submits a goal. `more` may replace the gate, the ceilings and the patience.
    fn submission(&self, more: &[&str]) -> Running {
        let defaults =
            [["--gate", GATE], ["--max-usd", "12"], ["--max-cycles", "4"], ["--patience", "10s"], ["--mode", "custom"]];
        let defaults = defaults.iter().filter(|[flag, _]| !more.contains(flag)).flatten().copied();
        let goal = ["Make the tests pass."].into_iter().filter(|_| !more.contains(&"--plan"));
        self.start(
            &["submit", "--yes"]
                .into_iter()
                .chain(goal)
                .chain(defaults)
                .chain(more.iter().copied())
                .collect::<Vec<_>>(),
        )
    }

    /// Returns the run's id.
    fn submit(&self, address: &str, more: &[&str]) -> String {
        text(&self.submission(&[&["--repo", address], more].concat()).finish().expect(DONE).json()["runs"][0])
    }

    fn status(&self, run: &str) -> Value {
        self.command(&["status", run]).json()
    }

    fn wait(&self, run: &str) -> Outcome {
        self.command(&["status", run, "--wait"])
    }

    /// The host on which this command comes to be running.
    fn host_running(&self, command: &str) -> usize {
        let find =
            || self.hosts.iter().position(|it| it.world.processes().iter().any(|line| line.starts_with(command)));
        let mut found = None;
        until(command, || (found = find(), found.is_some()).1);
        found.unwrap()
    }

    fn process(&self, host: usize) -> &Running {
        self.hosts[host].process.as_ref().unwrap()
    }

    /// A run's journal, as the store has it.
    fn journal(&self, run: &str) -> String {
        self.git.git("store", &format!("show runs/{run}:run.tar | tar -xO journal.jsonl"))
    }

    /// The folders that a host has for runs.
    fn folders(&self, host: usize) -> usize {
        self.hosts[host]
            .world
            .sh("ls -d ~/.local/state/takeover/temporal/*/*-* ~/takeover-work/* 2>/dev/null; true")
            .lines()
            .count()
    }

    /// Fails unless the repository got one push, of one commit, which has the verified files.
    #[track_caller]
    fn assert_arrived_once(&self, name: &str, run: &Value) {
        let (branch, git) = (text(&run["branch"]), |arguments: &str| self.git.git(name, arguments));
        assert_eq!(run["state"], "done");
        assert_eq!(git("for-each-ref --format='%(refname:short)'"), format!("main\n{branch}\n"));
        assert_eq!(git(&format!("reflog {branch} --")).lines().count(), 1);
        assert_eq!(git(&format!("rev-list --count main..{branch}")), "1\n");
        assert!(git(&format!("show {branch}:calc.py")).ends_with("n * n\n"));
        let tree = git(&format!("rev-parse {branch}^{{tree}}"));
        assert!(self.journal(&text(&run["run"])).contains(&format!(r#""tree":"{}""#, tree.trim())));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.process
            .iter()
            .filter(|_| std::thread::panicking())
            .for_each(|it| eprintln!("A host said:\n{}", it.logged()));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

fn dollars(run: &Value) -> f64 {
    run["spent_usd"].as_f64().unwrap()
}

/// A script that fixes the project, and says so.
fn fixing() -> String {
    format!("{FIX}; {CLAIM}")
}
