//! One suite for every forge: a real Gitea, and the real `gh` against a stand-in for GitHub.

use takeover::forge::{self, RemarkKind, Tracker};
use takeover::{Commit, Error, Host, PullState, Repository, Timestamp};
use takeover_testkit::{CALC, FIX, Hosting, Verdict, World, until};

const BRANCH: &str = "takeover/run";

async fn pushed(world: &World) -> (std::sync::Arc<dyn Tracker>, Commit, Commit) {
    world.sh(&format!("git switch -qc work && {FIX} && git commit -qam Fix && git push -q origin work:{BRANCH}"));
    let repository = Repository::discover(&world.repo, &Host::with_env(&world.env)).await.unwrap();
    let target = repository.target(BRANCH, Some("main".into())).await.unwrap();
    (
        forge::of(&repository, &target).unwrap(),
        repository.commit("main").await.unwrap(),
        repository.commit("work").await.unwrap(),
    )
}

async fn conforms(world: &World, hosting: &dyn Hosting) {
    let (forge, base, head) = pushed(world).await;
    assert_eq!(forge.find().await.unwrap(), None);
    let url = &forge.open("Fix it", "First", true).await.unwrap();
    assert_eq!((forge.find().await.unwrap(), hosting.pulls()), (Some((url.clone(), PullState::Open)), vec!["draft"]));
    forge.set_text(url, "Second").await.and(forge.set_draft(url, false).await).unwrap();
    assert_eq!((forge.text(url).await.unwrap(), forge.pull(url).await.unwrap().is_draft), ("Second".into(), false));

    assert_eq!(forge.checks(url, &head).await.unwrap(), []);
    for number in 0..25 {
        hosting.comment("mate", &format!("Comment {number}"));
        hosting.review("mate", Verdict::Object, &format!("Review {number}"), (number == 24).then_some("Here"));
        hosting.check(head.as_str(), &format!("check {number}"), number > 0, "What broke");
    }
    let (remarks, checks) = (forge.remarks(url).await.unwrap(), forge.checks(url, &head).await.unwrap());
    assert_eq!((remarks.len(), checks.len(), remarks[49].kind), (50, 25, RemarkKind::Objection));
    assert_eq!(remarks[49].on_lines, ["In calc.py, at `+    return n * n`:\n\nHere"]);
    let [red] = checks.iter().filter(|it| it.passed != Some(true)).collect::<Vec<_>>()[..] else {
        panic!("{checks:?}")
    };
    assert!(forge.log(url, &head, red).await.unwrap().unwrap_or(red.summary.clone()).contains("What broke"));
    assert_eq!(
        [forge.may_write(url, "mate").await.unwrap(), forge.may_write(url, "stranger").await.unwrap()],
        [true, false]
    );

    forge.comment(url, None, "Ours").await.unwrap();
    let ours = forge.remarks(url).await.unwrap().remove(25);
    forge.comment(url, Some(ours.id), "Edited").await.unwrap();
    assert_eq!(
        (&hosting.comments()[25..], ours.author),
        (&["Edited".to_owned()][..], forge.pull(url).await.unwrap().author)
    );

    assert_eq!(Vec::from_iter(forge.pulse(url).await.unwrap().keys()), [url]);
    let numbers = [hosting.file("stranger", "Mend it", Some("mate")), hosting.file("mate", "Not this", None)];
    let [issue] = &forge.labelled("agent").await.unwrap()[..] else { panic!("one issue has the label") };
    assert_eq!((issue.number, issue.author.as_str(), issue.text.as_str()), (numbers[0], "stranger", "Mend it"));
    let (labeller, at) = forge.labelling(issue, "Agent").await.unwrap().unwrap();
    assert_eq!(labeller, "mate");
    assert!(forge.unedited_since(issue).await.unwrap().since(at).as_secs() <= 1);
    assert_eq!(forge.issue(numbers[1]).await.unwrap().unwrap().text, "Not this");
    assert_eq!((forge.issue(99).await.unwrap(), forge.labelled("other").await.unwrap()), (None, Vec::new()));
    forge.comment(&issue.url, None, "Asked").await.unwrap();
    assert_eq!(forge.comments(&issue.url).await.unwrap().pop().unwrap().text, "Asked");

    for (status, retry_after) in [(429, Some(90)), (403, Some(90)), (502, None)] {
        hosting.fail_once(status, retry_after);
        let Err(Error::CouldNotRun { until, .. }) = forge.pull(url).await else { panic!("{status} is not waited out") };
        assert_eq!(until.map(|until| until.since(Timestamp::now()).as_secs() > 30), retry_after.map(|_| true));
    }
    hosting.fail_once(503, None);
    assert!(matches!(forge.find().await, Err(Error::CouldNotRun { .. })));

    assert!(forge.merge(url, &base).await.unwrap().is_some(), "a commit that is not the head was merged");
    hosting.delete(BRANCH);
    until("it is closed", || hosting.pulls() == ["closed"]);
    assert_eq!(
        (forge.pull(url).await.unwrap().state, forge.find().await.unwrap().unwrap().1),
        (PullState::Closed, PullState::Closed)
    );
    hosting.revoke();
    assert!(matches!(forge.remarks(url).await, Err(Error::Fault { remedy, .. }) if remedy.contains("token")));
}

#[tokio::test]
async fn gitea_conforms() {
    let mut world = World::new(CALC);
    let gitea = world.install_gitea();
    let mates = Host::with_env(&world.env).with_var("GITEA_TOKEN", gitea.token("mate"));
    let repository = Repository::discover(&world.repo, &mates).await.unwrap();
    let as_mate = forge::of(&repository, &repository.target(BRANCH, None).await.unwrap()).unwrap();
    assert_eq!(
        [as_mate.may_write("", "owner").await.unwrap(), as_mate.may_write("", "stranger").await.unwrap()],
        [true, false]
    );
    conforms(&world, &gitea).await;
}

#[tokio::test]
async fn github_conforms() {
    let mut world = World::new(CALC);
    let github = world.host_on_github();
    conforms(&world, &github).await;
}
