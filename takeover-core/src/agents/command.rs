//! The [`Worker`] that runs any program.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::{Prices, Tokens};
use crate::base::{At, Error, Exit, Result, Spend, Usd, files, output, platform, text};
use crate::model::{Destination, Failure, Metering, Role};
use crate::runtime::{Fact, Invocation, Order, Outcome, Program, Worker};
use crate::system::Repository;

/// A longer output is no report.
const LARGEST_REPORT: usize = 256 << 10;

/// Any agent, behind a program that reads its orders on standard input and prints its report as JSON.
///
/// The report is the whole of its standard output, or the last line. A line of the form `{"takeover": {…}}` is a
/// message instead, with any of: `usd` and `tokens` (what one response cost), `doing`, `conversation` and `failure`.
/// The program gets `TAKEOVER_ROLE`, `TAKEOVER_SCHEMA` (a file), `TAKEOVER_STATE` (a folder that lasts as long as the
/// conversation) and, where they apply, `TAKEOVER_MODEL`, `TAKEOVER_EFFORT`, `TAKEOVER_CONVERSATION` and
/// `TAKEOVER_BUDGET_USD`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommandWorker {
    /// The program and its arguments. A word that starts with `./` or `~/` is a path in the owner's checkout or home
    /// folder, so the work cannot change the script that judges it.
    pub command: Vec<String>,
    /// What its messages tell of its spend. Tokens are priced if the model's price is known.
    pub reports: Metering,
    /// Variables that it gets through the fence, such as its API key.
    pub pass_env: Vec<String>,
    /// The model that it should use.
    pub model: Option<String>,
    /// The effort that it should use.
    pub effort: Option<String>,
    /// For pricing its tokens.
    pub prices: Prices,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    usd: Option<f64>,
    tokens: Option<Tokens>,
    doing: Option<String>,
    conversation: Option<String>,
    failure: Option<Failure>,
}

/// What the program has printed so far.
#[derive(Default)]
struct Printed {
    outcome: Outcome,
    text: String,
    last_line: String,
}

impl CommandWorker {
    /// A program that reports nothing of its spend.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    fn argv(&self, repository: &Repository) -> Result<Vec<OsString>> {
        let missing = |name: &Path| {
            Error::usage(
                format!("the agent's `{}` was not found", name.display()),
                "Install it, or correct its command.",
            )
        };
        let resolve = |(index, word): (usize, &String)| {
            let is_path = word.starts_with("./") || word.starts_with("~/");
            let path = if is_path { repository.locate(Path::new(word)) } else { PathBuf::from(word) };
            let found = if index == 0 {
                repository.host.which(&path)
            } else {
                (!is_path || path.exists()).then(|| path.clone())
            };
            found.map(OsString::from).ok_or_else(|| missing(&path))
        };
        if self.command.is_empty() {
            return Err(Error::usage("the agent's command is empty", "Give the program that runs it."));
        }
        self.command.iter().enumerate().map(resolve).collect()
    }

    fn prepare(&self, order: &Order, invocation: &Invocation) -> Result<Program> {
        let (schema, state) = (invocation.home().join("schema.json"), invocation.home().join("state"));
        files::replace(&schema, order.schema.to_string())?;
        platform::create_private_folder(&state).at(&state)?;
        let ending = "End with your reply, as one JSON object in this schema, and nothing after it:";
        let prompt = format!("{}\n\n{ending}\n\n{}\n", order.prompt, text::fenced(&order.schema.to_string()));
        files::replace(&invocation.prompt_path(), prompt)?;

        let mut program = Program::new(self.argv(invocation.repository())?);
        let variables: [(_, Option<OsString>); 7] = [
            ("TAKEOVER_ROLE", Some(order.role.to_string().into())),
            ("TAKEOVER_SCHEMA", Some(schema.clone().into())),
            ("TAKEOVER_STATE", Some(state.clone().into())),
            ("TAKEOVER_MODEL", self.model.as_ref().map(Into::into)),
            ("TAKEOVER_EFFORT", self.effort.as_ref().map(Into::into)),
            ("TAKEOVER_CONVERSATION", order.conversation.as_ref().map(Into::into)),
            ("TAKEOVER_BUDGET_USD", order.budget.usd.map(|usd| usd.as_f64().to_string().into())),
        ];
        program.env.extend(variables.map(|(name, value)| (name.into(), value)));
        program.env.extend(self.pass_env.iter().map(|name| (name.into(), invocation.host().var(name).map(Into::into))));
        program.readable =
            program.argv.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file()).collect();
        // A variable that is named after it gets through the fence, and may say where its model is.
        let families: Vec<_> = program.readable.iter().filter_map(|path| path.file_stem()).collect();
        let is_its_own = |name: &OsString| {
            let family = name.to_str().and_then(|name| name.split_once('_'));
            family.is_some_and(|(family, _)| families.iter().any(|it| it.eq_ignore_ascii_case(family)))
        };
        for (_, value) in invocation.host().env.iter().filter(|(name, _)| is_its_own(name)) {
            program.hosts.extend(Destination::in_urls(&value.to_string_lossy()));
        }
        program.readable.push(schema);
        program.writable.push(state);
        Ok(program)
    }

    /// Takes in a line, and returns what it says the agent is doing.
    fn read(&self, line: &str, printed: &mut Printed) -> Option<String> {
        let line = if line.len() > LARGEST_REPORT { "(too long to be a reply)" } else { line };
        let value = serde_json::from_str::<Value>(line).unwrap_or_default();
        let Some(message) = value.get("takeover") else {
            if printed.text.len() <= LARGEST_REPORT {
                printed.text.extend([line, "\n"]);
            }
            if !line.trim().is_empty() {
                line.clone_into(&mut printed.last_line);
            }
            return None;
        };
        let outcome = &mut printed.outcome;
        let understood = Message::deserialize(message).map_err(|error| error.to_string());
        match understood.and_then(|message| Ok((self.cost(&message)?, message))) {
            Ok((cost, Message { doing, conversation, failure, .. })) => {
                cost.into_iter().for_each(|cost| *outcome.spend.get_or_insert_default() += cost);
                outcome.conversation = conversation.or(outcome.conversation.take());
                outcome.failure = outcome.failure.take().or(failure);
                doing
            }
            // It may have been about money, so going on would be going on blind.
            Err(why) => {
                let problem = format!("the agent printed a message that cannot be read: {}", text::one_line(&why, 300));
                outcome.failure = Some(Failure::Fatal { problem, remedy: "Correct its script.".into() });
                None
            }
        }
    }

    fn cost(&self, message: &Message) -> Result<Option<Spend>, String> {
        let usd = message.usd.map(|usd| Usd::from_f64(usd).ok_or(format!("{usd} is no amount"))).transpose()?;
        Ok(match (usd, message.tokens) {
            (Some(usd), tokens) => Some(Spend::reported(usd).with_tokens(tokens.unwrap_or_default().total())),
            (None, tokens) => {
                match tokens.map(|tokens| self.prices.spend(self.model.as_deref().unwrap_or_default(), &tokens)) {
                    Some(Spend { unpriced: true, .. }) if self.reports == Metering::Dollars => {
                        return Err("it owes dollars, and gave tokens of a model that has no price".into());
                    }
                    spend => spend,
                }
            }
        })
    }
}

