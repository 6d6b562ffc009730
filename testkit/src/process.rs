//! A program under test, while it runs and after.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use serde_json::Value;

/// Only a hung test comes near this.
const PATIENCE: Duration = Duration::from_secs(180);

/// Waits for `condition`, and fails the test if it never comes.
#[track_caller]
pub fn until(what: &str, condition: impl FnMut() -> bool) {
    within(PATIENCE, what, condition);
}

#[track_caller]
fn within(patience: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < patience, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A port on loopback that stays free until the test listens on it.
///
/// It lies below the ports that the kernel hands out, and holding its UDP twin keeps the other tests off it.
pub fn free_port() -> u16 {
    let claim = |port| {
        let twin = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        std::mem::forget(twin);
        Some(port)
    };
    // A start of its own keeps a test away from the server of one that has just ended.
    let start = 20_000 + u16::try_from(std::process::id() % 10_000).unwrap();
    (start..32_000).find_map(claim).expect("no port is free")
}

/// Sends SIGKILL to a process that the test caused to start.
pub fn kill(pid: &Value) {
    let pid = rustix::process::Pid::from_raw(pid.as_i64().unwrap().try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, Signal::KILL).unwrap();
}

/// A program that was started. Dropping it kills it.
pub struct Running {
    child: Child,
    outputs: [File; 2],
}

impl Running {
    /// Starts a command with no input.
    pub fn start(command: &mut Command) -> Self {
        let outputs = [tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap()];
        command.stdin(Stdio::null()).stdout(outputs[0].try_clone().unwrap()).stderr(outputs[1].try_clone().unwrap());
        Self { child: command.spawn().unwrap(), outputs }
    }

    /// The start of its standard output so far.
    pub fn printed(&self) -> String {
        let mut start = [0; 4096];
        let length = std::os::unix::fs::FileExt::read_at(&self.outputs[0], &mut start, 0).unwrap();
        String::from_utf8_lossy(&start[..length]).into()
    }

    /// Its standard error so far.
    pub fn logged(&self) -> String {
        let mut all = vec![0; self.outputs[1].metadata().unwrap().len() as usize];
        std::os::unix::fs::FileExt::read_exact_at(&self.outputs[1], &mut all, 0).unwrap();
        String::from_utf8_lossy(&all).into()
    }

    /// The address that a command which serves pages has printed as JSON, once it has.
    pub fn address(&self) -> String {
        until("an address is printed", || self.printed().ends_with('\n'));
        serde_json::from_str::<Value>(&self.printed()).unwrap()["url"].as_str().expect("an address").into()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends a signal to the group that it leads.
    pub fn signal_group(&self, signal: Signal) {
        rustix::process::kill_process_group(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.finish_within(PATIENCE)
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// The same as [`finish`](Self::finish), for one that may take longer than a test should.
    #[track_caller]
    pub fn finish_within(mut self, patience: Duration) -> Outcome {
        within(patience, "the program ends", || self.has_ended());
        let [stdout, stderr] = self.outputs.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// How a program ended.
pub struct Outcome {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Fails the test unless it exited with `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Fails the test unless either output holds `words`.
    #[track_caller]
    pub fn saying(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Its standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}
