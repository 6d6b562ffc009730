//! Claude Code's own scheduled jobs: taking them over, and giving them back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cadence, Loop, LoopState, Loops};
use crate::base::{Error, Result, text};
use crate::system::Repository;

/// A cancelled job has been known to go on firing, and only its prompt can tell it so.
const CANARY: &str = "\n\nIf this job has been cancelled or paused, it should not be firing: do nothing, and tell the user that it fired.";

/// A job as Claude Code's CronList tool returns it, or as `.paused-loops.json` has it. It is written in the latter form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// Its cron line.
    pub cron: String,
    /// Its prompt.
    pub prompt: String,
    /// Whether it fires more than once.
    pub recurring: Option<bool>,
    /// What it is called.
    pub label: Option<String>,
    /// Its schedule in words.
    #[serde(alias = "humanSchedule")]
    pub cadence_human: Option<String>,
    /// When it was paused.
    pub paused_at: Option<Value>,
    /// Its id in Claude Code.
    #[serde(alias = "id")]
    pub id_original: Option<String>,
    /// Its prompt already tells a cancelled job not to fire.
    pub canary_added: Option<bool>,
}

/// A job that is now a loop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Adopted {
    /// The loop.
    pub name: String,
    /// The job to delete in Claude Code, so that it does not fire in both.
    pub id_original: Option<String>,
    /// It had not been adopted before.
    pub is_new: bool,
}

impl Job {
    /// Reads an array of jobs, or an object that has one under `jobs`.
    pub fn parse_all(json: &str) -> Result<Vec<Self>> {
        let refuse = |problem: String| {
            Error::usage(
                problem,
                r#"Give JSON such as [{"id": "a1", "cron": "*/5 * * * *", "prompt": "Check the deploy.", "recurring": true}]."#,
            )
        };
        let value: Value =
            serde_json::from_str(json).map_err(|error| refuse(format!("the jobs are not JSON: {error}")))?;
        let jobs =
            value.get("jobs").unwrap_or(&value).as_array().ok_or_else(|| refuse("the jobs are not an array".into()))?;
        let read = |(number, job): (u32, &Value)| {
            let read =
                Self::deserialize(job).map_err(|error| refuse(format!("job {number} cannot be read: {error}")))?;
            // CronList leaves the field out for a job that fires once.
            Ok(Self { recurring: read.recurring.or(Some(job.get("id").is_none())), ..read })
        };
        (1..).zip(jobs).map(read).collect()
    }

    fn name(&self, taken: &[String]) -> String {
        let words = text::words(self.label.as_deref().filter(|label| !label.trim().is_empty()).unwrap_or(&self.prompt));
        let stem = words.into_iter().filter(|word| word.is_ascii()).take(4).collect::<Vec<_>>().join("-");
        let stem = if stem.is_empty() { "job".into() } else { format!("{stem:.32}") };
        text::first_free(&stem, '-', |name| taken.contains(name))
    }

    async fn to_loop(&self, name: &str, repository: &Repository) -> Result<Loop> {
        let about = text::one_line(&self.prompt, 40);
        let cron = self.cron.parse().map_err(|problem| {
            Error::usage(
                format!("the job \"{about}\" has the cron line `{}`: {problem}", text::one_line(&self.cron, 60)),
                "Correct it. Nothing was adopted.",
            )
        })?;
        if self.prompt.ends_with('…') {
            return Err(Error::usage(
                format!("the prompt of the job \"{about}\" ends in …, as one does that CronList has cut short"),
                "Give the whole prompt, as it was given to CronCreate. Nothing was adopted.",
            ));
        }
        let mut it =
            Loop::new(name, self.prompt.strip_suffix(CANARY).unwrap_or(&self.prompt), Cadence::Cron(cron), repository)
                .await?;
        it.stops.count = (self.recurring == Some(false)).then_some(1);
        it.origin = Some(self.clone());
        it.check().map(|()| it)
    }
}

impl Loops {
    /// Makes each job a paused loop in `repository`, or none if one cannot be. Adopting a job again changes nothing.
    pub async fn adopt(&self, jobs: &[Job], repository: &Repository) -> Result<Vec<Adopted>> {
        let (known, mut taken, mut arrivals) = (self.all(), self.names(), Vec::new());
        for job in jobs {
            let it = job.to_loop(&job.name(&taken), repository).await?;
            let is_it = |other: &&Loop| {
                let is_same_job = other
                    .origin
                    .as_ref()
                    .is_some_and(|origin| (&origin.id_original, &origin.prompt) == (&job.id_original, &job.prompt));
                let is_alike =
                    job.id_original.is_none() && (&other.prompt, &other.cadence) == (&it.prompt, &it.cadence);
                other.folder == it.folder
                    && !matches!(other.state, LoopState::Stopped(_))
                    && (is_alike || (is_same_job && job.id_original.is_some()))
            };
            let earlier = known.iter().find(is_it).map(|other| other.name.clone());
            let adopted = Adopted {
                is_new: earlier.is_none(),
                name: earlier.unwrap_or(it.name.clone()),
                id_original: job.id_original.clone(),
            };
            taken.push(adopted.name.clone());
            arrivals.push((it, adopted));
        }
        arrivals
            .into_iter()
            .map(|(it, adopted)| if adopted.is_new { self.add(it).map(|_| adopted) } else { Ok(adopted) })
            .collect()
    }
}

impl Loop {
    /// The loop as a job for Claude Code, if a cron line can say when it fires.
    pub fn to_job(&self) -> Option<Job> {
        let cron = match &self.cadence {
            Cadence::Cron(cron) => cron.to_string(),
            Cadence::Every { interval, backoff: None, windows } if windows.is_empty() => match interval.as_secs() {
                86_400 => "0 0 * * *".into(),
                seconds if seconds % 3600 == 0 && 86_400 % seconds == 0 => format!("0 */{} * * *", seconds / 3600),
                seconds if seconds % 60 == 0 && 3600 % seconds == 0 => format!("*/{} * * * *", seconds / 60),
                _ => return None,
            },
            _ => return None,
        };
        let origin = self.origin.as_ref();
        let has_canary =
            origin.is_some_and(|origin| origin.canary_added == Some(true) && self.prompt.starts_with(&origin.prompt));
        Some(Job {
            prompt: format!("{}{}", self.prompt, if has_canary { "" } else { CANARY }),
            recurring: Some(self.stops.count != Some(1)),
            label: origin.and_then(|origin| origin.label.clone()).or(Some(self.name.clone())),
            cadence_human: origin
                .filter(|origin| origin.cron == cron)
                .and_then(|origin| origin.cadence_human.clone())
                .or(Some(self.cadence.to_string())),
            paused_at: Some(serde_json::json!(self.since)),
            id_original: origin.and_then(|origin| origin.id_original.clone()),
            canary_added: Some(true),
            cron,
        })
    }
}
