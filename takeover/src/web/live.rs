//! A page, and then each new version of it as a server-sent event.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, Response};
use minijinja::context;
use serde_json::Value;
use takeover_core::Error;

use super::Site;
use super::pages::Page;
use super::subject::Subject;
use crate::report::templates;

const GLANCE: Duration = Duration::from_secs(1);

pub(super) enum View {
    Inbox { shows_all: bool },
    TaskForm,
    Subject { project: String, id: String },
}

struct Watch {
    site: Arc<Site>,
    view: View,
    subject: Option<Subject>,
    /// What the browser has.
    version: String,
    now: Value,
}

/// The page, or for a browser that has the version `seen`, the stream of what comes after.
pub(super) async fn show(site: Arc<Site>, view: View, seen: Option<String>) -> Response {
    let mut watch = Watch { site, view, subject: None, version: seen.clone().unwrap_or_default(), now: Value::Null };
    if seen.is_none() {
        let page = watch.page().await;
        return (page.status, Html(page.html)).into_response();
    }
    if let View::Subject { project, id } = &watch.view {
        watch.subject = Subject::find(&watch.site, project, id).await.ok();
    }
    let mut glances = tokio::time::interval(GLANCE);
    glances.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    // Each glance sends something, so that the browser can tell a quiet run from a dead link.
    let events = futures_util::stream::unfold((watch, glances), |(mut watch, mut glances)| async move {
        glances.tick().await;
        let html = watch.news().await;
        Some((Ok::<_, Infallible>(Event::default().data(html.as_deref().unwrap_or("-"))), (watch, glances)))
    });
    Sse::new(events).into_response()
}

impl Watch {
    async fn page(&mut self) -> Page {
        let site = &self.site;
        let page = match &self.view {
            View::Inbox { shows_all } => site.inbox(*shows_all).await,
            View::TaskForm => site.task_form(),
            View::Subject { project, id } => match Subject::find(site, project, id).await {
                Ok(subject) => site.subject(self.subject.insert(subject)).await,
                Err(error) => Err(error),
            },
        };
        page.unwrap_or_else(|error| {
            let status =
                if let Error::Usage { .. } = error { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR };
            site.problem(&error, status)
        })
    }

    /// The page if it has changed, or else the part that says what is happening now, if that has.
    async fn news(&mut self) -> Option<String> {
        if let Some(subject @ Subject { run: Some((run, control)), .. }) = &self.subject
            && let Ok(pulse) = self.site.pulse(subject, run, control).await
            && pulse.version == self.version
        {
            let is_new = std::mem::replace(&mut self.now, pulse.now) != self.now;
            return is_new.then(|| templates::render("web/fragment.html", context! { now => self.now }).ok()).flatten();
        }
        let page = self.page().await;
        self.now = Value::Null;
        (std::mem::replace(&mut self.version, page.version) != self.version).then_some(page.html)
    }
}
