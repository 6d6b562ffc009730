//! The Messages API, as the gateway needs to know it.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::ClaudeCode;
use super::login::KEYS;
use crate::base::{Error, Exit, Result, Spend, minutes, platform, text};
use crate::runtime::Api;
use crate::system::{Env, Host, Launch, Launcher};

pub(super) struct Messages {
    pub(super) base_url: String,
    pub(super) key: Key,
    pub(super) claude: ClaudeCode,
    pub(super) host: Host,
}

pub(super) enum Key {
    Given(Env),
    /// By this command, last at that time.
    Printed(String, Mutex<Option<(String, Instant)>>),
}

impl Messages {
    /// The helper runs outside the fence, as it does for the owner, and as often.
    async fn printed_key(&self, command: &str, last: &Mutex<Option<(String, Instant)>>) -> Result<String> {
        let lifetime = self.host.var("CLAUDE_CODE_API_KEY_HELPER_TTL_MS").and_then(|it| it.to_str()?.parse().ok());
        let lifetime = lifetime.map_or(minutes(5), Duration::from_millis);
        if let Some((key, _)) = last.lock().clone().filter(|(_, printed)| printed.elapsed() < lifetime) {
            return Ok(key);
        }
        let argv = [platform::SHELL, "-c", command].map(Into::into).into();
        let launch = Launch { argv, folder: self.host.home(), env: self.host.env.clone(), ..Launch::default() };
        match Launcher::unfenced(self.host.clone()).capture(launch, minutes(1)).await? {
            (Exit::Code(0), key, _) if !key.trim().is_empty() => {
                self.host.secrets().add(&key);
                Ok(last.lock().insert((key.trim().into(), Instant::now())).0.clone())
            }
            (exit, _, said) => {
                let problem = format!("your apiKeyHelper gave no key; it {exit}: {}", text::one_line(&said, 300));
                Err(Error::usage(problem, "Put that right, then resume."))
            }
        }
    }
}

#[async_trait]
impl Api for Messages {
    fn base_url(&self) -> &str {
        &self.base_url
    }

    fn paths(&self) -> &'static [&'static str] {
        &["/v1/messages", "/v1/messages/count_tokens"]
    }

    async fn headers(&self) -> Result<Vec<(String, String)>> {
        let [key, token] = match &self.key {
            Key::Given(env) => {
                KEYS.map(|name| env.get(&OsString::from(name)).map(|it| it.to_string_lossy().into_owned()))
            }
            Key::Printed(command, last) => std::array::repeat(Some(self.printed_key(command, last).await?)),
        };
        let custom = self.host.var("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().to_string_lossy();
        let custom =
            custom.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.to_owned()));
        let own = [key.map(|key| ("x-api-key", key)), token.map(|token| ("authorization", format!("Bearer {token}")))];
        let is_own =
            |(name, _): &(&str, String)| !custom.clone().any(|(custom, _)| custom.trim().eq_ignore_ascii_case(name));
        Ok(own
            .into_iter()
            .flatten()
            .filter(is_own)
            .chain(custom.clone())
            .map(|(name, value)| (name.into(), value))
            .collect())
    }

    fn refused(&self) {
        if let Key::Printed(_, last) = &self.key {
            last.lock().take();
        }
    }

    fn price(&self, model: &str, usage: &Value) -> Spend {
        self.claude.spend(model, usage)
    }
}
