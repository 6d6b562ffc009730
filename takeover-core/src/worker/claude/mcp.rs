//! Looks up the MCP servers that the owner names. Their definitions may hold secrets, so only names are recorded.

use serde_json::{Map, Value};

use super::login::owners_state;
use crate::{Error, Host, Repository, Result, files};

/// The named servers, as Claude Code would find them in the owner's own checkout.
pub(super) fn servers(names: &[String], host: &Host, repository: &Repository) -> Result<Map<String, Value>> {
    if names.is_empty() {
        return Ok(Map::new());
    }
    let read = |path: std::path::PathBuf| files::read_json::<Value>(&path).unwrap_or_default();
    let state = read(owners_state(host));
    let folders = [repository.project_folder(), repository.root().into()];
    let local = folders.iter().map(|folder| state["projects"][folder.to_string_lossy().as_ref()].clone());
    let scopes: Vec<_> =
        local.chain(folders.iter().map(|folder| read(folder.join(".mcp.json")))).chain([state.clone()]).collect();
    let find = |name: &String| {
        let server = scopes.iter().map(|scope| &scope["mcpServers"][name]).find(|server| server.is_object());
        let remedy = "Add it with `claude mcp add`, or correct the name. `claude mcp list` shows them.";
        server
            .map(|server| (name.clone(), server.clone()))
            .ok_or_else(|| Error::usage(format!("there is no MCP server `{name}`"), remedy))
    };
    names.iter().map(find).collect()
}
