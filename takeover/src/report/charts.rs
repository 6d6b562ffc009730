//! The figures behind the page's two charts. Lengths are percentages of a chart's height or width.

use serde_json::{Value, json};
use takeover_core::Usd;

/// More than a phone can show apart.
const MOST_POINTS: usize = 80;

/// A stack for each count of passed, failed and skipped tests, or null if none was counted.
pub fn tests(counts: &[(u32, [u32; 3])]) -> Value {
    let totals = counts.iter().map(|(_, counts)| counts.iter().copied().map(u64::from).sum::<u64>());
    let Some(top) = totals.max().filter(|top| *top > 0) else { return Value::Null };
    let stack = |(cycle, counts): &(u32, [u32; 3])| {
        let label = if *cycle == 0 { "baseline".into() } else { format!("cycle {cycle}") };
        json!({ "label": label, "counts": counts, "heights": counts.map(|count| percent(count.into(), top)) })
    };
    json!({ "top": top, "stacks": thinned(counts).map(stack).collect::<Vec<_>>() })
}

/// The running total as a line beneath the ceiling, or null if nothing was spent.
pub fn spend(totals: &[Usd], ceiling: Option<Usd>) -> Value {
    let Some(last) = totals.last().filter(|last| **last > Usd::ZERO) else { return Value::Null };
    let top = ceiling.unwrap_or_default().max(*last);
    let depth = |usd: &Usd| 100.0 - percent(usd.micros(), top.micros());
    let shown: Vec<_> = thinned(totals).collect();
    let points =
        (1..).zip(&shown).map(|(step, usd)| format!(" {},{:.1}", percent(step, shown.len() as u64), depth(usd)));
    json!({
        "top": top.to_string(),
        "points": format!("0,100{}", points.collect::<String>()),
        "ceiling": ceiling.map(|usd| json!({ "usd": usd.to_string(), "depth": depth(&usd) })),
        "invocations": totals.len(),
    })
}

/// Evenly spaced points, the first and the last among them.
fn thinned<T>(points: &[T]) -> impl Iterator<Item = &T> {
    let stride = points.len().div_ceil(MOST_POINTS);
    points.iter().enumerate().filter(move |(index, _)| index % stride == 0 || index + 1 == points.len()).map(|it| it.1)
}

fn percent(part: u64, whole: u64) -> f64 {
    (1000.0 * part as f64 / whole as f64).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spend_is_drawn_against_the_ceiling_and_an_overshoot_lowers_the_ceiling_line() {
        let chart = spend(&[Usd::dollars(1), Usd::dollars(5)], Some(Usd::dollars(10)));
        assert_eq!((&chart["points"], &chart["ceiling"]["depth"]), (&json!("0,100 50,90.0 100,50.0"), &json!(0.0)));
        assert_eq!(spend(&[Usd::dollars(20)], Some(Usd::dollars(10)))["ceiling"]["depth"], 50.0);
    }

    #[test]
    fn a_long_run_is_thinned_and_keeps_its_ends() {
        let chart = tests(&(0..=1000).map(|cycle| (cycle, [cycle, 1000 - cycle, 0])).collect::<Vec<_>>());
        let stacks = chart["stacks"].as_array().unwrap();
        assert!(stacks.len() <= MOST_POINTS + 1);
        assert_eq!(
            (&stacks[0]["label"], &stacks[stacks.len() - 1]["heights"]),
            (&json!("baseline"), &json!([100.0, 0.0, 0.0]))
        );
    }
}
