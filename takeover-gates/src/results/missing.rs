//! What a gate's output says of a package that is not installed.

use super::GateRun;

/// Each is followed by the name of what is missing.
const MISSING_PACKAGE: [&str; 3] = ["No module named '", "Cannot find module '", "Cannot find package '"];

impl GateRun {
    /// Whether it failed on an import, or on a fixture that a plugin may bring.
    pub(crate) fn lacks_a_package(&self) -> bool {
        !self.exit.success() && (missing_packages(&self.output).next().is_some() || lacks_a_plugin(&self.output))
    }
}

/// The first part of each name that could not be imported. That of a relative path is empty.
pub(crate) fn missing_packages(output: &str) -> impl Iterator<Item = &str> {
    let named = MISSING_PACKAGE.iter().flat_map(|sign| output.split(sign).skip(1));
    named.filter_map(|rest| rest.split(['\'', '.', '/']).next())
}

pub(crate) fn lacks_a_plugin(output: &str) -> bool {
    output.lines().any(|line| line.contains("fixture '") && line.ends_with("' not found"))
}
