//! Has an agent propose setup and gates for a project that detection does not cover, and proves them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use takeover_core::{Context, Error, Inspector, Result, Role};

use crate::canary::{Canary, canary};

pub(crate) const PROMPT: &str = include_str!("../prompts/explorer.md");
/// Each is a fresh conversation, which is told why the earlier ones were refused.
const ATTEMPTS: usize = 3;

/// How the project is installed and tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProjectCommands {
    /// One shell command that installs dependencies in a fresh checkout; empty if none is needed.
    #[serde(default)]
    pub setup: String,
    /// The shell commands that run the tests.
    #[serde(default)]
    pub gates: Vec<String>,
}

impl ProjectCommands {
    /// A setup command, if there is one, and gates.
    pub fn new(setup: Option<String>, gates: Vec<String>) -> Self {
        Self { setup: setup.unwrap_or_default(), gates }
    }
}

/// Asks an explorer, which spends under `context`'s ceiling, until it proposes commands that are green on a fresh
/// checkout, that name their tests, and that go red when the source is broken.
///
/// `guess` is where it starts. `inspector` must give an inspector with a proposal's setup, and its gates as [`Gates`].
/// It should stop when `context` does.
///
/// [`Gates`]: crate::Gates
pub async fn explore(
    context: &Context,
    guess: &ProjectCommands,
    inspector: impl AsyncFn(&ProjectCommands) -> Result<Inspector>,
) -> Result<ProjectCommands> {
    let (mut attempts, mut problem) = (Vec::new(), String::new());
    for _ in 0..ATTEMPTS {
        let facts = json!({ "gates": guess.gates, "setup": guess.setup, "attempts": attempts });
        let checkout = context.scratch(&context.state().base).await?;
        let prompt = context.prompt("explorer", PROMPT, &facts)?;
        let proposal: ProjectCommands = context.ask(Role::Explorer, prompt, Some(&checkout)).await?.unwrap_or_default();
        let proof = async {
            let mut inspector = inspector(&proposal).await?;

            let proof = prove(&proposal.gates, &mut inspector).await;
            inspector.close().await;
            proof
        };
        match proof.await {
            Ok(()) => return Ok(proposal),
            Err(Error::Usage { problem: why, .. }) => problem = why,
            Err(error) => return Err(error),
        }
        attempts.push(json!({ "commands": json!(proposal).to_string(), "problem": problem }));
    }
    Err(Error::usage(
        format!("none of the explorer's {ATTEMPTS} proposals was proved. The last was refused because {problem}"),
        "Give the commands yourself, with --gate and --setup.",
    ))
}

async fn prove(gates: &[String], inspector: &mut Inspector) -> Result<()> {
    let refuse = |problem: String| Err(Error::usage(problem, ""));
    let baseline = inspector.baseline().await?;
    if let Some(red) = baseline.obstacles().next() {
        return refuse(format!("{red}\n{}", red.detail));
    }
    if !baseline.measurements().any(|gate| gate.tests.is_some_and(|tests| tests.passed > 0)) {
        return refuse("the gates pass, but no test that passed could be read by name".into());
    }
    let canaries = canary(gates, &inspector.base(), inspector.context()).await?;
    match gates.iter().zip(canaries).find(|(_, canary)| *canary != Canary::Noticed) {
        Some((gate, Canary::Missed)) => refuse(format!("`{gate}` still passes when all of the source is broken")),
        Some((gate, _)) => {
            refuse(format!("`{gate}` could not be shown to fail, since no source file was found to break"))
        }
        None => Ok(()),
    }
}
