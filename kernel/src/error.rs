//! Misuse of the kernel. A job that does not fit is not an error: it is a refusal.

use core::ffi::CStr;

/// The result of a call that can be misused.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call failed. A failed call changes nothing.
///
/// The numbers are C's statuses and never change. Those from 100 up belong to the modules that
/// need no cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
#[non_exhaustive]
pub enum Error {
    /// The kernel found one of its own invariants broken.
    Internal = 1,
    /// A buffer is shorter than its capacities need.
    BufferTooSmall = 2,
    /// A callback reported a failure.
    CallbackFailed = 3,
    /// A capacity is past its limit, or below that of the cluster being copied.
    BadCapacity = 4,
    /// A cluster that grows could not get more memory.
    OutOfMemory = 5,
    /// The node was removed, or never existed.
    StaleNode = 10,
    /// The job was released, or never existed.
    StaleJob = 11,
    /// The request was removed, or never existed.
    StaleRequest = 12,
    /// The queue was removed, or never existed.
    StaleQueue = 13,
    /// The cluster has changed so that the plan no longer holds.
    StalePlan = 14,
    /// The window was removed, has passed, or never existed.
    StaleWindow = 15,
    /// Several jobs, nodes or queues have the key that was looked for.
    AmbiguousKey = 16,
    /// The limit or group of limits was removed, or never existed.
    StaleLimit = 17,
    /// `Capacity::nodes` is reached.
    NodesFull = 20,
    /// `Capacity::jobs` is reached.
    JobsFull = 21,
    /// `Capacity::members` is reached.
    MembersFull = 22,
    /// `Capacity::requests` is reached.
    RequestsFull = 23,
    /// `Capacity::queues` is reached.
    QueuesFull = 24,
    /// `Capacity::data_bytes` is reached.
    DataFull = 25,
    /// The plan buffer has too few rows.
    PlanFull = 26,
    /// The request is longer than `Capacity::request_bytes`.
    RequestTooLarge = 27,
    /// The node has more than `Capacity::devices_per_node`.
    TooManyDevices = 28,
    /// The node has more than `Capacity::taints_per_node`.
    TooManyTaints = 29,
    /// A plan must look for victims, and `Capacity::victims` leaves no room for any.
    VictimsFull = 30,
    /// The cluster was made without room for rounds.
    NoRounds = 31,
    /// `Capacity::bookings` is reached.
    BookingsFull = 32,
    /// `Capacity::rare_labels` is reached.
    LabelsFull = 33,
    /// `Capacity::limits` is reached.
    LimitsFull = 34,
    /// The cluster has more levels than `Capacity::levels`, or none and a gang with a topology.
    TooManyLevels = 35,
    /// The node has more than `Capacity::zones_per_node`, or none and link groups.
    TooManyZones = 36,
    /// A core's number is not below `Capacity::cores_per_node`.
    TooManyCores = 37,
    /// A resource is not below `Capacity::resources`.
    UnknownResource = 40,
    /// A label is not below `Capacity::labels`, and there are no `Capacity::rare_labels`.
    UnknownLabel = 41,
    /// A device has an attribute that is not below `Capacity::attributes`.
    UnknownAttribute = 42,
    /// An amount names a device type, a device names a pool, or the like.
    WrongKind = 43,
    /// A resource's kind cannot change once a node or request has named it.
    ResourceInUse = 44,
    /// An amount is above `AMOUNT_MAX`, or a device's memory above `DEVICE_MEMORY_MAX`.
    AmountTooLarge = 45,
    /// A sum over the cluster would pass `TOTAL_MAX`.
    Overflow = 46,
    /// A resource, label, limit or device key is listed twice.
    Duplicate = 47,
    /// A request has more than `NEEDS_MAX` needs or `ASKS_MAX` amounts.
    TooManyTerms = 48,
    /// A need's share is above `WHOLE`, or is given together with memory.
    BadShare = 49,
    /// A selector's test is unknown, its value is 0, or the first one is an "or".
    BadSelector = 50,
    /// A label's value or a taint's key is 0.
    BadLabel = 51,
    /// A pool counted per machine is asked for more than 1.
    BadMachinePoolAsk = 52,
    /// A speed is not a positive, finite number.
    BadSpeed = 53,
    /// An alternative is not a plain request, or a gang's member is a gang.
    BadNesting = 54,
    /// A count of members, alternatives or limits is 0 or past its limit.
    BadSize = 55,
    /// A queue's share is above `ONE`, or the weights of a priority add up to more than 3,000,000,000.
    /// `order_victims` also takes no weight of 0.
    BadWeight = 56,
    /// A time is above `TIME_MAX`, or events are out of order.
    BadTime = 57,
    /// An adopted job's seats do not match its members, alternatives, amounts or node's devices.
    BadSeat = 58,
    /// A window keeps nothing, or more than the nodes have.
    BadWindow = 59,
    /// The queue still has jobs or children, or is the default one.
    QueueInUse = 60,
    /// The call does not suit the job's state.
    WrongState = 61,
    /// Only a gang whose members all ask for the same can change size.
    NotResizable = 62,
    /// The call takes a job of one member, not a gang.
    NotLone = 63,
    /// A replay needs a cluster with no jobs.
    HasJobs = 64,
    /// A trace has more than `ROWS_MAX` jobs, or a user whose number is not below that of its jobs.
    BadTrace = 65,
    /// No member of the job is on that node.
    NotOnNode = 66,
    /// What a gang takes once is not a plain request for exact amounts of pools that are counted per
    /// job, or a member asks for one of those pools too.
    BadOnce = 67,
    /// A single node does not take exclusive requests.
    NoExclusive = 68,
    /// A job's least time limit is above its time limit.
    BadTimeLimit = 70,
    /// A job keeps its key and its request for life.
    FixedField = 71,
    /// The job has no member with that number.
    NoSuchMember = 72,
    /// The member is the last that the job runs on.
    LastMember = 73,
    /// A job or a group still names the limit.
    LimitInUse = 74,
    /// Only a leaf of the tree has jobs, an allocation or usage of its own.
    NotALeaf = 75,
    /// A parent holds jobs, is the queue itself or beneath it, or is too deep; or the default queue was
    /// given one.
    BadParent = 76,
    /// A billing rate or a usage is negative, too large or not a number.
    BadRate = 77,
    /// A job has a priority in points only once it is in rounds of the multifactor order.
    NoPriority = 78,
    /// The bytes do not begin as a snapshot does.
    NotASnapshot = 80,
    /// The snapshot's format is that of a later release.
    SnapshotNewer = 81,
    /// The snapshot does not end where it should.
    SnapshotCut = 82,
    /// The snapshot's checksum is wrong.
    SnapshotDamaged = 83,
    /// The snapshot's checksum is right, but no cluster could have saved it.
    SnapshotInconsistent = 84,
    /// A gang names a label that is not one of the cluster's levels.
    UnknownLevel = 85,
    /// A gang's request still names a level that would be removed.
    LevelInUse = 86,
    /// A segment or spread is 0, a gang's size is no multiple of its segment, or a gang with segments
    /// has a least size.
    BadSegment = 87,
    /// A gang of unlike members has a preferred level, a segment or a spread, or both a required level
    /// and a uniform label.
    UnlikeMembers = 88,
    /// A core or device is in two zones or link groups, the node has no such device, or its zones
    /// divide more than `ZONE_AMOUNTS_MAX` resources or one that is no plain amount.
    BadZones = 89,
    /// An update would move a core that a job holds to another zone.
    CoreInUse = 90,
    /// A single node has zones or link groups, but its constructor is not the one for them.
    NotZoned = 91,
    /// A gang with segments would be resized to part of one, or grown while it has only part of one.
    PartOfSegment = 92,
}

