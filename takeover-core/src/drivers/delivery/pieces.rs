//! Turns a run's history into the commits that the owner gets: verified trees, real messages, and no snapshot.

use crate::base::Result;
use crate::model::message::Style;
use crate::model::{Commit, Conclusion, Event, Next, PullState, Record, RunKind, State};
use crate::system::{Delivered, Repository};

/// More of the worker's accounts would bury the message.
const ACCOUNTS_SHOWN: usize = 5;

/// Work that was accepted at one time.
#[derive(Clone)]
pub(super) struct Piece {
    pub(super) work: Commit,
    /// The owner's commit that it builds on.
    pub(super) base: Commit,
    /// What others had pushed to the pull request by then.
    pub(super) theirs: Option<Commit>,
    pub(super) task: String,
    /// What the owner asked for in revisions, or in each wording of a loop's prompt.
    pub(super) revisions: Vec<String>,
    pub(super) accounts: Vec<String>,
    /// It shares a commit with the piece before, unless that has been delivered.
    pub(super) is_amendment: bool,
    pub(super) is_verified: bool,
}

impl Piece {
    /// A run's, oldest first, and where it stands.
    pub(super) fn all(records: &[Record]) -> Result<(State, Vec<Self>)> {
        let mut pieces = Vec::new();
        let state = State::replay_with(records, |record, state| {
            if let Event::Concluded(Conclusion { next: Next::Accept { commit, .. }, .. }) = &record.event
                && let Some(turn) = &state.last_turn
            {
                let item =
                    state.items.iter().find(|item| item.number == turn.item).map(|it| it.in_full()).unwrap_or_default();
                // A loop's prompt may have been edited.
                let is_ordered =
                    state.kind == RunKind::Loop || state.revision_of(turn.item).is_some_and(|it| !it.order.is_empty());
                pieces.push(Self {
                    revisions: Vec::from_iter((is_ordered && !turn.is_simplifying).then(|| item.clone())),
                    task: match () {
                        () if turn.is_simplifying => format!("Simplify the work on: {item}"),
                        () if item == state.charter.goal => state.charter.for_the_forge(),
                        () => item,
                    },
                    accounts: turn.report.iter().map(|report| report.summary.clone()).collect(),
                    is_amendment: state.charter.plan.is_none()
                        || turn.is_simplifying
                        || state.closing == Some(turn.item),
                    ..Self::at(commit, state)
                });
            }
        })?;
        Ok((state, pieces))
    }

    pub(super) fn at(work: &Commit, state: &State) -> Self {
        Self {
            work: work.clone(),
            base: state.base.clone(),
            theirs: state.revisions.iter().rev().find_map(|it| it.revision.theirs.clone()),
            task: state.charter.for_the_forge(),
            revisions: Vec::new(),
            accounts: Vec::new(),
            is_amendment: true,
            is_verified: true,
        }
    }

    pub(super) fn followed_by(self, later: Self) -> Self {
        let mut accounts = [self.accounts, later.accounts].concat();
        accounts.drain(..accounts.len().saturating_sub(ACCOUNTS_SHOWN));
        let mut revisions = [self.revisions, later.revisions].concat();
        revisions.dedup();
        Self { task: self.task, revisions, accounts, ..later }
    }
}

/// Commits that are ready to go out.
pub(super) struct Packed {
    pub(super) tip: Commit,
    pub(super) conflicts: Vec<String>,
    /// Where the work that is new begins.
    pub(super) start: Commit,
    pub(super) deliveries: Vec<Delivered>,
}

pub(super) struct Packer<'a> {
    pub(super) repository: &'a Repository,
    pub(super) state: &'a State,
    /// The run's or the fleet's.
    pub(super) id: &'a str,
    pub(super) goal: &'a str,
    /// There is at least one.
    pub(super) pieces: &'a [Piece],
    pub(super) work: &'a Commit,
}

