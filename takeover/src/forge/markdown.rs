//! People's words on a forge, as its pages show them.

use std::ops::Range;

use lazy_regex::regex;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// `text` without what a writer may never have seen: comments, the `hidden` elements, attributes other than addresses,
/// the titles of links and pictures, definitions that are only remarks, and cells beyond a table's last column.
pub fn visible(text: &str, hidden: &str) -> String {
    let markup = regex!(
        r#"(?imxR)
          <!-- (?s:.*?) (-->|\z) | <[!?] [^>]* >
        | < (?<tag> [a-z][\w-]* ) ( [\s/] ("[^"]*"|'[^']*'|[^>])* )? >
        | (?<kept> \[[\w\x20]{1,30}\]:\x20*https?://\S+ ) .*
        | \[[^\]^]+\]:\x20*\S+ (\s+["'(].*)? \x20*$
        | (?<link> \]\([^\s)]* ) \s+ ("[^"]*"|'[^']*'|\([^)]*\))
        | (?<picture> !\[ ) [^\]]*"#
    );
    let (text, mut kept, mut done, mut from) = (&without_surplus_cells(text), String::new(), 0, 0);
    let (words, lower_case) = (words_in(text), text.to_ascii_lowercase());
    while let Some((found, whole)) = markup.captures_at(text, from).and_then(|it| it.get(0).map(|whole| (it, whole))) {
        let next = words.get(words.partition_point(|it| it.end <= whole.start()));
        if let Some(words) = next.filter(|it| it.contains(&whole.start())) {
            from = words.end;
            continue;
        }
        kept.push_str(&text[done..whole.start()]);
        done = whole.end();
        match found.name("tag").map(|tag| (tag.as_str(), &lower_case[tag.range()])) {
            Some((_, name)) if hidden.split(' ').any(|it| it == name) => {
                let closing = format!("</{name}>");
                done = lower_case[done..].find(&closing).map_or(text.len(), |at| done + at + closing.len());
            }
            Some((tag, _)) => {
                let address = regex!(r#"\s(href|src)="[^"\s]*""#).find(whole.as_str());
                kept.push_str(&format!("<{tag}{}>", address.map_or("", |it| it.as_str())));
            }
            None => {
                kept.extend(["kept", "link", "picture"].iter().filter_map(|it| found.name(it)).map(|it| it.as_str()))
            }
        }
        from = done;
    }
    kept + &text[done..]
}

fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter()
}

/// Where the text and the code are, which are shown as they are written.
fn words_in(text: &str) -> Vec<Range<usize>> {
    events(text).filter(|(event, _)| matches!(event, Event::Text(_) | Event::Code(_))).map(|(_, at)| at).collect()
}

fn without_surplus_cells(text: &str) -> String {
    let (mut kept, mut done, mut last_cell) = (String::new(), 0, 0);
    for (event, at) in events(text) {
        match event {
            Event::Start(Tag::TableCell) => last_cell = at.end,
            Event::End(TagEnd::TableRow) => {
                let surplus = text.get(last_cell..at.end).unwrap_or_default().trim_end().trim_start_matches('|');
                if !surplus.is_empty() {
                    let end = at.start + text[at].trim_end().len();
                    kept.push_str(&text[done..end - surplus.len()]);
                    done = end;
                }
            }
            _ => {}
        }
    }
    kept + &text[done..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_a_page_shows_stays_as_it_is() {
        for shown in [
            "It chokes on `<!--`.\n\nKeep `-->`.",
            "```html\n<!-- a -->\n```",
            "Add this:\n\n    <!-- a -->\n\n~~~\n<script src=a>\n~~~",
            "A <!-- is text\n\nhere",
            "[Note]: do it well",
            "If x <y and\n\nz> 3, return Vec<String>, as in a[i]: b",
            "The <title> is wrong: <https://a.test/b>",
            "| a | b |\n|---|---|\n| é |\n| c | d |\r\nc | d\n",
        ] {
            assert_eq!(visible(shown, "script"), shown);
        }
    }

    #[test]
    fn what_it_hides_is_left_out() {
        for (text, shown) in [
            ("a<!-- b\nc -->d", "ad"),
            ("a\n<!-- b\n\nc", "a\n"),
            ("a\r\n\r\n[//]: # (b c)\r\n[//]: #\r\n  'e'\r\nd", "a\r\n\r\n\r\n\r\nd"),
            ("[1]: https://a.test 'b c'", "[1]: https://a.test"),
            ("a <NoScript x>b\n\nc</noscript> d <iframe>e", "a  d "),
            ("<span x=\"b > c\">a</span> <img alt='b' src=\"c.png\"> <?d?>", "<span>a</span> <img src=\"c.png\"> "),
            ("[a](b.md \"c\") ![d](e.png 'f')", "[a](b.md) ![](e.png)"),
            ("| a |\n|---|\n| b | c |\r\n| d |\n", "| a |\n|---|\n| b |\r\n| d |\n"),
        ] {
            assert_eq!(visible(text, "iframe noscript"), shown);
        }
    }

    proptest! {
        #[test]
        fn no_text_gains_anything(text in r"(\| a \|\n\|-\|\n)?(é|a| |\n|\r\n|\||<a|<!--|>|`|\[|\]|\(|\)|!|:|'){0,40}") {
            prop_assert!(visible(&text, "a").len() <= text.len());
        }
    }
}
