//! Colours for the lines of a diff. A hunk is no whole program, so it is split into words and never parsed.

use lazy_regex::{Regex, regex, regex_is_match};
use serde::Serialize;

const KEYWORDS: &str = "and as async await break case catch class const continue def default defer do done elif else \
    end enum esac except export extends false False fi finally fn for from func function if impl import in interface \
    is lambda let loop match mod mut new nil None not null or package pass private pub public raise return self static \
    struct switch then this throw trait true True try type use var void where while with yield";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Token {
    Plain,
    Comment,
    String,
    Number,
    Keyword,
}

/// Reads one side of one hunk.
#[derive(Clone, Copy)]
pub struct Lexer {
    words: Option<&'static Regex>,
    /// It has seen the file from its first line, and so can tell opening quotes from closing ones.
    is_from_the_top: bool,
    /// What runs on from an earlier line, and what would end it.
    open: Option<(Token, &'static str)>,
}

impl Lexer {
    pub fn new(path: &str, is_from_the_top: bool) -> Self {
        let words: Option<&Regex> = match path.rsplit(['.', '/']).next().unwrap_or_default() {
            "rs" => Some(regex!(r#"//.*|/\*|"(\\.|[^"\\])*"|'(\\.[^']*|[^'\\])'|\w+"#)),
            "c" | "cc" | "cjs" | "cpp" | "cs" | "cts" | "dart" | "go" | "gradle" | "h" | "hpp" | "java" | "js"
            | "json" | "jsx" | "kt" | "kts" | "mjs" | "mts" | "php" | "scala" | "swift" | "ts" | "tsx" | "zig" => {
                Some(regex!(r#"\\.|//.*|/\*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|\w+"#))
            }
            "bash" | "Dockerfile" | "ex" | "exs" | "Makefile" | "pl" | "py" | "pyi" | "rb" | "sh" | "toml" | "yaml"
            | "yml" | "zsh" => Some(regex!(r#"\\.|[${]#|\B#.*|"""|'{3}|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\w+"#)),
            _ => None,
        };
        Self { words, is_from_the_top, open: None }
    }

    /// The next line, in pieces.
    pub fn read(&mut self, mut line: &str) -> Vec<(Token, String)> {
        let mut pieces: Vec<(Token, String)> = Vec::new();
        while !line.is_empty() {
            let (skipped, token, length) = self.next_in(line);
            for (token, text) in [(Token::Plain, &line[..skipped]), (token, &line[skipped..skipped + length])] {
                match pieces.last_mut() {
                    Some((last, earlier)) if *last == token => earlier.push_str(text),
                    _ => pieces.extend((!text.is_empty()).then(|| (token, text.into()))),
                }
            }
            line = &line[skipped + length..];
        }
        pieces
    }

    /// How much comes before the next token, and its kind and length.
    fn next_in(&mut self, line: &str) -> (usize, Token, usize) {
        if let Some((token, closer)) = self.open {
            let end = line.find(closer).map(|at| at + closer.len());
            self.open.take_if(|_| end.is_some());
            return (0, token, end.unwrap_or(line.len()));
        }
        let Some(word) = self.words.and_then(|words| words.find(line)) else { return (0, Token::Plain, line.len()) };
        // Code that is coloured as prose could be passed over, so doubtful quotes open nothing.
        let opens = self.is_from_the_top || regex_is_match!(r"^\w", &line[word.end()..]);
        self.open = match word.as_str() {
            "/*" => Some((Token::Comment, "*/")),
            "\"\"\"" if opens => Some((Token::String, "\"\"\"")),
            "\'\'\'" if opens => Some((Token::String, "\'\'\'")),
            _ => None,
        };
        let token = match word.as_str() {
            text if text.starts_with(['/', '#']) => Token::Comment,
            text if text.starts_with(['"', '\'', '`']) => Token::String,
            text if text.starts_with(|c: char| c.is_ascii_digit()) => Token::Number,
            text if KEYWORDS.split(' ').any(|keyword| keyword == text) => Token::Keyword,
            _ => Token::Plain,
        };
        (word.start(), token, word.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(path: &str, is_from_the_top: bool, text: &str) -> String {
        let mut lexer = Lexer::new(path, is_from_the_top);
        let mark = |(token, text)| if token == Token::Plain { text } else { format!("<{token:?} {text}>") };
        text.lines()
            .map(|line| lexer.read(line).into_iter().map(mark).collect::<String>())
            .collect::<Vec<_>>()
            .join("\n")
    }

    #[test]
    fn each_family_has_its_comments_and_strings_and_other_files_stay_plain() {
        for (path, text, expected) in [
            ("a.py", "if x2 == '#é': # 1", "<Keyword if> x2 == <String '#é'>: <Comment # 1>"),
            ("a.sh", "echo $# ${#x} 7", "echo $# ${#x} <Number 7>"),
            ("a.rs", "fn f<'a>(c: &'a u8) { '\"' }", "<Keyword fn> f<'a>(c: &'a u8) { <String '\"'> }"),
            ("a.ts", "/* a\nb */ let u = \"//\"", "<Comment /* a>\n<Comment b */> <Keyword let> u = <String \"//\">"),
            ("a.md", "if 1 # 'x'", "if 1 # 'x'"),
        ] {
            assert_eq!(marked(path, false, text), expected);
        }
    }

    #[test]
    fn a_hunk_that_may_begin_within_a_string_does_not_colour_the_code_after_it() {
        assert!(marked("a.py", false, "\"\"\"\nreturn").ends_with("<Keyword return>"));
        assert!(marked("a.py", true, "\"\"\"\nreturn").ends_with("<String return>"));
    }
}
