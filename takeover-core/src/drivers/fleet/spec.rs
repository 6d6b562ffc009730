//! Who does what in a fleet, and whether they can do it together.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::claims::Pattern;
use crate::base::{Error, Result, Usd, text};
use crate::model::{Budget, Charter, Limit, Settings};
use crate::system::Repository;

const MOST_MEMBERS: usize = 200;
const MOST_CLAIMS: usize = 2000;

/// A fleet's members and ceilings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FleetSpec {
    /// The members. Those that are ready start in this order.
    pub members: Vec<Member>,
    /// What they may spend together. It can be passed by one response for each agent that is running at that moment.
    pub budget: Budget,
    /// The part of that which the owner gave outright, and which stands when the fleet's file is read again.
    #[serde(default)]
    pub given: Budget,
    /// How many work at once.
    pub jobs: usize,
}

/// One goal or plan in a fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its name, which is unique in the fleet.
    pub name: String,
    /// What it is for.
    pub charter: Charter,
    /// The files and folders that it may change, from the project's folder. `*` stands for part of a name, and `**`
    /// for any number of folders.
    pub claims: Vec<String>,
    /// The members that must be merged before it starts.
    pub needs: Vec<String>,
    /// The settings of its run. Its ceilings hold as well as the fleet's.
    pub settings: Settings,
}

impl Member {
    /// A member that waits for no other.
    pub fn new(
        name: &str,
        charter: impl Into<Charter>,
        claims: impl IntoIterator<Item = impl Into<String>>,
        settings: impl Into<Settings>,
    ) -> Self {
        let claims = claims.into_iter().map(Into::into).collect();
        Self {
            name: name.to_lowercase(),
            charter: charter.into(),
            claims,
            needs: Vec::new(),
            settings: settings.into(),
        }
    }

    /// Starts only when that member is merged.
    #[must_use]
    pub fn after(mut self, member: &str) -> Self {
        self.needs.push(member.to_lowercase());
        self
    }

    /// Its claims, and its plan, which the supervisor ticks off.
    fn territory(&self, repository: &Repository) -> Result<Territory> {
        let plan = self.charter.plan.iter().map(|file| repository.locate(&file.source));
        let plan = plan
            .map(|path| path.to_string_lossy().into_owned())
            .map(|path| Ok((path.clone(), Pattern::literal(&path))));
        self.claims.iter().map(|claim| Ok((claim.clone(), claim.parse()?))).chain(plan).collect()
    }
}

impl FleetSpec {
    /// Members that work four at a time, under one ceiling.
    pub fn new(usd: impl Into<Limit<Usd>>, members: impl IntoIterator<Item = Member>) -> Self {
        let budget = Budget { usd: usd.into().get(), tokens: None };
        Self { members: members.into_iter().collect(), budget, given: Budget::default(), jobs: 4 }
    }

    /// The member of that name.
    pub fn member(&self, name: &str) -> Result<&Member> {
        self.members.iter().find(|member| member.name == name).ok_or_else(|| {
            let names: Vec<_> = self.members.iter().map(|member| member.name.as_str()).collect();
            Error::usage(format!("there is no member `{name}`"), format!("There are these: {}.", names.join(", ")))
        })
    }

    /// A member's charter and settings as its run has them: told of its claims, and within the fleet's ceilings.
    pub fn terms(&self, member: &Member) -> (Charter, Settings) {
        let claims = format!(
            "Nothing is changed outside these paths, since others work beside you: {}",
            member.claims.join(", ")
        );
        let mut settings = member.settings.clone();
        let ceilings = &mut settings.ceilings;
        let budget = self.budget.within(Budget { usd: ceilings.usd.get(), tokens: ceilings.tokens });
        (ceilings.usd, ceilings.tokens) = (budget.usd.map_or(Limit::Unlimited, Limit::At), budget.tokens);
        let mut charter = member.charter.clone();
        // A goal is its own criterion only where there is no other.
        if charter.criteria.is_empty() && charter.plan.is_none() {
            charter.criteria.push(charter.goal.clone());
        }
        (charter.criterion(claims), settings)
    }

    /// Refuses bad names, members that wait for each other, and overlapping claims among those that can run together.
    pub fn check(&self, repository: &Repository) -> Result<()> {
        let claims: usize = self.members.iter().map(|member| member.claims.len()).sum();
        if !(1..=MOST_MEMBERS).contains(&self.members.len()) || claims > MOST_CLAIMS || self.jobs == 0 {
            let problem =
                format!("the fleet has {} members, {claims} claims and {} jobs", self.members.len(), self.jobs);
            return Err(Error::usage(problem, "It takes 1 to 200 members, up to 2,000 claims, and 1 job or more."));
        }
        let mut seen: Vec<(&Member, BTreeSet<&str>, Territory)> = Vec::new();
        for member in &self.members {
            self.check_alone(member)?;
            let (earlier, territory) = (self.waits_for(member)?, member.territory(repository)?);
            for (other, others_earlier, others_territory) in &seen {
                if !earlier.contains(other.name.as_str()) && !others_earlier.contains(member.name.as_str()) {
                    check_apart((other, others_territory), (member, &territory))?;
                }
            }
            seen.push((member, earlier, territory));
        }
        Ok(())
    }

    fn check_alone(&self, member: &Member) -> Result<()> {
        let refuse = |problem, remedy| Err(Error::usage(format!("the member `{}` {problem}", member.name), remedy));
        text::check_name("member", &member.name)?;
        if self.members.iter().filter(|other| other.name == member.name).count() > 1 {
            refuse("is there twice", "Give each a name of its own.")
        } else if member.claims.is_empty() {
            refuse("claims no path", r#"Say what it may change, such as claims = ["src/api/", "tests/test_api*.py"]."#)
        } else if !member.settings.project.services.is_empty() && self.jobs > 1 {
            refuse("needs services, which members at work together would share", "Run the fleet with --jobs 1.")
        } else {
            Ok(())
        }
    }

    /// Every member that is merged before this one starts.
    fn waits_for<'a>(&'a self, member: &'a Member) -> Result<BTreeSet<&'a str>> {
        let (mut found, mut trails) = (BTreeSet::new(), vec![(member, member.name.clone())]);
        while let Some((last, trail)) = trails.pop() {
            for need in &last.needs {
                let trail = format!("{trail} needs {need}");
                if *need == member.name {
                    return Err(Error::usage(
                        format!("members wait for each other: {trail}"),
                        "Remove one of those needs.",
                    ));
                }
                if found.insert(need.as_str()) {
                    trails.push((self.member(need)?, trail));
                }
            }
        }
        Ok(found)
    }
}

/// Each claim, as it was written and as it is read.
type Territory = Vec<(String, Pattern)>;

fn check_apart((one, ones): (&Member, &Territory), (other, others): (&Member, &Territory)) -> Result<()> {
    let mut pairs = ones.iter().flat_map(|ours| others.iter().map(move |theirs| (ours, theirs)));
    pairs.find(|(ours, theirs)| ours.1.overlaps(&theirs.1)).map_or(Ok(()), |((ours, _), (theirs, _))| {
        let (one, other) = (&one.name, &other.name);
        Err(Error::usage(
            format!("`{one}` claims {ours} and `{other}` claims {theirs}, which overlap, and the two can run together"),
            format!("Narrow the claims, or give `{other}` needs = [\"{one}\"]."),
        ))
    })
}
