//! A pull request's title and text. Our two parts of the text are marked, so that the rest is never overwritten.

use lazy_regex::{regex, regex_is_match};
use takeover_core::text::{clipped, escaped, one_line, plain, without_mentions};
use takeover_core::{Clash, Commit, Landing, Result, State, Target};

use crate::report::{Form, Report};

/// With a template, they stay under GitHub's 65,536 characters.
const LONGEST_PART: [usize; 2] = [20_000, 30_000];
const LONGEST_TEMPLATE: usize = 12_000;
const PARTS: [&str; 2] = ["what", "proof"];

pub struct Description {
    pub title: String,
    /// What was asked and done, and how that is known.
    parts: [String; 2],
}

impl Description {
    pub async fn of(landing: &Landing, target: &Target, clash: Option<&Clash>) -> Result<Self> {
        let (secrets, count) = (landing.run().repository().host().secrets(), landing.runs().len());
        let (mut titles, mut parts) = (Vec::new(), [String::new(), String::new()]);
        if let Some(clash) = clash {
            let reason = secrets.mask(&format!("it does not go with {}: {clash}", target.base));
            parts[0] = format!("**Not ready,** as {}.\n\n", without_mentions(&escaped(&reason)));
        }
        if landing.lacks_members() {
            parts[0].push_str("**Not ready,** as it has only those members of the fleet that are finished.\n\n");
        }
        for run in landing.runs() {
            run.control().state().await?.gate_commands().iter().for_each(|gate| secrets.add_command(gate));
            let report = Report::of(run).await?;
            let state = run.control().state().await?;
            let goal = plain(&secrets.mask(&state.charter.for_the_forge()));
            let subject = revision_after_merge(&state).map_or(goal.clone(), |order| plain(&secrets.mask(order)));
            titles.push(subject.trim().lines().next().unwrap_or_default().trim_start_matches("# ").to_owned());
            let heading = if count > 1 { format!("## {}\n\n", escaped(run.id())) } else { String::new() };
            let orders = state.revisions.into_iter().map(|it| it.revision.order);
            let orders =
                orders.filter(|it| !it.is_empty()).map(|it| format!("\n\nThen: {}", plain(&secrets.mask(&it))));
            let asked = clipped(&orders.fold(goal, |all, more| all + &more), LONGEST_PART[0] / count / 2);
            let own = [format!("{asked}\n\n{}", report.render(Form::Account)?), report.render(Form::Proof)?];
            for ((part, own), longest) in parts.iter_mut().zip(own).zip(LONGEST_PART) {
                part.push_str(&format!("{heading}{}\n\n", clipped(own.trim(), longest / count)));
            }
        }
        let marked =
            |at: usize| format!("<!-- takeover:{0} -->\n{1}\n\n<!-- /takeover:{0} -->", PARTS[at], parts[at].trim());
        Ok(Self { title: one_line(&titles.join("; "), 240), parts: [0, 1].map(marked) })
    }

    /// `template`, with each part under the heading that asks for it. No box is ticked.
    pub fn filling(&self, template: &str) -> String {
        let headings = [
            regex!(r"(?im)^(#+ |\*\*).*\b(summary|descri\w+|what|why|changes|overview|motivation)\b.*$"),
            regex!(r"(?im)^(#+ |\*\*).*\b(test\w*|verif\w+|validation|evidence|proof)\b.*$"),
        ];
        let proof = headings[1].find(template).map_or(template.len(), |it| it.end());
        let what = headings[0].find_iter(template).map(|it| it.end()).find(|at| *at != proof).unwrap_or(0);
        let (mut text, mut places) = (template.to_owned(), [(what, 0), (proof, 1)]);
        places.sort();
        places.iter().rev().for_each(|(at, part)| text.insert_str(*at, &format!("\n\n{}\n\n", self.parts[*part])));
        text.trim().into()
    }

    /// `text`, with our parts as they are now.
    pub fn updating(&self, text: &str) -> String {
        PARTS.iter().zip(&self.parts).fold(text.to_owned(), |mut text, (name, part)| {
            let end = format!("<!-- /takeover:{name} -->");
            match text.find(&format!("<!-- takeover:{name} -->")).zip(text.rfind(&end)).filter(|(from, to)| from < to) {
                Some((from, to)) => text.replace_range(from..to + end.len(), part),
                None => text = format!("{text}\n\n{part}").trim().into(),
            }
            text
        })
    }
}

/// What the owner last asked for, if an earlier pull request has delivered the goal itself.
fn revision_after_merge(state: &State) -> Option<&str> {
    let earlier = state.pull_request.as_ref().filter(|it| !it.lacks_work && state.charter.plan.is_none())?;
    let order = state.revisions.last()?.revision.order.as_str();
    (state.verified_work() != Some(&earlier.work) && !order.is_empty()).then_some(order)
}

/// The repository's template, as the base has it, or nothing.
pub async fn template(landing: &Landing, base: Option<&Commit>) -> Result<String> {
    let (repository, base) = (landing.run().repository(), base.unwrap_or(&landing.state().base));
    let is_it = |path: &&String| {
        regex_is_match!(r"(?i)^(\.github/|\.gitea/|\.forgejo/|docs/)?pull_request_template(\.md|\.txt)?$", path)
    };
    let Some(path) = repository.paths(base, &[]).await?.iter().find(is_it).cloned() else { return Ok(String::new()) };
    let text = plain(repository.text(base, &path).await?.unwrap_or_default().trim_start_matches('\u{feff}'));
    Ok(clipped(&regex!(r"(?s)\A---\n.*?\n---\n").replace(&text, ""), LONGEST_TEMPLATE))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn description(edition: u32) -> Description {
        let part = |name| format!("<!-- takeover:{name} -->{name}{edition}<!-- /takeover:{name} -->");
        Description { title: String::new(), parts: PARTS.map(part) }
    }

    fn words(text: &str) -> String {
        one_line(&regex!("<!--.*?-->").replace_all(text, ""), 1000)
    }

    #[test]
    fn each_part_goes_under_its_heading_and_only_those_parts_are_updated() {
        let text = description(1).filling("## What was tested?\n## Summary\n- [ ] I have read the guide");
        assert_eq!(words(&text), "## What was tested? proof1 ## Summary what1 - [ ] I have read the guide");
        let updated = description(2).updating(&text.replace("[ ]", "[x]"));
        assert_eq!(words(&updated), "## What was tested? proof2 ## Summary what2 - [x] I have read the guide");
        assert_eq!(words(&description(1).filling("Thanks!")), "what1 Thanks! proof1");
        assert_eq!(words(&description(1).filling("")), "what1 proof1");
        assert_eq!(words(&description(2).updating("Rewritten.")), "Rewritten. what2 proof2");
    }
}