impl Packer<'_> {
    /// Commits for the work that neither `onto` nor `also` has. They bring in no other commit that those lack.
    pub(super) async fn pack(&self, onto: &Commit, also: Option<&Commit>) -> Result<Packed> {
        let (repository, known) = (self.repository, [onto].into_iter().chain(also).collect::<Vec<_>>());
        let out = repository.deliveries(self.id, &known.iter().map(|it| it.as_str()).collect::<Vec<_>>()).await?;
        let unknown = repository.beyond(self.work, &known).await?;
        let mut arrived: Vec<_> = known.into_iter().chain(out.iter().map(|it| &it.work)).collect();
        let rewritten =
            if also.is_none() { self.rewritten(&arrived, onto).await? } else { self.overwritten(onto).await? };
        arrived.extend(rewritten);
        let new = repository.beyond(self.work, &arrived).await?;
        let pieces = folded(self.pieces.iter().filter(|it| new.contains(&it.work)).cloned());
        let Some(whole) = pieces.iter().cloned().reduce(Piece::followed_by) else {
            // What was forced over the work stands for it from now on.
            let standing = rewritten.and(also).map(|_| Delivered { work: self.work.clone(), commit: onto.clone() });
            let (tip, start, deliveries) = (onto.clone(), self.work.clone(), Vec::from_iter(standing));
            return Ok(Packed { tip, conflicts: Vec::new(), start, deliveries });
        };
        let by_hand = self.pieces.iter().rev().map(|it| &it.work).find(|it| !unknown.contains(it));
        let (source, parent) = match self.latest(&out).await? {
            _ if rewritten.is_some() => (rewritten, None),
            Some((source, None)) => (Some(source), self.taken_in(&pieces[0], source).await?),
            Some((source, parent)) => (Some(source), parent),
            None => (by_hand, by_hand),
        };
        let start = match source {
            Some(source) if repository.is_ancestor(whole.base.as_str(), source.as_str()).await? => source.clone(),
            _ => whole.base.clone(),
        };
        let style = Style::of(&repository.subjects(&whole.base).await?);
        let is_grounded = |it: &Piece| it.theirs.iter().chain([&it.base]).all(|it| !unknown.contains(it));
        if pieces.iter().all(is_grounded) && source.is_some() == parent.is_some() {
            let deliveries = self.chain(&pieces, parent, style).await?;
            let tip = deliveries.last().map_or(onto, |it| &it.commit).clone();
            return Ok(Packed { tip, conflicts: Vec::new(), start, deliveries });
        }
        // The work builds on commits that were dropped or never pushed, so only its own change goes.
        let whole = match self.pieces.iter().filter(|it| new.contains(&it.work)).cloned().reduce(Piece::followed_by) {
            Some(all) if pieces.len() > 1 || (source.is_none() && all.theirs.is_some()) => {
                Piece { task: self.goal.into(), ..all }
            }
            _ => whole,
        };
        let start = match source.filter(|source| **source != start) {
            Some(source) => self.carried_onto(&start, source).await?.unwrap_or(start),
            None => start,
        };
        let mut moved = repository.transplant(&start, self.work, onto, "takeover: the work alone").await?;
        repository.settle_plan(&mut moved, self.state, self.work, onto).await?;
        let tip = self.commit(&Piece { work: moved.commit, ..whole }, &[onto], style).await?;
        let deliveries = vec![Delivered { work: self.work.clone(), commit: tip.clone() }];
        Ok(Packed { tip, conflicts: moved.conflicts, start, deliveries })
    }

    /// Delivered work on a later base that lacks it. Only what differs from that is new: to deliver the rest again would
    /// undo what people have done to it since.
    async fn carried_onto(&self, base: &Commit, source: &Commit) -> Result<Option<Commit>> {
        let (repository, piece) = (self.repository, self.pieces.iter().find(|it| it.work == *source));
        let Some(piece) = piece else { return Ok(None) };
        if repository.has_received(base.as_str(), source).await? {
            return Ok(None);
        }
        let mut carried = repository.transplant(&piece.base, source, base, "takeover: delivered work").await?;
        repository.settle_plan(&mut carried, self.state, source, base).await?;
        Ok(carried.conflicts.is_empty().then_some(carried.commit))
    }

    /// The head of the pull request that a piece has merged, if that had the earlier work `source`.
    async fn taken_in<'a>(&self, piece: &'a Piece, source: &Commit) -> Result<Option<&'a Commit>> {
        let Some(theirs) = &piece.theirs else { return Ok(None) };
        Ok(self.repository.has_received(theirs.as_str(), source).await?.then_some(theirs))
    }

    /// The latest work that was delivered, and that `onto` has in another commit, as after an amend or a squash.
    async fn rewritten(&self, arrived: &[&Commit], onto: &Commit) -> Result<Option<&Commit>> {
        let delivered = self.repository.deliveries(self.id, &[]).await?;
        for Piece { work, base, .. } in
            self.pieces.iter().rev().filter(|it| delivered.iter().any(|out| out.work == it.work))
        {
            if !self.repository.beyond(work, arrived).await?.contains(work) {
                break;
            } else if self.repository.holds_change(base, work, onto).await? {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    /// What the run last knew its pull request to have, if others have since forced `head` over that. To deliver it again
    /// would bring back what they took out.
    async fn overwritten(&self, head: &Commit) -> Result<Option<&Commit>> {
        let (repository, state) = (self.repository, self.state);
        let Some(pull) = state.pull_request.as_ref().filter(|it| it.state != PullState::Merged) else {
            return Ok(None);
        };
        let unpushed = repository.beyond(self.work, &[&pull.work]).await?;
        let (seen, source) = match self.pieces.last().and_then(|it| it.theirs.as_ref()) {
            Some(theirs) if unpushed.contains(theirs) => (theirs, theirs),
            // They went back to a commit that the work had before.
            Some(theirs) if state.others_pushes().iter().any(|(_, merge)| unpushed.contains(merge)) => {
                (&pull.commit, theirs)
            }
            _ => (&pull.commit, &pull.work),
        };
        let replaces_its_draft = repository.resolve(&draft_ref(self.id, seen)).await?.is_some()
            && repository.resolve(&format!("{seen}^")).await?.as_ref() == Some(head);
        let is_overwritten = !replaces_its_draft
            && !repository.is_ancestor(seen.as_str(), head.as_str()).await?
            && !repository.is_undone(&pull.work, &state.base, head).await?;
        Ok(is_overwritten.then_some(source))
    }

    /// The work that was delivered last, and a commit of it on which the rest can follow.
    async fn latest<'a>(&self, out: &'a [Delivered]) -> Result<Option<(&'a Commit, Option<&'a Commit>)>> {
        let repository = self.repository;
        let tips = repository.independent(out.iter().map(|it| &it.commit).collect()).await?;
        let works = out.iter().filter(|it| tips.contains(&&it.commit)).map(|it| &it.work);
        let Some(&source) = repository.independent(works.collect()).await?.first() else { return Ok(None) };
        for Delivered { commit, .. } in out.iter().filter(|it| it.work == *source) {
            if repository.tree(commit).await? == repository.tree(source).await? || self.is_moved(source, commit).await?
            {
                return Ok(Some((source, Some(commit))));
            }
        }
        Ok(Some((source, None)))
    }

    /// Whether `commit` makes just the change of `source`, on a commit that the work has. People may have amended it.
    async fn is_moved(&self, source: &Commit, commit: &Commit) -> Result<bool> {
        let (repository, piece) = (self.repository, self.pieces.iter().find(|it| it.work == *source));
        let (Some(piece), Some(parent)) = (piece, repository.resolve(&format!("{commit}^")).await?) else {
            return Ok(false);
        };
        Ok(repository.is_ancestor(parent.as_str(), self.work.as_str()).await?
            && repository.holds_change(&parent, commit, source).await?
            && repository.holds_change(&piece.base, source, commit).await?)
    }

    async fn chain(&self, pieces: &[Piece], parent: Option<&Commit>, style: Style) -> Result<Vec<Delivered>> {
        let mut chain: Vec<Delivered> = Vec::new();
        for piece in pieces {
            let parent = chain.last().map(|it| &it.commit).or(parent);
            let parents = parent.into_iter().chain(&piece.theirs).chain([&piece.base]).collect();
            let commit = self.commit(piece, &self.repository.independent(parents).await?, style).await?;
            chain.push(Delivered { work: piece.work.clone(), commit });
        }
        Ok(chain)
    }

    async fn commit(&self, piece: &Piece, parents: &[&Commit], style: Style) -> Result<Commit> {
        let (repository, first) = (self.repository, parents.first().copied().unwrap_or(&piece.base));
        let paths: Vec<_> = repository.changes(first, &piece.work).await?.into_iter().map(|it| it.path).collect();
        if paths.is_empty() && parents.len() == 1 {
            return Ok(first.clone());
        }
        let ending =
            format!("{} by takeover, in run {}.", if piece.is_verified { "Verified" } else { "NOT verified" }, self.id);
        let mask = |words: &String| repository.host.secrets().mask(words);
        let accounts: Vec<_> = piece.accounts.iter().map(mask).collect();
        let revisions = piece.revisions.iter().filter(|it| **it != piece.task);
        let task = revisions.fold(piece.task.clone(), |task, revision| format!("{task}\n\nRevised: {revision}"));
        repository.commit_as_owner(&piece.work, parents, &style.message(&mask(&task), &paths, &accounts, &ending)).await
    }
}

/// The ref that names the unverified work from which a draft was made.
pub(super) fn draft_ref(run: &str, draft: &Commit) -> String {
    format!("refs/takeover/{run}/drafts/{draft}")
}

/// One piece for each commit that is to be made.
fn folded(pieces: impl Iterator<Item = Piece>) -> Vec<Piece> {
    let mut all: Vec<Piece> = Vec::new();
    for piece in pieces {
        // What others pushed holds the earlier pieces, even if they have rewritten them.
        all.retain(|earlier| earlier.theirs == piece.theirs);
        let earlier = all.pop_if(|_| piece.is_amendment);
        all.push(earlier.into_iter().fold(piece, |piece, earlier| earlier.followed_by(piece)));
    }
    all
}
