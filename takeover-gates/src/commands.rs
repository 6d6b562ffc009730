//! The command gate.

use std::sync::Mutex;

use takeover_core::{
    Change, Commit, Context, Error, Exit, Finding, Occasion, Result, Verdict, Verifier, async_trait, text,
};

/// Shell commands that must each exit 0 on a clean checkout of the candidate.
///
/// They run in order in one checkout, so a later one can use what an earlier one built, but not its edits to the
/// commit's own files. All of them run, so that the worker hears of every failure at once.
#[derive(Debug)]
pub struct Gates {
    commands: Vec<String>,
    /// An unchanged tree is not gated again.
    latest: Mutex<Option<(Commit, Verdict)>>,
}

impl Gates {
    /// Gates from shell commands.
    pub fn new(commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { commands: commands.into_iter().map(Into::into).collect(), latest: Mutex::default() }
    }
}

#[async_trait]
impl Verifier for Gates {
    fn name(&self) -> String {
        "gates".into()
    }

    fn commands(&self) -> Vec<String> {
        self.commands.clone()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        if self.commands.is_empty() {
            return Err(Error::usage("there is no gate, so none could fail", "Give a command that tests the project."));
        }
        let latest = self.latest.lock().ok().and_then(|latest| latest.clone());
        if let Some((_, verdict)) = latest.filter(|(commit, _)| *commit == change.candidate) {
            return Ok(verdict);
        }
        let checkout = context.checkout(&change.candidate).await?;
        let mut findings = Vec::new();
        for (index, command) in self.commands.iter().enumerate() {
            if index > 0 {
                checkout.restore().await?;
            }
            let ran = context.run(&checkout, command).await?;
            if ran.exit.success() {
                continue;
            }
            let (name, output) = (text::one_line(command, 200), ran.excerpt());
            if change.occasion == Occasion::Baseline && could_not_start(command, ran.exit, &output, findings.is_empty())
            {
                return Err(Error::usage(
                    format!(
                        "the gate `{name}` cannot start on a fresh checkout of HEAD:\n{}",
                        text::clipped(&output, 1000)
                    ),
                    "Correct the command, commit what it needs, or install that with a setup command.",
                ));
            }
            findings.push(Finding::blocking(format!("the gate `{name}` {}", ran.exit)).detail(output));
        }
        let verdict = Verdict::from_iter(findings);
        self.latest.lock().map(|mut latest| *latest = Some((change.candidate.clone(), verdict.clone()))).ok();
        Ok(verdict)
    }
}

/// Whether the command, or the script or task that it names, does not exist. No amount of work on the code would
/// turn such a gate green, except writing the gate itself.
///
/// Unless `is_first_failure`, a missing file may only be one that an earlier gate failed to build.
fn could_not_start(command: &str, exit: Exit, output: &str, is_first_failure: bool) -> bool {
    const RUNNERS: &str = "pytest python python3 uv tox node npm npx pnpm yarn jest vitest mocha tsc cargo go make";
    const BEFORE_A_NAME: [&str; 6] = [
        "cannot open",
        "can't open file",
        "No module named",
        "no such command",
        "Missing script",
        "No rule to make target",
    ];
    const ALONE: [&str; 3] = ["no makefile found", "could not find `Cargo.toml`", "/bin/sh: 1: Syntax error"];
    let first_line = output.lines().next().unwrap_or_default();
    let is_in_command = |name: &str| words(command).any(|word| name == word || name.ends_with(&format!("/{word}")));
    let mut missing = BEFORE_A_NAME.iter().filter_map(|sign| words(first_line.split_once(sign)?.1).next());
    let lacks_program = |line: &str| {
        let before = [": not found", ": command not found", ": Permission denied"]
            .iter()
            .find_map(|sign| line.trim_end().strip_suffix(sign));
        let name = before.and_then(|before| words(before).last()).unwrap_or_default();
        RUNNERS.split(' ').any(|runner| runner == name)
            || (is_in_command(name) && (is_first_failure || !name.contains('/')))
    };
    let lacks_script = missing.any(is_in_command) || ALONE.iter().any(|sign| first_line.contains(sign));
    let names_a_file = ["cannot open", "can't open file"].iter().any(|sign| first_line.contains(sign));
    (exit != Exit::Code(1) && output.lines().any(lacks_program))
        || (lacks_script && (is_first_failure || !names_a_file))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`:".contains(c)).filter(|word| !word.is_empty())
}
