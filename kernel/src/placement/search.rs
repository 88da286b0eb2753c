//! Finding the best node on which a plain request fits now.

use super::cache::{Cache, Subject, Tree};
use super::custom::{Batch, NodeScore};
use super::domains;
use super::label_index::LabelIndex;
use super::scope::Scope;
use super::score::{Rank, Score, Scorer};
use crate::Result;
use crate::matching::{
    Basis, Extent, Tightest, block_passing, block_range, first_test, fit, lacks_a_pool, lanes,
    node_passes, short_pools, vectorised,
};
use crate::state::{Align, Ask, BLOCK, Capacity, Label, Request, ResourceKind, State};
use crate::storage::{bit, ones, tables};

#[derive(Clone, Copy)]
pub(super) struct Query<'q> {
    pub slot: u32,
    pub request: &'q Request<'q>,
    pub score: Score,
    pub extent: Extent,
    /// Whether the same search is about to be made again, as for a gang.
    pub repeats: bool,
    /// A label that the request insists on, if it is worth looking up which nodes have it.
    pub pin: Option<Label>,
}

impl Query<'_> {
    /// An exclusive request leaves nothing of any node, so the smallest loses the least.
    #[inline(always)]
    fn with_useful_score(self) -> Self {
        let is_by_size = self.request.exclusive && self.score == Score::Learned;
        Self { score: if is_by_size { Score::BestFit } else { self.score }, ..self }
    }
}

tables! {
    pub(crate) struct Search<'a>(capacity: &Capacity) {
        pub scope: Scope<'a> = capacity,
        pub scorer: Scorer<'a> = capacity,
        pub pins: LabelIndex<'a> = capacity,
        cache: Cache<'a> = capacity,
        batch: Batch<'a> = capacity,
        ;
        pub score: Score,
        pub scalar_only: bool,
    }
}

/// One query against the nodes as they are.
struct Ranker<'r, 'a, 's> {
    state: &'r State<'a>,
    scope: &'r Scope<'r>,
    scorer: &'r mut Scorer<'s>,
    query: Query<'r>,
    simd: bool,
    /// Whether every node that fits gives it all that it asks for, and opens no machine pool.
    is_exact: bool,
}

impl<'r> Ranker<'r, '_, '_> {
    #[inline(always)]
    fn passing(&self, block: u32) -> Result<u64> {
        let open = self.scope.open(self.state, block)?;
        block_passing(self.state, self.query.request, block, Basis::Free, open)
    }

    #[inline(always)]
    fn best_as(
        &mut self,
        query: Query<'_>,
        is_exact: bool,
        nodes: (u32, u64),
        mut best: Rank,
    ) -> Result<Rank> {
        let (state, scorer) = (self.state, &mut *self.scorer);
        for node in ones(nodes.1).map(|lane| nodes.0 * BLOCK + lane) {
            if scorer.might_match(state, node, query.score, &best)? {
                let rank = scorer.rank(state, node, query, is_exact)?;
                if rank < best {
                    best = rank;
                }
            }
        }
        Ok(best)
    }

    /// The best of `best` and some nodes of a block that passed the filter. The arms do the same, but
    /// what is constant in the first two lets the compiler drop most of the work.
    #[inline(never)]
    fn best_of(&mut self, nodes: (u32, u64), best: Rank) -> Result<Rank> {
        let (query, request) = (self.query, *self.query.request);
        let exact = Query { extent: Extent::Minimum, ..query };
        let is_usual = self.is_exact && request.align == Align::Float;
        vectorised(
            self.simd,
            #[inline(always)]
            move || match *request.needs {
                [] if is_usual => {
                    let request = &Request { needs: &[], align: Align::Float, ..request };
                    self.best_as(Query { request, ..exact }, true, nodes, best)
                }
                [need] if is_usual => {
                    let request = &Request { needs: &[need], align: Align::Float, ..request };
                    self.best_as(Query { request, ..exact }, true, nodes, best)
                }
                _ => self.best_as(query, self.is_exact, nodes, best),
            },
        )
    }

