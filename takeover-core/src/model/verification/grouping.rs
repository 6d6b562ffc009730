//! Makes a few findings of many, so that prompts and records stay small and one excuse can cover one cause.

use std::collections::HashMap;

use super::{Excuse, Finding, Weight};
use crate::base::text;

/// Up to this many are left as they are. Of more, no more than this are kept of each weight.
const MOST: usize = 20;
/// More than this in one file become one.
const MOST_IN_A_FILE: usize = 3;

/// Which findings form a group never depends on `excuses`, or a group would lose its own when another got one.
pub(crate) fn grouped(findings: Vec<Finding>, excuses: &[Excuse]) -> Vec<Finding> {
    if findings.len() <= MOST {
        return findings;
    }
    let is_excused = |finding: &Finding| excuses.iter().any(|excuse| excuse.finding == finding.id);
    let as_one = |group: Vec<Finding>| if group.iter().all(is_excused) { group } else { Vec::from_iter(merged(group)) };
    let mut kept = Vec::new();
    for weight in [Weight::Blocking, Weight::Suspect, Weight::Note] {
        let mut groups = by_file(findings.iter().filter(|finding| finding.weight == weight));
        if groups.len() > MOST {
            let rest = groups.split_off(MOST - 1).concat();
            groups.push(rest);
        }
        kept.extend(groups.into_iter().flat_map(as_one));
    }
    kept
}

/// In the order of their first findings.
fn by_file<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> Vec<Vec<Finding>> {
    let (mut counts, mut places, mut groups) = (HashMap::<_, usize>::new(), HashMap::new(), Vec::<Vec<_>>::new());
    findings.clone().flat_map(|finding| &finding.path).for_each(|path| *counts.entry(path).or_default() += 1);
    for finding in findings {
        let crowded = finding.path.as_ref().filter(|path| counts[path] > MOST_IN_A_FILE);
        let place = crowded.map_or(groups.len(), |path| *places.entry(path).or_insert(groups.len()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(finding.clone());
    }
    groups
}

/// Its id comes from all of theirs, so an excuse for it lapses when any of them changes.
fn merged(mut group: Vec<Finding>) -> Option<Finding> {
    let [first, _, ..] = group.as_slice() else { return group.pop() };
    let listed: String = group.iter().take(100).map(|finding| format!("{finding}\n")).collect();
    let mut one = Finding::new(first.weight, format!("{} findings, such as: {}", group.len(), first.title))
        .detail(format!("{}\n{}", text::clipped(&listed, 5000), text::clipped(&first.detail, 2900)).trim());
    one.is_the_owners = group.iter().any(|finding| finding.is_the_owners);
    if group.iter().all(|finding| finding.path == first.path) {
        (one.path, one.line) = (first.path.clone(), first.line);
    }
    Some(group.iter().fold(one, |one, finding| one.about(&finding.id)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn many(path: &str, count: u32) -> impl Iterator<Item = Finding> {
        (0..count).map(move |number| Finding::suspect(format!("lost {number}")).at(path, None))
    }

    #[test]
    fn a_crowded_file_is_one_finding_and_hides_no_other() {
        let findings = many("a", 50).chain(many("b", 2)).chain([Finding::blocking("red")]).collect();
        let titles: Vec<_> = grouped(findings, &[]).iter().map(ToString::to_string).collect();
        assert_eq!(titles, ["red", "50 findings, such as: lost 0 (a)", "lost 0 (b)", "lost 1 (b)"]);
    }

    #[test]
    fn findings_that_each_have_an_excuse_keep_them() {
        let excuses: Vec<_> = many("a", 50).map(|finding| Excuse::new(finding.id, "Asked for.")).collect();
        assert_eq!(grouped(many("a", 50).collect(), &excuses).len(), 50);
        assert_eq!(grouped(many("a", 51).collect(), &excuses).len(), 1);
    }
}
