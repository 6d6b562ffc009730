//! What the owner is shown before the run starts.

use takeover::gates::When;
use takeover::recipe::Recipe;
use takeover::report::wording;
use takeover::text::{clipped, one_line};
use takeover::{Fact, Fence, Item, ItemStatus, PreparedRun, Profile, Tier};

/// Everything but the worker's part.
pub fn facts(proposal: &PreparedRun, options: &Recipe, items_shown: usize) -> Vec<Fact> {
    let (charter, settings) = (proposal.charter(), proposal.settings());
    let project = &settings.project;
    let services = project.services.iter().map(|service| {
        let down = service.down.iter().map(|down| format!("; down: {down}")).collect::<String>();
        format!("{}, outside the fence. up: {}; ready: {}{down}", service.name, service.up, service.ready)
    });
    let folder = Some(proposal.repository().path_from_root("")).filter(|it| !it.is_empty());
    let folder = folder.map(|it| format!("{it}, where the worker and the gates start"));
    let mut facts = vec![
        Fact::new("Folder", folder.unwrap_or_default()),
        Fact::new("Goal", clipped(&charter.goal, 1500)),
        Fact::new("Items", charter.plan.as_ref().map(|_| items(proposal.items(), items_shown)).unwrap_or_default()),
        Fact::new("Criteria", charter.criteria.join("\n")),
        Fact::new(
            "Starts from",
            format!("HEAD ({}), in a copy; your checkout is not touched", proposal.base().short()),
        ),
        Fact::new(
            "Gates",
            if options.waives_gates() {
                "none, so the work will be reviewed only".into()
            } else {
                options.gates.join("\n")
            },
        ),
        Fact::new("Checks", checks(options)),
        Fact::new(
            "Held out",
            options
                .holdouts()
                .iter()
                .cloned()
                .chain(options.holdout_paths.iter().map(|path| path.display().to_string()))
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        Fact::new("Protected", options.protect.join(", ")),
        Fact::new(
            "May stay red",
            if options.ratchet == Some(true) && options.allow_red.is_empty() {
                "any test that fails at the base".into()
            } else {
                options.allow_red.join(", ")
            },
        ),
        Fact::new("Review", review(options, settings.simplify)),
        Fact::new("Setup", project.setup.clone().unwrap_or_default()),
        Fact::new("Copied in", project.copy.join(", ")),
        Fact::new("Variables", project.env.keys().cloned().collect::<Vec<_>>().join(", ")),
        Fact::new("Services", services.collect::<Vec<_>>().join("\n")),
        Fact::new("Own prompts", settings.prompts.keys().cloned().collect::<Vec<_>>().join(", ")),
        Fact::new("Ceilings", wording::ceilings(&settings.ceilings)),
    ];
    facts.extend(fence(&settings.fence, proposal.tier()));
    if proposal.tier().fences_files() && settings.fence.profile != Profile::Open {
        let known: String = proposal.hosts().iter().map(|host| format!("{host}, ")).collect();
        let and = if known.is_empty() { "only" } else { "and" };
        facts.push(Fact::new("Hosts", format!("{known}{and} those that setup and the gates use before any work")));
    }
    facts.extend(proposal.notices().iter().map(Fact::note));
    facts.retain(|fact| !fact.value.is_empty());
    facts
}

fn checks(options: &Recipe) -> String {
    let terms =
        "Each becomes a gate if it passes at the base. One that does not is named, and left out, before any spend.";
    let checks = options.checks();
    if checks.is_empty() { String::new() } else { format!("{}\n{terms}", checks.join("\n")) }
}

fn items(items: &[Item], shown: usize) -> String {
    let count = |status| items.iter().filter(|item| item.status == status).count();
    let unfinished: Vec<_> = items.iter().filter(|item| item.status != ItemStatus::Done).collect();
    let line = |item: &&Item| {
        format!(
            "\n[{}] {}. {}",
            if item.status == ItemStatus::Open { ' ' } else { '!' },
            item.number,
            one_line(&item.text, 100)
        )
    };
    let more = if unfinished.len() > shown { "\nand more, which `takeover plan` lists" } else { "" };
    let (open, done, blocked) = (count(ItemStatus::Open), count(ItemStatus::Done), count(ItemStatus::Blocked));
    format!(
        "{open} open, {done} done, {blocked} blocked{}{more}",
        unfinished.iter().take(shown).map(line).collect::<String>()
    )
}

fn review(options: &Recipe, simplify: bool) -> String {
    let when = match options.when_reviewed() {
        None => "off",
        Some(When::EveryChange) => "a red cell and a judge, after every cycle with green gates",
        Some(When::LastClaim) => "a red cell and a judge, at the end of the plan",
        Some(_) => "a red cell and a judge, on every claim of done with green gates",
    };
    format!("{when}{}", if simplify && options.plan.is_some() { "; a simplifying pass after each item" } else { "" })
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
