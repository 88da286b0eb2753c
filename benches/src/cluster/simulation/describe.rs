//! Operations on resources, nodes, requests and settings.

use schedlet::{
    Alternative, Ask, Error, Gang, Member, Node, NodeId, Request, RequestId, RequestShape, Score,
};

use super::Simulation;
use super::world::{CROWD, LABELS, LICENCE, RESOURCES, SEAT};

impl Simulation<'_> {
    /// Sets up the cluster that a run starts from.
    pub(super) fn furnish(&mut self) {
        (0..RESOURCES as u32).for_each(|resource| self.describe_resource(resource));
        for _ in 0..self.world.nodes {
            self.add_node();
        }
        for _ in 0..6 {
            self.add_request();
            self.change_settings();
            self.add_limit();
        }
        for _ in 0..self.world.queues {
            self.add_queue();
        }
        for _ in 0..self.dice.index(3) * self.world.nodes {
            self.place();
        }
        for _ in 0..if self.world.queues == CROWD { 2 * CROWD } else { 0 } {
            self.submit();
        }
    }

    pub(super) fn any_node(&mut self) -> Option<NodeId> {
        self.dice.any(self.tuned.cluster.nodes())
    }

    pub(super) fn set_resource(&mut self) -> Option<()> {
        let resource = self.dice.small(RESOURCES as u32);
        self.describe_resource(resource);
        Some(())
    }

    fn describe_resource(&mut self, resource: u32) {
        let spec = self.world.resource(&mut self.dice, resource);
        let about = ("set_resource", (resource, spec));
        self.tell(about, |cluster, _| cluster.set_resource(resource, &spec)).expect("a sound spec");
        self.plain.resources[resource as usize].spec = spec;
        self.rounds.note_room(None);
        self.books.excuse();
    }

    pub(super) fn add_node(&mut self) -> Option<()> {
        self.describe_node(None)
    }

    pub(super) fn update_node(&mut self) -> Option<()> {
        let id = self.any_node()?;
        self.describe_node(Some(id))
    }

    fn describe_node(&mut self, known: Option<NodeId>) -> Option<()> {
        let (world, dice) = (self.world, &mut self.dice);
        let node = Node {
            key: dice.below(4 * world.nodes as u64).wrapping_sub(world.extremes.into()),
            amounts: &world.amounts(dice),
            devices: &world.devices(dice),
            labels: &world.labels(dice),
            taints: &world.taints(dice, 4),
            jobs_max: if world.labels { dice.pick(&[0, 0, 0, 1, 3]) } else { 0 },
            core: Default::default(),
            links: &[],
            zones: &[],
        };
        let id = match known {
            Some(id) => {
                self.tell(("update_node", (id, node)), |c, _| c.update_node(id, &node).and(Ok(id)))
            }
            None => self.tell(("add_node", node), |cluster, _| cluster.add_node(&node)),
        };
        let id = self.unless_full(id)?;
        self.plain.set_node(id.slot() as usize, &node);
        self.rounds.note_room(Some(id.slot() as usize));
        if known.is_some() {
            self.books.excuse();
        }
        Some(())
    }

    pub(super) fn drain_node(&mut self) -> Option<()> {
        let (id, drained) = (self.any_node()?, self.dice.one_in(3));
        let about = ("set_drained", (id, drained));
        if self.plain.nodes[id.slot() as usize].drained == drained {
            return self.ask(about, |cluster, _| cluster.set_drained(id, drained)).ok();
        }
        self.tell(about, |cluster, _| cluster.set_drained(id, drained)).expect("a node");
        if !drained {
            self.rounds.note_room(Some(id.slot() as usize));
        } else {
            self.rounds.note_reshape();
            self.books.excuse();
        }
        self.plain.set_drained(id.slot() as usize, drained);
        Some(())
    }

    pub(super) fn remove_node(&mut self) -> Option<()> {
        let id = self.any_node()?;
        self.lose_node(id);
        if !self.dice.one_in(4) {
            self.add_node();
        }
        Some(())
    }

    pub(super) fn add_request(&mut self) -> Option<()> {
        let id = match self.dice.below(5) {
            0 if let Some(alternatives) = self.alternatives() => {
                let about = ("add_alternatives", &alternatives);
                self.tell(about, |cluster, _| cluster.add_alternatives(&alternatives))
            }
            1 | 2 if let Some(members) = self.members() => {
                let uniform_label = self.dice.one_in(4).then(|| self.dice.small(LABELS));
                let (one_per_node, once) = (self.dice.one_in(4), self.once());
                let gang = Gang {
                    members: &members,
                    uniform_label,
                    one_per_node,
                    once,
                    topology: Default::default(),
                };
                Ok(self.add_gang(&gang)?)
            }
            _ => self.add_plain_request(),
        };
        let id = self.unless_full(id)?;
        self.plain.learn(&mut self.tuned.cluster, id).expect("a request");
        self.requests.push(id);
        if self.requests.len() > 20 { self.remove_request() } else { Some(()) }
    }

    /// A request for a gang to take once, which the caller removes.
    fn once(&mut self) -> Option<RequestId> {
        (self.world.pools && self.dice.one_in(2)).then_some(())?;
        let amounts = &[Ask::new(LICENCE, 1 + self.dice.below(3))];
        let request = Request { amounts, ..Request::default() };
        let id = self.tell(("add_request", request), |cluster, _| cluster.add_request(&request));
        self.unless_full(id)
    }

    /// `None` if it is rightly refused: a table is full, or a member asks for what is taken once.
    fn add_gang(&mut self, gang: &Gang) -> Option<RequestId> {
        let id = self.tell(("add_gang", gang), |cluster, _| cluster.add_gang(gang));
        let shapes =
            gang.members.iter().flat_map(|it| &self.plain.requests[it.request.slot() as usize]);
        let asks = shapes.flat_map(|shape| shape.ways()).flat_map(|way| &way.amounts);
        let clashes = { asks }.any(|ask| ask.resource == LICENCE) && gang.once.is_some();
        assert_eq!(id == Err(Error::BadOnce), clashes, "{gang:?}");
        let id = if clashes { None } else { self.unless_full(id) };
        if let Some(once) = gang.once {
            self.tell(("remove_request", once), |cluster, _| cluster.remove_request(once))
                .expect("a hold");
        }
        id
    }

    fn add_plain_request(&mut self) -> schedlet::Result<RequestId> {
        let (world, dice) = (self.world, &mut self.dice);
        let request = Request {
            amounts: &world.asks(dice),
            needs: &world.needs(dice),
            selectors: &world.selectors(dice),
            tolerations: &world.taints(dice, 2),
            text: &b"render --frames 1-100"[..dice.pick(&[0, 0, 6, 8, 21])],
            exclusive: world.exclusive && dice.one_in(4),
            align: Default::default(),
        };
        let id = self.tell(("add_request", request), |cluster, _| cluster.add_request(&request))?;
        assert_eq!(self.tuned.cluster.request(id), Ok(RequestShape::Plain(request)));
        Ok(id)
    }

    /// Some requests whose form passes a test.
    fn requests_that(
        &mut self,
        most: usize,
        test: fn(RequestShape) -> bool,
    ) -> Option<Vec<RequestId>> {
        let mut ids = self.requests.clone();
        ids.retain(|&id| test(self.tuned.cluster.request(id).expect("a request")));
        (0..=self.dice.index(most)).map(|_| self.dice.any(ids.iter().copied())).collect()
    }

    fn alternatives(&mut self) -> Option<Vec<Alternative>> {
        let ids = self.requests_that(3, |shape| matches!(shape, RequestShape::Plain(_)))?;
        let alternative =
            |request| Alternative { request, speed: self.world.speed(&mut self.dice) };
        Some(ids.into_iter().map(alternative).collect())
    }

    fn members(&mut self) -> Option<Vec<Member>> {
        let groups = self.dice.pick(&[1, 3]);
        let ids =
            self.requests_that(groups, |shape| !matches!(shape, RequestShape::Gang { .. }))?;
        // With a machine pool, a large gang can use up the kernel's steps for its arrangement.
        let shapes = ids.iter().flat_map(|id| &self.plain.requests[id.slot() as usize]);
        let by_machine =
            shapes.flat_map(|shape| shape.ways()).any(|way| way.demand[SEAT as usize] > 0);
        let may_be_large = self.gang_max() <= 12 || !by_machine;
        let most = if may_be_large && self.dice.one_in(6) {
            self.gang_max() as u32 / ids.len() as u32
        } else {
            3
        };
        let member = |request| Member { request, count: 1 + self.dice.small(most) };
        Some(ids.into_iter().map(member).collect())
    }

    pub(super) fn remove_request(&mut self) -> Option<()> {
        // A crowd's usual request is the last to go.
        let first = usize::from(self.world.queues == CROWD && self.requests.len() > 1);
        let id = self.requests.swap_remove(self.dice.any(first..self.requests.len())?);
        self.tell(("remove_request", id), |cluster, _| cluster.remove_request(id)).expect("a hold");
        Some(())
    }

    pub(super) fn change_settings(&mut self) -> Option<()> {
        let changed = match self.dice.below(3) {
            0 => {
                let score = self.dice.any((0..).map_while(Score::from_repr))?;
                self.plain.score = score;
                self.tell(("set_score", score), |cluster, _| {
                    cluster.set_score(score);
                    Ok(())
                })
            }
            1 => {
                let rules = self.world.rules(&mut self.dice);
                self.plain.rules = rules;
                self.rounds.note_reshape();
                self.tell(("set_rules", rules), |cluster, _| {
                    cluster.set_rules(&rules);
                    Ok(())
                })
            }
            _ => {
                let settings = self.world.round_settings(&mut self.dice);
                self.rounds.set_settings(settings);
                self.books.excuse();
                self.tell(("set_round_settings", settings), |c, _| c.set_round_settings(&settings))
            }
        };
        changed.expect("sound settings");
        Some(())
    }
}
