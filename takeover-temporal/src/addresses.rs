//! The addresses of repositories: checking them, comparing them, and reading a list of them.

use std::path::Path;

use lazy_regex::{regex, regex_captures, regex_is_match, regex_replace, regex_replace_all};
use takeover::recipe::read_text;
use takeover::{Error, Result, text};

const LONGEST: usize = 1000;

/// Refuses what is no address, what could pass for another, and what holds a login.
pub fn check(address: &str) -> Result<()> {
    let is_url = regex_is_match!(r"^(?:https?|ssh|git|file)://\S+$|^(?:[\w.-]+@)?\w[\w.-]+:[^\s:][^\s]*$", address);
    if regex_is_match!(r"^https?://[^/]*@|^\w+://[^/@]*:[^/@]*@|^\w+://.*\?", address) {
        let remedy = "Leave it out. Each host uses its own, from git's credential helper or its SSH key.";
        Err(Error::usage("a repository's address holds a login, which would pass through the server", remedy))
    } else if !(is_url && !regex_is_match!(r"^(?:ftps?|\w+\+\w+)://", address) || Path::new(address).is_absolute())
        || address.len() > LONGEST
        || regex_is_match!(r"(?i)(?:^|[/\\:])(?:\.|%2e){2}(?:[/\\%]|$)|[\x00-\x1f]", address)
    {
        let problem = format!("`{}` is not the address of a repository", text::one_line(address, 120));
        Err(Error::usage(problem, "Give it as for `git clone`, such as https://github.com/acme/calc.git."))
    } else {
        Ok(())
    }
}

/// The same for every usual way to write it.
pub fn plain(address: &str) -> String {
    let tidy = regex_replace_all!(r"([^:/])(?:/\.?)*(?:/|/\.$)", address.trim_start_matches("file://"), "$1/");
    let bare = tidy.trim_end_matches("/.").trim_end_matches('/');
    let bare = bare.strip_suffix(".git").unwrap_or(bare).trim_end_matches('/');
    // Forges ignore letter case, and disks need not.
    if Path::new(bare).is_absolute() { bare.into() } else { bare.to_lowercase() }
}

/// Whether two lead to one repository, by the same protocol or not.
pub fn is_same(one: &str, other: &str) -> bool {
    let path = |address| regex_replace!(r"^\w+://[^/]*/|^[^/]*:/?", &plain(address), "").into_owned();
    site(one) == site(other) && path(one) == path(other)
}

/// Whether it is `prefix`, or is beneath that.
pub fn is_within(address: &str, prefix: &str) -> bool {
    let prefix = plain(prefix);
    let is_whole = |rest: &str| rest.is_empty() || rest.starts_with('/') || prefix.ends_with(':') || prefix.is_empty();
    plain(address).strip_prefix(&prefix).is_some_and(is_whole)
}

/// The name of the machine that it is on, unless it is a path.
pub fn site(address: &str) -> Option<String> {
    regex_captures!(r"^(?:\w+://)?(?:[^/@]*@)?([^/:]+)[/:]", address.trim_start_matches("file:"))
        .map(|(_, it)| it.to_lowercase())
}

/// Reads a file with one address on each line. Blank lines are passed over, and `#` begins a comment.
pub fn read_repositories(path: &Path) -> Result<Vec<String>> {
    let text = read_text(path)?;
    let lines = text
        .split(['\n', '\r'])
        .map(|line| regex!(r"(?:^|\s)#").split(line).next().unwrap_or_default().trim())
        .zip(1..)
        .filter(|(line, _)| !line.is_empty());
    let read = |(line, number): (&str, u32)| match check(line) {
        Ok(()) => Ok(line.to_owned()),
        Err(error) => Err(Error::usage(
            format!("{}, line {number}: {error}", path.display()),
            format!("{} A title or a comment begins with #.", error.remedy().unwrap_or_default()),
        )),
    };
    lines.map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_addresses_without_a_login_pass() {
        for good in [
            "https://example.com/a/b.git",
            "git@example.com:a/b",
            "ssh://git@example.com:22/a",
            "/srv/my project",
            "file:///srv/a",
        ] {
            assert!(check(good).is_ok(), "{good}");
        }
        let logins = [
            "https://me:word@example.com/a",
            "https://token@example.com/a",
            "ssh://me:word@example.com/a",
            "https://example.com/a?key=word",
        ];
        let tricks =
            ["ext::sh", "-oProxyCommand=x:y", "https://example.com/a/../b", "https://example.com/a/%2e%2E/b", "fd::3"];
        for bad in logins.into_iter().chain(tricks).chain(["Repositories", "Title: ours", "a/b", ""]) {
            assert!(check(bad).is_err_and(|error| !error.to_string().contains("word")), "{bad}");
        }
    }

    #[test]
    fn each_spelling_of_an_address_is_one_repository() {
        for spelling in ["/srv//a.git", "/srv/./a/", "/srv/a.git/.", "file:///srv/a"] {
            assert_eq!(plain(spelling), "/srv/a");
        }
        assert_eq!(plain("https://Example.com//a/.b.git/"), "https://example.com/a/.b");
    }

    #[test]
    fn a_prefix_covers_whole_names_only() {
        assert!(is_within("https://Example.com/acme/calc.git/", "https://example.com/acme/"));
        assert!(is_within("git@example.com:acme/calc", "git@example.com:"));
        assert!(is_within("file:///srv/calc.git", "/srv/calc"));
        assert!(!is_within("https://example.com/acme-rival/calc", "https://example.com/acme"));
        assert!(!is_within("https://example.com.test/acme/calc", "https://example.com"));
    }

    #[test]
    fn a_site_is_the_same_over_https_and_ssh() {
        for address in ["https://example.com:8443/a/b", "git@Example.com:a/b", "ssh://git@example.com/a"] {
            assert_eq!(site(address).as_deref(), Some("example.com"));
        }
        assert!(is_same("https://example.com/a/b.git", "git@example.com:a/b") && !is_same("/srv/a/b", "/srv/a"));
        assert_eq!((site("/srv/a"), site("file:///srv/a")), (None, None));
    }
}
