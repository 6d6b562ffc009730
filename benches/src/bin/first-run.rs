//! Replays a commit of each of a list of projects through `takeover run`, with no flags but the ceilings.

use std::path::Path;
use std::process::ExitCode;

use takeover_benches::first_run::{Ending, Project};

const USAGE: &str = "Usage: first-run LIST LOGS
Each line of LIST is: CLONE COMMIT [the owner's own command that installs and tests it]
Each run's output is written to the folder LOGS.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let projects = match arguments.as_slice() {
        [list, logs] => {
            std::fs::create_dir_all(logs).map_err(|error| format!("{logs}: {error}")).and(read(Path::new(list)))
        }
        _ => Err(USAGE.into()),
    };
    let Ok(projects) = projects.inspect_err(|problem| eprintln!("{problem}")) else { return ExitCode::from(2) };
    let (mut green, mut done, mut in_vain) = (0, 0, 0);
    for project in &projects {
        let (name, replay) = (project.clone.file_name().unwrap_or_default().to_string_lossy(), project.replay());
        println!("{name:32} {replay}");
        std::fs::write(Path::new(&arguments[1]).join(format!("{name}.log")), &replay.log).unwrap();
        green += u32::from(replay.is_green_by_hand != Some(false));
        done += u32::from(replay.ending == Ending::Done);
        in_vain += u32::from(replay.ending == Ending::PaidInVain);
    }
    println!("{} projects, {green} not red by hand, {done} done, {in_vain} paid for in vain", projects.len());
    ExitCode::SUCCESS
}

fn read(list: &Path) -> Result<Vec<Project>, String> {
    let text = std::fs::read_to_string(list).map_err(|error| format!("{}: {error}", list.display()))?;
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let folder = list.parent().unwrap_or(Path::new("."));
    lines.map(|line| Project::parse(line, folder).ok_or(format!("`{line}` names no clone and commit"))).collect()
}
