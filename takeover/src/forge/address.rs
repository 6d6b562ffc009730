//! Where a repository is on a forge, read from a remote's address or a pull request's.

use lazy_regex::regex_captures;
use takeover_core::{Error, Result, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// Such as `https://example.com/git`, with no login.
    pub site: String,
    pub owner: String,
    pub name: String,
}

impl Address {
    /// For SSH, the site is taken to be at the same host, over HTTPS.
    pub fn of(remote: &str) -> Option<Self> {
        let (site, path) = match regex_captures!(r"^(\w+)://(?:[^/]*@)?([^/]+?)(:\d+)?/(.+)$", remote) {
            Some((_, scheme @ ("http" | "https"), host, port, path)) => (format!("{scheme}://{host}{port}"), path),
            Some((_, _, host, _, path)) => (format!("https://{host}"), path),
            None => regex_captures!(r"^(?:[^/]*@)?([^/:]{2,}):/?([^/].*)$", remote)
                .map(|(_, host, path)| (format!("https://{host}"), path))?,
        };
        let (_, folder, owner, name) = regex_captures!(r"^(?:(.+)/)?([\w.-]+)/([\w.-]+?)(?:\.git)?/?$", path)?;
        Some(Self {
            site: format!("{site}/{folder}").trim_end_matches('/').into(),
            owner: owner.into(),
            name: name.into(),
        })
    }

    /// The repository and the number of a pull request or an issue.
    pub fn of_pull(url: &str) -> Result<(Self, &str)> {
        let found = regex_captures!(r"^(.+)/(?:pulls?|issues)/(\d+)$", url)
            .and_then(|(_, it, number)| Some((Self::of(it)?, number)));
        found.ok_or_else(|| {
            let problem = format!("`{}` is not the address of a pull request", text::one_line(url, 200));
            Error::fault(problem, "Check `forge` in takeover.toml.")
        })
    }

    pub fn host(&self) -> &str {
        self.site.split('/').nth(2).unwrap_or_default()
    }

    pub fn tells_of_gitea(&self) -> bool {
        self.host().split('.').any(|part| ["gitea", "forgejo", "codeberg"].contains(&part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_gives_its_site_without_the_login() {
        for (remote, site) in [
            ("https://me:p@ss@example.com/them/calc.git", "https://example.com"),
            ("http://127.0.0.1:3000/git/them/calc/", "http://127.0.0.1:3000/git"),
            ("git@example.com:them/calc.git", "https://example.com"),
            ("ssh://git@example.com:2222/them/calc", "https://example.com"),
        ] {
            let expected = Address { site: site.into(), owner: "them".into(), name: "calc".into() };
            assert_eq!(Address::of(remote), Some(expected));
        }
        for local in ["../them/calc.git", "/srv/them/calc", "file:///srv/them/calc", "C:/them/calc"] {
            assert_eq!(Address::of(local), None, "{local}");
        }
    }
}
