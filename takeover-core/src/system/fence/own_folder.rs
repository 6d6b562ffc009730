//! The folder that holds one command's home and its temporary files.

use tempfile::TempDir;
use tokio::runtime::Handle;

/// Dropping it has it removed, which the run does not wait for. A runtime that shuts down does.
pub(crate) struct OwnFolder(pub(super) Option<TempDir>);

impl Drop for OwnFolder {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn_blocking(move || drop(folder));
        }
    }
}
