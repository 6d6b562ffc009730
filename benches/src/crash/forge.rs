//! A forge in a file, for the crash sweep. Unlike a real one, it takes a second pull request without complaint.

use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};
use takeover::forge::{CheckRun, Forge, Pull, Remark, RemarkKind};
use takeover_core::{Commit, PullState, Result, async_trait};

/// A file in the world's home folder.
pub fn in_home(name: &str) -> PathBuf {
    std::env::home_dir().unwrap().join(name)
}

/// One more point in the count that the sweep's `git` keeps. The process dies here if it was told to.
pub fn point() {
    let number = (1..).find(|number| std::fs::File::create_new(in_home(&format!("git-points/{number}"))).is_ok());
    if std::env::var("CRASH_AT_GIT").ok() == number.map(|it| it.to_string()) {
        takeover_testkit::kill(&std::process::id().into());
    }
}

/// Its check wants a file named `second`, and a reviewer has asked for the same.
#[derive(Default, Serialize, Deserialize)]
pub struct InAFile {
    pulls: u32,
    merges: u32,
    comments: Vec<String>,
}

impl InAFile {
    fn now() -> Self {
        std::fs::read(in_home("forge.json")).map(|bytes| serde_json::from_slice(&bytes).unwrap()).unwrap_or_default()
    }

    fn change(change: impl FnOnce(&mut Self)) {
        point();
        let mut this = Self::now();
        change(&mut this);
        std::fs::write(in_home("forge.json"), serde_json::to_vec(&this).unwrap()).unwrap();
        point();
    }

    fn state() -> PullState {
        if Self::now().merges > 0 { PullState::Merged } else { PullState::Open }
    }
}

#[async_trait]
impl Forge for InAFile {
    async fn find(&self) -> Result<Option<(String, PullState)>> {
        Ok((Self::now().pulls > 0).then(|| ("pull".into(), Self::state())))
    }

    async fn open(&self, _: &str, _: &str, _: bool) -> Result<String> {
        Self::change(|it| it.pulls += 1);
        Ok("pull".into())
    }

    async fn text(&self, _: &str) -> Result<String> {
        Ok(String::new())
    }

    async fn set_text(&self, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    async fn set_draft(&self, _: &str, _: bool) -> Result<()> {
        Ok(())
    }

    async fn pull(&self, _: &str) -> Result<Pull> {
        Ok(Pull {
            state: Self::state(),
            author: "owner".into(),
            is_draft: false,
            base: "main".into(),
            head: None,
            merged_as: None,
        })
    }

    async fn checks(&self, _: &str, commit: &Commit) -> Result<Vec<CheckRun>> {
        let passed =
            Command::new("git.real").args(["cat-file", "-e", &format!("{commit}:second")]).status().unwrap().success();
        Ok(vec![CheckRun { name: "ci".into(), passed: Some(passed), summary: String::new(), job: None }])
    }

    async fn log(&self, _: &str, _: &Commit, _: &CheckRun) -> Result<Option<String>> {
        Ok(None)
    }

    async fn remarks(&self, _: &str) -> Result<Vec<Remark>> {
        let remark =
            |kind, author: &str, (id, text)| Remark { id, author: author.into(), kind, text, on_lines: Vec::new() };
        let comments = (0..).zip(Self::now().comments).map(|it| remark(RemarkKind::Comment, "owner", it));
        Ok(comments.chain([remark(RemarkKind::Review, "mate", (0, "Add the second.".into()))]).collect())
    }

    async fn may_write(&self, _: &str, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn comment(&self, _: &str, id: Option<u64>, text: &str) -> Result<()> {
        if id.is_none() {
            Self::change(|it| it.comments.push(text.lines().next().unwrap().into()));
        }
        Ok(())
    }

    async fn merge(&self, _: &str, _: &Commit) -> Result<Option<String>> {
        Self::change(|it| it.merges += 1);
        Ok(None)
    }
}
