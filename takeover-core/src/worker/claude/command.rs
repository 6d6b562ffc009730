//! The command line and environment of one invocation. A resume forgets flags, so every one is passed every time.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::installation::Installation;
use super::{ClaudeCode, Effort, PROMPTS, Route, Seat, login, permissions};
use crate::error::At;
use crate::launcher::Walls;
use crate::{Invocation, Order, Program, Result, files, platform, prompts, text};

/// The owner's variables that say how to reach the API. Others could override a model, an effort or a limit.
const INHERITED: [&str; 12] = [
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

pub(super) fn config_folder(home: &Path) -> PathBuf {
    home.join("config")
}

pub(super) fn settings(claude: &ClaudeCode, order: &Order) -> Value {
    json!({ "permissions": claude.permissions.rules(order, &claude.mcp_servers), "disableAllHooks": true })
}

/// The fence in the terms of Claude Code's sandbox, which cannot show a folder within a hidden one.
fn own_sandbox(walls: &Walls) -> Value {
    let is_opened = |hidden: &&PathBuf| {
        walls.readable.iter().chain(&walls.writable).chain([&walls.temp]).any(|path| path.starts_with(hidden))
    };
    let words = |path: &PathBuf| path.to_string_lossy().into_owned();
    json!({
        "enabled": true,
        "allowUnsandboxedCommands": false,
        "autoAllowBashIfSandboxed": false,
        "filesystem": {
            "allowWrite": walls.writable.iter().map(words).collect::<Vec<_>>(),
            "denyRead": walls.hidden.iter().filter(|hidden| !is_opened(hidden)).map(words).collect::<Vec<_>>(),
        },
        "network": { "allowedDomains": ["*"], "allowLocalBinding": true },
    })
}

pub(super) fn route_arguments(route: Option<&Route>) -> Vec<String> {
    let Some(Route { model, effort, .. }) = route else { return Vec::new() };
    ["--model".into(), model.clone()]
        .into_iter()
        .chain(effort.iter().flat_map(|effort| ["--effort".into(), effort.to_string()]))
        .collect()
}

pub(super) struct Command<'a> {
    claude: &'a ClaudeCode,
    installed: &'a Installation,
    order: &'a Order,
    home: PathBuf,
    session: String,
}

impl<'a> Command<'a> {
    pub(super) fn new(claude: &'a ClaudeCode, installed: &'a Installation, order: &'a Order, home: &Path) -> Self {
        let session = order.conversation.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Self { claude, installed, order, home: home.into(), session }
    }

    pub(super) fn session(&self) -> &str {
        &self.session
    }

    pub(super) fn config_folder(&self) -> PathBuf {
        config_folder(&self.home)
    }

    /// A file that the agent can read and cannot change.
    fn given(&self, name: &str) -> PathBuf {
        self.home.join("given").join(name)
    }

    /// Writes the files that the command line names.
    pub(super) fn prepare(&self, invocation: &Invocation) -> Result<Program> {
        let (host, mut settings) = (invocation.host(), settings(self.claude, self.order));
        if self.claude.wants_own_sandbox(self.order) {
            settings["sandbox"] = own_sandbox(&invocation.walls(self.order)?);
        }
        files::replace(&self.given("settings.json"), settings.to_string())?;
        files::replace(&self.given("mcp.json"), json!({ "mcpServers": self.mcp_servers() }).to_string())?;
        files::replace(&self.given("env.sh"), login::UNSET_LOGIN)?;
        platform::create_private_folder(&self.config_folder()).at(self.config_folder())?;

        let mut program = Program::new(self.argv()?);
        let owners = host.env.iter().filter(|(name, _)| is_claudes(name));
        program.env.extend(owners.map(|(name, value)| (name.clone(), is_inherited(name).then(|| value.clone()))));
        let ours = self.env().into_iter().map(|(name, value)| (name.into(), value));
        program.env.extend(ours.chain(self.installed.login.env(host)).map(|(name, value)| (name, Some(value))));
        program.temp_variables.push("CLAUDE_CODE_TMPDIR".into());
        // The program may be installed in a folder that is hidden, such as the owner's own configuration.
        program.readable = vec![self.given(""), self.installed.program.clone(), host.home().join(".claude/local")];
        program.writable.push(self.config_folder());
        Ok(program)
    }

    /// The command as it could be typed, without the login.
    pub(super) fn shown(&self) -> Result<String> {
        let word = |word: &OsString| text::shell_word(&word.to_string_lossy());
        let env = self.env().into_iter().map(|(name, value)| format!("{name}={}", word(&value)));
        Ok(env.chain(self.argv()?.iter().map(word)).collect::<Vec<_>>().join(" "))
    }

    fn mcp_servers(&self) -> Map<String, Value> {
        if self.order.role.edits() { self.installed.mcp_servers.clone() } else { Map::new() }
    }

