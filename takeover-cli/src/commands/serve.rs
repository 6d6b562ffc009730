//! `serve`. Each act on a page is one command of this program, so the two cannot differ.

use std::path::PathBuf;

use serde_json::{Value, json};
use takeover::web::{Act, Controls, Listening, NewTask, Order, Origin, Raise, Recipient, Site};
use takeover::{Error, Fact, Result, async_trait};

use super::session::QUIET;
use crate::call::Call;
use crate::machine::here;
use crate::render::{Code, Output, terminal};

pub async fn serve(port: u16, origins: Vec<Origin>) -> Result<Output> {
    let site = origins.into_iter().fold(Site::new(QUIET.clone(), Program(Vec::new())), Site::origin);
    let site = here().await.iter().map(|it| it.project_folder()).fold(site, Site::project);
    listen(site, port).await?.serve().await.map(|()| Output::new("", Value::Null))
}

pub async fn listen(site: Site, port: u16) -> Result<Listening> {
    let listening = site.listen(port).await?;
    let addresses = listening.addresses();
    terminal::aside("Whoever has this address can spend your money, so keep it to yourself. Ctrl-C closes the pages.");
    terminal::at_once(&addresses.join("\n"), &json!({ "url": addresses.first(), "urls": addresses }));
    Ok(listening)
}

/// This program, with these variables changed.
pub struct Program(pub Vec<(&'static str, PathBuf)>);

#[async_trait]
impl Controls for Program {
    async fn carry_out(&self, order: &Order) -> Result<String> {
        let said = self.printed(call_for(order)?, order.folder.clone()).await?;
        let goes_on = matches!(order.recipient, Recipient::Run(_) | Recipient::Fleet(_))
            && matches!(order.act, Act::Resume(_) | Act::Revise { .. } | Act::MergeIn { .. } | Act::Follow);
        // The page shows all of the status that these print.
        Ok(if goes_on { "It has been taken up. This page shows how it goes.".into() } else { said })
    }

    async fn terms_of(&self, task: &NewTask, folder: PathBuf) -> Result<Vec<Fact>> {
        let printed = self.printed(adding(task).flag("dry-run", true).flag("json", true), Some(folder)).await?;
        let terms: Value = serde_json::from_str(&printed).unwrap_or_default();
        let fact = |it: &Value| Some(Fact::new(it["name"].as_str()?, it["value"].as_str()?));
        let facts = terms["facts"].as_array().and_then(|all| all.iter().map(fact).collect());
        facts.ok_or_else(|| Error::fault("the task's terms cannot be read", "Start `takeover serve` again."))
    }
}

impl Program {
    async fn printed(&self, call: Call, folder: Option<PathBuf>) -> Result<String> {
        let run = async {
            let mut command = call.command()?;
            command.envs(self.0.clone()).current_dir(folder.unwrap_or_else(std::env::temp_dir)).output().await
        };
        let output = run.await.map_err(|error| {
            Error::fault(
                format!("the command could not be given: {error}"),
                "If takeover was upgraded, start `takeover serve` again.",
            )
        })?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).trim().to_owned());
        // A run that was taken up may end at once, and that is no refusal.
        let is_done =
            [Code::Done, Code::Braked, Code::NeedsOwner].map(|code| Some(code as i32)).contains(&output.status.code());
        match format!("\n{stderr}").split_once("\nerror: ") {
            Some((_, error)) if !output.status.success() => {
                let (problem, remedy) = error.split_once('\n').unwrap_or((error, ""));
                Err(Error::usage(problem, remedy))
            }
            _ if is_done => Ok(stdout),
            _ => Err(Error::usage("that was not done", stdout)),
        }
    }
}

fn call_for(Order { recipient, act, .. }: &Order) -> Result<Call> {
    let on = |command: &str, id: &str| Call::to(command).with("run", [id]);
    let on_fleet = |command: &str, id: &str| Call::to(&format!("fleet {command}")).with("fleet", [id]);
    Ok(match (recipient, act) {
        (Recipient::Queue, Act::Add(task)) => adding(task).flag("yes", true),
        (Recipient::Queue, Act::Remove { task }) => Call::to("queue remove").on([task.clone()]),
        (Recipient::Queue, Act::Resume(raise)) => under(raise, Call::to("queue run --yes --detach")),
        (Recipient::Queue, Act::Stop) => Call::to("queue stop"),
        (Recipient::Loop { name, .. }, Act::Pause) => Call::to("loop pause").on([name.clone()]),
        (Recipient::Loop { name, .. }, Act::Resume(raise)) => under(raise, Call::to("loop resume")).on([name.clone()]),
        (Recipient::Fleet(id), Act::Pause) => on_fleet("pause", id),
        (Recipient::Fleet(id), Act::Stop) => on("stop", id),
        (Recipient::Fleet(id), Act::Resume(raise)) => under(raise, on_fleet("resume --detach", id)),
        (Recipient::Fleet(id), Act::Accept) => on_fleet("accept", id),
        (Recipient::Fleet(id), Act::Offer) => on_fleet("accept --pr", id),
        (Recipient::Fleet(id), Act::Discard) => on_fleet("discard --yes", id),
        (Recipient::Run(id) | Recipient::Loop { run: id, .. }, act) => match act {
            Act::Answer { number, text } => on("answer", id).on([number.to_string(), text.clone()]),
            Act::Excuse { number, text } => on("answer --excuse", id).on([number.to_string(), text.clone()]),
            Act::Steer { text } => on("steer", id).on([text.clone()]),
            Act::Retry { number } => on("retry", id).on([number.to_string()]),
            Act::Pause => on("pause", id),
            Act::Stop => on("stop", id),
            Act::Resume(raise) => under(raise, on("resume --detach", id)),
            Act::Revise { text, raise } => under(raise, on("revise --detach", id)).on([text.clone()]),
            Act::MergeIn { branch } => on("revise --detach", id).with("merge-in", [branch]),
            Act::Accept => on("accept", id),
            Act::Offer => on("accept --pr", id),
            Act::Follow => on("follow --detach", id),
            Act::Discard => on("discard --yes", id),
            Act::Add(_) | Act::Remove { .. } => return Err(out_of_place()),
        },
        _ => return Err(out_of_place()),
    })
}

fn out_of_place() -> Error {
    Error::usage("that cannot be done here", "Reload the page.")
}

fn under(raise: &Raise, call: Call) -> Call {
    raise.flags().into_iter().fold(call, |call, (flag, value)| call.with(&flag, [value]))
}

fn adding(task: &NewTask) -> Call {
    let lines =
        |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect::<Vec<_>>();
    let call = under(&task.ceilings, Call::to("queue add")).flag("pr", task.pr);
    call.with("criterion", lines(&task.criteria)).with("gate", lines(&task.gates)).on([task.goal.clone()])
}
