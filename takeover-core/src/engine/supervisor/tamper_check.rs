//! Detects tampering where no sandbox prevents it.

use crate::base::{Error, Result, files, text};
use crate::model::{Event, Profile, State};
use crate::runtime::Context;

/// What the owner's git hooks and configuration were before a cycle. `None` where they are out of reach.
pub(super) struct TamperCheck(Option<String>);

impl TamperCheck {
    pub(super) fn around(context: &Context) -> Self {
        let confinement = &context.resources.confinement;
        let is_exposed = !confinement.launcher.tier.fences_files() || confinement.fence.profile == Profile::Open;
        Self(is_exposed.then(|| fingerprint(context)))
    }

    /// Fails if the ledger no longer says what this supervisor knows to be so.
    pub(super) async fn check(self, context: &Context) -> Result<()> {
        let (Self(Some(before)), recorder) = (self, &context.resources.recorder) else { return Ok(()) };
        let known = context.state();
        let mut records = recorder.ledger.read_from(0).await?;
        records.truncate(known.records as usize);
        if State::replay(&records)? != known {
            let problem = "the run's ledger was rewritten during the cycle";
            return Err(Error::fault(problem, "Do not trust or resume this run. Review its branch by hand."));
        }
        // The owner may have done this, so it is no reason to end the run.
        if fingerprint(context) != before {
            let notice = "Your repository's git hooks or configuration changed during this cycle. If that was not you, check them.";
            recorder.record(Event::Noted { notice: notice.into() }).await?;
        }
        Ok(())
    }
}

fn fingerprint(context: &Context) -> String {
    let git = context.repository().common_folder();
    let paths =
        files::entries(&git.join("hooks")).into_iter().chain([git.join("config")]).filter(|path| path.is_file());
    paths
        .map(|path| format!("{} {}\n", path.display(), text::digest(std::fs::read(&path).unwrap_or_default())))
        .collect()
}
