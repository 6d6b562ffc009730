//! A run's pull request: [offering](offer) the work in it, and [following](Follower) it to its merge.

mod description;
mod feedback;
mod follower;
mod lookout;
mod readiness;
pub(crate) mod replies;
mod upsets;

use description::Description;
pub use follower::Follower;
pub use lookout::Lookout;
use takeover_core::{
    Clash, Commit, Delivery, Error, Heads, Landing, MergeChecks, PullRequest, PullState, Pushed, Reopening, Result,
    Target,
};

use crate::forge::{Forge, Pull};

/// What [`offer`] came to.
#[derive(Debug)]
#[must_use = "nothing may have been pushed"]
pub enum Offer {
    /// The pull request has the work.
    Made {
        /// Where it stands.
        pull: PullRequest,
        /// What it took.
        effect: Effect,
        /// Why it is a draft although the work is complete, if that is because of its base.
        clash: Option<Clash>,
    },
    /// The work does not go together with what the remote has, so nothing was pushed.
    Withheld(Clash),
    /// A hook or the remote refused the push, in these words.
    Refused(String),
}

/// What it took for a pull request to have the work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It was opened.
    Opened,
    /// Commits were added to it.
    Pushed,
    /// It had the work already.
    Nothing,
}

/// Pushes the work, and opens its pull request or brings that up to date. It is safe to repeat.
pub async fn offer(landing: &Landing, target: &Target, forge: &dyn Forge, checks: MergeChecks<'_>) -> Result<Offer> {
    let (control, known, work) =
        (landing.run().control(), landing.state().pull_request.as_ref(), landing.work().clone());
    // This also shows, before anything is pushed, that the forge takes the login.
    let found = match (forge.find().await?, known) {
        // Someone may have given it another base.
        (None, Some(known)) if known.state == PullState::Open => {
            Some((known.url.clone(), forge.pull(&known.url).await?.state))
        }
        // Of several that are over, a forge may name the first.
        (Some((url, PullState::Merged | PullState::Closed)), Some(known))
            if (url.len(), &url) < (known.url.len(), &known.url) =>
        {
            Some((known.url.clone(), forge.pull(&known.url).await?.state))
        }
        (found, _) => found,
    };
    let open = match found {
        Some((url, PullState::Closed)) => {
            return Err(Error::usage(format!("its pull request was closed: {url}"), "Reopen that, and try again."));
        }
        Some((url, state @ PullState::Merged)) if known.is_none_or(|it| it.work == work) => {
            let commit = known.map_or(&work, |it| &it.commit).clone();
            let lacks_work = lacks_work(landing, &url, target, forge, checks).await?;
            let pull =
                PullRequest { url, state, draft: false, commit, work: work.clone(), waits_for: None, lacks_work };
            control.report(Delivery::Seen(pull.clone())).await?;
            if !lacks_work {
                return Ok(Offer::Made { pull, effect: Effect::Nothing, clash: None });
            } else if landing.run().repository().heads(target).await?.branch.is_some_and(|head| head != pull.commit) {
                return Err(Error::usage(
                    format!("others changed its pull request, and merged it without the work: {}", pull.url),
                    format!("Delete the branch {} there and try again, or use a plain `accept`.", target.branch),
                ));
            }
            None
        }
        Some((url, state @ PullState::Merged)) => {
            if let Some(known) = known.filter(|it| it.url == url && !it.lacks_work) {
                note_early_merge(landing, &url, target, forge).await?;
                if known.state != state {
                    control.report(Delivery::Seen(known.now(state))).await?;
                }
            }
            None
        }
        found => found.map(|(url, _)| url),
    };
    let heads = landing.run().repository().heads(target).await?;
    if let Some(head) = heads.branch.as_ref().filter(|_| open.is_some()) {
        refuse_if_wiped(landing, head).await?;
    }
    let commit = match landing.push(target, &heads, checks).await? {
        Pushed::At(commit) => commit,
        Pushed::Withheld(clash) => return Ok(Offer::Withheld(clash)),
        Pushed::Refused(reason) => return Ok(Offer::Refused(reason)),
    };
    let clash = match &heads.base {
        Some(base) => landing.clash(&commit, base, landing.is_complete().then_some(checks)).await?,
        None => None,
    };
    let draft = !landing.is_complete() || clash.is_some() || heads.base.is_none();
    let description = Description::of(landing, target, clash.as_ref()).await?;
    let (url, effect) = match open {
        Some(url) => {
            let text = forge.text(&url).await?;
            if description.updating(&text) != text {
                forge.set_text(&url, &description.updating(&text)).await?;
            }
            // Otherwise it stays as people have left it.
            if draft || known.is_none_or(|it| it.draft) {
                forge.set_draft(&url, draft).await?;
            }
            (url, if heads.branch.as_ref() == Some(&commit) { Effect::Nothing } else { Effect::Pushed })
        }
        None => {
            let template = description::template(landing, heads.base.as_ref()).await?;
            let url = match forge.open(&description.title, &description.filling(&template), draft).await {
                // An earlier request that timed out may have taken effect only now.
                Err(error) => match forge.find().await {
                    Ok(Some((url, PullState::Open))) => url,
                    _ => return Err(error),
                },
                opened => opened?,
            };
            (url, Effect::Opened)
        }
    };
    let pull = PullRequest { url, state: PullState::Open, draft, commit, work, waits_for: None, lacks_work: false };
    let is_news = known.is_none_or(|it| it.url != pull.url);
    control.report(if is_news { Delivery::Opened(pull.clone()) } else { Delivery::Seen(pull.clone()) }).await?;
    Ok(Offer::Made { pull, effect, clash })
}

