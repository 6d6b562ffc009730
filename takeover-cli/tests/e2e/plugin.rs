//! The plugin, the skills and the MCP server, with the real Claude Code as their user.

use std::path::Path;

use serde_json::{Value, json};
use takeover_testkit::model::{SUBAGENT, bash, done, text, tool};
use takeover_testkit::{FIX, GATE, Outcome, Running, until};

use crate::{DONE, Rig, TAKEOVER};

const TOOL: &str = "mcp__plugin_takeover_takeover__";

impl Rig {
    fn claude(&self, arguments: &[&str]) -> Outcome {
        Running::start(self.command("claude").args(arguments)).finish().expect(0)
    }

    /// The `init` message of a session that is given `prompt`.
    fn session(&self, prompt: &str, allowed: &str) -> Value {
        let session =
            self.claude(&["-p", prompt, "--output-format", "stream-json", "--verbose", "--allowedTools", allowed]);
        session.stdout.lines().flat_map(serde_json::from_str::<Value>).find(|line| line["subtype"] == "init").unwrap()
    }

    /// Sends an MCP client's requests, and returns the results.
    fn call_tools(&self, calls: &[(&str, Value)]) -> Vec<Value> {
        use std::io::{BufRead, BufReader, Write};
        use std::process::Stdio;
        let mut server =
            self.command(TAKEOVER).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut lines) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let calls =
            calls.iter().map(|(name, arguments)| ("tools/call", json!({ "name": name, "arguments": arguments })));
        let exchange = |(id, (method, params))| {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })).unwrap();
            serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()
        };
        let answers: Vec<_> = [("initialize", hello)].into_iter().chain(calls).enumerate().map(exchange).collect();
        drop(input);
        assert!(server.wait().unwrap().success());
        answers[1..].into()
    }
}

