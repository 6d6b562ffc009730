//! What commands print: kept within bounds, split into lines, and trimmed to the part that explains a failure.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use crate::base::{At, Result, platform, text};

/// A log keeps this much of its beginning, and [`LOG_TAIL`] of its end.
const LOG_HEAD: usize = 128 << 20;
const LOG_TAIL: usize = 256 << 10;
/// Whatever follows in a longer line is dropped.
const LONGEST_LINE: usize = 1 << 20;

/// A log file of bounded size. A write that fails is reported by `finish`, so the command is not left blocked.
pub(crate) struct Log {
    path: PathBuf,
    file: io::Result<File>,
    seen: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub(crate) fn create(path: PathBuf) -> Result<Self> {
        path.parent().map_or(Ok(()), platform::create_private_folder).at(&path)?;
        let file = platform::private_file().create(true).write(true).truncate(true).open(&path).at(&path)?;
        Ok(Self { path, file: Ok(file), seen: 0, tail: VecDeque::new() })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(LOG_HEAD.saturating_sub(self.seen)));
        self.seen = self.seen.saturating_add(bytes.len());
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(LOG_TAIL));
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(head)) {
            self.file = Err(error);
        }
    }

    pub(crate) fn finish(mut self) -> Result<PathBuf> {
        let mut file = self.file.at(&self.path)?;
        if let dropped @ 1.. = self.seen.saturating_sub(LOG_HEAD + LOG_TAIL) {
            writeln!(file, "\n[{dropped} bytes left out]").at(&self.path)?;
        }
        file.write_all(self.tail.make_contiguous()).at(&self.path)?;
        Ok(self.path)
    }
}

/// Splits bytes into lines as they arrive.
#[derive(Default)]
pub(crate) struct Lines {
    pending: Vec<u8>,
}

impl Lines {
    pub(crate) fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = LONGEST_LINE.saturating_sub(self.pending.len());
            self.pending.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.flush(&mut each);
            }
        }
    }

    pub(crate) fn flush(&mut self, mut each: impl FnMut(&str)) {
        if !self.pending.is_empty() {
            each(String::from_utf8_lossy(&self.pending).trim_end_matches(['\r', '\n']));
            self.pending.clear();
        }
    }

    /// Feeds all of `source`, and returns how many bytes that was.
    pub(crate) fn feed_from(&mut self, mut source: impl Read, mut each: impl FnMut(&str)) -> u64 {
        let (mut buffer, mut total) = (vec![0; 64 << 10], 0);
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            self.feed(&buffer[..length], &mut each);
            total += length as u64;
        }
        total
    }
}

/// Calls `each` with every line of a file, if there is one.
pub(crate) fn each_line(path: &Path, mut each: impl FnMut(&str)) {
    if let Ok(file) = File::open(path) {
        let mut lines = Lines::default();
        lines.feed_from(BufReader::new(file), &mut each);
        lines.flush(each);
    }
}

/// The first failures in a log, with the lines around them, and its end: about 6 KB at most.
pub(crate) fn excerpt(log: &Path) -> String {
    let mut excerpt = Excerpt::default();
    each_line(log, |line| excerpt.add(line));
    excerpt.finish()
}

/// The first failures in a log that is at hand, with the lines around them, and its end: about 6 KB at most.
pub fn failing_part(log: &str) -> String {
    let mut excerpt = Excerpt::default();
    log.lines().for_each(|line| excerpt.add(line));
    excerpt.finish()
}

#[derive(Default)]
struct Excerpt {
    /// Numbered lines that are kept for certain.
    failures: Vec<(usize, String)>,
    failure_bytes: usize,
    /// The latest lines after those.
    recent: VecDeque<(usize, String)>,
    recent_bytes: usize,
    lines: usize,
    keep_until: usize,
}

impl Excerpt {
    const FAILURE_BYTES: usize = 4000;
    const END_BYTES: usize = 2000;
    const LINES_BEFORE: usize = 3;
    const LINES_AFTER: usize = 15;

