//! Where a gate does its work.

use takeover_core::{Repository, text};

/// The folder in which a gate begins by changing to it, from the repository's root, and ending in a slash.
pub(crate) fn folder_entered_by(gate: &str, repository: &Repository) -> Option<String> {
    let folder = shlex::Shlex::new(gate.strip_prefix("cd ")?).next()?;
    let folder = folder.trim_start_matches("./").trim_end_matches([';', '/']);
    let is_plain = !folder.starts_with(['/', '~']) && !folder.contains(['$', '&']) && !["", "."].contains(&folder);
    is_plain.then(|| text::path_in(&repository.path_from_root(""), &format!("{folder}/")))
}
