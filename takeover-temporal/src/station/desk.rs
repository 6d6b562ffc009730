//! What a host has in memory of one run, from one stint to the next.

use takeover::Result;
use tokio::sync::{Mutex, watch};

use super::premises::Premises;
use super::tenure::Tenure;
use crate::messages::Mail;

#[derive(Default)]
pub struct Desk {
    pub mail: watch::Sender<Mail>,
    /// A stint holds the lock. Between stints the run's engine stays, so that a look at it costs little.
    pub tenure: Mutex<Option<Tenure>>,
}

impl Desk {
    /// Mail may come out of order.
    pub fn deliver(&self, mail: Mail) {
        self.mail.send_if_modified(|known| {
            let is_newer = (mail.turn, mail.edition) > (known.turn, known.edition);
            is_newer.then(|| *known = mail).is_some()
        });
    }

    pub fn is_empty(&self) -> bool {
        self.tenure.try_lock().is_ok_and(|tenure| tenure.is_none())
    }

    pub async fn clear_if_moved(&self, premises: &Premises, run: &str) -> Result<()> {
        let Ok(mut tenure) = self.tenure.try_lock() else { return Ok(()) };
        if premises.keeper(run).await?.has_moved().await? {
            *tenure = None;
            premises.clear(run).await?;
        }
        Ok(())
    }
}
