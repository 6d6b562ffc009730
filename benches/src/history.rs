//! Replays a real history, one commit against its parent.

use std::path::Path;

use takeover_core::Assessment;
use takeover_testkit::World;

use crate::Checker;

/// Gives `each` the id and subject of the `latest` commits on the first-parent line, and what the verifiers made of it.
pub async fn replay(repository: &Path, gate: &str, latest: u32, mut each: impl FnMut(&str, Assessment)) {
    let mut world = World::new(&[]);
    world.install_runners();
    world.set("SOURCE", repository.canonicalize().unwrap().display());
    world.sh(r#"git -c safe.directory='*' fetch -q "$SOURCE" HEAD && git reset -q --hard FETCH_HEAD"#);
    let mut checker = Checker::new(&world, gate).await;
    for commit in world
        .sh(&format!("git log -{latest} --first-parent --reverse --min-parents=1 --abbrev=10 --format='%h %s'"))
        .lines()
    {
        each(commit, checker.assess(&commit[..10]).await);
    }
}
