//! What is detected in projects of each kind.

use super::*;

const PIP: &str = "python3 -m venv --clear .venv && .venv/bin/pip install --quiet";
const VITEST: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#);
const A_TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");

fn detected(files: &[(&str, &str)]) -> Detected {
    Detected::of(&Tree::of("", files, &[]))
}

/// The gates, and the setup for them and their checks.
fn commands(detected: &Detected) -> (String, String) {
    let gates = detected.gates();
    (gates.join("; "), detected.setup(&gates, &detected.checks(&gates)).unwrap_or_default())
}

fn proposed(files: &[(&str, &str)]) -> (String, String) {
    commands(&detected(files))
}

fn workflow(steps: &str) -> String {
    format!("on: [push]\njobs:\n  ci:\n    steps:\n{steps}")
}

#[test]
fn the_lockfile_chooses_the_package_manager() {
    let cases = [
        (("package-lock.json", ""), "npm test", "npm ci"),
        (("pnpm-lock.yaml", ""), "pnpm test", "pnpm install --frozen-lockfile"),
        (("yarn.lock", "# yarn lockfile v1"), "yarn test", "yarn install --frozen-lockfile"),
        (("yarn.lock", "__metadata:"), "yarn test", "yarn install --immutable"),
        (("bun.lock", ""), "bun run test", "bun install --frozen-lockfile"),
        (("README.md", ""), "npm test", "npm install --no-package-lock"),
    ];
    for (lockfile, gate, setup) in cases {
        assert_eq!(proposed(&[VITEST, lockfile]), (gate.into(), setup.into()));
    }
}

#[test]
fn a_manager_that_the_owner_lacks_is_fetched_at_the_pinned_version() {
    let package = r#"{"packageManager": "pnpm@9.1.0+sha512.ab", "scripts": {"test": "x"}, "dependencies": {}}"#;
    let node = Detected::of(&Tree::of("", &[("package.json", package), ("pnpm-lock.yaml", "")], &["pnpm"]));
    assert_eq!(commands(&node).0, "npx --yes pnpm@9.1.0 test");
    let python = Detected::of(&Tree::of("", &[("pyproject.toml", "a = \"pytest\""), ("uv.lock", "")], &["uv"]));
    assert!(
        commands(&python).1.ends_with("uv && $t/bin/uv sync --frozen && ($t/bin/uv pip install --quiet uv || true)")
    );
    assert_eq!(python.checks(&[]), ["uv lock --locked"]);
}

#[test]
fn a_package_in_a_workspace_is_installed_from_the_top() {
    let member = ("packages/a/package.json", VITEST.1);
    let npm = [member, ("package.json", r#"{"workspaces": ["packages/*"]}"#), ("package-lock.json", "")];
    let in_npm = commands(&Detected::of(&Tree::of("packages/a/", &npm, &[])));
    assert_eq!(in_npm, ("npm test".into(), "(cd ../.. && npm ci)".into()));
    assert_eq!(proposed(&npm), ("npm test --workspaces --if-present".into(), "npm ci".into()));

    let pnpm = [member, ("pnpm-workspace.yaml", "packages: ['packages/*']"), ("pnpm-lock.yaml", "")];
    let in_pnpm = commands(&Detected::of(&Tree::of("packages/a/", &pnpm, &[])));
    assert_eq!(in_pnpm, ("pnpm test".into(), "(cd ../.. && pnpm install --frozen-lockfile)".into()));
}

#[test]
fn a_placeholder_or_a_watcher_is_no_gate() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_eq!(proposed(&[("package.json", placeholder)]), Default::default());
    let watcher = r#"{"scripts": {"test": "jest --watch", "test:ci": "jest"}}"#;
    assert_eq!(proposed(&[("package.json", watcher)]).0, "npm run test:ci");
}

#[test]
fn a_project_that_ci_builds_before_its_tests_is_built_by_the_gate() {
    let package = ("package.json", r#"{"scripts": {"build": "tsc", "test": "node --test dist"}}"#);
    let ci = workflow("      - run: npm ci && npm run build\n      - run: npm test\n");
    assert_eq!(proposed(&[package, (".github/workflows/ci.yml", &ci)]).0, "npm run build && npm test");
}

#[test]
fn scripts_that_check_are_taken_once_and_those_that_change_files_never() {
    let package = r#"{"scripts": {"test": "jest", "pretest": "npm run types", "types": "tsc", "lint": "run-s lint:*",
        "lint:js": "eslint .", "format": "prettier --write .", "format:check": "prettier --check .",
        "fix:lint": "eslint --fix .", "check": "npm run lint && npm test", "build:types": "tsc -b"}}"#;
    assert_eq!(detected(&[("package.json", package)]).checks(&[]), ["npm run format:check", "npm run lint"]);
}