    /// A node's rank, or [`Rank::NONE`] if it is plainly worse than `rival`.
    #[inline(always)]
    fn of_node(&mut self, node: u32, rival: &Rank) -> Result<Rank> {
        let fits = self.scorer.might_match(self.state, node, self.query.score, rival)?
            && node_passes(self.state, self.query.request, node, Basis::Free)?
            && self.scope.open(self.state, node / BLOCK)? & bit(node) != 0;
        if fits { self.best_of((node / BLOCK, bit(node)), Rank::NONE) } else { Ok(Rank::NONE) }
    }

    /// The better of `best` and a block's best.
    #[inline(always)]
    fn of_block(&mut self, block: u32, mut best: Rank) -> Result<Rank> {
        let mut nodes = self.passing(block)?;
        if self.query.score == Score::Learned && nodes & nodes.wrapping_sub(1) != 0 {
            // The node with the lowest floor is likely the best, and then rules the others out.
            let floor = self.scorer.floor(self.state, (block, nodes), best.score)?;
            if floor >= best {
                return Ok(best);
            }
            let (first, len) = block_range(self.state, block);
            let keys = self.state.nodes.keys.span(first as usize, len)?;
            let likely = nodes & lanes(keys, |key| key == floor.key);
            best = self.best_of((block, likely), best)?;
            nodes &= if (Rank { node: floor.node, ..best }) == floor { 0 } else { !likely };
        }
        if nodes == 0 { Ok(best) } else { self.best_of((block, nodes), best) }
    }

    /// Fills a tree afresh. The learned score is dear, so it starts from floors.
    #[inline(always)]
    fn rebuild(&mut self, tree: &mut Tree<'_>) -> Result<()> {
        let (are_floors, mut bar) = (self.query.score == Score::Learned, i64::MAX);
        tree.rebuild(
            are_floors,
            self.blocks(),
            #[inline(always)]
            |block| {
                let leaf = match self.passing(block)? {
                    0 => Rank::NONE,
                    nodes if are_floors => self.scorer.floor(self.state, (block, nodes), bar)?,
                    nodes => self.best_of((block, nodes), Rank::NONE)?,
                };
                bar = bar.min(leaf.score);
                Ok(leaf)
            },
        )
    }

    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = u32> + use<'r> {
        let scope = self.scope;
        (0..scope.block_count(self.state)).map(|place| scope.block(place))
    }

    #[inline(always)]
    fn scan(&mut self) -> Result<Option<u32>> {
        self.scorer.aim(self.state, self.query)?;
        let mut best = Rank::NONE;
        for block in self.blocks() {
            best = self.of_block(block, best)?;
        }
        Ok(best.node())
    }

    #[inline(always)]
    fn among(&mut self, nodes: impl Iterator<Item = u32>) -> Result<Option<u32>> {
        self.scorer.aim(self.state, self.query)?;
        let mut best = Rank::NONE;
        for node in nodes {
            best = best.min(self.of_node(node, &best)?);
        }
        Ok(best.node())
    }

    #[inline(always)]
    fn through(
        &mut self,
        cache: &mut Cache<'_>,
        scorer_epoch: u64,
        usual: bool,
    ) -> Result<Option<u32>> {
        let Self { state, query, .. } = *self;
        let Some((entry, mut tree)) = cache.open(query.slot, usual)? else { return self.scan() };
        let subject = Subject {
            request: state.requests.rows.id(query.slot)?,
            scope: self.scope.serial(),
            short_pools: short_pools(state, query.request, ResourceKind::MACHINE_POOL)?,
            scorer_epoch,
            score: query.score as u32,
            extent: query.extent as u32,
        };
        // A whole block is filtered in the time that half of its nodes take one by one.
        let lag_max = u64::from(self.scope.block_count(state) * (BLOCK / 2));
        let is_near =
            entry.subject == subject && state.changes.position() - entry.position <= lag_max;
        if is_near
            && entry.position == state.changes.position()
            && let Ok(best) = tree.best()?
        {
            return Ok(best);
        }
        self.scorer.aim(state, query)?;
        match state.changes.since(entry.position).filter(|_| is_near) {
            Some(changed) => {
                let might_fit = first_test(state, query.request)?;
                for node in changed {
                    let rank = match might_fit(node) {
                        true => self.of_node(node, tree.rival_of(node)?)?,
                        false => Rank::NONE,
                    };
                    tree.update(node, rank)?;
                }
            }
            None => self.rebuild(&mut tree)?,
        }
        (entry.subject, entry.position) = (subject, state.changes.position());
        loop {
            match tree.best()? {
                Ok(best) => return Ok(best),
                Err(block) => tree.settle(block, self.of_block(block, Rank::NONE)?)?,
            }
        }
    }
}

