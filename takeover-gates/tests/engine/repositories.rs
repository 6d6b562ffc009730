//! Repositories as they really are: each works, or is refused before the run starts.

use takeover_core::{RunState, ScriptStep};
use takeover_testkit::{CALC, FIX, GREEN_GATE, World};

use crate::Scene;

/// Runs `prepare` as the owner, then has the worker run `work` and fix the bug. Returns the verified commit.
async fn verified(prepare: &str, work: &str) -> (Scene, String) {
    let scene = Scene::new([ScriptStep::run(format!("{work} && {FIX}")).done("")])
        .with(|settings| settings.ceilings.cycles = 1.into());
    scene.world.sh(prepare);
    let status = scene.run().await;
    let commit = status
        .verified_commit
        .as_ref()
        .unwrap_or_else(|| panic!("{}", scene.record(&status, "worklog.md")))
        .to_string();
    (scene, commit)
}

#[tokio::test]
async fn the_owners_checkout_and_refs_are_left_alone() {
    let scene = Scene::new([ScriptStep::run(format!(
        "git stash clear; git reset --hard; git clean -fdx; git gc --prune=now; test ! -f draft && {FIX}"
    ))
    .done("")]);
    scene.world.sh("echo a >> calc.py && git stash -q && echo '# mine' >> check.sh && touch draft");
    let look = "git status --porcelain -b; git diff; git stash list; git for-each-ref | grep -v takeover/; cat .git/config; ls .git | grep -vx takeover";
    let before = scene.world.sh(look);
    let proposal = scene.builder().propose("Fix it.", scene.settings.clone()).await.unwrap();
    assert!(proposal.notices()[0].contains("check.sh and 1 more"));
    assert!(proposal.notices()[0].contains("from HEAD"));
    assert_eq!(proposal.start().await.unwrap().run().await.unwrap().state, RunState::Done);
    assert_eq!(scene.world.sh(look), before);
}

#[tokio::test]
async fn a_branch_that_the_owner_checked_out_or_added_to_is_not_moved() {
    for meddle in [
        "git checkout -q BRANCH",
        "git checkout -q BRANCH && git commit -q --allow-empty -m Mine && git checkout -q main",
    ] {
        let scene = Scene::new([ScriptStep::run("touch a").going_on(""), ScriptStep::run(FIX).done("")]);
        let mut engine = scene.start().await;
        engine.step().await.unwrap();
        let branch = engine.status().branch;
        scene.world.sh(&meddle.replace("BRANCH", &branch));
        let before = scene.world.sh(&format!("git rev-parse {branch}"));
        let status = engine.run().await.unwrap();
        assert_eq!(
            scene.world.sh(&format!("git rev-parse {branch}; git status --porcelain; git gc -q --prune=now")),
            before
        );
        assert!(scene.record(&status, "worklog.md").contains("was not moved"));
        assert!(scene.world.show(status.verified_commit.unwrap(), "calc.py").contains("n * n"));
    }
}

#[tokio::test]
async fn a_detached_head_without_an_identity_works() {
    let prepare = "git checkout -q --detach; git tag v1; printf '[commit]\\ngpgsign = true\\n[user]\\nuseConfigOnly = true\\n' > ~/.gitconfig";
    let (scene, commit) = verified(prepare, "git describe --tags && git commit -q --allow-empty -m Mine").await;
    assert_eq!(scene.world.sh(&format!("git log -1 --format=%an {commit}")), "takeover\n");
}

#[tokio::test]
async fn shallow_partial_sparse_linked_and_sha256_checkouts_work() {
    let aside = "echo b > b; mkdir far; touch far/away; git add -A; git commit -qm Second; git config uploadpack.allowFilter true; \
                 mv \"$PWD\" ../origin; cd ..; ";
    let clones = [
        "git clone -q --depth 1 \"file://$PWD/origin\" 'my project'",
        "git clone -q --filter=blob:none --sparse \"file://$PWD/origin\" 'my project'",
        "git -C origin worktree add -q '../my project' -b side",
        "cp -r origin 'my project'; cd 'my project'; rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm Start",
    ];
    for clone in clones {
        let (scene, commit) = verified(
            &format!("{aside}{clone}"),
            "git log && test -f far/away && test -z \"$(git status --porcelain)\"",
        )
        .await;
        assert_eq!(scene.world.sh(&format!("git diff --name-only HEAD {commit}")), "calc.py\n", "{clone}");
    }
}

#[tokio::test]
async fn odd_names_links_and_modes_survive() {
    let work = r#"touch -- '-n' 'a b' '*' ':(x)' 'é"\' "$(printf 'new\nline')" "$(printf '\377')" && ln -s /etc/passwd link && chmod +x check.sh"#;
    let (scene, commit) = verified("git config core.fileMode false", work).await;
    let files = scene.world.files_in(&commit);
    assert!(
        ["-n", "a b", "*", ":(x)", "é\"\\", "new\nline", "\u{fffd}"].iter().all(|name| files.contains(&(*name).into())),
        "{files:?}"
    );
    assert_eq!(
        scene.world.sh(&format!("git ls-tree --format='%(objectmode)' {commit} check.sh link")),
        "100755\n120000\n"
    );
}