#[test]
fn a_workflows_checks_are_taken_and_those_that_need_it_are_named() {
    let ci = workflow(
        "      - run: |\n          cargo fmt --all \\\n            --check\n          cargo publish\n          cargo fmt\n\
         \x20     - run: cargo clippy ${{ matrix.flags }}\n      - run: uv run --group lint ruff check .\n\
         \x20     - {run: mypy ., continue-on-error: true}\n      - {run: eslint ., working-directory: web}\n\
         \x20     - uses: super-linter/super-linter@v7\n",
    );
    let nightly = ci.replace("[push]", "{schedule: []}").replace("ruff check", "flake8");
    let found = detected(&[(".github/workflows/ci.yml", &ci), (".github/workflows/nightly.yml", &nightly)]);
    assert_eq!(found.checks(&[]), ["cargo fmt --all --check", "ruff check ."]);
    assert_eq!(found.out_of_reach(), ["cargo clippy ${{ matrix.flags }}", "super-linter/super-linter"]);
}

#[test]
fn what_pythons_tests_need_is_installed_however_it_is_declared() {
    let package = "[build-system]\n[project]\nname = 'calc'\n";
    let extras = format!("{package}[project.optional-dependencies]\ntest = ['pytest']\ndocs = ['sphinx']\ndev = ['x']");
    let groups = format!("{package}[dependency-groups]\ndev = ['pytest']");
    let tox = "[testenv]\ndeps =\n    pytest\n    py27: mock\n    -r{toxinidir}/requirements/ci.txt\nextras = fast\n";
    let cases: [(&[(&str, &str)], String); 6] = [
        (&[("pyproject.toml", &extras)], format!("{PIP} -e '.[test]' pytest")),
        (
            &[("pyproject.toml", &groups)],
            "python3 -m venv --clear .venv && .venv/bin/python -m pip install --quiet --upgrade pip \
             && .venv/bin/pip install --quiet -e . --group dev pytest"
                .into(),
        ),
        (&[("setup.py", "setup(extras_require={'testing': ['pytest']})")], format!("{PIP} -e '.[testing]' pytest")),
        (&[("pyproject.toml", "[project]\nname = 'app'\ndependencies = ['a>1']")], format!("{PIP} 'a>1' pytest")),
        (
            &[("requirements-test.txt", ""), ("requirements-docs.txt", "")],
            format!("{PIP} -r requirements-test.txt && .venv/bin/pip install --quiet pytest"),
        ),
        (
            &[("tox.ini", tox), ("requirements/ci.txt", ""), ("setup.py", "extras_require={'fast': []}")],
            format!("{PIP} -r requirements/ci.txt && .venv/bin/pip install --quiet -e '.[fast]' pytest"),
        ),
    ];
    for (files, setup) in cases {
        assert_eq!(proposed(&[files, &[A_TEST]].concat()), ("python3 -m pytest".into(), setup));
    }
}

#[test]
fn where_tox_says_what_tests_need_no_tools_for_development_are_installed() {
    let tox = ("tox.ini", "[testenv]\ndeps =\n    pytest\n    .[fast]");
    let files = [tox, ("setup.py", "extras_require={'fast': [], 'dev': []}"), ("requirements-dev.txt", ""), A_TEST];
    assert_eq!(proposed(&files).1, format!("{PIP} -e '.[fast]' pytest"));
}

#[test]
fn pythons_lockfile_chooses_its_manager() {
    let active = "python3 -m venv --clear .venv && . .venv/bin/activate &&";
    let extra = "[project.optional-dependencies]\ntests = [\"pytest\"]";
    let optional = "[tool.poetry.group.test]\noptional = true\n[tool.poetry.group.test.dependencies]\npytest = '*'";
    let cases = [
        ("uv.lock", extra, "uv sync --frozen --extra tests".to_owned()),
        ("pdm.lock", extra, format!("{active} pdm install --dev --group tests")),
        ("poetry.lock", optional, format!("{active} poetry install --with test")),
    ];
    for (lockfile, pyproject, setup) in cases {
        assert_eq!(proposed(&[(lockfile, ""), ("pyproject.toml", pyproject), A_TEST]).1, setup);
    }
}

