//! Who pays for Codex, and how that login gets to the API.

use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::Codex;
use super::stream::tokens_in_response;
use crate::base::{Error, Result, Spend, files};
use crate::model::Destination;
use crate::runtime::{Api, Entrance};
use crate::system::{Host, Reserved, ReservedPath};

pub(super) const STORE: &str = "auth.json";
pub(super) const KEY: &str = "CODEX_API_KEY";
const BUILT_IN: &str = "openai";
const API: &str = "https://api.openai.com/v1";
const CHATGPT: &str = "https://chatgpt.com https://auth.openai.com";
/// The owner's settings that say how to reach the API.
const PROVIDER_KEYS: [&str; 4] = ["model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"];

pub(super) struct Login {
    settings: Map<String, Value>,
    provider: String,
    source: Source,
}

enum Source {
    /// Its name, and the key.
    Variable(String, String),
    SavedKey(String),
    SavedSubscription,
    /// The provider needs no key, as a local server does not, or has its own way to one.
    Provider,
}

impl Login {
    /// The one that Codex itself would use.
    pub(super) fn find(host: &Host) -> Result<Self> {
        let mut settings = owners_provider(host)?;
        let provider = settings.get("model_provider").and_then(Value::as_str).unwrap_or(BUILT_IN).to_owned();
        let others = settings.get_mut("model_providers").and_then(Value::as_object_mut);
        others.into_iter().for_each(|all| all.retain(|name, _| *name == provider));
        let mut this = Self { settings, provider, source: Source::Provider };

        let variable = |name: &str| Some(Source::Variable(name.into(), host.var(name)?.to_string_lossy().into()));
        let saved =
            files::read_json::<Value>(&owners_store(host)).and_then(|saved| match saved["tokens"].is_object() {
                true => Some(Source::SavedSubscription),
                false => Some(Source::SavedKey(saved["OPENAI_API_KEY"].as_str()?.into())),
            });
        this.source = match this.chosen()["env_key"].as_str() {
            Some(key) => variable(key).ok_or_else(|| {
                Error::usage(format!("Codex's provider `{}` needs {key}, which is not set", this.provider), "Set it.")
            })?,
            None if this.provider != BUILT_IN && this.chosen()["requires_openai_auth"] != true => Source::Provider,
            None => variable(KEY).or(saved).or_else(|| variable("OPENAI_API_KEY")).ok_or_else(|| {
                let remedy = "Run `codex login`, or set CODEX_API_KEY. A login in the system's keyring is not used.";
                Error::usage("Codex is not logged in", remedy)
            })?,
        };
        Ok(this)
    }

    /// The provider's table in the owner's settings.
    fn chosen(&self) -> &Value {
        self.settings.get("model_providers").map_or(&Value::Null, |all| &all[&self.provider])
    }

    pub(super) fn is_subscription(&self) -> bool {
        matches!(self.source, Source::SavedSubscription)
    }

    /// The API behind the gateway, unless Codex has to log in by itself.
    pub(super) fn api(&self, codex: &Codex, host: &Host) -> Option<Responses> {
        let chosen = self.chosen();
        let key = match &self.source {
            Source::Variable(_, key) | Source::SavedKey(key) => Some(key.as_str()),
            Source::Provider if chosen.get("auth").or(chosen.get("aws")).is_none() => {
                chosen["experimental_bearer_token"].as_str()
            }
            _ => return None,
        };
        let built_in = self.settings.get("openai_base_url").and_then(Value::as_str).unwrap_or(API);
        let base_url = chosen["base_url"].as_str().or((self.provider == BUILT_IN).then_some(built_in))?.into();
        let named = |table: &str| {
            let entries = chosen[table].as_object().into_iter().flatten();
            entries.filter_map(|(header, value)| Some((header.clone(), value.as_str()?.to_owned())))
        };
        let from_variables = named("env_http_headers")
            .filter_map(|(header, name)| Some((header, host.var(&name)?.to_string_lossy().into_owned())));
        let key = key.map(|key| ("authorization".into(), format!("Bearer {key}")));
        let headers = key.into_iter().chain(named("http_headers")).chain(from_variables).collect();
        Some(Responses { base_url, headers, codex: codex.clone() })
    }

    /// What Codex needs to log in by itself. It rewrites its store in place, so the owner's own file can be shared.
    pub(super) fn reserved(&self, host: &Host) -> Reserved {
        let names = self.chosen()["env_http_headers"].as_object().into_iter().flat_map(Map::values);
        let env = names.filter_map(Value::as_str).filter_map(|name| Some((name.into(), host.var(name)?.into())));
        let store =
            ReservedPath { variable: Some("TAKEOVER_CODEX_LOGIN".into()), ..ReservedPath::whole(owners_store(host)) };
        Reserved {
            env: env.collect(),
            paths: self.is_subscription().then_some(store).into_iter().collect(),
            hosts: Destination::in_urls(&format!("{CHATGPT} {}", json!(self.settings))).collect(),
        }
    }

    /// The settings that say how to reach the API: the owner's, or those that lead to the gateway.
    pub(super) fn settings(&self, entrance: Option<&Entrance>) -> Value {
        let Some(entrance) = entrance else { return json!(self.settings) };
        let mut provider = self.chosen().clone();
        let Some(table) = provider.as_object_mut() else { return json!({ "openai_base_url": entrance.url() }) };
        table.retain(|key, _| !key.ends_with("http_headers") && key != "experimental_bearer_token");
        (provider["base_url"], provider["env_key"]) = (entrance.url().into(), KEY.into());
        json!({ "model_provider": self.provider, "model_providers": { &self.provider: provider } })
    }

    /// What tells this account and its endpoint from any other.
    pub(super) fn identity(&self, host: &Host) -> Value {
        let account = match &self.source {
            Source::Variable(_, key) | Source::SavedKey(key) => json!(key),
            _ => files::read_json::<Value>(&owners_store(host)).unwrap_or_default()["tokens"]["account_id"].take(),
        };
        json!([account, self.settings])
    }
}

/// The Responses API.
pub(super) struct Responses {
    base_url: String,
    headers: Vec<(String, String)>,
    codex: Codex,
}

#[async_trait]
impl Api for Responses {
    fn base_url(&self) -> &str {
        &self.base_url
    }

    fn paths(&self) -> &'static [&'static str] {
        &["/responses", "/responses/compact"]
    }

    async fn headers(&self) -> Result<Vec<(String, String)>> {
        Ok(self.headers.clone())
    }

    fn price(&self, model: &str, usage: &Value) -> Spend {
        self.codex.price(model, &tokens_in_response(usage))
    }
}

pub(super) fn owners_store(host: &Host) -> PathBuf {
    owners_home(host).join(STORE)
}

fn owners_home(host: &Host) -> PathBuf {
    host.folder("CODEX_HOME", ".codex")
}

fn owners_provider(host: &Host) -> Result<Map<String, Value>> {
    let path = owners_home(host).join("config.toml");
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let mut settings: Map<_, _> = toml::from_str(&text)
        .map_err(|error| Error::usage(format!("{}: {}", path.display(), error.message()), "Correct the file."))?;
    settings.retain(|key, _| PROVIDER_KEYS.contains(&key.as_str()));
    Ok(settings)
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Variable(name, _) => write!(f, "the API key in {name} (billed by the token)"),
            Source::SavedKey(_) => f.write_str("the API key that Codex saved (billed by the token)"),
            Source::SavedSubscription => f.write_str("your ChatGPT subscription (dollars are API-equivalent)"),
            Source::Provider => write!(f, "Codex's provider `{}`", self.provider),
        }
    }
}
