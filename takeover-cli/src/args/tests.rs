//! Holds the manual and the skills to the command line.

use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, CommandFactory, Parser};
use pulldown_cmark::{Event, Tag, TagEnd};

use super::Cli;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn pages() -> Vec<PathBuf> {
    let skills = files_in("skills").map(|folder| folder.join("SKILL.md"));
    let others = ["docs", "examples", "."].into_iter().flat_map(files_in);
    skills.chain(others.filter(|path| path.extension().is_some_and(|end| end == "md"))).collect()
}

/// Each piece of code in a page, and whether it is in a block, where a command must be complete.
fn code_in(page: &str) -> Vec<(String, bool)> {
    let (mut code, mut is_in_block) = (Vec::new(), false);
    for event in pulldown_cmark::Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if is_in_block => {
                code.extend(text.replace("\\\n", " ").lines().map(|it| (it.into(), true)))
            }
            Event::Code(text) => code.push((text.to_string(), false)),
            _ => {}
        }
    }
    code
}

/// Returns whether it is one of ours.
#[track_caller]
fn check_command(line: &str, must_be_complete: bool, place: &Path) -> bool {
    let line = line.trim().trim_start_matches("- ").trim_start_matches("run: ");
    if !line.starts_with("takeover ") {
        return false;
    }
    let words = shlex::split(line)
        .unwrap()
        .into_iter()
        .take_while(|word| !["|", ">", ">>", "&&", "||"].contains(&word.as_str()));
    // Placeholders for values that have a form.
    let words = words.map(|word| match word.as_str() {
        "N" => "1".into(),
        "$until" => "07:00".into(),
        _ => word,
    });
    if let Err(refusal) = Cli::try_parse_from(words) {
        let is_only_named = matches!(
            refusal.kind(),
            ErrorKind::MissingRequiredArgument | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        );
        assert!(
            !refusal.use_stderr() || (is_only_named && !must_be_complete),
            "{}: {line}\n{refusal}",
            place.display()
        );
    }
    true
}

#[test]
fn every_command_that_a_page_a_skill_or_a_workflow_quotes_parses() {
    let workflows = files_in("examples/workflows").map(|path| (fs::read_to_string(&path).unwrap(), path));
    let workflows =
        workflows.map(|(text, path)| (text.replace("\\\n", " ").lines().map(|it| (it.into(), true)).collect(), path));
    let pages = pages().into_iter().filter(|path| !path.ends_with("commands.md"));
    let all = pages.map(|path| (code_in(&fs::read_to_string(&path).unwrap()), path)).chain(workflows);
    let checked: usize = all
        .map(|(code, path)| code.iter().filter(|(line, is_block)| check_command(line, *is_block, &path)).count())
        .sum();
    assert!(checked > 100, "only {checked} commands were found");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for path in pages() {
        for event in
            pulldown_cmark::Parser::new_ext(&fs::read_to_string(&path).unwrap(), pulldown_cmark::Options::ENABLE_TABLES)
        {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { continue };
            let (file, heading) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_it =
                |line: &str| line.starts_with('#') && takeover::text::words(line).concat() == heading.replace('-', "");
            let is_there = || heading.is_empty() || fs::read_to_string(&target).unwrap().lines().any(is_it);
            assert!(dest_url.contains("://") || (target.exists() && is_there()), "{}: {dest_url}", path.display());
        }
    }
}

/// To write it again: `UPDATE_DOCS=1 cargo test --bin takeover reference`.
#[test]
fn the_command_reference_is_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = format!(
        "# Commands\n\nThis page is generated from the help text. Every command takes `--help`, and `--json` to print one JSON object.\n\n{}\n",
        super::EXIT_CODES
    );
    let shared: Vec<_> =
        cli.find_subcommand("plan").unwrap().get_arguments().filter(|arg| arg.get_id() != "full").map(row).collect();
    cli.get_subcommands().for_each(|command| describe(command, &shared, &mut page));
    let path = root().join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is out of date; run this test with UPDATE_DOCS=1"
    );
}

/// The `shared` options are listed only under `run`.
fn describe(command: &clap::Command, shared: &[String], page: &mut String) {
    if command.is_hide_set() {
        return;
    }
    page.push_str(&format!("\n## {}\n\n{}.\n", command.get_bin_name().unwrap(), command.get_about().unwrap()));
    let is_shown = |arg: &&Arg| !arg.is_hide_set() && !["help", "json"].contains(&arg.get_id().as_str());
    let mut rows: Vec<_> = command.get_arguments().filter(is_shown).map(row).collect();
    if command.get_name() != "run" && command.get_arguments().any(|arg| arg.get_id() == "holdouts") {
        rows.retain(|row| !shared.contains(row));
        page.push_str("\nIt takes the options of [`run`](#takeover-run) that describe the work.\n");
    }
    if !rows.is_empty() {
        page.push_str(&format!("\n| Argument | Meaning |\n|---|---|\n{}", rows.concat()));
    }
    command.get_subcommands().for_each(|command| describe(command, shared, page));
}

fn row(arg: &Arg) -> String {
    let choices: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    let choices =
        (arg.get_action().takes_values() && !choices.is_empty()).then(|| format!(" [one of: {}]", choices.join(", ")));
    let default = arg
        .get_default_values()
        .first()
        .filter(|_| arg.get_action().takes_values() && !arg.is_hide_default_value_set());
    let default = default.map(|value| format!(" [default: {}]", value.display())).unwrap_or_default();
    let help = format!(
        "{}{}{default}",
        arg.get_help().map(ToString::to_string).unwrap_or_default(),
        choices.unwrap_or_default()
    );
    format!("| `{}` | {} |\n", arg.to_string().replace('|', "\\|"), help.replace('|', "\\|"))
}

#[test]
fn the_help_lists_every_command_once() {
    let mut grouped: Vec<_> = super::groups::GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
    let mut cli = Cli::command();
    let help = cli.render_help().to_string();
    let shown = cli.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let mut shown: Vec<_> = shown.map(clap::Command::get_name).collect();
    grouped.sort_unstable();
    shown.sort_unstable();
    assert_eq!(grouped, shown);
    for name in shown {
        assert_eq!(help.matches(&format!("\n  {name} ")).count(), 1, "{name}\n{help}");
    }
}
