//! Keeps known secrets out of text that people read or pass on.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lazy_regex::{regex, regex_is_match};
use parking_lot::RwLock;
use serde_json::Value;

use crate::base::{files, text};
use crate::model::Project;

const MASK: &str = "[masked]";
/// Anything shorter is too likely to be an ordinary word.
const SHORTEST: usize = 8;
const LARGEST_ENV_FILE: u64 = 1 << 20;

/// A plain search for these is far quicker than the pattern for well-known secrets, and most text has none.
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
    let text = text.trim_start_matches('\u{feff}');
    let variable = |(name, value): (&str, &str)| {
        let name = name.split_whitespace().last().unwrap_or_default();
        (name.into(), shlex::split(value.trim()).map_or(value.into(), |words| words.join(" ")))
    };
    // Libraries differ over `$` and `#`, so each line also counts as it is written.
    let as_written = text.lines().filter_map(|line| line.split_once('=')).map(variable);
    dotenvy::from_read_iter(text.as_bytes()).flatten().chain(as_written).collect()
}

/// The secrets that are known, and a way to hide them. One that was encoded or split up is not recognised. Clones
/// know the same. Get a machine's from [`Host::secrets`](crate::Host::secrets).
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<BTreeMap<String, Option<String>>>>);

impl Secrets {
    /// Adds each line of a secret that has 8 bytes or more.
    pub fn add(&self, secret: &str) {
        self.add_from(None, secret);
    }

    /// Adds those that a command spells out, as in `API_TOKEN=… make test` or `--password …`.
    pub fn add_command(&self, command: &str) {
        let words = shlex::split(command).unwrap_or_default();
        for (word, next) in words.iter().zip(words.iter().skip(1).map(Some).chain([None])) {
            let given = word.split_once('=').or(word.strip_prefix("--").zip(next.map(String::as_str)));
            if let Some((name, value)) = given.filter(|(_, value)| !value.starts_with(['$', '-'])) {
                self.add_variable(&name.replace('-', "_"), value);
            }
        }
    }

    /// Each is kept with the variable that it came from.
    fn add_from(&self, variable: Option<&str>, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
        self.0.write().extend(lines.map(|line| (line.into(), variable.map(String::from))));
    }

    /// Adds those under `env` in one of Claude Code's settings files.
    pub(super) fn add_settings(&self, path: &Path) {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let variables = settings["env"].as_object().into_iter().flatten();
        variables.for_each(|(name, value)| self.add_variable(name, value.as_str().unwrap_or_default()));
    }

    /// Adds those in a project's variables, in the files that it copies in, and in the `.env` files in `folder`.
    pub fn add_project(&self, project: &Project, folder: &Path) {
        project.env.iter().for_each(|(name, value)| self.add_variable(name, value));
        let is_env = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
        let found = files::entries(folder).into_iter().filter(|path| is_env(path));
        let paths = found.chain(project.copy.iter().map(|path| folder.join(path)));
        paths.flat_map(|path| env_file_variables(&path)).for_each(|(name, value)| self.add_variable(&name, &value));
    }

    pub(super) fn add_variable(&self, name: &str, value: &str) {
        // `SSH_AUTH_SOCK` and `MAX_TOKENS` only sound like secrets.
        let is_setting = || {
            Path::new(value).exists()
                || value.bytes().all(|byte| byte.is_ascii_digit())
                || (is_wordy_setting(name, value) && !regex_is_match!("(?i)PASS|SECRET|TOKEN_", name))
        };
        if (is_named_as_a_secret(name) && !is_setting()) || has_url_with_password(value) {
            self.add_from(Some(name), value);
        }
        let passwords =
            regex!(r"://[^\s/:]*:([^\s/,]+)@").captures_iter(value).filter_map(|url| Some(url.get(1)?.as_str()));
        passwords.filter(|password| !is_guessable(password)).for_each(|password| self.add_from(Some(name), password));
    }

