//! A new user's first run on a real project: no configuration, and a worker that applies a commit from its history.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use takeover_testkit::model::{WORKER, bash, done};
use takeover_testkit::{CLAUDE, Running, World};

use crate::subject;

/// Without these, package managers cannot reach their registries from some networks. No other variable is passed on.
const PASSED_ON: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "GOPROXY",
];
const PATIENCE: Duration = Duration::from_secs(1800);

/// One line of the list.
pub struct Project {
    /// A local clone.
    pub clone: PathBuf,
    /// The commit to apply. The run starts from its parent.
    pub commit: String,
    /// How its owner installs and tests it.
    pub by_hand: Option<String>,
}

/// What became of one project.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// The run was verified.
    Done,
    /// It was refused before any spend.
    Refused,
    /// It was paid for, and was not verified.
    PaidInVain,
}

/// One project's run.
pub struct Replay {
    /// How it ended.
    pub ending: Ending,
    /// Whether the owner's own commands pass at the commit and at its parent. They are tried only if the run is not done.
    pub is_green_by_hand: Option<bool>,
    /// The run's time.
    pub took: Duration,
    /// All that was printed.
    pub log: String,
}

impl Project {
    /// Reads `CLONE COMMIT [COMMAND]`. A relative clone is from `folder`.
    pub fn parse(line: &str, folder: &Path) -> Option<Self> {
        let (clone, rest) = line.trim().split_once(char::is_whitespace)?;
        let (commit, by_hand) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
        let by_hand = Some(by_hand.trim().to_owned()).filter(|command| !command.is_empty());
        Some(Self { clone: folder.join(clone).canonicalize().ok()?, commit: commit.into(), by_hand })
    }

    /// Runs takeover with the real Claude Code. The scripted reviewers approve, and excuse nothing.
    pub fn replay(&self) -> Replay {
        let mut world = self.cloned();
        let model = world.install_claude(CLAUDE);
        let apply = format!("git diff --binary {0}^ {0} | git apply", world.env["COMMIT"]);
        model.script(WORKER, [bash(&apply), done()]);
        let goal = world.sh(r#"git log -1 --format='Do this: %s' "$COMMIT""#);

        let began = Instant::now();
        let mut command = subject::command(&world, "run --max-usd 5 --max-cycles 2 --yes");
        let run = Running::start(command.arg(goal)).finish_within(PATIENCE);
        let ending = match run.code {
            Some(0) => Ending::Done,
            _ if model.requests().is_empty() => Ending::Refused,
            _ => Ending::PaidInVain,
        };
        let mut replay =
            Replay { ending, is_green_by_hand: None, took: began.elapsed(), log: run.stderr + &run.stdout };
        replay.log.push_str(&world.sh("cat .takeover/runs/*/worklog.md || true"));
        if let Some(command) = self.by_hand.as_ref().filter(|_| ending != Ending::Done) {
            let both = format!(r#"({command}) && git checkout -qf "$COMMIT" && ({command})"#);
            let by_hand = Running::start(world.command("sh").args(["-c", &both])).finish_within(PATIENCE);
            replay.is_green_by_hand = Some(by_hand.code == Some(0));
            replay.log.push_str(&format!("\nBy hand:\n{}{}", by_hand.stdout, by_hand.stderr));
        }
        replay
    }

    /// A world whose checkout is on `main`, at the commit's parent, with this process's toolchains.
    fn cloned(&self) -> World {
        let mut world = World::new(&[]);
        for (name, value) in PASSED_ON.iter().filter_map(|name| Some((name, std::env::var(name).ok()?))) {
            world.set(name, value);
        }
        world.set("PATH", format!("{}/bin:{}", world.home.display(), std::env::var("PATH").unwrap()));
        world.set("SOURCE", self.clone.display());
        world.set("COMMIT", &self.commit);
        let commit = world.sh(r#"git -c safe.directory='*' -C "$SOURCE" rev-parse --verify "$COMMIT^{commit}""#);
        world.set("COMMIT", commit.trim());
        world.sh(
            r#"git -c safe.directory='*' fetch -q --tags --update-shallow "$SOURCE" "$COMMIT" && git reset -q --hard "$COMMIT^" &&
            git remote add origin "$SOURCE" && git update-ref refs/remotes/origin/main HEAD && git branch -qu origin/main"#,
        );
        world
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match self.ending {
            Ending::Done => "done",
            Ending::Refused => "refused before any spend",
            Ending::PaidInVain => "PAID FOR, and not done",
        };
        let by_hand =
            self.is_green_by_hand.map_or("", |is_green| if is_green { "; GREEN by hand" } else { "; red by hand" });
        write!(f, "{:4} s  {ending}{by_hand}", self.took.as_secs())
    }
}
