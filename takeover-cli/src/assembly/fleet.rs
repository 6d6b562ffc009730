//! A fleet's file as a spec, and a member as an engine.

use std::path::Path;

use takeover_core::fleet::{FleetSpec, Member};
use takeover_core::{Builder, Error, Result};

use super::{Place, parts};
use crate::args::fleet::Limits;
use crate::config::{FleetFile, Options};
use crate::render::Labelled;

/// Flags over a member's table, over the top of the fleet's file, over `takeover.toml`.
pub async fn spec(file: &Path, limits: &Limits) -> Result<(Place, FleetSpec)> {
    let file = FleetFile::read(file)?;
    let (place, project) = Place::here().await?.configured(&mut Options::default()).await?;
    let all = file.options.over(&project.options.without_a_task())?;
    let Some(usd) = limits.max_usd.clone().or(all.max_usd.clone()) else {
        let remedy = "Put max_usd = 40 at the top of its file, and max_cycles = 8 for each member's cycles.";
        return Err(Error::usage("a fleet needs one ceiling on money", remedy));
    };
    let mut spec = FleetSpec::new(usd.value, []);
    spec.budget.tokens = limits.max_tokens.as_ref().or(all.max_tokens.as_ref()).and_then(|tokens| tokens.value.get());
    spec.jobs = limits.jobs.or(file.jobs).map_or(spec.jobs, usize::from);

    let all = Options { max_usd: "none".parse().ok(), max_tokens: None, ..all };
    for entry in file.members {
        let member = async {
            let options = place.layered(&limits.for_members(), &entry.options.over(&all)?).await?;
            let mut settings = place.settings(&options)?;
            settings.parts = super::record(&options, &Options::default())?;
            let member = Member::new(&entry.name, place.charter(&options)?, &entry.claims, settings);
            Ok(entry.needs.iter().fold(member, |member, need| member.after(need)))
        };
        spec.members.push(member.await.map_err(|error| about(&entry.name, &error))?);
    }
    spec.check(&place.repository).map(|()| (place, spec))
}

/// A spec with flags on top.
pub fn amend(spec: &mut FleetSpec, limits: &Limits) -> Result<()> {
    limits.max_usd.iter().for_each(|usd| spec.budget.usd = usd.value.get());
    limits.max_tokens.iter().for_each(|tokens| spec.budget.tokens = tokens.value.get());
    spec.jobs = limits.jobs.map_or(spec.jobs, usize::from);
    for member in &mut spec.members {
        member.settings = super::amended(&member.settings, &limits.for_members())?;
    }
    Ok(())
}

/// A member's engine, with the gates of those already merged beside its own.
pub fn builder(folder: &Path, member: &Member, merged: &[&Member]) -> Result<Builder> {
    let (mut options, _) = super::recall(&member.settings)?;
    for other in merged {
        let theirs: Vec<_> =
            super::recall(&other.settings)?.0.gates.into_iter().filter(|gate| !options.gates.contains(gate)).collect();
        options.gates.extend(theirs);
    }
    Ok(parts::builder(folder, &options)?.observer(Labelled(member.name.clone())))
}

pub fn about(member: &str, error: &Error) -> Error {
    Error::usage(format!("member `{member}`: {error}"), error.remedy().unwrap_or_default())
}
