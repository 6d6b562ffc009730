//! Scratch repositories, pinned agent CLIs and a scripted model, for takeover's own tests.
//!
//! Nothing is inherited from the environment that the tests run in, so no real account can be reached.

mod browser;
mod git_server;
mod gitea;
pub mod github;
mod hosting;
mod inbox;
pub mod model;
mod openapi;
mod process;
pub mod registry;
mod runners;
mod site;
mod temporal;
mod terminal;
mod tools;
mod world;

pub use browser::{Browser, key, request};
pub use git_server::GitServer;
pub use gitea::Gitea;
pub use hosting::{Hosting, Verdict};
pub use inbox::Inbox;
pub use process::{Outcome, Running, Signal, free_port, kill, until};
pub use site::Site;
pub use temporal::Temporal;
pub use terminal::Terminal;
pub use tools::{CLAUDE, OLD_CLAUDE};
pub use world::{World, is_root};

/// A gate for [`CALC`].
pub const GATE: &str = "sh check.sh";

/// A gate for [`CALC`] that is green from the start, and costs next to nothing.
pub const GREEN_GATE: &str = "grep -q double calc.py";

/// A project with one bug, which its second test exposes.
pub const CALC: &[(&str, &str)] = &[
    (".gitignore", "__pycache__/\n*.local\n"),
    ("check.sh", "python3 -m unittest -v test_calc\n"),
    ("calc.py", "def double(n):\n    return n + n\n\n\ndef square(n):\n    return n + n\n"),
    (
        "test_calc.py",
        "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n    \
         def test_double(self):\n        self.assertEqual(calc.double(4), 8)\n\n    \
         def test_square(self):\n        self.assertEqual(calc.square(5), 25)\n",
    ),
];

/// The command that fixes [`CALC`].
pub const FIX: &str = "sed -i '$s/n + n/n * n/' calc.py";
