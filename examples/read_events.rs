//! Reads the event stream of this repository's latest run, from another process, and follows it while it is live.
//! Within the supervisor's own process, `Builder::observer` gives the same records as they are written.

use std::time::Duration;

use takeover_core::{Event, Host, Ledger, Record, Repository, Result, State};

fn show(record: &Record, state: &State) {
    match (&record.event, &state.last_turn) {
        (Event::Concluded(_), Some(turn)) => {
            println!("cycle {}: claimed {}; verified: {}", turn.cycle, turn.claimed(), turn.verified());
        }
        (Event::Ended(ending), _) => println!("{ending}, for {}", state.spend),
        // Later releases add events.
        _ => {}
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let journal = Repository::discover(".", &Host::current()).await?.runs().find(None)?.journal();
    let history = journal.read_from(0).await?;
    let (mut state, mut next) = (State::replay_with(&history, show)?, history.len() as u64);
    loop {
        let is_live = journal.is_leased().await?;
        for record in journal.read_from(next).await? {
            state.apply(&record);
            show(&record, &state);
            next += 1;
        }
        if !is_live {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