#[async_trait]
impl Worker for CommandWorker {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        let mut printed = Printed::default();
        let each_line = |line: &str| {
            self.read(line, &mut printed).iter().for_each(|doing| invocation.doing(doing));
            printed.outcome.spend.iter().for_each(|spend| invocation.spent(*spend));
            if printed.outcome.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let finished = invocation.run(order, self.prepare(order, invocation)?, each_line).await?;
        let Printed { mut outcome, text, last_line } = printed;
        match (outcome.spend, &outcome.failure) {
            (None, _) if self.reports == Metering::Nothing => {}
            (None, Some(_)) => outcome.spend = Some(Spend::default()),
            (None, None) => outcome.notices.push("The agent reported no spend, so its whole budget is booked.".into()),
            (Some(_), _) => {}
        }
        outcome.failure = outcome.failure.or(match finished.exit {
            Exit::Code(0) => None,
            Exit::Ended => Some(Failure::Cancelled),
            exit => Some(Failure::Crashed { detail: text::one_line(&format!("it {exit}: {}", finished.stderr), 400) }),
        });
        outcome.reply = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&last_line)).ok();
        Ok(outcome)
    }

    fn metering(&self, _: Role) -> Metering {
        let is_priced = self.model.as_ref().is_some_and(|model| self.prices.get(model).is_some());
        if self.reports == Metering::Tokens && is_priced { Metering::Dollars } else { self.reports }
    }

    async fn recover(&self, invocation: &Invocation) -> Outcome {
        let mut printed = Printed::default();
        output::each_line(&invocation.stream_path(), |line| drop(self.read(line, &mut printed)));
        printed.outcome
    }

    async fn preflight(&self, order: &Order, repository: &Repository) -> Result<Vec<Fact>> {
        order.refuse_fenced_profile("an agent behind a command")?;
        let argv: Vec<_> =
            self.argv(repository)?.iter().map(|word| text::shell_word(&word.to_string_lossy())).collect();
        let overshoot = match self.reports {
            Metering::Nothing => "unknown: it reports no spend, so only time and cycles hold it",
            _ => "whatever it spends between two of its messages; a whole cycle, if it sends one at the end",
        };
        Ok(vec![Fact::new("Agent", argv.join(" ")), Fact::new("Overshoot", overshoot)])
    }
}
