//! One test's machine: a home folder, a repository, and an environment that holds nothing else.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::model::Model;
use crate::{Running, tools};

const NOBODY: u32 = 65534;

/// Whether the tests run as root.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A scratch home and repository. It is not under `/tmp`, which the sandbox replaces.
pub struct World {
    /// The folder that holds it all.
    pub root: PathBuf,
    /// The owner's home folder.
    pub home: PathBuf,
    /// The owner's checkout. Its name has a space in it.
    pub repo: PathBuf,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    /// Its commands run as `nobody`, who is given all of it before each. Only root can set this.
    pub is_nobodys: bool,
    _folder: TempDir,
}

impl World {
    /// A repository with these files in its one commit.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("takeover-test-").tempdir_in("/var/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, repo) = (root.join("home"), root.join("my project"));
        fs::create_dir_all(home.join("bin")).and_then(|()| fs::create_dir(&repo)).unwrap();
        tools::PROGRAMS.iter().for_each(|(name, program)| symlink(program, home.join("bin").join(name)).unwrap());
        fs::write(home.join(".gitconfig"), "[user]\nname = Owner\nemail = owner@example.com\n").unwrap();
        let path = format!("{}/bin:/usr/bin:/bin", home.display());
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", &path),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        let world = Self {
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            root,
            home,
            repo,
            is_nobodys: false,
            _folder: folder,
        };
        files.iter().for_each(|(name, text)| world.write(name, text));
        world.sh("git init -q -b main && git add -A && git commit -q --allow-empty -m Start");
        world
    }

    /// Puts a pinned Claude Code on `PATH`, with a made-up key for a scripted model on loopback.
    pub fn install_claude(&mut self, version: &str) -> Model {
        let model = Model::start();
        self.share_claude(version, &model);
        model
    }

    /// The same, for a model that other worlds use too.
    pub fn share_claude(&mut self, version: &str, model: &Model) {
        symlink(tools::claude(version), self.home.join("bin/claude")).unwrap();
        self.set("ANTHROPIC_BASE_URL", &model.url);
        self.set("ANTHROPIC_API_KEY", "made-up-key");
        self.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    }

    /// Puts a pinned Codex on `PATH`, with a made-up key for a scripted model on loopback.
    pub fn install_codex(&mut self) -> Model {
        let model = Model::start();
        symlink(tools::codex(), self.home.join("bin/codex")).unwrap();
        let provider = format!(
            "model_provider = 'scripted'\n[model_providers.scripted]\nname = 'Scripted'\nbase_url = '{}/v1'\n\
             requires_openai_auth = true\nrequest_max_retries = 0\nstream_max_retries = 0\n",
            model.url
        );
        self.write(self.home.join(".codex/config.toml"), &provider);
        self.set("CODEX_API_KEY", "made-up-codex-key");
        model
    }

    /// Puts a pinned opencode on `PATH`, with a made-up key for a scripted model on loopback.
    pub fn install_opencode(&mut self) -> Model {
        let model = Model::start();
        symlink(tools::opencode(), self.home.join("bin/opencode")).unwrap();
        let provider = serde_json::json!({ "provider": { "anthropic": { "options": { "baseURL": format!("{}/v1", model.url) } } } });
        self.set("OPENCODE_CONFIG_CONTENT", provider);
        self.set("OPENCODE_DISABLE_MODELS_FETCH", "1");
        self.set("ANTHROPIC_API_KEY", "made-up-key");
        model
    }

    /// Puts pinned copies of pytest, jest and vitest on `PATH`, and where every checkout's `import` finds them.
    pub fn install_runners(&mut self) {
        let python = tools::python_packages("pytest-8.4.2", &["pytest==8.4.2", "python-dateutil==2.9.0.post0"]);
        let node = tools::npm_packages("jest-29.7.0-vitest-3.2.4", &["jest@29.7.0", "vitest@3.2.4"]);
        symlink(&node, self.root.join("node_modules")).unwrap();
        self.set("PATH", format!("{}:{}/.bin:{}", python.display(), node.display(), self.env["PATH"]));
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// Writes a file, by its path from the checkout or by an absolute one.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// Reads a file, by its path from the checkout or by an absolute one.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(&path)).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
    }

    /// Puts a shell script on `PATH`, in place of any program of that name.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.home.join("bin").join(name);
        fs::remove_file(&path).ok();
        // Written by another process: a file that this one has open for writing can be busy when another thread forks.
        Running::start(self.command("sh").args(["-c", r#"printf '#!/bin/sh\n%s\n' "$0" > "$1""#, body]).arg(&path))
            .finish()
            .expect(0);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Makes bubblewrap fail as it does where user namespaces are forbidden.
    pub fn forbid_bubblewrap(&self) {
        self.script("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    }

    /// A command that runs in the checkout with this environment alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear().envs(&self.env);
        if self.is_nobodys {
            let agent = self.home.join("bin/claude");
            let program = self.reachable(agent.canonicalize().unwrap());
            fs::remove_file(&agent).and_then(|()| symlink(program, &agent)).unwrap();
            let owned = [&self.home, &self.repo];
            assert!(
                Command::new("chown")
                    .args(["-Rh", &format!("{NOBODY}:{NOBODY}")])
                    .args(owned)
                    .status()
                    .unwrap()
                    .success()
            );
            fs::set_permissions(&self.root, fs::Permissions::from_mode(0o755)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// A path to `program` that its user can follow. The build folder may be in root's home.
    pub fn reachable(&self, program: impl AsRef<Path>) -> PathBuf {
        let (program, near) = (program.as_ref(), self.root.join(program.as_ref().file_name().unwrap()));
        let is_open = |folder: &Path| folder.metadata().unwrap().permissions().mode() & 0o001 != 0;
        if !self.is_nobodys || program.starts_with(&self.root) || program.ancestors().all(is_open) {
            return program.into();
        }
        assert!(near.exists() || Command::new("cp").arg(program).arg(&near).status().unwrap().success());
        near
    }

    /// Runs a shell command as the owner, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// A file as a revision has it.
    #[track_caller]
    pub fn show(&self, revision: impl std::fmt::Display, path: &str) -> String {
        self.sh(&format!("git show '{revision}:{path}'"))
    }

    /// The paths that a revision has, one to a line.
    pub fn files_in(&self, revision: impl std::fmt::Display) -> Vec<String> {
        self.sh(&format!("git ls-tree -r -z --name-only '{revision}'"))
            .split_terminator('\0')
            .map(String::from)
            .collect()
    }

    /// The command lines of the live processes that inherited this world's environment.
    pub fn processes(&self) -> Vec<String> {
        self.pids().into_iter().map(|(_, command)| command).collect()
    }

    /// Their ids too.
    pub fn pids(&self) -> Vec<(i32, String)> {
        // A fenced command may have another home, but it keeps the owner's programs.
        let ours = format!("{}/bin:", self.home.display());
        let inspect = |folder: PathBuf| {
            let read =
                |name| fs::read(folder.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let pid = folder.file_name()?.to_str()?.parse().ok()?;
            read("environ")?.contains(&ours).then_some((pid, read("cmdline")?.replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| inspect(entry.path())).collect()
    }
}

/// A failed test must not leave its processes behind.
impl Drop for World {
    fn drop(&mut self) {
        for pid in self.pids().into_iter().filter_map(|(pid, _)| rustix::process::Pid::from_raw(pid)) {
            rustix::process::kill_process(pid, rustix::process::Signal::KILL).ok();
        }
    }
}
