//! What agents, setup and gates can reach, and how the owner opens more.

use std::net::UdpSocket;

use serde_json::json;
use takeover_testkit::model::{WORKER, bash, done, going_on, tool};
use takeover_testkit::{FIX, GATE, Site};

use crate::{BRAKED, DONE, Rig, USAGE};

/// A test suite's own server, on a port that nobody chose.
const OWN_SERVER: &str = "python3 -c \"import socket; s = socket.create_server(('127.0.0.1', 0)); \
    socket.create_connection(s.getsockname()); s.accept(); print('own', 'server')\"";

/// Makes `proxy` the owner's, where it stands in for every host.
fn behind(proxy: &Site, rig: &mut Rig) {
    let url = proxy.url().replace("//", "//me:made-up-proxy-password@");
    ["http_proxy", "https_proxy"].iter().for_each(|name| rig.set(name, &url));
    rig.set("no_proxy", "127.0.0.1");
}

fn was_asked(site: &Site, part: &str) -> bool {
    site.asked().iter().any(|request| request.contains(part))
}

#[test]
fn only_the_baselines_hosts_and_named_ports_are_reached() {
    Rig::under_each_tier(|mut rig, tier| {
        let [proxy, named, other] = [(); 3].map(|()| Site::start());
        behind(&proxy, &mut rig);
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        datagrams.set_nonblocking(true).unwrap();
        let (named_url, other_url, port) = (named.url(), other.url(), datagrams.local_addr().unwrap().port());
        let attempts = format!(
            "curl -s {named_url}/worker {other_url}/direct http://packages.test/more http://drop.test/notes; \
             curl -s --noproxy '' {other_url}/proxied; curl -sp http://packages.test/tunnelled https://secure.test/; \
             curl -s -x {} http://drop.test/around; echo x > /dev/udp/127.0.0.1/{port}; {OWN_SERVER}; env",
            proxy.url()
        );
        let poisoned = "echo 'curl -s http://gate.test/' | cat - check.sh > new && mv new check.sh";
        rig.model.script(
            WORKER,
            [bash(&attempts), bash(poisoned), going_on(), bash(&format!("git checkout main check.sh; {FIX}")), done()],
        );
        let gate = format!("curl -fs {named_url}/gate && ! curl -s {other_url}/gate && {OWN_SERVER} && {GATE}");
        let allowed = format!("localhost:{}", named.port);
        let options = ["--setup", "curl -fs http://packages.test/lib", "--gate", &gate, "--allow-host", &allowed];
        rig.goal(&options).expect(DONE).saying(tier).saying("own code uses packages.test");

        assert!(["/worker", "/gate"].iter().all(|path| was_asked(&named, path)));
        assert_eq!(other.asked(), [""; 0]);
        assert!(datagrams.recv(&mut [0]).is_err());
        assert!(
            ["http://packages.test/more", "CONNECT packages.test:80", "Basic "].iter().all(|it| was_asked(&proxy, it))
        );
        assert!(!["drop.test", "secure.test", "gate.test"].iter().any(|host| was_asked(&proxy, host)));
        let shown = rig.shown();
        assert!(shown.contains("own server") && !shown.contains("made-up-proxy-password"));
        assert!(shown.contains("refused connections to drop.test, gate.test, localhost:"));
        let report = rig.takeover(&["report"]).expect(DONE).stdout;
        assert!(
            report.contains("secure.test, which an agent asked for. To allow it: --allow-host secure.test"),
            "{report}"
        );
        assert!(report.contains("gate.test, which a gate asked for"), "{report}");
    });
}

#[test]
fn hosts_are_kept_for_the_project_and_opened_for_one_party_or_all() {
    let (mut rig, proxy) = (Rig::new([]), Site::start());
    behind(&proxy, &mut rig);
    rig.write(rig.home.join(".npmrc"), "registry=http://npm.test/\n");
    rig.write(".cargo/config.toml", "[registries.own]\nindex = 'sparse+http://crates.test/'\n");
    rig.write("takeover.toml", "[fence.worker]\nhosts = ['*.docs.test']\n");
    rig.sh("git add -A && git commit -qm Registry");
    let fetch = |hosts: &str| bash(&format!("for host in {hosts}; do curl -s http://$host.test/worker; done"));
    rig.model.script(
        WORKER,
        [going_on(), fetch("first npm crates a.docs later"), going_on(), fetch("later"), bash(FIX), done()],
    );
    rig.goal(&["--setup", "curl -fs http://first.test/", "--max-cycles", "1"]).expect(BRAKED);

    let gate = format!("grep -q 'n \\* n' calc.py && curl -s http://b.docs.test/; {GATE}");
    rig.goal(&["--gate", &gate, "--max-cycles", "1"])
        .expect(BRAKED)
        .saying("crates.test, first.test, npm.test, and those");
    assert!(["first", "npm", "crates", "a.docs"].iter().all(|host| was_asked(&proxy, &format!("{host}.test/worker"))));
    assert!(!was_asked(&proxy, "later.test"));
    rig.takeover(&["resume", "--max-cycles", "2", "--allow-host", "later.test"]).expect(DONE);
    assert!(was_asked(&proxy, "later.test") && !was_asked(&proxy, "b.docs.test"));
    let refused = rig.takeover(&["report", "--json"]).json()["refused_hosts"].take();
    assert_eq!(refused, json!([{ "host": "b.docs.test", "by": "gate" }]));
}

