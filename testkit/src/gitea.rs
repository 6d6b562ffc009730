//! A real Gitea on loopback, behind a door that can play outages.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::process::free_port;
use crate::{Hosting, Running, Verdict, World, is_root, tools, until};

const NOBODY: u32 = 65534;
const PASSWORD: &str = "made-up-pass-1";

/// The server. Dropping it ends it.
pub struct Gitea {
    /// Past the door.
    api: String,
    tokens: Value,
    fault: Arc<Mutex<Option<String>>>,
    requests: Arc<AtomicU32>,
    _server: Running,
}

impl World {
    /// Starts a Gitea, pushes the repository to it as `origin`, and names it in `takeover.toml`.
    pub fn install_gitea(&mut self) -> Gitea {
        let (program, home) = (self.root.join("gitea.bin"), self.root.join("gitea"));
        self.sh(&format!(
            "ln '{0}' ../gitea.bin || cp '{0}' ../gitea.bin; chmod a+x ..; mkdir ../gitea",
            tools::gitea().display()
        ));
        let door = TcpListener::bind("127.0.0.1:0").unwrap();
        let (site, inner) = (door.local_addr().unwrap(), free_port());
        let settings = format!(
            "WORK_PATH = {0}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {inner}\nROOT_URL = http://{site}/\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {0}/gitea.db\nSQLITE_JOURNAL_MODE = MEMORY\n[security]\nINSTALL_LOCK = true\n\
             PASSWORD_HASH_ALGO = pbkdf2_v1\n[cron.update_checker]\nENABLED = false\n[picture]\nDISABLE_GRAVATAR = true\n\
             [api]\nMAX_RESPONSE_ITEMS = 20\n[indexer]\nISSUE_INDEXER_TYPE = db\n",
            home.display()
        );
        self.write(home.join("app.ini"), &settings);
        let gitea = |line: &str| {
            let mut command = self.command(&program);
            command.current_dir(&home).env("HOME", &home).env("USER", "nobody").env("PATH", "/usr/bin:/bin");
            // It refuses to run as root.
            if is_root() {
                self.sh(&format!("chown -R {NOBODY}:{NOBODY} ../gitea"));
                command.uid(NOBODY).gid(NOBODY);
            }
            Running::start(command.arg("-c").arg(home.join("app.ini")).args(line.split(' ')))
        };
        let seed = tools::installed("gitea-1.25.5-accounts", |seed| seed_accounts(gitea, &home, seed));
        std::fs::copy(seed.join("gitea.db"), home.join("gitea.db")).unwrap();
        let (tokens, fault) = (self.read(seed.join("tokens")).parse().unwrap(), Arc::<Mutex<_>>::default());
        let this = Gitea {
            api: format!("http://127.0.0.1:{inner}/api/v1"),
            tokens,
            fault: fault.clone(),
            requests: Arc::default(),
            _server: gitea("web"),
        };
        let shared = (fault, this.requests.clone());
        std::thread::spawn(move || {
            for (client, (fault, requests)) in door.incoming().flatten().zip(std::iter::repeat(shared)) {
                std::thread::spawn(move || pass_on(&client, inner, &fault, &requests));
            }
        });
        until("Gitea starts", || TcpStream::connect(("127.0.0.1", inner)).is_ok());
        this.send("owner", "POST", "/user/repos", json!({ "name": "calc", "default_branch": "main" }));
        this.call("owner", "PUT", "/collaborators/mate", json!({ "permission": "write" }));
        let token = this.token("owner");
        self.write(self.home.join(".git-credentials"), &format!("http://owner:{token}@127.0.0.1%3a{}\n", site.port()));
        self.sh(&format!(
            "git config --global credential.helper store && echo 'forge = \"gitea\"' >> takeover.toml && git add -A && \
             git commit -qm Host && git remote add origin http://{site}/owner/calc.git && git push -qu origin main"
        ));
        self.set("GITEA_TOKEN", token);
        until("Gitea sees the push", || this.call("owner", "GET", "", Value::Null)["empty"] == false);
        this
    }
}

/// Making the database and its accounts takes longer than most tests, so that is done once.
fn seed_accounts(gitea: impl Fn(&str) -> Running, home: &Path, seed: &Path) -> bool {
    gitea("migrate").finish().expect(0);
    let account = |name: &str| {
        let details = format!("--password {PASSWORD} --email {name}@example.test --must-change-password=false");
        gitea(&format!("admin user create --username {name} {details}")).finish().expect(0);
        let made =
            gitea(&format!("admin user generate-access-token --username {name} --token-name test --scopes all --raw"));
        (name.to_owned(), made.finish().expect(0).stdout.split_whitespace().last().unwrap().to_owned())
    };
    let tokens = Value::from_iter(["owner", "mate", "stranger"].map(account));
    std::fs::write(seed.join("tokens"), tokens.to_string())
        .and(std::fs::copy(home.join("gitea.db"), seed.join("gitea.db")))
        .is_ok()
}

