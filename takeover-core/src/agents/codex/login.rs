//! Who pays for Codex, and passing in that login alone.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::base::{Error, RealPath, Result, Timestamp, files};
use crate::system::Host;

const STORE: &str = "auth.json";
const KEY: &str = "CODEX_API_KEY";
/// The owner's settings that say how to reach the API.
const PROVIDER_KEYS: [&str; 4] = ["model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"];

pub(super) struct Login {
    pub(super) provider: Map<String, Value>,
    /// The variables that carry it.
    pub(super) env: BTreeMap<String, OsString>,
    source: Source,
}

#[derive(PartialEq)]
enum Source {
    Variable(String),
    SavedKey,
    SavedSubscription,
    /// One that needs no key, such as a local server.
    Provider(String),
}

impl Login {
    /// The one that Codex itself would use.
    pub(super) fn find(host: &Host) -> Result<Self> {
        let provider = owners_provider(host)?;
        let name = provider.get("model_provider").and_then(Value::as_str).unwrap_or("openai").to_owned();
        let chosen = provider.get("model_providers").and_then(|all| all.get(&name)).cloned().unwrap_or_default();
        let headers =
            chosen["env_http_headers"].as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str);
        let mut env: BTreeMap<_, _> = headers.filter_map(|name| Some((name.into(), host.var(name)?.into()))).collect();
        let mut variable = |from: &str, to: &str| {
            env.insert(to.to_owned(), host.var(from)?.to_owned());
            Some(Source::Variable(from.into()))
        };
        let saved = files::read_json::<Value>(&owners_home(host).join(STORE))
            .map(|saved| if saved["tokens"].is_object() { Source::SavedSubscription } else { Source::SavedKey });
        let source = match chosen["env_key"].as_str() {
            Some(key) => variable(key, key).ok_or_else(|| {
                Error::usage(format!("Codex's provider `{name}` needs {key}, which is not set"), "Set it.")
            })?,
            None if name != "openai" && chosen["requires_openai_auth"] != true => Source::Provider(name),
            None => variable(KEY, KEY).or(saved).or_else(|| variable("OPENAI_API_KEY", KEY)).ok_or_else(|| {
                let remedy = "Run `codex login`, or set CODEX_API_KEY. A login in the system's keyring is not used.";
                Error::usage("Codex is not logged in", remedy)
            })?,
        };
        Ok(Self { provider, env, source })
    }

    pub(super) fn is_subscription(&self) -> bool {
        self.source == Source::SavedSubscription
    }

    /// Leaves the newer of the two copies of a saved login in both places, since a refresh voids the older.
    pub(super) fn sync(&self, home: &Path, host: &Host) -> Result<()> {
        return_refreshed(home, host)?;
        match (&self.source, files::read_json::<Value>(&owners_home(host).join(STORE))) {
            (Source::SavedKey | Source::SavedSubscription, Some(saved)) => {
                files::replace(&home.join(STORE), saved.to_string())
            }
            _ => files::remove(&home.join(STORE)),
        }
    }
}

/// Gives the owner tokens that the agent refreshed. They are taken only into a login of the same account.
pub(super) fn return_refreshed(home: &Path, host: &Host) -> Result<()> {
    let store = owners_home(host).join(STORE);
    let (Some(ours), Some(mut owners)) =
        (files::read_json::<Value>(&home.join(STORE)), files::read_json::<Value>(&store))
    else {
        return Ok(());
    };
    let refreshed = |login: &Value| serde_json::from_value::<Timestamp>(login["last_refresh"].clone()).ok();
    let is_same_account =
        owners["tokens"].is_object() && ours["tokens"]["account_id"] == owners["tokens"]["account_id"];
    if !(is_same_account && ours["tokens"]["refresh_token"].is_string() && refreshed(&ours) > refreshed(&owners)) {
        return Ok(());
    }
    (owners["tokens"], owners["last_refresh"]) = (ours["tokens"].clone(), ours["last_refresh"].clone());
    files::replace_durably(&store.real_path().unwrap_or(store), owners.to_string())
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
            Source::Variable(name) => write!(f, "the API key in {name} (billed by the token)"),
            Source::SavedKey => f.write_str("the API key that Codex saved (billed by the token)"),
            Source::SavedSubscription => f.write_str("your ChatGPT subscription (dollars are API-equivalent)"),
            Source::Provider(name) => write!(f, "Codex's provider `{name}`"),
        }
    }
}
