//! `demo`: the real engine, git and gates on a sample project, with a script in place of the model.

use std::path::PathBuf;

use takeover::text::shell_word;
use takeover::{Engine, Error, Host, Recipe, Result, Takeover};

use super::sample;
use super::session::QUIET;
use super::supervise::supervise;
use crate::render::{Output, Progress, terminal};

const FILES: [(&str, &str); 6] =
    sample::files!["agent.sh", "cases.sh", "plan.md", "slug.sh", "takeover.toml", "test.sh"];
/// The short demonstration begins with these tests, which fail.
const MORE_CASES: &str = "expect 'Title Case' title-case\nexpect 'Hello, world!' hello-world\n";

/// The sample project, and a takeover whose state and settings are apart from the owner's.
struct Sample {
    project: PathBuf,
    takeover: Takeover,
    #[cfg_attr(not(feature = "serve"), expect(dead_code, reason = "only the pages give commands"))]
    variables: Vec<(&'static str, PathBuf)>,
}

pub async fn demo(is_full: bool) -> Result<Output> {
    let sample = Sample::new(is_full)?;
    let mut output = supervise(sample.start(is_full).await?, false).await?;
    let project = sample.project.to_string_lossy();
    output.text.push_str(&format!("\nTo look around: cd {} && takeover report", shell_word(&project)));
    (output.json["scripted"], output.json["project"]) = (true.into(), project.into());
    Ok(output)
}

#[cfg(feature = "serve")]
pub async fn served() -> Result<Output> {
    use super::serve::{Program, listen};

    let sample = Sample::new(true)?;
    let (mut engine, site) =
        (sample.start(true).await?, takeover::web::Site::new(sample.takeover, Program(sample.variables)));
    let (listening, stop) = (listen(site, 0).await?, QUIET.stopper());
    super::session::stop_on_signal()?;
    let work = async move {
        // However it ends, the page says so.
        engine.run().await.ok();
        drop(engine);
        stop.stopped().await;
    };
    tokio::select! {
        served = listening.serve() => served?,
        () = work => {}
    }
    Ok(Output::new("", serde_json::Value::Null))
}

impl Sample {
    fn new(is_full: bool) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("takeover-demo-").tempdir();
        let folder = folder.map_err(|error| Error::file(&std::env::temp_dir(), &error))?.keep();
        let project = folder.join("scripted-demo");
        let more = |name| if name == "cases.sh" && !is_full { MORE_CASES } else { "" };
        sample::create(&project, FILES.map(|(name, text)| (name, [text, more(name)].concat())), "Add slug")?;
        terminal::aside(&format!(
            "This is a demonstration. The agents are SCRIPTED: no model is called, nothing is spent, and the costs are MADE UP.\n\
             The engine, git and the gate `sh test.sh` are real. The sample project is in {}.\n",
            project.display()
        ));
        terminal::aside("");
        let variables = vec![("XDG_STATE_HOME", folder.join("state")), ("XDG_CONFIG_HOME", folder.join("config"))];
        let host = Host::with_env(
            std::env::vars_os().chain(variables.iter().map(|(name, value)| (name.into(), value.into()))),
        );
        let takeover = Takeover::on(std::env::current_exe().into_iter().fold(host, Host::helper)).allow_no_sandbox();
        let own = takeover.stopper();
        tokio::spawn(async move {
            QUIET.stopper().stopped().await;
            own.stop();
        });
        Ok(Self { project, takeover, variables })
    }

    async fn start(&self, is_full: bool) -> Result<Engine> {
        let mut recipe =
            if is_full { Recipe::default() } else { Recipe::goal("Get the test suite passing").without_review() };
        recipe.plan = is_full.then(|| "plan.md".into());
        self.takeover.clone().observer(Progress(None)).start(&self.project, recipe).await
    }
}
