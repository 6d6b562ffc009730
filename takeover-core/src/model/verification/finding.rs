//! One thing that a verifier found, and what lets it pass.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text;

/// How much a finding counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// The work is refused, and nobody can excuse it.
    Blocking,
    /// The work is refused, unless the judge or the owner excuses this very finding.
    Suspect,
    /// Worth knowing.
    Note,
}

/// One thing that a verifier found. Keep it as narrow as it can be: one test, one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Made from the title, the path and whatever [`about`](Self::about) was given, so an excuse lapses when they change.
    pub id: String,
    /// How much it counts.
    pub weight: Weight,
    /// What is wrong, in one line.
    pub title: String,
    /// The evidence. The worker sees it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The file, from the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The line in that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Only the owner can excuse it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_the_owners: bool,
    /// It is about a test that the run itself wrote, so the judge may excuse it whoever asked for the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_about_own_test: bool,
}

impl Finding {
    /// A finding of any weight.
    pub fn new(weight: Weight, title: impl AsRef<str>) -> Self {
        let id = text::digest(title.as_ref());
        let title = text::one_line(title.as_ref(), 400);
        let (is_the_owners, is_about_own_test) = (false, false);
        Self { id, weight, title, detail: String::new(), path: None, line: None, is_the_owners, is_about_own_test }
    }

    /// A finding that nobody can excuse.
    pub fn blocking(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Blocking, title)
    }

    /// A finding that blocks until it is excused.
    pub fn suspect(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Suspect, title)
    }

    /// A finding that blocks nothing.
    pub fn note(title: impl AsRef<str>) -> Self {
        Self::new(Weight::Note, title)
    }

    /// Adds the evidence, up to 8,000 characters of it.
    #[must_use]
    pub fn detail(mut self, detail: impl AsRef<str>) -> Self {
        self.detail = text::plain(&text::clipped(detail.as_ref(), 8000));
        self
    }

    /// Says where it is.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>, line: Option<u32>) -> Self {
        let path = path.into();
        self = self.about(&path);
        Self { path: Some(path), line, ..self }
    }

    /// Ties the id to the thing that was found, such as the text of a changed test.
    #[must_use]
    pub fn about(mut self, subject: impl AsRef<[u8]>) -> Self {
        self.id = text::digest([self.id.as_bytes(), subject.as_ref()].concat());
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path.as_deref().map(|path| text::one_line(path, 200)), self.line) {
            (Some(path), Some(line)) => write!(f, "{} ({path}:{line})", self.title),
            (Some(path), None) => write!(f, "{} ({path})", self.title),
            (None, _) => f.write_str(&self.title),
        }
    }
}

/// Lets one suspect finding pass. It does nothing for a blocking one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excuse {
    /// The finding's id.
    pub finding: String,
    /// Why it is acceptable. Without a reason, it excuses nothing.
    pub reason: String,
}

impl Excuse {
    /// Lets the suspect finding with this id pass.
    pub fn new(finding: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { finding: finding.into(), reason: reason.into() }
    }
}
