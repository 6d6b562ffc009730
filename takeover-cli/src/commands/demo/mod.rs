//! `demo`: the real engine, git and gates on a sample project, with a script in place of the model.

mod scripts;

use std::path::Path;
use std::process::Command;

use takeover::gates::{Gates, Review, When};
use takeover::text::shell_word;
use takeover::{Ceilings, Charter, Engine, Error, Result, Settings, Usd};

use super::session::QUIET;
use super::supervise::supervise;
use crate::machine::HOST;
use crate::render::{Output, Progress, terminal};

const FILES: [(&str, &str); 2] =
    [("slug.sh", include_str!("../../../demo/slug.sh")), ("test.sh", include_str!("../../../demo/test.sh"))];
const GATE: &str = "sh test.sh";

pub async fn demo(is_full: bool) -> Result<Output> {
    let (cases, worker) = if is_full { scripts::plan() } else { scripts::goal() };
    let folder = tempfile::Builder::new()
        .prefix("takeover-demo-")
        .tempdir()
        .map_err(|error| Error::file(&std::env::temp_dir(), &error))?
        .keep();
    let project = folder.join("slug");
    create_sample(&project, &cases).map_err(|error| {
        Error::fault(format!("the sample project could not be made: {error}"), "Check that git is installed.")
    })?;
    terminal::aside(&format!(
        "This is a demonstration. The worker is SCRIPTED: no model is called and nothing is spent.\n\
         The engine, git and the gate `{GATE}` are real. The sample project is in {}.\n",
        project.display()
    ));
    terminal::aside("");

    let builder =
        Engine::builder(&project, worker).host(HOST.clone().scratch(folder.join("scratch"))).allow_no_sandbox();
    let builder = builder.stopper(&QUIET.stopper()).verifier(Gates::new([GATE])).observer(Progress(None));
    let mut settings = Settings::from(Ceilings::new(Usd::dollars(5), 8));
    settings.simplify = false;
    let engine = if is_full {
        terminal::aside("Its costs are MADE UP. Try `takeover watch` there, in another terminal.");
        std::fs::write(project.join("plan.md"), scripts::PLAN).map_err(|error| Error::file(&project, &error))?;
        builder.verifier(Review::new(When::EveryClaim)).start(Charter::plan("plan.md", Vec::new()), settings).await?
    } else {
        builder.start("Get the test suite passing", settings).await?
    };
    let mut output = supervise(engine, false).await?;
    output
        .text
        .push_str(&format!("\nTo look around: cd {} && takeover report", shell_word(&project.to_string_lossy())));
    (output.json["scripted"], output.json["project"]) = (true.into(), project.to_string_lossy().into());
    Ok(output)
}

fn create_sample(project: &Path, cases: &str) -> std::io::Result<()> {
    std::fs::create_dir(project)?;
    FILES
        .into_iter()
        .chain([("cases.sh", cases)])
        .try_for_each(|(name, text)| std::fs::write(project.join(name), text))?;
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
