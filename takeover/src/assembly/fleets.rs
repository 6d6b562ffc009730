//! Fleets whose members follow recipes.

use std::path::Path;

use takeover_core::fleet::{Fleet, FleetSpec, FleetStatus, FleetSupervisor, Member};
use takeover_core::{Builder, Error, Limit, PreparedRun, Repository, Result};

use super::Takeover;
use crate::notify::Notice;
use crate::recipe::{FleetFile, FleetLimits, Recipe, Resolved, Stored, add_new};

impl Takeover {
    /// Reads a fleet's file: `limits` over a member's table, over the top of the file, over `takeover.toml`. Returns the
    /// project too, for [`Fleet::create`].
    pub async fn read_fleet(
        &self,
        repository: &Repository,
        file: &Path,
        limits: &FleetLimits,
    ) -> Result<(Repository, FleetSpec)> {
        let file = FleetFile::read(file)?;
        let (repository, project) = Recipe::default().find_project(repository).await?;
        let all = file.recipe.over(&project.recipe.without_a_task())?;
        let Some(usd) = limits.max_usd.clone().or(all.max_usd.clone()) else {
            let remedy = "Put max_usd = 40 at the top of its file, and max_cycles = 8 for each member's cycles.";
            return Err(Error::usage("a fleet needs one ceiling on money", remedy));
        };
        let mut spec = FleetSpec::new(usd.value, []);
        spec.budget.tokens =
            limits.max_tokens.as_ref().or(all.max_tokens.as_ref()).and_then(|tokens| tokens.value.get());
        spec.jobs = limits.jobs.or(file.jobs).map_or(spec.jobs, usize::from);

        let all = Recipe { max_usd: Some(Limit::Unlimited.into()), max_tokens: None, ..all };
        for entry in file.members {
            let member = async {
                let Resolved { recipe, .. } =
                    limits.for_members().resolve_over(&entry.recipe.over(&all)?, repository.clone()).await?;
                let (settings, charter) = (recipe.settings(&repository)?, recipe.charter(&repository)?);
                let member =
                    Member::new(&entry.name, charter, &entry.claims, self.record(settings, recipe, Recipe::default())?);
                Ok(entry.needs.iter().fold(member, |member, need| member.after(need)))
            };
            spec.members.push(member.await.map_err(|error| about(&entry.name, &error))?);
        }
        spec.check(&repository).map(|()| (repository, spec))
    }

    /// Reads the file of a fleet with the spec `old` again. The flags that it was given still beat the file.
    pub async fn reread_fleet(
        &self,
        repository: &Repository,
        file: &Path,
        limits: &FleetLimits,
        old: FleetSpec,
    ) -> Result<FleetSpec> {
        let Some(member) = old.members.first() else { return Ok(old) };
        let given = Stored::of(&member.settings)?.given;
        let ceilings = FleetLimits {
            max_usd: limits.max_usd.clone().or(old.given.usd.map(|usd| Limit::At(usd).into())),
            max_tokens: old.given.tokens.map(|tokens| Limit::At(tokens).into()),
            max_cycles: limits.max_cycles.clone().or(given.max_cycles.clone()),
            ..FleetLimits::default()
        };
        let (_, mut spec) = self.read_fleet(repository, file, &ceilings).await?;
        spec.given = old.given;
        for new in &mut spec.members {
            new.settings = given.amend(&new.settings)?;
            // Read again, a time of day would move on to tomorrow.
            if given.until.is_some() {
                new.settings.ceilings.until = member.settings.ceilings.until;
            }
        }
        Ok(spec)
    }

    /// Puts `limits` on top of a spec, and records [who pays](Self::who_pays).
    pub async fn settle_fleet(&self, mut spec: FleetSpec, mut limits: FleetLimits) -> Result<FleetSpec> {
        for member in &spec.members {
            if limits.pay.is_none() {
                limits.pay = self.who_pays(&Recipe::of(&member.settings)?).await?;
            }
        }
        limits.amend(&mut spec).map(|()| spec)
    }

    /// Works out what each member's run would do, and refuses one that cannot work. Nothing is written or spent.
    pub async fn prepare_fleet(&self, repository: &Repository, spec: &FleetSpec) -> Result<Vec<PreparedRun>> {
        let propose = |member: &Member| {
            let ((charter, settings), builder) =
                (spec.terms(member), self.member_builder(&repository.project_folder(), member, &[]));
            tokio::spawn(async { builder?.propose(charter, settings).await })
        };
        let mut runs = Vec::new();
        for members in spec.members.chunks(spec.jobs) {
            for (member, task) in members.iter().zip(members.iter().map(propose).collect::<Vec<_>>()) {
                let run = task.await.unwrap_or_else(|panic| Err(Error::fault(panic, "Try again.")));
                runs.push(run.map_err(|error| about(&member.name, &error))?);
            }
        }
        Ok(runs)
    }

    /// Works a fleet until every member is merged or can go no further.
    pub async fn run_fleet(&self, fleet: &Fleet) -> Result<FleetStatus> {
        let (this, folder) = (self.clone(), fleet.project_folder()?);
        let assemble = move |member: &Member, merged: &[&Member]| this.member_builder(&folder, member, merged);
        let supervisor = FleetSupervisor::claim(fleet.clone(), assemble).await?;
        let status = self.passing_on_a_stop(supervisor.stopper(), supervisor.run()).await?;
        self.tell(Notice::of_fleet(&status, &fleet.project_folder()?));
        Ok(status)
    }

    /// A member's parts, with the gates of those already merged beside its own.
    fn member_builder(&self, folder: &Path, member: &Member, merged: &[&Member]) -> Result<Builder> {
        let mut recipe = self.admit(Stored::of(&member.settings)?)?;
        for other in merged {
            add_new(Recipe::of(&other.settings)?.gates, &mut recipe.gates);
        }
        if recipe.gates.len() > 1 {
            recipe.gates.retain(|gate| !gate.eq_ignore_ascii_case("none"));
        }
        self.builder(folder, &recipe)
    }
}

fn about(member: &str, error: &Error) -> Error {
    Error::usage(format!("member `{member}`: {error}"), error.remedy().unwrap_or_default())
}
