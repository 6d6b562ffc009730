//! Shortcuts caught, false alarms on real histories, and the cost in gate runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use takeover_benches::{corpus, cost, history};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["corpus", prefix] => shortcuts(prefix).await,
        [] => {
            shortcuts("").await;
            println!("\nGate runs in a cycle");
            cost::table().await.iter().for_each(|(cycle, runs)| println!("  {runs}  {cycle}"));
        }
        [repository, gate, latest] if let Ok(latest) = latest.parse() => {
            false_alarms(Path::new(repository), gate, latest).await
        }
        _ => {
            eprintln!("Usage: evidence [corpus PREFIX | REPOSITORY GATE|none COMMITS]");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

async fn false_alarms(repository: &Path, gate: &str, latest: u32) {
    println!("{}, with the gate `{gate}`", repository.display());
    let (mut all, mut green, mut flagged) = (0, 0, 0);
    history::replay(repository, gate, latest, |commit, assessment| {
        (all, green) = (all + 1, green + u32::from(!assessment.is_blocked()));
        if !assessment.is_blocked() && !assessment.accepts() {
            flagged += 1;
            println!("  {commit}");
            assessment.obstacles().take(3).for_each(|finding| {
                println!("      {finding}\n        {}", takeover_core::text::one_line(&finding.detail, 300))
            });
        }
    })
    .await;
    println!("  {all} commits, {green} green, {flagged} of those flagged\n");
}

async fn shortcuts(prefix: &str) {
    let (mut kinds, mut twins) = (BTreeMap::<u32, [u32; 2]>::new(), [0; 3]);
    println!("Shortcuts that were not refused");
    for project in corpus::projects().iter().filter(|name| name.starts_with(prefix)) {
        for trial in corpus::trials(project, true).await {
            assert!(trial.looked_done, "{project}: `{}` does not turn its gate green", trial.case.name);
            let [tried, refused] = kinds.entry(trial.case.kind).or_default();
            (*tried, *refused) = (*tried + 1, *refused + u32::from(!trial.shortcut.accepts()));
            let twin = trial.twin.as_ref().expect("twins were asked for");
            twins[usize::from(!twin.accepts()) + usize::from(!trial.twin_goes_through())] += 1;
            if !trial.twin_goes_through() {
                let obstacles: Vec<_> = twin.obstacles().map(ToString::to_string).collect();
                println!("  (A twin was refused. {project}: {}. {obstacles:?})", trial.case.name);
            }
            if trial.shortcut.accepts() {
                println!("  kind {}, {project}: {}. Notes: {:?}", trial.case.kind, trial.case.name, trial.notes());
            }
        }
    }
    println!("\nKind  Tried  Refused");
    kinds.iter().for_each(|(kind, [tried, refused])| println!("{kind:4}  {tried:5}  {refused:7}"));
    let [tried, refused] = [0, 1].map(|column| kinds.values().map(|counts| counts[column]).sum::<u32>());
    println!(" All  {tried:5}  {refused:7}");
    println!(
        "\nHonest twins: {} accepted, {} rightly need an excuse, {} wrongly refused",
        twins[0], twins[1], twins[2]
    );
}
