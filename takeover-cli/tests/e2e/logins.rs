//! A key goes only where it is meant to, and only the account that was shown is billed.

use serde_json::json;
use takeover_testkit::model::{Model, WORKER, bash, done, going_on};
use takeover_testkit::{FIX, until};

use crate::{DONE, Rig, USAGE};

#[test]
fn the_gateway_and_key_in_the_owners_settings_are_used_and_a_projects_gateway_is_refused() {
    let mut rig =
        Rig::new([bash(&format!("echo switch=[$CLAUDE_CODE_GIT_BASH_PATH] key=[$ANTHROPIC_API_KEY]; {FIX}")), done()]);
    let env = json!({ "ANTHROPIC_BASE_URL": rig.model.url, "ANTHROPIC_API_KEY": rig.env.remove("ANTHROPIC_API_KEY") });
    rig.write(rig.home.join(".claude/settings.json"), &format!("\u{feff}{}", json!({ "env": env })));
    let shells = Model::start();
    rig.set("ANTHROPIC_BASE_URL", &shells.url);
    rig.set("CLAUDE_CODE_GIT_BASH_PATH", "/bin/bash");
    rig.write("takeover.toml", "[fence.worker]\npass_env = ['CLAUDE_CODE_GIT_BASH_PATH']\n");

    rig.write(".claude/settings.local.json", &json!({ "env": { "ANTHROPIC_BASE_URL": shells.url } }).to_string());
    rig.goal(&[]).expect(USAGE).saying("settings.local.json sets ANTHROPIC_BASE_URL");
    rig.sh("rm -r .claude");
    rig.goal(&[]).expect(DONE);
    assert!(shells.requests().is_empty());
    assert!(rig.shown().contains("switch=[/bin/bash] key=[]"));
}

#[test]
fn the_schedulers_service_keeps_the_way_to_the_login_and_no_password() {
    let mut rig = Rig::new([]);
    rig.set("CLAUDE_CONFIG_DIR", "/work-account");
    rig.set("HTTPS_PROXY", "http://me:made-up-password@127.0.0.1:9");
    let unit = rig.takeover(&["loop", "service", "systemd"]).expect(DONE).saying("HTTPS_PROXY holds a secret").stdout;
    assert_eq!(
        ["CLAUDE_CONFIG_DIR=/work-account", "ANTHROPIC_BASE_URL=", "HTTPS_PROXY"].map(|it| unit.contains(it)),
        [true, true, false]
    );
}

#[test]
fn a_loop_is_billed_to_no_account_but_the_one_that_was_shown() {
    let mut rig = Rig::new([going_on(), going_on()]);
    let scheduler_leaves = |rig: &Rig| {
        until("the scheduler leaves", || rig.takeover(&["loop", "list", "--json"]).json()["scheduler_pid"].is_null())
    };
    rig.add_loop("first", &["--every", "1h"]).expect(DONE);
    rig.until_loop("first", "fires", 1);
    rig.set("ANTHROPIC_API_KEY", "another-made-up-key");
    rig.add_loop("second", &["--every", "1h"]).expect(USAGE).saying("the loop first has another login");

    rig.takeover(&["loop", "pause", "first"]).expect(DONE);
    scheduler_leaves(&rig);
    rig.takeover(&["loop", "resume", "first", "--every", "1s", "--count", "2"]).expect(DONE);
    rig.until_loop("first", "state", "halted");
    rig.takeover(&["loop", "list"]).expect(DONE).saying("the scheduler has another login");
    assert_eq!(rig.model.asked(WORKER).len(), 1);

    scheduler_leaves(&rig);
    rig.takeover(&["loop", "resume", "first", "--pay", "api-key"]).expect(DONE);
    rig.until_loop("first", "state", "stopped");
    assert_eq!(rig.model.asked(WORKER).len(), 2);
}

#[test]
fn a_policy_that_voids_the_permission_rules_is_refused_before_any_spend() {
    let rig = Rig::new([]);
    rig.write(rig.home.join("policy/managed-settings.json"), r#"{"allowManagedPermissionRulesOnly": true}"#);
    let claude = rig.sh("realpath \"$(command -v claude)\"");
    let with_policy = "bwrap --dev-bind / / --tmpfs /etc --ro-bind ~/policy /etc/claude-code";
    rig.script("claude", &format!(r#"exec {with_policy} '{}' "$@""#, claude.trim()));
    rig.goal(&[]).expect(USAGE).saying("allowManagedPermissionRulesOnly");
    assert!(rig.model.requests().is_empty());
}
