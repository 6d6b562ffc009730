//! Looks once for a trigger.

use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Reading, Trigger};
use crate::base::{Exit, Result, off_thread, text};
use crate::drivers::queue::Queue;
use crate::model::{Ending, ItemStatus};
use crate::system::{Host, Launch, Launcher, Repository};

const PATIENCE: Duration = Duration::from_secs(60);

/// An error is the reason why there is no telling.
type Look<T = Reading> = Result<T, String>;

pub(super) struct Probe<'a> {
    pub(super) host: Host,
    pub(super) folder: &'a Path,
}

impl Probe<'_> {
    pub(super) async fn read(&self, trigger: &Trigger) -> Reading {
        let look = match trigger {
            Trigger::PrMerged(number) => self.pull_request(*number).await,
            Trigger::CiStatus(reference) => self.checks(reference).await,
            Trigger::TaskCompleted(run, item) => self.task(run, *item).await,
            Trigger::PortOpen(port) => port_open(*port).await,
            Trigger::WatchCmd(command) => self.command(command).await,
        };
        look.unwrap_or_else(|why| Reading::Broken(text::one_line(&why, 300)))
    }

    async fn pull_request(&self, number: u64) -> Look {
        let question = ["pr", "view", &number.to_string(), "--json", "state", "--jq", ".state | tojson"];
        match self.gh::<String>(&question).await?.concat().as_str() {
            "MERGED" => Ok(met(format!("Pull request {number} is merged."))),
            "OPEN" => Ok(Reading::NotYet),
            "CLOSED" => Err(format!("pull request {number} was closed without being merged")),
            other => Err(format!("gh gave the unknown state `{other}`")),
        }
    }

    /// GitHub has two kinds of check, and a project may use either.
    async fn checks(&self, reference: &str) -> Look {
        const RUNS: &str = r#".check_runs[] | [.head_sha, .name, (if .status == "completed" then .conclusion else "pending" end), .completed_at] | tojson"#;
        const STATUSES: &str = ".sha as $sha | .statuses[] | [$sha, .context, .state, .updated_at] | tojson";
        #[derive(Deserialize)]
        struct Check(String, String, String, Option<String>);

        let mut checks: Vec<Check> = Vec::new();
        for (kind, filter) in [("check-runs", RUNS), ("status", STATUSES)] {
            let path = format!(
                "repos/{{owner}}/{{repo}}/commits/{}/{kind}",
                reference.replace('%', "%25").replace('#', "%23")
            );
            checks.extend(self.gh(&["api", &path, "--paginate", "--jq", filter]).await?);
        }
        let Some(Check(commit, ..)) = checks.first() else { return Ok(Reading::NotYet) };
        // The two answers are about different commits if one was pushed in between.
        if checks.iter().any(|Check(of, _, outcome, _)| outcome == "pending" || of != commit) {
            return Ok(Reading::NotYet);
        }
        let mut detail = format!("The checks on {reference} ({commit}) have finished.");
        checks.iter().for_each(|Check(_, name, outcome, _)| write!(detail, "\n{name}: {outcome}").unwrap_or_default());
        let latest = checks.iter().filter_map(|Check(.., finished)| finished.as_deref()).max().unwrap_or_default();
        Ok(Reading::Met { key: format!("{commit} {latest}"), detail: text::clipped(&detail, 4000) })
    }

    async fn task(&self, run: &str, item: Option<u32>) -> Look {
        let runs = Repository::discover(self.folder, &self.host).await.map_err(|error| error.to_string())?.runs();
        let task = runs.named(run).ok().and_then(|run| Queue::of(self.host.clone()).task_of(&run));
        if task.is_some_and(|task| task.phase.is_waiting()) {
            return Ok(Reading::NotYet);
        }
        let state = async { runs.find(Some(run))?.control().state().await };
        let state = state.await.map_err(|error| error.to_string())?;
        let is_done = match item {
            None => state.ending == Some(Ending::Done),
            Some(number) => {
                let item = state.items.iter().find(|item| item.number == number);
                item.ok_or_else(|| format!("run {run} has no item {number}"))?.status == ItemStatus::Done
            }
        };
        let what = item.map_or_else(|| format!("Run {run}"), |item| format!("Item {item} of run {run}"));
        let place = state.verified_commit.as_ref().unwrap_or(&state.tip);
        Ok(if is_done { met(format!("{what} is verified, in commit {place}.")) } else { Reading::NotYet })
    }

    async fn command(&self, command: &str) -> Look {
        let launch = Launch::shell(command, self.folder, self.host.env.clone());
        let captured = Launcher::unfenced(self.host.clone()).capture(launch, PATIENCE).await;
        let (exit, output, _) = captured.map_err(|error| error.to_string())?;
        // It has all of the owner's files and variables, and the worker is shown what it printed.
        let [command, output] = [command, &output].map(|it| self.host.secrets().mask(&text::plain(it)));
        match exit {
            Exit::Code(0) => Ok(met(format!("`{command}` exited 0.\n{}", text::clipped(&output, 4000)))),
            // A shell gives 2 for a line that it cannot parse, and grep and test give it for their own errors.
            Exit::Code(1 | 3..=125) => Ok(Reading::NotYet),
            exit => Err(format!("the command {exit}: {output}")),
        }
    }

    /// The JSON values that gh prints, one to a line.
    async fn gh<T: DeserializeOwned>(&self, arguments: &[&str]) -> Look<Vec<T>> {
        let output = self.host.gh(arguments, self.folder).await.map_err(|error| error.to_string())?;
        let values = serde_json::Deserializer::from_str(&output).into_iter().collect::<Result<_, _>>();
        values.map_err(|error| format!("gh's answer cannot be read: {error}"))
    }
}

async fn port_open(port: u16) -> Look {
    let connect = move || {
        let addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), SocketAddr::from((Ipv6Addr::LOCALHOST, port))];
        match addresses.map(|address| TcpStream::connect_timeout(&address, Duration::from_secs(2))) {
            [Ok(_), _] | [_, Ok(_)] => Ok(met(format!("Port {port} is open."))),
            [Err(error), _] if error.kind() == std::io::ErrorKind::ConnectionRefused => Ok(Reading::NotYet),
            [Err(error), _] => Err(format!("port {port} cannot be tried: {error}")),
        }
    };
    off_thread(connect).await
}

/// For a condition that can only recur by first ceasing to hold.
fn met(detail: String) -> Reading {
    Reading::Met { key: String::new(), detail }
}
