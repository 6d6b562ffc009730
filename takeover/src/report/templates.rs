//! Fills in templates. Whatever they are given stays text.

use minijinja::{AutoEscape, Environment, Value};
use takeover_core::text::{counted, escaped, fenced, one_line, plain, without_mentions};
use takeover_core::{Error, Result, Usd};

macro_rules! templates {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const ALL: &[(&str, &str)] = templates![
    "report.txt",
    "report.md",
    "report.html",
    "frame.html",
    "parts.html",
    "web/acts.html",
    "web/add.html",
    "web/fleet.html",
    "web/fragment.html",
    "web/inbox.html",
    "web/problem.html",
    "web/waiting.html"
];
pub const STYLE: &str = include_str!("../../templates/report.css");

pub fn render(name: &str, context: Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_global("style", Value::from_safe_string(STYLE.into()));
    templates.add_filter("line", |text: &str, limit: usize| one_line(text, limit));
    templates.add_filter("usd", |usd: f64| Usd::from_f64(usd).unwrap_or_default().to_string());
    templates.add_filter("counted", counted);
    templates.add_filter("fenced", |text: &str| Value::from_safe_string(fenced(text)));
    templates.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("html") => AutoEscape::Html,
        Some("md") => AutoEscape::Custom("markdown"),
        _ => AutoEscape::None,
    });
    // Each value is cleaned by itself, or an escape sequence that it leaves open would swallow what follows.
    templates.set_formatter(|out, state, value| match (state.auto_escape(), value.as_str()) {
        (AutoEscape::Html, _) if value.is_safe() => minijinja::escape_formatter(out, state, value),
        (_, Some(text)) if value.is_safe() => Ok(out.write_str(&plain(text))?),
        (AutoEscape::Custom(_), _) => Ok(out.write_str(&without_mentions(&escaped(&value.to_string())))?),
        (_, Some(text)) => minijinja::escape_formatter(out, state, &plain(text).into()),
        _ => minijinja::escape_formatter(out, state, value),
    });
    let is_alike = |other: &str| other.rsplit('.').next() == name.rsplit('.').next();
    let added =
        ALL.iter().filter(|it| is_alike(it.0)).try_for_each(|(name, source)| templates.add_template(name, source));
    added
        .and_then(|()| templates.get_template(name)?.render(context))
        .map_err(|error| Error::fault(format!("the report cannot be written: {error}"), "Use --json."))
}