    /// Plain `text`, with `[masked]` in the place of each secret, and of the start of one that an ellipsis cuts short.
    pub fn mask(&self, text: &str) -> String {
        // An escape sequence could break up a secret.
        let mut text = text::plain(text);
        // In reverse order, a secret comes before any other that it begins with.
        for secret in self.0.read().keys().rev() {
            let Some((lead, _)) = secret.split_at_checked(secret.floor_char_boundary(SHORTEST)) else { continue };
            if text.contains(lead) {
                let starts =
                    secret.char_indices().map(|(end, _)| &secret[..end]).filter(|start| start.len() >= SHORTEST);
                let whole = text.replace(secret, MASK);
                text = starts.fold(whole, |text, start| text.replace(&format!("{start}…"), MASK));
            }
        }
        if !SIGNS.iter().any(|sign| text.contains(sign)) {
            return text;
        }
        let well_known = regex!(
            r"(?x) \b(?:sk-ant-|sk-proj-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{12,}
            | \bAKIA[A-Z0-9]{16} | -----BEGIN\x20[A-Z\x20]*PRIVATE\x20KEY-----(?:\n?[+-]?[\w+/=\x20]{16,})*
            | (://[^\s/:]+:)[^\s/]+(@)"
        );
        well_known.replace_all(&text, format!("${{1}}{MASK}${{2}}")).into_owned()
    }

    /// `value`, with each string that holds a secret masked. Any other stays exactly as it is, for a program to read back.
    pub fn mask_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => Some(self.mask(&text)).filter(|masked| masked.contains(MASK)).unwrap_or(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, self.mask_json(value))).collect(),
            other => other,
        }
    }

    /// Takes the distinctive ones and private keys out of an agent's reply, so that they reach no record, nor a machine that does not
    /// know them. What only has the form of a secret stays, and so does a `command` or a `repro`, which is to be run.
    pub(crate) fn strike_from(&self, reply: &mut Value) {
        let (known, mut pending) = (self.distinctive(), vec![reply]);
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => {
                    known.iter().rev().for_each(|(secret, _)| *text = text.replace(secret, MASK));
                    if text.contains("PRIVATE KEY") {
                        *text = regex!(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=\\]{40,}")
                            .replace_all(text, MASK)
                            .into();
                    }
                }
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(
                    fields.iter_mut().filter(|it| !["command", "repro"].contains(&it.0.as_str())).map(|it| it.1),
                ),
                _ => {}
            }
        }
    }

    /// Those that honest work would not hold, each with its variable. Masking too much costs less than refusing too much.
    pub(super) fn distinctive(&self) -> Vec<(String, Option<String>)> {
        let is_about_a_secret = |name: &String| {
            regex_is_match!(
                r"(?i)(TOKEN|SECRET|KEY|AUTH|PASSWORD|CREDENTIALS?)_(\w+_)?(URL|URI|ENDPOINT|HOST|DOMAIN|NAME|PATH|FILE|DIR|TYPE|HEADER)$",
                name
            )
        };
        let mut all = Vec::from_iter(self.0.read().clone());
        all.retain(|(secret, name)| {
            !is_guessable(secret)
                && !name.as_ref().is_some_and(|name| is_about_a_secret(name) || is_wordy_setting(name, secret))
        });
        all
    }
}

/// A short word such as `postgres`, or a placeholder.
fn is_guessable(secret: &str) -> bool {
    regex_is_match!(r"(?i)^[a-z]{0,15}$|change.?(me|this)|placeholder|^your[-_]|^<.*>$", secret)
}

pub(super) fn is_named_as_a_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "APIKEY", "WEBHOOK"];
    const WORDS: [&str; 12] =
        ["KEY", "KEYS", "AUTH", "PASS", "PASSPHRASE", "PW", "PSK", "PEPPER", "PAT", "DSN", "ASKPASS", "COOKIE"];
    let name = name.to_uppercase();
    ANYWHERE.iter().any(|part| name.contains(part))
        || name.split('_').any(|word| WORDS.contains(&word))
        || (name.ends_with("_PWD") && !regex_is_match!(r"(OLD|ORIG|ORIGINAL|INIT|PREV)_PWD$", &name))
        || is_bundlers_login(&name)
}

/// Bundler keeps a login under its host's name, with two underscores for each dot.
fn is_bundlers_login(name: &str) -> bool {
    regex_is_match!(r"^BUNDLE_\w+__", name) && !regex_is_match!(r"^BUNDLE_(BUILD|GEM|LOCAL|MIRROR)__|__HTTPS$", name)
}

/// Whether it is a few words, such as `customer_id`, under a name that only sounds like a secret's, such as `SORT_KEY`.
fn is_wordy_setting(name: &str, value: &str) -> bool {
    let names_one = regex_is_match!(
        r"(?i)(TOKEN|SECRET|PASS|PASSWORD|PASSWD|PASSPHRASE|PWD|CREDENTIALS?|_PAT|(API|SECRET|PRIVATE|ACCESS|SIGNING|ENCRYPTION|MASTER|LICENSE)_?KEYS?)$",
        name
    );
    !names_one && regex_is_match!(r"(?i)^[a-z]{1,15}\d{0,3}[a-z]{0,3}([-_./][a-z]{1,15}\d{0,3})+$", value)
}

