//! Runs and batches, as the owner sees them.

use serde_json::{Value, json};
use takeover::report::wording::{self, table};
use takeover::text::{counted, one_line};
use takeover::{Limit, Usd};
use takeover_temporal::{Batch, Phase, Standing, Submission};
use takeover_terminal::{Code, Output};

const REPOSITORIES_SHOWN: usize = 10;

pub fn terms(submission: &Submission, batch: &Batch) -> String {
    let (Submission { recipe, following, .. }, repositories) = (submission, batch.repositories());
    let plan = |path: &std::path::PathBuf| {
        format!(
            "{}, {}",
            path.display(),
            if batch.sends_a_plan() { "from this machine" } else { "as each repository has it" }
        )
    };
    let more = repositories
        .len()
        .checked_sub(REPOSITORIES_SHOWN)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let delivery = match following {
        None => "a branch in each repository",
        Some(following) if following.merges => "a pull request in each, followed until takeover merges it",
        Some(_) => "a pull request in each, followed until someone merges it",
    };
    let in_all = match batch.most() {
        Limit::At(most) => format!("at most {most} for {}", counted(batch.runs().len() as u32, "run")),
        Limit::Unlimited => "NO CEILING ON MONEY".into(),
    };
    table([
        ("Batch", batch.name().into()),
        (
            "Goal",
            recipe
                .goal
                .clone()
                .or(recipe.goal_file.as_ref().map(|it| it.display().to_string()))
                .map(|it| one_line(&it, 100))
                .unwrap_or_default(),
        ),
        ("Plan", recipe.plan.as_ref().map(plan).unwrap_or_default()),
        (
            "Repositories",
            repositories.take(REPOSITORIES_SHOWN).map(String::from).chain(more).collect::<Vec<_>>().join("\n"),
        ),
        ("Gates", Some(recipe.gates.join("\n")).filter(|it| !it.is_empty()).unwrap_or("each repository's own".into())),
        ("Each run", wording::ceilings(batch.ceilings())),
        ("In all", in_all),
        ("Delivery", delivery.into()),
    ])
}

/// One run in full, or a line for each of several. If they `have_ended`, the exit code is that of the one that most needs the owner.
pub fn standings(all: &[Standing], is_one_run: bool, have_ended: bool) -> Output {
    let worst = all.iter().min_by_key(|it| (it.phase, code(it)));
    let code = worst.filter(|_| have_ended).map_or(Code::Done, code);
    if let ([only], true) = (all, is_one_run) {
        return Output::new(in_full(only), json_of(only)).exiting(code);
    }
    let spent: Usd = all.iter().map(|it| it.spent).sum();
    let mut phases: Vec<_> = all.iter().map(|it| it.phase).collect();
    phases.sort();
    let counts: Vec<_> = phases
        .chunk_by(Phase::eq)
        .map(|same| format!("{} {}", same.len(), same[0]).replace("needs", "waiting for"))
        .collect();
    let total =
        if all.is_empty() { "No run is open.".into() } else { format!("{}; {spent} in all.", counts.join(", ")) };
    let runs: Vec<_> = all.iter().map(json_of).collect();
    let json = json!({ "state": worst.map(|it| it.phase), "spent_usd": spent.as_f64(), "runs": runs });
    Output::new(all.iter().map(|it| line(it) + "\n").chain([total]).collect::<String>(), json).exiting(code)
}

fn code(standing: &Standing) -> Code {
    match standing.phase {
        Phase::Failed if standing.problem.as_ref().is_some_and(|problem| problem.is_usage) => Code::Usage,
        Phase::Failed => Code::Failed,
        Phase::Braked => Code::Braked,
        Phase::Stopped => Code::Stopped,
        Phase::NeedsOwner => Code::NeedsOwner,
        _ => Code::Done,
    }
}

fn json_of(standing: &Standing) -> Value {
    let mut json = standing.to_json();
    (json["next"], json["standing"]) = (next(standing).into(), Value::Null);
    json
}

