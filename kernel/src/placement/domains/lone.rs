//! Packing a lone job. The score goes first, and domains only settle its ties.

use super::cost::{Cost, Scale};
use crate::Result;
use crate::placement::gang::{Attempt, Choice};
use crate::placement::planner::{Placer, Planner};
use crate::state::GANG_MAX;

impl Planner<'_, '_, '_, '_> {
    /// Of the nodes that the score finds as good as the chosen one, that in the cheapest domain.
    #[inline(never)]
    pub(in crate::placement) fn pack(&mut self, choice: &Choice, attempt: &Attempt) -> Result<u32> {
        if self.options.score.is_some()
            || self.task.has_allowance
            || self.trial.state.nodes.rows.end() == 1
        {
            return Ok(choice.node);
        }
        self.begin_tally()?;
        self.gauge_slots(choice.part.request, GANG_MAX as u32, true)?;
        let run = self.expected_run()?;
        let (state, Placer { packer, search, unpacker, .. }) =
            (&*self.trial.state, &mut *self.placer);
        let request = &unpacker.open(state, choice.part.request)?;
        let query = attempt.query(choice.part.request, request);
        search.among_equals(state, query, choice.node, |tree, is_equal| {
            let (tally, mut node) = (&packer.tally, choice.node);
            let scale = Scale::new(tree, tally, run, 1);
            let mut least =
                tree.domain_of(node, scale.depth).map_or(Cost::MAX, |it| scale.of_path(it));
            // Domains come parent by parent, and most of a cost is shared with the one before.
            let (mut parent, mut above) = (u32::MAX, Cost::ZERO);
            for domain in tree.at_depth(scale.depth).filter(|&it| tally.of(it).room > 0) {
                if core::mem::replace(&mut parent, tree.parent(domain)) != parent {
                    above = scale.of_path(parent);
                }
                let cost = above.plus(scale.of(domain, true));
                for (leaf, own) in tree.children(domain).zip(tree.nodes(domain)) {
                    if !cost.is_below(least) {
                        break;
                    } else if tally.of(leaf).room > 0 && is_equal(own)? {
                        (least, node) = (cost, own);
                    }
                }
            }
            Ok(node)
        })
    }
}
