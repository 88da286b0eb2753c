//! Every table at zero, at its limit and one past it, and every number at its limit and past it.

use schedlet::replay::{Arrival, History, NodeEvent, Replay, ReplaySettings, Trace};
use schedlet::{
    AMOUNT_MAX, ASKS_MAX, ATTRIBUTES_MAX, Alternative, Ask, Capacity, Cluster, DEVICE_MEMORY_MAX,
    DEVICES_MAX, Device, Error, GANG_MAX, Gang, Job, Label, Member, NEEDS_MAX, Need, Node, ONE,
    PlanRows, Queue, RESOURCES_MAX, ROWS_MAX, Request, RequestId, Resource, Result, RoundSettings,
    Selector, TIME_MAX, TOTAL_MAX, Taint, WHOLE, Window,
};
use schedlet_benches::cluster::{Kernel, Memory};

const GPU: u32 = 1;
const USUAL: Capacity = Capacity::new(8, 16);

fn on<T>(capacity: Capacity, work: impl FnOnce(&mut Kernel) -> Result<T>) -> Result<T> {
    let memory = &mut Memory::default();
    let mut kernel = Kernel::new_in(memory, &capacity)?;
    if capacity.resources > GPU as usize {
        kernel.cluster.set_resource(GPU, &Resource::device())?;
    }
    work(&mut kernel)
}

fn add_node(node: Node) -> impl FnOnce(&mut Kernel) -> Result<()> {
    move |kernel| kernel.cluster.add_node(&node).map(drop)
}

fn add_request(request: Request) -> impl FnOnce(&mut Kernel) -> Result<RequestId> {
    move |kernel| kernel.cluster.add_request(&request)
}

fn cpu(kernel: &mut Kernel, cores: u64) -> Result<RequestId> {
    kernel.cluster.add_request(&Request { amounts: &[Ask::new(0, cores)], ..Request::default() })
}

/// Uses so many rows of one table.
type Use = fn(&mut Kernel, usize) -> Result<()>;
type Size = fn(&mut Capacity) -> &mut usize;

fn place(kernel: &mut Kernel, count: usize) -> Result<()> {
    kernel.cluster.add_node(&Node { amounts: &[count as u64], ..Node::default() })?;
    let job = Job { preemptible: true, ..Job::new(0, cpu(kernel, 1)?) };
    (0..count)
        .try_for_each(|_| kernel.cluster.place(&job, 0, &mut kernel.rows).map(|it| _ = it.unwrap()))
}

const TABLES: [(Size, Use, Error); 11] = [
    (
        |it| &mut it.nodes,
        |it, count| (0..count).try_for_each(|_| add_node(Node::default())(it)),
        Error::NodesFull,
    ),
    (|it| &mut it.jobs, place, Error::JobsFull),
    (|it| &mut it.members, place, Error::MembersFull),
    (
        |it| &mut it.requests,
        |it, count| (0..count as u64).try_for_each(|cores| cpu(it, cores).map(drop)),
        Error::RequestsFull,
    ),
    (
        |it| &mut it.queues,
        |it, count| (0..count).try_for_each(|_| it.cluster.add_queue(&Queue::default()).map(drop)),
        Error::QueuesFull,
    ),
    (
        |it| &mut it.resources,
        |it, count| (0..count as u32).try_for_each(|number| it.cluster.resource(number).map(drop)),
        Error::UnknownResource,
    ),
    (
        |it| &mut it.labels,
        |it, count| {
            let labels: Vec<_> = (0..count as u32).map(|label| Label { label, value: 1 }).collect();
            add_node(Node { labels: &labels, ..Node::default() })(it)
        },
        Error::UnknownLabel,
    ),
    (
        |it| &mut it.devices_per_node,
        |it, count| {
            let devices: Vec<_> = (0..count as u64).map(|key| Device::new(GPU, key, 1)).collect();
            add_node(Node { devices: &devices, ..Node::default() })(it)
        },
        Error::TooManyDevices,
    ),
    (
        |it| &mut it.attributes,
        |it, count| {
            let mut device = Device::new(GPU, 0, 0);
            device.attributes[..count].fill(1);
            add_node(Node { devices: &[device], ..Node::default() })(it)
        },
        Error::UnknownAttribute,
    ),
    (
        |it| &mut it.taints_per_node,
        |it, count| {
            let taints: Vec<_> = (1..=count as u32).map(|key| Taint { key, value: 0 }).collect();
            add_node(Node { taints: &taints, ..Node::default() })(it)
        },
        Error::TooManyTaints,
    ),
    (
        |it| &mut it.bookings,
        |it, count| {
            add_node(Node { amounts: &[1], ..Node::default() })(it)?;
            it.cluster.set_round_settings(&RoundSettings { depth: 0, ..Default::default() })?;
            let job = Job { time_limit: 10, ..Job::new(0, cpu(it, 1)?) };
            it.cluster.place(&job, 0, &mut it.rows)?.unwrap();
            (0..count).try_for_each(|_| it.cluster.submit(&job, 0).map(drop))?;
            it.cluster.round(0, &mut it.rows)?;
            assert_eq!(it.cluster.booked_jobs().count(), count);
            Ok(())
        },
        Error::BookingsFull,
    ),
];

