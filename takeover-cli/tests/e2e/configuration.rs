//! Flags, `takeover.toml`, the dry run and the doctor.

use serde_json::{Value, json};
use takeover_testkit::model::{bash, done, going_on};
use takeover_testkit::{FIX, Running};

use crate::{BRAKED, DONE, Rig, TAKEOVER, USAGE};

const CONFIG: &str = "# Ours\ngoal = \"\"\"\nFix it.\nAll of it.\"\"\"\ngates = [\"sh check.sh\"]\nmax_usd = 2.5 # for now\nmax_cycles = \"none\"\n\n[roles]\nbuild = \"opus:low\"\n";

fn fact(plan: &Value, name: &str) -> String {
    plan["facts"].as_array().unwrap().iter().find(|fact| fact["name"] == name).unwrap()["value"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn nothing_starts_without_both_ceilings_and_a_go_and_json_says_why() {
    let rig = Rig::new([]);
    let cases: [(&[&str], &str); 6] = [
        (&["--max-usd", "5", "--yes"], "ceiling on cycles"),
        (&["--max-usd", "5", "--max-cycles", "2"], "no terminal"),
        (&["--max-usd", "0", "--max-cycles", "2", "--yes"], "above zero"),
        (&["--max-usd", "5", "--max-cycle", "2", "--yes"], "unexpected argument"),
        (&["--max-usd", "5", "--max-cycles", "2", "--until", "2001-01-01T00:00", "--yes"], "has passed"),
        (&["--max-usd", "5", "--max-cycles", "2", "--role", "judge=opus", "--yes"], "not one of orchestrator"),
    ];
    for (flags, why) in cases {
        let refusal =
            rig.takeover(&[&["run", "Fix it.", "--gate", "true", "--json"], flags].concat()).expect(USAGE).json();
        assert!(refusal["error"].as_str().unwrap().contains(why), "{refusal}");
    }
    rig.takeover(&["run", "Fix", "it"]).expect(USAGE).saying("needs quotes");
    rig.takeover(&["answer", "No", "thanks"]).expect(USAGE).saying("give its number");
    rig.takeover(&["status"]).expect(USAGE).saying("no runs");
    assert!(rig.model.requests().is_empty());
    assert!(!rig.repo.join(".takeover").exists());
}

#[test]
fn a_terminal_is_asked_for_roles_and_for_the_go() {
    let rig = Rig::new([bash(FIX), done()]);
    let typed = |keys: &str| {
        let driver = "import os, pty, sys\npid, tty = pty.fork()\nif not pid: os.execv(sys.argv[2], sys.argv[2:])\nos.write(tty, sys.argv[1].encode())\n\
            try:\n    while True: sys.stdout.buffer.write(os.read(tty, 999))\nexcept OSError: sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))";
        let run = [
            TAKEOVER,
            "run",
            "Fix it.",
            "--gate",
            "sh check.sh",
            "--max-usd",
            "5",
            "--max-cycles",
            "2",
            "--mode",
            "custom",
        ];
        Running::start(rig.command("python3").args(["-c", driver, keys]).args(run)).finish()
    };
    typed("\n\n\n\n\n\n").expect(USAGE).saying("Model for verify").saying("Go? [y/N]");
    assert!(rig.model.requests().is_empty());
    typed("sonnet:lwo\nsonnet:low\n\n\n\n\ny\n").expect(DONE).saying("`lwo` is not one of");
    assert_eq!(rig.model.requests()[0].route(), "claude-sonnet-5-6:low");
}

#[test]
fn flags_beat_the_file_however_it_was_saved_and_the_dry_run_shows_it_all() {
    let rig = Rig::new([]);
    let plan = |config: &str| {
        rig.write("takeover.toml", config);
        rig.takeover(&["plan", "--max-usd", "7", "--role", "research=sonnet", "--json"]).expect(DONE).json()
    };
    let clean = plan(CONFIG);
    assert_eq!(clean["items"], json!([{ "number": 1, "text": "Fix it.\nAll of it.", "status": "open" }]));
    assert_eq!(fact(&clean, "Ceilings"), "$7.00, NO LIMIT on cycles");
    assert!(fact(&clean, "Models").contains("research      sonnet "));
    assert!(fact(&clean, "Models").contains("build         opus:low"));
    assert!(fact(&clean, "Command").contains("--strict-mcp-config"));
    assert!(fact(&clean, "Rules").contains("deny rules"));
    assert!(fact(&clean, "MCP servers") == "none");
    let saved = plan(&format!("\u{feff}{}", CONFIG.replace('\n', "\r\n")));
    assert_eq!((&saved["items"], fact(&saved, "Models")), (&clean["items"], fact(&clean, "Models")));
    assert!(rig.model.requests().is_empty());
    assert!(!rig.repo.join(".takeover").exists());
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    let rig = Rig::new([]);
    let too_large = "#".repeat(2 << 20);
    for (config, complaint) in [
        ("\nmax_cycle = 3", "line 2"),
        ("max_cycle = 3", "unknown field `max_cycle`"),
        ("[fence.gate]\nread = []", "unknown field `gate`"),
        ("max_time = 90", "with its unit"),
        ("[roles]\nbuild = 'opus:hihg'", "`hihg` is not one of"),
        (&too_large, "larger than 1 MB"),
        ("[permissions]\ndeny = ['git push']", "not a permission rule"),
        ("[permissions]\nremove = ['Bash(ls)']", "not a built-in deny rule"),
        ("[fence.gates]\nread = ['~/nowhere']", "does not exist"),
    ] {
        rig.write("takeover.toml", config);
        rig.takeover(&["plan", "Fix it.", "--gate", "true", "--max-usd", "1", "--max-cycles", "1"])
            .expect(USAGE)
            .saying(complaint);
    }
}

#[test]
fn init_keeps_what_is_there_and_run_needs_nothing_more() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.write("takeover.toml", &CONFIG.replace("# Ours\n", "# Ours\nprompts = \"prompts\"\n"));
    rig.write("prompts/orders.md", "Ours: {{ charter.goal }}");
    rig.write("docs/goal.md", "\u{feff}Mend square.\r\n");
    let init = ["init", "--goal-file", "goal.md", "--max-usd", "9", "--role", "verify=sonnet", "--until", "07:00"];
    rig.within("docs", &init).expect(DONE);
    insta::assert_snapshot!(rig.read("takeover.toml"), @r#"
    # Ours
    prompts = "prompts"
    gates = ["sh check.sh"]
    max_usd = 9 # for now
    max_cycles = "none"
    goal_file = "docs/goal.md"
    until = "07:00"

    [roles]
    build = "opus:low"
    verify = "sonnet"
    "#);
    rig.takeover(&["run", "--yes", "--until", "none"]).expect(DONE);
    assert!(rig.shown().contains("Ours: Mend square."));
}

#[test]
fn the_doctor_names_each_fault_with_its_remedy_and_calls_no_model() {
    let mut rig = Rig::new([]);
    let healths = |rig: &Rig, gate, code| {
        let report = rig.takeover(&["doctor", "--gate", gate, "--json"]).expect(code).json();
        let unwell = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["health"] != "ok" && check["name"] != "disk");
        unwell
            .map(|check| format!("{} {} {}", check["name"], check["health"], check["remedy"] != ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(healths(&rig, "sh check.sh", DONE), [r#""gates" "warn" true"#]);
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.forbid_bubblewrap();
    assert_eq!(
        healths(&rig, "pytset", USAGE),
        [r#""sandbox" "warn" true"#, r#""agent" "fail" true"#, r#""gates" "fail" true"#]
    );
    assert!(rig.model.requests().is_empty());
    assert!(!rig.repo.join(".takeover").exists());
}

#[test]
fn a_reloaded_file_is_taken_whole_and_flags_still_beat_it() {
    let rig = Rig::new([bash("touch a"), done()]);
    let config = "gates = ['true']\nmax_cycles = 9\n";
    rig.write("takeover.toml", &format!("{config}[fence.gates]\npass_env = ['A_TOKEN']"));
    rig.goal(&["--max-cycles", "1"]).expect(crate::BRAKED).saying("A_TOKEN");
    rig.write("takeover.toml", config);
    let resumed = rig.takeover(&["resume", "--reload-config"]).expect(crate::BRAKED).saying("sh check.sh");
    assert!(!resumed.stderr.contains("A_TOKEN"));
    assert!(rig.status()["cycles"] == 1);
}

#[test]
fn a_reloaded_file_cannot_change_the_task_in_silence() {
    let rig = Rig::new([going_on(), bash(FIX), done()]);
    let file = |goal: &str, criteria: &str| {
        let terms = "gates = ['sh check.sh']\nmax_usd = 9\nmax_cycles = 1\nreview = 'off'";
        rig.write("takeover.toml", &format!("goal = '{goal}'\ncriteria = [{criteria}]\n{terms}"));
    };
    file("Fix it.", "'It squares.'");
    rig.takeover(&["run", "--yes"]).expect(BRAKED);
    let resume = ["resume", "--reload-config", "--max-cycles", "2"];
    for (goal, criteria) in [("Fix it.", "'It squares.', 'It cubes.'"), ("Fix more.", "'It squares.'")] {
        file(goal, criteria);
        rig.takeover(&resume).expect(USAGE).saying("another goal or a new criterion");
    }
    file("Fix it.", "'It squares.'");
    rig.takeover(&resume).expect(DONE);
}
