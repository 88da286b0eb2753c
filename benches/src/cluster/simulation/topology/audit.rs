//! What must hold after each step, and of each plan.

use schedlet::{Align, Job, Request};

use super::Simulation;
use crate::cluster::exhaustive::{CPU, Decided, Holder, LICENCE, MEMORY, Room, Way};

impl Simulation<'_> {
    /// Reads the jobs back, and checks that the nodes' accounts follow from them.
    pub(super) fn audit(&mut self) -> Option<()> {
        self.site.read_jobs(&mut self.tuned);
        for (machine, room) in self.site.machines.iter().zip(self.site.rooms(|_, _| true)) {
            for resource in [CPU, MEMORY] {
                let free = self.tuned.view().node_free(machine.id, resource);
                assert_eq!(free, Ok(room.amount(resource)), "{room:?}");
            }
        }
        Some(())
    }

    /// A node reads back as it was described.
    pub(super) fn check_description(&self, node: usize) -> Option<()> {
        let (machine, cluster) = (&self.site.machines[node], self.tuned.view());
        let zones: Vec<_> = cluster.node_zones(machine.id).expect("a node").collect();
        let parts = |zone: &schedlet::Zone| (zone.cores, zone.devices, zone.amounts[0].amount);
        assert!(zones.iter().map(parts).eq(machine.zones.iter().map(parts)), "{zones:?}");
        let mut links: Vec<_> = cluster.node_links(machine.id).expect("a node").collect();
        let mut own = machine.links.clone();
        own.retain(|group| group.count_ones() > 1);
        own.sort_unstable();
        links.sort_unstable();
        assert_eq!(links, own);
        Some(())
    }

    /// A plan's members fit once its victims have gone. A gang that grows has members on `held`.
    pub(super) fn check_plan(&mut self, key: u64, rows: &Decided, held: &[usize]) {
        let members = self.site.holders(key, rows);
        self.site.check_members(&members, &mut self.site.rooms_without(&rows.victims));
        self.check_gang(key, &members, held);
        let (evicts, shape) = (!rows.victims.is_empty(), &self.site.shapes[&key]);
        self.count_if(evicts && shape.has_topology(), "plans that clear a domain");
        let has_zones = rows.grants.iter().any(|it| it.is_of_zone());
        self.count_if(evicts && has_zones, "plans that evict for an aligned job");
    }

    /// A gang keeps its hard rules, unless its host has broken them already, and is in rank order.
    pub(super) fn check_gang(&mut self, key: u64, members: &[Holder], held: &[usize]) {
        let (site, shape) = (&self.site, self.site.shapes[&key].clone());
        let nodes: Vec<_> = members.iter().map(|it| it.node).collect();
        assert!(members.is_sorted_by(|a, b| a.placement.member + 1 == b.placement.member));
        assert!(
            site.keeps_rules(&shape, &[held, &nodes].concat()) || !site.keeps_rules(&shape, held),
            "job {key} breaks its rules on {held:?} and {nodes:?}: {shape:?}"
        );
        if shape.groups.len() == 1 && shape.has_topology() {
            assert!(site.is_in_rank_order(&nodes), "job {key} is out of rank order on {nodes:?}");
        }
        let is_aligned = members.iter().any(|it| it.way.align != Align::Float);
        let takes_a_pool =
            members.iter().flat_map(|it| &it.grants).any(|it| it.resource >= LICENCE);
        self.count_if(shape.topology.required.is_some(), "gangs in a required domain");
        self.count_if(shape.step() > 1, "gangs in segments");
        self.count_if(shape.topology.spread.is_some(), "gangs that are spread");
        self.count_if(shape.has_topology() && shape.groups.len() > 1, "unlike members in a domain");
        self.count_if(shape.has_topology() && takes_a_pool, "gangs in domains with a pool");
        self.count_if(shape.has_topology() && is_aligned, "aligned gangs in domains");
    }

    /// An exclusive, aligned job gets every core and every zone's memory on each node.
    pub(super) fn check_that_all_is_free(&mut self) {
        let way = Way { exclusive: true, align: Align::Prefer, ..Way::default() };
        let request = Request { exclusive: true, align: way.align, ..Request::default() };
        let job = Job::new(0, self.tuned.add_request(&request).expect("a request"));
        for machine in self.site.machines.iter().filter(|it| !it.is_drained) {
            let plan = self.tuned.plan_on(machine.id, &job, self.now, &mut self.rows);
            let plan = plan.expect("a decision").expect("an idle node");
            assert_eq!(Room::idle(machine).fault(&way, plan.grants), None);
        }
    }
}