impl Error {
    /// The cause, as a sentence without its full stop.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::Internal => c"internal error: an invariant of the kernel is broken",
            Self::BufferTooSmall => c"the buffer is too small",
            Self::CallbackFailed => c"a callback failed",
            Self::BadCapacity => {
                c"a capacity is past its limit, or below that of the cluster being copied"
            }
            Self::OutOfMemory => c"there is no memory for the cluster to grow into",
            Self::AmbiguousKey => c"several jobs, nodes or queues have that key",
            Self::StaleNode => c"no such node",
            Self::StaleJob => c"no such job",
            Self::StaleRequest => c"no such request",
            Self::StaleQueue => c"no such queue",
            Self::StalePlan => c"the plan is stale: plan again",
            Self::NoPriority => c"jobs have priorities in points only in rounds of the multifactor order",
            Self::StaleLimit => c"no such limit",
            Self::LimitsFull => c"the table of limits is full",
            Self::LimitInUse => c"a job or a group of limits still names the limit",
            Self::NotALeaf => c"the queue is not a leaf: only leaves hold jobs",
            Self::BadParent => {
                c"the parent holds jobs, lies beneath the queue or is 16 deep, or the queue is the default"
            }
            Self::BadRate => c"a billing rate or usage must be a finite number of at least 0",
            Self::StaleWindow => c"no such window",
            Self::BookingsFull => c"the table of bookings and windows is full",
            Self::BadWindow => c"a window must keep something, and no more than the nodes have",
            Self::LabelsFull => c"the table of rare labels is full",
            Self::NodesFull => c"the table of nodes is full",
            Self::JobsFull => c"the table of jobs is full",
            Self::MembersFull => c"the table of members is full",
            Self::RequestsFull => c"the table of requests is full",
            Self::QueuesFull => c"the table of queues is full",
            Self::DataFull => c"the space for requests and grants is full",
            Self::PlanFull => c"the plan buffer has too few rows",
            Self::RequestTooLarge => c"the request is longer than the capacity allows",
            Self::TooManyDevices => c"the node has more devices than the capacity allows",
            Self::TooManyTaints => c"the node has more taints than the capacity allows",
            Self::VictimsFull => c"a plan needs victims, but the capacity has none",
            Self::NoRounds => c"the cluster was made without room for rounds",
            Self::UnknownResource => c"no such resource",
            Self::UnknownLabel => c"no such label",
            Self::UnknownAttribute => c"no such device attribute",
            Self::WrongKind => c"a resource is used as another kind than it is",
            Self::ResourceInUse => c"the resource is in use, so its kind cannot change",
            Self::AmountTooLarge => c"an amount is above its limit",
            Self::Overflow => c"a total over the cluster is above its limit: use a larger unit",
            Self::Duplicate => c"a resource, label, limit or device key is listed twice",
            Self::TooManyTerms => c"the request has too many needs or amounts",
            Self::BadShare => {
                c"a share must be at most one device, and is either a fraction or memory"
            }
            Self::BadSelector => {
                c"a selector has an unknown test, a value of 0, or an \"or\" with nothing before it"
            }
            Self::BadLabel => c"a label's value and a taint's key must not be 0",
            Self::BadMachinePoolAsk => c"a pool counted per machine is asked for one at a time",
            Self::BadSpeed => c"a speed must be positive and finite",
            Self::BadNesting => {
                c"an alternative must be a plain request, and a member must not be a gang"
            }
            Self::BadSize => c"a count of members, alternatives or limits is 0 or past its limit",
            Self::BadWeight => c"a weight is out of range, or a share is above 1",
            Self::BadTime => c"a time is past its limit or out of order",
            Self::BadSeat => {
                c"the seats do not match the job's members, alternatives, amounts or devices"
            }
            Self::QueueInUse => c"the queue still has jobs or children, or is the default one",
            Self::WrongState => c"the job is not in a state that allows this",
            Self::HasJobs => c"a replay needs a cluster with no jobs",
            Self::NotOnNode => c"the job is not on that node",
            Self::BadTimeLimit => c"the least time limit is above the time limit",
            Self::FixedField => c"a job's key and request cannot change",
            Self::NoSuchMember => c"the job has no member with that number",
            Self::LastMember => c"that is the job's last member: release the job instead",
            Self::BadTrace => c"the trace has too many jobs, or more users than jobs",
            Self::BadOnce => {
                c"a gang takes once only exact amounts of pools counted per job, which no member asks for"
            }
            Self::NoExclusive => c"a single node takes no exclusive request: use a cluster of one node",
            Self::PartOfSegment => c"a gang with segments can only be resized to whole ones, and grows only while its own are whole",
            Self::NotZoned => c"a single node with zones or link groups needs the zoned constructor",
            Self::NotLone => c"this call does not take a gang",
            Self::NotASnapshot => c"the bytes are not a snapshot",
            Self::SnapshotNewer => c"the snapshot is from a newer release",
            Self::SnapshotCut => c"the snapshot is cut short, or has more after its end",
            Self::SnapshotDamaged => c"the snapshot is damaged: its checksum is wrong",
            Self::SnapshotInconsistent => {
                c"the snapshot is inconsistent: no cluster could have saved it"
            }
            Self::TooManyLevels => c"the cluster needs room for more levels, and may have at most 8",
            Self::TooManyZones => c"the node has more zones than the capacity allows, which is at most 8",
            Self::TooManyCores => c"a core's number is past what the capacity allows, which is at most 1,023",
            Self::UnknownLevel => c"the label is not one of the cluster's levels",
            Self::LevelInUse => c"a gang still names a level that would be removed",
            Self::BadSegment => c"a segment and a spread must be at least 1, and a gang with segments must have a whole number of them and no least size",
            Self::UnlikeMembers => c"unlike members may have a required level or a uniform label, but no other topology",
            Self::BadZones => c"a core or device is in two zones or link groups or does not exist, or the zones divide more than 3 amounts, or something that is no plain amount",
            Self::CoreInUse => c"a core cannot move to another zone while a job holds it",
            Self::NotResizable => c"only a gang of like members can change size",
        }
    }
}

/// Implements `Display` and `Error` for an error enum from its `message`.
macro_rules! error_from_message {
    ($error:ty) => {
        impl core::fmt::Display for $error {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.message().to_str().map_err(|_| core::fmt::Error)?)
            }
        }
        impl core::error::Error for $error {}
    };
}
pub(crate) use error_from_message;

error_from_message!(Error);
