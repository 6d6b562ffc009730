//! The questions that are the owner's alone.

use async_trait::async_trait;

use crate::base::Result;
use crate::base::text::words;
use crate::model::{Question, QuestionKind, Ruling};
use crate::runtime::{Authority, Context};

const PATTERNS: &str = "publish, deploy, redeploy, ship, release, go live, roll out, production, prod, git push, push to, \
    force push, pull request, merge into main, merge to main, \
    purchase, buy, pay, paid, spend money, billing, subscription, credit card, upgrade the plan, \
    licence, license, relicense, legal, copyright, trademark, patent, terms of service, gdpr, personal data, \
    credential, password, secret, api key, private key, ssh key, access key, signing key, access token, auth token, \
    api token, \
    irreversible, cannot be undone, permanently, drop table, drop the table, drop database, drop the database, \
    delete the database, wipe, rewrite history, customer data, user data, \
    out of scope, outside the scope, beyond the scope";

/// Parks what is the owner's alone, by the kind of a question and the words in it, and passes on the rest.
/// The inner authority never sees a parked question, so it cannot overrule this.
pub struct Rules<A> {
    patterns: Vec<String>,
    inner: A,
}

impl<A> Rules<A> {
    /// The built-in rules, in front of `inner`.
    pub fn before(inner: A) -> Self {
        Self { patterns: PATTERNS.split(", ").map(String::from).collect(), inner }
    }

    /// Also parks questions that hold one of these words or phrases, in any letter case or inflection.
    #[must_use]
    pub fn also_park(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.patterns.extend(patterns.into_iter().map(Into::into));
        self
    }

    fn reason_to_park(&self, question: &Question) -> Option<String> {
        let topic = match question.kind {
            QuestionKind::Ship => "shipping",
            QuestionKind::Spend => "spending money",
            QuestionKind::Legal => "a legal matter",
            QuestionKind::Credentials => "credentials",
            QuestionKind::Irreversible => "something irreversible",
            QuestionKind::OutOfScope => "work beyond the goal",
            QuestionKind::Routine => {
                let text = words(&format!("{} {}", question.question, question.recommendation));
                let pattern = self.patterns.iter().find(|pattern| holds(&text, &words(pattern)))?;
                return Some(format!("It mentions \"{pattern}\", which is the owner's to decide."));
            }
        };
        Some(format!("It is about {topic}, which is the owner's to decide."))
    }
}

fn holds(text: &[String], phrase: &[String]) -> bool {
    !phrase.is_empty()
        && text.windows(phrase.len()).any(|run| run.iter().zip(phrase).all(|(word, root)| inflects(word, root)))
}

fn inflects(word: &str, root: &str) -> bool {
    const ENDINGS: [&str; 12] = ["", "e", "s", "es", "ed", "ing", "ped", "ping", "ment", "ments", "ly", "y"];
    let is_plural_of_y = root.strip_suffix('y').is_some_and(|stem| word.strip_prefix(stem) == Some("ies"));
    is_plural_of_y
        || word.strip_prefix(root.strip_suffix('e').unwrap_or(root)).is_some_and(|ending| ENDINGS.contains(&ending))
}

#[async_trait]
impl<A: Authority> Authority for Rules<A> {
    async fn rule(&self, question: &Question, context: &Context) -> Result<Ruling> {
        match self.reason_to_park(question) {
            Some(reason) => Ok(Ruling::Park { reason }),
            None => self.inner.rule(question, context).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parks(question: &str, recommendation: &str) -> bool {
        Rules::before(())
            .also_park(["Stripe account", ""])
            .reason_to_park(&Question::new(question, recommendation))
            .is_some()
    }

    #[test]
    fn the_owners_questions_are_parked_however_they_are_inflected() {
        for question in [
            "PUBLISHING v2?",
            "Start a deployment?",
            "Is GPL licensing ok?",
            "Force-push?",
            "Which API keys?",
            "Use stripe accounts?",
        ] {
            assert!(parks(question, ""), "{question}");
        }
        assert!(parks("What next?", "Buy the larger tier."));
    }

    #[test]
    fn look_alikes_are_passed_on() {
        for question in [
            "Rename the payload?",
            "Keep this relationship?",
            "Which token ends a line?",
            "Push onto the stack?",
            "Is product a sum?",
        ] {
            assert!(!parks(question, "Yes."), "{question}");
        }
    }

    #[test]
    fn the_kind_alone_is_enough() {
        let question = Question { kind: QuestionKind::Irreversible, ..Question::new("Go ahead?", "Yes.") };
        assert!(Rules::before(()).reason_to_park(&question).is_some());
    }
}
