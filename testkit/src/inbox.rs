//! A web server on loopback that keeps what it is sent.

use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response, Server};

/// It answers 200, except under `/refuse` (403), `/flaky` (503 the first time), `/busy` (429 and a second's
/// wait, the first four times) and `/hang` (never).
pub struct Inbox {
    /// Its address, with no path.
    pub url: String,
    received: Arc<Mutex<Vec<(String, String)>>>,
    server: Arc<Server>,
}

impl Inbox {
    /// Starts one on a free port.
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let this = Self { url: format!("http://{}", server.server_addr()), received: Arc::default(), server };
        let (server, received) = (this.server.clone(), this.received.clone());
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut request in server.incoming_requests() {
                let (path, body) = (request.url().to_owned(), std::io::read_to_string(request.as_reader()).unwrap());
                let mut received = received.lock().unwrap();
                let before = received.iter().filter(|(earlier, _)| *earlier == path).count();
                received.push((path.clone(), body));
                match path.split('/').nth(1).unwrap_or_default() {
                    "hang" => unanswered.push(request),
                    "refuse" => _ = request.respond(Response::empty(403)),
                    "busy" if before < 4 => {
                        let wait: Header = "Retry-After: 1".parse().unwrap();
                        _ = request.respond(Response::empty(429).with_header(wait));
                    }
                    "flaky" if before == 0 => _ = request.respond(Response::empty(503)),
                    _ => _ = request.respond(Response::empty(200)),
                }
            }
        });
        this
    }

    /// The bodies of the requests whose paths start with `path`.
    pub fn at(&self, path: &str) -> Vec<String> {
        self.received
            .lock()
            .unwrap()
            .iter()
            .filter(|(to, _)| to.starts_with(path))
            .map(|(_, body)| body.clone())
            .collect()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
