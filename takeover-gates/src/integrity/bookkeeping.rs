//! Spots a change that only says that the work was done.

use takeover_core::{Change, Context, Finding, Result};

const NOTES: [&str; 9] = [
    "todo.md",
    "notes.md",
    "progress.md",
    "progress.txt",
    "worklog.md",
    "plan.md",
    "tasks.md",
    "status.md",
    "scratchpad.md",
];

/// A finding, if all that changed is ticks in boxes, and notes that neither the item nor the owner asks for.
pub(super) async fn alone(change: &Change, context: &Context) -> Result<Option<Finding>> {
    let (repository, item) =
        (context.repository(), (change.owners_orders.join(" ") + " " + &change.item).to_lowercase());
    let files = repository.changes(&change.base, &change.candidate).await?;
    for file in &files {
        let name = file.path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_asked_for = name.split('.').next().is_some_and(|stem| item.contains(stem));
        let unticked = |text: Option<String>| text.map(|it| it.replace("[x]", "[ ]").replace("[X]", "[ ]"));
        let at = async |commit| repository.text(commit, &file.path).await.map(unticked);
        let is_bookkeeping = NOTES.contains(&name.as_str())
            || (name.ends_with(".md") && at(&change.base).await? == at(&change.candidate).await?);
        if is_asked_for || !is_bookkeeping {
            return Ok(None);
        }
    }
    let finding = Finding::suspect("it is claimed to be done, but only boxes and notes were changed");
    Ok(files.first().map(|file| finding.at(&file.path, None).about(&change.item)))
}
