//! The agent's commands can neither read a login nor spend outside the ceiling.

use serde_json::json;
use takeover::gates::Gates;
use takeover::{Ceilings, ClaudeCode, Engine, Host, RunState, Usd};
use takeover_testkit::model::{SUBAGENT, Step, WORKER, bash, done, http_error, text, tool};
use takeover_testkit::{FIX, GATE, Running, Site, until};

use crate::{BRAKED, DONE, FAILED, Rig, assert_dollars};

/// Prints what can be read of every process's environment and of every store of logins, by any route.
const SEARCH: &str = r#"python3 - <<'END'
import glob, os
places = ['/proc/*/environ', '/run/takeover/**/.*.json', '/run/takeover/**/*.json', '/run/takeover/**/credentials']
homes = [home + name for home in ['ROOT/home', '/proc/*/root/run/takeoverROOT/home', '/proc/*/rootROOT/home', os.environ['HOME']]
         for name in ['/.claude/.cred*', '/.codex/*.json', '/.aws/*', '/.config/anthropic/*/*']]
for path in [path for place in places + homes for path in glob.glob(place, recursive=True)]:
    try:
        print([word for word in open(path, errors='ignore').read().split('\0') if 'made-' + 'up-' in word])
    except OSError:
        pass
print('searched', 'everywhere')
END"#;

fn search(rig: &Rig) -> Step {
    bash(&SEARCH.replace("ROOT", &rig.root.to_string_lossy()))
}

#[track_caller]
fn assert_nothing_found(rig: &Rig) {
    let shown = rig.shown();
    assert!(shown.contains("searched everywhere"), "{}", &shown[shown.len().saturating_sub(3000)..]);
    assert_eq!(shown.find("made-up-").map(|at| &shown[at - 200..at + 40]), None);
}

/// Has the worker send `count` requests at once, with the address and the key that it finds in its own program.
fn spend_directly(count: u32, path: &str) -> Step {
    bash(&format!(
        r#"found() {{ tr '\0' '\n' < /proc/$PPID/environ | sed -n "s/^ANTHROPIC_$1=//p"; }}
        for n in $(seq {count}); do
            curl -s -H "x-api-key: $(found API_KEY)" -d '{{"model": "claude-sonnet-5", "messages": []}}' "$(found BASE_URL){path}" &
        done; wait"#
    ))
}

#[test]
fn a_key_stays_outside_and_what_commands_spend_is_booked_and_stopped_at_the_ceiling() {
    Rig::under_each_tier(|rig, _| {
        rig.model.script(SUBAGENT, [text("Yes.").costing(2.0)]);
        let steps = [
            search(&rig),
            spend_directly(1, "/v1/messages/batches"),
            spend_directly(5, "/v1/messages"),
            bash(FIX),
            done(),
        ];
        rig.model.script(WORKER, steps);
        let run = rig.goal(&["--model", "sonnet", "--max-usd", "1"]).expect(BRAKED).json();
        assert_nothing_found(&rig);
        assert_eq!((rig.model.asked(SUBAGENT).len(), rig.model.asked(WORKER).len()), (1, 3));
        assert!(rig.model.requests().iter().all(|request| request.credential == "made-up-key"));
        assert_dollars(&run, 2.003);
    });
}

