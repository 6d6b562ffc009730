//! The [`Worker`] that drives `codex exec`.

mod configuration;
mod login;
mod stream;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use login::Login;
use parking_lot::Mutex;
use serde_json::{Value, json};
use stream::Stream;

use super::equipment::PerBase;
use super::programs::{ask, locate};
use super::transcripts::Transcripts;
use crate::agents::{Convention, Prices, Tokens};
use crate::base::{At, Error, Result, Spend, files, output, platform, text};
use crate::model::{Metering, Role};
use crate::runtime::{Fact, Invocation, Order, Outcome, Program, Worker};
use crate::system::{Host, Repository};

/// Codex says what a response cost only on disk, so that is read this often, and with each line that it prints.
const GLANCE: Duration = Duration::from_millis(100);

/// The first version that writes that.
const OLDEST: [u32; 2] = [0, 153];

/// OpenAI's Codex CLI, run headless. It must be on `PATH` and logged in.
///
/// Each run gets a `CODEX_HOME` of its own. Only the login and the model provider are taken from the owner's, and the
/// project's instructions from [`Order::base`]. Codex reports tokens alone, so dollars are always an estimate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Codex {
    /// The program, if it is not `codex`.
    pub program: Option<PathBuf>,
    /// The model's id.
    pub model: String,
    /// Its reasoning effort, such as `high`. `None` leaves it to Codex.
    pub effort: Option<String>,
    /// For pricing its tokens.
    pub prices: Prices,
    conventions: Arc<PerBase<Vec<Convention>>>,
}

impl Codex {
    /// Codex with this model.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            program: None,
            model: model.into(),
            effort: None,
            prices: Prices::default(),
            conventions: Arc::default(),
        }
    }

    /// A digest of the account that would pay on `host`, and of where its requests go. It reveals no key.
    pub fn account(host: &Host) -> Result<String> {
        Ok(text::digest(Login::find(host)?.identity(host).to_string()))
    }

    fn locate(&self, host: &Host) -> Result<PathBuf> {
        locate(self.program.as_deref(), "codex", "Install Codex: npm install -g @openai/codex", host)
    }

    /// Writes its configuration afresh, since the agent can change it. A resume forgets flags, so all are passed.
    async fn prepare(&self, order: &Order, invocation: &Invocation, login: &Login) -> Result<Program> {
        let (host, home) = (invocation.host(), home_of(invocation));
        let schema = invocation.home().join("schema.json");
        files::replace(&schema, configuration::strict(order.schema.clone()).to_string())?;

        files::remove(&home.join("rules"))?;
        files::replace(&home.join("rules/takeover.rules"), configuration::rules(order))?;
        ["AGENTS.md", "AGENTS.override.md"].iter().try_for_each(|name| files::remove(&home.join(name)))?;
        if order.role.edits() {
            let conventions =
                self.conventions.get(&order.base, invocation.repository().conventions(&order.base)).await?;
            files::replace(&home.join("AGENTS.md"), configuration::instructions(&conventions, &order.base))?;
        }

        let mut program = Program::new([self.locate(host)?]);
        let flags = ["exec", "--json", "--skip-git-repo-check", "--sandbox", configuration::sandbox(order)];
        program.argv.extend(flags.map(Into::into));
        program.argv.extend(["--output-schema".into(), schema.clone().into()]);
        program.argv.extend(order.conversation.iter().flat_map(|thread| ["resume".into(), thread.into()]));
        program.argv.push("-".into());

        let owners = host.env.keys().filter(|name| name.to_string_lossy().starts_with("CODEX_"));
        program.env.extend(owners.filter(|name| *name != "CODEX_CA_CERTIFICATE").map(|name| (name.clone(), None)));

        program.env.push(("CODEX_HOME".into(), Some(home.clone().into())));
        program.readable = vec![schema, self.locate(host)?];
        program.writable.push(home.clone());
        let environment = self.log_in(&mut program, order, invocation, login)?;
        let provider = login.settings(program.entrance.as_ref());
        files::replace(&home.join("config.toml"), configuration::settings(self, order, provider, environment)?)?;
        Ok(program)
    }

    /// Returns the settings that keep the login from its commands.
    fn log_in(&self, program: &mut Program, order: &Order, invocation: &Invocation, login: &Login) -> Result<Value> {
        let (host, store) = (invocation.host(), home_of(invocation).join(login::STORE));
        files::remove(&store)?;
        if let Some(api) = login.api(self, host) {
            let entrance = invocation.gateway(Arc::new(api), &[])?;
            program.env.push((login::KEY.into(), Some(entrance.placeholder().into())));
            program.entrance = Some(entrance);
            return Ok(json!({ "exclude": [login::KEY] }));
        }
        program.reserved = login.reserved(host);
        if login.is_subscription() {
            platform::symlink(invocation.seen(&login::owners_store(host)), &store).at(&store)?;
        }
        if !order.is_sandboxed {
            return Ok(
                json!({ "exclude": Vec::from_iter(program.reserved.env.keys().map(|it| it.to_string_lossy())) }),
            );
        }
        // Codex has no prefix for its commands, so the shell itself enters the fence, before it reads the command.
        let (folder, fence) =
            (invocation.home().join("shell"), text::shell_word(&invocation.inner_fence().to_string_lossy()));
        for (file, shell, command) in [("bash", "$BASH", "BASH"), (".zshenv", "$ZSH_NAME", "ZSH")] {
            let script = format!(
                "unset BASH_ENV ZDOTDIR\nexec /bin/sh {fence} \"{shell}\" -c \"${command}_EXECUTION_STRING\"\n"
            );
            files::replace(&folder.join(file), script)?;
        }
        program.readable.push(folder.clone());
        Ok(json!({ "set": { "BASH_ENV": folder.join("bash"), "ZDOTDIR": folder, "SHLVL": "2" } }))
    }

    fn spend(&self, stream: &mut Stream, transcripts: &mut Transcripts) -> Spend {
        transcripts.read_on(|entry| stream.note_usage(entry));
        stream.responses(&self.model).map(|(model, tokens)| self.price(model, tokens)).sum()
    }

    /// A response from a model that has no price, such as one that Codex switched to, is priced as the chosen one's.
    fn price(&self, model: &str, tokens: &Tokens) -> Spend {
        self.prices.spend(if self.prices.get(model).is_some() { model } else { &self.model }, tokens)
    }
}

