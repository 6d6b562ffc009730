//! Who pays, and passing in that login alone.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::equipment::Shelf;
use crate::agents::programs::ask;
use crate::base::{Error, RealPath, Result, files, text};
use crate::system::{Env, Host};

const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const PROVIDERS: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
];
pub(super) const STORE: &str = ".credentials.json";
const SUBSCRIPTION: &str = "claudeAiOauth";

/// Keeps the login from the agent's own commands, where a test suite could spend with it unmetered.
pub(super) const UNSET_LOGIN: &str = "unset ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN";

/// The owner's variables that say how to reach the API. Others could override a model, an effort or a limit.
const INHERITED: [&str; 15] = [
    "ANTHROPIC_AWS_",
    "CLAUDE_CODE_CERT_STORE",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_BEDROCK_",
    "ANTHROPIC_VERTEX_",
    "ANTHROPIC_FOUNDRY_",
    "ANTHROPIC_DEFAULT_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_WORKFLOWS",
];

pub(super) fn is_claudes(name: &OsStr) -> bool {
    ["CLAUDE", "ANTHROPIC_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
}

pub(super) fn is_inherited(name: &OsStr) -> bool {
    INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
}

/// What says where requests go, and so who is sent the login.
pub(super) fn chooses_the_endpoint(name: &str) -> bool {
    name == "ANTHROPIC_BASE_URL" || PROVIDERS.contains(&name)
}

/// The variables in the owner's `settings.json` that say how to reach the API, and with what login.
pub(super) fn settings_env(host: &Host) -> Vec<(String, String)> {
    const ROUTES: [&str; 7] = ["AWS_", "AZURE_", "CLOUD_ML_", "VERTEX_", "GOOGLE_", "NODE_EXTRA_CA_CERTS", "SSL_CERT_"];
    let is_route = |name: &String| {
        let is_for_transport =
            ROUTES.iter().any(|start| name.starts_with(start)) || name.to_uppercase().ends_with("_PROXY");
        is_for_transport || is_login(name.as_ref()) || is_inherited(name.as_ref())
    };
    // A file that cannot be read is refused with its deny rules.
    let text = Shelf::text(&std::fs::read(owners_config(host).join("settings.json")).unwrap_or_default());
    let settings: Value = serde_json::from_str(&text).unwrap_or_default();
    let routes = settings["env"].as_object().into_iter().flatten().filter(|(name, _)| is_route(name));
    routes.map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from))).collect()
}

/// The machine as the owner's Claude Code sees it, where those variables beat the shell's.
pub(super) fn as_configured(host: &Host) -> Host {
    settings_env(host).into_iter().fold(host.clone(), |host, (name, value)| host.with_var(&name, value))
}

/// The account that is billed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Payer {
    /// An API key, billed by the token.
    ApiKey,
    /// A Claude subscription.
    Subscription,
    /// Bedrock, Vertex or Foundry, as chosen by Claude Code's own variables.
    Provider,
}

impl Payer {
    /// A digest of the account that this means on `host`, and of where its requests go. It reveals no key.
    pub fn account(self, host: &Host) -> String {
        let host = as_configured(host);
        let values = |names: &[&str]| -> Vec<_> {
            names.iter().map(|name| host.var(name).map(OsStr::to_string_lossy)).collect()
        };
        let saved = files::read_json::<Value>(&owners_state(&host)).unwrap_or_default();
        let given_or_saved = |names: &[&str], saved: &Value| match values(names) {
            given if given.iter().any(Option::is_some) => json!(given),
            _ => saved.clone(),
        };
        let login = match self {
            Payer::ApiKey => given_or_saved(&KEYS, &saved["primaryApiKey"]),
            Payer::Subscription => given_or_saved(&[TOKEN], &saved["oauthAccount"]["accountUuid"]),
            Payer::Provider => json!([values(&PROVIDERS), values(&["AWS_PROFILE", "ANTHROPIC_VERTEX_PROJECT_ID"])]),
        };
        text::digest(json!([login, values(&["ANTHROPIC_BASE_URL"])]).to_string())
    }
}

pub(super) enum Login {
    /// A key or a token in this variable.
    Variable(Payer, &'static str, OsString),
    /// The key that `claude auth login` saved.
    SavedKey(OsString),
    /// The subscription that `claude auth login` saved.
    SavedSubscription,
}

impl Login {
    pub(super) async fn find(program: &Path, wanted: Option<Payer>, host: &Host) -> Result<Self> {
        let variable = |payer, names: &[&'static str]| {
            names.iter().find_map(|name| Some(Self::Variable(payer, name, host.var(name)?.into())))
        };
        let provider = variable(Payer::Provider, &PROVIDERS)
            .filter(|login| !matches!(login, Self::Variable(.., value) if value == "0" || value == "false"));
        let mut found: Vec<_> = [provider, variable(Payer::ApiKey, &KEYS), variable(Payer::Subscription, &[TOKEN])]
            .into_iter()
            .flatten()
            .collect();
        if !found.iter().any(|login| Some(login.payer()) == wanted) {
            let saved = Self::saved(program, host).await?;
            found.extend(saved.filter(|saved| found.iter().all(|login| login.payer() != saved.payer())));
        }
        found.retain(|login| wanted.is_none_or(|wanted| login.payer() == wanted));
        match (found.pop(), found.pop()) {
            (Some(login), None) => Ok(login),
            (Some(one), Some(other)) => Err(Error::usage(
                format!("two accounts could pay: {other}, and {one}"),
                "Say which, with `--pay api-key`, `--pay subscription` or `--pay provider`.",
            )),
            (None, _) => Err(Error::usage(
                match wanted {
                    Some(Payer::ApiKey) => "an API key is to pay, but none is set",
                    Some(Payer::Subscription) => "a subscription is to pay, but none is logged in",
                    Some(Payer::Provider) => "a cloud provider is to pay, but none is chosen",
                    None => "Claude Code is not logged in",
                },
                "Run `claude auth login`, or set ANTHROPIC_API_KEY. An apiKeyHelper is not used.",
            )),
        }
    }

