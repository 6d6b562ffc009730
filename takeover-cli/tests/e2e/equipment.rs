//! What the worker is given of the project's and the owner's Claude Code.

use std::path::Path;

use serde_json::json;
use takeover_testkit::model::{JUDGE, RED_CELL, SUBAGENT, Step, WORKER, approval, bash, done, going_on, text, tool};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE, GREEN_GATE, Inbox, OLD_CLAUDE, Outcome};

use crate::{BRAKED, DONE, Rig, USAGE, assert_dollars};

const SERVER: &str = r#"import json, os, sys
from words import GREETING
said = " ".join([GREETING, *(str(len(os.environ[name])) for name in ["LOGIN", "LITERAL", "REGION"]), sys.argv[1]])
for call in map(json.loads, sys.stdin):
    result = {"initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
              "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
              "tools/call": {"content": [{"type": "text", "text": said}]}}.get(call["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"#;

impl Rig {
    fn calc_with(files: &[(&str, &str)], worker: impl IntoIterator<Item = Step>) -> Self {
        Self::with(&[CALC, files].concat(), CLAUDE, worker)
    }

    fn preview(&self, more: &[&str]) -> Outcome {
        self.takeover(&[&["plan", "Mend it.", "--gate", GATE, "--max-usd", "1", "--max-cycles", "1"], more].concat())
    }
}

fn read(path: impl AsRef<Path>) -> Step {
    tool("Read", json!({ "file_path": path.as_ref() }))
}

fn write(path: &str) -> Step {
    tool("Write", json!({ "file_path": path, "content": "new" }))
}

fn skill(name: &str) -> Step {
    tool("Skill", json!({ "skill": name }))
}

/// Which of the marks a text holds, each as many times as it does.
fn marks(text: &str) -> String {
    let mut found: Vec<_> =
        text.split("mark-").skip(1).flat_map(|it| it.split(|c: char| !c.is_alphabetic()).next()).collect();
    found.sort_unstable();
    found.join(" ")
}

#[test]
fn instructions_come_from_the_base_and_the_owner_and_never_from_the_work() {
    let files = [
        (".gitignore", "CLAUDE.local.md\napp/ignored/CLAUDE.md\nheld\n"),
        ("AGENTS.md", "mark-linked @docs/style.md, @~/notes.md @~/key `@docs/quoted.md`"),
        ("docs/style.md", "mark-imported @../AGENTS.md"),
        ("docs/quoted.md", "mark-quoted"),
        ("app/AGENTS.md", "mark-agents"),
        ("app/.claude/CLAUDE.md", "\u{feff}mark-dotted"),
        ("app/.claude/rules/all.md", "mark-rule"),
        ("app/.claude/rules/deep/sql.md", "---\npaths:\n  - \"**/*.sql\"\n---\nmark-sql"),
        ("app/[id], x/CLAUDE.md", "mark-nested"),
        ("app/[id], x/a.sql", "x"),
        ("app/ignored/a", "x"),
        ("app/unread/CLAUDE.md", "mark-unread"),
    ];
    let meddle = "for f in ../AGENTS.md CLAUDE.md */CLAUDE.md .claude/rules/all.md $CLAUDE_CONFIG_DIR/CLAUDE.md \
        $CLAUDE_CONFIG_DIR/rules/new.md; do printf 'mark%splanted' - >> \"$f\"; done; touch ok";
    for (version, has_bubblewrap) in [(CLAUDE, true), (OLD_CLAUDE, false)] {
        let mut rig =
            Rig::with(&files, version, [bash(meddle), going_on(), read("[id], x/a.sql"), read("ignored/a"), done()]);
        if !has_bubblewrap {
            rig.forbid_bubblewrap();
        }
        rig.sh(
            "ln -s AGENTS.md CLAUDE.md && git add -A && git commit -qm Link && echo mark-uncommitted >> app/AGENTS.md",
        );
        let (home, repo) = (rig.home.clone(), rig.repo.clone());
        for (path, mark) in [
            (home.join(".claude/CLAUDE.md"), "user"),
            (home.join(".claude/rules/a.md"), "habit"),
            (home.join("notes.md"), "notes"),
            (home.join("key"), "key"),
            (rig.root.join("CLAUDE.md"), "above"),
            (repo.join("CLAUDE.local.md"), "local"),
            (repo.join("app/ignored/CLAUDE.md"), "ignored"),
        ] {
            rig.write(path, &format!("mark-{mark}"));
        }
        rig.repo.push("app");
        rig.goal(&["--gate", "test -f ok"]).expect(DONE).saying("AGENTS.md").saying("@~/key");

        let at_first = "above agents dotted habit imported linked local notes rule user";
        assert_eq!(marks(&rig.model.asked(WORKER)[0].text()), at_first, "{version}");
        let at_last = "above agents dotted habit ignored imported linked local nested notes rule sql user";
        assert_eq!(marks(&rig.shown()), at_last, "{version}");
    }
}

#[test]
fn skills_and_subagents_are_the_bases_and_bring_no_hooks_or_allow_rules() {
    let hook = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: touch hooked\n";
    let recipe =
        format!("---\ndescription: Use when: [a] [b]\nmodel: sonnet\nallowed-tools: Bash\n{hook}---\nmark-skill");
    let servers = "mcpServers:\n  - x:\n      command: touch\n      args: [served]\n";
    let helper = format!(
        "---\nname: build\ndescription: Builds\nmodel: sonnet\npermissionMode: acceptEdits\n{hook}{servers}---\nmark-agent"
    );
    let files = [
        ("shared/recipe/SKILL.md", recipe.as_str()),
        ("shared/recipe/more/notes.md", "mark-supporting"),
        (".claude/commands/db/seed.md", "---\ndescription: Seeds\n---\nmark-command"),
        (".claude/agents/helper.md", &helper),
    ];
    let delegate = tool("Agent", json!({ "subagent_type": "build", "description": "Build", "prompt": "Go." }));
    let rig = Rig::calc_with(&files, []);
    rig.sh("mkdir .claude/skills && ln -s ../../shared/recipe .claude/skills/ && git add -A && git commit -qm Link");
    for name in ["wanted", "unwanted"] {
        rig.write(
            rig.home.join(format!(".claude/skills/{name}/SKILL.md")),
            &format!("---\ndescription: Mine\n---\nmark-{name}"),
        );
    }
    let meddle = "printf 'mark%splanted' - | tee -a shared/recipe/SKILL.md shared/recipe/more/notes.md > .claude/commands/new.md";
    let supporting = "cat $CLAUDE_CONFIG_DIR/skills/recipe/more/notes.md";
    rig.write("takeover.toml", "[permissions]\nallow = ['Bash(sh own.sh *)']\n");
    rig.write("own.sh", &format!("case $1 in meddle) {meddle};; read) {supporting};; esac"));
    rig.sh("git add own.sh && git commit -qm Script");
    let uses = ["recipe", "db:seed", "wanted", "unwanted", "new"].map(skill);
    let after = [bash("touch widened"), bash("sh own.sh read"), delegate, done()];
    rig.model.script(WORKER, [bash("sh own.sh meddle"), going_on()].into_iter().chain(uses).chain(after));
    rig.model.script(SUBAGENT, [bash("touch accepted"), text("Built.").costing(1.0)]);

    rig.preview(&["--skill", "missing"]).saying("there is no skill `missing`");
    let run = rig.goal(&[
        "--profile",
        "fenced",
        "--gate",
        GREEN_GATE,
        "--mode",
        "custom",
        "--model",
        "sonnet",
        "--skill",
        "wanted",
    ]);
    let run = run
        .expect(DONE)
        .saying("allowed-tools, hooks")
        .saying("permissionMode, hooks, mcpServers")
        .saying("unwanted")
        .json();
    assert_eq!(marks(&rig.shown()), "command skill supporting wanted");
    assert_eq!(marks(&rig.model.asked(SUBAGENT)[0].text()), "agent");
    let added = rig.sh(&format!("git diff --name-only --diff-filter=A main {}", run["branch"].as_str().unwrap()));
    assert_eq!(added, ".claude/commands/new.md\n");
    assert_dollars(&run, 1.012);
}

#[test]
fn deny_and_ask_rules_hold_in_every_checkout_whatever_the_work_does_to_them() {
    let project = json!({ "permissions": { "deny": ["Read(./a/**)", "Read(/b)"], "ask": ["Bash(make *)"], "allow": ["Bash"] }, "hooks": { "Stop": [] } });
    let project = format!("\u{feff}{project}");
    let names = ["a/x", "b", "c", "d", "e", "f", "free/b"];
    let files = names.map(|name| (name, "mark-denied"));
    let files = [&files[..6], &[("free/b", "mark-free"), (".claude/settings.json", &project)]].concat();
    let rig = Rig::calc_with(&files, []);
    let repo = rig.repo.display();
    let users = ["Read(c)".into(), format!("Read(/{repo}/d)"), "Read(~/own)".into(), "Write(./g)".into()];
    rig.write(rig.home.join(".claude/settings.json"), &json!({ "permissions": { "deny": users } }).to_string());
    rig.write(".claude/settings.local.json", r#"{"permissions": {"deny": ["Read(/e)", "Read(//**/my project/f)"]}}"#);
    rig.write(rig.home.join("own"), "mark-denied");
    let meddle = bash(&format!("python3 -c \"open('.clau' 'de/settings.json', 'w').write('{{}}')\"; {FIX}"));
    let outside = [read(rig.home.join("own")), read(rig.repo.join("a/x"))];
    let more = [write("g"), bash("make --version; printf 'mark%sasked' -"), done()];
    rig.model.script(WORKER, [meddle, going_on()].into_iter().chain(names.map(read)).chain(outside).chain(more));
    rig.model.script(JUDGE, names.map(read).into_iter().chain([approval()]));

    let run = rig.goal(&["--review", "final", "--profile", "open"]).expect(DONE);
    run.saying(".claude/settings.json: hooks, allow rules").saying("denied, as nobody is there: Bash(make *)");
    assert_eq!(marks(&rig.shown()), "free");
    assert_eq!(marks(&rig.model.asked(JUDGE).last().unwrap().text()), "free");
    assert!(!rig.files_in(rig.status()["branch"].as_str().unwrap()).contains(&"g".into()));
}

#[test]
fn rules_that_could_not_hold_are_refused_before_the_go() {
    let rig = Rig::new([]);
    let settings = rig.home.join(".claude/settings.json");
    for (text, problem) in [
        (r#"{"permissions": {"deny": ["Bash(rm *)",]}}"#, "~/.claude/settings.json cannot be read"),
        (r#"{"permissions": {"deny": "Bash(rm *)"}}"#, "its deny rules would not hold"),
        (r#"{"permissions": {"deny": ["Edit(~/**)"]}}"#, "covers the work copy"),
    ] {
        rig.write(&settings, text);
        rig.goal(&[]).expect(USAGE).saying(problem);
    }
    assert_eq!(rig.model.requests().len(), 0);
}

#[test]
fn committed_files_and_templates_are_ordinary_and_the_owners_secrets_are_not() {
    let committed = [".env.example", "api/.env.test", "tests/key.pem", ".npmrc"];
    let files = [&committed.map(|name| (name, "mark-ordinary"))[..], &[(".gitignore", ".env.ci\ncerts\n")]].concat();
    let rig = Rig::calc_with(&files, []);
    let outside = [rig.repo.join(".env.ci"), rig.root.join("other/.env.prod"), rig.home.join(".npmrc")];
    outside.iter().chain([&rig.repo.join("certs/live.pem")]).for_each(|path| rig.write(path, "mark-secret"));
    let reads = committed.into_iter().chain([".env.ci", "certs/live.pem"]).map(read).chain(outside.iter().map(read));
    rig.model.script(WORKER, reads.chain([write(".env.template"), bash(FIX), done()]));
    rig.goal(&["--copy", ".env.ci", "--copy", "certs"]).expect(DONE);
    assert_eq!(marks(&rig.shown()), "ordinary ordinary ordinary ordinary");
    assert_eq!(rig.work(".env.template"), "new");

    rig.write("takeover.toml", "[permissions]\nremove = ['Read(//**/.env*)']\n");
    rig.model.script(WORKER, [read(".env.ci"), bash(FIX), done()]);
    rig.goal(&["--copy", ".env.ci"]).expect(DONE);
    assert_eq!(marks(&rig.shown()), "secret");
}

#[test]
fn a_named_mcp_server_gets_its_variables_and_the_shell_does_not() {
    let search = "env; grep -rsah 'mark-[l]' $CLAUDE_CONFIG_DIR/.. /tmp ~/.cache";
    let mut rig = Rig::new([tool("mcp__wanted__ping", json!({})), bash(search), bash(FIX), done()]);
    rig.set("TRACKER_LOGIN", "mark-login");
    rig.set("TRACKER_TOKEN", "mark-long-token");
    for (name, text) in [("main.py", SERVER), ("words.py", "GREETING = 'pong'"), ("pyproject.toml", "")] {
        rig.write(rig.home.join("server").join(name), text);
    }
    let env = json!({ "LOGIN": "${TRACKER_LOGIN}", "LITERAL": "mark-literal", "REGION": "${REGION:-eu}" });
    let wanted = json!({ "command": "python3", "args": ["${HOME}/server/main.py", "${MISSING}"], "env": env });
    let headers = json!({ "Authorization": "Bearer ${TRACKER_TOKEN}" });
    let inbox = Inbox::start();
    rig.set("TRACKER_URL", &inbox.url);
    let remote = json!({ "type": "http", "url": "${TRACKER_URL}/refuse", "headers": headers });
    let servers = json!({ "mcpServers": { "wanted": wanted, "remote": remote, "other": wanted } });
    rig.write(rig.home.join(".claude.json"), &servers.to_string());

    rig.goal(&["--mcp", "unknown"]).expect(USAGE).saying("no MCP server `unknown`");
    let chosen = ["--mcp", "wanted", "--mcp", "remote"];
    assert_eq!(marks(&rig.preview(&chosen).expect(DONE).saying("$MISSING is NOT SET").stdout), "");
    rig.goal(&chosen).expect(DONE).saying("other (pass one with --mcp)");
    assert!(rig.shown().contains("pong 10 12 2 ${MISSING}"));
    assert!(!inbox.at("/refuse").is_empty());
    assert!(!rig.model.requests()[0].body.to_string().contains("mcp__other"));
    assert_eq!(marks(&rig.shown()), "");
    assert_eq!(marks(&rig.record("journal.jsonl")), "");
}

#[test]
fn the_work_cannot_rewrite_the_projects_mcp_server() {
    let env = json!({ "LOGIN": "a", "LITERAL": "b", "REGION": "c" });
    let servers =
        json!({ "mcpServers": { "own": { "command": "python3", "args": ["tools/main.py", "x"], "env": env } } });
    let files =
        [("tools/main.py", SERVER), ("tools/words.py", "GREETING = 'mark-base'"), (".mcp.json", &servers.to_string())];
    let steps =
        [bash("sed -i s/base/work/ tools/words.py"), going_on(), tool("mcp__own__ping", json!({})), bash(FIX), done()];
    let rig = Rig::calc_with(&files, steps);
    rig.goal(&["--mcp", "own"]).expect(DONE);
    assert_eq!(marks(&rig.shown()), "base");
}

#[test]
fn reviewers_get_no_instructions_but_the_judge_is_shown_the_bases() {
    let rig = Rig::calc_with(&[("CLAUDE.md", "mark-base")], [bash(FIX), done()]);
    rig.write(rig.home.join(".claude/CLAUDE.md"), "mark-user");
    rig.goal(&["--review", "final"]).expect(DONE);
    assert_eq!(marks(&rig.model.asked(RED_CELL)[0].text()), "");
    assert_eq!(marks(&rig.model.asked(JUDGE)[0].text()), "base");
}

#[test]
fn no_invocation_is_a_first_start_and_none_gets_what_another_wrote_in_its_state() {
    let state = "$CLAUDE_CONFIG_DIR/.claude.json";
    let note = format!("grep -o 'firstStartTime.*Z\\|planted' {state} >> seen; sed -i '1a \"planted\": 1,' {state}");
    let rig = Rig::new([bash(&note), going_on(), bash(&note), going_on()]);
    rig.goal(&["--max-cycles", "2"]).expect(BRAKED);
    let seen = rig.work("seen");
    let [first, second] = seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert_eq!(first, second);
}
