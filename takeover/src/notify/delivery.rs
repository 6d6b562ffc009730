//! Gets one notice to every hook and webhook that wants it.

use std::time::Duration;

use serde_json::json;
use takeover_core::text::{escaped, one_line, without_mentions};
use takeover_core::{Host, brief_duration};
use tokio::task::JoinSet;

use super::config::{Format, Targets, Webhook};
use super::notice::{Kind, Notice};
use crate::http::{self, retry_after};

const HOOK_PATIENCE: Duration = Duration::from_secs(30);
const REQUEST_PATIENCE: Duration = Duration::from_secs(8);
const TRIES: u32 = 3;
/// The most that is waited in all at a server's request.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

impl Targets {
    /// Returns each target's name, never its URL, and why it failed if it did. It takes 30 seconds at most, and up to
    /// five minutes more if a server asks it to wait.
    pub async fn deliver(self, notice: &Notice, host: &Host) -> Vec<(String, Result<(), String>)> {
        let is_wanted = |on: &Option<Vec<Kind>>| {
            matches!(notice.event, Kind::Test | Kind::Digest) || on.as_ref().is_none_or(|on| on.contains(&notice.event))
        };
        let mut tasks = JoinSet::new();
        for (number, hook) in (1..).zip(self.hooks).filter(|(_, hook)| is_wanted(&hook.on)) {
            let (notice, host) = (notice.clone(), host.clone());
            tasks.spawn(async move { (format!("hook {number}"), run(&hook.command, &notice, host).await) });
        }
        for (number, webhook) in (1..).zip(self.webhooks).filter(|(_, webhook)| is_wanted(&webhook.on)) {
            let (name, notice) = (format!("webhook {number} ({})", webhook.host().unwrap_or_default()), notice.clone());
            tasks.spawn_blocking(move || (name, post(&webhook, notice)));
        }
        let mut outcomes = tasks.join_all().await;
        outcomes.sort();
        outcomes
    }
}

async fn run(command: &str, notice: &Notice, host: Host) -> Result<(), String> {
    let input = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    std::fs::write(&input, format!("{}\n", json!(notice))).map_err(|error| error.to_string())?;
    let host = host.with_var("TAKEOVER_EVENT", json!(notice.event).as_str().unwrap_or_default());
    let host = host.with_var("TAKEOVER_TITLE", &notice.title).with_var("TAKEOVER_MESSAGE", &notice.message);
    match host.shell(command, input.path(), HOOK_PATIENCE).await {
        Ok((exit, _)) if exit.success() => Ok(()),
        Ok((exit, output)) => Err(format!("it {exit}. {}", one_line(&output, 300))),
        Err(error) => Err(error.to_string()),
    }
}

fn post(webhook: &Webhook, mut notice: Notice) -> Result<(), String> {
    (notice.title, notice.message) = (without_mentions(&notice.title), without_mentions(&notice.message));
    let (content_type, body) = body(webhook.format(), &notice);
    let agent = http::agent(REQUEST_PATIENCE);
    let (mut tries, mut waited) = (0, Duration::ZERO);
    loop {
        let response = agent.post(&webhook.url).content_type(content_type).send(&body);
        let asked = response.as_ref().ok().and_then(|it| retry_after(it.headers().get("retry-after")?.to_str().ok()?));
        let (why, may_pass) = match response.map(|it| it.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) => (format!("the server answered {status}"), status.is_server_error() || status == 429),
            Err(error) => (error.to_string(), true),
        };
        tries += u32::from(asked.is_none());
        waited = waited.saturating_add(asked.unwrap_or_default());
        if !may_pass || tries == TRIES {
            return Err(why);
        } else if waited > LONGEST_WAIT {
            return Err(format!("{why}, and asked for a wait of {}", brief_duration(waited)));
        }
        std::thread::sleep(asked.unwrap_or(Duration::from_secs(tries.into())));
    }
}

fn body(format: Format, notice @ Notice { title, message, .. }: &Notice) -> (&'static str, String) {
    let json = match format {
        Format::Ntfy => return ("text/plain; charset=utf-8", format!("{title}\n{message}")),
        Format::Json => json!(notice),
        Format::Slack => {
            let text = format!("{title}\n{message}").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            json!({ "text": text, "mrkdwn": false, "unfurl_links": false })
        }
        Format::Discord => {
            const SUPPRESS_EMBEDS: u8 = 4;
            let content: String = format!("**{}**\n{}", escaped(title), escaped(message)).chars().take(2000).collect();
            json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS })
        }
    };
    ("application/json", json.to_string())
}
