//! GitHub and GitHub Enterprise, through the owner's `gh`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use takeover_core::{Commit, Error, PullState, Repository, Result, Target, Timestamp, async_trait};
use tempfile::NamedTempFile;

use super::address::Address;
use super::rest::{Api, OnLine, Reply, is_named, time};
use super::{CheckRun, Forge, OpenIssue, Pull, Remark, Tracker};

/// GitHub, with whatever login `gh` has.
pub struct GitHub {
    repository: Repository,
    target: Target,
    home: tokio::sync::OnceCell<Address>,
}

impl GitHub {
    /// For this target.
    pub fn new(repository: &Repository, target: &Target) -> Self {
        Self { repository: repository.clone(), target: target.clone(), home: Default::default() }
    }

    /// Where it would choose the remote itself, gh is left to, since it knows SSH's aliases.
    fn named(&self) -> Option<String> {
        let is_usual = ["origin", "upstream"].contains(&self.target.to.name.as_str());
        Address::of(&self.target.to.url)
            .filter(|_| !is_usual)
            .map(|it| format!("{}/{}/{}", it.host(), it.owner, it.name))
    }

    async fn pr(&self, arguments: &[&str]) -> Result<String> {
        let flag = self.named().map(|name| format!("--repo={name}"));
        let arguments: Vec<_> = ["pr"].into_iter().chain(arguments.iter().copied()).chain(flag.as_deref()).collect();
        self.gh(&arguments).await
    }

    /// GitHub is only a guess for a remote that is elsewhere.
    async fn gh(&self, arguments: &[&str]) -> Result<String> {
        let is_elsewhere = Address::of(&self.target.to.url).is_some_and(|it| it.host() != "github.com");
        let mut said = self.repository.host().gh(arguments, self.repository.root()).await;
        if let Err(Error::Usage { remedy, .. } | Error::Fault { remedy, .. }) = &mut said
            && is_elsewhere
        {
            remedy.push_str(" If your forge is Gitea or Forgejo, put forge = \"gitea\" in takeover.toml.");
        }
        said
    }

    /// Who owns the fork that the branch is in, if it is in one.
    fn forker(&self) -> Option<String> {
        let [from, to] = [&self.target.from, &self.target.to].map(|remote| Address::of(&remote.url).map(|it| it.owner));
        from.filter(|from| Some(from) != to.as_ref())
    }

    /// The repository that has the issues, as gh understands the remote.
    async fn home(&self) -> Result<Gh<'_>> {
        let find = async {
            let arguments =
                ["repo", "view", "--json", "url", "--jq", ".url"].map(String::from).into_iter().chain(self.named());
            let arguments: Vec<_> = arguments.collect();
            let url = self.gh(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await?;
            Address::of(&url).ok_or_else(|| Error::usage("gh knows of no repository here", "Check the remotes."))
        };
        Ok(Gh(&self.repository, self.home.get_or_try_init(|| find).await?.clone()))
    }

    fn api<'a>(&'a self, pull: &'a str) -> Result<(Gh<'a>, &'a str)> {
        Address::of_pull(pull).map(|(address, number)| (Gh(&self.repository, address), number))
    }
}

/// A file that holds `text`, and the flag that names it. A command line is too short, and others can read it.
fn in_file(flag: &str, text: &str) -> Result<(NamedTempFile, String)> {
    let file = NamedTempFile::new().map_err(|error| Error::file(&std::env::temp_dir(), &error))?;
    std::fs::write(&file, text).map_err(|error| Error::file(file.path(), &error))?;
    let flag = format!("--{flag}={}", file.path().display());
    Ok((file, flag))
}

struct Gh<'a>(&'a Repository, Address);

#[async_trait]
impl Api for Gh<'_> {
    const PAGE_SIZE: &'static str = "per_page";

    async fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Reply> {
        let Self(repository, address) = self;
        let input = body.map(|body| in_file("input", &body.to_string())).transpose()?;
        let path = format!("repos/{}/{}{path}", address.owner, address.name);
        let arguments = ["api", &path, "--include", "--method", method, "--hostname", address.host()];
        let arguments: Vec<_> = arguments.into_iter().chain(input.iter().map(|(_, flag)| flag.as_str())).collect();
        let (output, failure) = repository.host().gh_attempt(&arguments, repository.root()).await?;
        let (head, body) = output.split_once("\r\n\r\n").unwrap_or((&output, ""));
        let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
        let status = status.ok_or_else(|| failure.unwrap_or_else(|| Error::could_not_run("gh gave no reply")))?;
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Ok(Reply {
            status,
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
            body: body.into(),
        })
    }
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: Value,
    app: Option<Value>,
}

