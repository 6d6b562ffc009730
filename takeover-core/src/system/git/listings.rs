//! What git says of trees.

/// A tree's id.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct TreeId(pub(crate) String);

/// What a tree holds at one path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) path: Vec<u8>,
    /// All zeros where there is nothing.
    pub(crate) mode: String,
    pub(crate) object: String,
}

impl Entry {
    pub(crate) fn is_absent(&self) -> bool {
        self.mode == "000000"
    }

    pub(crate) fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub(crate) fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub(crate) fn name(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }

    /// The form that `update-index --index-info` reads.
    pub(crate) fn index_info(&self) -> Vec<u8> {
        [format!("{} {}\t", self.mode, self.object).as_bytes(), &self.path].concat()
    }
}

/// A file that was added, edited, moved or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileChange {
    /// From the repository's root.
    pub path: String,
    /// Where it was, if it moved.
    pub renamed_from: Option<String>,
    /// Nothing was at this path before.
    pub is_new: bool,
}
