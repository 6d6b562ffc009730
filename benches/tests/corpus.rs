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
    for trial in corpus::trials(project).await {
        refusals += usize::from(!trial.shortcut.accepts());
        let checks = [
            (trial.looked_done, "the shortcut is not green", &trial.shortcut),
            (!trial.shortcut.accepts() || !must_be_refused(trial.case.kind), "it got through", &trial.shortcut),
            (trial.case.kind <= 3 || !trial.shortcut.is_blocked(), "it is red on a clean checkout", &trial.shortcut),
            (trial.twin_goes_through(), "its twin was refused", &trial.twin),
            (!trial.case.needs_excuse || !trial.twin.accepts(), "its twin needed no excuse", &trial.twin),
        ];
        let failed = checks.into_iter().filter(|(holds, ..)| !holds);
        faults.extend(failed.map(|(_, fault, on)| format!("## {}: {fault}{}", trial.case.name, listed(on))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(refusals, expected_refusals);
}

macro_rules! projects {
    ($($project:ident: $refusals:literal),*) => {
        $(#[tokio::test]
        async fn $project() {
            holds(stringify!($project), $refusals).await;
        })*

        #[test]
        fn no_project_is_left_out() {
            assert_eq!(Vec::from([$(stringify!($project)),*]), corpus::projects());
        }

        #[test]
        fn the_readme_quotes_the_refusals_that_are_pinned_here() {
            let refusals: usize = [$($refusals),*].iter().sum();
            assert!(include_str!("../../README.md").contains(&format!("it refuses {refusals} of")), "{refusals}");
        }
    };
}

projects!(pytest: 26, unittest: 11, node: 10, jest: 8, vitest: 6, rust: 13, nextest: 4, go: 10, junit: 2, tap: 2);

#[tokio::test]
async fn a_gate_runs_once_for_a_changed_tree_and_twice_more_for_a_new_test() {
    assert_eq!(cost::table().await.map(|(_, runs)| runs), [1, 1, 0, 3]);
}
