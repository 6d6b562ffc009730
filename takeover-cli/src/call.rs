//! One command of this program, given by the MCP server or by a page.

use std::fmt::Display;
use std::process::{Output, Stdio};

use tokio::process::Command;

/// A command line on which no value can pass for an option.
pub struct Call {
    options: Vec<String>,
    operands: Vec<String>,
}

impl Call {
    pub fn to(command: &str) -> Self {
        Self { options: command.split(' ').map(String::from).collect(), operands: Vec::new() }
    }

    pub fn with(mut self, option: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.options.extend(values.into_iter().map(|value| format!("--{option}={value}")));
        self
    }

    pub fn flag(mut self, flag: &str, is_set: bool) -> Self {
        self.options.extend(is_set.then(|| format!("--{flag}")));
        self
    }

    pub fn on(self, operands: impl IntoIterator<Item = String>) -> Self {
        Self { operands: operands.into_iter().collect(), ..self }
    }

    pub fn command(self) -> std::io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(self.options).arg("--").args(self.operands).stdin(Stdio::null());
        Ok(command)
    }

    pub async fn printed(self) -> std::io::Result<Output> {
        self.command()?.output().await
    }
}
