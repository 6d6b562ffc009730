//! What the two forges' APIs have in common: statuses, pages, and most of their replies.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use takeover_core::{Commit, Error, PullState, Result, Timestamp, async_trait, text};

use super::{CheckRun, OpenIssue, Pull, Remark, RemarkKind};
use crate::http::retry_after;

const PAGE: usize = 50;
const MOST_PAGES: u32 = 200;

pub struct Reply {
    pub status: u16,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The forge's own words.
    pub fn reason(&self) -> String {
        let json = serde_json::from_str::<Value>(&self.body).unwrap_or_default();
        text::one_line(json["message"].as_str().unwrap_or(&self.body), 300)
    }

    pub fn ok(self) -> Result<Self> {
        let problem = format!("the forge answered {}: {}", self.status, self.reason());
        let remedy = "Check that the repository is still there, and that the token may write to it.";
        if self.is_ok() { Ok(self) } else { Err(Error::fault(problem, remedy)) }
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_str(&self.ok()?.body).map_err(unreadable)
    }

    /// Fails on what no request could get past.
    fn admitted(self) -> Result<Self> {
        let header = |name| self.headers.get(name);
        let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining").is_some_and(|it| it == "0"));
        let until = header("retry-after").and_then(|it| retry_after(it)).map(|wait| Timestamp::now() + wait);
        let until = until.or(reset.and_then(|it| Timestamp::from_unix(it.parse().ok()?)));
        let is_limited = until.is_some() || self.reason().to_lowercase().contains("rate limit");
        let reason = format!("the forge answered {}: {}", self.status, self.reason());
        match self.status {
            401 => Err(Error::fault(reason, "Renew the token, or log in again. Then carry on.")),
            403 if is_limited => Err(Error::CouldNotRun { reason, until }),
            408 | 429 | 500.. => Err(Error::CouldNotRun { reason, until }),
            _ => Ok(self),
        }
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::could_not_run(format!("the forge's reply cannot be read: {error}"))
}

/// One repository's part of an API. Paths begin after its name.
#[async_trait]
pub trait Api: Sync {
    /// The parameter for the size of a page.
    const PAGE_SIZE: &str;

    async fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Reply>;

    async fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Reply> {
        self.send(method, path, body).await?.admitted()
    }

    async fn get(&self, path: &str) -> Result<Reply> {
        self.call("GET", path, None).await
    }

    /// Every page of the array at `pointer`. Forges differ, even between paths, in how they say that there is more.
    async fn list<T: DeserializeOwned>(&self, path: &str, pointer: &str) -> Result<Vec<T>> {
        let (mut all, join) = (Vec::<Value>::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let reply = self.get(&format!("{path}{join}{}={PAGE}&page={page}", Self::PAGE_SIZE)).await?;
            let has_next = reply.headers.get("link").is_some_and(|links| links.contains("rel=\"next\""));
            let total = reply.headers.get("x-total-count").and_then(|it| it.parse().ok());
            let json: Value = reply.read()?;
            let items = json.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
            let (is_full, is_new) = (items.len() == PAGE, !all.starts_with(&items));
            all.extend(items.into_iter().filter(|_| is_new));
            if !is_new || !(has_next || is_full || total.is_some_and(|total: usize| all.len() < total)) {
                return serde_json::from_value(all.into()).map_err(unreadable);
            }
        }
        Err(Error::fault(format!("{path} has over {MOST_PAGES} pages"), "See to this pull request by hand."))
    }

    async fn pull(&self, number: &str) -> Result<PullJson> {
        self.get(&format!("/pulls/{number}")).await?.read()
    }

    async fn statuses(&self, commit: &Commit) -> Result<Vec<CheckRun>> {
        #[derive(Deserialize)]
        struct Status {
            context: String,
            #[serde(alias = "status")]
            state: String,
            description: Option<String>,
        }
        let check = |it: Status| CheckRun {
            name: it.context,
            passed: (it.state != "pending").then(|| !["failure", "error"].contains(&it.state.as_str())),
            summary: it.description.unwrap_or_default(),
            job: None,
        };
        Ok(self.list(&format!("/commits/{commit}/status"), "/statuses").await?.into_iter().map(check).collect())
    }

    /// Comments and reviews. The reviews lack their comments on lines.
    async fn remarks(&self, number: &str) -> Result<Vec<(Remark, u32)>> {
        let comments = self.written(&format!("/issues/{number}/comments")).await?;
        Ok([comments, self.written(&format!("/pulls/{number}/reviews")).await?].concat())
    }

    async fn comments(&self, number: &str) -> Result<Vec<Remark>> {
        Ok(self.written(&format!("/issues/{number}/comments")).await?.into_iter().map(|(it, _)| it).collect())
    }

    async fn pulse(&self) -> Result<HashMap<String, String>> {
        let mark =
            |it: Value| Some((it["html_url"].as_str()?.into(), format!("{}{}", it["updated_at"], it["head"]["sha"])));
        Ok(self.list("/pulls?state=open", "").await?.into_iter().filter_map(mark).collect())
    }