#[test]
fn each_table_holds_its_capacity_and_no_more() {
    for (size, fill, full) in TABLES {
        for rows in [0, 1, 5] {
            let mut capacity = USUAL;
            *size(&mut capacity) = rows;
            assert_eq!(on(capacity, |it| fill(it, rows)), Ok(()), "{full:?} at {rows}");
            assert_eq!(on(capacity, |it| fill(it, rows + 1)), Err(full), "past {rows}");
        }
    }
}

#[test]
fn any_number_of_victims_but_0_serves_every_member() {
    for (victims, evicted) in [(0, Err(Error::VictimsFull)), (1, Ok(5))] {
        let answer = on(Capacity { victims, ..USUAL }, |it| {
            place(it, 5)?;
            let urgent = Job { priority: 1, ..Job::new(0, cpu(it, 5)?) };
            it.cluster.plan(&urgent, 0, &mut it.rows).map(|plan| plan.unwrap().victims.len())
        });
        assert_eq!(answer, evicted);
    }
}

#[test]
fn each_capacity_has_a_limit_and_a_copy_cannot_shrink() {
    let limits = [RESOURCES_MAX, ROWS_MAX, DEVICES_MAX, ATTRIBUTES_MAX];
    for ((size, ..), limit) in
        TABLES.into_iter().zip([ROWS_MAX; 5].into_iter().chain(limits).chain([ROWS_MAX; 2]))
    {
        let with = |rows| {
            let mut capacity = USUAL;
            *size(&mut capacity) = rows;
            capacity
        };
        assert_eq!(
            (with(limit).check(), with(limit + 1).check()),
            (Ok(()), Err(Error::BadCapacity))
        );
        assert_eq!(Cluster::new(&mut [], &with(usize::MAX)).err(), Some(Error::BadCapacity));
        let smaller = on(with(2), |it| it.copy_into(&mut Memory::default(), &with(1)).map(drop));
        assert_eq!(smaller, Err(Error::BadCapacity));
    }
}

#[test]
fn the_buffer_suffices_at_any_alignment_and_no_shorter_one_does() {
    let mut buffer = vec![0xA5; Cluster::bytes(&USUAL) + 64];
    for start in 0..64 {
        let own = &mut buffer[start..][..Cluster::bytes(&USUAL)];
        assert_eq!(Cluster::new(own, &USUAL).unwrap().rows_in_use(), Default::default());
        assert_eq!(Cluster::new(&mut own[1..], &USUAL).err(), Some(Error::BufferTooSmall));
    }
}

