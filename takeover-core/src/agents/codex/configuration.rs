//! What Codex is given for one order: its settings, its rules and a schema that the API takes.

use serde_json::{Value, json};

use super::Codex;
use crate::agents::Convention;
use crate::agents::claude::DENIED_COMMANDS;
use crate::base::{Error, Result, text};
use crate::model::{Commit, Profile, Role};
use crate::runtime::Order;

/// These would run the project's commands, reach the owner's accounts, or carry on after the turn.
const FEATURES_OFF: [&str; 8] =
    ["hooks", "apps", "plugins", "memories", "goals", "image_generation", "shell_snapshot", "daemon_auto_start"];

/// Codex's own limit for a project's instructions.
const LONGEST_INSTRUCTIONS: usize = 32 << 10;

/// Its `config.toml`, given the settings for its `provider` and for its commands' `environment`.
pub(super) fn settings(codex: &Codex, order: &Order, provider: Value, environment: Value) -> Result<String> {
    let edits = order.role.edits();
    let mut settings = json!({
        "model": codex.model,
        "approval_policy": "never",
        "allow_login_shell": false,
        "check_for_update_on_startup": false,
        "cli_auth_credentials_store": "file",
        // It would read the work's AGENTS.md.
        "project_doc_max_bytes": 0,
        "agents": { "enabled": false },
        "features": { "shell_tool": order.role != Role::Operator },
        "shell_environment_policy": environment,
        "sandbox_workspace_write": { "network_access": true, "writable_roots": order.add_dirs },
    });
    FEATURES_OFF.iter().for_each(|feature| settings["features"][feature] = false.into());
    codex.effort.iter().for_each(|effort| settings["model_reasoning_effort"] = json!(effort));
    provider.as_object().into_iter().flatten().for_each(|(key, value)| settings[key] = json!(value));
    if !edits {
        // A reviewer must not take instructions from the change that it reviews.
        settings["web_search"] = "disabled".into();
        settings["skills"] = json!({ "include_instructions": false });
    }
    toml::to_string(&settings)
        .map_err(|error| Error::usage(format!("Codex cannot be configured: {error}"), "Use UTF-8 paths."))
}

/// The `AGENTS.md` of its home folder. Codex loads nothing later on, so what does not fit is named for it to read.
pub(super) fn instructions(conventions: &[Convention], base: &Commit) -> String {
    let mut room = LONGEST_INSTRUCTIONS;
    let section = |convention: &Convention| {
        room = room.saturating_sub(convention.text.len());
        match &convention.folder {
            Some(folder) if room == 0 => {
                let file = text::shell_word(&format!("{base}:{}", convention.path));
                format!("Before you work in `{folder}`, read `git show {file}`.\n\n")
            }
            _ => convention.titled(),
        }
    };
    conventions.iter().map(section).collect()
}

/// Within our sandbox, Codex needs none of its own.
pub(super) fn sandbox(order: &Order) -> &'static str {
    match order.role {
        _ if order.is_sandboxed || order.profile == Profile::Open => "danger-full-access",
        Role::Worker | Role::Simplifier | Role::RedCell | Role::Explorer => "workspace-write",
        _ => "read-only",
    }
}

/// The profile's denied commands, in Codex's language for rules, which has no wildcard.
pub(super) fn rules(order: &Order) -> String {
    let denied = DENIED_COMMANDS.iter().filter(|command| order.profile != Profile::Open && !command.contains('*'));
    let words = |command: &&str| Value::from_iter(command.split(' '));
    denied.map(|command| format!("prefix_rule(pattern={}, decision=\"forbidden\")\n", words(command))).collect()
}

/// Codex sends a schema as strict, and the API refuses one with an optional field or a keyword that it does not know.
pub(super) fn strict(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    keywords.retain(|keyword, _| !["$schema", "default", "format"].contains(&keyword.as_str()));
    if let Some(choices) = keywords.remove("oneOf") {
        keywords.insert("anyOf".into(), choices);
    }
    let tighten = |part: &mut Value| *part = strict(part.take());
    keywords.get_mut("items").into_iter().for_each(tighten);
    keywords.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(tighten);
    if let Some(fields) = keywords.get_mut("properties").and_then(Value::as_object_mut) {
        fields.values_mut().for_each(tighten);
        let names = Value::from_iter(fields.keys().cloned());
        keywords.extend([("required".into(), names), ("additionalProperties".into(), false.into())]);
    }
    schema
}
