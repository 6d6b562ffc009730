//! Each command, as calls of the library.

use std::path::Path;

use futures::future::join_all;
use serde_json::json;
use takeover::report::wording::table;
use takeover::text::counted;
use takeover::{Error, Request, Result, Stopper};
use takeover_temporal::{Bounds, Cluster, Receipt, Station, Submission, read_repositories};
use takeover_terminal::{self as terminal, Code, HOST, Output};

use crate::args::{Cli, Command, Resume, Submit, Work};
use crate::render;

pub async fn dispatch(Cli { command, server, task_queue, .. }: Cli) -> Result<Output> {
    let cluster = Cluster::connect(server.as_deref(), &task_queue);
    match command {
        Command::Work(options) => work(options, &cluster.await?).await,
        Command::Submit(options) => submit(*options, cluster).await,
        Command::Status { id, wait } => status(id.as_deref(), wait, &cluster.await?).await,
        Command::Answer { run, number, text, excuse } => {
            tell(vec![run], Request::Answer { number, answer: text.join(" "), excuse }, &cluster.await?).await
        }
        Command::Steer { id, text } => tell_all(&id, Request::Steer(text.join(" ")), &cluster.await?).await,
        Command::Stop { id } => tell_all(&id, Request::Stop, &cluster.await?).await,
        Command::Resume(options) => resume(*options, &cluster.await?).await,
    }
}

/// A path of this machine's means the same to a host only in full.
fn in_full(address: String) -> String {
    let path = Path::new(&address).canonicalize().ok().filter(|_| Path::new(&address).is_relative());
    path.map_or(address, |path| path.to_string_lossy().into_owned())
}

async fn work(Work { store, jobs, settings }: Work, cluster: &Cluster) -> Result<Output> {
    let settings = settings.or(Some(Bounds::usual_path(&HOST)).filter(|path| path.exists()));
    let bounds = settings.as_deref().map(Bounds::read).transpose()?.unwrap_or_default();
    let station = Station::open(HOST.clone(), &in_full(store), jobs, bounds, |takeover| takeover).await?;
    let (stop, name) = (Stopper::default(), station.name().to_owned());
    let signals = tokio::spawn(stop_on_signal(stop.clone()));
    terminal::aside(&table([
        ("Host", format!("{name}, for {} at once", counted(jobs.get() as u32, "run"))),
        ("Sandbox", HOST.tier().await.to_string()),
        ("Settings", settings.map_or("none, so runs may open nothing".into(), |path| path.display().to_string())),
    ]));
    station.work(cluster, &stop).await?;
    signals.abort();
    Ok(Output::new(format!("{name} has handed its runs on."), json!({ "host": name })))
}

async fn stop_on_signal(stop: Stopper) -> std::io::Result<()> {
    #[cfg(unix)]
    let mut termination = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut termination = tokio::signal::windows::ctrl_close()?;
    tokio::select! {
        interrupt = tokio::signal::ctrl_c() => interrupt?,
        _ = termination.recv() => {}
    }
    stop.stop();
    Ok(())
}

async fn submit(options: Submit, cluster: impl Future<Output = Result<Cluster>>) -> Result<Output> {
    let Submit { repositories, repos, base, fresh, patience, pr, following, terms } = options;
    let listed = repos.as_deref().map(read_repositories).transpose()?.unwrap_or_default();
    let mut submission = Submission::new(terms.options, repositories.into_iter().map(in_full).chain(listed));
    (submission.base, submission.is_fresh, submission.following) = (base, fresh, pr.then(|| following.into()));
    submission.ceiling = terms.batch_max_usd.map(|it| it.value);
    submission.patience = patience.map_or(submission.patience, |it| it.value);
    let batch = submission.clone().check()?;
    let cluster = cluster.await?;
    confirm(&render::terms(&submission, &batch), terms.yes)?;
    let (started, runs) = (cluster.submit(&batch).await?, batch.runs().map(String::from).collect::<Vec<_>>());
    let id = if let [only] = &runs[..] { only } else { batch.name() };
    let mut text = format!("\nStarted {}.", counted(started as u32, "run"));
    if started < runs.len() {
        let earlier = counted((runs.len() - started) as u32, "run");
        text += &format!(" The server already has {earlier} of this submission. To do the work again, pass --fresh.");
    }
    if terms.wait {
        terminal::aside(&text);
        let mut output = wait(&runs, runs.len() == 1, &cluster).await?;
        output.json["batch"] = batch.name().into();
        return Ok(output);
    }
    let json = json!({ "batch": batch.name(), "runs": runs, "started": started });
    Ok(Output::new(format!("{text}\nNext: takeover-temporal status {id}"), json))
}

