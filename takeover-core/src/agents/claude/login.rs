//! Who pays, and what the owner has set up to reach the API.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::equipment::Shelf;
use crate::agents::programs::ask;
use crate::base::{At, Error, Os, Result, files, text};
use crate::system::Host;

pub(super) const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
pub(super) const TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
pub(super) const STORE_VARIABLE: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
pub(super) const STATE_FILE: &str = ".claude.json";
const PROVIDERS: [&str; 6] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

/// What an administrator has set, which beats everything else.
const MANAGED: &str = match Os::CURRENT {
    Os::Linux => "/etc/claude-code/managed-settings.json",
    Os::MacOs => "/Library/Application Support/ClaudeCode/managed-settings.json",
    Os::Windows => r"C:\Program Files\ClaudeCode\managed-settings.json",
};

/// The owner's variables that say how to reach the API, or the shell. Others could override a model, an effort or a limit.
const INHERITED: [&str; 24] = [
    "CLAUDE_CODE_GIT_BASH_PATH",
    "ANTHROPIC_CONFIG_DIR",
    "ANTHROPIC_FEDERATION_",
    "ANTHROPIC_GOOGLE_CLOUD_",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_ORGANIZATION_ID",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_SERVICE_ACCOUNT_ID",
    "ANTHROPIC_WORKSPACE_ID",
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

/// The owner's settings, and then the managed ones. A file that cannot be read is refused with its deny rules.
fn settings(host: &Host) -> [Value; 2] {
    let read = |path| serde_json::from_str(&Shelf::text(&std::fs::read(path).unwrap_or_default())).unwrap_or_default();
    [owners_config(host).join("settings.json"), MANAGED.into()].map(read)
}

/// Whether a policy fixes the API's address or the key, so that Claude Code would take no other from us.
pub(super) fn is_managed(host: &Host) -> bool {
    let [_, managed] = settings(host);
    KEYS.iter().chain(&["ANTHROPIC_BASE_URL"]).any(|name| managed["env"].get(name).is_some())
}

fn key_helper(host: &Host) -> Option<String> {
    let named = settings(host).into_iter().rev().find_map(|it| it["apiKeyHelper"].as_str().map(String::from));
    named.filter(|command| !command.trim().is_empty())
}

/// The variables in the owner's `settings.json` that say how to reach the API, and with what login.
pub(super) fn settings_env(host: &Host) -> Vec<(String, String)> {
    const ROUTES: [&str; 7] = ["AWS_", "AZURE_", "CLOUD_ML_", "VERTEX_", "GOOGLE_", "NODE_EXTRA_CA_CERTS", "SSL_CERT_"];
    let is_route = |name: &String| {
        let is_for_transport =
            ROUTES.iter().any(|start| name.starts_with(start)) || name.to_uppercase().ends_with("_PROXY");
        is_for_transport
            || name == "CLAUDE_CODE_API_KEY_HELPER_TTL_MS"
            || is_login(name.as_ref())
            || is_inherited(name.as_ref())
    };
    let settings = settings(host);
    let routes = settings.iter().filter_map(|it| it["env"].as_object()).flatten().filter(|(name, _)| is_route(name));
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
    /// The variables, other than keys and tokens, by which Claude Code finds an account and its way to the API.
    pub fn variables() -> impl Iterator<Item = &'static str> {
        let named =
            ["CLAUDE_CONFIG_DIR", STORE_VARIABLE, "ANTHROPIC_BASE_URL", "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_PROFILE"];
        let clouds = ["AWS_REGION", "AWS_PROFILE", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"];
        named.into_iter().chain(PROVIDERS).chain(clouds)
    }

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
            Payer::ApiKey => {
                let others = json!([key_helper(&host), saved["primaryApiKey"], values(&["ANTHROPIC_PROFILE"])]);
                given_or_saved(&KEYS, &others)
            }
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
    /// The key that this command prints: the owner's `apiKeyHelper`.
    Helper(String),
    /// A Console account that Claude Code is signed in to, with no key in sight.
    Console,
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
        let mut found: Vec<_> = [
            provider,
            variable(Payer::ApiKey, &KEYS).or(key_helper(host).map(Self::Helper)),
            variable(Payer::Subscription, &[TOKEN]),
        ]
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
                match wanted {
                    Some(Payer::Subscription) => "Run `claude auth login`, or set CLAUDE_CODE_OAUTH_TOKEN.",
                    Some(Payer::Provider) => "Set the variable that chooses it, such as CLAUDE_CODE_USE_BEDROCK.",
                    _ => "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
                },
            )),
        }
    }

    /// What Claude Code would use if no variable were set, and no helper.
    async fn saved(program: &Path, host: &Host) -> Result<Option<Self>> {
        let (mut env, no_settings) = (host.env.clone(), tempfile::tempdir().at(std::env::temp_dir())?);
        env.retain(|name, _| !is_login(name));
        env.extend([
            ("CLAUDE_CONFIG_DIR".into(), no_settings.path().into()),
            (STORE_VARIABLE.into(), store_as_named(host)),
        ]);
        let status: Value = serde_json::from_str(&ask(program, &["auth", "status"], env).await?.0).unwrap_or_default();
        let key = files::read_json::<Value>(&owners_state(host))
            .and_then(|state| Some(state["primaryApiKey"].as_str()?.into()));
        Ok(match (status["authMethod"].as_str(), key) {
            (Some("claude.ai"), _) => Some(Self::SavedSubscription),
            (_, Some(key)) => Some(Self::SavedKey(key)),
            _ => (status["loggedIn"] == true).then_some(Self::Console),
        })
    }

    pub(super) fn payer(&self) -> Payer {
        match self {
            Self::Variable(payer, ..) => *payer,
            Self::SavedKey(_) | Self::Helper(_) | Self::Console => Payer::ApiKey,
            Self::SavedSubscription => Payer::Subscription,
        }
    }
}

