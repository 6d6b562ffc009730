//! The command line and environment of one invocation. A resume forgets flags, so every one is passed every time.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazy_regex::regex_is_match;
use serde_json::{Map, Value, json};

use super::credentials::is_part_of_the_login;
use super::equipment::Equipment;
use super::installation::Installation;
use super::login::{is_claudes, is_inherited};
use super::mcp::Servers;
use super::permissions::RuleSet;
use super::routing::route_arguments;
use super::shell::{ENV_FILE, Shell};
use super::{ClaudeCode, Effort, PROMPTS, Route, Seat, login, permissions};
use crate::base::{At, Result, files, platform, prompts, text};
use crate::model::{Profile, Settings, Tier};
use crate::runtime::{Fact, Invocation, Order, Program};

pub(super) fn config_folder(home: &Path) -> PathBuf {
    home.join("config")
}

pub(super) fn settings(rules: &RuleSet) -> Value {
    json!({ "permissions": rules, "disableAllHooks": true })
}

pub(super) struct Command<'a> {
    pub(super) claude: &'a ClaudeCode,
    pub(super) installed: &'a Installation,
    pub(super) equipment: Arc<Equipment>,
    pub(super) rules: RuleSet,
    pub(super) order: &'a Order,
    pub(super) home: PathBuf,
    pub(super) session: String,
}