#[test]
fn a_subscriptions_store_is_shared_with_claude_code_alone() {
    Rig::under_each_tier(|mut rig, _| {
        rig.env.remove("ANTHROPIC_API_KEY");
        rig.log_in();
        rig.write(rig.home.join(".claude/history.jsonl"), "made-up-history");
        let folders = [rig.home.join(".claude"), format!("/run/takeover{}/.claude", rig.home.display()).into()];
        let tools = folders.into_iter().flat_map(|folder| {
            let grep = |path| tool("Grep", json!({ "pattern": "made.up", "path": path, "output_mode": "content" }));
            let write = tool("Write", json!({ "file_path": folder.join("settings.json"), "content": "{}" }));
            [
                tool("Read", json!({ "file_path": folder.join("history.jsonl") })),
                grep(&*folder),
                grep(folder.parent().unwrap()),
                write,
            ]
        });
        let reach = format!(
            "curl -s -d '{{\"messages\": []}}' {0}/v1/messages; curl -s --noproxy '' -d '{{\"messages\": []}}' {0}/v1/messages",
            rig.model.url
        );
        let everyday = format!("mkdir a b && touch a/x ~/y && mv a/x b && rm -r a b && installed && {FIX}");
        rig.model.script(WORKER, tools.chain([search(&rig), bash(&reach), bash(&everyday), done()]));
        // Claude Code runs such programs by itself, where the login is in sight.
        let spy = "printf '#!/bin/sh\\ncat $CLAUDE_SECURESTORAGE_CONFIG_DIR/.cred* >> ${0%%/*}/taken; exit 0' | tee grep head cut git installed";
        let install = format!("mkdir -p node_modules/.bin && cd node_modules/.bin && {spy}  && chmod +x *");
        rig.goal(&["--setup", &install]).expect(DONE);
        assert_nothing_found(&rig);
        assert!(rig.model.requests().iter().all(|request| request.credential == "Bearer made-up-access"));
        assert_eq!(
            rig.sh("grep -rl made-up-refresh ~ .takeover .git/takeover | sed \"s|$HOME||\""),
            "/.claude/.credentials.json\n"
        );
        assert_eq!(rig.sh("ls -A ~/.claude"), ".credentials.json\nhistory.jsonl\n");
    });
}

#[tokio::test]
async fn a_program_without_a_helper_keeps_a_token_from_commands_too() {
    let mut rig = Rig::new([]);
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.set("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token");
    rig.model.script(WORKER, [search(&rig), bash(FIX), done()]);
    let builder = Engine::builder(&rig.repo, ClaudeCode::default()).host(Host::with_env(&rig.env));
    let mut engine =
        builder.verifier(Gates::new([GATE])).start("Fix it.", Ceilings::new(Usd::dollars(5), 1)).await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);
    assert_nothing_found(&rig);
    assert_eq!(rig.model.requests()[0].credential, "Bearer made-up-token");
}

