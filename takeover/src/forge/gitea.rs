//! Gitea and Forgejo, through their API.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use takeover_core::{Commit, Error, Host, PullState, Result, Target, Timestamp, async_trait};
use tokio::sync::oneshot;

use super::address::Address;
use super::rest::{Api, OnLine, PullJson, Reply, User, encoded, is_named, time};
use super::{CheckRun, Forge, OpenIssue, Pull, Remark, Tracker};
use crate::http;

const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_REPLY: u64 = 32 << 20;
/// A title that begins like this makes a draft.
const DRAFT: &str = "WIP: ";

/// Gitea or Forgejo, at the remote's address, with the token in `GITEA_TOKEN`.
pub struct Gitea {
    api: Client,
    /// The branch, after its owner's name if it is in a fork.
    head: String,
    base: String,
}

impl Gitea {
    /// For this target.
    pub fn new(host: &Host, Target { from, branch, to, base, .. }: &Target) -> Result<Self> {
        let Address { site, owner, name } = Address::of(&to.url).ok_or_else(|| {
            Error::usage(format!("the remote {} is not on a forge", to.name), "Give it an HTTPS or SSH address.")
        })?;
        let token =
            host.var("GITEA_TOKEN").map(|token| token.to_string_lossy().trim().to_owned()).ok_or_else(|| {
                Error::usage("GITEA_TOKEN is not set", "Set it to a token that may write to repositories and issues.")
            })?;
        let forker = Address::of(&from.url).map(|it| it.owner).filter(|it| *it != owner);
        Ok(Self {
            api: Client { root: format!("{site}/api/v1/repos/{owner}/{name}"), token, agent: http::agent(PATIENCE) },
            head: forker.map_or(branch.clone(), |forker| format!("{forker}:{branch}")),
            base: base.clone(),
        })
    }

    async fn edit(&self, pull: &str, change: Value) -> Result<()> {
        self.api.call("PATCH", &format!("/pulls/{}", number(pull)?), Some(change)).await?.ok().map(drop)
    }
}

fn number(pull: &str) -> Result<&str> {
    Address::of_pull(pull).map(|(_, number)| number)
}

struct Client {
    root: String,
    token: String,
    agent: ureq::Agent,
}

#[async_trait]
impl Api for Client {
    const PAGE_SIZE: &'static str = "limit";

