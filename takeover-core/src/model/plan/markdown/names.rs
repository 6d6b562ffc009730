//! What the name of a section says about what is in it.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::text;

/// What a section is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// It says when the work is finished, whatever is in it.
    Criteria,
    /// It says how to check the work.
    Verification,
    /// It says why, or what is left to others.
    Context,
    /// It explains the markers.
    Legend,
    /// It holds checks or aims if the items are headings, and may be work in any other plan.
    Support,
    /// It holds the work.
    Work,
}

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

/// Most must match the whole name, since "Email verification" and "Context menu" are work.
static PURPOSES: LazyLock<[(Purpose, Regex); 6]> = LazyLock::new(|| {
    let criteria = "((success|acceptance|exit|completion) criteria|definition of done)( .*)?";
    let verification = "((manual|automated|automatic|final|overall|e2e|end to end|post implementation|how to) )?\
        ((tests?|testing|validation) (and )?)?(verification|verify)( (and )?(tests?|testing|validation))?\
        ( (steps|plan|checks|checklist|strategy|criteria|commands))?( after .*)?\
        |((done|validation|test|testing|quality|review|pass) )?criteria|acceptance( checks)?|success metrics\
        |(manual )?(test|testing|validation|qa|review|self review|(review )?(and )?acceptance|pre merge|pr) checklist\
        |(manual )?test plan|manual (testing|qa|checks)( steps)?|how to test|(done|complete) when|dod";
    let context = "overview|context|background|motivation|summary|problem( statement)?|current state( analysis)?\
        |desired end state|assumptions|constraints|open questions|references|risks( (and )?mitigations?)?\
        |out of scope|not in scope|non goals|what we (re|are) not doing|post completion";
    let support = "((unit|integration|automated|manual) )?(tests?|testing|validation|checks|validate)\
        ( (steps|strategy|plan))?|checkpoint|expected (results?|outcomes?)|outcomes?\
        |goals?|objectives?|requirements|prerequisites|notes";
    let work = "(.* )?(steps|changes|tasks|phases|stages|milestones|fixes|implementation|plan|todo|to do)\
        ( (required|needed|by file|in order|details|order|outline|breakdown))?|step by step( .*)?|(task|work) (list|breakdown|items)\
        |(the |proposed |recommended )?(approach|fix|solution|work)|checklist|files to (create|modify|change)( .*)?";
    [
        (Purpose::Criteria, criteria),
        (Purpose::Verification, verification),
        (Purpose::Context, context),
        (Purpose::Legend, "((status|task) )?(legend|markers)"),
        (Purpose::Support, support),
        (Purpose::Work, work),
    ]
    .map(|(purpose, names)| (purpose, pattern(&format!("^(?:{names})$"))))
});

impl Purpose {
    /// Of a heading, or of a label such as `**Verification:**`.
    pub(super) fn of(title: &str) -> Option<Self> {
        let before_remark = title.split('(').next().unwrap_or(title);
        let words = text::words(before_remark).into_iter().skip_while(|word| word.parse::<u32>().is_ok());
        let name = words.collect::<Vec<_>>().join(" ");
        PURPOSES.iter().find(|(_, names)| names.is_match(&name)).map(|(purpose, _)| *purpose)
    }

    pub(super) fn is_aside(self) -> bool {
        matches!(self, Self::Criteria | Self::Verification | Self::Context | Self::Legend)
    }
}

/// How a step's title opens, such as `Phase 2 — `.
#[derive(Debug)]
pub(super) struct Label<'a> {
    /// In lower case, as is the id.
    pub(super) word: String,
    pub(super) id: String,
    /// The rest of the title.
    pub(super) name: &'a str,
}

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[^a-z]*(step|phase|stage|milestone|task|iteration|part|change|fix|sprint|wave|pr|commit)\s*[\s#-]\s*(\d+(?:\.\d+)*[a-z]?|[a-z]\d*(?:\.\d+)*|[ivx]+|one|two|three|four|five|six|seven|eight|nine|ten)\b([\s*_:.)|–—-]*)(.*)$",
    )
});

impl<'a> Label<'a> {
    pub(super) fn of(title: &'a str) -> Option<Self> {
        let found = LABEL.captures(title)?;
        let label = Self { word: found[1].to_lowercase(), id: found[2].to_lowercase(), name: found.get(4)?.as_str() };
        // "Fix a bug", "Change 3 defaults", "Phase 2+ roadmap" and "Phase 1 summary" are not labels.
        let is_set_off = !found[3].trim().is_empty() || label.name.is_empty() || label.name.starts_with(['(', '[']);
        let runs_on = label.is_firm()
            && label.id.contains(|c: char| c.is_ascii_digit())
            && !label.name.starts_with('+')
            && !Purpose::of(label.name).is_some_and(Purpose::is_aside);
        (is_set_off || runs_on).then_some(label)
    }

    /// Whether it can only mean work. "Part 2" may as well be a chapter.
    pub(super) fn is_firm(&self) -> bool {
        ["step", "phase", "stage", "milestone", "task", "iteration"].contains(&self.word.as_str())
    }

    pub(super) fn is_same(&self, other: &Label) -> bool {
        (&self.word, &self.id) == (&other.word, &other.id)
    }
}

/// What follows a label such as "Step 2:", if anything does.
pub(in crate::model::plan) fn step_name(title: &str) -> Option<&str> {
    Label::of(title).filter(|label| label.is_firm() && !label.name.is_empty()).map(|label| label.name)
}

/// A title's letters, less a label or a number, which change when the plan is numbered again. A title that says only
/// how far along its items are has no topic.
pub(super) fn topic(title: &str) -> Option<String> {
    static STAGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern("^(plan|tasks|todo|backlog|now|next|later|doing|inprogress|blocked|done|completed?|finished|)$")
    });
    let name = Label::of(title).map(|label| label.name).filter(|name| !name.is_empty());
    let name = name.or_else(|| title.split_once(' ').filter(|_| is_numbered(title)).map(|(_, name)| name));
    Some(text::words(name.unwrap_or(title)).concat()).filter(|letters| !STAGE.is_match(letters))
}

/// Whether a line of prose is a name such as `Command line`, and not a sentence or a field.
pub(super) fn is_bare_name(line: &str) -> bool {
    !line.contains(['.', ':', '!', '?']) && (1..=4).contains(&text::words(line).len())
}

/// Whether a title opens with `2.`, `2.1`, `2a)`, `M2:` or `B.`.
pub(super) fn is_numbered(title: &str) -> bool {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[^A-Za-z0-9]*([A-Z]?\d{1,3}(\.\d+)*[a-z]?[.):]?|[A-Z][.)])\**\s+\S"));
    NUMBERED.is_match(title)
}

/// The id that a task's text opens with, such as `2.1` or `T014`.
pub(super) fn task_id(words: &str) -> Option<&str> {
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\\*\s]*(\d+(?:\.\d+)+|T\d+)[.:*]*\s"));
    Some(ID.captures(words)?.get(1)?.as_str())
}
