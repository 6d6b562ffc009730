//! The commands by what they are for, which is how `--help` lists them.

use clap::Subcommand;

use super::Command;

pub const GROUPS: [(&str, &str); 8] = [
    ("First steps", "demo doctor run watch report accept"),
    ("Preparing", "init plan draft"),
    ("Seeing how it goes", "serve inbox status log runs diff"),
    ("Directing", "punchlist answer steer retry pause stop resume"),
    ("Finishing", "revise follow discard clean export import"),
    ("Many things at once", "queue loop fleet checkpoint restore"),
    ("Verifying without a run", "check verify"),
    ("Setting up", "notify skills mcp completions man"),
];

/// Clap has only one heading for subcommands, so each group is rendered as a command of its own.
pub fn help_template() -> String {
    let all = Command::augment_subcommands(clap::Command::new("takeover"));
    let group = |(heading, names): (&str, &str)| {
        let members = names.split(' ').filter_map(|name| all.find_subcommand(name));
        let members = members.enumerate().map(|(place, it)| it.clone().display_order(place));
        let group =
            clap::Command::new("takeover").subcommands(members).disable_help_subcommand(true).max_term_width(110);
        format!("{heading}:\n{}\n", group.help_template("{subcommands}").render_help())
    };
    format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        GROUPS.map(group).concat()
    )
}