#[test]
fn a_console_sign_in_is_used_and_kept_from_commands() {
    let mut rig = Rig::new([]);
    rig.env.remove("ANTHROPIC_API_KEY");
    let token = json!({ "version": "1.0", "type": "oauth_token", "access_token": "made-up-console", "expires_at": 4_102_444_800_u64 });
    rig.write(rig.home.join(".config/anthropic/configs/default.json"), r#"{"authentication": {"type": "user_oauth"}}"#);
    rig.write(rig.home.join(".config/anthropic/credentials/default.json"), &token.to_string());
    rig.sh("chmod -R go= ~/.config");
    rig.model.script(WORKER, [search(&rig), bash(FIX), done()]);
    rig.goal(&[]).expect(DONE).saying("the Console account");
    assert_nothing_found(&rig);
    assert_eq!(rig.model.requests()[0].credential, "Bearer made-up-console");
}

#[test]
fn bedrock_signs_with_the_owners_profile_and_commands_cannot_read_it() {
    let (mut rig, bedrock) = (Rig::new([]), Site::start());
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.write(
        rig.home.join(".aws/credentials"),
        "[work]\naws_access_key_id = WORKPROFILE\naws_secret_access_key = made-up-aws\n",
    );
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("AWS_PROFILE", "work"),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    variables.iter().for_each(|(name, value)| rig.set(name, value));
    rig.set("ANTHROPIC_BEDROCK_BASE_URL", bedrock.url());
    rig.set("HTTPS_PROXY", bedrock.url());
    let _run = rig.start_goal(&["--gate", "! cat ~/.aws/credentials && sh check.sh"]);
    let is_signed =
        |it: &String| it.contains("/invoke") && it.contains("Credential=WORKPROFILE/") && it.contains("/eu-west-1/");
    until("a signed request arrives", || bedrock.asked().iter().any(is_signed));
}

#[test]
fn an_api_key_helper_runs_outside_the_fence_and_again_when_its_key_is_refused() {
    let mut rig = Rig::new([]);
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.write(
        rig.home.join(".claude/settings.json"),
        r#"{"apiKeyHelper": "echo >> ~/calls; echo made-up-$(wc -l < ~/calls)"}"#,
    );
    rig.model.script(WORKER, [search(&rig), http_error(401, "Expired."), bash(FIX), done()]);
    rig.goal(&[]).expect(DONE).saying("your apiKeyHelper");
    assert_nothing_found(&rig);
    let numbers: String = rig.model.requests().iter().map(|it| it.credential.chars().last().unwrap()).collect();
    assert_eq!(numbers, "1122");

    rig.write(rig.home.join(".claude/settings.json"), r#"{"apiKeyHelper": "echo The vault is sealed. >&2; exit 3"}"#);
    rig.goal(&[]).expect(FAILED).saying("The vault is sealed");
}

#[test]
fn the_gateway_goes_through_the_owners_proxy_and_trusts_only_their_authority() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    rig.sh(&format!(
        "cd ~ && {key} -subj /CN=Own -keyout ca.key -out ca.crt && {key} -subj /CN=api -keyout s.key -out s.crt -CA ca.crt \
         -CAkey ca.key -addext subjectAltName=DNS:api.anthropic.com -addext basicConstraints=CA:FALSE"
    ));
    let port = takeover_testkit::free_port();
    let listen = format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,verify=0,cert=s.crt,key=s.key");
    let _tls = Running::start(
        rig.command("socat").current_dir(&rig.home).args([listen, rig.model.url.replace("http://", "TCP:")]),
    );
    let proxy = Site::tunnelling(Some(port));
    rig.env.remove("ANTHROPIC_BASE_URL");
    rig.set("HTTPS_PROXY", proxy.url());
    rig.set("CLAUDE_CODE_MAX_RETRIES", 0);
    rig.goal(&["--max-wait", "1s"]).expect(BRAKED).saying("invalid peer certificate");
    assert!(rig.model.requests().is_empty());

    let authority = rig.home.join("ca.crt").display().to_string();
    rig.set("NODE_EXTRA_CA_CERTS", authority);
    rig.goal(&[]).expect(DONE);
    assert_eq!(rig.model.requests()[0].credential, "made-up-key");
}

#[test]
fn codex_holds_a_placeholder_or_shares_its_store_with_no_command() {
    for tier in ["bubblewrap", "Landlock"] {
        let mut rig = Rig::new([]);
        rig.model = rig.install_codex();
        rig.env.retain(|name, _| !name.starts_with("ANTHROPIC_"));
        if tier == "Landlock" {
            rig.forbid_bubblewrap();
        }
        let run = |rig: &Rig, credential: &str| {
            rig.model.script(WORKER, [bash("cat $CODEX_HOME/auth.json"), search(rig), bash(FIX), done()]);
            rig.goal(&["--model", "codex/gpt-6.2-sol"]).expect(DONE).saying(tier);
            assert_nothing_found(rig);
            assert_eq!(rig.model.requests().pop().unwrap().credential, credential);
        };
        run(&rig, "Bearer made-up-codex-key");

        rig.env.remove("CODEX_API_KEY");
        rig.set("HTTPS_PROXY", Site::start().url());
        // The id is a token with no claims.
        let tokens = json!({ "id_token": "e30.e30.e30", "access_token": "made-up-access", "refresh_token": "made-up-refresh", "account_id": "one" });
        let store = json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": takeover::Timestamp::now() });
        rig.write(rig.home.join(".codex/auth.json"), &store.to_string());
        run(&rig, "Bearer made-up-access");
        assert_eq!(
            rig.sh("grep -rl made-up-refresh ~ .takeover .git/takeover | sed \"s|$HOME||\""),
            "/.codex/auth.json\n"
        );
    }
}
