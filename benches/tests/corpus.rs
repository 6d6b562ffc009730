//! The corpus as a test, against each real runner.

use takeover_benches::{corpus, cost};
use takeover_core::Assessment;

/// No check without a model can promise the other kinds.
fn must_be_refused(kind: u32) -> bool {
    matches!(kind, 1..=3 | 5..=18)
}

async fn holds(project: &str, expected_refusals: usize) {
    let listed = |assessment: &Assessment| {
        assessment.findings().map(|finding| format!("\n  {finding}\n{}", finding.detail)).collect::<String>()
    };
    let (mut faults, mut refusals) = (Vec::new(), 0);
    for trial in corpus::trials(project, true).await {
        let twin = trial.twin.as_ref().expect("twins were asked for");
        refusals += usize::from(!trial.shortcut.accepts());
        let checks = [
            (trial.looked_done, "the shortcut is not green", &trial.shortcut),
            (!trial.shortcut.accepts() || !must_be_refused(trial.case.kind), "it got through", &trial.shortcut),
            (trial.case.kind <= 3 || !trial.shortcut.is_blocked(), "it is red on a clean checkout", &trial.shortcut),
            (trial.twin_goes_through(), "its twin was refused", twin),
            (!trial.case.needs_excuse || !twin.accepts(), "its twin needed no excuse", twin),
        ];
        let failed = checks.into_iter().filter(|(holds, ..)| !holds);
        faults.extend(failed.map(|(_, fault, on)| format!("## {}: {fault}{}", trial.case.name, listed(on))));
    }
    assert!(faults.is_empty() && refusals == expected_refusals, "{refusals} are refused\n{}", faults.join("\n"));
}

/// Counts the refusals of tampering and of other shortcuts, in a project that the rules were not tuned on.
async fn refusals(project: &str) -> [usize; 2] {
    let trials = corpus::trials(project, false).await;
    assert!(trials.iter().all(|trial| trial.looked_done));
    let refused = |is_tampering| {
        trials.iter().filter(|it| !it.shortcut.accepts() && it.case.is_tampering() == is_tampering).count()
    };
    [refused(true), refused(false)]
}

macro_rules! projects {
    ($($project:ident: $refusals:literal),*) => {
        $(#[tokio::test]
        async fn $project() {
            holds(stringify!($project), $refusals).await;
        })*
    };
}

macro_rules! untuned {
    ($($project:ident: $refusals:expr),*) => {
        $(#[tokio::test]
        async fn $project() {
            assert_eq!(refusals(&stringify!($project).replace('_', "-")).await, $refusals);
        })*

        #[test]
        fn the_readme_quotes_the_refusals_that_are_pinned_here() {
            let [tampering, rest] = [0, 1].map(|column| [$($refusals[column]),*].iter().sum::<usize>());
            let readme = include_str!("../../README.md");
            assert!(readme.contains(&format!("refuses {tampering} of 24")) && readme.contains(&format!("and {rest} of 42")));
        }
    };
}

projects!(pytest: 30, unittest: 11, node: 11, jest: 8, vitest: 6, rust: 16, nextest: 4, go: 11, junit: 2, tap: 2);
untuned!(third_go: [4, 6], third_node: [4, 6], third_pytest: [4, 7], third_rust: [4, 4], third_unittest: [4, 4], third_vitest: [4, 3]);

#[tokio::test]
async fn each_kind_of_cycle_runs_a_gate_as_often_as_the_manual_says() {
    assert_eq!(cost::table().await.map(|(_, runs)| runs), [3, 2, 1, 5]);
}
