//! What the verifiers made of a change, for people and for programs.

use serde_json::{Value, json};
use takeover::{Assessment, Finding, Weight, text};

pub fn described(assessment: &Assessment) -> Value {
    let describe = |finding: &Finding| {
        let Finding { id, weight, title, path, line, detail, .. } = finding;
        let excuse = assessment.excuse(finding).map(|excuse| &excuse.reason);
        json!({ "id": id, "weight": weight, "title": title, "path": path, "line": line, "detail": detail, "excuse": excuse })
    };
    let (gates, findings): (Vec<_>, Vec<_>) =
        (assessment.measurements().collect(), assessment.findings().map(describe).collect());
    json!({ "accepted": assessment.accepts(), "gates": gates, "findings": findings })
}

pub fn listed(assessment: &Assessment, offers_excuses: bool) -> String {
    let entry = |finding: &Finding| {
        let detail: String = finding.detail.lines().take(40).map(|line| format!("    {line}\n")).collect();
        match (finding.weight, assessment.excuse(finding)) {
            (_, Some(excuse)) => format!("excused: {finding}\n    {}\n", text::one_line(&excuse.reason, 500)),
            (Weight::Suspect, None) if offers_excuses => {
                format!("suspect: {finding}\n{detail}    If that is intended: --excuse {}=REASON\n", finding.id)
            }
            (weight, None) => format!("{}: {finding}\n{detail}", format!("{weight:?}").to_lowercase()),
        }
    };
    assessment.measurements().map(|gate| format!("{gate}\n")).chain(assessment.findings().map(entry)).collect()
}
