//! What is shipped beside the binary: completions, man pages, the installer and the live smoke test.

use std::path::Path;

use takeover_testkit::model::{bash, done};
use takeover_testkit::{FIX, Running, World};

use crate::{DONE, Rig, TAKEOVER, USAGE};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn bash_completes_a_subcommand_and_each_command_has_a_man_page() {
    let world = World::new(&[]);
    let complete =
        "source ./script; COMP_WORDS=(takeover fleet va); COMP_CWORD=2; _takeover takeover va fleet; echo $COMPREPLY";
    assert_eq!(world.sh(&format!("{TAKEOVER} completions bash > script; bash -c '{complete}'")), "validate\n");
    assert!(world.sh(&format!("{TAKEOVER} man")).contains(".TH takeover 1"));
    assert!(world.sh(&format!("{TAKEOVER} man pages; cat pages/takeover-loop-add.1")).contains(r"\-\-cron"));
}

#[test]
fn the_installer_unpacks_a_release_and_refuses_one_that_was_tampered_with_or_does_not_run() {
    let mut world = World::new(&[]);
    // Compressing the real binary would take most of a minute.
    world.script("takeover", &format!("exec {TAKEOVER} \"$@\""));
    world.sh(&format!(
        "'{}/scripts/archive' ~/bin $(uname -s)-$(uname -m) ../dist; cd ../dist; sha256sum ./*.tar.gz > SHA256SUMS",
        root().display()
    ));
    world.set("TAKEOVER_DOWNLOADS", format!("file://{}/dist", world.root.display()));
    let install = || Running::start(world.command("sh").arg(root().join("installers/install.sh"))).finish();
    install().expect(0).saying(concat!("Installed takeover ", env!("CARGO_PKG_VERSION")));
    world.sh("test -e ~/.local/share/man/man1/takeover.1 && rm -r ~/.local");
    world.script("takeover", "exit 126");
    world.sh("cd ../dist && tar -czf ./*.tar.gz -C ~ bin/takeover");
    install().expect(1).saying("does not match its checksum");
    world.sh("cd ../dist && sha256sum ./*.tar.gz > SHA256SUMS");
    install().expect(1).saying("does not run on this machine");
    assert!(!world.home.join(".local").exists());
}

#[test]
fn the_live_smoke_test_needs_consent_and_passes_with_a_model_that_does_the_work() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let temp = rig.root.display().to_string();
    rig.set("TMPDIR", temp);
    std::os::unix::fs::symlink(TAKEOVER, rig.home.join("bin/takeover")).unwrap();
    let smoke =
        |arguments: &[&str]| Running::start(rig.command(root().join("scripts/live-smoke")).args(arguments)).finish();
    smoke(&[]).expect(USAGE);
    assert!(rig.model.requests().is_empty());
    smoke(&["--spend-one-dollar"]).expect(DONE).saying("Done and verified");
}
