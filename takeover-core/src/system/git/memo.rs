//! Recent answers about commits, which cannot change. Starting git costs more than most of what it is asked.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::{FileChange, TreeId};
use crate::model::Commit;

const KEPT: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Memo {
    pub(super) trees: Recent<Commit, TreeId>,
    pub(super) parents: Recent<Commit, Vec<Commit>>,
    pub(super) changes: Recent<(Commit, Commit), Vec<FileChange>>,
}

#[derive(Debug)]
pub(super) struct Recent<K, V>(Mutex<VecDeque<(K, V)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Recent<K, V> {
    pub(super) fn get(&self, key: &K) -> Option<V> {
        let mut known = self.0.lock();
        let at = known.iter().position(|(known, _)| known == key)?;
        // What is asked in every cycle, such as the base's tree, stays.
        known.make_contiguous()[..=at].rotate_right(1);
        known.front().map(|(_, value)| value.clone())
    }

    pub(super) fn keep(&self, key: K, value: V) -> V {
        let mut known = self.0.lock();
        known.truncate(KEPT - 1);
        known.push_front((key, value.clone()));
        value
    }
}
