//! The profiles as Claude Code's permission rules. Rules stop mistakes; the sandbox stops the rest.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::anchors::{Anchors, escape, pattern};
use super::equipment::Equipment;
use super::settings::{Denial, is_well_formed};
use crate::base::{Error, Result};
use crate::model::{Profile, Role};
use crate::runtime::Order;
use crate::system::Repository;

pub(in crate::agents) const DENIED_COMMANDS: &[&str] = &[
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

/// It is lifted when the owner asks for such an edit, which is then theirs to excuse.
const WORKFLOWS: &str = "Edit(//**/.github/workflows/**)";

const DENIED_PATHS: &[&str] = &[
    "Edit(//**/.git/**)",
    WORKFLOWS,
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
    /// Built-in deny rules to drop, and `ask` rules of Claude Code's settings that are not to deny.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
}

/// The rules for one invocation, in the form of Claude Code's `permissions` setting.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RuleSet {
    pub(super) allow: Vec<String>,
    pub(super) deny: BTreeSet<String>,
    /// Unlike `--add-dir`, this loads no instructions or skills from them.
    additional_directories: Vec<PathBuf>,
}

fn built_in_denials() -> impl Iterator<Item = String> {
    DENIED_COMMANDS
        .iter()
        .map(|command| format!("Bash({command} *)"))
        .chain(DENIED_PATHS.iter().map(|rule| (*rule).into()))
}

impl Permissions {
    /// Claude Code passes over a malformed rule in silence.
    pub(super) fn check(&self, order: &Order, equipment: &Equipment, repository: &Repository) -> Result<()> {
        let asking = equipment.denials.iter().filter(|denial| denial.asks).map(|denial| denial.rule.clone());
        let removable: Vec<_> = built_in_denials().chain(asking).collect();
        if let Some(unknown) = self.remove.iter().find(|rule| !removable.contains(rule)) {
            return Err(Error::usage(
                format!("`{unknown}` is not a built-in deny rule, or an ask rule"),
                format!("These can be removed: {}", removable.join(", ")),
            ));
        }
        let anchors = Anchors::new(repository, &order.root);
        if let Some(Denial { rule, .. }) = self.inherited(equipment).find(|it| anchors.shuts_out(&it.rule, &it.folder))
        {
            return Err(Error::usage(
                format!("the rule `{rule}` in Claude Code's settings covers the work copy, {}", order.root.display()),
                "Set XDG_STATE_HOME to a folder that it does not cover.",
            ));
        }
        // A path in a rule for `Write` is accepted, and then matches nothing.
        let is_unusable = |rule: &&String| !is_well_formed(rule) || rule.starts_with("Write(");
        self.allow.iter().chain(&self.deny).find(is_unusable).map_or(Ok(()), |rule| {
            Err(Error::usage(
                format!("`{rule}` is not a permission rule"),
                "Write it like Bash(make deploy *), Read(./secrets/**) or Edit(./docs/**).",
            ))
        })
    }

    /// The rules of the owner's and the project's settings that deny here.
    pub(super) fn inherited<'a>(&self, equipment: &'a Equipment) -> impl Iterator<Item = &'a Denial> {
        equipment.denials.iter().filter(|denial| !(denial.asks && self.remove.contains(&denial.rule)))
    }

    pub(super) fn rules(&self, order: &Order, equipment: &Equipment, repository: &Repository) -> RuleSet {
        let anchors = Anchors::new(repository, &order.root);
        let editable = order.add_dirs.iter().chain([&order.root]).filter(|_| order.role.edits());
        RuleSet {
            allow: self.allowed(order, equipment, &anchors),
            deny: self.denied(order, equipment, &anchors),
            additional_directories: editable.cloned().collect(),
        }
    }

    fn allowed(&self, order: &Order, equipment: &Equipment, anchors: &Anchors<'_>) -> Vec<String> {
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
            // One by one, since Claude Code's own skills bring allow rules with them.
            allow.extend(equipment.extensions.skills.iter().map(|name| format!("Skill({})", escape(name))));
            allow.extend(equipment.servers.definitions.keys().map(|name| format!("mcp__{name}")));
            allow.extend(self.allow.iter().map(|rule| anchors.expanded(rule)));
        }
        allow
    }

    fn denied(&self, order: &Order, equipment: &Equipment, anchors: &Anchors<'_>) -> BTreeSet<String> {
        let is_lifted = |rule: &String| self.remove.contains(rule) || (order.may_edit_workflows && rule == WORKFLOWS);
        let built_in = built_in_denials().filter(|rule| order.profile != Profile::Open && !is_lifted(rule));
        let narrowed = |rule: String| {
            let narrowed = equipment.secret_files.narrowed(&rule, anchors, &order.settings.project.copy);
            narrowed.unwrap_or_else(|| vec![anchors.expanded(&rule)])
        };
        let project = anchors.repository.project_folder();
        let added = self.deny.iter().flat_map(|rule| anchors.anchored(rule, &project));
        let inherited = self.inherited(equipment).flat_map(|denial| anchors.anchored(&denial.rule, &denial.folder));
        built_in.flat_map(narrowed).chain(added).chain(inherited).collect()
    }
}

/// The tools that exist at all for a role. Timers and schedules are left out: they would keep the process alive.
pub(super) fn tools(role: Role, subagents: bool, skills: bool, workflows: bool) -> String {
    let own = match role {
        Role::Operator => "",
        Role::RedCell | Role::Explorer => "Read,Glob,Grep,Bash",
        _ if role.edits() => "Read,Glob,Grep,Bash,Edit,Write,NotebookEdit,WebFetch,WebSearch",
        _ => "Read,Glob,Grep",
    };
    let more = [(subagents, ",Agent"), (workflows, ",Workflow"), (skills || workflows, ",Skill")];
    [own].into_iter().chain(more.into_iter().filter_map(|(exists, tool)| exists.then_some(tool))).collect()
}

fn edits_within(folder: &Path) -> String {
    format!("Edit(/{}/**)", pattern(folder))
}

/// Claude Code matches each part of a compound command by itself.
fn rules_for_gate(command: &str) -> Vec<String> {
    let parts = command.split(['&', '|', ';', '\n']).map(str::trim).filter(|part| part.contains(char::is_alphabetic));
    let with_arguments = parts.map(|part| format!("Bash({} *)", escape(part.trim_end_matches(" 2>"))));
    [format!("Bash({})", escape(command))].into_iter().chain(with_arguments).collect()
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [("allow", &self.allow), ("deny", &self.deny), ("no longer deny", &self.remove)];
        let lines = kinds.iter().flat_map(|(verb, rules)| rules.iter().map(move |rule| format!("{verb} {rule}")));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
