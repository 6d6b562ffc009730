//! What other people, and the weather, do to a pull request.

/// A review's verdict.
#[derive(Clone, Copy)]
pub enum Verdict {
    /// It approves.
    Approve,
    /// It requests changes.
    Object,
}

/// A forge that hosts the world's repository as `origin`. The owner and `mate` may write to it, and `stranger` may not.
pub trait Hosting {
    /// Each pull request's state: `open`, `draft`, `merged` or `closed`. The other methods are about the first.
    fn pulls(&self) -> Vec<&'static str>;
    /// Its comments.
    fn comments(&self) -> Vec<String>;
    /// Comments on it.
    fn comment(&self, who: &str, text: &str);
    /// Reviews it, perhaps with a comment on the last line of `calc.py`.
    fn review(&self, who: &str, verdict: Verdict, text: &str, on_line: Option<&str>);
    /// Opens an issue, to which `labeller` gives the label `agent`, and returns its number.
    fn file(&self, author: &str, text: &str, labeller: Option<&str>) -> u64;
    /// Reports a check.
    fn check(&self, commit: &str, name: &str, passed: bool, text: &str);
    /// Answers the next request to its API with this status, and perhaps a `Retry-After`.
    fn fail_once(&self, status: u16, retry_after: Option<u32>);
    /// Revokes the owner's token.
    fn revoke(&self);
    /// Deletes a branch.
    fn delete(&self, branch: &str);
}