pub(super) fn has_url_with_password(text: &str) -> bool {
    without_url_passwords(text).len() != text.len()
}

pub(super) fn without_url_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        // On the web, a token is often given as the user's name.
        let is_web = kept.ends_with("http") || kept.ends_with("https");
        let login = authority.rsplit_once('@').map(|(login, _)| login).filter(|login| is_web || login.contains(':'));
        kept.extend(["://", &piece[login.map_or(0, |login| login.len() + 1)..]]);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_named_as_secrets_are_masked_even_when_cut_short_and_settings_are_not() {
        let env =
            [("DEPLOY_TOKEN", "hunter2-hunter2"), ("MAX_TOKENS", "100000000"), ("ANTHROPIC_MODEL", "claude-sonnet")];
        let secrets = crate::system::Host::with_env(env).secrets().clone();
        assert_eq!(secrets.mask("a hunter2-hunter2 b hunter2-hu… c"), "a [masked] b [masked] c");
        assert_eq!(secrets.mask("100000000 claude-sonnet hunter2"), "100000000 claude-sonnet hunter2");
    }

    #[test]
    fn words_under_a_name_that_only_sounds_secret_may_be_in_the_work() {
        let settings = [
            ("TOKENIZER_MODEL", "bert-base-uncased"),
            ("SORT_KEY", "created_at"),
            ("OLD_PWD", "/home/someone/project9"),
            ("S3_KEY", "uploads/data.csv"),
            ("AUTH_PROVIDER", "google-oauth2"),
            ("TOKEN_ALGORITHM", "RS256-PSS"),
            ("PASSWORD_HASHER", "argon2id_v19"),
        ];
        let real = [
            ("SMTP_PWD", "horse-battery-staple-9"),
            ("DB_PASSWORD", "correct-horse"),
            ("MAPS_API_KEY", "some-words"),
            ("STRIPE_KEY", "sk_test_4eC39HqLyjWDarj7"),
        ];
        let secrets = crate::system::Host::with_env([&settings[..], &real].concat()).secrets().clone();
        assert_eq!(
            Vec::from_iter(secrets.distinctive().into_iter().filter_map(|it| it.1)),
            ["DB_PASSWORD", "SMTP_PWD", "STRIPE_KEY", "MAPS_API_KEY"]
        );
        assert_eq!(
            secrets.mask("created_at https://me@a.test:Summer@2024@b.test/"),
            "created_at https://me@a.test:[masked]@b.test/"
        );
    }

    #[test]
    fn a_reply_loses_its_secrets_and_keeps_its_commands_and_its_ordinary_words() {
        let host = crate::system::Host::with_env([("API_TOKEN", "tok-12345678"), ("DB_PASSWORD", "postgres")]);
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}", "Ab".repeat(30));
        let reply = |token, key| serde_json::json!({ "said": [token, key, "postgres"], "command": "use tok-12345678" });
        let mut given = reply("tok-12345678", key.as_str());
        host.secrets().strike_from(&mut given);
        assert_eq!(given, reply(MASK, MASK));
    }

    #[test]
    fn a_commands_own_secrets_are_masked() {
        let (secrets, command) =
            (Secrets::default(), "API_TOKEN='tok123456' MODE=thorough ./check --password hunter2-2 --jobs 12345678");
        secrets.add_command(command);
        assert_eq!(
            secrets.mask(command),
            "API_TOKEN='[masked]' MODE=thorough ./check --password [masked] --jobs 12345678"
        );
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
        let (folder, secrets) = (tempfile::tempdir().unwrap(), Secrets::default());
        let file = "export API_KEY=\"first secret\" # live\r\nDB_PASSWORD='second-secret'\r\nTITLE=nothing-much\r\n";
        let file = format!("{file}SIGNING_KEY=\"line-one-of-it\nline-two-of-it\"\n");
        std::fs::write(folder.path().join(".env.local"), file).unwrap();
        secrets.add_project(&Project::default(), folder.path());
        assert_eq!(secrets.mask("first secret, second-secret, nothing-much"), "[masked], [masked], nothing-much");
        assert_eq!(secrets.mask("line-one-of-it, line-two-of-it"), "[masked], [masked]");
    }
}