impl From<Run> for CheckRun {
    fn from(run: Run) -> Self {
        let said = ["title", "summary", "text"].iter().filter_map(|part| run.output[part].as_str());
        Self {
            passed: match run.conclusion.as_deref() {
                Some("success" | "neutral" | "skipped") => Some(true),
                Some("failure" | "timed_out") => Some(false),
                _ => None,
            },
            summary: said.collect::<Vec<_>>().join("\n"),
            job: run.app.filter(|app| app["slug"] == "github-actions").map(|_| run.id),
            name: run.name,
        }
    }
}

#[async_trait]
impl Forge for GitHub {
    /// It shows the tags of the others as text.
    fn hidden_elements(&self) -> &'static str {
        "math noscript svg template"
    }

    async fn find(&self) -> Result<Option<(String, PullState)>> {
        // Anyone's fork may have a branch of the same name.
        let is_ours = self.forker().map_or(".isCrossRepository | not".into(), |owner| {
            format!(".headRepositoryOwner.login // \"\" | ascii_downcase == {}", json!(owner.to_lowercase()))
        });
        let filter = format!(
            "map(select({is_ours})) | (map(select(.state == \"OPEN\")) + .)[0] // empty | .url, (.state | select(. != \"OPEN\"))"
        );
        let fields = "url,state,isCrossRepository,headRepositoryOwner";
        let found = self
            .pr(&["list", "--head", &self.target.branch, "--state", "all", "--json", fields, "--jq", &filter])
            .await?;
        let state = match found.lines().nth(1) {
            None => PullState::Open,
            Some("MERGED") => PullState::Merged,
            Some(_) => PullState::Closed,
        };
        Ok(found.lines().next().map(|url| (url.into(), state)))
    }

    async fn open(&self, title: &str, text: &str, is_draft: bool) -> Result<String> {
        let ((_file, body), Target { branch, base, .. }) = (in_file("body-file", text)?, &self.target);
        let head = self.forker().map_or(branch.clone(), |owner| format!("{owner}:{branch}"));
        let arguments = ["create", "--head", &head, &format!("--base={base}"), &format!("--title={title}"), &body];
        self.pr(&arguments.into_iter().chain(is_draft.then_some("--draft")).collect::<Vec<_>>()).await
    }

    async fn text(&self, pull: &str) -> Result<String> {
        self.pr(&["view", pull, "--json", "body", "--jq", ".body"]).await
    }

    async fn set_text(&self, pull: &str, text: &str) -> Result<()> {
        let (_file, body) = in_file("body-file", text)?;
        self.pr(&["edit", pull, &body]).await.map(drop)
    }

    async fn set_draft(&self, pull: &str, is_draft: bool) -> Result<()> {
        self.pr(&["ready", pull, &format!("--undo={is_draft}")]).await.map(drop)
    }

    async fn pull(&self, pull: &str) -> Result<Pull> {
        let (api, number) = self.api(pull)?;
        Ok(api.pull(number).await?.into())
    }

    async fn checks(&self, pull: &str, commit: &Commit) -> Result<Vec<CheckRun>> {
        let (api, _) = self.api(pull)?;
        let runs = api.list::<Run>(&format!("/commits/{commit}/check-runs"), "/check_runs").await?;
        Ok(runs.into_iter().map(CheckRun::from).chain(api.statuses(commit).await?).collect())
    }

    async fn log(&self, pull: &str, _: &Commit, check: &CheckRun) -> Result<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        let reply = self.api(pull)?.0.get(&format!("/actions/jobs/{job}/logs")).await?;
        Ok(reply.is_ok().then_some(reply.body))
    }

    async fn remarks(&self, pull: &str) -> Result<Vec<Remark>> {
        let (api, number) = self.api(pull)?;
        // In this order, no review is seen without its comments.
        let (remarks, lines) =
            (api.remarks(number).await?, api.list::<OnLine>(&format!("/pulls/{number}/comments"), "").await?);
        let whole = |(it, _): (Remark, u32)| Remark {
            on_lines: lines.iter().filter(|line| line.is_of(&it)).map(OnLine::placed).collect(),
            ..it
        };
        Ok(remarks.into_iter().map(whole).collect())
    }

    async fn may_write(&self, pull: &str, login: &str) -> Result<bool> {
        let (api, _) = self.api(pull)?;
        Ok(api.may_write(login).await?.unwrap_or(login.eq_ignore_ascii_case(&api.1.owner)))
    }

    async fn comment(&self, pull: &str, id: Option<u64>, text: &str) -> Result<()> {
        let (api, number) = self.api(pull)?;
        api.comment(number, id, text).await
    }

    async fn pulse(&self, pull: &str) -> Result<HashMap<String, String>> {
        self.api(pull)?.0.pulse().await
    }

    async fn merge(&self, pull: &str, head: &Commit) -> Result<Option<String>> {
        let (api, number) = self.api(pull)?;
        let (path, mut refusal) = (format!("/pulls/{number}"), None);
        // An administrator's token could merge past the branch's protection.
        match api.get(&path).await?.read::<Value>()?["mergeable_state"].as_str().unwrap_or_default() {
            "clean" | "has_hooks" | "unstable" => {}
            "behind" => return Ok(Some("the branch is behind its base".into())),
            "blocked" => return Ok(Some("the base's protection does not allow it yet".into())),
            state => return Ok(Some(format!("its state is `{state}`"))),
        }
        for method in ["merge", "squash", "rebase"] {
            let body = json!({ "sha": head, "merge_method": method });
            match api.call("PUT", &format!("{path}/merge"), Some(body)).await? {
                reply if reply.is_ok() => return Ok(None),
                reply if reply.status == 405 => refusal = refusal.or(Some(reply.reason())),
                reply => return Ok(Some(reply.reason())),
            }
        }
        Ok(refusal)
    }
}

