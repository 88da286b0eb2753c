//! Calls about nodes, levels and windows.

use schedlet::{Error, RequestShape, Window};

use super::Simulation;
use crate::cluster::exhaustive::LEVELS;

impl Simulation<'_> {
    pub(super) fn add_node(&mut self) -> Option<()> {
        (self.site.machines.len() < self.world.nodes + 2).then_some(())?;
        let mut machine = self.world.machine(&mut self.dice);
        let id = self.tell(("add_node", &machine), |it, _| it.add_node(&machine.node()));
        machine.id = id.expect("a node");
        self.site.machines.push(machine);
        self.check_description(self.site.machines.len() - 1)
    }

    fn any_node(&mut self) -> Option<usize> {
        self.dice.any(0..self.site.machines.len())
    }

    pub(super) fn update_node(&mut self) -> Option<()> {
        let node = self.any_node()?;
        let (mut machine, dice) = (self.site.machines[node].clone(), &mut self.dice);
        match dice.below(if self.world.unit.is_some() { 6 } else { 1 }) {
            0 | 1 => machine.relabel(dice),
            2 => machine.divide(dice),
            3 => machine.rewire(dice),
            4 => {
                machine.devices.reverse();
                machine.devices.truncate(5 - dice.index(3));
                machine.rewire(dice);
            }
            _ => {}
        }
        let update = ("update_node", &machine);
        if let Err(error) = self.tell(update, |it, _| it.update_node(machine.id, &machine.node())) {
            let members = self.site.tenants.iter().flat_map(|it| &it.members);
            assert!(error == Error::CoreInUse && members.into_iter().any(|it| it.node == node));
            self.count("updates that would move a held core");
        } else {
            self.site.machines[node] = machine;
            self.count("updates of nodes in a topology");
        }
        self.check_description(node)?;
        self.audit()
    }

    pub(super) fn drain_node(&mut self) -> Option<()> {
        let (node, drained) = (self.any_node()?, self.dice.one_in(3));
        let id = self.site.machines[node].id;
        self.site.machines[node].is_drained = drained;
        self.change(("set_drained", (id, drained)), |it| it.set_drained(id, drained))
    }

    pub(super) fn lose_node(&mut self) -> Option<()> {
        let (node, is_for_good) = (self.any_node()?, self.dice.one_in(3));
        let id = self.site.machines[node].id;
        let lost = self.tell(("lose", (id, is_for_good)), |it, rows| {
            if is_for_good { it.remove_node(id, rows) } else { it.fail_node(id, rows) }
                .map(Vec::from)
        });
        lost.expect("a node");
        if is_for_good {
            self.site.machines.remove(node);
            self.audit()?;
            return self.add_node();
        }
        self.site.machines[node].is_drained = false;
        self.change(("reopen", id), |it| it.set_drained(id, false))
    }

    pub(super) fn set_levels(&mut self) -> Option<()> {
        let [hall, block, rack] = LEVELS;
        let choices: [&[u32]; 7] =
            [&[block, rack], &[block, rack], &[rack], &LEVELS, &[rack, block], &[hall, rack], &[]];
        let levels = self.dice.pick(&choices);
        match self.tell(("set_levels", levels), |it, _| it.set_levels(levels)) {
            Ok(()) => self.site.levels = levels.into(),
            Err(error) => assert_eq!(error, Error::LevelInUse),
        }
        self.count_if(self.site.levels != levels, "levels that were in use");
        assert_eq!(self.tuned.view().levels(), self.site.levels);
        for tenant in &self.site.tenants {
            let own = self.tuned.with(|it| match it.request(tenant.status.spec.request) {
                Ok(RequestShape::Gang { topology, .. }) => topology,
                _ => Default::default(),
            });
            assert_eq!(own, self.site.shapes[&tenant.status.spec.key].topology);
        }
        Some(())
    }

    pub(super) fn add_window(&mut self) -> Option<()> {
        (self.tuned.view().windows().count() < 2).then_some(())?;
        let node = self.any_node()?;
        let (start, amounts) = (self.now + self.dice.below(20), [1 + self.dice.below(4)]);
        let window = Window {
            key: self.step,
            start,
            end: start + 1 + self.dice.below(20),
            access: self.dice.small(2),
            nodes: &[self.site.machines[node].id],
            amounts: &amounts[..self.dice.index(2)],
        };
        let added = self.tell(("add_window", window), |it, _| it.add_window(&window));
        self.count_if(added.is_ok(), "windows in a topology");
        Some(())
    }

    pub(super) fn remove_window(&mut self) -> Option<()> {
        let id = self.dice.any(self.tuned.view().windows())?;
        self.change(("remove_window", id), |it| it.remove_window(id))
    }
}
