//! A run with no configuration, on projects as people have them.

use serde_json::json;
use takeover_testkit::model::{bash, done, reply};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE};

use crate::{DONE, REJECTED, Rig, USAGE};

const EXPLORER: &str = "ProjectCommands";
const UNCONFIGURED: [&str; 7] = ["run", "Fix it.", "--max-usd", "5", "--max-cycles", "2", "--yes"];

#[test]
fn a_command_has_a_home_of_its_own_with_the_owners_tools_and_settings_but_no_token() {
    for tier in ["bubblewrap", "Landlock"] {
        let look = r#"set -e
            greet | grep -x hello
            grep -x registry=https://mirror.example/ ~/.npmrc
            grep -x org.gradle.parallel=true "$GRADLE_USER_HOME/gradle.properties"
            test -e "$XDG_CACHE_HOME/ms-playwright/chromium-1/chrome" && mkdir -p "$XDG_CACHE_HOME/ms-playwright/.links"
            test "$(git config --global user.name)" = Owner && test "$CI" = true
            mkdir ~/.scratch
            if touch ~/opt/greet/lib/x; then exit 1; fi
            if cat ~/.npmrc "$GRADLE_USER_HOME/gradle.properties" "$OWNERS/.npmrc" "$OWNERS/diary" "$OWNERS/opt/greet/.env" |
                grep SECRE[T]; then exit 1; fi"#;
        let work = bash(&format!("sh look.sh && {FIX}"));
        let mut rig = Rig::with(&[CALC, &[("look.sh", look)]].concat(), CLAUDE, [work, done()]);
        if tier == "Landlock" {
            rig.forbid_bubblewrap();
        }
        let files = [
            ("opt/greet/bin/greet", "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/words\""),
            ("opt/greet/lib/words", "hello"),
            ("opt/greet/.env", "SECRET"),
            ("diary", "SECRET"),
            (".npmrc", "registry=https://mirror.example/\n//mirror.example/:_authToken=SECRET\n"),
            (".gradle/gradle.properties", "org.gradle.parallel=true\nsigning.password=SECRET\n"),
            (".cache/ms-playwright/chromium-1/chrome", ""),
        ];
        files.iter().for_each(|(path, text)| rig.write(rig.home.join(path), text));
        rig.sh("chmod +x ~/opt/greet/bin/greet && ln -s ~/opt/greet/bin/greet ~/bin/greet");
        let home = rig.home.display().to_string();
        rig.set("OWNERS", home);
        rig.set("AI_AGENT", "claude-code");
        rig.goal(&["--gate", &format!("test -z $AI_AGENT && sh look.sh && {GATE}")]).expect(DONE).saying(tier);
        assert!(!rig.home.join(".scratch").exists(), "{tier}");
    }
}

#[test]
fn opening_the_whole_home_shows_it_and_still_hides_credentials() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.write(rig.home.join("data/rows"), "1");
    rig.write(rig.home.join(".npmrc"), "_authToken=SECRET\n");
    rig.write("takeover.toml", "[fence.gates]\nread = ['~']\n");
    rig.goal(&["--gate", &format!("(cd && cat data/rows && ! grep SECRE[T] .npmrc) && {GATE}")]).expect(DONE);
}

#[test]
fn the_projects_checks_are_named_before_the_go_and_the_green_ones_are_held_to() {
    let package = r#"{"scripts": {"test": "sh check.sh", "lint": "! grep -n LINT calc.py", "typecheck": "exit 3"}}"#;
    let steps = [bash(&format!("{FIX}; echo '# LINT' >> calc.py")), done(), bash("sed -i /LINT/d calc.py"), done()];
    let rig = Rig::with(&[CALC, &[("package.json", package)]].concat(), CLAUDE, steps);
    rig.takeover(&["plan", "Fix it.", "--gate", GATE])
        .expect(DONE)
        .saying("--check adds one: npm run lint; npm run typecheck");
    let run = rig.takeover(&UNCONFIGURED).expect(DONE).saying("npm run typecheck` is left out");
    run.saying("the gate `npm run lint` exited 1");
    rig.takeover(&["verify"]).expect(DONE);

    rig.sh(&format!("{FIX} && echo '# LINT' >> calc.py && git commit -qam Sloppy"));
    rig.takeover(&["check", "HEAD~..HEAD"]).expect(REJECTED).saying("npm run lint");
    rig.takeover(&["check", "HEAD~..HEAD", "--check", "none"]).expect(DONE);
}

