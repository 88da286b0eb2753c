//! Operations on maintenance windows and advance reservations.

use schedlet::{Error, NodeId, Window, WindowId};

use super::Simulation;
use super::world::RESOURCES;
use crate::cluster::Kernel;
use crate::cluster::plain::{Grant, round};

fn read_back(Kernel { cluster, rows }: &mut Kernel, id: WindowId) -> round::Window {
    let status = cluster.window(id, rows).expect("a window");
    let parts = status.placements.iter().map(|part| {
        let grants = part.grants(status.grants).expect("its grants").iter().map(Grant::from);
        ((part.node != NodeId::default()).then_some(part.node.slot() as usize), grants.collect())
    });
    let (key, start, end, access) = (status.key, status.start, status.end, status.access);
    round::Window { key, start, end, access, parts: parts.collect() }
}

fn sums(window: &round::Window) -> [u64; RESOURCES] {
    let mut sums = [0; RESOURCES];
    let grants = window.parts.iter().flat_map(|part| &part.1);
    grants.for_each(|grant| sums[grant.resource] += grant.amount);
    sums
}

impl Simulation<'_> {
    pub(super) fn add_window(&mut self) -> Option<()> {
        (self.world.windows && self.rounds.windows.len() < 5).then_some(())?;
        let (world, dice) = (self.world, &mut self.dice);
        let amounts = if dice.one_in(2) { world.window_amounts(dice) } else { Vec::new() };
        let is_anywhere = !amounts.is_empty() && dice.one_in(2);
        let nodes = self.tuned.cluster.nodes().filter(|_| !is_anywhere && dice.one_in(3));
        let nodes: Vec<_> = nodes.collect();
        self.keys += 1;
        let start = (self.clock + dice.below(150)).saturating_sub(20);
        let end = start + 1 + dice.pick(&[5, 30, 100, 400]);
        let window = Window {
            key: self.keys,
            start,
            end,
            access: dice.small(3),
            nodes: &nodes,
            amounts: &amounts,
        };
        let id =
            self.tell(("add_window", window), |cluster, rows| cluster.add_window(&window, rows));
        let names_nothing =
            amounts.iter().all(|&amount| amount == 0) && (nodes.is_empty() || !amounts.is_empty());
        let id = match id {
            Err(Error::BadTime) if end <= self.now => return None,
            Err(Error::BadWindow) if names_nothing || self.asks_too_much(&window) => return None,
            id => self.unless_full(id)?,
        };
        let kept = read_back(&mut self.tuned, id);
        self.log(|_| format!("    {kept:?}"));
        assert_eq!(kept, read_back(&mut self.quiet, id), "the tuned and the quiet kernel");
        self.check_window(&window, &kept);
        if nodes.is_empty() {
            self.books.floating.insert(kept.key, sums(&kept).to_vec());
        }
        self.rounds.add_window(&mut self.plain, kept);
        self.books.excuse();
        Some(())
    }

    /// Whether a window names more than its nodes or the pools have.
    fn asks_too_much(&self, window: &Window) -> bool {
        window.amounts.iter().enumerate().any(|(resource, &amount)| {
            let nodes = self.tuned.cluster.nodes();
            let nodes = nodes.filter(|id| window.nodes.is_empty() || window.nodes.contains(id));
            let nodes = nodes.map(|id| &self.plain.nodes[id.slot() as usize]);
            let nodes = nodes.filter(|node| !node.drained || !window.nodes.is_empty());
            amount
                > match &self.plain.resources[resource] {
                    pool if pool.is_pool() => pool.spec.total,
                    _ => nodes.map(|node| node.capacity[resource]).sum(),
                }
        })
    }

    /// The kernel chooses the room, which must add up to what was asked for.
    fn check_window(&self, asked: &Window, kept: &round::Window) {
        let terms = (asked.key, asked.start.max(self.now), asked.end, asked.access);
        assert_eq!((kept.key, kept.start, kept.end, kept.access), terms);
        let named: Vec<_> = asked.nodes.iter().map(|id| Some(id.slot() as usize)).collect();
        if asked.amounts.is_empty() {
            return assert_eq!(
                kept.parts,
                named.iter().map(|&node| (node, Vec::new())).collect::<Vec<_>>()
            );
        }
        for (node, grants) in &kept.parts {
            assert!(
                !grants.is_empty() && (node.is_none() || named.is_empty() || named.contains(node))
            );
            for grant in grants {
                assert_eq!(node.is_none(), self.plain.resources[grant.resource].is_pool());
            }
        }
        for (resource, &sum) in sums(kept).iter().enumerate() {
            let wanted = asked.amounts.get(resource).copied().unwrap_or(0);
            // A device that cannot be shared is kept whole.
            let is_device =
                self.plain.resources[resource].spec.kind == schedlet::ResourceKind::DEVICE;
            let spare = if is_device && wanted > 0 { 999 } else { 0 };
            assert!((wanted..=wanted + spare).contains(&sum), "{kept:?} for {asked:?}");
        }
    }

    pub(super) fn remove_window(&mut self) -> Option<()> {
        let id = self.dice.any(self.tuned.cluster.windows())?;
        let key = read_back(&mut self.tuned, id).key;
        self.tell(("remove_window", id), |cluster, _| cluster.remove_window(id)).expect("a window");
        self.rounds.remove_window(&self.plain, key);
        Some(())
    }

    /// The kernel chooses where a floating window moves to: open nodes, and no less or more of them.
    pub(super) fn follow_windows(&mut self) {
        for id in self.tuned.cluster.windows().collect::<Vec<_>>() {
            let new = read_back(&mut self.tuned, id);
            let Some(whole) = self.books.floating.get(&new.key) else { continue };
            let old =
                self.rounds.windows.iter_mut().find(|it| it.key == new.key).expect("a window");
            let moved: Vec<_> = new.parts.iter().filter(|part| !old.parts.contains(part)).collect();
            let is_open = |node: usize| !self.plain.nodes[node].drained;
            assert!(moved.iter().all(|part| part.0.is_some_and(is_open)), "{new:?} from {old:?}");
            let mut amounts = sums(old).into_iter().zip(sums(&new)).zip(whole);
            assert!(amounts.all(|((old, new), &whole)| old <= new && new <= whole), "{new:?}");
            if !moved.is_empty() {
                self.books.excuse();
                *self.tally.entry("windows that moved").or_default() += 1;
            }
            old.parts = new.parts;
        }
    }

    pub(super) fn compare_windows(&mut self) {
        let ids: Vec<_> = self.tuned.cluster.windows().collect();
        let mut windows: Vec<_> =
            ids.into_iter().map(|id| read_back(&mut self.tuned, id)).collect();
        windows.sort_by_key(|window| window.key);
        assert_eq!(windows, self.rounds.windows, "the windows of the kernel and the reference");
    }
}