/// One request to a connection, so that each can be made to fail.
fn pass_on(mut client: &TcpStream, port: u16, fault: &Mutex<Option<String>>, requests: &AtomicU32) -> io::Result<()> {
    let (mut reader, mut line) = (BufReader::new(client), String::new());
    reader.read_line(&mut line)?;
    requests.fetch_add(line.contains("/api/").into(), Ordering::Relaxed);
    if let Some(reply) = fault.lock().unwrap().take_if(|_| line.contains("/api/")) {
        reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).for_each(drop);
        return client.write_all(reply.as_bytes());
    }
    let server = TcpStream::connect(("127.0.0.1", port))?;
    write!(&server, "{line}Connection: close\r\n")?;
    std::thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut reader, &mut &server));
        io::copy(&mut &server, &mut client).and(client.shutdown(Shutdown::Write))
    })
}

impl Gitea {
    /// How many requests its API has had, other than the test's own.
    pub fn requests(&self) -> u32 {
        self.requests.load(Ordering::Relaxed)
    }

    /// A user's token.
    pub fn token(&self, who: &str) -> String {
        self.tokens[who].as_str().unwrap().into()
    }

    /// Calls the repository's part of the API, which must agree.
    pub fn call(&self, who: &str, method: &str, path: &str, body: Value) -> Value {
        self.send(who, method, &format!("/repos/owner/calc{path}"), body)
    }

    /// Has `mate` squash the open pull request into its base.
    pub fn squash(&self) {
        self.merge_by("squash");
    }

    /// Has `mate` merge it in this style, once Gitea has worked out that it can be.
    pub fn merge_by(&self, style: &str) {
        until("the pull request is merged", || {
            let open = self.call("mate", "GET", "/pulls?state=open", Value::Null)[0].take();
            let merge = format!("{}/repos/owner/calc/pulls/{}/merge", self.api, open["number"]);
            let token = format!("token {}", self.token("mate"));
            let headers = [("authorization", token.as_str()), ("content-type", "application/json")];
            crate::browser::request("POST", &merge, &headers, &json!({ "Do": style }).to_string())
                .is_some_and(|reply| reply.0 == 200)
        });
    }

    fn send(&self, who: &str, method: &str, path: &str, body: Value) -> Value {
        let mut curl = Command::new("curl");
        curl.env_clear().args(["-sS", "--fail-with-body", "-X", method, "-H", "content-type: application/json"]);
        let secret = if path.contains("/tokens/") { PASSWORD.into() } else { self.token(who) };
        curl.args(["-u", &format!("{who}:{secret}"), "-d", &body.to_string(), &format!("{}{path}", self.api)]);
        Running::start(&mut curl).finish().expect(0).stdout.parse().unwrap_or_default()
    }
}

impl Hosting for Gitea {
    fn pulls(&self) -> Vec<&'static str> {
        let state = |pull: &Value| match () {
            () if pull["merged"] == true => "merged",
            () if pull["state"] == "closed" => "closed",
            () if pull["draft"] == true => "draft",
            () => "open",
        };
        self.call("mate", "GET", "/pulls?state=all&sort=oldest", Value::Null)
            .as_array()
            .unwrap()
            .iter()
            .map(state)
            .collect()
    }

    fn comments(&self) -> Vec<String> {
        let all = self.call("mate", "GET", "/issues/1/comments", Value::Null);
        all.as_array().unwrap().iter().map(|it| it["body"].as_str().unwrap().into()).collect()
    }

    fn comment(&self, who: &str, text: &str) {
        self.call(who, "POST", "/issues/1/comments", json!({ "body": text }));
    }

    fn review(&self, who: &str, verdict: Verdict, text: &str, on_line: Option<&str>) {
        let event = if matches!(verdict, Verdict::Approve) { "APPROVED" } else { "REQUEST_CHANGES" };
        let comments =
            Vec::from_iter(on_line.map(|body| json!({ "path": "calc.py", "new_position": 6, "body": body })));
        self.call(who, "POST", "/pulls/1/reviews", json!({ "event": event, "body": text, "comments": comments }));
    }

    fn file(&self, author: &str, text: &str, labeller: Option<&str>) -> u64 {
        let number = self.call(author, "POST", "/issues", json!({ "title": "Please", "body": text }))["number"]
            .as_u64()
            .unwrap();
        if self.call("owner", "GET", "/labels", Value::Null) == json!([]) {
            self.call("owner", "POST", "/labels", json!({ "name": "agent", "color": "#00aabb" }));
        }
        labeller.map(|who| self.call(who, "POST", &format!("/issues/{number}/labels"), json!({ "labels": ["agent"] })));
        number
    }

    fn check(&self, commit: &str, name: &str, passed: bool, text: &str) {
        let status =
            json!({ "context": name, "state": if passed { "success" } else { "failure" }, "description": text });
        self.call("mate", "POST", &format!("/statuses/{commit}"), status);
    }

    fn fail_once(&self, status: u16, retry_after: Option<u32>) {
        let wait = retry_after.map(|seconds| format!("Retry-After: {seconds}\r\n")).unwrap_or_default();
        *self.fault.lock().unwrap() =
            Some(format!("HTTP/1.1 {status} No\r\n{wait}Content-Length: 0\r\nConnection: close\r\n\r\n"));
    }

    fn revoke(&self) {
        self.send("owner", "DELETE", "/users/owner/tokens/test", Value::Null);
    }

    fn delete(&self, branch: &str) {
        self.call("mate", "DELETE", &format!("/branches/{branch}"), Value::Null);
    }
}
