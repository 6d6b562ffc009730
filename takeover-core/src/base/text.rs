//! Keeps words from agents and commands as plain text, wherever they are shown.

use sha2::{Digest, Sha256};

use crate::base::{Error, Result};

/// JSON, with whatever could drive a terminal escaped, and not dropped.
pub fn json_for_a_terminal(json: &str) -> String {
    let is_kept = |c: char| c.is_ascii() && c != '\x7f' || !plain(&c.to_string()).is_empty();
    let mut line = String::new();
    for c in json.chars() {
        if is_kept(c) { line.push(c) } else { line.push_str(&format!("\\u{:04x}", u32::from(c))) }
    }
    line
}

/// Removes escape sequences and control characters, other than line breaks and tabs.
pub fn plain(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let is_bidi_override = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let visible = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || is_bidi_override(*c));
    anstream::adapter::strip_str(text).flat_map(str::chars).filter(visible).collect()
}

/// Plain text on one line of at most `limit` characters, and an ellipsis if there was more.
pub fn one_line(text: &str, limit: usize) -> String {
    clipped(&plain(text).split_whitespace().collect::<Vec<_>>().join(" "), limit)
}

/// The first `limit` characters, and an ellipsis if there were more.
pub fn clipped(text: &str, limit: usize) -> String {
    match (text.len() > limit).then(|| text.char_indices().nth(limit)).flatten() {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last `limit` characters, after an ellipsis if there were more.
pub fn tail(text: &str, limit: usize) -> String {
    match text.char_indices().nth_back(limit) {
        Some((before, c)) => format!("…{}", &text[before + c.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// A Markdown code block whose fence is longer than any run of backticks within, so the text cannot close it.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// One line of Markdown that renders as exactly these words.
pub fn escaped(text: &str) -> String {
    let mut line = String::new();
    for c in one_line(text, usize::MAX).chars() {
        if "\\`*_[]<>#|~&".contains(c) {
            line.push('\\');
        }
        line.push(c);
    }
    line
}

/// With a zero-width space in each, no chat or forge takes text for a mention, or for "fixes #12" in any spelling.
pub fn without_mentions(text: &str) -> String {
    // Gitea closes an issue that is named like a pull request, too.
    let signs = lazy_regex::regex!(r"(?i)([@#]|\bgh-|/issues/|(?:clos|fix|resolv)\w*:?\s+\S*/pulls/)|(!)(\d)");
    signs.replace_all(text, "$1$2\u{200b}$3").into()
}

/// `word` as one argument of a POSIX shell.
pub fn shell_word(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).map_or_else(|_| word.into(), Into::into)
}

/// The path from a repository's root of `name`, which may begin with `../`, in a `folder` that is empty or ends in a slash.
pub fn path_in(folder: &str, name: &str) -> String {
    let (rest, folders) = (name.trim_start_matches("../"), folder.split_inclusive('/'));
    let kept = folders.clone().count().saturating_sub((name.len() - rest.len()) / "../".len());
    folders.take(kept).chain([rest]).collect()
}

/// The words of a shell command that could each be a path, however they are quoted, joined or assigned.
pub(crate) fn command_words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || ";&|()<>\"'=:".contains(c))
}

/// Such as `1 cycle` or `3 cycles`.
pub fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The lower-case words of a text, without punctuation.
pub fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Refuses a name that would not do for a file and a branch on every system.
pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c));
    match is_plain && name.len() <= 40 && name.starts_with(char::is_alphanumeric) {
        true => Ok(()),
        false => Err(Error::usage(
            format!("`{}` cannot be the name of a {kind}", one_line(name, 60)),
            "Use up to 40 letters, digits, hyphens and underscores, such as nightly-lint.",
        )),
    }
}

/// `stem`, or else that with the lowest number from 2 on that is not taken.
pub(crate) fn first_free(stem: &str, separator: char, is_taken: impl Fn(&String) -> bool) -> String {
    let numbered = (2..u32::MAX).map(|number| format!("{stem}{separator}{number}"));
    std::iter::once(stem.into()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// A short, stable name for some bytes.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", Sha256::digest(bytes).iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_drives_a_terminal_survives() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\x1b]0;title\x07 \u{202e}é\r\n\0x\u{9b}"), "red é\nx");
    }

    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\nb\n"), "`````\na\n````\nb\n`````");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(one_line("é\n é é", 3), "é é…");
    }

    #[test]
    fn markup_is_escaped() {
        assert_eq!(escaped("<b>[x](y)\n# z"), r"\<b\>\[x\](y) \# z");
    }
}