#[test]
fn data_text_rounds_and_rows_each_say_when_they_are_short() {
    let request = Request { text: &[b'x'; 100], ..Request::default() };
    let (request_bytes, used) = (
        request.bytes(),
        on(USUAL, |it| {
            add_request(request)(it).map(|_| it.cluster.rows_in_use().data_bytes as usize)
        })
        .unwrap(),
    );
    for (short, error) in [(0, None), (1, Some(Error::RequestTooLarge))] {
        let capacity = Capacity { request_bytes: request_bytes - short, ..USUAL };
        assert_eq!(on(capacity, add_request(request)).err(), error);
    }
    for (data_bytes, error) in
        [(used, None), (used - 1, Some(Error::DataFull)), (0, Some(Error::DataFull))]
    {
        assert_eq!(on(Capacity { data_bytes, ..USUAL }, add_request(request)).err(), error);
    }
    on(Capacity { rounds: false, ..USUAL }, |it| {
        add_node(Node { amounts: &[1], ..Node::default() })(it)?;
        let job = Job::new(0, cpu(it, 1)?);
        assert_eq!(it.cluster.submit(&job, 0), Err(Error::NoRounds));
        assert!(it.cluster.plan(&job, 0, &mut PlanRows::<1, 1, 0>::new().buffer())?.is_ok());
        assert_eq!(
            it.cluster.plan(&job, 0, &mut PlanRows::<0, 1, 0>::new().buffer()),
            Err(Error::PlanFull)
        );
        assert_eq!(
            it.cluster.plan(&job, 0, &mut PlanRows::<1, 0, 0>::new().buffer()),
            Err(Error::PlanFull)
        );
        Ok(())
    })
    .unwrap();
}

/// Gives one number to the kernel.
type Try = fn(&mut Kernel, u64) -> Result<()>;

fn need(kernel: &mut Kernel, needs: &[Need]) -> Result<()> {
    add_request(Request { needs, ..Request::default() })(kernel).map(drop)
}

const NUMBERS: [(u64, Try, Error); 14] = [
    (
        AMOUNT_MAX,
        |it, amount| add_node(Node { amounts: &[amount], ..Node::default() })(it),
        Error::AmountTooLarge,
    ),
    (AMOUNT_MAX, |it, amount| cpu(it, amount).map(drop), Error::AmountTooLarge),
    (
        AMOUNT_MAX,
        |it, size| it.cluster.set_resource(2, &Resource::pool(size)),
        Error::AmountTooLarge,
    ),
    (
        DEVICE_MEMORY_MAX,
        |it, memory| {
            add_node(Node { devices: &[Device::new(GPU, 0, memory)], ..Node::default() })(it)
        },
        Error::AmountTooLarge,
    ),
    (
        TOTAL_MAX / AMOUNT_MAX,
        |it, count| {
            (0..count)
                .try_for_each(|_| add_node(Node { amounts: &[AMOUNT_MAX], ..Node::default() })(it))
        },
        Error::Overflow,
    ),
    (WHOLE as u64, |it, share| need(it, &[Need::fraction(GPU, share as u32)]), Error::BadShare),
    (
        NEEDS_MAX as u64,
        |it, count| need(it, &vec![Need::new(GPU, 1); count as usize]),
        Error::TooManyTerms,
    ),
    (
        ASKS_MAX as u64,
        |it, count| {
            let amounts: Vec<_> =
                (2..2 + count as u32).map(|resource| Ask::new(resource, 1)).collect();
            add_request(Request { amounts: &amounts, ..Request::default() })(it).map(drop)
        },
        Error::TooManyTerms,
    ),
    (
        GANG_MAX as u64,
        |it, count| {
            let members = &[Member { request: cpu(it, 1)?, count: count as u32 }];
            it.cluster.add_gang(&Gang { members, ..Gang::default() }).map(drop)
        },
        Error::BadSize,
    ),
    (
        ONE,
        |it, share| {
            it.cluster.add_queue(&Queue { share: Some(share), ..Queue::default() }).map(drop)
        },
        Error::BadWeight,
    ),
    (
        TIME_MAX,
        |it, end| {
            let nodes = &[it.cluster.add_node(&Node::default())?];
            it.cluster
                .add_window(&Window { end, nodes, ..Window::default() }, &mut it.rows)
                .map(drop)
        },
        Error::BadTime,
    ),
    (TIME_MAX, |it, now| it.cluster.round(now, &mut it.rows).map(drop), Error::BadTime),
    (
        1,
        |it, min| {
            it.cluster.set_resource(2, &Resource::machine_pool(9))?;
            add_request(Request { amounts: &[Ask::new(2, min)], ..Request::default() })(it)
                .map(drop)
        },
        Error::BadMachinePoolAsk,
    ),
    (
        TIME_MAX,
        |it, run_time| {
            let arrival = Arrival { job: Job::new(0, cpu(it, 1)?), run_time, ..Arrival::default() };
            replay(it, &[arrival], &[])
        },
        Error::BadTime,
    ),
];