fn text(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default(), 2000)
}

/// Why it is as it is, if that says more than its phase.
fn reason(standing: &Standing) -> String {
    let json = standing.to_json();
    let said = [&json["waiting"]["reason"], &json["reason"]].map(text).into_iter().find(|it| !it.is_empty());
    said.filter(|_| !matches!(standing.phase, Phase::Done | Phase::NeedsOwner))
        .map(|it| format!(": {it}"))
        .unwrap_or_default()
}

pub fn line(standing: &Standing) -> String {
    format!("{}  {:>8}  {}{}", standing.run, standing.spent, standing.phase, one_line(&reason(standing), 160))
}

fn next(standing @ Standing { run, .. }: &Standing) -> String {
    let json = standing.to_json();
    match standing.phase {
        Phase::Done if json["pull_request"].is_object() || json["verified_commit"].is_null() => String::new(),
        Phase::Done => {
            format!("git fetch {} {}", takeover::text::shell_word(&standing.repository), text(&json["branch"]))
        }
        Phase::NeedsOwner => match json["punchlist"][0]["number"].as_u64() {
            Some(number) => format!("takeover-temporal answer {run} {number} TEXT"),
            None => format!("takeover-temporal steer {run} TEXT"),
        },
        Phase::Braked if standing.reason.as_ref().is_some_and(|it| it.starts_with("the batch")) => {
            format!("takeover-temporal resume {run} --batch-max-usd USD")
        }
        Phase::Failed if standing.status.is_empty() => String::new(),
        Phase::Braked => format!("takeover-temporal resume {run}, with a higher ceiling"),
        Phase::Failed | Phase::Stopped => format!("takeover-temporal resume {run}"),
        _ => format!("takeover-temporal status {run} --wait"),
    }
}

fn in_full(standing: &Standing) -> String {
    let json = standing.to_json();
    let (pull, all) = (&json["pull_request"], |key: &str| json[key].as_array().cloned().unwrap_or_default());
    let estimated = if json["spend_estimated"] == true { " (estimated)" } else { "" };
    let cycles = counted(json["cycles"].as_u64().unwrap_or_default() as u32, "cycle");
    let proof = |it: &Value| format!("{:<7} {}\n", text(&it["proof"]), one_line(&text(&it["text"]), 80));
    let awaited = pull["waits_for"].as_str().map(|it| format!(", waiting for {it}")).unwrap_or_default();
    let question = |it: &Value| {
        let advice = table([("   Recommended ", text(&it["recommendation"]))]);
        format!("\n{}. {}\n{advice}", it["number"], text(&it["question"]))
    };
    let work = match standing.phase {
        _ if standing.status.is_empty() || pull.is_object() => String::new(),
        Phase::Done => format!("on the branch {}", text(&json["branch"])),
        _ => format!("only in the store, as run.tar on runs/{}, which `takeover import` takes", standing.run),
    };
    let rows = [
        ("Run", format!("{}, {}{}", standing.run, standing.phase, reason(standing))),
        ("Repository", standing.repository.clone()),
        ("Host", standing.host.clone().unwrap_or_default()),
        ("Used", format!("{}{estimated} and {cycles}", standing.spent)),
        ("Waiting", json["waiting"]["until"].as_str().map(|until| format!("until {until:.19}Z")).unwrap_or_default()),
        ("Proof", all("criteria").iter().filter(|_| json["verified_commit"].is_string()).map(proof).collect()),
        ("Work", work),
        (
            "Pull request",
            pull.as_object()
                .map(|_| format!("{}, {}{awaited}", text(&pull["url"]), text(&pull["state"])))
                .unwrap_or_default(),
        ),
        ("Remedy", text(&json["remedy"])),
        ("Next", next(standing)),
    ];
    table(rows) + &all("punchlist").iter().map(question).collect::<String>()
}
