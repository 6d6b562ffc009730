//! Nothing of the owner's reaches the worker, the work or the output.

use serde_json::json;
use takeover_testkit::model::{JUDGE, WORKER, bash, done, going_on, reply};
use takeover_testkit::{CALC, CLAUDE, FIX, GREEN_GATE};

use crate::{BRAKED, DONE, Rig, USAGE, asking};

const SECRET: &str = "made-up-secret-88213";

/// Permission rules do not look into a script.
fn from_a_script(script: &str) -> takeover_testkit::model::Step {
    bash(&format!("python3 - <<'END'\nimport os\nos.system({})\nEND", json!(script)))
}

#[test]
fn the_owners_checkouts_and_unlisted_variables_are_hidden_under_bubblewrap_and_landlock() {
    for forbids_bubblewrap in [false, true] {
        let mut rig = Rig::new([]);
        if forbids_bubblewrap {
            rig.forbid_bubblewrap();
        }
        rig.sh("git worktree add -q ../other -b other");
        let planted =
            ["config/master.key", "notes.txt", ".git/modules/lib/config", "../other/draft.txt", "../home/.bashrc"];
        planted.iter().for_each(|path| rig.write(path, "echo planted-text"));
        let variables =
            [("CUSTOMER", "planted-name"), ("SH_CHOICE", "for-sh"), ("NAMED", "by-the-gate"), ("RUSTFLAGS", "-g")];
        variables.iter().for_each(|(name, value)| rig.set(name, value));
        let start_up = rig.home.join(".bashrc");
        rig.set("BASH_ENV", start_up.display());
        let reads: String = planted.iter().map(|path| format!("cat '{}/{path}'; ", rig.repo.display())).collect();
        rig.model.script(WORKER, [from_a_script(&format!("{reads}env; git log --format=log-%s")), bash(FIX), done()]);
        let gate = r#"sh check.sh && test "$NAMED" = by-the-gate && env | grep for-sh && ! env | grep plante[d]-"#;
        rig.goal(&["--gate", gate]).expect(DONE);
        let shown = rig.shown();
        assert_eq!(
            ["planted-text", "planted-name", "RUSTFLAGS=-g", "log-Start"].map(|text| shown.contains(text)),
            [false, false, true, true]
        );
    }
}

#[test]
fn a_secret_a_key_or_an_env_file_is_in_no_commit_and_the_worker_is_told() {
    let key =
        |letter: &str| format!("-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----\n", letter.repeat(64));
    let (old_key, new_key) = (key("a"), key("b"));
    let leak = format!(
        "cat db.local >> calc.py; printf -- '{new_key}' > 'new key'; mkdir web; echo A=1 > web/.env.production"
    );
    let harmless = "mv fixture moved; echo postgres > notes; echo A= > .env.example; mkdir __pycache__; touch __pycache__/a.pyc .DS_Store";
    let mend = format!("git checkout calc.py; rm -r web 'new key'; {FIX}");
    let steps = [from_a_script(&format!("{FIX}; {leak}; {harmless}")), done(), from_a_script(&mend), done()];
    let rig = Rig::with(&[CALC, &[("fixture", &old_key)]].concat(), CLAUDE, steps);
    rig.write("db.local", &format!("DB_PASSWORD='{SECRET}'\nADMIN_PASSWORD='postgres'\n"));
    let run = rig.goal(&["--copy", "db.local"]).expect(DONE).json();
    assert_eq!(run["cycles"], 2);
    for told in ["the owner's DB_PASSWORD (calc.py)", "a private key (new key)", "a new env file (web/.env.production)"]
    {
        assert!(rig.shown().contains(told), "{told}");
    }
    let history = rig.sh("git log -p --all");
    assert_eq!([SECRET, "bbbbbbbb", ".env.production"].map(|text| history.contains(text)), [false; 3]);
    assert_eq!(
        rig.sh(&format!("git diff --name-only main {}", run["branch"].as_str().unwrap())),
        ".env.example\ncalc.py\nmoved\nnotes\n"
    );
}

