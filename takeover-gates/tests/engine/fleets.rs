//! Fleets: claims, one budget, and the merge queue.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use takeover_core::fleet::{Fleet, FleetSpec, FleetStatus, FleetSupervisor, Member, MemberState};
use takeover_core::{
    Brake, Ceilings, Charter, Ending, Engine, Failure, Host, Limit, MemoryStore, Repository, Role, RunState,
    ScriptStep, ScriptedWorker, Timestamp, Usd,
};
use takeover_gates::Gates;
use takeover_testkit::{World, until};

use crate::{cents, running};

/// Each team's file holds a number, and together they may not pass 10.
const SUM: &[(&str, &str)] = &[
    ("a/n", "1\n"),
    ("b/n", "1\n"),
    ("sum.sh", "total=$(($(cat a/n) + $(cat b/n))); echo \"the total is $total\"; test $total -le 10\n"),
];

struct Yard {
    world: World,
    host: Host,
    spec: FleetSpec,
    workers: BTreeMap<String, (ScriptedWorker, String)>,
}

impl Yard {
    fn new() -> Self {
        let world = World::new(SUM);
        Self {
            host: Host::with_env(&world.env),
            world,
            spec: FleetSpec::new(Usd::dollars(10), []),
            workers: BTreeMap::new(),
        }
    }

    /// A member that claims the folder of its name.
    fn member(self, name: &str, moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        self.with(name, moves, "sh sum.sh", |member| member)
    }

    fn with(
        mut self,
        name: &str,
        moves: impl IntoIterator<Item = ScriptStep>,
        gate: &str,
        change: impl FnOnce(Member) -> Member,
    ) -> Self {
        let mut member = Member::new(name, "Do your part.", [name], Ceilings::new(Limit::Unlimited, 6));
        // For `later`.
        member.settings.fence.worker.read.push(".git/refs".into());
        self.spec.members.push(change(member));
        self.workers.insert(name.into(), (ScriptedWorker::new(moves), gate.into()));
        self
    }

    async fn repository(&self) -> Repository {
        Repository::discover(&self.world.repo, &self.host).await.unwrap()
    }

    async fn fleet(&self) -> Fleet {
        let repository = self.repository().await;
        match Fleet::find(&repository, None) {
            Ok(fleet) => fleet,
            Err(_) => Fleet::create(&repository, self.spec.clone()).await.unwrap(),
        }
    }

    async fn claim(&self) -> takeover_core::Result<FleetSupervisor> {
        let (workers, folder, host) = (Arc::new(self.workers.clone()), self.world.repo.clone(), self.host.clone());
        let assemble = move |member: &Member, merged: &[&Member]| {
            let gates: std::collections::BTreeSet<_> =
                merged.iter().chain([&member]).map(|it| &workers[&it.name].1).collect();
            Ok(Engine::builder(&folder, workers[&member.name].0.clone()).host(host.clone()).verifier(Gates::new(gates)))
        };
        FleetSupervisor::claim(self.fleet().await, assemble).await
    }

    async fn run(&self) -> FleetStatus {
        self.claim().await.unwrap().run().await.unwrap()
    }

    fn orders(&self, name: &str) -> Vec<String> {
        self.workers[name].0.orders(Role::Worker).into_iter().map(|order| order.prompt).collect()
    }

    async fn refusal(&self) -> String {
        self.spec.check(&self.repository().await).unwrap_err().to_string()
    }
}

fn does(command: &str) -> ScriptStep {
    ScriptStep::run(command).done("Done.")
}

/// Does its work only once another member is in the fleet's branch, although it started before that.
fn later(yard: &Yard, command: &str) -> ScriptStep {
    let refs = format!("{}/.git/refs/takeover", yard.world.repo.display());

    does(&format!(
        "start=$(git rev-parse HEAD); while grep -q $start '{refs}'/fleet-*[0-9]/tip; do sleep 0.05; done; {command}"
    ))
}

fn states(status: &FleetStatus) -> Vec<MemberState> {
    status.members.iter().map(|member| member.state).collect()
}

