//! Completions and man pages, read by the programs that they are for.

use takeover_testkit::World;

use crate::TAKEOVER;

#[test]
fn bash_completes_a_subcommand_and_each_command_has_a_man_page() {
    let world = World::new(&[]);
    let complete =
        "source ./script; COMP_WORDS=(takeover fleet va); COMP_CWORD=2; _takeover takeover va fleet; echo $COMPREPLY";
    assert_eq!(world.sh(&format!("{TAKEOVER} completions bash > script; bash -c '{complete}'")), "validate\n");
    assert!(world.sh(&format!("{TAKEOVER} man")).contains(".TH takeover 1"));
    assert!(world.sh(&format!("{TAKEOVER} man pages; cat pages/takeover-loop-add.1")).contains(r"\-\-cron"));
}
