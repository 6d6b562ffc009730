//! Which address leads to what.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use minijinja::context;
use serde::Deserialize;
use serde_json::json;
use takeover_core::{Error, Result};

use super::Site;
use super::acts::{Act, Order, Recipient, Request};
use super::live::{View, show};
use super::subject::Subject;
use super::terms::Terms;
use crate::report::{Report, templates};

const LARGEST_ACT: usize = 100 << 10;
const LINES_AT_ONCE: usize = 2000;
const SCRIPT: &str = include_str!("../../templates/web/page.js");
const STYLE: &str = include_str!("../../templates/web/page.css");

type At = State<Arc<Site>>;
type Place = Path<(String, String)>;
type Sent = std::result::Result<Json<Request>, JsonRejection>;

#[derive(Deserialize)]
struct Look {
    seen: Option<String>,
    all: Option<String>,
}

/// A part of a run's page that is fetched when it is wanted.
#[derive(Deserialize)]
struct More {
    file: Option<String>,
    log: Option<String>,
    /// A place in the file's diff, or else among the cycles.
    #[serde(default)]
    from: usize,
}

pub(super) fn all(site: Arc<Site>) -> Router {
    let inbox = |State(site): At, Query(look): Query<Look>| {
        show(site, View::Inbox { shows_all: look.all.is_some() }, look.seen)
    };
    let form = |State(site): At, Query(look): Query<Look>| show(site, View::TaskForm, look.seen);
    let subject = |State(site): At, Path((project, id)): Place, Query(look): Query<Look>| {
        show(site, View::Subject { project, id }, look.seen)
    };
    let nowhere = async |State(site): At| {
        refusal(&site, &Error::usage("there is no such page", "Go back to the inbox."), StatusCode::NOT_FOUND)
    };
    Router::new()
        .route("/", get(inbox))
        .route("/add", get(form))
        .route("/queue", post(|State(site): At, sent: Sent| act(site, None, sent)))
        .route(
            "/runs/{project}/{id}",
            get(subject).post(|State(site): At, Path(place): Place, sent: Sent| act(site, Some(place), sent)),
        )
        .route("/runs/{project}/{id}/more", get(more))
        .route("/page.js", get(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT)))
        .route(
            "/page.css",
            get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], [templates::STYLE, STYLE].concat())),
        )
        .fallback(nowhere)
        .layer(DefaultBodyLimit::max(LARGEST_ACT))
        .with_state(site)
}

fn refusal(site: &Site, error: &Error, status: StatusCode) -> Response {
    (status, Html(site.problem(error, status).html)).into_response()
}

fn fragment(site: &Site, made: Result<minijinja::Value>) -> Response {
    match made.and_then(|context| templates::render("web/fragment.html", context)) {
        Ok(html) => Html(html).into_response(),
        Err(error) => refusal(site, &error, StatusCode::CONFLICT),
    }
}

async fn more(State(site): At, Path((project, id)): Place, Query(More { file, log, from }): Query<More>) -> Response {
    let made = async {
        let run = Subject::find(&site, &project, &id).await?.work()?;
        if let Some(log) = log {
            // This learns the secrets in its project.
            run.control().state().await?;
            let output = run
                .output(&log)
                .ok_or_else(|| Error::usage("its log is not on this machine", "Logs stay where a run was made."))?;
            return Ok(context! { output => site.masked(json!(output)) });
        }
        let report = Report::of(&run).await?;
        let outdated = || Error::usage("this file has changed since", "The page is being brought up to date.");
        match file {
            Some(file) => report.excerpt(&file, from, LINES_AT_ONCE).ok_or_else(outdated),
            None => Ok(context! { before => from, ..report.context() }),
        }
    };
    fragment(&site, made.await)
}

async fn act(site: Arc<Site>, place: Option<(String, String)>, sent: Sent) -> Response {
    let request = match sent {
        Ok(Json(request)) => request,
        Err(rejection) => return refusal(&site, &unreadable(&rejection), rejection.status()),
    };
    // In a task of its own, it is seen through even if the page is closed.
    let deed = tokio::spawn(async move { fragment(&site, carry_out(&site, place, request).await) });
    deed.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn unreadable(rejection: &JsonRejection) -> Error {
    let said = rejection.body_text();
    match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Error::usage("that is more than 100 KB", "Put the detail in a committed file, and name that.")
        }
        _ => {
            let cause = lazy_regex::regex_captures!(r"^[^:]*: (.*?)(?: at line \d+ column \d+)?$", &said)
                .map_or(said.as_str(), |it| it.1);
            Error::usage("one of the values cannot be used", format!("Correct it: {cause}."))
        }
    }
}

/// Gives the act's terms, unless it has none or they are agreed to.
async fn carry_out(site: &Site, place: Option<(String, String)>, request: Request) -> Result<minijinja::Value> {
    let subject = match place {
        Some((project, id)) => Some(Subject::find(site, &project, &id).await?),
        None => None,
    };
    let (agreed, unsent, act) = (request.agreed.clone(), request.unsent(), request.act());
    if let Some(terms) = Terms::of(&act, subject.as_ref(), unsent, site).await?
        && agreed != Some(terms.digest())
    {
        return Ok(
            context! { terms => site.masked(json!(terms)), digest => terms.digest(), have_changed => agreed.is_some() },
        );
    }
    let (folder, recipient) = match (subject, &act) {
        (Some(subject), _) => (Some(subject.folder.clone()), subject.recipient()),
        (None, Act::Add(task)) => (Some(site.folder(&task.project)?), Recipient::Queue),
        (None, _) => (None, Recipient::Queue),
    };
    let said = site.controls.carry_out(&Order { folder, recipient, act }).await?;
    Ok(context! { said => site.masked(json!(said)) })
}