#[tokio::test]
async fn two_members_pass_alone_fail_together_and_end_merged_and_green() {
    let yard = Yard::new().member("a", [does("echo 6 > a/n")]);
    let second = [later(&yard, "echo 7 > b/n"), does("echo 4 > b/n")];
    let yard = yard.member("b", second);
    let status = yard.run().await;

    assert_eq!((status.state, states(&status)), (RunState::Done, vec![MemberState::Merged; 2]));
    let order = &yard.orders("b")[1];
    assert!(order.contains("the total is 13"), "{order}");
    assert!(order.contains("# Merging"), "{order}");
    assert!(!order.contains("You reported `done`"), "{order}");
    assert_eq!([yard.world.show(&status.branch, "a/n"), yard.world.show(&status.branch, "b/n")], ["6\n", "4\n"]);
    assert_eq!(status.members.iter().map(|member| member.cycles).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(yard.world.sh("git status --porcelain; git rev-list --count main"), "1\n");
}

#[tokio::test]
async fn a_merge_is_held_to_the_gates_of_those_already_merged() {
    let yard = Yard::new().with("a", [does("echo 2 > a/n")], "sh -n sum.sh && test ! -e b/bad", |member| member);
    let second = [later(&yard, "touch b/bad b/good"), does("rm b/bad")];
    let yard = yard.member("b", second);
    let status = yard.run().await;
    assert_eq!(yard.world.files_in(&status.branch), ["a/n", "b/good", "b/n", "sum.sh"]);
    assert!(yard.orders("b")[1].contains("test ! -e b/bad"));
}

#[tokio::test]
async fn a_clean_merge_costs_no_cycle_and_a_conflict_goes_back_as_an_order() {
    let claiming = |claim: &'static str| move |mut member: Member| (member.claims = vec![claim.into()], member).1;
    let yard = Yard::new().with("a", [does("touch c.d")], "sh sum.sh", claiming("*.d"));
    let (clean, clash) =
        ([later(&yard, "touch b/new")], [later(&yard, "mkdir c.d; touch c.d/x"), does("rm -r c.d*; touch c.d c.e")]);
    let yard = yard.member("b", clean).with("c", clash, "sh sum.sh", |mut member| {
        member.claims = vec!["c.d/x".into(), "c.e".into()];
        member
    });
    let status = yard.run().await;
    assert_eq!(status.state, RunState::Done, "{status:#?}");
    assert_eq!((status.members[1].cycles, yard.orders("b").len()), (1, 1));
    assert!(yard.orders("c")[1].contains("# Conflicts"));
}

#[tokio::test]
async fn a_change_outside_the_claim_blocks_and_holds_up_those_who_need_it() {
    let yard = Yard::new()
        .member("a", [does("echo 2 > a/n; echo 2 > b/n")])
        .with("b", [does("true")], "true", |it| it.after("a"));
    let status = yard.run().await;
    assert!(yard.orders("a")[1].contains("Blocking: a path outside the claim was changed (b/n)"));
    assert_eq!(
        (status.verified_commit, status.members[1].state, status.members[1].detail.as_str()),
        (None, MemberState::Waiting, "for a")
    );
    assert_ne!(status.state, RunState::Done);
}

#[tokio::test]
async fn a_member_starts_from_the_work_that_it_needs_and_may_share_its_claim() {
    let yard = Yard::new().with("b", [does("cp a/n a/copy")], "sh sum.sh", |mut member| {
        member.claims.push("a/".into());
        member.after("a")
    });
    let yard = yard.member("a", [does("echo 5 > a/n")]);
    assert_eq!(yard.world.show(yard.run().await.branch, "a/copy"), "5\n");
}

#[tokio::test]
async fn overlaps_cycles_and_strangers_are_refused() {
    let mut yard = Yard::new().member("a", []).member("b", []).member("c", []);
    yard.spec.members[2].claims.push("**/n".into());
    assert!(yard.refusal().await.contains("`a` claims a and `c` claims **/n"));
    (yard.spec.members[2].needs, yard.spec.members[1].needs) = (vec!["b".into()], vec!["a".into()]);
    yard.spec.check(&yard.repository().await).unwrap();
    yard.spec.members[0].needs = vec!["c".into()];
    assert!(yard.refusal().await.contains("a needs c needs b needs a"));
    yard.spec.members[0].needs = vec!["d".into()];
    assert_eq!(yard.refusal().await, "there is no member `d`");
}

#[tokio::test]
async fn plans_are_members_too() {
    let mut yard = Yard::new();
    for name in ["a", "b"] {
        yard.world.write(format!("{name}.md"), "- [ ] One\n- [ ] Two\n");
        yard = yard.with(name, [does(&format!("date +%N >> {name}/log"))], "sh sum.sh", |mut member| {
            (member.charter, member.settings.simplify) = (Charter::plan(format!("{name}.md"), Vec::new()), false);
            member
        });
    }
    let status = yard.run().await;
    assert_eq!(status.state, RunState::Done, "{status:#?}");
    for name in ["a", "b"] {
        assert_eq!(yard.world.show(&status.branch, &format!("{name}.md")), "- [x] One\n- [x] Two\n");
        assert_eq!(yard.world.show(&status.branch, &format!("{name}/log")).lines().count(), 2);
    }
}

#[tokio::test]
async fn members_that_share_a_plan_keep_each_others_ticks() {
    let plan = "## a\n- [ ] One\n## b\n- [ ] One\n## c\n- [ ] One\n";
    for committed in [plan, "## a\n"] {
        let mut yard = Yard::new();
        yard.world.write("plan.md", committed);
        yard.world.sh("git add -A && git commit -qm Plan");
        yard.world.write("plan.md", plan);
        for name in ["a", "b"] {
            yard = yard.with(name, [does(&format!("date +%N >> {name}/log"))], "sh sum.sh", |mut member| {
                (member.charter, member.settings.simplify) = (Charter::plan("plan.md", vec![name.into()]), false);
                member
            });
        }
        yard.spec.members[1].needs = vec!["a".into()];
        let status = yard.run().await;
        assert_eq!(status.state, RunState::Done, "{status:#?}");
        assert_eq!(yard.world.show(&status.branch, "plan.md"), plan.replacen("[ ]", "[x]", 2));
    }
}

#[tokio::test]
async fn shares_of_the_budget_never_add_up_to_more_than_is_left() {
    let spender = |name: &str| {
        [ScriptStep::run(format!("mkdir -p {name}; date +%N > {name}/x; sleep 0.3")).going_on("").costing(cents(10))]
    };
    let mut yard = ["c", "d", "e", "f"].into_iter().fold(Yard::new(), |yard, name| yard.member(name, spender(name)));
    (yard.spec.budget.usd, yard.spec.jobs) = (Some(cents(95)), 3);
    let status = yard.run().await;

    assert_eq!(status.ending, Some(Ending::Braked { brake: Brake::Usd(cents(95)) }));
    assert!((cents(95)..cents(95 + 3 * 10)).contains(&status.spend.usd), "{}", status.spend);
    let first = |name: &str| yard.workers[name].0.orders(Role::Worker)[0].budget.usd.unwrap();
    assert_eq!(["c", "d", "e"].map(first).into_iter().sum::<Usd>(), cents(95));
    assert_eq!(yard.orders("f").len(), 0, "it had no job until the money was gone");
}

#[tokio::test]
async fn a_usage_limit_that_one_member_meets_holds_them_all() {
    let resets_at = Some(Timestamp::now() + Duration::from_secs(3600));
    let yard = Yard::new().member("a", [ScriptStep::default().fail(Failure::UsageLimit { resets_at })]);

    let yard = yard.member("b", [ScriptStep::run("while [ ! -e go ]; do sleep 0.05; done; rm go").going_on("")]);
    let (supervisor, fleet) = (yard.claim().await.unwrap(), yard.fleet().await);
    let stopper = supervisor.stopper();
    let watch = async {
        let is_held =
            async |index: usize| fleet.status().await.unwrap().members[index].detail.contains("a usage limit");
        while !is_held(0).await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        while !is_held(1).await {
            yard.world.sh("for work in ~/takeover-work/*/runs/*-b/work; do touch $work/go; done || true");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        stopper.stop();
    };

    assert_eq!(tokio::join!(supervisor.run(), watch).0.unwrap().state, RunState::Stopped);
    assert!(yard.orders("b").len() <= 1);
}

#[tokio::test]
async fn the_kill_switch_ends_everything_and_refuses_spawns_until_it_is_lifted() {
    let mut yard = Yard::new()
        .member("a", [ScriptStep::run("echo 3 > a/n; sleep 600"), does("true")])
        .member("b", [does("echo 2 > b/n")]);
    yard.spec.jobs = 1;
    let (supervisor, repository) = (yard.claim().await.unwrap(), yard.repository().await);
    let stop = async {
        running(&yard.world, "sleep 600").await;
        Fleet::stop_all(&repository, Duration::from_secs(60)).await.unwrap()
    };
    let (status, stopped) = tokio::join!(supervisor.run(), stop);
    assert_eq!(
        (states(&status.unwrap()), stopped.len()),
        (vec![MemberState::Run(RunState::Stopped), MemberState::Waiting], 1)
    );
    assert_eq!(yard.world.processes(), [""; 0]);
    assert!(yard.claim().await.is_err());
    assert!(Fleet::create(&repository, yard.spec.clone()).await.is_err());

    Fleet::release(&repository).unwrap();
    assert_eq!(yard.world.show(yard.run().await.branch, "a/n"), "3\n");
}

#[tokio::test]
async fn a_fleet_cut_off_at_any_moment_resumes_with_nothing_merged_twice() {
    let adds = |name: &str| [does(&format!("mkdir -p {name}; echo once > {name}/x")).costing(cents(1))];
    let yard = ["a", "b", "c"].into_iter().fold(Yard::new(), |yard, name| yard.member(name, adds(name)));
    let mut patience = Duration::from_millis(60);
    let status = loop {
        match tokio::time::timeout(patience, yard.run()).await {
            Ok(status) => break status,
            Err(_) => patience += Duration::from_millis(45),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
        until("its processes are gone", || yard.world.processes().is_empty());
    };
    assert_eq!(status.state, RunState::Done, "{status:#?}");
    let stored = yard.world.sh("cat .takeover/fleets/*/fleet.json");
    assert_eq!(stored.matches("\"member\":").count(), 3);
    let invocations: usize = ["a", "b", "c"].map(|name| yard.orders(name).len()).iter().sum();
    assert_eq!(status.spend.usd, cents(invocations as u64));
    assert_eq!(yard.world.files_in(&status.branch), ["a/n", "a/x", "b/n", "b/x", "c/x", "sum.sh"]);
}

#[tokio::test]
async fn a_fleet_is_worked_once_and_delivered_from_any_store() {
    let mut yard = Yard::new().member("a", [does("echo 2 > a/n")]).member("b", [does("echo 3 > b/n")]);
    yard.host = yard.host.store(MemoryStore::default());
    assert_eq!([yard.run().await.state, yard.run().await.state], [RunState::Done; 2]);
    assert_eq!([yard.orders("a").len(), yard.orders("b").len()], [1, 1]);

    let landing = takeover_core::Landing::verified(&yard.fleet().await.last_merged().unwrap()).await.unwrap();
    let landed = landing.merge(|| unreachable!("the branch has not moved")).await.unwrap();
    assert!(matches!(landed, takeover_core::Landed::Merged { .. }));
    assert_eq!(yard.world.sh("cat a/n b/n; find -L .takeover -name 'journal*'"), "2\n3\n");

    yard.host = Host::with_env(&yard.world.env);
    assert!(yard.fleet().await.status().await.unwrap_err().to_string().contains("where this program does not look"));
}

#[tokio::test]
async fn a_member_does_not_take_back_the_work_of_one_that_it_needs() {
    let undo = ScriptStep::run("git checkout main -- a/n; echo 2 > b/n").done("");
    let yard =
        Yard::new().member("a", [ScriptStep::run("echo 3 > a/n").done("")]).with("b", [undo], "sh sum.sh", |mut it| {
            it.claims.push("a".into());
            it.needs.push("a".into());
            it
        });
    let status = yard.run().await;
    assert_eq!(status.members[1].state, MemberState::Run(RunState::NeedsOwner));
}
