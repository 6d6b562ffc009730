//! People's words on a forge, as its pages show them.

use lazy_regex::regex;

/// `text` without its comments and the remarks that hide in definitions of links. A writer may never have seen those.
pub fn visible(text: &str) -> String {
    let hidden = regex!(
        r"(?mxR)
          (?<kept> ^\x20{0,3}``` (?s:.*?) ^\x20{0,3}``` | `[^`\n]+` )
        | ^\x20{0,3}<!-- (?s:.*?) (-->|\z) | <!-- (?s:.*?) -->
        | (?<link> ^\x20{0,3}\[[\w\x20]{1,30}\]:\x20*https?://\S+ ) .*
        | ^\x20{0,3}\[[^\]^]+\]:\x20*\S+ (\x20+[\x22'(].*)? \x20*$"
    );
    hidden.replace_all(text, "$kept$link").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_page_hides_is_left_out() {
        for shown in [
            "It chokes on `<!--`.\n\nKeep `-->`.",
            "```html\n<!-- a -->\n```",
            "A <!-- is text\n\nhere",
            "[Note]: do it well",
        ] {
            assert_eq!(visible(shown), shown);
        }
        for (text, shown) in [
            ("a<!-- b\nc -->d", "ad"),
            ("a\n<!-- b\n\nc", "a\n"),
            ("a\r\n[//]: # (b c)\r\nd", "a\r\n\r\nd"),
            ("[1]: https://a.test 'b c'", "[1]: https://a.test"),
        ] {
            assert_eq!(visible(text), shown);
        }
    }
}