impl Command<'_> {
    pub(super) fn config_folder(&self) -> PathBuf {
        config_folder(&self.home)
    }

    /// A file that the agent can read and cannot change.
    fn given(&self, name: &str) -> PathBuf {
        self.home.join("given").join(name)
    }

    /// Writes the files that the command line names.
    pub(super) fn prepare(&self, invocation: &Invocation) -> Result<Program> {
        let host = &login::as_configured(invocation.host());
        platform::create_private_folder(&self.config_folder()).at(self.config_folder())?;
        let laid_out = self.equipment.lay_out(&self.config_folder(), self.order)?;
        files::replace(&self.config_folder().join(login::STATE_FILE), &self.installed.first_start)?;

        let mut program = Program::new(self.argv()?);
        program.env.extend(self.withheld_variables().map(|name| (name.into(), None)));
        let is_passed = |name: &OsStr| !login::is_login(name) && self.is_given(&name.to_string_lossy().into());
        let owners = host.env.iter().filter(|(name, _)| is_claudes(name) && !is_passed(name));
        let is_harmless = |name| is_inherited(name) && !is_part_of_the_login(name);
        program.env.extend(owners.map(|(name, value)| (name.clone(), is_harmless(name).then(|| value.clone()))));
        let is_transport =
            |(name, _): &(String, String)| regex_is_match!(r"(?i)_PROXY$|CERT(S|_FILE|_DIR)$|REGION", name);
        let routes: Vec<_> = login::settings_env(host).into_iter().filter(is_transport).collect();
        program.env.extend(routes.iter().map(|(name, value)| (name.into(), Some(value.into()))));
        program.env.extend(self.env().into_iter().map(|(name, value)| (name.into(), Some(value))));
        program.temp_variables.push("CLAUDE_CODE_TMPDIR".into());
        // The program may be installed in a folder that is hidden, such as the owner's own configuration.
        program.readable = vec![self.given(""), self.installed.program.clone(), host.home().join(".claude/local")];
        program.readable.extend(routes.iter().filter(|(name, _)| name.contains("CERT")).map(|(_, path)| path.into()));
        program.writable.push(self.config_folder());
        // Under Landlock, a folder with something read-only in it takes no new files.
        if invocation.tier() != Tier::Landlock {
            program.readable.extend(laid_out);
        }
        if let Some(servers) = self.servers() {
            files::replace(&self.given("mcp.json"), json!({ "mcpServers": servers.definitions }).to_string())?;
            program.reserved.env.extend(servers.values.iter().map(|(name, value)| (name.into(), value.into())));
            program.readable.extend(servers.readable.iter().cloned());
            program.hosts.extend(servers.hosts.iter().cloned());
        }
        let mut settings = settings(&self.rules);
        self.installed.login.hand_over(&mut program, self.claude, invocation, host)?;
        let shell = Shell { folder: self.given(""), invocation, host };
        let is_theirs = |name: &String| {
            self.is_given(name) || self.order.profile == Profile::Open && !name.starts_with("TAKEOVER_")
        };
        shell.keep_login_from_commands(&program.reserved, is_theirs)?;
        if self.order.is_sandboxed && !program.reserved.is_empty() {
            let denied = shell.enter_inner_fence(&mut program.reserved)?;
            settings["permissions"]["deny"] = self.rules.deny.iter().cloned().chain(denied).collect();
        }
        // The check would go to Anthropic, and the proxy has its own list.
        settings["skipWebFetchPreflight"] = self.order.is_sandboxed.into();
        files::replace(&self.given("settings.json"), settings.to_string())?;
        Ok(program)
    }

    /// The command as it could be typed, without the login. In brief, it is its flags without the prompts, schemas
    /// and paths that some of them take.
    pub(super) fn fact(&self) -> Result<Fact> {
        let whole = |word: &OsString| text::shell_word(&word.to_string_lossy());
        let brief = |word: &OsString| match word.to_string_lossy() {
            text if text.len() > 100 || text.contains(['\n', '{']) || Path::new(word).is_absolute() => "…".into(),
            _ => whole(word),
        };
        let (argv, env) =
            (self.argv()?, self.env().into_iter().map(|(name, value)| format!("{name}={}", whole(&value))));
        let command = env.chain(argv.iter().map(whole)).collect::<Vec<_>>().join(" ");
        let flags = argv.iter().skip(1).map(brief).collect::<Vec<_>>().join(" ");
        Ok(Fact { brief: Some(format!("claude {flags}")), ..Fact::detail("Command", command) })
    }

    fn servers(&self) -> Option<&Servers> {
        Some(&self.equipment.servers).filter(|servers| self.order.role.edits() && !servers.definitions.is_empty())
    }

    /// The variables that are for MCP servers alone, unless the owner has also given them to the worker.
    fn withheld_variables(&self) -> impl Iterator<Item = &String> {
        self.equipment.servers.named.iter().filter(|name| !self.is_given(name))
    }

    fn is_given(&self, name: &String) -> bool {
        let Settings { fence, project, .. } = &*self.order.settings;
        fence.worker.pass_env.contains(name) || project.env.contains_key(name)
    }

    fn env(&self) -> Vec<(&'static str, OsString)> {
        let timeout = self.order.shell_timeout.as_millis().min(i32::MAX as u128).to_string();
        let mut env = vec![
            ("CLAUDE_CONFIG_DIR", self.config_folder().into()),
            ("CLAUDE_ENV_FILE", self.given(ENV_FILE).into()),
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
            // The proxy would refuse it, and report it.
            self.order.is_sandboxed.then_some("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
            // This would also turn off the fallback that the owner asked for.
            self.claude.fallback_model.is_none().then_some("CLAUDE_CODE_NO_MODEL_FALLBACK"),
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
        let has = |names: &BTreeSet<String>| order.role.edits() && !names.is_empty();
        let extensions = &self.equipment.extensions;
        let delegates = !subagents.is_empty() || has(&extensions.subagents);
        option("--tools", &permissions::tools(order.role, delegates, has(&extensions.skills), workflows));
        // The user's configuration is the one that was laid out. A project's would come from the work.
        option("--setting-sources", &if order.role.edits() { "user" } else { "" });
        option("--settings", &self.given("settings.json"));
        order
            .budget
            .usd
            .iter()
            .for_each(|budget| option("--max-budget-usd", &format!("{:.6}", budget.as_f64().max(0.000_001))));
        let fallback =
            claude.fallback_model.iter().filter(|fallback| route.is_none_or(|route| route.model != **fallback));
        fallback.for_each(|model| option("--fallback-model", model));
        if self.servers().is_some() {
            option("--mcp-config", &self.given("mcp.json"));
        }
        if order.role.edits() {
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
        // One of ours would hide the project's own of that name.
        let is_free = |seat: &Seat| !self.equipment.extensions.subagents.contains(&seat.to_string());
        self.installed
            .routing
            .subagents()
            .filter(|(seat, _)| self.order.role.edits() && is_free(seat))
            .map(define)
            .collect()
    }

    fn prompt(&self, name: &str, facts: &Value) -> Result<String> {
        let built_in = PROMPTS.iter().find(|(known, _)| *known == name).map_or("", |(_, template)| template);
        prompts::render(name, self.order.settings.prompts.get(name).map_or(built_in, String::as_str), facts)
    }
}