    async fn issue(&self, number: u64) -> Result<Option<OpenIssue>> {
        match self.get(&format!("/issues/{number}")).await? {
            Reply { status: 404 | 410, .. } => Ok(None),
            reply => Ok(open_issue(&reply.read()?)),
        }
    }

    /// Gitea answers a label that does not exist with every issue.
    async fn labelled(&self, label: &str) -> Result<Vec<OpenIssue>> {
        let has_it = |it: &&Value| it["labels"].as_array().into_iter().flatten().any(|it| is_named(it, label));
        let all: Vec<Value> = self.list(&format!("/issues?state=open&labels={}", encoded(label)), "").await?;
        let mut issues: Vec<_> = all.iter().filter(has_it).filter_map(open_issue).collect();
        issues.sort_by_key(|it| it.number);
        Ok(issues)
    }

    async fn written(&self, path: &str) -> Result<Vec<(Remark, u32)>> {
        #[derive(Deserialize)]
        struct Written {
            id: u64,
            user: Option<User>,
            body: Option<String>,
            state: Option<String>,
            #[serde(default)]
            dismissed: bool,
            #[serde(default)]
            comments_count: u32,
        }
        let remark = |it: Written| {
            let kind = match it.state.as_deref() {
                None => RemarkKind::Comment,
                Some(state) if it.dismissed || state == "DISMISSED" => RemarkKind::Dismissed,
                Some("APPROVED") => RemarkKind::Approval,
                Some("CHANGES_REQUESTED" | "REQUEST_CHANGES") => RemarkKind::Objection,
                Some("COMMENTED" | "COMMENT") => RemarkKind::Review,
                Some(_) => return None,
            };
            let (author, text) = (it.user?.login, it.body.unwrap_or_default());
            Some((Remark { id: it.id, author, kind, text, on_lines: Vec::new() }, it.comments_count))
        };
        Ok(self.list(path, "").await?.into_iter().filter_map(remark).collect())
    }

    /// `None` if the token may not ask.
    async fn may_write(&self, login: &str) -> Result<Option<bool>> {
        let reply = self.get(&format!("/collaborators/{}/permission", encoded(login))).await?;
        Ok(match reply.status {
            403 => None,
            404 => Some(false),
            _ => Some(
                ["write", "admin", "owner"]
                    .contains(&reply.read::<Value>()?["permission"].as_str().unwrap_or_default()),
            ),
        })
    }

    async fn comment(&self, number: &str, id: Option<u64>, text: &str) -> Result<()> {
        let (method, path) =
            id.map_or(("POST", format!("/issues/{number}/comments")), |id| ("PATCH", format!("/issues/comments/{id}")));
        self.call(method, &path, Some(json!({ "body": text }))).await?.ok().map(drop)
    }
}

fn open_issue(it: &Value) -> Option<OpenIssue> {
    (it["state"] == "open" && it["pull_request"].is_null()).then_some(())?;
    let (number, url, title) = (it["number"].as_u64()?, it["html_url"].as_str()?.into(), it["title"].as_str()?.into());
    let [author, text] = [&it["user"]["login"], &it["body"]].map(|it| it.as_str().unwrap_or_default().into());
    Some(OpenIssue { number, url, author, title, text, updated: time(&it["updated_at"])? })
}

pub fn time(value: &Value) -> Option<Timestamp> {
    Timestamp::deserialize(value).ok()
}

pub fn is_named(label: &Value, name: &str) -> bool {
    label["name"].as_str().is_some_and(|it| it.to_lowercase() == name.to_lowercase())
}

/// As one part of a path.
pub fn encoded(part: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(part, RESERVED).to_string()
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct PullJson {
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    state: String,
    merged: bool,
    merge_commit_sha: Option<String>,
    #[serde(default)]
    draft: bool,
    user: User,
    base: Branch,
    #[serde(default)]
    head: Value,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
}

impl PullJson {
    pub fn state(&self) -> PullState {
        match self.state.as_str() {
            _ if self.merged => PullState::Merged,
            "open" => PullState::Open,
            _ => PullState::Closed,
        }
    }
}

impl From<PullJson> for Pull {
    fn from(pull: PullJson) -> Self {
        // Until the merge, GitHub names a trial one.
        let (state, merged_as) = (pull.state(), pull.merge_commit_sha.filter(|_| pull.merged));
        let head = pull.head["sha"].as_str().map(String::from);
        Self { state, author: pull.user.login, is_draft: pull.draft, base: pull.base.name, head, merged_as }
    }
}

/// A review's comment on a line.
#[derive(Deserialize)]
pub struct OnLine {
    pub pull_request_review_id: Option<u64>,
    pub user: Option<User>,
    path: String,
    #[serde(default)]
    diff_hunk: String,
    body: String,
}

impl OnLine {
    /// The hunk ends with the line that is meant.
    pub fn placed(&self) -> String {
        format!("In {}, at `{}`:\n\n{}", self.path, self.diff_hunk.lines().last().unwrap_or_default(), self.body)
    }

    pub fn is_of(&self, review: &Remark) -> bool {
        review.kind != RemarkKind::Comment
            && self.pull_request_review_id == Some(review.id)
            && self.user.as_ref().is_some_and(|user| user.login == review.author)
    }
}