/// What a revision must first take in, so that its worker and its judge see what will be merged. If the remote is out
/// of reach, the push will say so.
pub(crate) async fn others_commits(landing: &Landing) -> Result<Reopening> {
    let pull = landing.state().pull_request.as_ref().filter(|it| it.state == PullState::Open);
    let heads = async { landing.run().repository().heads(&landing.target().await?).await };
    if let Some(pull) = pull
        && let Ok(Heads { branch: Some(head), base: Some(base), .. }) = heads.await
        && head != pull.commit
        && upsets::of_history(landing, pull, &head, &base).await?.is_none()
    {
        refuse_if_wiped(landing, &head).await?;
        return Ok(taking_in(head, base));
    }
    Ok(Reopening::default())
}

fn taking_in(head: Commit, base: Commit) -> Reopening {
    Reopening { theirs: Some(head), base: Some(base), ..Reopening::default() }
}

async fn refuse_if_wiped(landing: &Landing, head: &Commit) -> Result<()> {
    landing.wiped(head).await?.map_or(Ok(()), |wiped| {
        Err(Error::usage(
            format!("others have pushed, and nothing is left in the pull request of \"{}\"", wiped.task),
            "Put that back on its branch, or run `takeover follow`, which asks you whether it is meant.",
        ))
    })
}

/// For a pull request that was merged before the latest work was pushed.
async fn note_early_merge(landing: &Landing, url: &str, target: &Target, forge: &dyn Forge) -> Result<()> {
    let (pull, heads) = (forge.pull(url).await?, landing.run().repository().heads(target).await);
    match (pull.merged_as, heads) {
        (Some(merge), Ok(Heads { base: Some(base), .. })) => landing.note_early_merge(&merge, &base).await,
        _ => Ok(()),
    }
}

/// Whether a pull request that is merged has failed to bring the work to the target's base.
async fn lacks_work(
    landing: &Landing,
    url: &str,
    target: &Target,
    forge: &dyn Forge,
    checks: MergeChecks<'_>,
) -> Result<bool> {
    let Pull { merged_as: Some(merge), head, .. } = forge.pull(url).await? else { return Ok(false) };
    match landing.run().repository().heads(target).await.map(|heads| heads.base) {
        Ok(Some(base)) => Ok(!landing.has_arrived(&merge, &head.unwrap_or_default(), &base, checks).await?),
        Ok(None) => Err(Error::could_not_run("the base is out of reach")),
        // The base has since been merged and deleted in its turn.
        Err(Error::Usage { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}
