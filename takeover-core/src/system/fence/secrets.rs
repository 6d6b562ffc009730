//! What counts as a credential, among files and variables.

use std::path::{Path, PathBuf};

use crate::system::Host;
use crate::system::masking::{has_url_with_password, is_named_as_a_secret};

/// In the home folder.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".git-credential-cache",
    ".vault-token",
    ".password-store",
    ".1password",
    ".terraform.d",
    ".netlify",
    ".wrangler",
    ".fly",
    ".gem/credentials",
    ".local/share/gem/credentials",
    ".cache/git/credential",
    ".cache/huggingface/token",
    ".local/share/keyrings",
    ".local/share/com.vercel.cli",
    ".local/share/opencode",
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".bash_history",
    ".zsh_history",
    ".mozilla",
    ".colima",
    ".orbstack",
    ".lima",
];

/// In the folder for configuration, usually `~/.config`.
const CONFIGURED_CREDENTIALS: &[&str] = &[
    "gh",
    "hub",
    "glab-cli",
    "git/credentials",
    "gcloud",
    "doctl",
    "netlify",
    ".wrangler",
    "op",
    "sops",
    "rclone",
    "containers/auth.json",
    "anthropic",
    "takeover",
    "google-chrome",
    "chromium",
];

/// Agent, Docker and desktop sockets live here, and the resolver's.
pub(super) const RUNTIME_FOLDERS: [&str; 3] = ["/run", "/var/run", "/tmp"];

/// The parts of the runtime folders that ordinary programs need.
pub(super) const RUNTIME_ESSENTIALS: [&str; 2] = ["/run/current-system", "/run/opengl-driver"];

pub(super) fn is_in_runtime_folder(path: &Path) -> bool {
    RUNTIME_FOLDERS.iter().any(|folder| path.starts_with(folder) && path != Path::new(folder))
}

pub(super) fn credential_paths(host: &Host) -> Vec<PathBuf> {
    let (home, config) = (host.home(), host.folder("XDG_CONFIG_HOME", ".config"));
    let cargo = host.folder("CARGO_HOME", ".cargo");
    let named = [
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        "CODEX_HOME",
        "ANTHROPIC_CONFIG_DIR",
        "GH_CONFIG_DIR",
        "GNUPGHOME",
        "KUBECONFIG",
        "DOCKER_CONFIG",
        "AWS_SHARED_CREDENTIALS_FILE",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "SSH_AUTH_SOCK",
        "XDG_RUNTIME_DIR",
    ];
    let docker = host.var("DOCKER_HOST").and_then(|url| url.to_str()?.strip_prefix("unix://"));
    CREDENTIALS
        .iter()
        .map(|path| home.join(path))
        .chain(CONFIGURED_CREDENTIALS.iter().map(|path| config.join(path)))
        .chain(["credentials", "credentials.toml"].map(|name| cargo.join(name)))
        .chain(named.iter().filter_map(|name| host.var(name)).map(PathBuf::from))
        .chain(docker.map(PathBuf::from))
        .filter(|path| path.is_absolute() && !home.starts_with(path))
        .collect()
}

pub(super) fn is_secret_variable(name: &str, value: &str) -> bool {
    const PREFIXES: [&str; 10] =
        ["AWS_", "AZURE_", "ANTHROPIC_", "CLAUDE", "DOCKER_", "SSH_", "GPG_", "DBUS_", "OP_SESSION", "GIT_CONFIG_"];
    const HARMLESS: [&str; 7] = [
        "AWS_CA_BUNDLE",
        "AWS_REGION",
        "AWS_DEFAULT_REGION",
        "TOKENIZERS_PARALLELISM",
        "COREPACK_INTEGRITY_KEYS",
        "GIT_CONFIG_GLOBAL",
        "GIT_CONFIG_NOSYSTEM",
    ];
    let name = name.to_uppercase();
    let is_named_so = is_named_as_a_secret(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || ["KUBECONFIG", "XDG_RUNTIME_DIR", "TMUX"].contains(&name.as_str());
    // The supervisor chains to the proxy, and puts its own in that place.
    (is_named_so && !HARMLESS.contains(&name.as_str())) || (has_url_with_password(value) && !name.ends_with("_PROXY"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_told_from_ordinary_variables() {
        for name in
            ["GITHUB_TOKEN", "npm_config__authToken", "OPENAI_API_KEY", "SSH_AUTH_SOCK", "PGPASSWORD", "AWS_PROFILE"]
        {
            assert!(is_secret_variable(name, "x"), "{name}");
        }
        for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "KEYBOARD", "RUSTFLAGS", "AWS_CA_BUNDLE"] {
            assert!(!is_secret_variable(name, "x"), "{name}");
        }
    }

    #[test]
    fn a_url_is_secret_only_with_a_password_in_it() {
        assert!(is_secret_variable("DATABASE_URL", "postgres://app:hunter2@db/app"));
        assert!(is_secret_variable("PIP_INDEX_URL", "https://token@example.com/simple"));
        assert!(!is_secret_variable("DATABASE_URL", "postgres://app@localhost/app"));
        assert!(!is_secret_variable("REGISTRY", "https://example.com/@scope/name"));
        assert!(!is_secret_variable("https_proxy", "http://me:pw@proxy:8080"));
    }
}