async fn wait(runs: &[String], is_one_run: bool, cluster: &Cluster) -> Result<Output> {
    let mut all = Vec::new();
    for run in runs {
        all.push(cluster.wait(run).await?);
        if !is_one_run {
            terminal::aside(&format!("{} of {}: {}", all.len(), runs.len(), render::line(&all[all.len() - 1])));
        }
    }
    Ok(render::standings(&all, is_one_run, true))
}

async fn status(id: Option<&str>, waits: bool, cluster: &Cluster) -> Result<Output> {
    let runs = cluster.runs(id).await?;
    let is_one_run = id.is_some_and(|id| runs == [id]);
    match waits {
        true => wait(&runs, is_one_run, cluster).await,
        false => Ok(render::standings(&cluster.standings(&runs).await?, is_one_run, false)),
    }
}

async fn tell_all(id: &str, request: Request, cluster: &Cluster) -> Result<Output> {
    tell(cluster.runs(Some(id)).await?, request, cluster).await
}

/// Of several runs, those that refuse are named, and the rest are still told.
async fn tell(runs: Vec<String>, request: Request, cluster: &Cluster) -> Result<Output> {
    let mut outcomes = join_all(runs.iter().map(|run| cluster.tell(run, request.clone()))).await;
    if outcomes.iter().all(Result::is_err) {
        outcomes.pop().transpose()?;
    }
    let said = |outcome: &Result<Receipt>| match outcome {
        Ok(Receipt::Heard) if request == Request::Stop => "it has ended".into(),
        Ok(Receipt::Heard) => "noted, for the worker's next cycle".into(),
        Ok(Receipt::Waiting) => "the server keeps this until a host takes the run up".into(),
        Err(error) => format!("not told: {error}"),
    };
    let told = || runs.iter().zip(&outcomes);
    let entry = |(run, it): (_, &Result<Receipt>)| json!({ "run": run, "heard": matches!(it, Ok(Receipt::Heard)), "error": it.as_ref().err().map(Error::to_string) });
    let json = json!({ "runs": told().map(entry).collect::<Vec<_>>() });
    let has_failed = outcomes.iter().any(|it| matches!(it, Err(Error::Fault { .. } | Error::CouldNotRun { .. })));
    let text: String = told().map(|(run, it)| format!("{run}: {}.\n", said(it))).collect();
    Ok(Output::new(text, json).exiting(if has_failed { Code::Failed } else { Code::Done }))
}

async fn resume(Resume { id, terms }: Resume, cluster: &Cluster) -> Result<Output> {
    let (runs, mut resumed) = (cluster.runs(Some(&id)).await?, Vec::new());
    let changes = terms
        .options
        .given()?
        .into_iter()
        .chain(terms.batch_max_usd.iter().map(|it| ("batch_max_usd".into(), json!(it))));
    let changes: String = changes.map(|(key, value)| format!("{key} = {value}\n")).collect();
    confirm(&table([("Resuming", format!("what has ended short of done in {id}")), ("Changes", changes)]), terms.yes)?;
    for run in &runs {
        if cluster.resume(run, &terms.options, terms.batch_max_usd.as_ref().map(|it| it.value)).await? {
            resumed.push(run);
        }
    }
    if resumed.is_empty() {
        return Err(Error::usage(
            format!("{id} has no run that was stopped, braked or failed"),
            "See its status. To change a run that is going, stop it first.",
        ));
    }
    match terms.wait {
        true => wait(&runs, runs == [id], cluster).await,
        false => {
            Ok(Output::new(format!("Resumed {}.", counted(resumed.len() as u32, "run")), json!({ "resumed": resumed })))
        }
    }
}

fn confirm(terms: &str, is_given: bool) -> Result<()> {
    terminal::aside(terms);
    terminal::confirm(is_given, "Go? [y/N]", "started")
}
