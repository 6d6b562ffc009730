//! What a project's GitHub workflows run on a push or a pull request.

use serde_json::Value;

use super::tree::{Tree, keys, strings};

const ON_CHANGES: [&str; 4] = ["push", "pull_request", "merge_group", "workflow_call"];

#[derive(Default)]
pub(super) struct Workflows {
    pub(super) jobs: Vec<Job>,
}

/// The steps of one job that must pass, and that run in the project's folder.
#[derive(Default)]
pub(super) struct Job {
    /// Each command of each script.
    pub(super) commands: Vec<String>,
    /// The actions that it uses, without their versions.
    pub(super) actions: Vec<String>,
}

impl Workflows {
    pub(super) fn of(tree: &Tree) -> Self {
        let workflows = tree.workflows().into_iter().map(|name| tree.data(&name));
        let mut jobs = Vec::new();
        for workflow in
            workflows.filter(|it| keys(&it["on"]).chain(strings(&it["on"])).any(|on| ON_CHANGES.contains(&on)))
        {
            let required = keys(&workflow["jobs"]).map(|name| &workflow["jobs"][name]).filter(|job| must_pass(job));
            jobs.extend(required.map(|job| Job::of(job, &workflow, &tree.prefix)));
        }
        Self { jobs }
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = &String> {
        self.jobs.iter().flat_map(|job| &job.commands)
    }

    /// What each job runs before the first of its commands that meets `is_it`, if one does.
    pub(super) fn before(&self, is_it: impl Fn(&str) -> bool) -> impl Iterator<Item = &String> {
        self.jobs.iter().flat_map(move |job| &job.commands[..job.commands.iter().position(|it| is_it(it)).unwrap_or(0)])
    }
}

impl Job {
    fn of(job: &Value, workflow: &Value, project: &str) -> Self {
        let mut this = Self::default();
        for step in job["steps"].as_array().into_iter().flatten().filter(|step| must_pass(step)) {
            let scopes = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
            let folder = scopes.into_iter().find_map(|scope| scope["working-directory"].as_str()).unwrap_or_default();
            if folder.trim_start_matches('.').trim_matches('/') == project.trim_matches('/') {
                this.commands.extend(step["run"].as_str().into_iter().flat_map(commands_in));
                this.actions
                    .extend(step["uses"].as_str().and_then(|action| action.split('@').next()).map(String::from));
            }
        }
        this
    }
}

fn must_pass(job_or_step: &Value) -> bool {
    job_or_step["continue-on-error"] != true
}

/// The commands of a script, up to where it moves to another folder.
pub(super) fn commands_in(script: &str) -> Vec<String> {
    let joined = script.replace("\\\n", " ");
    let commands = joined.lines().flat_map(|line| line.split("&&")).map(|it| it.split_whitespace().collect::<Vec<_>>());
    let commands = commands.take_while(|words| !matches!(words.first(), Some(&("cd" | "pushd"))));
    let is_whole = |command: &String| shlex::split(command).is_some_and(|words| !words.is_empty());
    commands.map(|words| words.join(" ")).filter(is_whole).collect()
}