#[test]
fn plain_unittest_needs_no_setup() {
    let test = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass";
    assert_eq!(proposed(&[("tests/test_a.py", test)]), ("python3 -m unittest discover -s tests".into(), String::new()));
    assert_eq!(proposed(&[("tests/test_a.py", test), ("tests/__init__.py", "")]).0, "python3 -m unittest discover");
    assert_eq!(proposed(&[("tools/test_a.py", test), ("go.mod", "")]).0, "go test ./...");
}

#[test]
fn each_ecosystem_gets_a_gate_and_make_is_the_last_resort() {
    let makefile = ("Makefile", "pretest:\n\ttrue\nall test: pretest\n");
    let cmake = ("CMakeLists.txt", "include(CTest)");
    let both = [("Cargo.toml", "[workspace]"), ("go.mod", ""), makefile, cmake];
    assert_eq!(proposed(&both).0, "cargo test --workspace; go test ./...");
    assert_eq!(proposed(&[makefile]).0, "make test");
    assert_eq!(proposed(&[("pom.xml", ""), ("mvnw", "")]).0, "sh mvnw -B --fail-at-end test");
    assert!(proposed(&[("build.gradle.kts", "")]).0.starts_with("gradle test"));
    let found = detected(&[cmake, makefile]);
    assert!(found.gates()[0].contains("ctest --test-dir build"));
    assert_eq!(found.caches(&found.gates(), &[]), ["/build/"]);
}

#[test]
fn unittest_runs_every_folder_that_discovery_would_pass_over() {
    let test = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass";
    let gate = proposed(&[("tests/test_a.py", test), ("tests/unit/test_b.py", test)]).0;
    assert_eq!(gate, "python3 -m unittest discover -s tests && python3 -m unittest discover -s tests/unit");
}

#[test]
fn the_projects_own_variables_markers_recipe_and_python_are_used() {
    let tox = "[testenv]\nsetenv =\n    APP_MODE = test\n    COVERAGE_FILE = x\ncommands = pytest -m \"not net\" tests";
    let (gate, setup) = proposed(&[("tox.ini", tox), ("setup.py", ""), (".python-version", "3.11.4\n"), A_TEST]);
    assert_eq!(gate, "APP_MODE=test python3 -m pytest -m 'not net' tests");
    assert!(setup.starts_with("python3.11 -m venv"), "{setup}");
    let ci = workflow("      - run: make test\n");
    let made = [("Makefile", "test:\n\tpytest"), (".github/workflows/ci.yml", &ci), ("setup.py", ""), A_TEST];
    assert_eq!(proposed(&made), ("make test".into(), format!("{PIP} -e . pytest")));
    let cmake = [("CMakeLists.txt", "option(A_BUILD_TESTS \"Tests\" OFF)\nenable_testing()")];
    assert!(proposed(&cmake).0.starts_with("cmake -S . -B build -DA_BUILD_TESTS=ON &&"));
}

