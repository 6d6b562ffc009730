//! Our comments on a pull request. Each begins with a mark by which it is found again, so none is ever repeated.

use takeover_core::text::{clipped, counted, escaped, without_mentions};
use takeover_core::{Delivery, PullRequest, Result, Run, State};

use crate::forge::{Forge, Remark, RemarkKind};

const MARK: &str = "<!-- takeover:";

/// A remark that is edited has a new one.
pub fn key_of(remark: &Remark) -> String {
    let words = takeover_core::text::digest(&remark.text);
    format!("{}-{}-{words}", if remark.kind == RemarkKind::Comment { "comment" } else { "review" }, remark.id)
}

pub fn is_ours(remark: &Remark) -> bool {
    remark.text.starts_with(MARK)
}

/// A pull request's remarks, as they were just now.
pub struct Thread<'a> {
    pub forge: &'a dyn Forge,
    pub run: &'a Run,
    pub pull: &'a PullRequest,
    /// Who opened it. A mark in anyone else's comment means nothing.
    pub author: &'a str,
    pub remarks: &'a [Remark],
}

impl Thread<'_> {
    /// Answers each remark whose revision has been pushed.
    pub async fn answer(&self, state: &State) -> Result<()> {
        for revised in &state.revisions {
            let Some(account) = &revised.account else { continue };
            for asked in
                revised.revision.feedback.iter().filter(|it| it.check.is_none() && !state.handled.contains(&it.key))
            {
                if let Some(remark) = self.remarks.iter().find(|it| key_of(it) == asked.key)
                    && self.ours(&asked.key).is_none()
                {
                    let outcome = match revised.has_changed {
                        true => format!("the change is verified, and is in {}", self.pull.commit),
                        false => "nothing was changed".into(),
                    };
                    let (kind, _) = asked.key.split_once('-').unwrap_or_default();
                    let (author, account) = (self.inert(&remark.author), self.inert(account));
                    let text = format!(
                        "For the {kind} by {author}, {outcome}.\n\nThe worker's account, which is a claim:\n\n> {account}"
                    );
                    self.forge.comment(&self.pull.url, None, &marked(&asked.key, &text)).await?;
                }
                self.run.control().report(Delivery::Handled { key: asked.key.clone() }).await?;
            }
        }
        Ok(())
    }

    /// Keeps the one comment that says where things stand.
    pub async fn show(&self, now: &str, state: &State) -> Result<()> {
        let (commit, spent, cycles) = (&self.pull.commit, state.spend, counted(state.cycles, "cycle"));
        let text = format!(
            "**takeover:** {}\n\nIt last delivered {commit}, and has used {spent} and {cycles}.",
            self.inert(now)
        );
        match (self.ours("progress"), marked("progress", &text)) {
            (Some(comment), text) if comment.text.replace('\r', "").trim() == text => Ok(()),
            (comment, text) => self.forge.comment(&self.pull.url, comment.map(|it| it.id), &text).await,
        }
    }

    fn ours(&self, key: &str) -> Option<&Remark> {
        let is_it = |it: &&Remark| it.kind == RemarkKind::Comment && it.text.starts_with(marked(key, "").trim());
        self.remarks.iter().filter(|it| it.author == self.author).find(is_it)
    }

    fn inert(&self, text: &str) -> String {
        without_mentions(&escaped(&clipped(&self.run.repository().host().secrets().mask(text), 4000)))
    }
}

pub fn marked(key: &str, text: &str) -> String {
    format!("{MARK}{key} -->\n{text}")
}
