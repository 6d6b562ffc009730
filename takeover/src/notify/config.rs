//! Where notices go. It is the user's own file, outside any repository, in a folder that the fence hides.

use std::path::PathBuf;

use serde::Deserialize;
use takeover_core::{Error, Host, Result, WEBHOOK_VARIABLE};
use ureq::http::Uri;

use super::notice::Kind;
use crate::recipe::read_text;

/// The user's hooks and webhooks.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Targets {
    pub(super) hooks: Vec<Hook>,
    pub(super) webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub command: String,
    pub on: Option<Vec<Kind>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: String,
    format: Option<Format>,
    pub on: Option<Vec<Kind>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    Slack,
    Discord,
    Ntfy,
}

impl Targets {
    /// The file that names them.
    pub fn path(host: &Host) -> PathBuf {
        host.folder("XDG_CONFIG_HOME", ".config").join("takeover/notify.toml")
    }

    /// Those in that file, and the one in `TAKEOVER_WEBHOOK`.
    pub fn read(host: &Host) -> Result<Self> {
        let path = Self::path(host);
        let text = if path.exists() { read_text(&path)? } else { String::new() };
        // The usual message quotes the line, which may hold a URL.
        let mut this: Self = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            let words = error.message().split(' ').map(|word| if word.contains("://") { "[masked]" } else { word });
            let problem = format!("{}, line {line}: {}", path.display(), words.collect::<Vec<_>>().join(" "));
            Error::usage(problem, "It takes [[hooks]] with a `command`, and [[webhooks]] with a `url`.")
        })?;
        let from_variable =
            host.var(WEBHOOK_VARIABLE).and_then(|url| url.to_str()).filter(|url| !url.trim().is_empty());
        this.webhooks.extend(from_variable.map(|url| Webhook { url: url.trim().into(), format: None, on: None }));
        this.webhooks.iter().for_each(|webhook| host.secrets().add(&webhook.url));
        match this.webhooks.iter().position(|webhook| webhook.host().is_none()) {
            Some(index) => Err(Error::usage(
                format!("webhook {} is not an http or https URL", index + 1),
                format!("Correct it in {}, or in {WEBHOOK_VARIABLE}.", path.display()),
            )),
            None => Ok(this),
        }
    }

    /// How many hooks there are, and how many webhooks.
    pub fn count(&self) -> (usize, usize) {
        (self.hooks.len(), self.webhooks.len())
    }
}

impl Webhook {
    pub fn host(&self) -> Option<String> {
        let uri = self.url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))?;
        uri.host().map(str::to_lowercase)
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or(match self.host().as_deref() {
            Some("hooks.slack.com") => Format::Slack,
            Some("discord.com" | "discordapp.com") => Format::Discord,
            Some("ntfy.sh") => Format::Ntfy,
            _ => Format::Json,
        })
    }
}
