//! Tells the files that do the testing from the code that is tested.

use std::collections::BTreeSet;
use std::slice::from_ref;

use lazy_regex::{Lazy, Regex, lazy_regex};
use takeover_core::{Commit, Context, Repository, Result};

use crate::folders::folder_entered_by;

static TESTS: Lazy<Regex> = lazy_regex!(
    r"(?x)
    (^|/) (tests?|__tests__|spec|e2e|src/\w+Test|src/testFixtures|testdata|test[-_]?(data|fixtures|utils|helpers)|__fixtures__|fixtures|__snapshots__|snapshots|__mocks__|golden) /
  | (^|/) (test_[^/]*\.(py|sh|js|rb|cc?|cpp|cxx)|tests?\.(py|rs|sh|[cm]?js|ts)|(unit|run|self|all)?tests?\.(cc?|cpp|cxx)|test-[^/]*\.(sh|[cm]?js|ts)|[^/]*Tests?\.(java|kt|groovy|scala|cs|php|cpp)) $
  | [._-] ((unit)?tests?|spec) \. (py|go|rs|rb|sh|exs|cc?|cpp|cxx|[cm]?[jt]sx?) $
  | \. (snap|golden|ambr|bats|t) $"
);

static CONFIGURATION: Lazy<Regex> = lazy_regex!(
    r"(?x)
    (^|/) (conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(site|user)customize\.py|[^/]*\.pth
          |(jest|vitest|vite\.config)\.[^/]*|setupTests\.[^/]*|[^/]*\.setup\.[cm]?[jt]s|\.mocharc[^/]*|\.nycrc[^/]*|\.c8rc[^/]*|\.npmrc|\.rspec
          |\.cargo/config(\.toml)?|\.config/nextest\.toml|go\.work
          |ava\.config\.[^/]*|\.taprc|bunfig\.toml|\.mvn/(maven|jvm)\.config|testng\.xml|CTest(Config|Custom)\.cmake(\.in)?
          |\.eslintrc[^/]*|\.eslintignore|eslint\.config\.[^/]*|\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc|\.?clippy\.toml|\.golangci\.[^/]*) $"
);

/// As new files, these take a runner's place, or take a folder out of its sight.
static IMPOSTORS: Lazy<Regex> = lazy_regex!(
    r"(?x)
    (^|/) (_?pytest|unittest|pluggy) (\.py$|/) | (^|/) (node_modules|\.venv) / | ./go\.mod $
  | (^|/) (pytest|python3?|node|npm|npx|jest|vitest|mocha|bun|cargo|go|mvn|gradle|ctest|make|sh|bash|GNUmakefile|assert\.h|cassert) $"
);

static TELLING_SCRIPT: Lazy<Regex> =
    lazy_regex!(r"(?i)test|check|verif|valid|lint|gate|grade|smoke|(^|[/_.-])ci\b|(^|/)(scripts?|tools)/");
/// Where a runner's configuration names the files that it loads before the tests.
static SETUP_FILES: Lazy<Regex> = lazy_regex!(
    r#"(?:setupFiles\w*|globalSetup|reporters|testEnvironment|[rR]unner|require|file)["']?\s*:\s*(\[[^\]]*\]|["'][^"']*["'])"#
);
/// Not SQL or HTML, which tests may read from the checkout even while they run another copy of the code.
const SOURCES: &str = "py pyx rs go js mjs cjs jsx ts mts cts tsx vue svelte astro rb java kt scala groovy clj cljs cljc \
                       c cc cpp cxx h hh hpp m mm cu cs fs vb php swift dart lua pl pm hs ml elm ex erl gleam zig nim cr jl \
                       r R f90 sol sh bash zsh ps1";
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
const RUN_A_FILE: [&str; 14] = [
    "python",
    "python3",
    "node",
    "ruby",
    "perl",
    "tsx",
    "bats",
    "source",
    ".",
    "--config",
    "--require",
    "--import",
    "-c",
    "-f",
];

/// What the gates are made of at one commit.
pub(crate) struct Harness {
    /// The scripts that the gates call, directly or not, from the repository's root.
    scripts: BTreeSet<String>,
    /// Every word in the gates, and in those scripts.
    words: BTreeSet<String>,
}

impl Harness {
    pub(crate) async fn at(commit: &Commit, gates: &[String], context: &Context) -> Result<Self> {
        let repository = context.repository();
        let mut harness = Self::in_folder(&repository.path_from_root(""), commit, gates, repository).await?;
        for gate in gates {
            if let Some(folder) = folder_entered_by(gate, repository) {
                let Self { scripts, words } = Self::in_folder(&folder, commit, from_ref(gate), repository).await?;
                harness.scripts.extend(scripts);
                harness.words.extend(words);
            }
        }
        Ok(harness)
    }

