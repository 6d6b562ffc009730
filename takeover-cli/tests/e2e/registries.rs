//! Cargo, npm and pip install and test within the fence, from registries that want a token.

use takeover_testkit::CLAUDE;
use takeover_testkit::model::{bash, done};
use takeover_testkit::registry::{Registry, TOKEN};

use crate::{DONE, Rig, USAGE};

/// The worker passes the tests by copying the package's answer, 42, into the file `answer`.
fn rig_with_registry(files: &[(&str, &str)], work: &str) -> (Rig, Registry) {
    let rig = Rig::with(&[files, &[("answer", "0")]].concat(), CLAUDE, [bash(work), done()]);
    let registry = Registry::serve(rig.root.join("registry"));
    (rig, registry)
}

/// Setup fails while the token is hidden, and the run succeeds once the owner opens the fence for it.
fn installs_once_opened(rig: &Rig, opening: &str, owners_cache: &str) {
    rig.takeover(&["run", "Find the answer.", "--max-usd", "5", "--max-cycles", "1", "--yes"])
        .expect(USAGE)
        .saying("open the fence");
    rig.write("takeover.toml", opening);
    rig.takeover(&["resume", "--reload-config"]).expect(DONE);
    assert!(!rig.shown().contains(TOKEN));
    assert!(!rig.home.join(owners_cache).exists());
}

#[test]
fn cargo() {
    let manifest = "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndeep = { version = '1', registry = 'corp' }\n";
    let test = "#[test]\nfn agrees() { println!(\"is={}\", deep::ANSWER); assert_eq!(include_str!(\"../answer\").trim(), deep::ANSWER) }";
    let (rig, registry) = rig_with_registry(
        &[("Cargo.toml", manifest), ("src/lib.rs", test)],
        "cat ~/.cargo/cred* $CARGO_HOME/cred*; cargo test | sed -n 's/^is=//p' > new; mv new answer",
    );
    let address = &registry.address;
    rig.sh(&format!(
        r#"mkdir -p ../registry/de/ep ../registry/deep/1.0.0 ../deep-1.0.0/src && cd .. &&
        printf '[package]\nname = "deep"\nversion = "1.0.0"\nedition = "2021"\n' > deep-1.0.0/Cargo.toml &&
        echo 'pub const ANSWER: &str = "42";' > deep-1.0.0/src/lib.rs && tar czf registry/deep/1.0.0/download deep-1.0.0 &&
        echo '{{"dl": "http://{address}", "auth-required": true}}' > registry/config.json &&
        printf '{{"name":"deep","vers":"1.0.0","deps":[],"features":{{}},"cksum":"%s"}}' $(sha256sum < registry/deep/1.0.0/download | cut -c-64) > registry/de/ep/deep"#
    ));
    rig.write(
        rig.home.join(".cargo/config.toml"),
        &format!("[registries.corp]\nindex = 'sparse+http://{address}/'\ncredential-provider = 'cargo:token'\n"),
    );
    rig.write(rig.home.join(".cargo/credentials.toml"), &format!("[registries.corp]\ntoken = '{TOKEN}'\n"));
    installs_once_opened(&rig, "[fence.setup]\nread = ['~/.cargo/credentials.toml']\n", ".cargo/registry");
}

#[test]
fn npm() {
    let package =
        r#"{"scripts": {"test": "node -p \"require('deep')\" | cmp - answer"}, "dependencies": {"deep": "1"}}"#;
    let (rig, registry) = rig_with_registry(
        &[("package.json", package)],
        "grep -r auth ~/.npmr*; node -p \"require('deep')\" > answer; npm test",
    );
    let address = &registry.address;
    rig.write("../package/package.json", r#"{"name": "deep", "version": "1.0.0"}"#);
    rig.write("../package/index.js", "module.exports = '42'");
    let versions = format!(
        r#"{{"1.0.0": {{"name": "deep", "version": "1.0.0", "dist": {{"tarball": "http://{address}/deep.tgz"}}}}}}"#
    );
    rig.write(
        "../registry/deep",
        &format!(r#"{{"name": "deep", "dist-tags": {{"latest": "1.0.0"}}, "versions": {versions}}}"#),
    );
    rig.sh("cd .. && tar czf registry/deep.tgz package");
    rig.write(".npmrc", &format!("registry=http://{address}/\naudit=false\nupdate-notifier=false\n"));
    rig.sh("git add .npmrc && git commit -qm Registry");
    rig.write(rig.home.join(".npmrc"), &format!("//{address}/:_authToken={TOKEN}\n"));
    installs_once_opened(&rig, "gates = ['npm test']\n[fence.setup]\nread = ['~/.npmrc']\n", ".npm");
}

#[test]
fn pip() {
    let files = [
        ("requirements.txt", "deep\n"),
        (
            "test_app.py",
            "import deep, unittest\nclass App(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(open('answer').read().strip(), deep.ANSWER)\n",
        ),
    ];
    let (mut rig, registry) =
        rig_with_registry(&files, "env; .venv/bin/python -B -c 'import deep; print(deep.ANSWER)' > answer");
    rig.write("../wheel/deep.py", "ANSWER = '42'");
    rig.write("../wheel/deep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: deep\nVersion: 1.0\n");
    rig.write("../wheel/deep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    rig.write("../wheel/deep-1.0.dist-info/RECORD", "");
    rig.write("../registry/deep/index.html", "<!DOCTYPE html><a href='deep-1.0-py3-none-any.whl'>deep</a>");
    rig.sh("cd ../wheel && python3 -m zipfile -c ../registry/deep/deep-1.0-py3-none-any.whl *");
    rig.write("requirements.txt", &format!("--index-url http://user:${{CORP_TOKEN}}@{}/\ndeep\n", registry.address));
    rig.sh("git commit -qam Registry");
    rig.set("CORP_TOKEN", TOKEN);
    rig.set("PIP_DISABLE_PIP_VERSION_CHECK", 1);
    rig.set("PIP_CONFIG_FILE", "/dev/null");
    let commands = "gates = ['.venv/bin/python -m unittest -v']\nsetup = 'python3 -m venv .venv && .venv/bin/pip install --no-input -r requirements.txt'\n";
    rig.write("takeover.toml", commands);
    installs_once_opened(&rig, &format!("{commands}[fence.setup]\npass_env = ['CORP_TOKEN']\n"), ".cache/pip");
}
