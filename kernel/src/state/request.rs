//! What a job asks for, as the host describes it.

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};

use super::{ATTRIBUTES_MAX, RequestId, Taint, Topology, WHOLE};

/// What one member of a job needs from one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request<'r> {
    /// Amounts of the node's resources and of pools.
    pub amounts: &'r [Ask],
    /// Devices. Each device serves at most one need.
    pub needs: &'r [Need],
    /// Conditions on the node's labels, all of which must hold.
    pub selectors: &'r [Selector],
    /// The taints that it accepts.
    pub tolerations: &'r [Taint],
    /// Anything that the host wants back with a placement, such as a command line.
    pub text: &'r [u8],
    /// Whether it wants its node to itself. It then fits only an idle node, receives all of that
    /// node's amounts and devices, and is joined by nobody.
    pub exclusive: bool,
    /// Whether it takes cores by number, near its memory and devices.
    pub align: Align,
}

/// How a request uses a node's [zones](crate::Zone). One that is aligned takes whole cores by number,
/// and everything from one set of zones: the set with the fewest link groups, and then the fewest zones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Align {
    /// It takes only from the node's totals.
    #[default]
    Float,
    /// Any set will do.
    Prefer,
    /// Only a set with as few link groups and zones as the idle node would give it.
    Strict,
    /// Only one zone.
    Single,
}

impl Request<'_> {
    /// The bytes that it takes in the kernel.
    pub const fn bytes(&self) -> usize {
        let rows = size_of_val(self.amounts)
            + size_of_val(self.needs)
            + size_of_val(self.selectors)
            + size_of_val(self.tolerations);
        size_of::<super::requests::Lengths>() + rows + self.text.len().next_multiple_of(8)
    }

    /// Whether what it gets can depend on its node: all of it, or a device's share by memory.
    pub(crate) fn is_sized_by_nodes(&self) -> bool {
        self.exclusive || self.needs.iter().any(|need| need.memory > 0)
    }
}

/// An amount of one resource. It fits when `min` is free, and receives as much more as is free,
/// up to `preferred`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Ask {
    /// An amount or a pool.
    pub resource: u32,
    /// Leave it 0.
    pub(super) reserved: u32,
    /// The least that the job can run with.
    pub min: u64,
    /// The most that it can use. Ignored if below `min`.
    pub preferred: u64,
}

impl Ask {
    /// Exactly this much.
    pub const fn new(resource: u32, min: u64) -> Self {
        Self::range(resource, min, 0)
    }

    /// At least `min`, and up to `preferred`.
    pub const fn range(resource: u32, min: u64, preferred: u64) -> Self {
        Self { resource, reserved: 0, min, preferred }
    }
}

/// A number of devices of one type. A device that is not shareable is always taken whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Need {
    /// The device type.
    pub resource: u32,
    /// The fewest devices that the job can run with.
    pub min: u32,
    /// The most that it can use. Ignored if below `min`.
    pub preferred: u32,
    /// The thousandths that it takes of each device; 0 for all of it.
    pub share: u32,
    /// The memory that it takes of each device, in place of a share.
    pub memory: u64,
    /// A bit for each position on the node that may serve; 0 for any.
    pub among: u64,
    /// The least that each attribute must be.
    pub floors: [u64; ATTRIBUTES_MAX],
}

impl Need {
    /// This many whole devices.
    pub fn new(resource: u32, min: u32) -> Self {
        Self { resource, min, ..Self::default() }
    }

    /// This many thousandths of one device.
    pub fn fraction(resource: u32, share: u32) -> Self {
        Self { share, ..Self::new(resource, 1) }
    }

    /// With a floor on an attribute.
    ///
    /// # Panics
    /// If `attribute` is not below [`ATTRIBUTES_MAX`].
    #[inline]
    pub const fn at_least(mut self, attribute: usize, floor: u64) -> Self {
        self.floors[attribute] = floor;
        self
    }

    #[inline(always)]
    pub(crate) const fn is_whole(&self) -> bool {
        self.memory == 0 && (self.share == 0 || self.share >= WHOLE)
    }

    /// The fewest thousandths that it takes of each device.
    #[inline(always)]
    pub(crate) const fn least_share(&self) -> u32 {
        if self.is_whole() { WHOLE } else { self.share }
    }
}

/// How a selector tests a label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct SelectorTest(pub u32);

impl SelectorTest {
    /// The node has the label, with this value.
    pub const IS: SelectorTest = SelectorTest(0);
    /// The node lacks the label, or has another value.
    pub const IS_NOT: SelectorTest = SelectorTest(1);
    /// The node has the label.
    pub const EXISTS: SelectorTest = SelectorTest(2);
    /// The node lacks the label.
    pub const ABSENT: SelectorTest = SelectorTest(3);
}

/// A test of one label. Selectors joined by `or_else` make one condition: "is one of", or "is in
/// any of these groups".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern, NoUninit, Zeroable)]
#[repr(C)]
pub struct Selector {
    /// The label's number.
    pub label: u32,
    /// The test.
    pub test: SelectorTest,
    /// The value to compare with, from 1 up.
    pub value: u32,
    /// Whether passing this one also satisfies the selector before it.
    pub or_else: bool,
    /// Leave it 0.
    pub reserved: [u8; 3],
}

impl Selector {
    /// The label has this value.
    pub fn is(label: u32, value: u32) -> Self {
        Self { label, value, ..Self::default() }
    }

    /// The label is absent or has another value.
    pub fn is_not(label: u32, value: u32) -> Self {
        Self { test: SelectorTest::IS_NOT, ..Self::is(label, value) }
    }

    /// The label is present.
    pub fn exists(label: u32) -> Self {
        Self { test: SelectorTest::EXISTS, ..Self::is(label, 0) }
    }

    /// The label is absent.
    pub fn absent(label: u32) -> Self {
        Self { test: SelectorTest::ABSENT, ..Self::is(label, 0) }
    }

    /// As another way to satisfy the selector before it.
    pub fn or_else(self) -> Self {
        Self { or_else: true, ..self }
    }
}

/// One way to run a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Alternative {
    /// A plain request.
    pub request: RequestId,
    /// How fast the job runs this way. Its time limit is divided by this.
    pub speed: f64,
}

/// Some like members of a gang.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Member {
    /// What each asks for: a plain request or a list of alternatives.
    pub request: RequestId,
    /// How many there are.
    pub count: u32,
}

/// Members that are placed together or not at all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gang<'g> {
    /// Its members, which are numbered from 0 in this order.
    pub members: &'g [Member],
    /// A label whose value must be the same on all of its nodes.
    pub uniform_label: Option<u32>,
    /// Whether each member needs a node without another member.
    pub one_per_node: bool,
    /// A plain request for amounts of pools, which the gang takes once and keeps until its last
    /// member has gone. They are the last grants of its oldest member.
    pub once: Option<RequestId>,
    /// How near to each other its members must be.
    pub topology: Topology,
}
