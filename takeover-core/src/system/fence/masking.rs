//! Keeps known secrets out of text that people read or pass on.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::secrets::{has_url_with_password, is_named_as_a_secret};
use crate::base::files;
use crate::model::Project;
use crate::system::Host;

const MASK: &str = "[masked]";
/// Anything shorter is too likely to be an ordinary word.
const SHORTEST: usize = 8;
const LARGEST_ENV_FILE: u64 = 1 << 20;

/// Tokens that announce themselves, private keys, and the password in a URL.
static WELL_KNOWN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let token =
        r"\b(?:sk-ant-|sk-proj-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{12,}|\bAKIA[A-Z0-9]{16}";
    let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\n?[+-]?[\w+/= ]{16,})*";
    Regex::new(&format!(r"{token}|{key}|(://[^\s/:@]+:)[^\s/@]+(@)")).ok()
});
/// A plain search for these is far quicker than the pattern, and most text has none.
const SIGNS: [&str; 14] = [
    "sk-ant-",
    "sk-proj-",
    "k_live_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "PRIVATE KEY",
    "://",
];

/// The names and values that a file sets, if it is small and in the manner of `.env`.
pub(super) fn env_file_variables(path: &Path) -> Vec<(String, String)> {
    let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_ENV_FILE);
    let text = is_small.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    let variable = |(name, value): (&str, &str)| {
        let name = name.trim_start_matches('\u{feff}').split_whitespace().last().unwrap_or_default();
        (name.into(), shlex::split(value.trim()).map_or(value.into(), |words| words.join(" ")))
    };
    text.lines().filter_map(|line| line.split_once('=')).map(variable).collect()
}

/// The secrets that are known, and a way to hide them. One that was encoded or split up is not recognised.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// The values of the variables in `host`'s environment that are named as secrets.
    pub fn of(host: &Host) -> Self {
        let mut this = Self::default();
        host.env.iter().for_each(|(name, value)| this.add_variable(&name.to_string_lossy(), &value.to_string_lossy()));
        this
    }

    /// Adds a secret, unless it is shorter than 8 bytes.
    pub fn add(&mut self, secret: &str) {
        self.0.extend(Some(secret.trim().to_owned()).filter(|secret| secret.len() >= SHORTEST));
    }

    /// Adds those in a project's variables, in the files that it copies in, and in the `.env` files in `folder`.
    pub fn add_project(&mut self, project: &Project, folder: &Path) {
        project.env.iter().for_each(|(name, value)| self.add_variable(name, value));
        let is_env = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
        let found = files::entries(folder).into_iter().filter(|path| is_env(path));
        let paths = found.chain(project.copy.iter().map(|path| folder.join(path)));
        paths.flat_map(|path| env_file_variables(&path)).for_each(|(name, value)| self.add_variable(&name, &value));
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        // `SSH_AUTH_SOCK` and `MAX_TOKENS` only sound like secrets.
        let is_setting = Path::new(value).exists() || value.bytes().all(|byte| byte.is_ascii_digit());
        if (is_named_as_a_secret(name) && !is_setting) || has_url_with_password(value) {
            self.add(value);
        }
    }

    /// `text`, with `[masked]` in the place of each secret, and of the start of one that an ellipsis cuts short.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // In reverse order, a secret comes before any other that it begins with.
        for secret in self.0.iter().rev() {
            let Some((lead, _)) = secret.split_at_checked(secret.floor_char_boundary(SHORTEST)) else { continue };
            if text.contains(lead) {
                let starts =
                    secret.char_indices().map(|(end, _)| &secret[..end]).filter(|start| start.len() >= SHORTEST);
                let whole = text.replace(secret, MASK);
                text = starts.fold(whole, |text, start| text.replace(&format!("{start}…"), MASK));
            }
        }
        match SIGNS.iter().any(|sign| text.contains(sign)).then(|| WELL_KNOWN.as_ref()).flatten() {
            Some(pattern) => pattern.replace_all(&text, format!("${{1}}{MASK}${{2}}")).into_owned(),
            None => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_named_as_secrets_are_masked_even_when_cut_short_and_settings_are_not() {
        let env =
            [("DEPLOY_TOKEN", "hunter2-hunter2"), ("MAX_TOKENS", "100000000"), ("ANTHROPIC_MODEL", "claude-sonnet")];
        let secrets = Secrets::of(&Host::with_env(env));
        assert_eq!(secrets.mask("a hunter2-hunter2 b hunter2-hu… c"), "a [masked] b [masked] c");
        assert_eq!(secrets.mask("100000000 claude-sonnet hunter2"), "100000000 claude-sonnet hunter2");
    }

    #[test]
    fn well_known_forms_are_masked_without_being_known() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let key = format!("-----BEGIN RSA PRIVATE KEY-----\n+{}\nafter", "Ab".repeat(30));
        let masked = Secrets::default().mask(&format!("{token} postgres://app:pw@db/x https://a.example/@b {key}"));
        assert_eq!(masked, "[masked] postgres://app:[masked]@db/x https://a.example/@b [masked]\nafter");
    }

    #[test]
    fn env_files_are_read_as_people_write_them() {
        let (folder, mut secrets) = (tempfile::tempdir().unwrap(), Secrets::default());
        let file = "export API_KEY=\"first secret\" # live\r\nDB_PASSWORD='second-secret'\r\nTITLE=nothing-much\r\n";
        std::fs::write(folder.path().join(".env.local"), file).unwrap();
        secrets.add_project(&Project::default(), folder.path());
        assert_eq!(secrets.mask("first secret, second-secret, nothing-much"), "[masked], [masked], nothing-much");
    }
}
