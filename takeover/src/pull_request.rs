//! Pushes a run's work, and has `gh` open a pull request for it.

use serde::Serialize;
use takeover_core::{Commit, Error, Landing, Result};

use crate::report::{Form, Report};

/// A pull request for a run's work, with the report as its text.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// The remote that was pushed to.
    pub remote: String,
    /// What was pushed.
    pub commit: Commit,
    /// Where it is.
    pub url: String,
    /// It is a draft, because the work is not all done and verified.
    pub draft: bool,
    /// It was opened just now, rather than brought up to date.
    #[serde(skip)]
    pub is_new: bool,
}

impl PullRequest {
    /// Opens one, or brings the run's earlier one up to date. It is safe to repeat.
    pub async fn open(landing: &Landing) -> Result<Self> {
        let (run, state, repository) = (landing.run(), landing.state(), landing.run().repository());
        if repository.changes(&state.base, landing.work()).await?.is_empty() {
            return Err(Error::usage(format!("run {} has changed nothing", run.id()), "There is nothing to propose."));
        }
        let gh = async |arguments: &[&str]| repository.host().gh(arguments, repository.root()).await;
        let (branch, report) = (state.branch(), Report::of(run).await?);
        // This also shows, before anything is pushed, that gh is logged in.
        let mut url = gh(&["pr", "list", "--head", &branch, "--json", "url", "--jq", ".[0].url // empty"]).await?;

        let body = tempfile::NamedTempFile::new().map_err(|error| Error::file(&std::env::temp_dir(), &error))?;
        std::fs::write(&body, report.render(Form::Markdown)?).map_err(|error| Error::file(body.path(), &error))?;
        let (body, draft, is_new) =
            (format!("--body-file={}", body.path().display()), !landing.is_complete(), url.is_empty());
        let remote = landing.push().await?;
        if is_new {
            let base =
                repository.current_branch().await?.filter(|base| *base != branch).map(|base| format!("--base={base}"));
            let title = format!("--title={}", report.title());
            let options = base.as_deref().into_iter().chain(draft.then_some("--draft"));
            url =
                gh(&["pr", "create", "--head", &branch, &title, &body].into_iter().chain(options).collect::<Vec<_>>())
                    .await?;
        } else {
            gh(&["pr", "comment", &url, &body]).await?;
            gh(&["pr", "ready", &url, &format!("--undo={draft}")]).await?;
        }
        Ok(Self { remote, commit: landing.work().clone(), url, draft, is_new })
    }
}
