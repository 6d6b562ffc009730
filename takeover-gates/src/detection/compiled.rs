//! Cargo, Go, Maven, Gradle and CMake.

use super::Toolchain;
use super::tree::Tree;

pub(super) fn cargo(tree: &Tree) -> Option<Toolchain> {
    let is_workspace = |up: &String| tree.data(&format!("{up}Cargo.toml"))["workspace"].is_object();
    let workspace = tree.upward().find(is_workspace);
    tree.has("Cargo.toml").then(|| Toolchain {
        gate: Some(if workspace.as_deref() == Some("") { "cargo test --workspace" } else { "cargo test" }.into()),
        setup: Some("cargo fetch".into()),
        // A member's build folder is its workspace's.
        caches: workspace.iter().filter(|up| !up.is_empty()).map(|_| "target/".into()).collect(),
        programs: "cargo",
        ..Toolchain::default()
    })
}

pub(super) fn go(tree: &Tree) -> Option<Toolchain> {
    tree.has("go.mod").then(|| Toolchain {
        gate: Some("go test ./...".into()),
        setup: Some("go mod download".into()),
        programs: "go gotestsum golangci-lint staticcheck gofmt",
        ..Toolchain::default()
    })
}

/// Both fetch what they need as they go.
pub(super) fn jvm(tree: &Tree) -> Option<Toolchain> {
    let wrapper = |name: &str| tree.upward().map(|up| format!("{up}{name}")).find(|path| tree.has(path));
    let program = |name: &str| wrapper(&format!("{name}w")).map_or(name.into(), |path| format!("sh {path}"));
    let is_gradle =
        ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"].iter().any(|it| tree.has(it));
    let gate = match () {
        () if tree.has("pom.xml") => format!("{} -B --fail-at-end test", program("mvn")),
        () if is_gradle => format!("{} test --continue --no-build-cache", program("gradle")),
        () => return None,
    };
    let caches = is_gradle.then(|| ".gradle/".into()).into_iter().collect();
    Some(Toolchain { gate: Some(gate), caches, programs: "mvn mvnw gradle gradlew", ..Toolchain::default() })
}

pub(super) fn cmake(tree: &Tree) -> Option<Toolchain> {
    let lists = tree.text("CMakeLists.txt").to_lowercase();
    let option = |line: &str| {
        let name =
            line.trim().strip_prefix("option(").or(line.trim().strip_prefix("OPTION("))?.split_whitespace().next()?;
        let is_for_tests = ["_TESTS", "_TESTING", "_TEST"].iter().any(|end| name.ends_with(end));
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (is_for_tests && is_plain && line.trim_end().ends_with("OFF)")).then(|| format!(" -D{name}=ON"))
    };
    let options: String = tree.text("CMakeLists.txt").lines().find_map(option).unwrap_or_default();
    let build = if tree.has_folder("build") { "cmake-build" } else { "build" };
    let gate = format!(
        "cmake -S . -B {build}{options} && cmake --build {build} && ctest --test-dir {build} --output-on-failure --no-tests=error"
    );
    (lists.contains("enable_testing") || lists.contains("ctest")).then(|| Toolchain {
        gate: Some(gate),
        caches: vec![format!("/{build}/")],
        programs: "cmake ctest",
        ..Toolchain::default()
    })
}
