//! Package registries on loopback that serve only those who hold a token.

use std::path::PathBuf;
use std::sync::Arc;

use tiny_http::{Header, Response, Server};

/// The token, and its form in HTTP basic authentication as the user `user`.
pub const TOKEN: &str = "made-up-registry-token";
const BASIC: &str = "dXNlcjptYWRlLXVwLXJlZ2lzdHJ5LXRva2Vu";

/// Serves a folder. A path that ends in a slash gets its `index.html`.
pub struct Registry {
    /// Its host and port.
    pub address: String,
    server: Arc<Server>,
}

impl Registry {
    /// Starts serving `folder`, which may be filled afterwards.
    pub fn serve(folder: PathBuf) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let registry = Self { address: server.server_addr().to_string(), server: server.clone() };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let mut credentials = request.headers().iter().filter(|header| header.field.equiv("authorization"));
                let is_known =
                    credentials.any(|header| [TOKEN, BASIC].iter().any(|token| header.value.as_str().ends_with(token)));
                let is_page = request.url().ends_with('/');
                let file = std::fs::read(folder.join(format!(
                    ".{}{}",
                    request.url(),
                    if is_page { "index.html" } else { "" }
                )));
                let kind =
                    Header::from_bytes("content-type", if is_page { "text/html" } else { "application/json" }).unwrap();
                let status = if !is_known {
                    401
                } else if file.is_ok() {
                    200
                } else {
                    404
                };
                let body = file.ok().filter(|_| is_known).unwrap_or_default();
                request.respond(Response::from_data(body).with_status_code(status).with_header(kind)).ok();
            }
        });
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
