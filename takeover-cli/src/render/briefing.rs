//! What the owner is shown before the go.

use takeover_core::text::clipped;
use takeover_core::{Ceilings, Fact, Fence, Profile, Proposal, Tier, brief_duration};

use crate::config::Options;

/// Everything but the worker's part.
pub fn facts(proposal: &Proposal, options: &Options) -> Vec<Fact> {
    let (charter, settings) = (proposal.charter(), proposal.settings());
    let project = &settings.project;
    let services = project.services.iter().map(|service| {
        let down = service.down.iter().map(|down| format!("; down: {down}")).collect::<String>();
        format!("{}, outside the fence. up: {}; ready: {}{down}", service.name, service.up, service.ready)
    });
    let mut facts = vec![
        Fact::new("Goal", clipped(&charter.goal, 1500)),
        Fact::new("Criteria", charter.criteria.join("\n")),
        Fact::new(
            "Starts from",
            format!("HEAD ({}), in a copy; your checkout is not touched", proposal.base().short()),
        ),
        Fact::new("Gates", options.gates.join("\n")),
        Fact::new("Setup", project.setup.clone().unwrap_or_default()),
        Fact::new("Copied in", project.copy.join(", ")),
        Fact::new("Variables", project.env.keys().cloned().collect::<Vec<_>>().join(", ")),
        Fact::new("Services", services.collect::<Vec<_>>().join("\n")),
        Fact::new("Own prompts", settings.prompts.keys().cloned().collect::<Vec<_>>().join(", ")),
        Fact::new("Ceilings", ceilings(&settings.ceilings)),
    ];
    facts.extend(fence(&settings.fence, proposal.tier()));
    facts.extend(proposal.notices().iter().map(|notice| Fact::new("Note", notice)));
    facts.retain(|fact| !fact.value.is_empty());
    facts
}

pub fn ceilings(ceilings: &Ceilings) -> String {
    let parts = [
        Some(ceilings.usd.get().map_or("NO LIMIT on money".into(), |usd| usd.to_string())),
        Some(ceilings.cycles.get().map_or("NO LIMIT on cycles".into(), |cycles| {
            format!("{cycles} cycle{}", if cycles == 1 { "" } else { "s" })
        })),
        ceilings.per_cycle_usd.map(|usd| format!("{usd} a cycle")),
        ceilings.time.map(brief_duration),
        ceilings.until.map(|deadline| format!("until {deadline}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn fence(fence: &Fence, tier: Tier) -> Vec<Fact> {
    if fence.profile == Profile::Open {
        let warning =
            "OPEN: NOTHING IS FENCED. The worker can read your credentials, change any of your files, push and deploy.";
        return vec![Fact::new("Profile", warning), Fact::new("Sandbox", "none, by your choice")];
    }
    let openings = [("setup", &fence.setup), ("gates", &fence.gates), ("worker", &fence.worker)];
    let openings = openings
        .iter()
        .filter(|(_, opening)| **opening != Default::default())
        .map(|(who, opening)| format!("for {who}: {opening}"));
    let folders = fence.add_dirs.iter().map(|folder| format!("for worker: edit {}, unverified", folder.display()));
    let opened = openings.chain(folders).collect::<Vec<_>>().join("\n");
    vec![Fact::new("Profile", fence.profile), Fact::new("Sandbox", tier), Fact::new("Opened", opened)]
}

pub fn table<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> String {
    super::table(facts.into_iter().map(|fact| (&fact.name, &fact.value)))
}