fn skills() -> Vec<String> {
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("skills")).unwrap();
    folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn claude_code_installs_the_plugin_lists_its_skills_and_calls_its_tools_but_starts_nothing_unasked() {
    let rig = Rig::new([bash(FIX), done()]);
    let run = rig.goal(&[]).expect(DONE).json();
    std::os::unix::fs::symlink(TAKEOVER, rig.home.join("bin/takeover")).unwrap();
    // Without the build folder, which installing would copy.
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().display();
    rig.sh(&format!("mkdir ../market && cp -r '{source}/.claude-plugin' '{source}/skills' ../market"));
    rig.claude(&["plugin", "validate", "--strict", "../market"]);
    rig.claude(&["plugin", "validate", "--strict", "../market/.claude-plugin/plugin.json"]);
    rig.claude(&["plugin", "marketplace", "add", "../market"]);
    rig.claude(&["plugin", "install", "takeover@takeover"]);

    let start = json!({ "goal": "Spend.", "gates": [GATE], "max_usd": 5, "max_cycles": 1 });
    rig.model.script(
        SUBAGENT,
        [tool(&format!("{TOOL}status"), json!({})), tool(&format!("{TOOL}start"), start), text("Told.")],
    );
    let init = rig.session("/takeover:takeover mend the parser", &format!("{TOOL}status,{TOOL}start"));
    assert_eq!(init["mcp_servers"][0]["status"], "connected", "{init}");
    assert!(
        skills().iter().all(|name| init["skills"].as_array().unwrap().contains(&json!(format!("takeover:{name}")))),
        "{init}"
    );
    let shown = rig.model.asked(SUBAGENT).last().unwrap().text();
    assert!(
        ["request: mend the parser", "First, a conversation", run["verified_commit"].as_str().unwrap()]
            .iter()
            .all(|it| shown.contains(it)),
        "{shown}"
    );
    assert_eq!(
        rig.takeover(&["runs", "--json"]).json()["runs"].as_array().unwrap().len(),
        1,
        "an allow rule is no approval"
    );
    let manifest: Value = serde_json::from_str(&rig.read("../market/.claude-plugin/plugin.json")).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_tools_need_figures_to_spend_and_take_no_text_for_an_option() {
    let rig = Rig::new([crate::asking("continue", "May from-the-env-file be released?"), bash(FIX), done()]);
    rig.write("takeover.toml", "review = 'off'\nmax_usd = 100\nmax_cycles = 100\n");
    rig.write(".env", "API_KEY=from-the-env-file\n");
    let work = json!({ "goal": "--help", "gates": [GATE], "criteria": ["--yes"], "max_usd": 5, "max_cycles": 1 });
    let answers = rig.call_tools(&[
        ("status", json!({})),
        ("start", json!({ "goal": "No figures." })),
        ("start", json!({ "goal": "No limit.", "max_usd": "none", "max_cycles": 1 })),
        ("fleet_validate", json!({})),
        ("dry_run", work.clone()),
        ("loops", json!({})),
        ("start", work),
    ]);
    let failed: Vec<_> = answers.iter().map(|it| it["result"]["isError"] == true || it["error"].is_object()).collect();
    assert_eq!(failed, [true, true, true, true, false, false, false], "{answers:#?}");
    until("the run brakes", || rig.status()["state"] == "braked");

    let answers = rig.call_tools(&[
        ("punchlist", json!({})),
        ("answer", json!({ "number": 1, "text": "--excuse" })),
        ("steer", json!({ "text": "--run=other" })),
        ("pause", json!({})),
        ("stop", json!({})),
        ("report", json!({})),
        ("resume", json!({ "max_usd": 6.5, "max_cycles": 2 })),
    ]);
    assert!(answers.iter().all(|it| it["result"]["isError"] == false), "{answers:#?}");
    assert_eq!(answers[0]["result"]["structuredContent"]["punchlist"][0]["question"], "May [masked] be released?");
    assert!(answers[5]["result"]["structuredContent"]["markdown"].as_str().unwrap().contains("**Goal:** --help"));
    until("the run is done", || rig.status()["state"] == "done");
    assert!(rig.shown().contains("--excuse"));
    assert!(rig.shown().contains("--run=other"));
}

#[test]
fn skills_are_installed_where_claude_code_finds_them_and_an_edited_one_is_never_touched() {
    let rig = Rig::new([]);
    rig.model.script(SUBAGENT, [text("Hello.")]);
    let outcome = |arguments: &[&str], skill: &str| {
        rig.takeover(&[&["skills", "--json"], arguments].concat()).expect(DONE).json()["skills"][skill].clone()
    };
    rig.write(rig.home.join(".claude/skills/talos/SKILL.md"), "---\nname: talos\ndescription: Mine.\n---\nMine.\n");
    assert_eq!((outcome(&["install"], "t-o"), outcome(&["install"], "t-o")), (json!("installed"), json!("current")));
    let init = rig.session("Hello.", "Read");
    assert!(skills().iter().all(|name| init["skills"].as_array().unwrap().contains(&json!(name))), "{init}");

    rig.sh("sed -i 's/First,/Never/' ~/.claude/skills/takeover/SKILL.md; rm -r ~/.claude/skills/t-o");
    assert_eq!((outcome(&["update"], "t-o"), outcome(&["install"], "takeover")), (json!("absent"), json!("kept")));
    assert_eq!(outcome(&["uninstall"], "talos-mini"), "removed");
    assert_eq!(
        rig.sh("cd ~/.claude/skills; ls; grep -c 'Never a' takeover/*; tail -1 talos/*"),
        "takeover\ntalos\n1\nMine.\n"
    );
    assert_eq!(outcome(&["install", "--project"], "talos"), "installed");
    assert!(rig.read(".claude/skills/talos/SKILL.md").starts_with("---\nname: talos\n"));
}

#[test]
fn the_build_tool_recipe_passes_its_server_to_the_worker_and_gates_on_its_command() {
    let rig = Rig::new([tool("mcp__builder__build", json!({})), done(), bash("rm broken.py; touch whole.py"), done()]);
    let recipe = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples/build-tool");
    rig.sh(&format!(
        "cp -r '{}/.' . && echo 'def (' > broken.py && git add -A && git commit -qm Tool",
        recipe.display()
    ));
    assert_eq!(rig.takeover(&["run", "Mend the build.", "--yes", "--json"]).expect(DONE).json()["cycles"], 2);
    let answered = &rig.model.asked(takeover_testkit::model::WORKER)[1].body["messages"];
    assert!(
        answered.as_array().unwrap()[1..].iter().any(|message| message.to_string().contains("broken.py:1")),
        "{answered}"
    );
}

#[test]
fn the_tools_queue_a_task_have_it_worked_and_read_the_inbox() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.write("takeover.toml", "review = 'off'\nmode = 'custom'\n");
    let answers = rig.call_tools(&[
        ("queue_add", json!({ "goal": "--issue=1", "gates": [GATE], "max_usd": 5, "max_cycles": 1 })),
        ("queue_list", json!({})),
        ("queue_stop", json!({})),
        ("queue_run", json!({ "max_usd": 5 })),
    ]);
    assert!(answers.iter().all(|it| it["result"]["isError"] == false), "{answers:#?}");
    assert_eq!(answers[1]["result"]["structuredContent"]["tasks"][0]["title"], "--issue=1");
    let stage =
        || rig.call_tools(&[("inbox", json!({}))])[0]["result"]["structuredContent"]["entries"][0]["stage"].take();
    until("it is ready", || stage() == "ready");
}
