//! A long run's state at a recent record, so that a glance at the run need not fold all that came before.
//!
//! It is only ever shown. Whatever works on a run or delivers it reads the whole ledger.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::{At, Result, files};
use crate::model::{Ledger, Record, State};

const FILE: &str = "bookmark.json";
/// It is moved on after this many records.
const EVERY: u64 = 500;
/// Another release may fold the same records to another state.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark<'a> {
    release: Cow<'a, str>,
    last: Cow<'a, Record>,
    state: Cow<'a, State>,
}

impl<'a> Bookmark<'a> {
    /// Whether one belongs just after this record.
    pub(super) fn is_due(record: &Record) -> bool {
        (record.seq + 1).is_multiple_of(EVERY)
    }

    /// Whether that is the last place for one, among so many records.
    pub(super) fn is_latest(record: &Record, records: usize) -> bool {
        Self::is_due(record) && record.seq + EVERY >= records as u64
    }

    pub(super) fn put(folder: &Path, last: &'a Record, state: &'a State) -> Result<()> {
        let this = Self { release: RELEASE.into(), last: Cow::Borrowed(last), state: Cow::Borrowed(state) };
        files::replace(&folder.join(FILE), serde_json::to_vec(&this).map_err(std::io::Error::other).at(folder)?)
    }

    /// The state now, if there is a bookmark and the ledger still has the record that it was put at.
    pub(super) async fn read_on(folder: &Path, ledger: &dyn Ledger) -> Option<State> {
        let this = files::read_json::<Self>(&folder.join(FILE)).filter(|this| this.release == RELEASE)?;
        let records = ledger.read_from(this.last.seq).await.ok()?;
        let (_, later) = records.split_first().filter(|(first, _)| **first == *this.last)?;
        let mut state = this.state.into_owned();
        later.iter().for_each(|record| state.apply(record));
        Some(state)
    }
}
