//! The scheduler's process: running it, starting it on demand, and having the system start it.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use takeover::claude::Payer;
use takeover::loops::Loop;
use takeover::{Error, Result};

use crate::args::loops::Manager;
use crate::commands::detach::ensure_scheduler;
use crate::commands::session::{QUIET, stop_on_signal};
use crate::machine::{HOST, store};
use crate::platform;
use crate::render::{Output, terminal};

const PATIENCE: Duration = Duration::from_secs(30);
/// What a service needs in order to find the same state, account and route to the model as this shell.
const KEPT: &str = "PATH TZ XDG_STATE_HOME XDG_CONFIG_HOME CODEX_HOME OPENAI_BASE_URL HTTP_PROXY HTTPS_PROXY ALL_PROXY
    NO_PROXY http_proxy https_proxy all_proxy no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE";
const GLANCE: Duration = Duration::from_millis(25);

pub async fn scheduler(detach: bool, own_session: bool) -> Result<Output> {
    if own_session {
        platform::leave_terminal()?;
    }
    if detach {
        ensure_scheduler().await?;
    } else {
        stop_on_signal()?;
        QUIET.run_loops().await?;
    }
    let pid = store().scheduler();
    let text = pid
        .map_or("The scheduler is not running.".into(), |pid| format!("The scheduler is running, as process {pid}."));
    Ok(Output::new(if own_session { String::new() } else { text }, json!({ "scheduler_pid": pid })))
}

/// Stops a loop, and waits until any fire of it has ended and is booked.
pub async fn stop(name: &str) -> Result<Loop> {
    let (mut it, began) = (store().stop(name)?, Instant::now());
    // Without a scheduler, as on a full disk, nothing of the fire is running.
    while it.is_firing() && began.elapsed() < PATIENCE && ensure_scheduler().await.is_ok() {
        tokio::time::sleep(GLANCE).await;
        it = store().get(name)?;
    }
    Ok(it)
}

pub fn service(manager: Option<Manager>) -> Result<Output> {
    let program = std::env::current_exe().map_err(|error| Error::file(Path::new("takeover"), &error))?;
    let program = program.to_string_lossy();
    let env = KEPT
        .split_whitespace()
        .chain(Payer::variables())
        .filter_map(|name| Some((name, HOST.var(name)?.to_str()?.to_owned())));
    // A unit is no place for a secret, such as a proxy's password.
    let (env, secret): (Vec<_>, Vec<_>) = env.partition(|(_, value)| terminal::cleaned(value) == *value);
    secret.iter().for_each(|(name, _)| {
        terminal::aside(&format!("{name} holds a secret, so it is left out. Give it to the service yourself."))
    });
    let unit = match manager.unwrap_or(if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd }) {
        Manager::Systemd => systemd(&program, &env),
        Manager::Launchd => launchd(&program, &env),
    };
    Ok(Output::new(&unit, json!({ "unit": unit })))
}

fn systemd(program: &str, env: &[(&str, String)]) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    let env: String =
        env.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    format!(
        "# Save this as ~/.config/systemd/user/takeover.service, then run:\n\
         #   systemctl --user enable takeover && loginctl enable-linger\n\
         # An API key goes in ~/.config/takeover/env, as ANTHROPIC_API_KEY=..., and so does GITEA_TOKEN.\n\
         [Unit]\nDescription=takeover's loops, queue and pull requests\n\n\
         [Service]\nExecStart={} loop scheduler\n{env}EnvironmentFile=-%h/.config/takeover/env\n\
         Restart=on-failure\nRestartSec=30\nKillMode=mixed\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program)
    )
}

fn launchd(program: &str, env: &[(&str, String)]) -> String {
    let string = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    let env: String = env.iter().map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value))).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- Save this as ~/Library/LaunchAgents/takeover.scheduler.plist. It takes effect at the next login. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>takeover.scheduler</string>
  <key>ProgramArguments</key><array>{}<string>loop</string><string>scheduler</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{env}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#,
        string(program)
    )
}
