//! Headless Chromium, driven through its WebDriver as a person would use it.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Running, World, tools, until};

/// WebDriver's codes for keys.
pub mod key {
    /// Tab.
    pub const TAB: char = '\u{e004}';
    /// Enter.
    pub const ENTER: char = '\u{e007}';
    /// Escape.
    pub const ESCAPE: char = '\u{e00c}';
    /// The arrow down.
    pub const DOWN: char = '\u{e015}';
}

/// One tab. It can reach nothing but loopback.
pub struct Browser {
    session: String,
    _driver: Running,
}

/// Sends a request to a server on loopback, and returns the status, headers and body. It follows no redirect.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Option<(u16, String, String)> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let head = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value)).body(body).unwrap();
    let mut response = config.build().new_agent().run(request).ok()?;
    let body = response.body_mut().read_to_string().ok()?;
    Some((response.status().as_u16(), format!("{:?}", response.headers()), body))
}

impl World {
    /// A browser as wide as a desk's, in light.
    pub fn browser(&self) -> Browser {
        // It has a home of its own, so that it is not counted among the world's processes.
        let home = tempfile::Builder::new().prefix("browser").tempdir_in(&self.root).unwrap().keep();
        let mut start = self.command("chromedriver");
        let mut driver = Running::start(start.arg("--port=0").env("HOME", &home).env("PATH", "/usr/bin:/bin"));
        until("the driver listens", || {
            // It takes a free port of IPv6, and exits if another test has the same one of IPv4.
            if driver.has_ended() {
                eprintln!("The driver ended, and is started again: {}{}", driver.printed(), driver.logged());
                driver = Running::start(&mut start);
            }
            driver.printed().contains("successfully on port")
        });
        let port = driver.printed().rsplit("on port ").next().unwrap().trim().trim_end_matches('.').to_owned();
        let mut flags = vec!["--headless", "--hide-scrollbars", "--disable-background-networking", "--no-proxy-server"];
        // Through a pipe, the browser ends with its driver.
        flags.extend(["--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        flags.extend(crate::is_root().then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let mut browser = Browser { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let made = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session.push_str(&format!("/{}", made["sessionId"].as_str().unwrap()));
        browser.emulate(1280, false);
        browser
    }
}

impl Browser {
    fn attempt(&self, path: &str, body: Value) -> Result<Value, Value> {
        let (status, _, answer) = request("POST", &format!("{}{path}", self.session), &[], &body.to_string()).unwrap();
        let value = serde_json::from_str::<Value>(&answer).unwrap()["value"].take();
        if status == 200 { Ok(value) } else { Err(value) }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.attempt(path, body).map_err(|mut error| error["message"].take()).unwrap()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    /// Gives it this width, in dark or in light.
    pub fn emulate(&self, width: u32, is_dark: bool) {
        let metrics = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
        let scheme = json!({ "name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" } });
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": [scheme] }));
    }

    /// Loads a page.
    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    /// The value of an expression, once it has one.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return ({expression})"), "args": [] }))
    }

    /// What can be read on the page.
    pub fn text(&self) -> String {
        let read = self.attempt("/execute/sync", json!({ "script": "return document.body.innerText", "args": [] }));
        read.unwrap_or_default().as_str().unwrap_or_default().into()
    }

    /// Waits until these words can be read.
    #[track_caller]
    pub fn until(&self, words: &str) {
        until(words, || self.text().contains(words));
    }

    #[track_caller]
    fn act_on(&self, selector: &str, act: &str, body: Value) {
        until(selector, || {
            // The driver would bring it only to the edge, where a heading may be pinned.
            let centre = "document.querySelector(arguments[0])?.scrollIntoView({ block: 'center' })";
            self.attempt("/execute/sync", json!({ "script": centre, "args": [selector] })).ok();
            let found = self.attempt("/element", json!({ "using": "css selector", "value": selector }));
            let id = found.ok().and_then(|it| Some(it.as_object()?.values().next()?.as_str()?.to_owned()));
            id.is_some_and(|id| self.attempt(&format!("/element/{id}/{act}"), body.clone()).is_ok())
        });
    }

    /// Clicks on something, once that can be done.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    /// Types into a field, in place of what it has.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act_on(selector, "clear", json!({}));
        self.act_on(selector, "value", json!({ "text": text }));
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({ "type": way, "value": key })));
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes.collect::<Vec<_>>() }] }),
        );
    }

    /// Presses Tab until this has the focus.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let has_focus = |_| {
            self.press(&key::TAB.to_string());
            self.eval(&format!("document.activeElement.matches({selector:?})")) == true
        };
        assert!((0..80).any(has_focus), "the keyboard does not reach {selector}");
    }

    /// What axe finds wrong with the page, and anything that is too wide, on a phone in the dark and at a desk.
    /// If `PAGE_PICTURES` names a folder, a picture of each goes there under this name.
    pub fn faults(&self, name: &str) -> Vec<String> {
        let axe = tools::npm_packages("axe-core-4.11.0", &["axe-core@4.11.0"]).join("axe-core/axe.min.js");
        self.call("/execute/sync", json!({ "script": std::fs::read_to_string(axe).unwrap(), "args": [] }));
        let audit = "axe.run({ preload: false, rules: { 'target-size': { enabled: true } } }).then(found => found.violations \
            .flatMap(it => it.nodes.slice(0, 3).map(node => `${it.id}: ${node.html} ${node.failureSummary}`)) \
            .concat(document.documentElement.scrollWidth > innerWidth ? ['too wide'] : []))";
        let audited = |(width, is_dark)| {
            self.emulate(width, is_dark);
            if let Some(folder) = std::env::var_os("PAGE_PICTURES") {
                self.picture(&Path::new(&folder).join(format!("{name}-{width}.png")));
            }
            serde_json::from_value::<Vec<String>>(self.eval(audit)).unwrap()
        };
        let faults = [(360, true), (1280, false)].map(audited).concat();
        // A refusal's status is logged too, and is no fault.
        let log = self.call("/se/log", json!({ "type": "browser" }));
        let logged = log.as_array().unwrap().iter().filter(|it| it["source"] != "network").map(Value::to_string);
        faults.into_iter().chain(logged).collect()
    }

    fn picture(&self, file: &Path) {
        use base64::Engine;
        let size = self.eval("[innerWidth, document.querySelector('dialog[open]') ? innerHeight : document.documentElement.scrollHeight, document.querySelector('dialog[open]') ? scrollY : 0]");
        let clip = json!({ "x": 0, "y": size[2], "width": size[0], "height": size[1], "scale": 1 });
        let shot = self.devtools("Page.captureScreenshot", json!({ "captureBeyondViewport": true, "clip": clip }));
        std::fs::write(file, base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The page said:\n{}", self.text());
        }
        request("DELETE", &self.session, &[], "");
    }
}
