//! Questions: those that were decided, and those that wait for the owner.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::text;
use crate::model::{Decision, Question, QuestionKind, Referral, Ruling, State};

/// Older decisions are in the code by now; the owner's own words are never dropped.
const DECISIONS_IN_A_PROMPT: usize = 30;
const DECISIONS_KEPT: usize = 500;
const PARKED_IN_A_PROMPT: usize = 30;

/// A question for the owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parked {
    /// Its number on the punch-list, counting from 1.
    pub number: u32,
    /// The question and its recommendation.
    #[serde(flatten)]
    pub question: Question,
    /// Why it was not decided.
    pub reason: String,
    /// The id of the suspect finding that an answer may excuse.
    pub finding: Option<String>,
    /// The owner's answer.
    pub answer: Option<String>,
    /// The worker asked it, so its recommendation is an answer. Otherwise the supervisor did, and that is advice.
    pub from_worker: bool,
    /// The item that it holds up, if the supervisor asked it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) item: Option<u32>,
    /// That item was finished without an answer, or the work that it was about is merged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_moot: bool,
}

impl Parked {
    /// Whether it still needs the owner.
    pub fn is_open(&self) -> bool {
        self.answer.is_none() && !self.is_moot
    }

    /// Whether only an answer settles it, and a pull request is not merged until then.
    pub fn needs_an_answer(&self) -> bool {
        self.from_worker || self.question.kind != QuestionKind::Routine
    }

    /// Whether it has no point once this item is worked again, or is finished.
    pub(super) fn lapses_with(&self, item: u32) -> bool {
        self.item == Some(item) && !self.needs_an_answer()
    }
}

impl State {
    /// The questions that still need the owner.
    pub fn open_questions(&self) -> impl Iterator<Item = &Parked> {
        self.punchlist.iter().filter(|parked| parked.is_open())
    }

    pub(super) fn drop_questions_about_delivery(&mut self) {
        let is_about_delivery = |it: &&mut Parked| !it.from_worker && (it.item.is_none() || it.needs_an_answer());
        self.punchlist.iter_mut().filter(is_about_delivery).for_each(|it| it.is_moot = true);
    }

    /// Whether it waits for the owner, or the worker's orders have its answer.
    pub(crate) fn has_heard(&self, question: &Question) -> bool {
        let decided = self.recent_decisions().iter().map(|decision| &decision.question);
        self.punchlist.iter().map(|parked| &parked.question).chain(decided).any(|earlier| earlier.repeats(question))
    }

    /// How the same question was decided before, if it was.
    pub(crate) fn precedent(&self, question: &Question) -> Option<Ruling> {
        let Decision { answer, reason, .. } = self.decisions.iter().find(|it| it.question.repeats(question))?.clone();
        Some(Ruling::Decide { answer, reason })
    }

    pub(super) fn decide(&mut self, decision: Decision) {
        self.decisions.push(decision);
        self.decisions.drain(..self.decisions.len().saturating_sub(DECISIONS_KEPT));
    }

    /// What the owner has added to the charter, by orders and by answers.
    pub(crate) fn owners_words(&self) -> Vec<String> {
        let answers = self.punchlist.iter().filter_map(|parked| {
            Some(format!(
                "Asked \"{}\", they answered: {}",
                text::one_line(&parked.question.question, 300),
                parked.answer.as_ref()?
            ))
        });
        self.orders.iter().cloned().chain(answers).collect()
    }

    pub(crate) fn recent_decisions(&self) -> &[Decision] {
        &self.decisions[self.decisions.len().saturating_sub(DECISIONS_IN_A_PROMPT)..]
    }

    /// All rulings, as prompts take them.
    pub(crate) fn rulings(&self) -> serde_json::Value {
        let pair = |question: &Question, answer: &String| json!({ "question": question.question, "answer": answer });
        let answered = self.punchlist.iter().filter_map(|parked| Some(pair(&parked.question, parked.answer.as_ref()?)));
        let parked: Vec<_> = self.open_questions().filter(|parked| parked.item.is_none()).collect();
        let parked = parked[parked.len().saturating_sub(PARKED_IN_A_PROMPT)..].iter();
        json!({
            "orders": self.orders,
            "answered": answered.collect::<Vec<_>>(),
            "decided": self.recent_decisions().iter().map(|decision| pair(&decision.question, &decision.answer)).collect::<Vec<_>>(),
            "parked": parked.map(|parked| &parked.question.question).collect::<Vec<_>>(),
        })
    }

    pub(super) fn park(
        &mut self,
        Referral { question, finding }: Referral,
        reason: String,
        item: Option<u32>,
        from_worker: bool,
    ) {
        if !self.open_questions().any(|parked| parked.question.repeats(&question) && parked.finding == finding) {
            let number = self.punchlist.len() as u32 + 1;
            self.punchlist.push(Parked {
                number,
                question,
                reason,
                finding,
                answer: None,
                from_worker,
                item,
                is_moot: false,
            });
        }
    }
}
