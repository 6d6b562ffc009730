//! The stand-in's pull request. Its REST requests and replies are held to GitHub's own description of them.

use std::io::Cursor;
use std::path::PathBuf;
use std::process::Command;
use std::sync::MutexGuard;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::{GitHub, Stage};
use crate::openapi::Operation;
use crate::{Hosting, Verdict, World};

const URL: &str = "http://github.localhost/owner/project/pull/1";
const SITE: &str = "http://github.localhost/owner/project";
const FILED: &str = "2026-01-01T00:00:00Z";
/// Fewer than are asked for, as a server is free to give.
const PAGE: usize = 20;

#[derive(Default)]
pub(super) struct Hosted {
    remote: PathBuf,
    /// As GraphQL has them.
    pulls: Vec<Value>,
    /// Each with its events. The first is number 2.
    issues: Vec<(Value, Vec<Value>)>,
    comments: Vec<Value>,
    reviews: Vec<Value>,
    on_lines: Vec<Value>,
    /// Each with its log.
    runs: Vec<(Value, String)>,
    fault: Option<(u16, Option<u32>)>,
    is_revoked: bool,
}

type Reply = Response<Cursor<Vec<u8>>>;

impl World {
    /// Points `gh` at a stand-in, which keeps a pull request for a bare `origin` beside the checkout.
    pub fn host_on_github(&mut self) -> GitHub {
        let github = self.install_github();
        self.sh("git init -q --bare -b main ../remote.git && git remote add origin ../remote.git && git push -qu origin main && \
                 git remote add github http://github.localhost/owner/project.git");
        github.stage.lock().unwrap().hosted =
            Some(Hosted { remote: self.root.join("remote.git"), ..Hosted::default() });
        github
    }
}

fn reply(status: u16, body: &Value, header: Option<(&str, String)>) -> Reply {
    let headers = header.into_iter().chain([("content-type", "application/json".into())]);
    let response = Response::from_string(body.to_string()).with_status_code(status);
    headers.fold(response, |response, (name, value)| response.with_header(Header::from_bytes(name, value).unwrap()))
}

impl Hosted {
    pub(super) fn answer(&mut self, method: &str, request: &str) -> Reply {
        let (url, body) = request.split_once(' ').unwrap();
        let (body, (path, query)) = (body.parse().unwrap_or(Value::Null), url.split_once('?').unwrap_or((url, "")));
        if let Some((status, wait)) = self.fault.take().or(self.is_revoked.then_some((401, None))) {
            return reply(status, &json!({ "message": "No." }), wait.map(|wait| ("retry-after", wait.to_string())));
        } else if path == "/graphql" {
            return reply(
                200,
                &json!({ "data": self.graphql(body["query"].as_str().unwrap(), &body["variables"]["input"]) }),
                None,
            );
        } else if let Some(job) = path.strip_prefix("/storage/") {
            return Response::from_string(&self.runs[job.parse::<usize>().unwrap()].1);
        }
        let (names, values): (Vec<_>, Vec<_>) = query.split('&').filter_map(|pair| pair.split_once('=')).unzip();
        let page = names.iter().position(|name| *name == "page").map_or(1, |at| values[at].parse().unwrap());
        let (operation, mut header) = (Operation::of(method, path, &names), None);
        if method != "GET" {
            operation.check_request(&body);
        }
        let mut paged = |all: &[Value]| {
            header = (all.len() > page * PAGE).then(|| ("link", format!("<{path}?page={}>; rel=\"next\"", page + 1)));
            Value::from_iter(all.iter().skip((page - 1) * PAGE).take(PAGE).cloned())
        };
        let (status, answer) = match (method, &path.split('/').skip(4).collect::<Vec<_>>()[..]) {
            ("GET", ["pulls", "1"]) => (200, self.pull()),
            ("GET", ["pulls", "1", "reviews"]) => (200, paged(&self.reviews)),
            ("GET", ["pulls", "1", "comments"]) => (200, paged(&self.on_lines)),
            ("GET", ["pulls"]) => (200, paged(&[json!({ "html_url": URL })])),
            ("GET", ["issues"]) => {
                (200, paged(&self.issues.iter().map(|(issue, _)| issue.clone()).collect::<Vec<_>>()))
            }
            ("GET", ["issues", number]) => {
                self.issue(number).map_or((404, json!({})), |(issue, _)| (200, issue.clone()))
            }
            ("GET", ["issues", number, "events"]) => (200, paged(&self.issue(number).unwrap().1)),
            ("GET", ["issues", _, "comments"]) => (200, paged(&self.comments)),
            ("GET", ["commits", _, "status"]) => (200, json!({ "statuses": [] })),
            ("GET", ["commits", commit, "check-runs"]) => {
                let runs = self.runs.iter().map(|(run, _)| run.clone()).filter(|run| run["head_sha"] == *commit);
                (200, json!({ "check_runs": paged(&runs.collect::<Vec<_>>()) }))
            }
            ("GET", ["actions", "jobs", job, "logs"]) => {
                header = Some(("location", format!("http://api.github.localhost/storage/{job}")));
                (302, Value::Null)
            }
            ("GET", ["collaborators", who, "permission"]) => {
                (200, json!({ "permission": if *who == "stranger" { "read" } else { "write" } }))
            }
            ("POST", ["issues", _, "comments"]) => (201, self.add_comment("owner", body["body"].as_str().unwrap())),
            ("PATCH", ["issues", "comments", id]) => {
                let comment = &mut self.comments[id.parse::<usize>().unwrap()];
                comment["body"] = body["body"].clone();
                (200, comment.clone())
            }
            ("PUT", ["pulls", "1", "merge"]) => self.merge(&body),
            _ => panic!("the stand-in has no {method} {path}"),
        };
        reply(status, &operation.reply(status, &answer), header)
    }

