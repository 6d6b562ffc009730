//! The operating system as a value, so that what is decided for each one can be tested on any.

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Os {
    /// Linux, WSL included.
    Linux,
    /// macOS.
    MacOs,
    /// Windows, with Git's `sh`.
    Windows,
}

impl Os {
    /// The one that this program was built for.
    pub const CURRENT: Self = match () {
        () if cfg!(windows) => Self::Windows,
        () if cfg!(target_os = "macos") => Self::MacOs,
        () => Self::Linux,
    };

    /// What stands between the folders of a search path.
    pub fn path_separator(self) -> &'static str {
        if self == Self::Windows { ";" } else { ":" }
    }

    /// The folder of a Python virtual environment that holds its programs.
    pub(crate) fn venv_programs(self) -> &'static str {
        if self == Self::Windows { "Scripts" } else { "bin" }
    }

    /// Git's `core` settings for our own folders. Windows has no executable bit, and links need a privilege there, so
    /// git must keep both as its index has them.
    pub(crate) fn checkout_settings(self) -> &'static [&'static str] {
        match self {
            Self::Windows => &["fileMode=false", "symlinks=false", "longpaths=true"],
            _ => &["fileMode=true", "symlinks=true"],
        }
    }

    /// A Python command that takeover itself wrote for Unix, as it must be here.
    pub fn python_command(self, command: &str) -> String {
        let on_windows = [
            (".venv/bin/", ".venv/Scripts/"),
            ("$t/bin/", "$t/Scripts/"),
            ("python3 ", "python "),
            (":$PYTHONPATH", r"\;$PYTHONPATH"),
            ("$PWD/", "$(pwd -W)/"),
        ];
        let changes = on_windows.iter().filter(|_| self == Self::Windows);
        changes.fold(command.into(), |command, (unix, windows)| command.replace(unix, windows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_is_set_up_and_found_as_each_system_lays_it_out() {
        let command = "python3 -m venv .venv && . .venv/bin/activate && PYTHONPATH=src:$PYTHONPATH python3 -m pytest";
        assert_eq!(Os::MacOs.python_command(command), command);
        assert_eq!(
            Os::Windows.python_command(command),
            r"python -m venv .venv && . .venv/Scripts/activate && PYTHONPATH=src\;$PYTHONPATH python -m pytest"
        );
    }
}