#[test]
fn a_detected_gate_that_is_broken_stops_run_and_doctor_until_the_owner_says_that_it_is_the_work() {
    let package = r#"{"scripts": {"test": "test -e ready || { echo 'cause-7731'; exit 2; }"}}"#;
    let rig = Rig::with(&[("package.json", package)], CLAUDE, [bash("touch ready"), done()]);
    rig.takeover(&["doctor"]).expect(USAGE).saying("cause-7731").saying("--red-is-work");
    rig.takeover(&UNCONFIGURED).expect(USAGE).saying("cause-7731").saying("--red-is-work");
    rig.takeover(&["init"]).expect(DONE);
    rig.takeover(&UNCONFIGURED).expect(USAGE).saying("cause-7731");
    assert!(rig.model.requests().is_empty());
    rig.takeover(&["resume", "--red-is-work"]).expect(DONE);
}

#[test]
fn maven_gradle_and_cmake_projects_run_to_done_with_no_configuration() {
    let java = |rig: &Rig| {
        rig.write("src/main/java/Calc.java", "class Calc { static int square(int n) { return n + n; } }");
        let test = "public class CalcTest { @org.junit.Test public void squares() { assert Calc.square(5) == 25; } }";
        rig.write("src/test/java/CalcTest.java", test);
    };
    for tool in ["mvn", "gradle", "cmake"] {
        let mut rig = Rig::with(&[], CLAUDE, [bash("sed -i 's/n + n/n * n/' $(git grep -l 'n + n')"), done()]);
        let (name, build) = match tool {
            "mvn" => {
                let id = "<groupId>a</groupId><artifactId>calc</artifactId><version>1</version>";
                ("pom.xml", format!("<project><modelVersion>4.0.0</modelVersion>{id}{}</project>", rig.install_maven()))
            }
            "gradle" => ("build.gradle", rig.install_gradle()),
            _ => {
                rig.install_cmake();
                rig.write("calc.c", "int main(void) { int n = 5; return n + n != 25; }");
                let lists = "cmake_minimum_required(VERSION 3.20)\nproject(calc C)\nenable_testing()\n\
                             add_executable(calc calc.c)\nadd_test(NAME squares COMMAND calc)\n";
                ("CMakeLists.txt", lists.into())
            }
        };
        java(&rig);
        rig.write(name, &build);
        rig.sh("git add -A && git commit -qm Project");
        rig.takeover(&UNCONFIGURED).expect(DONE).saying("red; 0 passed, 1 failed").saying("green; 1 passed");
    }
}

#[test]
fn the_start_is_said_to_be_behind_its_upstream_and_to_lack_an_env_file() {
    let rig = Rig::new([]);
    rig.sh("git commit -q --allow-empty -m Theirs && git branch trunk && git reset -q HEAD~ && git branch -qu trunk");
    rig.write(".env.local", "A=1");
    rig.takeover(&["plan", "Fix it."]).expect(DONE).saying("1 commit behind trunk").saying("--copy: .env.local");
}

#[test]
fn explored_commands_are_saved_only_once_they_are_proved() {
    let rig = Rig::new([]);
    rig.sh(&format!("{FIX} && git commit -qam Green"));
    let propose = |gate: &str| reply(json!({ "setup": "", "gates": [gate] }));
    let cannot_fail = "printf 'TAP version 13\\nok 1 - all is well\\n1..1\\n'";
    rig.model.script(EXPLORER, ["false", "true", cannot_fail].map(propose));
    rig.takeover(&["init", "--explore"]).expect(USAGE).saying("still passes when all of the source is broken");
    assert!(!rig.repo.join("takeover.toml").exists());
    let last = rig.model.asked(EXPLORER)[2].text();
    assert!(last.contains("the gate `false` exited 1"), "{last}");
    assert!(last.contains("no test that passed could be read by name"), "{last}");

    rig.model.script(EXPLORER, [propose(GATE)]);
    rig.takeover(&["init", "--explore"]).expect(DONE).saying("The explorer spent");
    assert_eq!(rig.read("takeover.toml"), "gates = [\"sh check.sh\"]\nsetup = \"none\"\n");
}

#[test]
fn exploring_keeps_to_its_ceiling() {
    let rig = Rig::new([]);
    rig.model.script(EXPLORER, [bash("ls").costing(0.4)]);
    let explored = rig.takeover(&["init", "--explore", "--max-usd", "1", "--checker", "sonnet", "--json"]);
    assert_eq!(rig.model.requests().len(), 3);
    crate::assert_dollars(&explored.expect(crate::BRAKED).json(), 1.2);
}