#[async_trait]
impl Tracker for GitHub {
    async fn issue(&self, number: u64) -> Result<Option<OpenIssue>> {
        self.home().await?.issue(number).await
    }

    async fn labelled(&self, label: &str) -> Result<Vec<OpenIssue>> {
        self.home().await?.labelled(label).await
    }

    async fn labelling(&self, issue: &OpenIssue, label: &str) -> Result<Option<(String, Timestamp)>> {
        let events: Vec<Value> = self.home().await?.list(&format!("/issues/{}/events", issue.number), "").await?;
        let last = events.iter().rfind(|it| it["event"] == "labeled" && is_named(&it["label"], label));
        Ok(last.and_then(|it| Some((it["actor"]["login"].as_str()?.into(), time(&it["created_at"])?))))
    }

    async fn unedited_since(&self, issue: &OpenIssue) -> Result<Timestamp> {
        let Gh(_, address) = self.home().await?;
        let query = format!(
            "query={{ repository(owner: {}, name: {}) {{ issue(number: {}) {{ createdAt lastEditedAt \
             timelineItems(last: 1, itemTypes: RENAMED_TITLE_EVENT) {{ nodes {{ ... on RenamedTitleEvent {{ createdAt }} }} }} }} }} }}",
            json!(address.owner),
            json!(address.name),
            issue.number
        );
        let arguments = ["api", "graphql", "--hostname", address.host(), "--raw-field", &query];
        let reply: Value =
            self.repository.host().gh(&arguments, self.repository.root()).await?.parse().unwrap_or_default();
        let found = &reply["data"]["repository"]["issue"];
        let times = [&found["createdAt"], &found["lastEditedAt"], &found["timelineItems"]["nodes"][0]["createdAt"]];
        Ok(times.into_iter().filter_map(time).max().unwrap_or(issue.updated))
    }

    async fn comments(&self, issue: &str) -> Result<Vec<Remark>> {
        let (api, number) = self.api(issue)?;
        api.comments(number).await
    }
}
