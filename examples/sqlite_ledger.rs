//! A ledger of your own, on SQLite. It is put through the conformance suite, and then holds a run.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, TransactionBehavior};
use takeover_core::{
    Ceilings, ClaudeCode, Engine, Error, Lease, Ledger, Record, Result, Usd, async_trait, conformance,
};
use takeover_gates::Gates;

type Failure = Box<dyn std::error::Error>;

struct Sqlite(PathBuf);

impl Sqlite {
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Failure>) -> Result<T> {
        let attempt = || {
            let mut database = Connection::open(&self.0)?;
            database.execute("CREATE TABLE IF NOT EXISTS records (seq INTEGER PRIMARY KEY, json TEXT NOT NULL)", [])?;
            work(&mut database)
        };
        // An outage is waited out for a while, where a fault would end the run.
        attempt().map_err(Error::could_not_run)
    }

    /// A file lock goes when its holder dies, which a row would not.
    fn lock(&self, take: fn(&File) -> Result<(), TryLockError>) -> Result<Option<File>> {
        let path = self.0.with_extension("lease");
        let file = File::create(&path).map_err(|error| Error::file(&path, &error))?;
        Ok(take(&file).is_ok().then_some(file))
    }
}

#[async_trait]
impl Ledger for Sqlite {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        self.with(|database| {
            let batch = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if batch.query_row("SELECT count(*) FROM records", [], |row| row.get::<_, i64>(0))? != expected_seq as i64 {
                return Ok(false);
            }
            for record in records {
                batch.execute(
                    "INSERT INTO records VALUES (?, ?)",
                    (record.seq as i64, serde_json::to_string(record)?),
                )?;
            }
            Ok(batch.commit().map(|()| true)?)
        })
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        self.with(|database| {
            let mut query = database.prepare("SELECT json FROM records WHERE seq >= ? ORDER BY seq")?;
            let rows = query.query_map([seq as i64], |row| row.get::<_, String>(0))?;
            rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
        })
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        Ok(self.lock(File::try_lock)?.map(Lease::new))
    }

    async fn is_leased(&self) -> Result<bool> {
        Ok(self.lock(File::try_lock_shared)?.is_none())
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let scratch = tempfile::tempdir()?;
    let breaches = conformance::ledger(|| Sqlite(scratch.path().join("trial.db"))).await?;
    assert!(breaches.is_empty(), "{breaches:?}");

    // Within .takeover, the worker cannot read it.
    std::fs::create_dir_all(".takeover")?;
    let mut engine = Engine::builder(".", ClaudeCode::default())
        .verifier(Gates::new(["sh check.sh"]))
        .ledger(Sqlite(Path::new(".takeover").join("run.db")))
        .start("Get the tests passing.", Ceilings::new(Usd::dollars(5), 4))
        .await?;
    println!("{}", engine.run().await?);
    Ok(())
}
