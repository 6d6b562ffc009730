//! Stands between an agent and its model's API: it puts the key in, books each response, and refuses at the budget.

mod ticket;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use ticket::{Asked, Ticket};
use tokio::sync::{oneshot, watch};

use super::meter::Meter;
use crate::base::{Result, Spend};
use crate::model::Budget;
use crate::system::network::{Body, Endpoint, Proxy, reply, whole};

/// Twice what the APIs take.
const LARGEST_REQUEST: usize = 64 << 20;
/// For a request that names no limit.
const MOST_OUTPUT: u64 = 128_000;
const BYTES_PER_TOKEN: u64 = 4;

/// A model's API, and the key to it.
#[async_trait]
pub(crate) trait Api: Send + Sync {
    /// What goes before a request's path.
    fn base_url(&self) -> &str;

    /// The paths that an agent may post to. The key would also open files, batches and the account.
    fn paths(&self) -> &'static [&'static str];

    /// The headers that carry the key.
    async fn headers(&self) -> Result<Vec<(String, String)>>;

    /// The key was refused.
    fn refused(&self) {}

    /// What a response costs, given its `usage` object.
    fn price(&self, model: &str, usage: &Value) -> Spend;
}

pub(super) struct Gateway {
    api: Arc<dyn Api>,
    /// What the agent holds in place of the key. It is worth nothing anywhere else, or afterwards.
    pub(super) placeholder: String,
    budget: Budget,
    meter: Arc<Meter>,
    books: watch::Sender<Books>,
}

#[derive(Default)]
struct Books {
    /// What each request has cost so far and, until it is over, the most that it could.
    requests: Vec<(Spend, Option<Spend>)>,
    /// The input of requests that were given up unanswered. It is booked if another follows, so that an agent which is
    /// simply stopped pays for nothing, and one that hangs up again and again is still held to its budget.
    abandoned: Spend,
}

impl Gateway {
    pub(super) fn new(api: Arc<dyn Api>, budget: Budget, meter: Arc<Meter>) -> Self {
        let placeholder = format!("takeover-placeholder-{}", uuid::Uuid::new_v4().simple());
        Self { api, placeholder, budget, meter, books: watch::Sender::default() }
    }

    /// Waits while the requests in flight could spend all that is left, so that only one response can pass the budget.
    async fn admit(self: &Arc<Self>, asked: Asked) -> Option<Ticket> {
        let usage =
            json!({ "input_tokens": asked.input_tokens, "output_tokens": asked.max_tokens.unwrap_or(MOST_OUTPUT) });
        let (most, mut changes) = (self.api.price(&asked.model, &usage), self.books.subscribe());
        loop {
            self.meter.covered().await;
            let (mut number, mut is_spent) = (None, false);
            self.books.send_if_modified(|Books { requests, abandoned }| {
                requests.extend(Some((std::mem::take(abandoned), None)).filter(|(it, _)| it.is_something()));
                is_spent = self.budget.is_reached_by(requests.iter().map(|(spent, _)| *spent).sum());
                if !is_spent && !self.budget.is_reached_by(requests.iter().map(|(it, most)| most.unwrap_or(*it)).sum())
                {
                    number = Some(requests.len());
                    requests.push((Spend::default(), Some(most)));
                }
                false
            });
            match number {
                Some(number) => return Some(Ticket::new(self.clone(), number, asked)),
                None if is_spent => return None,
                None => changes.changed().await.ok()?,
            }
        }
    }

    /// The request as the API is to get it.
    async fn address(&self, request: Request<Bytes>) -> Result<Request<Body>, String> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("", |path| path.as_str());
        let url = format!("{}{path}", self.api.base_url().trim_end_matches('/'));
        head.uri = url.parse().map_err(|error| format!("its address is not valid: {error}"))?;
        // A compressed response could not be read.
        ["accept-encoding", "authorization", "x-api-key"].iter().for_each(|name| drop(head.headers.remove(*name)));
        for (name, value) in self.api.headers().await.map_err(|error| error.to_string())? {
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            head.headers.extend([header.ok_or(format!("the header {name} has a character that HTTP forbids"))?]);
        }
        Ok(Request::from_parts(head, whole(body)))
    }

    fn is_shown_in(&self, headers: &HeaderMap) -> bool {
        headers.values().any(|value| value.as_bytes().ends_with(self.placeholder.as_bytes()))
    }
}

#[async_trait]
impl Endpoint for Gateway {
    async fn answer(self: Arc<Self>, request: Request<Incoming>, proxy: Arc<Proxy>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let is_listing = head.method == Method::GET && ["/models", "/v1/models"].contains(&head.uri.path());
        if head.headers.contains_key("upgrade") {
            return Ok(error(StatusCode::UPGRADE_REQUIRED, "takeover's gateway speaks only HTTP"));
        } else if !self.is_shown_in(&head.headers) {
            return Ok(error(StatusCode::UNAUTHORIZED, "takeover's gateway is for its agent alone"));
        } else if !(is_listing || head.method == Method::POST && self.api.paths().contains(&head.uri.path())) {
            return Ok(error(StatusCode::NOT_FOUND, "takeover's gateway passes on only requests to a model"));
        }
        let Ok(body) = Limited::new(body, LARGEST_REQUEST).collect().await.map(|body| body.to_bytes()) else {
            return Ok(error(StatusCode::PAYLOAD_TOO_LARGE, "the request is over 64 MB"));
        };
        let is_free = is_listing || head.uri.path().ends_with("/count_tokens");
        let asked = Asked {
            input_tokens: body.len() as u64 / BYTES_PER_TOKEN,
            ..serde_json::from_slice(&body).unwrap_or_default()
        };
        let request = match self.address(Request::from_parts(head, body)).await {
            Ok(request) => request,
            Err(why) => {
                self.meter.trouble(Some(format!("No request could be made to the model's API: {why}.")));
                return Ok(error(StatusCode::UNAUTHORIZED, &why));
            }
        };
        if is_free {
            return Ok(proxy.upstream.request(request).await?.map(BodyExt::boxed));
        }
        let Some(ticket) = self.admit(asked).await else {
            self.meter.refused();
            // Agents retry most other statuses.
            return Ok(error(StatusCode::PAYMENT_REQUIRED, "takeover's ceiling is reached"));
        };
        let (client, response) = oneshot::channel();
        proxy.spawn(ticket.relay(request, proxy.clone(), client));
        response.await.map_err(io::Error::other)
    }
}

fn error(status: StatusCode, message: &str) -> Response<Body> {
    let body = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } });
    let mut response = reply(status, body.to_string());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