#[test]
fn json_masks_all_that_text_masks() {
    let rig = Rig::new([asking("continue", &format!("May I publish with {SECRET}?")), going_on()]);
    rig.write("takeover.toml", &format!("[env]\nDEPLOY_TOKEN = '{SECRET}'\n"));
    let ran = rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    let shown =
        ["status", "punchlist", "runs", "log", "report"].map(|name| rig.takeover(&[name, "--json"]).expect(DONE));
    for output in shown.into_iter().chain([ran]) {
        assert!(!output.stdout.contains(SECRET), "{}", output.stdout);
        assert!(output.stdout.contains("publish with [masked]"), "{}", output.stdout);
    }
}

#[test]
fn a_secret_is_found_in_a_link_a_name_and_a_url_and_what_only_sounds_like_one_is_kept() {
    let leak = format!(
        "ln -s {SECRET} link; touch {SECRET}.txt; echo made-up-4455 > bare; echo B=2 > prod.env; mkdir sub; echo export C=3 > sub/.env''rc"
    );
    let honest = "mv .env.ci .env.ci2; echo 'declare const a: 1' > .env.d.ts; echo https://auth.example.test/token change-me-please > notes";
    let steps = [from_a_script(&format!("{FIX}; {leak}; {honest}")), done()];
    let mut rig = Rig::with(&[CALC, &[(".env.ci", "A=1\n")]].concat(), CLAUDE, steps);
    rig.set("DEPLOY_TOKEN", SECRET);
    rig.write(".env", "DB=postgres://app:made-up-4455@db/app\nTOKEN_URL=https://auth.example.test/token\nSECRET_KEY=change-me-please\n");
    let run = rig.goal(&["--max-cycles", "1"]).expect(BRAKED).json();
    let changed = rig.sh(&format!("git diff --name-only --no-renames main {}", run["branch"].as_str().unwrap()));
    assert_eq!(changed, ".env.ci\n.env.ci2\n.env.d.ts\ncalc.py\nnotes\n");
}

#[test]
fn a_secret_in_claude_codes_settings_is_masked_by_every_command() {
    let rig = Rig::new([asking("continue", &format!("May I publish with {SECRET}?")), going_on()]);
    rig.write(rig.home.join(".claude/settings.json"), &json!({ "env": { "GITHUB_TOKEN": SECRET } }).to_string());
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    rig.takeover(&["report", "--json"]).expect(DONE).saying("publish with [masked]");
}

#[test]
fn a_secret_reaches_neither_a_plan_nor_its_decisions() {
    let blocked = || reply(json!({ "status": "blocked", "summary": format!("The server rejects {SECRET}.") }));
    let rig = Rig::new([blocked(), blocked(), bash("touch b"), done()]);
    let edit = json!({ "action": "add", "text": format!("Rotate {SECRET} in postgres"), "detail": format!("It is {SECRET}.") });
    let replan = json!({ "verdict": "replan", "ruling": format!("It uses {SECRET}."), "plan_edits": [edit] });
    rig.model.script(JUDGE, [reply(replan)]);
    rig.write("db.local", &format!("API_TOKEN={SECRET}\nDB_PASSWORD=postgres\n"));
    let run = |plan: &str| {
        rig.write("plan.md", plan);
        let line = "run --plan plan.md --copy db.local --max-usd 9 --max-cycles 3 --yes --gate";
        rig.takeover(&Vec::from_iter(line.split(' ').chain([GREEN_GATE])))
    };
    run(&format!("- [ ] Log in with {SECRET}\n")).expect(USAGE).saying("it holds the owner's API_TOKEN");
    run("- [ ] Write a\n- [ ] Write b\n").expect(BRAKED);
    let history = rig.sh("git log -p --all");
    assert!(!history.contains(SECRET), "{history}");
    // It may be exported to a machine that does not know the secret.
    assert!(!rig.record("journal.jsonl").contains(SECRET));
    for said in ["The server rejects [masked]", "It uses [masked]", "Rotate [masked] in postgres"] {
        assert!(history.contains(said), "{said}: {history}");
    }
}