    fn graphql(&mut self, query: &str, input: &Value) -> Value {
        if query.contains("createPullRequest") {
            self.pulls.push(json!({
                "id": "P", "number": 1, "url": URL, "state": "OPEN", "isCrossRepository": false, "isDraft": input["draft"],
                "title": input["title"], "body": input["body"], "headRefName": input["headRefName"], "baseRefName": input["baseRefName"],
            }));
            return json!({ "createPullRequest": { "pullRequest": { "id": "P", "url": URL } } });
        }
        match query {
            _ if query.contains("updatePullRequest") => self.pulls[0]["body"] = input["body"].clone(),
            _ if query.contains("ReadyForReview") || query.contains("ToDraft") => {
                self.pulls[0]["isDraft"] = query.contains("ToDraft").into()
            }
            _ if query.contains("pullRequests(") => {
                return json!({ "repository": { "pullRequests": { "nodes": self.pulls } } });
            }
            _ if query.contains("PullRequestByNumber") => {
                return json!({ "repository": { "pullRequest": self.pulls[0] } });
            }
            _ if query.contains("lastEditedAt") => {
                return json!({ "repository": { "issue": { "createdAt": FILED, "lastEditedAt": null, "timelineItems": { "nodes": [] } } } });
            }
            _ if query.contains("RepositoryInfo") => {
                let (owner, main) = (json!({ "login": "owner" }), json!({ "name": "main" }));
                return json!({ "repository": { "id": "R", "name": "project", "url": SITE, "owner": owner, "defaultBranchRef": main } });
            }
            _ => {}
        }
        json!({})
    }

    fn issue(&self, number: &str) -> Option<&(Value, Vec<Value>)> {
        self.issues.iter().find(|(issue, _)| issue["number"].as_u64() == number.parse().ok())
    }

    fn pull(&self) -> Value {
        let pull = &self.pulls[0];
        json!({
            "html_url": URL, "title": pull["title"], "body": pull["body"], "draft": pull["isDraft"], "user": { "login": "owner" },
            "state": if pull["state"] == "OPEN" { "open" } else { "closed" }, "merged": pull["state"] == "MERGED", "mergeable_state": "clean",
            "base": { "ref": pull["baseRefName"] }, "merge_commit_sha": pull["mergedAs"],
        })
    }

    fn add_comment(&mut self, who: &str, text: &str) -> Value {
        let comment = json!({ "id": self.comments.len(), "user": { "login": who }, "body": text });
        self.comments.push(comment.clone());
        comment
    }

