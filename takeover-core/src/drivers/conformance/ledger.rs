//! The duties of a ledger.

use tokio::task::JoinSet;

use super::{Breach, Breaches};
use crate::base::{Format, Result, Timestamp};
use crate::model::{Event, Ledger, Record};

const RIVALS: usize = 8;

/// Tests order, atomic appends and the lease. `open` gives a new handle on one store, which is empty at first.
pub async fn ledger<L: Ledger + 'static>(open: impl Fn() -> L) -> Result<Vec<Breach>> {
    let (mut found, one, other) = (Breaches::default(), open(), open());
    let read = one.read_from(0).await?;
    found.require("order", "a new ledger is empty", read.is_empty(), &read);

    let large = "line\r\n\0\"é😀\u{2028}".repeat(50_000);
    let records = [record(0, "first"), record(1, &large), record(2, "third")];
    let appended = [one.append(0, &records[..1]).await?, other.append(1, &records[1..]).await?];
    found.require("append", "an append at the end is taken, through any handle", appended == [true; 2], appended);
    let misplaced = [one.append(2, &[record(2, "stale")]).await?, one.append(4, &[record(4, "early")]).await?];
    found.require("append", "an append anywhere else is refused", misplaced == [false; 2], misplaced);

    for from in [0, 2, 1, 3, 9, 0] {
        let (read, expected) = (one.read_from(from).await?, records.get(from as usize..).unwrap_or_default());
        found.require("order", "records come back whole and in order, from any number", read == expected, (from, read));
    }
    let read = open().read_from(0).await?;
    found.require("order", "a new handle sees every record", read == records, read);

    let end = one.read_from(0).await?.len() as u64;
    let contend = |rival: usize| {
        let (ledger, record) = (open(), record(end, &rival.to_string()));
        async move { ledger.append(end, std::slice::from_ref(&record)).await.map(|is_taken| is_taken.then_some(record)) }
    };
    let outcomes = (0..RIVALS).map(contend).collect::<JoinSet<_>>().join_all().await;
    let winners = outcomes.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    let holds = winners.len() == 1 && other.read_from(end).await? == winners;
    found.require("append", "of appends at the same moment, exactly one is taken", holds, winners);

    leases(&one, &other, &mut found).await?;
    Ok(found.0)
}

async fn leases(one: &dyn Ledger, other: &dyn Ledger, found: &mut Breaches) -> Result<()> {
    let (was_leased, lease) = (other.is_leased().await?, one.lease().await?);
    found.require("lease", "a free lease is granted", !was_leased && lease.is_some(), (was_leased, lease.is_some()));
    let seen = (other.is_leased().await?, other.lease().await?.is_some(), one.lease().await?.is_some());
    found.require("lease", "a held lease shows, and is granted to nobody else", seen == (true, false, false), seen);

    let end = other.read_from(0).await?.len() as u64;
    let is_taken = other.append(end, &[record(end, "from the owner")]).await?;
    found.require("lease", "others can append while it is held", is_taken, is_taken);
    drop(lease);
    let is_granted = other.lease().await?.is_some();
    found.require("lease", "a dropped lease is free again", is_granted, is_granted);
    Ok(())
}

fn record(seq: u64, notice: &str) -> Record {
    Record {
        format: Format::Journal.number(),
        seq,
        at: Timestamp::now(),
        event: Event::Noted { notice: notice.into() },
    }
}