    async fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Reply> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.root));
        let request =
            request.header("authorization", format!("token {}", self.token)).header("content-type", "application/json");
        let request = request.body(body.map(|body| body.to_string()).unwrap_or_default()).map_err(|error| {
            Error::usage(format!("no request can be made: {error}"), "Check GITEA_TOKEN and the remote.")
        })?;
        let (agent, (sender, receiver)) = (self.agent.clone(), oneshot::channel());
        let exchange = move || -> Result<Reply, ureq::Error> {
            let mut response = agent.run(request)?;
            let headers = response
                .headers()
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()));
            let (status, headers): (_, HashMap<_, _>) = (response.status().as_u16(), headers.collect());
            Ok(Reply {
                status,
                headers,
                body: response.body_mut().with_config().limit(LONGEST_REPLY).lossy_utf8(true).read_to_string()?,
            })
        };
        // On a thread of the runtime's, a server that hangs would hold up a stop.
        std::thread::spawn(move || sender.send(exchange()).ok());
        let unreached =
            |error: &dyn std::fmt::Display| Error::could_not_run(format!("the forge is out of reach: {error}"));
        receiver.await.map_err(|error| unreached(&error))?.map_err(|error| unreached(&error))
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn find(&self) -> Result<Option<(String, PullState)>> {
        let reply = self.api.get(&format!("/pulls/{}/{}", encoded(&self.base), encoded(&self.head))).await?;
        if reply.status == 404 {
            // A repository that is hidden from the token gives the same answer.
            return self.api.get("").await?.ok().map(|_| None);
        }
        let found: Value = reply.read()?;
        let is_ours = |it: &Value| ["label", "repo_id"].iter().all(|key| it["head"][key] == found["head"][key]);
        let open = if found["state"] == "open" { Vec::new() } else { self.api.list("/pulls?state=open", "").await? };
        let pull = PullJson::deserialize(open.iter().find(|it| is_ours(it)).unwrap_or(&found))
            .map_err(Error::could_not_run)?;
        Ok(Some((pull.html_url.clone(), pull.state())))
    }

    async fn open(&self, title: &str, text: &str, is_draft: bool) -> Result<String> {
        let title = format!("{}{title}", if is_draft { DRAFT } else { "" });
        let body = json!({ "head": self.head, "base": self.base, "title": title, "body": text });
        Ok(self.api.call("POST", "/pulls", Some(body)).await?.read::<PullJson>()?.html_url)
    }

    async fn text(&self, pull: &str) -> Result<String> {
        Ok(self.api.pull(number(pull)?).await?.body.unwrap_or_default())
    }

    async fn set_text(&self, pull: &str, text: &str) -> Result<()> {
        self.edit(pull, json!({ "body": text })).await
    }

    async fn set_draft(&self, pull: &str, is_draft: bool) -> Result<()> {
        let title = self.api.pull(number(pull)?).await?.title;
        self.edit(
            pull,
            json!({ "title": format!("{}{}", if is_draft { DRAFT } else { "" }, title.trim_start_matches(DRAFT)) }),
        )
        .await
    }

    async fn pull(&self, pull: &str) -> Result<Pull> {
        Ok(self.api.pull(number(pull)?).await?.into())
    }

    async fn checks(&self, _: &str, commit: &Commit) -> Result<Vec<CheckRun>> {
        self.api.statuses(commit).await
    }

    /// A status does not name its job, so that is looked for among the latest failures.
    async fn log(&self, _: &str, commit: &Commit, check: &CheckRun) -> Result<Option<String>> {
        let jobs = self.api.get("/actions/jobs?status=failure&limit=50").await?.read::<Value>().unwrap_or_default();
        let is_it = |job: &&Value| {
            job["head_sha"] == commit.as_str()
                && job["name"].as_str().is_some_and(|name| check.name.contains(&format!("/ {name} (")))
        };
        let Some(job) = jobs["jobs"].as_array().into_iter().flatten().find(is_it) else { return Ok(None) };
        let reply = self.api.get(&format!("/actions/jobs/{}/logs", job["id"].as_u64().unwrap_or_default())).await?;
        Ok(reply.is_ok().then_some(reply.body))
    }

    async fn remarks(&self, pull: &str) -> Result<Vec<Remark>> {
        let (number, mut all) = (number(pull)?, Vec::new());
        for (mut remark, count) in self.api.remarks(number).await? {
            if count > 0 {
                let lines: Vec<OnLine> =
                    self.api.get(&format!("/pulls/{number}/reviews/{}/comments", remark.id)).await?.read()?;
                remark.on_lines = lines.iter().filter(|line| line.is_of(&remark)).map(OnLine::placed).collect();
            }
            all.push(remark);
        }
        Ok(all)
    }

    async fn may_write(&self, _: &str, login: &str) -> Result<bool> {
        match self.api.may_write(login).await? {
            Some(answer) => Ok(answer),
            // Only an administrator may ask about another user, but anyone may list those who write.
            None => Ok(self.api.get("/assignees").await?.read::<Vec<User>>()?.iter().any(|user| user.login == login)),
        }
    }

    async fn comment(&self, pull: &str, id: Option<u64>, text: &str) -> Result<()> {
        self.api.comment(number(pull)?, id, text).await
    }

    async fn pulse(&self, _: &str) -> Result<HashMap<String, String>> {
        self.api.pulse().await
    }

    async fn merge(&self, pull: &str, head: &Commit) -> Result<Option<String>> {
        let style =
            self.api.get("").await?.read::<Value>()?["default_merge_style"].as_str().unwrap_or("merge").to_owned();
        let body = json!({ "Do": style, "head_commit_id": head });
        let reply = self.api.call("POST", &format!("/pulls/{}/merge", number(pull)?), Some(body)).await?;
        Ok((!reply.is_ok()).then(|| reply.reason()))
    }
}

#[async_trait]
impl Tracker for Gitea {
    async fn issue(&self, number: u64) -> Result<Option<OpenIssue>> {
        self.api.issue(number).await
    }

    async fn labelled(&self, label: &str) -> Result<Vec<OpenIssue>> {
        self.api.labelled(label).await
    }

    async fn labelling(&self, issue: &OpenIssue, label: &str) -> Result<Option<(String, Timestamp)>> {
        let events: Vec<Value> = self.api.list(&format!("/issues/{}/timeline", issue.number), "").await?;
        // The body is empty where the label was taken off.
        let last =
            events.iter().rfind(|it| it["type"] == "label" && it["body"] == "1" && is_named(&it["label"], label));
        Ok(last.and_then(|it| Some((it["user"]["login"].as_str()?.into(), time(&it["created_at"])?))))
    }

    /// Its API does not tell an edit from any other change.
    async fn unedited_since(&self, issue: &OpenIssue) -> Result<Timestamp> {
        Ok(issue.updated)
    }

    async fn comments(&self, issue: &str) -> Result<Vec<Remark>> {
        self.api.comments(number(issue)?).await
    }
}
