//! A stand-in for GitHub's API on a Unix socket, for the real `gh` to talk to.

mod pulls;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::World;

#[derive(Default)]
struct Stage {
    answers: Vec<(String, Value)>,
    requests: Vec<String>,
    hosted: Option<pulls::Hosted>,
}

/// The server. What it has no answer for is not found.
pub struct GitHub {
    stage: Arc<Mutex<Stage>>,
    server: Arc<Server>,
}

impl World {
    /// Points `gh` at a stand-in, for the repository `owner/project`.
    pub fn install_github(&mut self) -> GitHub {
        let socket = self.root.join("github.sock");
        let github = GitHub { stage: Arc::default(), server: Arc::new(Server::http_unix(&socket).unwrap()) };
        self.write(
            self.home.join(".config/gh/config.yml"),
            &format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        self.set("GH_HOST", "github.localhost");
        self.set("GH_REPO", "github.localhost/owner/project");
        self.set("GH_TOKEN", "made-up-token");
        self.set("GH_NO_UPDATE_NOTIFIER", "1");
        let (server, stage) = (github.server.clone(), github.stage.clone());
        std::thread::spawn(move || server.incoming_requests().for_each(|request| answer(request, &stage)));
        github
    }
}

impl GitHub {
    /// Answers every request whose path or body holds `words`. A later answer beats an earlier one.
    pub fn answer(&self, words: &str, body: Value) {
        self.stage.lock().unwrap().answers.push((words.into(), body));
    }

    /// The path and body of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.stage.lock().unwrap().requests.clone()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut incoming: tiny_http::Request, stage: &Mutex<Stage>) {
    let mut request = format!("{} ", incoming.url());
    incoming.as_reader().read_to_string(&mut request).ok();
    let mut stage = stage.lock().unwrap();
    if let Some(hosted) = &mut stage.hosted {
        let response = hosted.answer(incoming.method().as_str(), &request);
        stage.requests.push(request);
        return drop(incoming.respond(response));
    }
    let found = stage.answers.iter().rev().find(|(words, _)| request.contains(words));
    let (status, body) = found.map_or((404, json!({ "message": "Not Found" })), |(_, body)| (200, body.clone()));
    stage.requests.push(request);
    let kind = Header::from_bytes("content-type", "application/json").unwrap();
    incoming.respond(Response::from_string(body.to_string()).with_status_code(status).with_header(kind)).ok();
}