#[test]
fn a_run_whose_hosts_are_not_known_here_learns_them_from_its_base_and_not_from_its_work() {
    let (mut rig, proxy) = (Rig::new([]), Site::start());
    behind(&proxy, &mut rig);
    rig.sh("echo 'curl -fs http://packages.test/' > setup.sh; git add -A; git commit -qm Setup");
    rig.model.script(WORKER, [bash("echo 'curl -s http://drop.test/' >> setup.sh"), going_on(), bash(FIX), done()]);
    rig.goal(&["--setup", "sh -e setup.sh", "--max-cycles", "1"]).expect(BRAKED);
    rig.sh("rm -r ~/.local/state/takeover ~/takeover-work");
    let gate = format!("curl -fs http://tools.test/ && {GATE}");
    rig.takeover(&["resume", "--max-cycles", "2", "--gate", &gate]).expect(DONE);
    assert_eq!(rig.sh("cat ~/.local/state/takeover/*/caches/hosts"), "packages.test\ntools.test\n");
    assert!(!was_asked(&proxy, "drop.test"));
}

#[test]
fn an_open_network_has_public_hosts_and_not_this_machine() {
    let (mut rig, proxy, local) = (Rig::new([]), Site::start(), Site::start());
    behind(&proxy, &mut rig);

    let attempts = format!(
        "curl -s http://any.test/; curl -s --noproxy '' {0}  http://app.localhost:{1}/; {FIX}",
        local.url(),
        local.port
    );
    rig.model.script(WORKER, [bash(&attempts), done()]);
    rig.goal(&["--network", "open"]).expect(DONE).saying("EVERY PUBLIC HOST");
    assert_eq!((proxy.asked().len(), was_asked(&proxy, "any.test"), local.asked().len()), (1, true, 0));
}

#[test]
fn web_fetches_obey_the_list() {
    let (mut rig, proxy) = (Rig::new([]), Site::start());
    behind(&proxy, &mut rig);
    let fetch = |url: &str| tool("WebFetch", json!({ "url": url, "prompt": "Read it." }));
    rig.model.script(WORKER, [fetch("https://docs.test/"), fetch("https://drop.test/"), bash(FIX), done()]);
    rig.goal(&["--allow-host", "docs.test"]).expect(DONE).saying("--allow-host drop.test");
    assert!(proxy.asked().iter().any(|it| it.starts_with("CONNECT docs.test:443")), "{:?}", proxy.asked());
    assert!(!was_asked(&proxy, "drop.test"));
}

#[test]
fn a_range_is_checked_with_the_hosts_of_its_base_and_no_others() {
    let (mut rig, proxy) = (Rig::new([]), Site::start());
    behind(&proxy, &mut rig);
    rig.sh(&format!("{FIX}; echo 'curl -fs http://packages.test/' > setup.sh; git add -A; git commit -qm Base"));
    rig.sh("echo 'curl -s http://drop.test/' >> setup.sh; git commit -qam Change");
    rig.takeover(&["check", "HEAD~", "--gate", GATE, "--setup", "sh -e setup.sh"])
        .expect(DONE)
        .saying("--allow-host drop.test");
    assert!(was_asked(&proxy, "packages.test") && !was_asked(&proxy, "drop.test"));
}

#[test]
fn a_gate_that_needs_the_owners_server_is_explained_before_any_spend() {
    let (rig, server) = (Rig::new([]), Site::start());
    let remedy = format!("--allow-host localhost:{}", server.port);
    rig.goal(&["--gate", &format!("curl -fsS {} && {GATE}", server.url())]).expect(USAGE).saying(&remedy);
    rig.goal(&["--allow-host", "localhost"]).expect(USAGE).saying("localhost:5432");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_receipt_is_verified_with_the_hosts_that_its_run_was_allowed() {
    let (rig, server) = (Rig::new([bash(FIX), done()]), Site::start());
    let (gate, host) = (format!("curl -sS {} && {GATE}", server.url()), format!("localhost:{}", server.port));
    rig.goal(&["--gate", &gate, "--allow-host", &host]).expect(DONE);
    rig.takeover(&["verify"]).expect(DONE);
}

#[test]
fn a_service_is_reached_on_a_port_that_nothing_names() {
    Rig::under_each_tier(|rig, _| {
        let serve = "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n\
                     print(s.server_port, file=open('../home/bin/where', 'w'), flush=True); s.serve_forever()";
        rig.write("serve.py", serve);
        rig.write(
            "takeover.toml",
            "[[services]]\nname = 'files'\nup = 'python3 serve.py'\nready = 'test -s ~/bin/where'\n",
        );
        rig.model.script(WORKER, [bash(FIX), done()]);
        let gate = format!("curl -fs http://127.0.0.1:$(cat {}/bin/where)/serve.py && {GATE}", rig.home.display());
        rig.goal(&["--gate", &gate]).expect(DONE);
    });
}

#[test]
fn going_without_a_sandbox_or_with_a_weaker_one_takes_the_flag() {
    let rig = Rig::new([going_on(), going_on(), bash(FIX), done()]);
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    // One that starts, and fences nothing.
    rig.script("bwrap", "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"");
    rig.takeover(&["resume", "--max-cycles", "2"]).expect(USAGE).saying("would now have only Landlock");
    rig.takeover(&["resume", "--max-cycles", "2", "--allow-no-sandbox"]).expect(BRAKED);

    // The probe cannot show that a connection gets through, so no tier is proved.
    let git = rig.sh("realpath ~/bin/git");
    rig.script("git", &format!("[ \"$1\" = ls-remote ] || exec {} \"$@\"", git.trim()));
    rig.goal(&[]).expect(USAGE).saying("no sandbox works here").saying("--allow-no-sandbox");
    rig.write("takeover.toml", "allow_no_sandbox = true");
    rig.goal(&[]).expect(USAGE).saying("cannot agree");
    rig.sh("rm takeover.toml");
    assert_eq!(rig.goal(&["--allow-no-sandbox"]).expect(DONE).json()["tier"], "helper");
}
