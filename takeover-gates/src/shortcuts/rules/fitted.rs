//! A test's input and its answer, together in new code.

use takeover_core::Finding;

use super::super::special_cases::SpecialCase;
use super::super::syntax::{Node, Source};
use super::super::work::{Work, suspect};

/// How many other words may stand among a test's input and its answer.
const SLACK: usize = 6;
/// No more of one table or function are compared with the tests.
const MOST_CASES: usize = 100;
/// Inputs that honest code often singles out.
const USUAL: &str = "0 1 2 true false null none nil undefined yes no on off nan inf infinity auto default all any";

pub(super) fn find<'w>(work: &'w Work) -> Vec<Finding> {
    let unusual = |node| SpecialCase::at(node).into_iter().filter(|case| !is_usual(case));
    let mut groups = Vec::new();
    for case in work.product().flat_map(unusual) {
        groups.extend((!groups.contains(&case.group) && work.is_new(case.place)).then_some(case.group));
    }
    if groups.is_empty() {
        return Vec::new();
    }
    let old = work.files.iter().flat_map(|file| &file.old).chain(&work.related).filter_map(Examples::in_tests);
    let old: Vec<_> = old
        .chain(work.data.iter().map(|text| Examples { text: "", words: takeover_core::text::words(text) }))
        .collect();
    let new: Vec<_> = work.files.iter().filter_map(|file| Examples::in_tests(&file.new)).collect();
    let is_fitted = |case: &SpecialCase| {
        let function = case.place.function().map_or("", Node::name);
        let size = case.input.len() + case.answer.as_ref().map_or(0, Vec::len);
        let is_in = |tests: &Examples| {
            // Small numbers are everywhere, so the test must also be of this very function.
            let is_its_test = if function.is_empty() { !tests.text.is_empty() } else { tests.text.contains(function) };
            (is_its_test || size >= 4) && tests.have(case)
        };
        // A test that came with the code is as likely to have been written from it.
        old.iter().any(is_in) || (is_arbitrary(case) && case.answer.is_some() && new.iter().any(is_in))
    };
    let first_fitted = |group: Node<'w>| {
        let cases = group.all().flat_map(unusual).filter(|case| case.group == group).take(MOST_CASES);
        let (fitted, others): (Vec<_>, Vec<_>) = cases.partition(is_fitted);
        // An honest table has rows that no test mentions, or had rows before.
        let is_all_for_tests =
            others.len() * 3 <= fitted.len() && fitted.iter().chain(&others).all(|it| work.is_new(it.place));
        fitted.into_iter().find(|case| work.is_new(case.place) && (is_all_for_tests || is_arbitrary(case)))
    };
    let found = groups.into_iter().filter_map(first_fitted);
    found.map(|case| suspect("new code has a test's own input and answer", case.place)).collect()
}

fn is_usual(case: &SpecialCase) -> bool {
    let is_usual = |word: &String| USUAL.split(' ').any(|usual| usual == word);
    let is_a_sign = |word: &String| word.chars().count() <= 2 && word.parse::<u32>().is_err();
    match (&case.input[..], case.answer.as_deref()) {
        ([], Some(answer)) => answer.iter().all(is_usual) || !answer.iter().all(|word| is_a_number(word)),
        (_, None) => !is_arbitrary(case),
        ([only], Some([])) => is_usual(only) || is_a_sign(only) || only == "3" || !looks_at_a_parameter(case.place),
        ([only], Some(answer)) => is_usual(only) || is_a_sign(only) || (!is_a_number(only) && answer == case.input),
        (input, _) => input.iter().all(|word| word == "0" || word == "1"),
    }
}

fn looks_at_a_parameter(place: Node) -> bool {
    let (condition, parameters) =
        (place.field("condition"), place.function().map(Node::parameters).unwrap_or_default());
    condition.is_none_or(|condition| parameters.iter().any(|name| condition.mentions(name)))
}

fn is_a_number(word: &str) -> bool {
    word.parse::<u64>().is_ok()
}

/// No specification would single out such an input.
fn is_arbitrary(case: &SpecialCase) -> bool {
    let numbers = case.input.iter().filter(|word| is_a_number(word)).count();
    let has_answer = case.answer.as_ref().is_some_and(|answer| !answer.is_empty());
    let is_row = case.place.is("pair keyed_element tuple array tuple_expression token_tree");
    numbers >= 3 || (has_answer && (numbers >= 2 || case.input.len() >= 3 || (!is_row && case.input.len() >= 2)))
}

/// The literals of one file's tests, in order.
struct Examples<'a> {
    /// It is empty for data.
    text: &'a str,
    words: Vec<String>,
}

impl<'a> Examples<'a> {
    fn in_tests(source: &'a Source) -> Option<Self> {
        source.has_tests().then_some(())?;
        let parts = source.root().children().into_iter().filter(|part| part.is_test_code());
        let words: Vec<_> = parts.flat_map(Node::literals).collect();
        (!words.is_empty()).then_some(Self { text: &source.text, words })
    }

    /// Whether its input and its answer stand close together.
    fn have(&self, case: &SpecialCase) -> bool {
        let wanted: Vec<_> = case.input.iter().chain(case.answer.iter().flatten()).collect();
        let has_all = |start: usize| {
            let mut near: Vec<_> = self.words[start..].iter().take(wanted.len() + SLACK).collect();
            wanted.iter().all(|word| near.iter().position(|it| it == word).map(|at| near.remove(at)).is_some())
        };
        wanted.len() <= 500 && (0..self.words.len()).any(|start| wanted.contains(&&self.words[start]) && has_all(start))
    }
}