impl Search<'_> {
    pub(super) fn best(&mut self, state: &State<'_>, query: Query<'_>) -> Result<Option<u32>> {
        if state.nodes.rows.end() == 0 || lacks_a_pool(state, query.request)? {
            return Ok(None);
        }
        if state.nodes.rows.end() == 1 {
            let (terms, is_open) = ((Extent::Minimum, u64::MAX), self.scope.open(state, 0)? != 0);
            return Ok(
                (is_open && fit(state, 0, query.request, terms, &Tightest)?.is_some()).then_some(0)
            );
        }
        let is_own_score = query.score == self.score;
        let query = query.with_useful_score();
        let epoch = self.scorer.refresh(state, query.score)?;
        let Self { scope, scorer, cache, pins, .. } = self;
        let pinned = query.pin.map_or(Ok(None), |pin| pins.few_with(state, pin))?;
        let usual = scope.serial() == 0 && is_own_score;
        let worth_caching =
            scope.block_count(state) > 1 && (usual || query.repeats) && !state.changes.is_muted();
        let is_machine_pool =
            |ask: &Ask| state.resources.kind(ask.resource) == Ok(ResourceKind::MACHINE_POOL);
        let is_exact = !state.requests.rows.at(query.slot)?.elastic.is_set()
            && !query.request.amounts.iter().any(is_machine_pool);
        let simd = !self.scalar_only;
        let mut ranker = Ranker { state, scope, scorer, query, simd, is_exact };
        vectorised(
            simd,
            #[inline(always)]
            || match pinned {
                Some(nodes) => ranker.among(nodes),
                None if worth_caching => ranker.through(cache, epoch, usual),
                None => ranker.scan(),
            },
        )
    }

    /// Gives `choose` the tree of domains, and a test of whether a node is as good as the best but for
    /// its key.
    pub(super) fn among_equals(
        &mut self,
        state: &State<'_>,
        query: Query<'_>,
        best: u32,
        choose: impl FnOnce(&domains::Tree<'_>, &mut dyn FnMut(u32) -> Result<bool>) -> Result<u32>,
    ) -> Result<u32> {
        let (query, simd) = (query.with_useful_score(), !self.scalar_only);
        let Self { scope, scorer, .. } = self;
        scorer.refresh(state, query.score)?;
        scorer.aim(state, query)?;
        let mut ranker = Ranker { state, scope, scorer, query, simd, is_exact: false };
        let bar = Rank { key: u64::MAX, node: u64::MAX, ..ranker.of_node(best, &Rank::NONE)? };
        choose(&scope.tree, &mut |node| Ok(ranker.of_node(node, &bar)? < bar))
    }

    /// As [`Self::best`], by the caller's own score. Its answers are never kept.
    pub(super) fn best_by(
        &mut self,
        state: &State<'_>,
        query: Query<'_>,
        job_key: u64,
        score: &mut dyn NodeScore,
    ) -> Result<Option<u32>> {
        let Self { scope, scorer, batch, .. } = self;
        let (unscored, simd) = (Query { score: Score::FirstFit, ..query }, !self.scalar_only);
        let mut ranker = Ranker { state, scope, scorer, query: unscored, simd, is_exact: false };
        let mut best = Rank::NONE;
        batch.clear();
        for block in ranker.blocks() {
            for lane in ones(ranker.passing(block)?) {
                if batch.add(state, ranker.best_of((block, bit(lane)), Rank::NONE)?)? {
                    best = best.min(batch.score(state, query, job_key, score)?);
                }
            }
        }
        Ok(best.min(batch.score(state, query, job_key, score)?).node())
    }
}
