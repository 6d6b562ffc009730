//! How each kind of login gets to the API. A key stays with the gateway. Anything else is Claude Code's own affair, and
//! is reserved for it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use lazy_regex::regex_is_match;
use parking_lot::Mutex;
use serde_json::Value;

use super::login::{self, KEYS, Login, STORE_VARIABLE};
use super::{ClaudeCode, Payer};
use crate::base::{Error, Exit, Result, Spend, minutes, platform, text};
use crate::model::Destination;
use crate::runtime::Api;
use crate::system::{Env, Host, Launch, Launcher, Reserved, ReservedPath};

const API: &str = "https://api.anthropic.com";
pub(super) const BASE_URL: &str = "ANTHROPIC_BASE_URL";

/// Where Claude Code refreshes a login, and asks about the account.
const ANTHROPIC: &str = "api.anthropic.com platform.claude.com console.anthropic.com claude.ai";

/// What Claude Code needs of a cloud.
struct Cloud {
    /// The ends of the variables that choose it.
    chosen_by: &'static [&'static str],
    /// The starts of its own variables.
    variables: &'static [&'static str],
    /// In the home folder.
    folder: &'static str,
    hosts: &'static str,
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        chosen_by: &["BEDROCK", "MANTLE", "AWS"],
        variables: &["AWS_"],
        folder: ".aws",
        hosts: "bedrock.*.amazonaws.com bedrock-runtime.*.amazonaws.com bedrock-runtime-fips.*.amazonaws.com \
                bedrock-mantle.*.api.aws aws-external-anthropic.*.api.aws sts.amazonaws.com sts.*.amazonaws.com \
                oidc.*.amazonaws.com portal.sso.*.amazonaws.com *.signin.aws.amazon.com",
    },
    Cloud {
        chosen_by: &["VERTEX", "GOOGLE_CLOUD"],
        variables: &["GOOGLE_", "GCLOUD_", "CLOUDSDK_"],
        folder: ".config/gcloud",
        hosts: "*.googleapis.com accounts.google.com",
    },
    Cloud {
        chosen_by: &["FOUNDRY"],
        variables: &["AZURE_"],
        folder: ".azure",
        hosts: "*.services.ai.azure.com login.microsoftonline.com",
    },
];

impl Login {
    /// The API behind the gateway, if this is a key that it can put in.
    pub(super) fn api(&self, claude: &ClaudeCode, host: &Host) -> Option<Arc<dyn Api>> {
        let key = match self {
            Self::Helper(command) => Key::Printed(command.clone(), Mutex::default()),
            // Claude Code alone can show a client certificate.
            _ if login::is_managed(host) || host.var("CLAUDE_CODE_CLIENT_CERT").is_some() => return None,
            Self::Variable(Payer::ApiKey, ..) | Self::SavedKey(_) => Key::Given(self.variables(host)),
            _ => return None,
        };
        let base_url = host.var(BASE_URL).map_or(API.into(), |url| url.to_string_lossy().trim().into());
        Some(Arc::new(Messages { base_url, key, claude: claude.clone(), host: host.clone() }))
    }

    /// What Claude Code needs to use this login itself.
    pub(super) fn reserved(&self, host: &Host) -> Reserved {
        let is_chosen = |cloud: &&Cloud| matches!(self, Self::Variable(Payer::Provider, name, _) if cloud.chosen_by.iter().any(|it| name.ends_with(it)));
        let cloud = CLOUDS.iter().find(is_chosen);
        let is_needed = |name: &OsString| {
            let mut starts = cloud.iter().flat_map(|cloud| cloud.variables);
            is_part_of_the_login(name) || starts.any(|start| name.to_string_lossy().starts_with(start))
        };
        let mut env: Env = host.env.clone().into_iter().filter(|(name, _)| is_needed(name)).collect();
        env.extend(self.variables(host));

        let named =
            env.iter().filter(|(name, _)| regex_is_match!(r"_(FILE|CREDENTIALS|CERT|KEY)$", &name.to_string_lossy()));
        let files = named.filter(|(_, path)| PathBuf::from(path).is_file()).map(|(name, path)| ReservedPath {
            variable: Some(name.clone()),
            is_writable: false,
            ..ReservedPath::whole(path.into())
        });
        let mut paths: Vec<_> = files.collect();
        paths.extend(cloud.map(|cloud| ReservedPath::whole(host.home().join(cloud.folder))));
        if let Self::Console = self {
            let usual = host.folder("XDG_CONFIG_HOME", ".config").join("anthropic");
            let profiles = host.var("ANTHROPIC_CONFIG_DIR").map_or(usual, PathBuf::from);
            paths.push(ReservedPath { variable: Some("ANTHROPIC_CONFIG_DIR".into()), ..ReservedPath::whole(profiles) });
        }
        if let Self::Console | Self::SavedSubscription = self {
            let (variable, store) = (OsString::from(STORE_VARIABLE), login::store_as_named(host));
            if cfg!(target_os = "macos") {
                env.insert(variable, store);
                paths.push(ReservedPath::whole(host.home().join("Library/Keychains")));
            } else if let Self::SavedSubscription = self {
                // A refresh takes locks beside the file, and replaces it.
                let belongs = |name: &str| name.starts_with(".credentials.") || name.contains(".lock");
                paths.push(ReservedPath { path: store.into(), variable: Some(variable), is_writable: true, belongs });
            }
        }

        let addresses = env.values().map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let usual = cloud.map_or(ANTHROPIC, |cloud| cloud.hosts).split_whitespace().flat_map(str::parse);
        Reserved { hosts: Destination::in_urls(&addresses).chain(usual).collect(), env, paths }
    }

    /// The variables that carry it.
    pub(super) fn variables(&self, host: &Host) -> Env {
        match self {
            // A gateway may need both kinds of key.
            Self::Variable(Payer::ApiKey, ..) => {
                KEYS.iter().filter_map(|name| Some((name.into(), host.var(name)?.into()))).collect()
            }
            Self::Variable(_, name, value) => [(name.into(), value.clone())].into(),
            Self::SavedKey(key) => [(KEYS[0].into(), key.clone())].into(),
            Self::Helper(_) => [(KEYS[0].into(), "held-by-takeover".into())].into(),
            Self::Console | Self::SavedSubscription => Env::new(),
        }
    }
}

/// Whether one of the variables that Claude Code inherits says where a login goes, or may hold part of one.
pub(super) fn is_part_of_the_login(name: &OsStr) -> bool {
    let name_is = |start| name.to_string_lossy().starts_with(start);
    login::is_inherited(name)
        && (name_is("CLAUDE_CODE_CLIENT_") || name_is("ANTHROPIC_") && !name_is("ANTHROPIC_DEFAULT_"))
}

/// The Messages API.
struct Messages {
    base_url: String,
    key: Key,
    claude: ClaudeCode,
    host: Host,
}

enum Key {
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