    /// The repository allows only squashing.
    fn merge(&mut self, request: &Value) -> (u16, Value) {
        let head = self.git(&format!("git rev-parse {}", self.pulls[0]["headRefName"]));
        match () {
            () if request["merge_method"] != "squash" => (405, json!({ "message": "Merge commits are not allowed." })),
            () if request["sha"] != head => (409, json!({ "message": "Head branch was modified." })),
            () => {
                self.git(&format!("git branch -f main $(git commit-tree -m Squashed -p main $(git merge-tree --write-tree main {head}))"));
                self.pulls[0]["state"] = "MERGED".into();
                self.pulls[0]["mergedAs"] = self.git("git rev-parse main").into();
                (200, json!({ "merged": true }))
            }
        }
    }

    fn git(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.remote.with_file_name("home"));
        crate::Running::start(command.current_dir(&self.remote).args(["-c", script]))
            .finish()
            .expect(0)
            .stdout
            .trim()
            .into()
    }
}

impl GitHub {
    /// The pull request, as GraphQL has it.
    pub fn pull(&self) -> Value {
        self.with(|it| it.pulls[0].clone())
    }

    fn with<T>(&self, act: impl FnOnce(&mut Hosted) -> T) -> T {
        let mut stage: MutexGuard<Stage> = self.stage.lock().unwrap();
        act(stage.hosted.as_mut().unwrap())
    }
}

impl Hosting for GitHub {
    fn pulls(&self) -> Vec<&'static str> {
        let state = |pull: &Value| match pull["state"].as_str() {
            Some("MERGED") => "merged",
            Some("CLOSED") => "closed",
            _ if pull["isDraft"] == true => "draft",
            _ => "open",
        };
        self.with(|it| it.pulls.iter().map(state).collect())
    }

    fn comments(&self) -> Vec<String> {
        self.with(|it| it.comments.iter().map(|it| it["body"].as_str().unwrap().into()).collect())
    }

    fn comment(&self, who: &str, text: &str) {
        self.with(|it| it.add_comment(who, text));
    }

    fn review(&self, who: &str, verdict: Verdict, text: &str, on_line: Option<&str>) {
        let (state, user) = (
            if matches!(verdict, Verdict::Approve) { "APPROVED" } else { "CHANGES_REQUESTED" },
            json!({ "login": who }),
        );
        self.with(|it| {
            let id = it.reviews.len();
            let line = |body| json!({ "pull_request_review_id": id, "user": user, "path": "calc.py", "diff_hunk": "+    return n * n", "body": body });
            it.on_lines.extend(on_line.map(line));
            it.reviews.push(json!({ "id": id, "user": user, "state": state, "body": text }));
        });
    }

    fn file(&self, author: &str, text: &str, labeller: Option<&str>) -> u64 {
        self.with(|it| {
        let (number, label) = (it.issues.len() as u64 + 2, json!({ "name": "agent" }));
        let issue = json!({
            "number": number, "html_url": format!("{SITE}/issues/{number}"), "state": "open", "title": "Please", "body": text,
            "user": { "login": author }, "updated_at": FILED, "labels": Vec::from_iter(labeller.map(|_| &label)),
        });
        let event = |who| json!({ "event": "labeled", "actor": { "login": who }, "label": label, "created_at": FILED });
        it.issues.push((issue, labeller.map(event).into_iter().collect()));
        number
    })
    }

    fn check(&self, commit: &str, name: &str, passed: bool, text: &str) {
        let (conclusion, noise) =
            (if passed { "success" } else { "failure" }, "2027-01-01T00:00:00.0Z Downloading\n".repeat(900));
        self.with(|it| {
            let app = json!({ "slug": "github-actions" });
            let run = json!({ "id": it.runs.len(), "name": name, "head_sha": commit, "status": "completed", "conclusion": conclusion, "app": app });
            it.runs.push((run, format!("{noise}2027-01-01T00:00:01.0Z ##[error]{text}\n{noise}")));
        });
    }

    fn fail_once(&self, status: u16, retry_after: Option<u32>) {
        self.with(|it| it.fault = Some((status, retry_after)));
    }

    fn revoke(&self) {
        self.with(|it| it.is_revoked = true);
    }

    fn delete(&self, branch: &str) {
        self.with(|it| {
            it.git(&format!("git branch -D {branch}"));
            it.pulls[0]["state"] = "CLOSED".into();
        });
    }
}