    fn add(&mut self, line: &str) {
        self.lines += 1;
        let line = text::clipped(&text::plain(&text::clipped(line, 2000)), 400);
        let has_room = self.failure_bytes < Self::FAILURE_BYTES;
        if has_room && tells_of_failure(&line) {
            self.keep_until = self.lines + Self::LINES_AFTER;
        } else if tells_of_a_pass(&line) {
            // In a list of results, the failure is explained further on.
            self.keep_until = 0;
        }
        self.recent_bytes += line.len() + 1;
        self.recent.push_back((self.lines, line));
        if has_room && self.lines <= self.keep_until {
            // Early lines are worth keeping whole while the log might still be short.
            let whole = self.lines == self.failures.len() + self.recent.len() && self.failure_bytes == 0;
            let skipped = if whole { 0 } else { self.recent.len().saturating_sub(Self::LINES_BEFORE + 1) };
            for kept in self.recent.drain(..).skip(skipped) {
                self.failure_bytes += kept.1.len() + 1;
                self.failures.push(kept);
            }
            self.recent_bytes = 0;
        }
        while self.recent_bytes > Self::END_BYTES {
            self.recent_bytes -= self.recent.pop_front().map_or(self.recent_bytes, |(_, line)| line.len() + 1);
        }
    }

    fn finish(self) -> String {
        let (mut text, mut last) = (Vec::new(), 0);
        for (number, line) in self.failures.into_iter().chain(self.recent) {
            if number > last + 1 {
                text.push(format!("[{} lines left out]", number - last - 1));
            }
            text.push(line);
            last = number;
        }
        text.join("\n").trim().to_owned()
    }
}

fn tells_of_failure(line: &str) -> bool {
    const SIGNS: [&str; 11] =
        ["FAIL", "ERROR", "Error:", "error:", "error[", "error TS", "panic", "Traceback", "not ok", "✕", "●"];
    const OF_THE_MACHINE: [&str; 4] = ["No module named", "Read-only file system", ": not found", "command not found"];
    let is_a_sign =
        line.trim().starts_with("E ") || SIGNS.iter().chain(&OF_THE_MACHINE).any(|sign| line.contains(sign));
    is_a_sign && !tells_of_a_pass(line)
}

fn tells_of_a_pass(line: &str) -> bool {
    let line = line.trim();
    line.ends_with(" ok") || line.starts_with("ok ") || line.contains("PASS") || line.starts_with(['✓', '✔'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_middle_of_a_long_log_is_kept_with_the_end() {
        let noise = "test handles_panic_and_ERROR ... ok\n".repeat(5000);
        let excerpt = failing_part(&format!("{noise}thread 'mean' panicked at lib.rs:9\n  left: 4\n{noise}1 failed"));
        assert!(excerpt.contains("panicked at lib.rs:9\n  left: 4"), "{excerpt}");
        assert!(excerpt.starts_with("[4997 lines left out]"), "{excerpt}");
        assert!(excerpt.ends_with("1 failed"), "{excerpt}");
        assert!(excerpt.len() < 6500);
    }

    #[test]
    fn a_list_of_results_leaves_room_for_the_explanation_that_follows_it() {
        let results = format!("a.py::test_one FAILED\n{}", "a.py::a_test_with_a_long_name PASSED\n".repeat(200));
        let excerpt = failing_part(&format!("{}E  assert 3 == 4\n{}", results.repeat(10), "coverage\n".repeat(900)));
        assert!(excerpt.contains("E  assert 3 == 4"), "{excerpt}");
    }

    #[test]
    fn endless_failures_stay_within_bounds() {
        assert!(failing_part(&format!("error: {}\n", "x".repeat(9000)).repeat(500)).len() < 7000);
    }

    #[test]
    fn a_short_log_is_whole_and_plain() {
        assert_eq!(failing_part("a\nb\nc\nd\ne\n\x1b[31mFAIL\x1b[0m\nf"), "a\nb\nc\nd\ne\nFAIL\nf");
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_one_is_whole() {
        let (mut lines, mut lengths) = (Lines::default(), Vec::new());
        for piece in [&vec![b'x'; LONGEST_LINE][..], b"xxx\nab", b"c\r\n"] {
            lines.feed(piece, |line| lengths.push(line.len()));
        }
        assert_eq!(lengths, [LONGEST_LINE, 3]);
    }
}
