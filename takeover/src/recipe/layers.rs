//! Putting one recipe on top of another.

use std::path::Path;

use serde_json::{Map, Value};
use takeover_core::claude::Seat;
use takeover_core::{Error, Result};

use super::Recipe;

const GOALS: [&str; 4] = ["goal", "goal_file", "plan", "sections"];

impl Recipe {
    /// The options that are given, by key.
    pub fn given(&self) -> Result<Map<String, Value>> {
        let Value::Object(mut given) = serde_json::to_value(self).map_err(unreadable)? else { return Ok(Map::new()) };
        drop_empty(&mut given);
        Ok(given)
    }

    /// The keys of a lower layer that these options replace without naming them.
    pub(super) fn displaces(&self, lower: &Self) -> Vec<&'static str> {
        let mut keys = Vec::new();
        if self.has_goal() && lower.has_goal() {
            keys.extend(GOALS.into_iter().chain(["criteria"]));
        }
        if !self.gates.is_empty() {
            keys.extend(["checks", "detected_gates"]);
        }
        if !self.holdouts.is_empty() && self.holdouts().is_empty() {
            keys.push("holdout_paths");
        }
        if self.roles.iter().any(|(seat, _)| *seat == Seat::Orchestrator) {
            keys.extend(["model", "effort"]);
        }
        keys.extend(self.model.iter().filter(|route| route.effort.is_some()).map(|_| "effort"));
        keys
    }

    /// The checks, unless they are turned off.
    pub fn checks(&self) -> Vec<String> {
        without_none(&self.checks)
    }

    /// The held-out gates, unless they are turned off.
    pub fn holdouts(&self) -> Vec<String> {
        without_none(&self.holdouts)
    }

    /// Whether it says anything of what is to be done, as against how.
    pub fn has_task(&self) -> bool {
        self.has_goal() || !self.criteria.is_empty() || !self.sections.is_empty()
    }

    pub(crate) fn has_goal(&self) -> bool {
        self.goal.is_some() || self.goal_file.is_some() || self.plan.is_some()
    }

    /// A file's options, for something other than the run that it describes.
    #[must_use]
    pub fn without_a_task(self) -> Self {
        Self {
            goal: None,
            goal_file: None,
            plan: None,
            sections: Vec::new(),
            criteria: Vec::new(),
            until: None,
            ..self
        }
    }

    /// These options on top of `lower`. A list replaces a list, but roles are replaced one by one, and hosts are added.
    pub fn over(&self, lower: &Self) -> Result<Self> {
        let (mut merged, displaced) = (lower.given()?, self.displaces(lower));
        merged.retain(|key, _| !displaced.contains(&key.as_str()));
        let roles = [lower.roles.clone(), self.roles.clone()].concat();
        let added = self.allow_hosts.iter().filter(|host| !lower.allow_hosts.contains(host));
        let allow_hosts = lower.allow_hosts.iter().chain(added).cloned().collect();
        merged.extend(Self { roles, allow_hosts, ..self.clone() }.given()?);
        serde_json::from_value(merged.into()).map_err(unreadable)
    }

    /// Makes it mean the same from any folder, given that it was written in this one, and spells out the short forms.
    pub fn written_in(&mut self, folder: &Path) {
        let pins = [(Seat::Orchestrator, self.implementer.take()), (Seat::Verify, self.checker.take())];
        self.roles.extend(pins.into_iter().filter_map(|(seat, route)| Some((seat, route?))));
        let paths =
            self.goal_file.iter_mut().chain(&mut self.plan).chain(&mut self.add_dirs).chain(&mut self.holdout_paths);
        paths.filter(|path| !path.starts_with("~")).for_each(|path| *path = folder.join(&*path));
    }
}

fn without_none(commands: &[String]) -> Vec<String> {
    commands.iter().filter(|command| !command.eq_ignore_ascii_case("none")).cloned().collect()
}

fn drop_empty(table: &mut Map<String, Value>) {
    table.values_mut().filter_map(Value::as_object_mut).for_each(drop_empty);
    table.retain(|_, value| {
        !(value.is_null() || *value == Value::Array(Vec::new()) || *value == Value::Object(Map::new()))
    });
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::usage(format!("the options cannot be used: {error}"), "Correct them, and try again.")
}
