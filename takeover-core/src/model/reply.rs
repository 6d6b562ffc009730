//! What the worker says at the end of a cycle. The field comments are also the schema that the model reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Question;

/// Your report on this cycle, for the supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkerReport {
    /// Where the task stands.
    pub status: Claim,
    /// What you did this cycle, in a few sentences.
    #[serde(default)]
    pub summary: String,
    /// Commands that you ran and what they showed.
    #[serde(default)]
    pub evidence: Vec<String>,
    /// Questions that you cannot settle from the task and the code.
    #[serde(default)]
    pub decisions_needed: Vec<Question>,
    /// What should happen next, if the task is not finished.
    #[serde(default)]
    pub next_cycle: String,
    /// Usually empty. Why a test had to change, or why the task should be planned differently. A judge reads this.
    #[serde(default)]
    pub proposal: String,
}

/// Where the task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Claim {
    /// There is more to do.
    Continue,
    /// The whole task is finished.
    Done,
    /// Nothing more can honestly be done without help.
    Blocked,
}

/// Your report on this fire, for the supervisor.
#[derive(JsonSchema)]
#[schemars(rename = "WorkerReport")]
#[expect(dead_code, reason = "it only joins two schemas; each half is read by itself")]
pub(crate) struct FireReport {
    #[serde(flatten)]
    report: WorkerReport,
    #[serde(flatten)]
    loop_report: LoopReport,
}

/// What a loop's worker adds to its report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct LoopReport {
    /// What the owner should hear of. Leave it empty when nothing has happened.
    pub news: String,
    /// Every task that is still unfinished. The next fire is given this list, and remembers nothing else.
    pub tasks: Option<Vec<String>>,
    /// How long to wait before the next fire, if you were asked to choose.
    pub next_delay_seconds: Option<u64>,
}

/// Your report on the simplifying pass.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SimplifyReport {
    /// What you simplified, or why there was nothing to do.
    pub(crate) summary: String,
}

impl From<SimplifyReport> for WorkerReport {
    fn from(SimplifyReport { summary }: SimplifyReport) -> Self {
        let (evidence, decisions_needed, next_cycle, proposal) = Default::default();
        Self { status: Claim::Done, summary, evidence, decisions_needed, next_cycle, proposal }
    }
}

/// The schema that a model answers in. Claude Code refuses draft 2020-12.
pub(crate) fn schema_of<T: JsonSchema>() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
