//! Operations on limits and their groups.

use schedlet::{Error, LimitId, LimitUse};

use super::Simulation;

impl Simulation<'_> {
    /// A limit or a group.
    fn any_named_limit(&mut self) -> Option<LimitId> {
        self.dice.any(self.tuned.cluster.limits().chain(self.tuned.cluster.limit_groups()))
    }

    pub(super) fn limits_for_a_job(&mut self) -> LimitId {
        let id = self.any_named_limit();
        id.filter(|_| !self.dice.one_in(3)).unwrap_or_default()
    }

    pub(super) fn add_limit(&mut self) -> Option<()> {
        self.world.limits.then_some(())?;
        if self.dice.below(6) < self.tuned.cluster.limits().count() as u64 {
            return self.add_limit_group();
        }
        self.keys += 1;
        let limit = self.world.limit(&mut self.dice, self.keys);
        let id = self.tell(("add_limit", limit), |cluster, _| cluster.add_limit(&limit));
        let id = self.unless_full(id)?;
        self.plain.limits.set(id, Some(limit), vec![(id.slot() as usize, false)]);
        Some(())
    }

    fn add_limit_group(&mut self) -> Option<()> {
        let limits: Vec<_> = self.tuned.cluster.limits().collect();
        let uses = self
            .dice
            .several(3, |dice| LimitUse { limit: dice.pick(&limits), is_exempt: dice.one_in(5) });
        let id = self.tell(("add_limit_group", &uses), |cluster, _| cluster.add_limit_group(&uses));
        let repeats = |count: usize| uses[..count].iter().any(|it| it.limit == uses[count].limit);
        if uses.is_empty() || (0..uses.len()).any(repeats) {
            assert_eq!(id, Err(if uses.is_empty() { Error::BadSize } else { Error::Duplicate }));
            return None;
        }
        let id = self.unless_full(id)?;
        let group = uses.iter().map(|own| (own.limit.slot() as usize, own.is_exempt));
        self.plain.limits.set(id, None, group.collect());
        Some(())
    }

    pub(super) fn set_limit_max(&mut self) -> Option<()> {
        let id = self.any_named_limit()?;
        let row = self.plain.limits.rows[id.slot() as usize];
        let max = row.map_or(0, |limit| self.world.limit_max(&mut self.dice, &limit));
        let about = ("set_limit_max", (id, max));
        if row.is_some_and(|limit| limit.max == max) {
            self.ask(about, |it, _| it.set_limit_max(id, max)).expect("a limit");
            return Some(());
        }
        let outcome = self.tell(about, |cluster, _| cluster.set_limit_max(id, max));
        assert_eq!(outcome.err(), row.is_none().then_some(Error::StaleLimit));
        self.plain.limits.rows[id.slot() as usize].as_mut()?.max = max;
        self.books.excuse();
        Some(())
    }

    pub(super) fn remove_limit(&mut self) -> Option<()> {
        let id = self.any_named_limit()?;
        self.drop_limit(id)
    }

    pub(super) fn drop_limit(&mut self, id: LimitId) -> Option<()> {
        let (index, mut groups) = (id.slot() as usize, self.plain.limits.groups.iter().enumerate());
        let in_use = self.plain.jobs.iter().flatten().any(|job| job.spec.limits == id)
            || groups.any(|(slot, uses)| slot != index && uses.iter().any(|own| own.0 == index));
        let outcome = self.tell(("remove_limit", id), |cluster, _| cluster.remove_limit(id));
        assert_eq!(outcome.err(), in_use.then_some(Error::LimitInUse));
        outcome.ok()?;
        self.plain.limits.set(id, None, Vec::new());
        self.gone_limit = Some(id);
        Some(())
    }
}
