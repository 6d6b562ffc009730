//! The profiles as Claude Code's permission rules. Rules stop mistakes; the sandbox stops the rest.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Order, Profile, Result, Role};

pub(in crate::worker) const DENIED_COMMANDS: &[&str] = &[
    "git push",
    "git -C * push",
    "git remote add",
    "git remote set-url",
    "git remote rename",
    "git remote remove",
    "git remote rm",
    "npm publish",
    "npm unpublish",
    "yarn publish",
    "yarn npm publish",
    "pnpm publish",
    "cargo publish",
    "uv publish",
    "twine upload",
    "gem push",
    "gh release",
    "gh pr merge",
    "gh secret",
    "gh repo delete",
    "netlify",
    "vercel",
    "wrangler",
    "npx netlify",
    "npx vercel",
    "npx wrangler",
    "aws",
    "gcloud",
    "az",
    "kubectl apply",
    "kubectl delete",
    "terraform apply",
    "terraform destroy",
    "docker push",
    "sudo",
    "shutdown",
    "reboot",
];

const DENIED_PATHS: &[&str] = &[
    "Edit(//**/.git/**)",
    "Edit(//**/.github/workflows/**)",
    "Edit(//**/.claude/settings*.json)",
    "Read(//**/.env*)",
    "Read(//**/*.pem)",
    "Read(//**/id_rsa*)",
    "Read(//**/.npmrc)",
    "Read(//**/.netrc)",
    "Read(//**/.credentials.json)",
    "Read(~/.ssh/**)",
    "Read(~/.aws/**)",
];

/// The owner's changes to a profile's rules, in Claude Code's own syntax, such as `Bash(make deploy *)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Permissions {
    /// More to allow the worker. A deny rule beats any of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<String>,
    /// More to deny.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
    /// Built-in deny rules to drop.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
}

/// The rules for one invocation, in the form of Claude Code's `permissions` setting.
#[derive(Debug, Serialize)]
pub(super) struct RuleSet {
    pub(super) allow: Vec<String>,
    pub(super) deny: Vec<String>,
}

fn built_in_denials() -> impl Iterator<Item = String> {
    DENIED_COMMANDS
        .iter()
        .map(|command| format!("Bash({command} *)"))
        .chain(DENIED_PATHS.iter().map(|rule| (*rule).into()))
}

impl Permissions {
    /// Claude Code passes over a malformed rule in silence.
    pub(super) fn check(&self) -> Result<()> {
        if let Some(unknown) = self.remove.iter().find(|rule| !built_in_denials().any(|built_in| built_in == **rule)) {
            let all = built_in_denials().collect::<Vec<_>>().join(", ");
            return Err(Error::usage(
                format!("`{unknown}` is not a built-in deny rule"),
                format!("These can be removed: {all}"),
            ));
        }
        let is_well_formed = |rule: &&String| {
            let (tool, rest) = rule.split_at(rule.find('(').unwrap_or(rule.len()));
            let is_tool = tool.starts_with(|c: char| c.is_ascii_uppercase()) || tool.starts_with("mcp__");
            // A path in a rule for `Write` is accepted, and then matches nothing.
            is_tool && !tool.contains(' ') && (rest.is_empty() || (rest.ends_with(')') && tool != "Write"))
        };
        self.allow.iter().chain(&self.deny).find(|rule| !is_well_formed(rule)).map_or(Ok(()), |rule| {
            Err(Error::usage(
                format!("`{rule}` is not a permission rule"),
                "Write it like Bash(make deploy *), Read(./secrets/**) or Edit(./docs/**).",
            ))
        })
    }

    pub(super) fn rules(&self, order: &Order, mcp_servers: &[String]) -> RuleSet {
        let mut allow: Vec<String> = Vec::new();
        match order.profile {
            Profile::Fenced => allow.extend(order.commands.iter().flat_map(|command| rules_for_gate(command))),
            _ => allow.push("Bash".into()),
        }
        // Reading within the checkout needs no rule.
        if order.role.edits() {
            allow.extend(["Read", "Glob", "Grep", "Agent", "Workflow", "Skill(workflow-authoring)"].map(String::from));
            let editable = order.add_dirs.iter().chain([&order.root]).map(|folder| edits_within(folder));
            match order.profile {
                Profile::Open => allow.push("Edit".into()),
                _ => allow.extend(editable.chain([edits_within(Path::new("/tmp"))])),
            }
            allow.extend(
                ["WebFetch", "WebSearch"].map(String::from).into_iter().filter(|_| order.profile != Profile::Fenced),
            );
            allow.extend(mcp_servers.iter().map(|name| format!("mcp__{name}")).chain(self.allow.iter().cloned()));
        }
        let built_in = built_in_denials().filter(|rule| order.profile != Profile::Open && !self.remove.contains(rule));
        RuleSet { allow, deny: built_in.chain(self.deny.iter().cloned()).collect() }
    }
}

/// The tools that exist at all for a role. Timers and schedules are left out: they would keep the process alive.
pub(super) fn tools(role: Role, subagents: bool, workflows: bool) -> String {
    let own = match role {
        Role::Operator => "",
        Role::RedCell | Role::Explorer => "Read,Glob,Grep,Bash",
        _ if role.edits() => "Read,Glob,Grep,Bash,Edit,Write,NotebookEdit,WebFetch,WebSearch",
        _ => "Read,Glob,Grep",
    };
    [own, if subagents { ",Agent" } else { "" }, if workflows { ",Workflow,Skill" } else { "" }].concat()
}

fn edits_within(folder: &Path) -> String {
    format!("Edit(/{}/**)", escape(&folder.to_string_lossy()))
}

/// Claude Code matches each part of a compound command by itself.
fn rules_for_gate(command: &str) -> Vec<String> {
    let parts = command.split(['&', '|', ';', '\n']).map(str::trim).filter(|part| part.contains(char::is_alphabetic));
    let with_arguments = parts.map(|part| format!("Bash({} *)", escape(part.trim_end_matches(" 2>"))));
    [format!("Bash({})", escape(command))].into_iter().chain(with_arguments).collect()
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)")
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [("allow", &self.allow), ("deny", &self.deny), ("no longer deny", &self.remove)];
        let lines = kinds.iter().flat_map(|(verb, rules)| rules.iter().map(move |rule| format!("{verb} {rule}")));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
