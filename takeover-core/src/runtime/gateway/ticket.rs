//! Passes one response on, and reads its cost as it goes by.

use std::sync::Arc;

use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::header::CONTENT_TYPE;
use hyper::{Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{BYTES_PER_TOKEN, Books, Gateway, LARGEST_REQUEST};
use crate::base::output::Lines;
use crate::system::network::{Body, Proxy, whole};

/// A response that has not said what it costs is booked by its length, each time that it has grown by this much.
const BOOKING_STEP: u64 = 4 << 10;

/// The part of a request that bears on its cost.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    pub(super) model: String,
    pub(super) stream: bool,
    #[serde(alias = "max_output_tokens")]
    pub(super) max_tokens: Option<u64>,
    #[serde(skip)]
    pub(super) input_tokens: u64,
}

/// One request that was let through. Dropping it settles that.
pub(super) struct Ticket {
    gateway: Arc<Gateway>,
    number: usize,
    asked: Asked,
    /// What the response has said of its cost. `None` until it is known to be billed.
    usage: Option<Value>,
    /// The bytes of output that it has not yet counted.
    uncounted: Option<u64>,
}

impl Ticket {
    pub(super) fn new(gateway: Arc<Gateway>, number: usize, asked: Asked) -> Self {
        Self { gateway, number, asked, usage: None, uncounted: Some(0) }
    }

    /// Each part is booked before the client has it. A client that hangs up ends a stream, but any other response is
    /// billed whole, and so is awaited.
    pub(super) async fn relay(
        mut self,
        request: Request<Body>,
        proxy: Arc<Proxy>,
        mut client: oneshot::Sender<Response<Body>>,
    ) -> Option<()> {
        let response = tokio::select! {
            response = proxy.upstream.request(request) => response,
            () = client.closed(), if self.asked.stream => {
                let input = self.gateway.api.price(&self.asked.model, &json!({ "input_tokens": self.asked.input_tokens }));
                self.gateway.books.send_modify(|books| books.abandoned += input);
                return None;
            }
        };
        self.gateway
            .meter
            .trouble(response.as_ref().err().map(|why| format!("The model's API was not reached: {why}.")));
        let (head, mut body) = response.ok()?.into_parts();
        if head.status == StatusCode::UNAUTHORIZED {
            self.gateway.api.refused();
        }
        if !head.status.is_success() {
            let all = Limited::new(body, LARGEST_REQUEST).collect().await.ok()?.to_bytes();
            // Of these, agents tell only the status, or words of their own.
            if head.status.is_server_error() || [401, 403, 413, 429].contains(&head.status.as_u16()) {
                let said = serde_json::from_slice::<Value>(&all).unwrap_or_default()["error"]["message"].take();
                let said = said.as_str().map_or_else(|| String::from_utf8_lossy(&all), Into::into);
                self.gateway.meter.trouble(Some(format!("The API answered {}: {said}", head.status.as_u16())));
            }
            return client.send(Response::from_parts(head, whole(all))).ok();
        }
        self.usage = Some(json!({ "input_tokens": self.asked.input_tokens }));
        if !head
            .headers
            .get(CONTENT_TYPE)
            .map_or(self.asked.stream, |it| it.as_bytes().starts_with(b"text/event-stream"))
        {
            let all = Limited::new(body, LARGEST_REQUEST).collect().await.ok()?.to_bytes();
            self.uncounted = Some(all.len() as u64);
            self.read(&serde_json::from_slice(&all).unwrap_or_default());
            return client.send(Response::from_parts(head, whole(all))).ok();
        }
        let ((parts, mut passed_on), mut lines) = (mpsc::channel::<hyper::Result<Frame<Bytes>>>(1), Lines::default());
        let stream = futures_util::stream::poll_fn(move |context| passed_on.poll_recv(context));
        client.send(Response::from_parts(head, StreamBody::new(stream).boxed())).ok();
        loop {
            let part = tokio::select! {
                biased;
                part = body.frame() => part?,
                () = parts.closed() => return None,
            };
            lines.feed(part.as_ref().ok().and_then(Frame::data_ref).map_or(&[], |data| data), |line| {
                line.strip_prefix("data:").into_iter().flat_map(serde_json::from_str).for_each(|it| self.read(&it));
            });
            parts.send(part).await.ok()?;
        }
    }

    /// Takes in an event of either API, or a whole response.
    fn read(&mut self, event: &Value) {
        let said = [&event["message"], &event["response"], event].into_iter().find(|it| it["usage"].is_object());
        let before = self.uncounted;
        if let (Some(said), Some(usage)) = (said, &mut self.usage) {
            let counts = said["usage"].as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
            counts.for_each(|(kind, count)| usage[kind] = count.clone());
            said["model"].as_str().into_iter().for_each(|model| model.clone_into(&mut self.asked.model));
            self.uncounted = self.uncounted.filter(|_| event["type"] == "message_start");
        } else if event["type"] == "error" || event["type"] == "response.failed" {
            // One that fails before it has said anything is not billed.
            self.usage = self.usage.take().filter(|usage| usage.get("output_tokens").is_some() || before > Some(0));
        } else {
            let delta = &event["delta"];
            let texts = [delta, &delta["text"], &delta["thinking"], &delta["partial_json"]].map(Value::as_str);
            self.uncounted = before.map(|bytes| bytes + texts.iter().flatten().map(|it| it.len() as u64).sum::<u64>());
        }
        if said.is_some() || before.map(|it| it / BOOKING_STEP) != self.uncounted.map(|it| it / BOOKING_STEP) {
            self.book(false);
        }
    }

    fn book(&self, is_over: bool) {
        let cost = self.usage.clone().map(|mut usage| {
            if let Some(bytes) = self.uncounted {
                usage["output_tokens"] = usage["output_tokens"].as_u64().max(Some(bytes / BYTES_PER_TOKEN)).into();
            }
            self.gateway.api.price(&self.asked.model, &usage)
        });
        self.gateway.books.send_modify(|Books { requests, .. }| {
            let (spent, most) = &mut requests[self.number];
            (*spent, *most) = (cost.unwrap_or_default(), most.filter(|_| !is_over && self.uncounted.is_some()));
            self.gateway.meter.relayed(requests.iter().map(|(spent, _)| *spent).sum());
        });
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.book(true);
    }
}