    async fn in_folder(folder: &str, commit: &Commit, gates: &[String], repository: &Repository) -> Result<Self> {
        let read = async |path: &str| repository.text(commit, path).await;
        let manifest = format!("{folder}package.json");
        let package = read(&manifest)
            .await?
            .and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok())
            .unwrap_or_default();
        let mut harness = Self { scripts: BTreeSet::new(), words: BTreeSet::new() };
        let mut pending: Vec<_> = gates.iter().map(|gate| (gate.clone(), true)).collect();
        while let Some((text, is_gate)) = pending.pop() {
            let words: Vec<_> = text
                .split(|c: char| c.is_whitespace() || ";&|()<>\"'=@".contains(c))
                .filter(|word| !word.is_empty())
                .collect();
            // A shell script that is the whole gate is a test. One whose output is examined is the product.
            let is_whole_gate = is_gate && !text.contains(['|', '$', '>']);
            for (index, word) in words.iter().enumerate() {
                let before = index.checked_sub(1).map_or("", |before| words[before]);
                let is_new = harness.words.insert((*word).into());
                let script = package["scripts"][word]
                    .as_str()
                    .filter(|_| is_new && ["npm", "pnpm", "yarn", "run"].contains(&before));
                pending.extend(script.map(|script| (script.into(), false)));
                let is_shell = SHELLS.contains(&before) || (word.starts_with("./") && index == 0);
                let is_called = is_shell
                    || word.starts_with("./")
                    || index == 0
                    || RUN_A_FILE.iter().any(|runner| before.rsplit('/').next() == Some(runner));
                let is_within = !word.starts_with('/') && !word.contains("..");
                let names: &[&str] = match *word {
                    "make" => &["Makefile", "makefile"],
                    "just" => &["justfile", "Justfile"],
                    "tsc" => &["tsconfig.json"],
                    _ if ["include", "-include"].contains(&before) && word.ends_with(".mk") && is_within => &[word],
                    _ if is_called && (TELLING_SCRIPT.is_match(word) || (is_shell && is_whole_gate)) && is_within => {
                        &[word.trim_start_matches("./")]
                    }
                    _ => &[],
                };
                for path in names.iter().filter(|name| !name.is_empty()).map(|name| format!("{folder}{name}")) {
                    if harness.scripts.len() < 200 && harness.scripts.insert(path.clone()) {
                        let is_source = [".py", ".js", ".mjs", ".ts", ".json"].iter().any(|end| path.ends_with(end));
                        pending.extend(read(&path).await?.filter(|_| !is_source).map(|text| (text, false)));
                    }
                }
            }
        }
        let folder = Vec::from_iter((!folder.is_empty()).then(|| folder.to_owned()));
        let is_for_node =
            |path: &&String| ["js", "ts", "json"].iter().any(|end| path.ends_with(end)) && CONFIGURATION.is_match(path);
        let configurations = if package.is_null() { Vec::new() } else { repository.paths(commit, &folder).await? };
        for path in configurations.iter().filter(is_for_node).take(20).chain([&manifest]) {
            harness.scripts.extend(setup_files(path, &read(path).await?.unwrap_or_default()));
        }
        Ok(harness)
    }

    /// Whether a file is a test, a test's data or configuration, or a script of a gate's.
    pub(crate) fn includes(&self, path: &str) -> bool {
        is_test(path) || CONFIGURATION.is_match(path) || self.scripts.contains(path)
    }

    pub(super) fn scripts(&self) -> impl Iterator<Item = &String> {
        self.scripts.iter()
    }

    /// Whether a new file could change what the gates run.
    pub(super) fn would_include(&self, path: &str) -> bool {
        self.includes(path) || IMPOSTORS.is_match(path)
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        self.words.contains(word)
    }
}

/// The files that a JavaScript runner's configuration has it load, from the repository's root.
fn setup_files(path: &str, configuration: &str) -> Vec<String> {
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    // A package's `exports` has a `require` too, which names the product.
    let configuration = match path.ends_with("package.json") {
        true => serde_json::from_str::<serde_json::Value>(configuration)
            .map(|it| format!("{}{}", it["jest"], it["mocha"]))
            .unwrap_or_default(),
        false => configuration.into(),
    };
    let lists = SETUP_FILES.captures_iter(&configuration);
    let names =
        lists.flat_map(|list| list[1].split(['"', '\'']).skip(1).step_by(2).map(String::from).collect::<Vec<_>>());
    let names = names.map(|name| format!("{folder}{}", name.trim_start_matches("<rootDir>/").trim_start_matches("./")));
    names.flat_map(|name| ["", ".js", ".ts"].map(|end| format!("{name}{end}"))).collect()
}

pub(crate) fn is_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| SOURCES.split(' ').any(|known| known == end))
}

/// C and C++ tests run only where a build file lists them, and the build fails if one that it lists is missing.
pub(super) fn is_listed_in_a_build(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| ["c", "cc", "cpp", "cxx"].contains(&end))
}

pub(crate) fn is_test(path: &str) -> bool {
    TESTS.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_code() {
        for path in [
            "tests/a.rs",
            "pkg/a_test.go",
            "src/a.spec.tsx",
            "test_a.py",
            "src/tests.rs",
            "a/__snapshots__/b",
            "x/testdata/in.txt",
            "app/src/integrationTest/java/A.java",
            "src/a_unittest.cc",
            "tests.c",
            "src/runtests.cpp",
        ] {
            assert!(is_test(path), "{path}");
        }
        for path in [
            "src/contest.py",
            "latest.c",
            "src/latest.rs",
            "attestation/a.go",
            "specs/api.md",
            "src/test_runner/mod.rs",
        ] {
            assert!(!is_test(path), "{path}");
        }
    }
}
