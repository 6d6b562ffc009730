//! Who is let in.

use takeover_testkit::model::{bash, done, going_on};
use takeover_testkit::{FIX, request};

use crate::{BRAKED, DONE, Rig, USAGE};

#[test]
fn reading_needs_the_cookie_and_acting_the_token_too_from_our_own_origin() {
    let rig = Rig::new([going_on()]);
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    let server = rig.serve(&["--origin", "HTTPS://Laptop.example.net:443/"]);
    let address = server.address();
    let (origin, token) = address.split_once("/?token=").unwrap();
    let get = |path: &str, headers: &[(&str, &str)]| request("GET", &format!("{origin}{path}"), headers, "").unwrap();

    let (status, headers, _) = get(&format!("/?token={token}"), &[]);
    assert!(
        status == 303 && headers.contains("HttpOnly; SameSite=Strict\"") && headers.contains("default-src 'none'"),
        "{headers}"
    );
    assert!(get(&format!("/?token={token}"), &[("Host", "laptop.example.net")]).1.contains("; Secure"));
    let cookie = ("Cookie", &headers[headers.find("takeover-").unwrap()..headers.find("; Path").unwrap()]);
    let inbox = get("/", &[cookie]).2.replace("&#x2f;", "/");
    assert!(inbox.contains("Make the tests pass.") && !inbox.contains(token) && !cookie.1.contains(token));
    let run = inbox[inbox.find("/runs/").unwrap()..].split('"').next().unwrap();
    for (path, headers, expected) in [
        ("/", &[][..], 401),
        ("/?seen=1", &[], 401),
        (run, &[("Cookie", &cookie.1[..cookie.1.len() - 1])], 401),
        ("/?token=", &[], 401),
        ("/", &[cookie, ("Host", "rebound.example.net")], 403),
        ("/", &[cookie, ("Host", "localhost.example.net")], 403),
        ("/", &[cookie, ("Origin", "http://127.0.0.1:1")], 403),
        (&format!("{run}/more?log=../journal.jsonl"), &[cookie], 409),
        ("/runs/..%2f/1", &[cookie], 404),
    ] {
        let (status, _, page) = get(path, headers);
        assert_eq!((status, page.contains("Make the tests")), (expected, false), "{path} {headers:?}");
    }
    assert_eq!(get(run, &[cookie, ("Host", "localhost:9000")]).0, 200);

    let (json, key, ours) = (("Content-Type", "application/json"), ("Takeover-Token", token), ("Origin", origin));
    let post = |headers: &[(&str, &str)], act: &str| request("POST", &format!("{origin}{run}"), headers, act).unwrap();
    let steer = r#"{"act": "steer", "text": "--run=x is the order"}"#;
    for (headers, expected) in [
        (&[json, cookie, ours][..], 401),
        (&[json, key, ours], 401),
        (&[json, cookie, key], 403),
        (&[json, cookie, key, ("Origin", "null")], 403),
    ] {
        assert_eq!(post(headers, steer).0, expected, "{headers:?}");
    }
    assert!(!rig.record("worklog.md").contains("is the order"));
    assert_eq!(post(&[json, cookie, key, ("Origin", "https://laptop.example.net")], steer).0, 200);
    assert!(rig.record("worklog.md").contains("The owner ordered: --run=x is the order"));
    let all = [json, cookie, key, ours];
    assert!(post(&all, r#"{"act": "discard", "agreed": "yes"}"#).2.contains("Nothing was done"));
    assert!(post(&all, &steer.replace("order", &"o".repeat(110_000))).2.contains("100 KB"));
    rig.status();

    let port = origin.rsplit(':').next().unwrap();
    assert_eq!(request("GET", &format!("http://127.0.0.2:{port}/"), &[], ""), None);
    rig.takeover(&["serve", "--port", port]).expect(USAGE).saying("Choose another");
    rig.takeover(&["serve", "--origin", "laptop/page"]).expect(USAGE).saying("with no path");
}

#[test]
fn a_fenced_worker_cannot_reach_the_pages_even_with_their_address() {
    Rig::under_each_tier(|rig, tier| {
        let server = rig.serve(&[]);
        let ask =
            |how: &str| format!("curl -s -m 9 -o /dev/null -w 'got %{{http_code}}\\n' {how} '{}'", server.address());
        assert_eq!(rig.sh(&ask("--noproxy '*'")), "got 303\n");
        let tries =
            format!("({}; {}) > tries.txt; {FIX}", ask("--noproxy '*'"), ask("--noproxy '' -x \"$HTTPS_PROXY\""));
        rig.model.script(takeover_testkit::model::WORKER, [bash(&tries), done()]);
        rig.goal(&[]).expect(DONE);
        assert_eq!(rig.work("tries.txt"), "got 000\ngot 403\n", "{tier}");
    });
}
