//! Spots a gate that is red for a reason which no work on the code would mend.

use takeover_core::{Context, Error, Exit, Result};

use super::startup::{MISSING_PROJECT, could_not_start};
use crate::results::{GateRun, lacks_a_plugin, missing_packages};

const MISSING_SURROUNDINGS: [&str; 8] = [
    "pip install",
    "async def functions are not natively supported",
    ": command not found",
    "Connection refused",
    "ECONNREFUSED",
    "ENOTFOUND",
    "Temporary failure in name resolution",
    "Name or service not known",
];

const FAILED_TEST: [&str; 8] = ["FAIL", "ERROR", "not ok", "✕", "✖", "●", " failing", "panicked"];

/// What is known of a gate that failed at the baseline.
pub(super) struct RedBaseline<'a> {
    pub(super) run: &'a GateRun,
    pub(super) is_first_failure: bool,
    /// The owner did not choose it, so its failure is not known to be the work.
    pub(super) is_detected: bool,
    /// The owner has said that it is the work, whatever it looks like.
    pub(super) is_the_work: bool,
}

impl RedBaseline<'_> {
    /// Fails, with the cause and the remedy, unless a worker could turn the gate green.
    pub(super) async fn check(&self, context: &Context) -> Result<()> {
        let GateRun { command, exit, output, results, .. } = self.run;
        let refuse = |what: &str, remedy: &str| {
            Err(Error::usage(format!("the gate `{}` {what}\n{output}", self.run.name()).trim_end(), remedy))
        };
        let cannot_start = could_not_start(command, *exit, output, self.is_first_failure);
        // After an amendment, the baseline is taken on the worker's own unfinished work.
        if (self.is_the_work || context.state().cycles > 0) && !cannot_start {
            return Ok(());
        }
        let as_work = "If mending this failure is the work, say so with --red-is-work.";
        let to_set_up = "Give the right commands with --gate and --setup, or let `takeover init --explore` find them.";
        match (context.remedy_for_gate(self.explanation())?, exit) {
            (Some(remedy), _) if cannot_start => refuse("cannot start on a fresh checkout:", &remedy),
            (None, _) if cannot_start && MISSING_PROJECT.iter().any(|sign| output.contains(sign)) => refuse(
                "cannot start on a fresh checkout:",
                "Correct the command. For a new project, first commit its manifest with its test runner, and start a new \
                 run. It needs no test yet.",
            ),
            (None, _) if cannot_start => refuse(
                "cannot start on a fresh checkout:",
                "Correct the command, or install what it needs with --setup. Or commit that, and start a new run.",
            ),
            (Some(remedy), _) => refuse("lacks something that you have:", &format!("{remedy} {as_work}")),
            (None, Exit::TimedOut(_)) => refuse(
                &format!("{exit} before any work:"),
                &format!(
                    "If it waits for changes or input, give a command that ends. If it is slow, raise --gate-timeout. {as_work}"
                ),
            ),
            _ if !self.is_detected => Ok(()),
            _ if !results.names_a_failure() => {
                refuse("was detected, and is red without naming a test that fails:", &format!("{to_set_up} {as_work}"))
            }
            _ if self.lacks_a_dependency(context).await? => {
                let to_reach = "For a server of yours, pass --allow-host localhost:PORT.";
                refuse(
                    "was detected, and its tests lack a dependency or a service:",
                    &format!("{to_set_up} {to_reach} {as_work}"),
                )
            }
            _ => Ok(()),
        }
    }

    /// The output, from where it tells of a test that failed. Whatever it complained of before did not stop the tests.
    fn explanation(&self) -> &str {
        let GateRun { output, results, .. } = self.run;
        let first = FAILED_TEST.iter().filter_map(|sign| output.find(sign)).min().filter(|_| results.names_a_failure());
        &output[first.unwrap_or(0)..]
    }

    async fn lacks_a_dependency(&self, context: &Context) -> Result<bool> {
        let output = self.explanation();
        let paths = context.repository().paths(&context.state().base, &[]).await?;
        let is_own = |name: &str| paths.iter().any(|path| path.split(['/', '.']).any(|part| part == name));
        // A name that the project defines is the code's own affair.
        let lacks_a_package = missing_packages(output).any(|name| !name.is_empty() && !is_own(name));
        let lacks_surroundings = MISSING_SURROUNDINGS.iter().any(|sign| output.contains(sign));
        Ok(lacks_a_plugin(output) || lacks_surroundings || lacks_a_package)
    }
}