    /// What Claude Code would use if no variable were set.
    async fn saved(program: &Path, host: &Host) -> Result<Option<Self>> {
        let mut env = host.env.clone();
        env.retain(|name, _| !is_login(name));
        let status: Value =
            serde_json::from_str(&ask(program, &["auth", "status"], env, "").await?.0).unwrap_or_default();
        let key = files::read_json::<Value>(&owners_state(host))
            .and_then(|state| Some(state["primaryApiKey"].as_str()?.into()));
        Ok(if status["authMethod"] == "claude.ai" { Some(Self::SavedSubscription) } else { key.map(Self::SavedKey) })
    }

    pub(super) fn payer(&self) -> Payer {
        match self {
            Self::Variable(payer, ..) => *payer,
            Self::SavedKey(_) => Payer::ApiKey,
            Self::SavedSubscription => Payer::Subscription,
        }
    }

    /// The variables that carry this login.
    pub(super) fn env(&self, host: &Host) -> Env {
        match self {
            // A gateway may need both kinds of key.
            Self::Variable(Payer::ApiKey, ..) => {
                KEYS.iter().filter_map(|name| Some((name.into(), host.var(name)?.into()))).collect()
            }
            Self::Variable(_, name, value) => [(name.into(), value.clone())].into(),
            Self::SavedKey(key) => [(KEYS[0].into(), key.clone())].into(),
            // There the login is in the keychain, under a name that depends on this folder.
            Self::SavedSubscription if cfg!(target_os = "macos") => {
                [("CLAUDE_SECURESTORAGE_CONFIG_DIR".into(), host.var("CLAUDE_CONFIG_DIR").unwrap_or_default().into())]
                    .into()
            }
            Self::SavedSubscription => Env::new(),
        }
    }

    /// Leaves the newer of the two copies of a saved subscription in both places, since a refresh voids the older.
    pub(super) fn sync(&self, config: &Path, host: &Host) -> Result<()> {
        return_refreshed(config, host)?;
        match (self, files::read_json::<Value>(&owners_store(host))) {
            (Self::SavedSubscription, Some(owners)) => {
                files::replace(&config.join(STORE), json!({ SUBSCRIPTION: owners[SUBSCRIPTION] }).to_string())
            }
            _ => files::remove(&config.join(STORE)),
        }
    }
}

/// Gives the owner a token that the agent refreshed. Only the token is taken, and only into a login that exists.
pub(super) fn return_refreshed(config: &Path, host: &Host) -> Result<()> {
    let (Some(ours), Some(mut owners)) =
        (files::read_json::<Value>(&config.join(STORE)), files::read_json::<Value>(&owners_store(host)))
    else {
        return Ok(());
    };
    let (ours, Some(theirs)) = (&ours[SUBSCRIPTION], owners.get_mut(SUBSCRIPTION).and_then(Value::as_object_mut))
    else {
        return Ok(());
    };
    let is_newer = ours["expiresAt"].as_u64() > theirs.get("expiresAt").and_then(Value::as_u64);
    if !(is_newer && ours["accessToken"].is_string() && ours["refreshToken"].is_string()) {
        return Ok(());
    }
    theirs.extend(["accessToken", "refreshToken", "expiresAt"].map(|field| (field.into(), ours[field].clone())));
    let store = owners_store(host);
    files::replace_durably(&store.real_path().unwrap_or(store), owners.to_string())
}

pub(super) fn is_login(name: &OsStr) -> bool {
    KEYS.iter().chain(&PROVIDERS).chain(&[TOKEN]).any(|login| name == *login)
}

fn owners_store(host: &Host) -> PathBuf {
    host.var("CLAUDE_SECURESTORAGE_CONFIG_DIR").map_or_else(|| owners_config(host), PathBuf::from).join(STORE)
}

/// Where Claude Code keeps the owner's settings, instructions and skills.
pub(super) fn owners_config(host: &Host) -> PathBuf {
    host.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// Where Claude Code keeps the owner's MCP servers and saved key.
pub(super) fn owners_state(host: &Host) -> PathBuf {
    host.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const EQUIVALENT: &str = "dollars are API-equivalent";
        match self {
            Self::Variable(Payer::ApiKey, name, _) => write!(f, "the API key in {name} (billed by the token)"),
            Self::Variable(Payer::Subscription, name, _) => write!(f, "the subscription in {name} ({EQUIVALENT})"),
            Self::Variable(Payer::Provider, name, _) => write!(f, "the cloud account chosen by {name}"),
            Self::SavedKey(_) => f.write_str("the API key that Claude Code saved (billed by the token)"),
            Self::SavedSubscription => write!(f, "your Claude subscription ({EQUIVALENT})"),
        }
    }
}
