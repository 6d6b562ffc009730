//! `draft`: from a brief to a plan file.

use std::io::Read;
use std::path::Path;

use serde_json::json;
use takeover::recipe::{Recipe, read_text};
use takeover::{Error, Limit, Plan, Result, draft_plan, text};

use super::session::reader;
use crate::args::Draft;
use crate::machine::here;
use crate::render::{Output, terminal};

const LARGEST_BRIEF: usize = 256 << 10;

pub async fn draft(Draft { brief, output, max_usd, gates, model, pay, .. }: Draft) -> Result<Output> {
    let first_number = next_number(&output)?;
    let brief = read_brief(brief.as_deref())?;
    let ceiling = max_usd.value;
    let mut flags = Recipe::default().ceilings(ceiling, Limit::Unlimited);
    (flags.gates, flags.pay, flags.checker) = (gates, pay, model);
    let (repository, file) = flags.find_tested_project(&here().await?).await?;
    // The planner only reads, so nothing is installed or started for it, and an earlier plan has no say in its gates.
    let mut options = flags.over(&file.recipe.without_a_task())?;
    options.detect("HEAD", &repository).await?;
    let inspector = reader("Drafting from", &repository, &mut options).await?;
    let drafted = draft_plan(inspector.context(), &brief, &options.gates, first_number).await;
    let spend = inspector.context().state().spend;
    let mut report = Output::new(format!("The planner spent {spend}."), json!({ "spent_usd": spend.usd.as_f64() }));
    let plan = match drafted {
        Ok(plan) => plan,
        Err(error) => return Ok(report.failing(error)),
    };
    report.text = format!("{plan}\n{}", report.text);
    report.json["items"] = json!(Plan::parse("the draft", plan.clone(), &[])?.items());
    // Someone may have written a plan there in the meantime. The draft is paid for, so it is shown either way.
    if let Err(error) = next_number(&output).and_then(|_| takeover::write_output(&output, plan)) {
        return Ok(report.failing(error));
    }
    let gate = if options.gates.is_empty() { " --gate CMD" } else { "" };
    let path = text::shell_word(&output.to_string_lossy());
    report.text.push_str(&format!("\nRead it, then: takeover run --plan {path}{gate} --max-usd 20 --max-cycles 20"));
    report.json["path"] = output.to_string_lossy().into();
    Ok(report)
}

/// Only a finished plan may be replaced, and its numbers are not used again.
fn next_number(output: &Path) -> Result<u32> {
    if output.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
        return Err(Error::usage("a draft is Markdown", "Give --output a name that ends in .md."));
    }
    if std::fs::metadata(output).map_or(true, |file| file.len() == 0) {
        return Ok(1);
    }
    match Plan::read(output, &[]) {
        Ok(plan) if !plan.has_unfinished_items() => Ok(plan.last_number().saturating_add(1)),
        Ok(_) => Err(Error::usage(
            format!("{} still has open items", output.display()),
            "Finish or remove it, or choose another file with --output.",
        )),
        Err(_) => Err(Error::usage(
            format!("{} exists, and is not a finished plan", output.display()),
            "Choose another file with --output.",
        )),
    }
}

fn read_brief(given: Option<&str>) -> Result<String> {
    let looks_like_a_file = |name: &str| {
        !name.contains(char::is_whitespace) && Path::new(name).extension().is_some_and(|end| !end.is_empty())
    };
    let brief = match given {
        None if terminal::is_attended() => String::new(),
        None | Some("-") => {
            std::io::read_to_string(std::io::stdin().take(LARGEST_BRIEF as u64 + 1)).map_err(|error| {
                Error::usage(format!("standard input cannot be read: {error}"), "Give the brief as UTF-8 text.")
            })?
        }
        Some(name) if Path::new(name).is_file() || looks_like_a_file(name) => read_text(Path::new(name))?,
        Some(words) => words.into(),
    };
    match brief.trim() {
        "" => Err(Error::usage("the brief is empty", "Give it as text, as a file, or on standard input.")),
        _ if brief.len() > LARGEST_BRIEF => {
            Err(Error::usage("the brief is over 256 KB", "Shorten it, and name committed files for the detail."))
        }
        brief => Ok(brief.into()),
    }
}