fn replay(kernel: &mut Kernel, arrivals: &[Arrival], node_events: &[NodeEvent]) -> Result<()> {
    let (trace, histories) = (Trace { arrivals, node_events }, &mut [History::default(); 2]);
    let buffer = &mut vec![0; Replay::bytes(&kernel.cluster, &trace)];
    Replay::new(buffer, &mut kernel.cluster, trace, histories, &ReplaySettings::default()).map(drop)
}

#[test]
fn each_number_is_taken_at_its_limit_and_refused_past_it() {
    let capacity = Capacity { nodes: 600, resources: 70, request_bytes: 4096, ..USUAL };
    for (limit, give, error) in NUMBERS {
        assert_eq!(on(capacity, |it| give(it, limit)), Ok(()), "{error:?} at {limit}");
        assert_eq!(on(capacity, |it| give(it, limit + 1)), Err(error), "past {limit}");
    }
}

#[test]
fn a_senseless_description_is_named() {
    on(USUAL, |it| {
        let request = cpu(it, 1)?;
        for speed in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(
                it.cluster.add_alternatives(&[Alternative { request, speed }]),
                Err(Error::BadSpeed)
            );
        }
        let gang = |it: &mut Kernel, request, count| {
            it.cluster.add_gang(&Gang { members: &[Member { request, count }], ..Gang::default() })
        };
        let pair = gang(it, request, 2)?;
        let select = |it: &mut Kernel, selector| {
            add_request(Request { selectors: &[selector], ..Request::default() })(it)
        };
        let arrival = |submit, user| Arrival {
            job: Job::new(0, request),
            submit,
            user,
            ..Arrival::default()
        };
        for (answer, error) in [
            (it.cluster.add_alternatives(&[]).err(), Error::BadSize),
            (gang(it, request, 0).err(), Error::BadSize),
            (gang(it, pair, 1).err(), Error::BadNesting),
            (select(it, Selector::is(0, 0)).err(), Error::BadSelector),
            (select(it, Selector::is(0, 1).or_else()).err(), Error::BadSelector),
            (select(it, Selector::exists(4)).err(), Error::UnknownLabel),
            (need(it, &[Need::new(0, 1)]).err(), Error::WrongKind),
            (need(it, &[Need { memory: 1, ..Need::fraction(GPU, 1) }]).err(), Error::BadShare),
            (
                add_node(Node { labels: &[Label { label: 0, value: 0 }], ..Node::default() })(it)
                    .err(),
                Error::BadLabel,
            ),
            (
                add_node(Node { taints: &[Taint { key: 0, value: 1 }], ..Node::default() })(it)
                    .err(),
                Error::BadLabel,
            ),
            (add_node(Node { amounts: &[1, 1], ..Node::default() })(it).err(), Error::WrongKind),
            (it.cluster.set_resource(0, &Resource::device()).err(), Error::ResourceInUse),
            (it.cluster.remove_queue(Default::default()).err(), Error::QueueInUse),
            (
                it.cluster.submit(&Job { members_min: 3, ..Job::new(0, pair) }, 0).err(),
                Error::BadSize,
            ),
            (
                it.cluster.submit(&Job { members_min: 1, ..Job::new(0, request) }, 0).err(),
                Error::NotResizable,
            ),
            (replay(it, &[arrival(1, 0), arrival(0, 0)], &[]).err(), Error::BadTime),
            (replay(it, &[arrival(0, 1)], &[]).err(), Error::BadTrace),
            (replay(it, &[arrival(0, 0); 3], &[]).err(), Error::BufferTooSmall),
            (replay(it, &[], &[NodeEvent::default()]).err(), Error::StaleNode),
        ] {
            assert_eq!(answer, Some(error));
            assert!(error.to_string().len() > 10);
        }
        it.cluster.submit(&Job::new(0, request), 0)?;
        assert_eq!(replay(it, &[], &[]), Err(Error::HasJobs));
        Ok(())
    })
    .unwrap();
}