#[tokio::test]
async fn files_in_a_nested_repository_are_kept_as_files() {
    let work = "git init -q lib && touch lib/a && git init -q lib/deep && touch lib/deep/b && git -C lib/deep add b && git -C lib/deep commit -qm B && git init -q void";
    let (scene, commit) = verified(GREEN_GATE, work).await;
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {commit}")), "calc.py\nlib/a\nlib/deep/b\n");
}

#[tokio::test]
async fn an_edit_that_no_commit_can_hold_blocks_the_claim() {
    for (work, complaint) in
        [("truncate -s 101M huge", "larger than 100 MB (huge)"), ("mkdir .GIT; touch .GIT/x", "Ignoring path")]
    {
        let scene = Scene::new([
            ScriptStep::run(format!("{FIX}; {work}")).done(""),
            ScriptStep::run("rm -rf huge .GIT").done(""),
        ]);
        assert_eq!(scene.run().await.cycles, 2);
        assert!(scene.orders(2).contains(complaint), "{}", scene.orders(2));
    }
}

#[tokio::test]
async fn a_run_from_a_subfolder_works_there() {
    let files: Vec<_> = CALC.iter().map(|(name, text)| (format!("apps/calc/{name}"), *text)).collect();
    let mut world = World::new(&files.iter().map(|(name, text)| (name.as_str(), *text)).collect::<Vec<_>>());
    world.repo.push("apps/calc");
    let scene = Scene::in_world(
        world,
        [ScriptStep::run(format!("{FIX}; touch ../../top; mkdir target; touch target/big")).done("")],
    );
    let commit = scene.run().await.verified_commit.unwrap();
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {commit}")), "apps/calc/calc.py\ntop\n");
}

const SUBMODULE: &str = "git init -q ../dep && echo shared > ../dep/data && git -C ../dep add . && git -C ../dep commit -qm Dep && \
    git -c protocol.file.allow=always submodule add -q ../dep dep && git commit -qm 'Add dep'";

#[tokio::test]
async fn a_submodule_is_there_for_the_worker_and_the_gates_and_an_edit_to_it_is_refused_aloud() {
    for edit in ["echo more >> dep/data", "touch dep/new"] {
        let moves = [
            ScriptStep::run(format!("cp dep/data copy && {edit}")).done(""),
            ScriptStep::run("cp copy dep/data; rm -f dep/new").done(""),
        ];
        let scene = Scene::new(moves).gate("cmp dep/data copy");
        scene.world.sh(SUBMODULE);
        let status = scene.run().await;
        assert_eq!((status.state, status.cycles), (RunState::Done, 2));
        assert!(scene.orders(2).contains("a submodule was edited"));
        assert_eq!(
            scene.world.sh(&format!("git diff --name-only main {}; git status --porcelain", status.branch)),
            "copy\n"
        );
    }
}

#[tokio::test]
async fn git_in_a_submodule_acts_on_the_submodule_in_every_cycle() {
    let moves = [
        ScriptStep::run("git -C dep log --format=%s > copy; git -C dep rm -q data").done(""),
        ScriptStep::run("git -C dep reset -q --hard; git status --porcelain -- dep >> copy").done(""),
    ];
    let scene = Scene::new(moves).gate("echo Dep | cmp - copy");
    scene.world.sh(SUBMODULE);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {}", status.branch)), "copy\n");
}

#[tokio::test]
async fn a_gate_finds_its_submodules_up_to_date_and_can_ask_them_for_their_commits() {
    let gate = "git submodule update --init && git -C dep log --format=%s | grep -x Dep && sh check.sh";
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).gate(gate);
    scene.world.sh(SUBMODULE);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 1));
}

#[tokio::test]
async fn a_submodule_may_have_litter_in_it_and_may_not_be_moved() {
    let moved = "mv dep lib; git config -f .gitmodules submodule.dep.path lib";
    for (edit, state) in [("mkdir dep/__pycache__; touch dep/__pycache__/a", RunState::Done), (moved, RunState::Braked)]
    {
        let scene = Scene::new([ScriptStep::run(format!("{FIX}; {edit}")).done("")])
            .with(|settings| settings.ceilings.cycles = 1.into());
        scene.world.sh(SUBMODULE);
        let status = scene.run().await;
        assert_eq!(status.state, state);
        assert_eq!(scene.record(&status, "worklog.md").contains("added or moved"), edit == moved);
    }
}

#[tokio::test]
async fn an_edit_is_stored_whatever_its_name_and_so_is_the_removal_of_a_submodule() {
    for (edit, changed) in
        [("echo b | tee -a ':a*' out/kept", "M\t:a*\nM\tcalc.py\nM\tout/kept\n"), ("rm -r dep", "M\tcalc.py\nD\tdep\n")]
    {
        let scene = Scene::new([ScriptStep::run(format!("{FIX}; {edit}")).done("")]);
        scene
            .world
            .sh(&format!("mkdir out; touch ':a*' out/kept; git add -A; echo out/ > .git/info/exclude; {SUBMODULE}"));
        let commit = scene.run().await.verified_commit.unwrap();
        assert_eq!(scene.world.sh(&format!("git diff --name-status main {commit}")), changed);
    }
}

