//! The fields at the top of a skill, a subagent or a rule.
//!
//! They are split by line, and their values are passed on as written. Claude Code takes much that is not YAML, such
//! as `argument-hint: [from] [to]`, so a parser would refuse files that work for the owner.

/// A Markdown file, as its fields and the rest.
pub(crate) struct FrontMatter<'a> {
    /// Each key, with all of its lines.
    fields: Vec<(&'a str, String)>,
    body: &'a str,
}

impl<'a> FrontMatter<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let whole = Self { fields: Vec::new(), body: text };
        let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| first.trim_end() == "---") else {
            return whole;
        };
        let (mut fields, mut read) = (Vec::<(&str, String)>::new(), 0);
        for line in rest.split_inclusive('\n') {
            read += line.len();
            let continues = line.starts_with([' ', '\t', '\r', '\n', '-', '#', ']']);
            match fields.last_mut() {
                _ if line.trim_end() == "---" => return Self { fields, body: &rest[read..] },
                Some((_, lines)) if continues => lines.push_str(line),
                _ if continues => {}
                _ => fields.push((unquoted(line.split_once(':').map_or(line, |(key, _)| key)), line.into())),
            }
        }
        whole
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.fields.iter().map(|(key, _)| *key)
    }

    /// A field as it was written, key and all.
    pub(crate) fn field(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(known, _)| *known == key).map(|(_, lines)| lines.as_str())
    }

    pub(crate) fn name(&self) -> Option<&str> {
        Some(unquoted(self.field("name")?.lines().next()?.split_once(':')?.1))
    }

    /// The file with no fields but these. It always has a front matter, so that its body cannot pass for one.
    pub(crate) fn keeping(&self, keys: &[&str]) -> String {
        let kept = self.fields.iter().filter(|(key, _)| keys.contains(key));
        format!("---\n{}---\n{}", kept.map(|(_, lines)| lines.as_str()).collect::<String>(), self.body)
    }
}

fn unquoted(word: &str) -> &str {
    word.trim().trim_matches(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str) -> String {
        FrontMatter::of(text).keeping(&["name", "tools"])
    }

    #[test]
    fn a_field_is_kept_or_dropped_with_all_of_its_lines() {
        let text = "---\r\nhooks:\r\n  name: x\r\ntools:\r\n- Read\r\n\"name\": a: [b] [c]\r\n---\r\nBody\n---\n";
        assert_eq!(kept(text), "---\ntools:\r\n- Read\r\n\"name\": a: [b] [c]\r\n---\nBody\n---\n");
    }

    #[test]
    fn no_other_way_of_writing_a_field_gets_through() {
        for fields in ["{name: a, hooks: b}", "  hooks: b", "? hooks\n: b", "<<: {hooks: b}", "'hooks': b"] {
            assert_eq!(kept(&format!("---\n{fields}\n---\nBody")), "---\n---\nBody");
        }
    }

    #[test]
    fn a_front_matter_that_is_not_closed_on_a_line_of_its_own_is_only_text() {
        assert_eq!(kept("---\nhooks: b ---"), "---\n---\n---\nhooks: b ---");
    }
}
