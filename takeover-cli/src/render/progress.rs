//! Live progress, as plain lines that read as well in a log as in a terminal.

use takeover::report::wording::{ceiling, outcome};
use takeover::text::one_line;
use takeover::{
    Activity, Assessment, Delivery, Event, Observer, PullState, Record, Request, Role, Ruling, Settlement, State,
    Weight, brief_duration,
};

use super::terminal;

const FINDINGS_SHOWN: usize = 10;

/// Given a prefix, such as a fleet's id, it puts each line under the rest of its run's, and leaves out what is too small to record.
pub struct Progress(pub Option<String>);

impl Observer for Progress {
    fn recorded(&self, record: &Record, state: &State) {
        let Some(text) = describe(&record.event, state) else { return };
        let Some(member) =
            self.0.as_ref().and_then(|fleet| Some(state.run.strip_prefix(fleet.as_str())?.trim_start_matches('-')))
        else {
            return terminal::aside(&text);
        };
        text.lines().filter(|line| !line.is_empty()).for_each(|line| terminal::aside(&format!("{member:<12} {line}")));
    }

    fn activity(&self, activity: &Activity) {
        match activity {
            _ if self.0.is_some() => {}
            Activity::Agent { doing, spend, .. } => {
                terminal::aside(&format!("  {:>9}  {}", spend.usd, one_line(doing, 100)))
            }
            Activity::Command { command, .. } => terminal::aside(&line("running", command)),
            _ => {}
        }
    }
}

fn line(label: &str, text: &str) -> String {
    format!("  {label:>9}  {}", one_line(text, 300))
}

pub fn describe(event: &Event, state: &State) -> Option<String> {
    let ceilings = &state.settings.ceilings;
    Some(match event {
        Event::Baselined { took, assessment, .. } => {
            let verdict = if assessment.is_blocked() {
                "red"
            } else if assessment.has_a_red_gate() {
                "red, as allowed"
            } else if state.is_reviewed_only() {
                "no gate"
            } else {
                "green"
            };
            let of = if state.cycles == 0 { "" } else { " again, on the work so far" };
            [vec![format!("Baseline{of}: {verdict}, in {}", brief_duration(*took))], findings(assessment)]
                .concat()
                .join("\n")
        }
        Event::Assigned { item, simplify: false, .. } if state.charter.plan.is_some() => {
            format!("\nItem {item}: {}", one_line(&state.current_item()?.text, 200))
        }
        Event::Invoked(call) if call.role == Role::Worker => {
            format!("\nCycle {} of {}; {} spent of {}", call.cycle, ceilings.cycles, state.spend, ceilings.usd)
        }
        Event::Invoked(call) => line("asking", &format!("the {}", call.role)),
        Event::Settled(settlement) => Some(settled(settlement).join("\n")).filter(|text| !text.is_empty())?,
        Event::Verified(assessment) => Some(findings(assessment).join("\n")).filter(|text| !text.is_empty())?,
        Event::Ruled { question, ruling: Ruling::Decide { answer, .. }, .. } => {
            line("decided", &format!("{} {answer}", question.question))
        }
        Event::Ruled { question, .. } => line("parked", &question.question),
        Event::Concluded(conclusion) => line("verdict", outcome(&conclusion.next, state)),
        Event::Closing => "\nEvery item is done; verifying the plan as a whole".into(),
        Event::Reconsidered { .. } => "You have excused all that stood against the work; verifying it again".into(),
        Event::Merged(merged) if merged.conflicts.is_empty() => "Merged with the fleet's work; verifying again".into(),
        Event::Merged(merged) => format!("Merging conflicts in {}", one_line(&merged.conflicts.join(", "), 300)),
        Event::Revised(_) => format!("\nReopened: {}", one_line(&state.current_item()?.text, 200)),
        Event::Delivery(Delivery::Opened(pull)) => format!("\nOpened {}", pull.url),
        Event::Delivery(Delivery::Seen(pull)) => match (pull.state, &pull.waits_for) {
            (PullState::Open, Some(what)) => format!("The pull request waits for {what}"),
            (PullState::Open, None) => format!("The pull request is at {}", pull.commit.short()),
            (state, _) => format!("The pull request is {state}"),
        },
        Event::Waiting(wait) => format!("Waiting until {}: {}", wait.until, one_line(&wait.reason, 300)),
        Event::Nearing { brake, .. } => format!("Warning: at least 80% of {} is used", ceiling(brake)),
        Event::Refused { refusals, .. } => {
            refusals.iter().map(|refusal| line("refused", &refusal.to_string())).collect::<Vec<_>>().join("\n")
        }
        Event::Noted { notice, .. } => format!("Note: {}", one_line(notice, 500)),
        Event::Requested { request: Request::Pause, .. } => "Pausing when this cycle ends".into(),
        Event::Requested { request: Request::Stop, .. } => "Stopping".into(),
        Event::Requested { .. } => "Your word is noted for the next cycle".into(),
        _ => return None,
    })
}

fn settled(settlement: &Settlement) -> Vec<String> {
    let denials = settlement.denials.iter().map(|denial| line("denied", denial));
    let notices = settlement.notices.iter().map(|notice| line("notice", notice));
    let word = |field: &str| settlement.reply.as_ref().and_then(|reply| reply[field].as_str());
    let ending = match (&settlement.failure, word("status")) {
        (Some(failure), _) => Some(line("ended", &failure.to_string())),
        _ if settlement.role != Role::Worker => None,
        (None, Some(status)) => Some(line("claims", &format!("{status}: {}", word("summary").unwrap_or_default()))),
        (None, None) => Some(line("claims", "nothing; it gave no report")),
    };
    denials.chain(notices).chain(ending).collect()
}

fn findings(assessment: &Assessment) -> Vec<String> {
    let label = |finding: &takeover::Finding| match finding.weight {
        Weight::Suspect if assessment.excuse(finding).is_some() => "excused",
        Weight::Suspect => "suspect",
        Weight::Blocking => "blocking",
        Weight::Note => "note",
    };
    let more = assessment.findings().count().checked_sub(FINDINGS_SHOWN).filter(|more| *more > 0);
    // A note's title may only announce what its detail lists.
    let words = |finding: &takeover::Finding| match finding.weight {
        Weight::Note if !finding.detail.is_empty() => format!("{finding}: {}", one_line(&finding.detail, 100)),
        _ => finding.to_string(),
    };
    let shown = assessment.findings().take(FINDINGS_SHOWN).map(|finding| line(label(finding), &words(finding)));
    let gates =
        assessment.measurements().filter(|gate| gate.tests.is_some()).map(|gate| line("tests", &gate.to_string()));
    gates.chain(shown).chain(more.map(|more| line("", &format!("and {more} more, in the worklog")))).collect()
}