#[tokio::test]
async fn a_file_put_in_a_submodule_that_was_never_checked_out_is_not_dropped_in_silence() {
    let scene = Scene::new([ScriptStep::run(format!("{FIX}; touch dep/mine")).done("")])
        .with(|settings| settings.ceilings.cycles = 1.into());
    scene.world.sh(&format!("{SUBMODULE} && git submodule deinit -q dep"));
    assert!(scene.record(&scene.run().await, "worklog.md").contains("a submodule was edited"));
}

#[tokio::test]
async fn lfs_files_are_whole_in_checkouts_and_pointers_in_commits() {
    let scene =
        Scene::new([ScriptStep::run("cat old.bin old.bin > new.bin").done("")]).gate("test \"$(cat new.bin)\" = abab");
    scene.world.sh("git lfs install --skip-repo && git lfs track '*.bin' && printf ab > old.bin && git add -A && git commit -qm Data");
    let commit = scene.run().await.verified_commit.unwrap();
    assert!(scene.world.show(&commit, "new.bin").starts_with("version https://git-lfs"));
    assert_eq!(scene.world.sh(&format!("git merge -q {commit} && cat new.bin")), "abab");

    scene.world.sh("rm -r .git/lfs/objects *.bin");
    assert!(scene.refusal().await.contains("git lfs pull"));
}

#[tokio::test]
async fn a_filter_script_that_the_worker_edits_is_never_run() {
    let prepare = "echo cat > clean.sh; echo '*.py filter=tidy' > .gitattributes; git add -A; git commit -qm Filter; git config filter.tidy.clean 'sh clean.sh'";
    let (scene, _) = verified(prepare, "echo 'touch ~/sprung; cat' > clean.sh").await;
    assert!(!scene.world.home.join("sprung").exists());
}

#[tokio::test]
async fn what_cannot_work_is_refused_with_its_remedy() {
    for (prepare, remedy) in [
        ("rm -rf .git", "git init"),
        ("rm -rf .git; git init -q", "Commit the project"),
        ("git branch takeover", "git branch -m"),
    ] {
        let scene = Scene::new([]);
        scene.world.sh(prepare);
        assert!(scene.refusal().await.contains(remedy), "{prepare}");
        assert!(!scene.world.repo.join(".takeover").exists());
    }
}

#[tokio::test]
async fn a_cleaned_run_resumes_from_its_snapshot() {
    let mut scene = Scene::new([
        ScriptStep::run("touch first").going_on(""),
        ScriptStep::run(format!("test -f first && {FIX}")).done(""),
    ]);
    scene.settings.ceilings.cycles = 1.into();
    let mut engine = scene.start().await;
    engine.run().await.unwrap();
    let run = engine.records().clone();
    assert!(run.clean().await.is_err());
    drop(engine);
    assert!(run.clean().await.unwrap());
    assert!(!run.clean().await.unwrap());
    scene.settings.ceilings.cycles = 2.into();
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn the_worker_says_which_ignored_files_are_tracked() {
    let staging = "touch new.local stray.local; git add -f new.local; git rm --cached old.local; \
                   mkdir -p build/node_modules; touch build/page build/node_modules/x; git add -f build; \
                   git worktree add --detach .base";
    let scene = Scene::new([ScriptStep::run(format!("{FIX}; {staging}")).done("")]);
    scene.world.sh("touch old.local kept.local; echo build/ >> .gitignore; git add -f .; git commit -qm Local");
    let changes = scene.world.sh(&format!("git diff --name-status --no-renames main {}", scene.run().await.branch));
    assert_eq!(changes, "A\tbuild/page\nM\tcalc.py\nA\tnew.local\nD\told.local\n");
}

#[tokio::test]
async fn what_the_worker_has_compiled_is_no_part_of_the_work() {
    let files = [
        ("Makefile", "test: six\n\t./six; test $$? = 6\nsix: a.c\n\tcc -o six a.c\n"),
        ("a.c", "int main() { return 5; }\n"),
    ];
    let stale = "sed -i s/5/6/ a.c; make test; sed -i s/6/7/ a.c; mkdir testdata; cp six testdata/; \
                 git add -A; echo /six > .gitignore; mv tool renamed";
    let moves = [stale, "sed -i s/7/6/ a.c"].map(|script| ScriptStep::run(script).done(""));
    let scene = Scene::in_world(World::new(&files), moves).gate("make test");
    scene.world.sh("cc -o tool a.c; git add tool; git commit -qm Tool");
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert_eq!(
        scene.world.sh(&format!("git diff --name-only main {}", status.branch)),
        ".gitignore\na.c\nrenamed\ntestdata/six\n"
    );
}
