//! `completions` and `man`: the help text in other forms.

use std::path::Path;

use clap::CommandFactory;
use serde_json::json;
use takeover::{Error, Result};

use crate::args::Cli;
use crate::render::Output;

pub fn completions(shell: clap_complete::Shell) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "takeover", &mut script);
    let script = String::from_utf8_lossy(&script);
    Output::new(script.as_ref(), json!({ "script": script }))
}

pub fn man(folder: Option<&Path>) -> Result<Output> {
    let Some(folder) = folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command())
            .render(&mut page)
            .map_err(|error| Error::file("takeover.1".as_ref(), &error))?;
        let page = String::from_utf8_lossy(&page);
        return Ok(Output::new(page.as_ref(), json!({ "page": page })));
    };
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| Error::file(folder, &error))?;
    Ok(Output::new(format!("The man pages are in {}", folder.display()), json!({ "path": folder.to_string_lossy() })))
}
