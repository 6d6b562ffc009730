//! Paths in permission rules. They were written for the owner's checkout and home folder, and the agent has neither.

use std::path::{Component, Path, PathBuf};

use globset::Glob;

use crate::system::Repository;

/// The places that a rule's path can start from.
pub(super) struct Anchors<'a> {
    pub(super) home: PathBuf,
    pub(super) repository: &'a Repository,
    /// The top of the agent's checkout.
    pub(super) root: &'a Path,
}

/// The tool and the path of a rule about files. Claude Code matches no path under `Write`, and `Edit` covers that.
fn about_files(rule: &str) -> Option<(&str, &str)> {
    let (tool, path) = rule.strip_suffix(')')?.split_once('(')?;
    match tool {
        "Read" => Some((tool, path)),
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => Some(("Edit", path)),
        _ => None,
    }
}

impl<'a> Anchors<'a> {
    pub(super) fn new(repository: &'a Repository, root: &'a Path) -> Self {
        Self { home: repository.locate(Path::new("~")), repository, root }
    }

    /// The rule with `~/` as the owner's home folder.
    pub(super) fn expanded(&self, rule: &str) -> String {
        let in_home = about_files(rule).and_then(|(tool, path)| Some((tool, path.strip_prefix("~/")?)));
        in_home.map_or(rule.into(), |(tool, rest)| format!("{tool}(/{}/{rest})", pattern(&self.home)))
    }

    /// A deny rule of the settings in `folder`, as rules that hold in the owner's checkout and in the agent's alike.
    pub(super) fn anchored(&self, rule: &str, folder: &Path) -> Vec<String> {
        let Some((tool, path)) = about_files(rule) else { return vec![rule.into()] };
        let anchor = |(start, rest): (PathBuf, String)| {
            let here = beneath(self.repository.root(), &start, &rest);
            let here = here.map(|within| format!("{tool}(/{}/{within})", pattern(self.root)));
            [format!("{tool}(/{}/{rest})", pattern(&start))].into_iter().chain(here)
        };
        self.readings(path, folder).into_iter().flat_map(anchor).collect()
    }

    /// Whether a rule denies all of the agent's checkout only because of where that is.
    pub(super) fn shuts_out(&self, rule: &str, folder: &Path) -> bool {
        let Some((_, path)) = about_files(rule) else { return false };
        let covers = |top: &Path| {
            self.readings(path, folder)
                .iter()
                .any(|(start, rest)| beneath(top, start, rest).is_some_and(|it| it == "**"))
        };
        covers(self.root) && !covers(self.repository.root())
    }

    /// What a path may mean, each as a folder and a pattern from there.
    fn readings(&self, path: &str, folder: &Path) -> Vec<(PathBuf, String)> {
        let project = self.repository.project_folder();
        let from = |starts: &[&Path], rest: &str| starts.iter().map(|start| (start.into(), rest.into())).collect();
        if let Some(rest) = path.strip_prefix("//") {
            from(&[Path::new("/")], rest)
        } else if let Some(rest) = path.strip_prefix("~/") {
            from(&[&self.home], rest)
        } else if let Some(rest) = path.strip_prefix('/') {
            // In a user's settings, Claude Code starts at the configuration folder, but people mean the project's.
            from(&[folder, &project], rest)
        } else if path.starts_with("../") {
            let rest = path.trim_start_matches("../");
            from(&Vec::from_iter(project.ancestors().nth((path.len() - rest.len()) / "../".len())), rest)
        } else {
            let path = path.trim_start_matches("./");
            // As in `.gitignore`, a lone name matches at any depth.
            let is_lone = !path.trim_end_matches("/**").trim_end_matches('/').contains('/') && path != "**";
            let folder = if project.starts_with(folder) { folder } else { &project };
            from(&[folder, &project], &format!("{}{path}", if is_lone { "**/" } else { "" }))
        }
    }
}

/// What the pattern `rest`, starting at `start`, comes to from `top`, if it reaches in there.
fn beneath(top: &Path, start: &Path, rest: &str) -> Option<String> {
    if let Ok(within) = start.strip_prefix(top) {
        return Some(format!("{}/{rest}", pattern(within)).trim_start_matches('/').into());
    }
    let way = top.strip_prefix(start).ok()?.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>();
    let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
    let left = remainder(&parts, &way)?;
    Some(if left.is_empty() { "**".into() } else { left.join("/") })
}

/// The parts of a pattern that are left after it has matched each folder on a way.
fn remainder<'a>(parts: &'a [&'a str], way: &[impl AsRef<str>]) -> Option<&'a [&'a str]> {
    let ([part, later @ ..], [name, further @ ..]) = (parts, way) else { return Some(parts) };
    if *part == "**" {
        return remainder(later, way).or_else(|| remainder(parts, further));
    }
    let matches = Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match(name.as_ref()));
    matches.then(|| remainder(later, further))?
}

/// A path as a pattern that matches only it, with a slash before each name. A drive is written `/c`.
pub(super) fn pattern(path: &Path) -> String {
    let part = |part: Component| match part {
        Component::Normal(name) => Some(format!("/{}", literal(&name.to_string_lossy()))),
        Component::Prefix(drive) => Some(drive_pattern(&drive.as_os_str().to_string_lossy())),
        _ => None,
    };
    path.components().filter_map(part).collect()
}

/// The start of a Windows path. One that is very long, or has an odd name in it, keeps the system's mark before that.
fn drive_pattern(prefix: &str) -> String {
    let prefix = prefix.strip_prefix(r"\\?\UNC").or(prefix.strip_prefix(r"\\?\")).unwrap_or(prefix);
    match prefix.strip_suffix(':') {
        Some(letter) => format!("/{}", letter.to_lowercase()),
        None => prefix.split('\\').filter(|name| !name.is_empty()).map(|name| format!("/{}", literal(name))).collect(),
    }
}

fn literal(name: &str) -> String {
    let escaped = |c: char| "\\[]*?".contains(c).then_some('\\').into_iter().chain([c]);
    escape(&name.chars().flat_map(escaped).collect::<String>())
}

pub(super) fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_from_outside_is_followed_into_the_checkout() {
        let cases = [
            ("home/me/code/app/ledger/**", Some("ledger/**")),
            ("home/*/code/a*/ledger/*.csv", Some("ledger/*.csv")),
            ("home/me/**/keys/*", Some("**/keys/*")),
            ("**/app/ledger", Some("ledger")),
            ("home/me/code/**", Some("**")),
            ("home/me/code", Some("**")),
            ("home/me/other/**", None),
        ];
        for (rest, within) in cases {
            assert_eq!(beneath(Path::new("/home/me/code/app"), Path::new("/"), rest).as_deref(), within, "{rest}");
        }
    }

    #[test]
    fn a_windows_path_begins_as_claude_code_writes_it() {
        let prefixes = ["C:", r"\\?\D:", r"\\nas\code", r"\\?\UNC\nas\code"];
        assert_eq!(prefixes.map(drive_pattern), ["/c", "/d", "/nas/code", "/nas/code"]);
    }

    #[test]
    fn a_folders_name_is_not_taken_for_a_pattern() {
        assert_eq!(pattern(Path::new("/a (b)/[id]")), r"/a \(b\)/\\[id\\]");
    }
}
