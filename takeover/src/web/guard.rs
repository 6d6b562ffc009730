//! Who is let in, and what their browser is allowed to do with the pages.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use lazy_regex::{regex_captures, regex_is_match};
use minijinja::context;
use takeover_core::text::digest;

use crate::report::templates;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];
/// These hold nothing of the owner's, and a refusal is shown with them.
const PUBLIC: [&str; 2] = ["/page.css", "/page.js"];
const OPEN_IT: &str = "Open the address that `takeover serve` printed. It is a new one each time that is started.";

/// A scheme and a host, such as `https://laptop.example.net`.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    scheme: String,
    host: String,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (_, scheme, host) = regex_captures!(r"^(https?)://((?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)/?$", &text)
            .ok_or("write it as the browser shows it, with no path, such as https://laptop.example.net")?;
        let host = host.strip_suffix(if scheme == "https" { ":443" } else { ":80" }).unwrap_or(host);
        Ok(Self { scheme: scheme.into(), host: host.into() })
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)
    }
}

/// A browser sends a cookie to every port of a host, so the cookie only reads. An act needs the token too, which the
/// script keeps where no other port can see it.
pub(super) struct Guard {
    port: u16,
    origins: Vec<Origin>,
    token: String,
    cookie: String,
}

impl Guard {
    pub(super) fn new(port: u16, origins: Vec<Origin>) -> Self {
        let [token, cookie] = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string());
        Self { port, origins, token, cookie: format!("takeover-{port}={cookie}") }
    }

    pub(super) fn addresses(&self) -> Vec<String> {
        let origins = self.origins.iter().map(Origin::to_string);
        let all = std::iter::once(format!("http://127.0.0.1:{}", self.port)).chain(origins);
        all.map(|origin| format!("{origin}/?token={}", self.token)).collect()
    }

    /// The answer, for a request that is to go no further.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let given = |name: &str| request.headers().get(name).and_then(|value| value.to_str().ok());
        let (host, reads) = (given("host").unwrap_or_default(), [Method::GET, Method::HEAD].contains(request.method()));
        let named = self.origins.iter().find(|origin| origin.host.eq_ignore_ascii_case(host));
        // A tunnel may end at any port.
        let is_loopback = regex_is_match!(r"(?i)^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$", host);
        let is_ours = |origin: &str| {
            (is_loopback && origin == format!("http://{host}"))
                || self.origins.iter().any(|it| it.to_string() == origin)
        };
        let token = request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("token="));
        let mut cookies =
            request.headers().get_all(header::COOKIE).iter().flat_map(|it| it.to_str().unwrap_or_default().split(';'));
        if !is_loopback && named.is_none() {
            refusal(
                StatusCode::FORBIDDEN,
                "it does not answer to this name",
                "Start `takeover serve` with --origin and this address.",
            )
        } else if !given("origin").map_or(reads, is_ours) {
            refusal(
                StatusCode::FORBIDDEN,
                "this came from another site",
                "Behind a proxy, start `takeover serve` with --origin.",
            )
        } else if reads && token.is_some_and(|token| is_same(token, &self.token)) {
            let secure = if named.is_some_and(|origin| origin.scheme == "https") { "; Secure" } else { "" };
            let cookie = format!("{}; Path=/; HttpOnly; SameSite=Strict{secure}", self.cookie);
            let path = Some(request.uri().path()).filter(|path| path.starts_with("/runs/")).unwrap_or("/");
            Some(
                ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("{path}#token={}", self.token))).into_response(),
            )
        } else if reads && PUBLIC.contains(&request.uri().path()) {
            None
        } else if token.is_some() || !cookies.any(|cookie| is_same(cookie.trim(), &self.cookie)) {
            refusal(StatusCode::UNAUTHORIZED, "this page is locked", OPEN_IT)
        } else if !reads && !given("takeover-token").is_some_and(|token| is_same(token, &self.token)) {
            refusal(StatusCode::UNAUTHORIZED, "this browser may only read", OPEN_IT)
        } else {
            None
        }
    }
}

/// Digests are compared first, so that the time taken tells nothing of the secret.
fn is_same(given: &str, secret: &str) -> bool {
    digest(given) == digest(secret) && given == secret
}

fn refusal(status: StatusCode, problem: &str, remedy: &str) -> Option<Response> {
    let page =
        templates::render("web/problem.html", context! { served => context! { is_locked => true }, problem, remedy });
    Some((status, Html(page.unwrap_or_default())).into_response())
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