pub(super) fn is_login(name: &OsStr) -> bool {
    KEYS.iter().chain(&PROVIDERS).chain(&[TOKEN]).any(|login| name == *login)
}

/// What tells Claude Code where the owner's saved login is. On macOS the keychain's entry is named after it, and its
/// usual entry after an empty one.
pub(super) fn store_as_named(host: &Host) -> OsString {
    match host.var(STORE_VARIABLE).or(host.var("CLAUDE_CONFIG_DIR")) {
        Some(folder) => folder.into(),
        None if host.os == Os::MacOs => OsString::new(),
        None => owners_config(host).into(),
    }
}

/// Where Claude Code keeps the owner's settings, instructions and skills.
pub(super) fn owners_config(host: &Host) -> PathBuf {
    host.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// Where Claude Code keeps the owner's MCP servers and saved key.
pub(super) fn owners_state(host: &Host) -> PathBuf {
    host.folder("CLAUDE_CONFIG_DIR", "").join(STATE_FILE)
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const EQUIVALENT: &str = "dollars are API-equivalent";
        match self {
            Self::Variable(Payer::ApiKey, name, _) => write!(f, "the API key in {name} (billed by the token)"),
            Self::Variable(Payer::Subscription, name, _) => write!(f, "the subscription in {name} ({EQUIVALENT})"),
            Self::Variable(Payer::Provider, name, _) => write!(f, "the cloud account chosen by {name}"),
            Self::SavedKey(_) => f.write_str("the API key that Claude Code saved (billed by the token)"),
            Self::Helper(_) => f.write_str("the API key from your apiKeyHelper (billed by the token)"),
            Self::Console => f.write_str("the Console account that Claude Code is signed in to (billed by the token)"),
            Self::SavedSubscription => write!(f, "your Claude subscription ({EQUIVALENT})"),
        }
    }
}
