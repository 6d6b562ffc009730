//! Gets quiet runners to name their tests, through the environment, so that it works behind `npm test` or `make`.

use takeover_core::{Checkout, Error, Extras, Result};

const FILES: [(&str, &str); 2] = [
    ("sitecustomize.py", include_str!("../../probes/sitecustomize.py")),
    ("verbose.cjs", include_str!("../../probes/verbose.cjs")),
];

/// The files go in the checkout's git folder, which is no part of the tree. An earlier gate may have changed them.
pub(super) fn install(checkout: &Checkout) -> Result<Extras> {
    let folder = checkout.root().join(".git/probes");
    checkout.remove(".git/probes")?;
    if !checkout.root().join(".git").is_symlink() {
        let write = || {
            std::fs::create_dir_all(&folder)
                .and_then(|()| FILES.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text)))
        };
        write().map_err(|error| Error::file(&folder, &error))?;
    }
    let script = serde_json::Value::from(folder.join(FILES[1].0).to_string_lossy());
    Ok(Extras::default()
        .append("PYTEST_ADDOPTS", " ", "-o verbosity_test_cases=1 -rfEp")
        .append("PYTHONPATH", ":", &folder.to_string_lossy())
        .append("NODE_OPTIONS", " ", &format!("--require {script}"))
        // Go would otherwise answer from its cache of earlier results.
        .append("GOFLAGS", " ", "-v -count=1"))
}
