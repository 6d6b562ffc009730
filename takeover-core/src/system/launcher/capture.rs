//! Runs one of the owner's own commands, outside the fence, for a limited time.

use std::time::Duration;

use super::{Exit, Launch, Launcher, Stream};
use crate::base::Result;

const OUTPUT_KEPT: usize = 1 << 20;

impl Launcher {
    /// Returns how it ended, and the start of its output and of its errors.
    pub(crate) async fn capture(&self, launch: Launch, patience: Duration) -> Result<(Exit, String, String)> {
        self.capture_up_to(OUTPUT_KEPT, launch, patience).await
    }

    pub(crate) async fn capture_up_to(
        &self,
        bytes_kept: usize,
        launch: Launch,
        patience: Duration,
    ) -> Result<(Exit, String, String)> {
        let mut outputs = [Vec::new(), Vec::new()];
        let keep = |stream, bytes: &[u8]| {
            let kept = &mut outputs[usize::from(stream == Stream::Stderr)];
            kept.extend(bytes.iter().take(bytes_kept.saturating_sub(kept.len())));
        };
        let overdue = async {
            tokio::time::sleep(patience).await;
            Duration::ZERO
        };
        let exit = self.run(launch, overdue, keep).await?;
        let [output, errors] = outputs.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok((if exit == Exit::Ended { Exit::TimedOut(patience) } else { exit }, output, errors))
    }
}