#[test]
fn a_project_with_no_manifest_at_its_top_is_its_parts_and_otherwise_they_are_named() {
    let whole = |files: &[(&str, &str)]| {
        let tree = Tree::of("", files, &[]);
        let parts = tree.parts().into_iter().flat_map(|it| Detected::tested_in(&it, &Tree::of(&it, files, &[])));
        Detected::of(&tree).with_parts(&tree, parts.collect())
    };
    let parts = [("api/requirements.txt", "pytest"), ("api/test_a.py", ""), ("web/package.json", VITEST.1)];
    let (gates, setup) = commands(&whole(&parts));
    assert_eq!(gates, "cd api && . .venv/bin/activate && python3 -m pytest; cd web && npm test");
    assert!(setup.ends_with("pytest) && (cd web && npm install --no-package-lock)"), "{setup}");
    assert_eq!(whole(&[parts.as_slice(), &[("setup.py", "")]].concat()).ungated(), ["web/"]);
    assert_eq!(whole(&[parts.as_slice(), &[A_TEST]].concat()).ungated(), ["./"]);

    let deeper = [("libs/a/requirements.txt", "pytest"), ("libs/a/test_a.py", ""), ("docs/b/package.json", VITEST.1)];
    assert_eq!(commands(&whole(&deeper)).0, "cd libs/a && . .venv/bin/activate && python3 -m pytest");
    assert_eq!(commands(&whole(&[deeper.as_slice(), &[A_TEST]].concat())).0, "python3 -m pytest");
    assert_eq!(whole(&[deeper.as_slice(), &[("new/{{name}}/test_a.py", "")]].concat()).gates(), whole(&deeper).gates());
    let tool = ("tools/a/package.json", VITEST.1);
    assert_eq!(commands(&whole(&[tool, ("Makefile", "test:")])).0, "make test");
    assert_eq!(commands(&whole(&[tool, ("spec/a_spec.rb", "")])).0, "");

    let modules = [("go.work", ""), ("core/go.mod", ""), ("core/b/c/go.mod", ""), ("new/{{name}}/go.mod", "")];
    assert_eq!(commands(&whole(&modules)).0, "cd core && go test ./...; cd core/b/c && go test ./...");
    for linters in [("pyproject.toml", "[tool.ruff]"), ("package.json", r#"{"devDependencies": {"prettier": "3"}}"#)] {
        assert_eq!(whole(&[deeper.as_slice(), &[linters]].concat()).gates(), whole(&deeper).gates());
    }
    let workspace = ("package.json", r#"{"workspaces": ["libs/*"]}"#);
    assert_eq!(whole(&[deeper.as_slice(), &[workspace]].concat()).ungated(), ["libs/a/"]);
}

#[test]
fn an_ecosystem_is_set_up_for_its_own_gates_and_for_scripts() {
    let found = detected(&[("requirements.txt", "pytest"), ("Cargo.toml", "")]);
    let setup = |gate: &str| found.setup(&[gate.into()], &[]).unwrap();
    assert!(setup("pytest -x").starts_with(PIP));
    assert_eq!(setup("RUST_LOG=1 cargo test"), "cargo fetch");
    assert!(setup("make test").starts_with(&format!("cargo fetch && {PIP}")));
}

/// The folders that depend on the project in `folder`, and what is detected with them.
fn with_dependents(folder: &str, files: &[(&str, &str)]) -> (Vec<String>, Detected) {
    let tree = Tree::of(folder, files, &[]);
    let folders = Packages::of(&tree).dependents();
    let tested = folders.iter().flat_map(|it| Detected::tested_in(it, &Tree::of(&tree.path_of(it), files, &[])));
    let detected = Detected::of(&tree).with_dependents(&tree, tested.collect());
    (folders, detected)
}

#[test]
fn the_tests_of_the_packages_that_depend_on_the_project_are_checks() {
    let package = |name: &str, needs: &str| {
        format!(
            r#"{{"name": "@a/{name}", "scripts": {{"test": "x"}}, "keywords": ["@a/core"], "devDependencies": {{"{needs}": "*"}}}}"#
        )
    };
    let (core, web) = (package("core", "vitest"), package("web", "@a/ui"));
    let (ui, other) = (package("ui", "@a/core"), package("other", "@b/core"));
    let files = [
        ("package.json", r#"{"workspaces": ["libs/core", "libs/*", "apps/*"]}"#),
        ("package-lock.json", ""),
        ("libs/core/package.json", &core),
        ("libs/ui/package.json", &ui),
        ("libs/other/package.json", &other),
        ("apps/web/package.json", &web),
        ("examples/first/package.json", &ui),
    ];
    let found = with_dependents("libs/core/", &files).1;
    assert_eq!(found.checks(&[]), ["cd ../ui && npm test", "cd ../../apps/web && npm test"]);
    assert_eq!(commands(&found), ("npm test".into(), "(cd ../.. && npm ci)".into()));
    assert!(with_dependents("apps/web/", &files).0.is_empty());
}

#[test]
fn a_dependency_is_known_in_each_ecosystem() {
    let cases = [
        ("Cargo.toml", "[package]\nname = 'a_core'", "[target.'cfg(unix)'.dev-dependencies]\na_core.workspace = true"),
        ("Cargo.toml", "[package]\nname = 'a'", "[dependencies]\nb = { package = 'a', path = '../core' }"),
        ("pyproject.toml", "[project]\nname = 'A_Core'", "[project]\ndependencies = ['a-core[fast]>=1']"),
        ("pyproject.toml", "[tool.poetry]\nname = 'a'", "[tool.poetry.dependencies]\na = { path = '../core' }"),
        ("Cargo.toml", "[package]\nname = 'a'", "[dependencies]\nalias.workspace = true"),
        ("package.json", r#"{"name": "@m/a"}"#, r#"{"dependencies": {"b": "workspace:@m/a@*"}}"#),
        ("setup.py", "setup(name='a')", "setup(install_requires=['a>=1'])"),
        ("requirements.txt", "", "-e ../core/"),
        ("go.mod", "module example.com/a\n", "module example.com/b\nrequire example.com/a v0.0.0"),
        ("build.gradle", "", "dependencies { implementation project(':core') }"),
    ];
    for (manifest, own, dependent) in cases {
        let paths = ["core", "app", "apart"].map(|folder| format!("{folder}/{manifest}"));
        let top = ("Cargo.toml", "[workspace.dependencies]\na_core = { path = 'core' }\nalias = { package = 'a' }");
        let files = [(paths[0].as_str(), own), (&paths[1], dependent), (&paths[2], ""), top];
        assert_eq!(with_dependents("core/", &files).0, ["../app/"], "{dependent}");
    }
}

#[test]
fn the_members_of_a_uv_workspace_share_its_venv() {
    let top = "[project]\nname = 'app'\ndependencies = ['core', 'pytest']\n[tool.uv.workspace]";
    let core = "[project]\nname = 'core'\ndependencies = ['pytest']";
    let files = [("pyproject.toml", top), ("uv.lock", ""), ("core/pyproject.toml", core)];
    let found = with_dependents("core/", &files).1;
    assert_eq!(found.checks(&[])[0], "cd .. && . .venv/bin/activate && python3 -m pytest");
    assert_eq!(commands(&found).1, "uv sync --frozen && (cd .. && uv sync --inexact --frozen --all-packages || true)");
    assert_eq!(found.setup(&found.gates(), &[]).unwrap(), "uv sync --frozen");
}

#[test]
fn a_module_of_tests_and_one_that_the_gate_passes_over_are_dependents() {
    let (core, app) = ("module example.com/core\n", "module example.com/app\nrequire example.com/core v0.0.0");
    let found = |folder, files: &[(&str, &str)]| with_dependents(folder, files).0;
    assert_eq!(
        found("core/", &[("core/go.mod", core), ("tests/go.mod", app), ("tests/data/go.mod", app)]),
        ["../tests/"]
    );
    assert_eq!(found("core/", &[("core/go.mod", core), ("app/go.mod", "module app"), ("go.work", "")]), ["../app/"]);
    let nested =
        [("go.mod", core), ("app/go.mod", app), ("cli/go.mod", ""), ("cli/a_test.go", ""), ("tools/go.mod", "")];
    assert_eq!(found("", &nested), ["cli/", "app/"]);

    let derive = ("derive/Cargo.toml", "[package]\nname = 'derive'");
    assert_eq!(found("", &[("Cargo.toml", "[dependencies]\nderive = { path = 'derive' }"), derive]), ["derive/"]);
    assert!(
        found("", &[("Cargo.toml", "[workspace]\n[dependencies]\nderive = { path = 'derive' }"), derive]).is_empty()
    );
}

#[test]
fn the_top_of_a_workspace_runs_the_tests_that_its_members_do_not() {
    let top = ("package.json", r#"{"workspaces": ["*"], "scripts": {"test": "vitest run"}}"#);
    let core = ("core/package.json", r#"{"name": "core", "scripts": {"test": "x"}}"#);
    let app = ("app/package.json", r#"{"dependencies": {"core": "*"}}"#);
    assert_eq!(with_dependents("core/", &[top, core, ("core/a.test.js", ""), ("test/a.js", "")]).0, ["../"]);
    assert!(with_dependents("core/", &[top, core, ("core/a.test.js", "")]).0.is_empty());

    let tops =
        |test| tested_from_above(&["../app/".into()], &[], &Tree::of("core/", &[top, core, app, (test, "")], &[]));
    assert_eq!(tops("app/a.test.js"), ["../"]);
    assert!(tops("app/a.js").is_empty());
}

#[test]
fn a_package_is_tested_with_the_repositorys_own_code_for_those_that_it_needs() {
    let found = |files: &[(&str, &str)]| commands(&with_dependents("app/", files).1);
    let core = ("core/pyproject.toml", "[project]\nname = 'core'");
    let app = "[project]\nname = 'app'\ndependencies = ['core', 'pytest']\n";
    let with_pip = found(&[core, ("app/pyproject.toml", app)]).1;
    assert!(with_pip.starts_with(&format!("{PIP} --no-deps -e ../core/ && ")), "{with_pip}");
    assert_eq!(found(&[core, ("app/pyproject.toml", app), ("app/uv.lock", "")]).1, "uv sync --frozen");
    let by_path = format!("{app}[tool.uv.sources]\ncore = {{ path = '../core' }}");
    assert_eq!(
        found(&[core, ("app/pyproject.toml", &by_path)]).1,
        "uv sync && uv pip install --quiet --no-deps -e ../core/"
    );

    let top = ("package.json", r#"{"workspaces": ["*"]}"#);
    let core = ("core/package.json", r#"{"name": "core", "main": "./dist/a.js", "scripts": {"build": "tsc"}}"#);
    let app = ("app/package.json", r#"{"dependencies": {"core": "*"}, "scripts": {"test": "x"}}"#);
    assert_eq!(found(&[top, core, app]).0, "(cd ../core/ && npm run build) && npm test");
    assert_eq!(found(&[top, core, app, ("core/dist/a.js", "")]).0, "npm test");
}

#[test]
fn a_workspace_is_installed_once_whatever_the_depth_of_its_members() {
    let files = [
        ("package.json", r#"{"workspaces": ["**"]}"#),
        ("core/package.json", r#"{"name": "core", "scripts": {"test": "x"}}"#),
        ("plugins/a/package.json", r#"{"dependencies": {"core": "*"}, "scripts": {"test": "x"}}"#),
    ];
    let found = with_dependents("core/", &files).1;
    let (gates, checks) = (found.gates(), found.checks(&[]));
    assert_eq!(checks, ["cd ../plugins/a && npm test"]);
    assert_eq!(found.setup(&gates, &checks).unwrap(), "(cd .. && npm install --no-package-lock)");
}

#[test]
fn the_top_of_a_workspace_prepares_all_of_its_members() {
    let built = |name: &str, needs: &str| {
        format!(
            r#"{{"name": "{name}", "main": "dist/a.js", "scripts": {{"build": "tsc"}}, "dependencies": {{{needs}}}}}"#
        )
    };
    let (app, core) = (built("app", r#""core": "*""#), built("core", ""));
    let files = [
        ("package.json", r#"{"workspaces": ["*"]}"#),
        ("app/package.json", &app),
        ("core/package.json", &core),
        ("a/site/package.json", &app),
    ];
    let gate = "(cd core/ && npm run build) && (cd app/ && npm run build) && npm test --workspaces --if-present";
    assert_eq!(proposed(&files).0, gate);

    let files =
        [("pyproject.toml", "[tool.uv.workspace]"), ("core/pyproject.toml", "[project]\nname = 'core'"), A_TEST];
    assert!(proposed(&files).1.starts_with("uv sync --all-packages"));
    assert_eq!(with_dependents("core/", &files).0, ["../"]);
}

#[test]
fn of_two_packages_with_one_name_the_nearer_is_meant() {
    let core = "[project]\nname = 'core'";
    let app = ("libs/app/pyproject.toml", "[project]\nname = 'app'\ndependencies = ['core']");
    let files = [
        app,
        ("libs/core/pyproject.toml", core),
        ("archive/core/pyproject.toml", core),
        ("libs/c/package.json", r#"{"name": "core"}"#),
    ];
    assert_eq!(Packages::of(&Tree::of("libs/app/", &files, &[])).needed(), ["../core/"]);
}

#[test]
fn benchmarks_without_their_plugin_and_halves_of_commands_are_not_run() {
    let tox = ("tox.ini", "[testenv:lint]\ncommands =\n    sh -c \"cd tests && pylint a\"\n    flake8\n");
    let found = detected(&[A_TEST, ("benchmarks/test_b.py", "def test_b(benchmark): pass"), tox]);
    assert_eq!(found.gates(), ["python3 -m pytest --ignore benchmarks"]);
    assert_eq!(found.checks(&[]), ["flake8 --extend-exclude .venv"]);
}
