//! Keeps the cost of following flat as pull requests add up: one listing for each repository says which have news, and
//! the quiet ones are looked at more seldom.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use takeover_core::{Engine, Result};

use crate::forge::Forge;

/// So many are each looked at in every poll. With a poll of a minute, that is about 700 requests an hour.
const LOOKS_PER_POLL: f64 = 5.0 / 3.0;
/// So many ledgers are read for the owner's word in one poll.
const GLANCES_PER_POLL: u32 = 600;

type Listing = (Instant, HashMap<String, String>);

/// What the followers of one process share. Clones share it.
#[derive(Clone, Default)]
pub struct Lookout {
    /// By repository.
    listings: Arc<tokio::sync::Mutex<HashMap<String, Listing>>>,
    /// Each follower holds a weak clone, by which they are counted.
    posts: Arc<()>,
}

/// One follower's place at it.
pub(super) struct Post {
    listings: Arc<tokio::sync::Mutex<HashMap<String, Listing>>>,
    all: std::sync::Weak<()>,
    /// The pull request's mark before the last look.
    mark: Option<String>,
}

impl Lookout {
    pub(super) fn post(&self) -> Post {
        Post { listings: self.listings.clone(), all: Arc::downgrade(&self.posts), mark: None }
    }
}

impl Post {
    /// Rests until the next look is due. Checks make no mark, so one that `is_eager` for them rests for one poll only.
    pub(super) async fn wait(
        &mut self,
        engine: &Engine,
        forge: &dyn Forge,
        pull: &str,
        poll: Duration,
        is_eager: bool,
    ) -> Result<()> {
        let began = Instant::now();
        loop {
            let count = u32::try_from(self.all.weak_count()).unwrap_or(u32::MAX);
            engine.rest(poll, (poll.saturating_mul(count) / GLANCES_PER_POLL).min(Duration::from_secs(10))).await?;
            let is_its_turn = began.elapsed() >= self.pause(poll, is_eager);
            if count < 2 || engine.has_unheard_word() {
                return Ok(());
            }
            let mark = self.mark_of(forge, pull, poll).await?;
            if std::mem::replace(&mut self.mark, mark) != self.mark || is_its_turn {
                return Ok(());
            }
        }
    }

    /// The time between two looks at a pull request that shows no sign of news.
    pub(super) fn pause(&self, poll: Duration, is_eager: bool) -> Duration {
        let turns = self.all.weak_count() as f64 / LOOKS_PER_POLL;
        if is_eager || turns < 1.0 { poll } else { poll.mul_f64(turns) }
    }

    async fn mark_of(&self, forge: &dyn Forge, pull: &str, poll: Duration) -> Result<Option<String>> {
        let (mut listings, (repository, _)) = (self.listings.lock().await, pull.rsplit_once('/').unwrap_or_default());
        if listings.get(repository).is_none_or(|(at, _)| at.elapsed() >= poll) {
            listings.insert(repository.into(), (Instant::now(), forge.pulse(pull).await?));
        }
        Ok(listings.get(repository).and_then(|(_, marks)| marks.get(pull).cloned()))
    }
}
