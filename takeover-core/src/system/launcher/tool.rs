//! Runs a tool that the supervisor trusts and calls often, such as git, without the cost of a helper.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::descendants::Descendants;
use crate::base::{brief_duration, platform};

/// Runs `command` on `input`. After `patience`, or if this future is dropped, it ends with its descendants.
///
/// It stays in our process group, where it can ask for a passphrase, and gets the terminal's Ctrl-C.
pub(crate) async fn run_tool(mut command: Command, input: &[u8], patience: Duration) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tool = Tool(tokio::process::Command::from(command).kill_on_drop(true).spawn()?);
    let (stdin, stdout, stderr) = (tool.0.stdin.take(), tool.0.stdout.take(), tool.0.stderr.take());
    // A tool need not read all of its input.
    let feed = async { stdin?.write_all(input).await.ok() };
    let all = async { tokio::join!(feed, read_all(stdout), read_all(stderr), tool.0.wait()) };
    let overdue =
        |_| io::Error::new(io::ErrorKind::TimedOut, format!("it gave no answer in {}", brief_duration(patience)));
    let (_, stdout, stderr, status) = tokio::time::timeout(patience, all).await.map_err(overdue)?;
    Ok(Output { status: status?, stdout: stdout?, stderr: stderr? })
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.ok_or(io::ErrorKind::BrokenPipe)?.read_to_end(&mut bytes).await.map(|_| bytes)
}

struct Tool(Child);

impl Drop for Tool {
    fn drop(&mut self) {
        let Some(pid) = self.0.id() else { return };
        let mut descendants = Descendants::beneath(pid);
        // On this signal git removes its lock files, which takes it a moment.
        platform::interrupt(pid, true);
        descendants.kill();
        for _ in 0..100 {
            if !matches!(self.0.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
