//! The node agent: it admits jobs to its node, and sizes a job that spans several nodes.

use schedlet::cycles::CycleError;
use schedlet::resize::{
    BuiltinPolicy, ResizeDecision, ResizeError, ResizePolicyKind, ResizePolicySettings,
    ResizeRequest, Resizer, ResizerSettings,
};
use schedlet::versions::VersionsError;
use schedlet::{Admission, Ask, Decision, Error, LoneJob, Request, SingleNode};

use crate::builds::{Version, Versions};
use crate::clock::Clock;
use crate::hardware::{BANDWIDTH, CAPACITY, CPU, MEMORY, NODE, RESOURCES, STORAGE};

/// The length of the buffer that an agent lives in.
pub const BUFFER_BYTES: usize = SingleNode::narrow_bytes(&CAPACITY);

/// The versions that `build.rs` selected.
pub static VERSIONS: Versions = {
    use schedlet::Need;
    include!(concat!(env!("OUT_DIR"), "/versions.rs"))
};

/// The least time between two changes of size.
const RESIZE_INTERVAL_TICKS: u64 = 1000;

/// The most nodes of the wide job.
const NODES_MAX: i32 = 16;

/// Why a call failed, as the number that the C library's status has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

macro_rules! statuses {
    ($($error:ty),*) => {$(
        impl From<$error> for Status {
            fn from(error: $error) -> Self {
                Self(error as u32)
            }
        }
    )*};
}
statuses!(Error, CycleError, ResizeError, VersionsError);

/// A job that asks to run here. Its version decides its cores and accelerators.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// The sender's name for it.
    pub key: u32,
    /// It can evict jobs of lower priority.
    pub priority: u16,
    /// Bytes.
    pub memory: u32,
    /// Bytes.
    pub storage: u32,
    /// Bytes a second.
    pub bandwidth: u32,
}

impl Order {
    #[inline(always)]
    fn amounts(&self, version: &Version) -> [Ask; 4] {
        [
            Ask::new(CPU, version.cpu.into()),
            Ask::new(MEMORY, self.memory.into()),
            Ask::new(STORAGE, self.storage.into()),
            Ask::new(BANDWIDTH, self.bandwidth.into()),
        ]
    }
}

/// All that the firmware keeps, apart from the buffer.
pub struct Agent<'a> {
    node: SingleNode<'a>,
    versions: &'a Versions,
    resizer: Resizer,
    clock: Clock,
}

impl<'a> Agent<'a> {
    /// An idle agent, whose wide job is on two nodes.
    #[inline]
    pub fn new(buffer: &'a mut [u8], versions: &'a Versions) -> Result<Self, Status> {
        let pace = ResizerSettings { interval_ticks: RESIZE_INTERVAL_TICKS, ..Default::default() };
        Ok(Self {
            resizer: Resizer::new(2, &pace)?,
            node: SingleNode::narrow(buffer, &CAPACITY, &RESOURCES, &NODE)?,
            versions,
            clock: Clock::default(),
        })
    }

    /// Starts a job as the fastest version that fits, evicting if none does, and names the version.
    #[inline(never)]
    pub fn admit(
        &mut self,
        ticks: u32,
        order: &Order,
    ) -> Result<Decision<(&'static str, Admission<'_>)>, Status> {
        let (now, key) = (self.clock.read(ticks), order.key.into());
        if self.node.jobs().any(|(_, other)| other == key) {
            return Err(Error::Duplicate.into());
        }
        let [first, second, third] = self.versions;
        let amounts = [order.amounts(first), order.amounts(second), order.amounts(third)];
        let request = |index: usize| Request {
            amounts: &amounts[index],
            needs: self.versions[index].need.as_slice(),
            ..Request::default()
        };
        let alternatives = &[request(0), request(1), request(2)];
        let job = LoneJob { key, priority: order.priority.into(), preemptible: true, alternatives };
        Ok(match self.node.admit(&job, now)? {
            Ok(admission) => {
                let version = self.versions.get(admission.alternative).ok_or(Error::Internal)?;
                Ok((version.name, admission))
            }
            Err(refusal) => Err(refusal),
        })
    }

    /// Ends a job.
    #[inline(never)]
    pub fn release(&mut self, ticks: u32, key: u32) -> Result<(), Status> {
        self.clock.read(ticks);
        let job = self.node.jobs().find(|&(_, other)| other == key.into());
        Ok(self.node.release(job.ok_or(Error::StaleJob)?.0)?)
    }

    /// Decides whether the wide job changes size, from its efficiency in thousandths.
    #[inline(never)]
    pub fn review(&mut self, ticks: u32, efficiency: u16) -> Result<ResizeDecision, Status> {
        let now = self.clock.read(ticks);
        let bounds = ResizePolicySettings { max_nodes: Some(NODES_MAX), ..Default::default() };
        let mut policy = BuiltinPolicy::new(ResizePolicyKind::Efficiency, &bounds)?;
        policy.observe_efficiency(self.resizer.nodes(), Some(efficiency.into()))?;
        Ok(self.resizer.check(ResizeRequest::UsePolicy, &mut policy, now)?)
    }

    /// Ends a change of size with the nodes that came or went, and returns the new size.
    #[inline(never)]
    pub fn complete(&mut self, ticks: u32, nodes: u16) -> Result<i32, Status> {
        self.resizer.complete(nodes.into(), 0, self.clock.read(ticks))?;
        Ok(self.resizer.nodes())
    }

    /// Keeps the clock right when no other call comes within 2^32 ticks, and returns the time.
    pub fn tick(&mut self, ticks: u32) -> u64 {
        self.clock.read(ticks)
    }
}
