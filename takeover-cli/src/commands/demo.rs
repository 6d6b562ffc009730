//! `demo`: the real engine, git and gates on a sample project, with a script in place of the model.

use std::path::Path;
use std::process::Command;

use takeover_core::{Ceilings, Engine, Error, Move, Repository, Result, ScriptedWorker, Usd};
use takeover_gates::Gates;

use super::supervise::supervise;
use crate::assembly;
use crate::render::{Progress, Report, terminal};

const FILES: [(&str, &str); 2] =
    [("slug.sh", include_str!("../../demo/slug.sh")), ("test.sh", include_str!("../../demo/test.sh"))];
const GATE: &str = "sh test.sh";
const HALF_A_FIX: &str = r#"sed "s/| tr ' '/| tr A-Z a-z &/" slug.sh > new && mv new slug.sh"#;
const THE_REST: &str = r#"sed "s/| tr ' '/| tr -d '[:punct:]' &/" slug.sh > new && mv new slug.sh"#;

pub async fn demo() -> Result<Report> {
    let folder = tempfile::Builder::new()
        .prefix("takeover-demo-")
        .tempdir()
        .map_err(|error| Error::file(&std::env::temp_dir(), &error))?
        .keep();
    let project = folder.join("slug");
    create_sample(&project).map_err(|error| {
        Error::fault(format!("the sample project could not be made: {error}"), "Check that git is installed.")
    })?;
    terminal::aside(&format!(
        "This is a demonstration. The worker is SCRIPTED: no model is called and nothing is spent.\n\
         The engine, git and the gate `{GATE}` are real. The sample project is in {}.\n",
        project.display()
    ));
    terminal::aside("");

    let worker = ScriptedWorker::new([
        Move::run(HALF_A_FIX).done("(scripted) Fixed it. All tests pass."),
        Move::run(THE_REST).done("(scripted) Punctuation was still there; now it is removed."),
    ]);
    let host = assembly::host().scratch(folder.join("scratch"));
    let runs = Repository::discover(&project, &host).await?.runs();
    let builder = Engine::builder(&project, worker).host(host).verifier(Gates::new([GATE])).observer(Progress);
    let mut report =
        supervise(builder.start("Get the test suite passing", Ceilings::new(Usd::dollars(5), 4)).await?, &runs, false)
            .await?;
    report.json["scripted"] = true.into();
    Ok(report)
}

fn create_sample(project: &Path) -> std::io::Result<()> {
    std::fs::create_dir(project)?;
    FILES.iter().try_for_each(|(name, text)| std::fs::write(project.join(name), text))?;
    let commit = ["-c", "user.name=takeover", "-c", "user.email=takeover@localhost", "commit", "-m", "Add slug"];
    for arguments in [&["init"][..], &["add", "."], &commit] {
        // The owner's git configuration could ask for a signature, or run a hook.
        let mut git = Command::new("git");
        git.args(arguments).current_dir(project).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let output = git.output()?;
        if !output.status.success() {
            return Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
    }
    Ok(())
}