fn home_of(invocation: &Invocation) -> PathBuf {
    invocation.home().join("codex")
}

#[async_trait]
impl Worker for Codex {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        let (login, home) = (Login::find(invocation.host())?, home_of(invocation));
        let program = self.prepare(order, invocation, &login).await?;
        let transcripts = Transcripts::mark(home.join("sessions"), order.conversation.as_deref(), invocation.logs())?;
        let shared = Mutex::new((Stream::default(), transcripts));
        let look = |line: &str| {
            let (stream, transcripts) = &mut *shared.lock();
            let doing = stream.read(line);
            invocation.finished(stream.is_finished());
            invocation.spent(Spend { api_equivalent: login.is_subscription(), ..self.spend(stream, transcripts) });
            doing.iter().for_each(|doing| invocation.doing(doing));
            std::ops::ControlFlow::Continue(())
        };
        let follow = async {
            while look("").is_continue() {
                tokio::time::sleep(GLANCE).await;
            }
            std::future::pending().await
        };
        let finished = tokio::select! {
            finished = invocation.run(order, program, look) => finished,
            never = follow => never,
        };
        let _ = look("");
        let (stream, transcripts) = shared.into_inner();
        Ok(Outcome {
            spend: invocation.spend_so_far(),
            conversation: transcripts.conversation(stream.thread.as_deref()),

            ..stream.outcome(&finished?)
        })
    }

    fn metering(&self, _: Role) -> Metering {
        if self.prices.get(&self.model).is_some() { Metering::Dollars } else { Metering::Tokens }
    }

    async fn recover(&self, invocation: &Invocation) -> Outcome {
        let home = home_of(invocation);
        let Some(mut transcripts) = Transcripts::reopen(home.join("sessions"), invocation.logs()) else {
            return Outcome { spend: Some(Spend::default()), ..Outcome::default() };
        };
        let mut stream = Stream::default();
        output::each_line(&invocation.stream_path(), |line| drop(stream.read(line)));
        Outcome {
            spend: Some(self.spend(&mut stream, &mut transcripts)),
            conversation: transcripts.conversation(stream.thread.as_deref()),

            ..Outcome::default()
        }
    }

    async fn preflight(&self, order: &Order, repository: &Repository) -> Result<Vec<Fact>> {
        let host = repository.host();
        order.refuse_fenced_profile("Codex")?;
        let (program, login) = (self.locate(host)?, Login::find(host)?);
        let version = ask(&program, &["--version"], host.env.clone()).await?.0;
        let version = version.split_whitespace().last().unwrap_or("of no known version");
        if version.split('.').map_while(|number| number.parse::<u32>().ok()).lt(OLDEST) {
            let problem =
                format!("Codex {version} does not record what each response costs, so no ceiling could hold it");
            return Err(Error::usage(problem, "Install 0.153 or later: npm install -g @openai/codex"));
        }
        let pricing = match self.metering(order.role) {
            Metering::Dollars => "dollars are estimated from tokens",
            _ => "its price is not known, so only tokens are counted",
        };
        let overshoot = match login.api(self, host) {
            Some(_) => "one response",
            None => "one response, and the request that Codex is cut off in",
        };
        let effort: String = self.effort.iter().map(|effort| format!(":{effort}")).collect();
        Ok(vec![
            Fact::new("Agent", format!("Codex {version} at {}", program.display())),
            Fact::new("Who pays", login),
            Fact::new("Model", format!("{}{effort}; {pricing}", self.model)),
            Fact::new("Overshoot", overshoot),
        ])
    }
}
