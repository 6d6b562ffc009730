//! Puts each of the owner's words into a run's journal once, however often it is passed on.

use takeover::{Error, Event, Request, Result, Run};

use crate::messages::{Heard, Word};

/// More records than a store will ever have.
const NEVER: u64 = u64::MAX;

#[derive(Default)]
pub struct Ear {
    /// The record after the last word that was found or recorded.
    next: tokio::sync::Mutex<u64>,
    heard: parking_lot::Mutex<Vec<Heard>>,
}

impl Ear {
    pub async fn hear(&self, words: &[Word], run: &Run) -> Result<()> {
        let mut next = self.next.lock().await;
        self.heard.lock().retain(|heard| words.iter().any(|word| word.id == heard.id));
        for Word { id, request, after } in words {
            if self.heard.lock().iter().any(|heard| heard.id == *id) {
                continue;
            }
            let from = *after.max(&next);
            let find = async || {
                let is_it = |event: &Event| matches!(event, Event::Requested { request: it, .. } if it == request);
                Ok::<_, Error>(
                    run.journal().read_from(from).await?.iter().find(|it| is_it(&it.event)).map(|it| it.seq + 1),
                )
            };
            let outcome = match find().await? {
                Some(records) => Ok(records),
                None => match run.control().ask(request.clone()).await {
                    // A stop of a run that has ended leaves no record, and stays until the workflow ends.
                    Ok(()) if *request == Request::Stop => Ok(find().await?.unwrap_or(NEVER)),
                    Ok(()) => Ok(find().await?.unwrap_or(run.control().state().await?.records)),
                    Err(refusal @ Error::Usage { .. }) => Err(refusal.into()),
                    Err(error) => return Err(error),
                },
            };
            *next = outcome.clone().ok().filter(|records| *records != NEVER).unwrap_or(*next);
            self.heard.lock().push(Heard { id: id.clone(), outcome });
        }
        Ok(())
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().clone()
    }
}