    fn env(&self) -> Vec<(&'static str, OsString)> {
        let timeout = self.order.shell_timeout.as_millis().min(i32::MAX as u128).to_string();
        let mut env = vec![
            ("CLAUDE_CONFIG_DIR", self.config_folder().into()),
            ("CLAUDE_ENV_FILE", self.given("env.sh").into()),
            ("BASH_DEFAULT_TIMEOUT_MS", (&timeout).into()),
            ("BASH_MAX_TIMEOUT_MS", (&timeout).into()),
        ];
        let switches = [
            // One result for each process, and no command that runs on in the background.
            Some("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"),
            // An `@path` in a gate's output must stay text.
            Some("CLAUDE_CODE_DISABLE_FILE_MENTIONS"),
            Some("CLAUDE_CODE_DISABLE_AUTO_MEMORY"),
            Some("CLAUDE_CODE_RETRY_WATCHDOG"),
            Some("DISABLE_AUTOUPDATER"),
            // This would also turn off the fallback that the owner asked for.
            self.claude.fallback_model.is_none().then_some("CLAUDE_CODE_NO_MODEL_FALLBACK"),
            // A reviewer must not take instructions from the change that it reviews.
            self.order.role.edits().then_some("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"),
        ];
        env.extend(switches.into_iter().flatten().map(|name| (name, "1".into())));
        env
    }

    fn argv(&self) -> Result<Vec<OsString>> {
        let Self { claude, installed, order, .. } = self;
        let route = installed.routing.get(Seat::of(order.role));
        let subagents = self.subagents()?;
        let workflows = route.is_some_and(|route| route.effort == Some(Effort::Ultracode));
        let mut argv: Vec<OsString> = vec![installed.program.clone().into()];
        argv.extend(["-p", "--verbose", "--include-partial-messages", "--strict-mcp-config"].map(OsString::from));
        argv.extend(route_arguments(route).into_iter().map(OsString::from));
        let mut option = |flag: &str, value: &dyn AsRef<OsStr>| argv.extend([flag.into(), value.as_ref().into()]);
        option("--output-format", &"stream-json");
        option(if order.conversation.is_some() { "--resume" } else { "--session-id" }, &self.session);
        option("--permission-mode", &"dontAsk");
        option("--tools", &permissions::tools(order.role, !subagents.is_empty(), workflows));
        option("--setting-sources", &"");
        option("--settings", &self.given("settings.json"));
        order
            .budget
            .usd
            .iter()
            .for_each(|budget| option("--max-budget-usd", &format!("{:.6}", budget.as_f64().max(0.000_001))));
        let fallback =
            claude.fallback_model.iter().filter(|fallback| route.is_none_or(|route| route.model != **fallback));
        fallback.for_each(|model| option("--fallback-model", model));
        if !self.mcp_servers().is_empty() {
            option("--mcp-config", &self.given("mcp.json"));
        }
        if order.role.edits() {
            // With no settings sources, this is the only way in for the project's CLAUDE.md.
            let project = order.folder.ancestors().take_while(|folder| folder.starts_with(&order.root));
            project.chain(order.add_dirs.iter().map(PathBuf::as_path)).for_each(|folder| option("--add-dir", &folder));
            option(
                "--append-system-prompt",
                &self.prompt("orchestrator", &json!({ "subagents": subagents.keys().collect::<Vec<_>>() }))?,
            );
        }
        if !subagents.is_empty() {
            option("--agents", &Value::from(subagents).to_string());
        }
        option("--json-schema", &order.schema.to_string());
        Ok(argv)
    }

    /// The first paragraph of a subagent's prompt is its description, which is how the orchestrator hears of it.
    fn subagents(&self) -> Result<Map<String, Value>> {
        let define = |(seat, route): (Seat, &Route)| {
            let text = self.prompt(&seat.to_string(), &json!({}))?;
            let (description, prompt) = text.split_once("\n\n").unwrap_or((&text, &text));
            let mut agent = json!({ "description": description, "prompt": prompt, "model": route.model });
            route.effort.iter().for_each(|effort| agent["effort"] = json!(effort));
            if seat == Seat::Research {
                agent["tools"] = json!(["Read", "Glob", "Grep", "Bash", "WebFetch", "WebSearch"]);
            }
            Ok((seat.to_string(), agent))
        };
        self.installed.routing.subagents().filter(|_| self.order.role.edits()).map(define).collect()
    }

    fn prompt(&self, name: &str, facts: &Value) -> Result<String> {
        let built_in = PROMPTS.iter().find(|(known, _)| *known == name).map_or("", |(_, template)| template);
        prompts::render(name, self.order.prompts.get(name).map_or(built_in, String::as_str), facts)
    }
}
