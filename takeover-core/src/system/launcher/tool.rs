//! Runs a tool that the supervisor trusts and calls often, such as git, without the cost of a helper.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::descendants::Descendants;
use crate::base::{brief_duration, platform};

/// What a tool is given to read.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Whole(&'a [u8]),
    /// Each request is written only when the tool has printed a line with `reply` in it for the one before.
    InTurns {
        requests: &'a [String],
        reply: &'a str,
    },
}

/// Runs `command` on `input`. After `patience`, or if this future is dropped, it ends with its descendants.
///
/// It stays in our process group, where it can ask for a passphrase, and gets the terminal's Ctrl-C.
pub(crate) async fn run_tool(mut command: Command, input: Input<'_>, patience: Duration) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tool = Tool(tokio::process::Command::from(command).kill_on_drop(true).spawn()?);
    let (Some(stdin), Some(stdout), Some(stderr)) = (tool.0.stdin.take(), tool.0.stdout.take(), tool.0.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let all = async { tokio::join!(converse(stdin, stdout, input), read_all(stderr), tool.0.wait()) };
    let overdue =
        |_| io::Error::new(io::ErrorKind::TimedOut, format!("it gave no answer in {}", brief_duration(patience)));
    let (stdout, stderr, status) = tokio::time::timeout(patience, all).await.map_err(overdue)?;
    Ok(Output { status: status?, stdout: stdout?, stderr: stderr? })
}

/// A tool need not read all of its input.
async fn converse(mut stdin: ChildStdin, stdout: ChildStdout, input: Input<'_>) -> io::Result<Vec<u8>> {
    let (requests, reply) = match input {
        Input::Whole(bytes) => return tokio::join!(async move { stdin.write_all(bytes).await }, read_all(stdout)).1,
        Input::InTurns { requests, reply } => (requests, reply),
    };
    let (mut stdout, mut printed) = (BufReader::new(stdout), Vec::new());
    for (turn, request) in requests.iter().enumerate() {
        while String::from_utf8_lossy(&printed).lines().filter(|line| line.contains(reply)).count() < turn
            && stdout.read_until(b'\n', &mut printed).await? > 0
        {}
        stdin.write_all(request.as_bytes()).await.ok();
    }
    drop(stdin);
    stdout.read_to_end(&mut printed).await.map(|_| printed)
}

async fn read_all(mut pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).await.map(|_| bytes)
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
