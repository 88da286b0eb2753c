//! What the node has: four resources, and two small and two large accelerators.

use schedlet::versions::{Host, HostDevice};
use schedlet::{Device, Node, Resource, SingleNodeCapacity};

/// Thousandths of a core.
pub const CPU: u32 = 0;
/// Bytes.
pub const MEMORY: u32 = 1;
/// Bytes.
pub const STORAGE: u32 = 2;
/// Bytes a second.
pub const BANDWIDTH: u32 = 3;
/// The type of every device.
pub const ACCELERATOR: u32 = 4;

const CORES: u32 = 16;
const MEMORY_BYTES: u64 = 64 << 20;
const SMALL: HostDevice = HostDevice { kind: ACCELERATOR as u64, peak_flops: 8e9, memory: 4 << 20 };
const LARGE: HostDevice = HostDevice { peak_flops: 16e9, memory: 16 << 20, ..SMALL };
const ACCELERATORS: [HostDevice; 4] = [SMALL, SMALL, LARGE, LARGE];

/// What each resource is.
pub const RESOURCES: [Resource; 5] = {
    let amount = Resource::amount();
    [amount, amount, amount, amount, Resource::device()]
};

/// The node. An accelerator's key is its position.
pub const NODE: Node = Node {
    key: 0,
    amounts: &[CORES as u64 * 1000, MEMORY_BYTES, 1 << 30, 12_500_000],
    devices: &[accelerator(0), accelerator(1), accelerator(2), accelerator(3)],
    labels: &[],
    taints: &[],
    jobs_max: 0,
    core: schedlet::CoreUnit { resource: 0, amount: 0 },
    links: &[],
    zones: &[],
};

/// Its memory is in KiB, so that the node can be narrow.
const fn accelerator(position: usize) -> Device {
    Device::new(ACCELERATOR, position as u64, ACCELERATORS[position].memory >> 10).shared()
}

/// The same node, as plan classes see it. A device's one fact is its memory.
pub const HOST: Host = Host {
    cpus: CORES,
    cpu_flops: 1e9,
    memory: MEMORY_BYTES,
    platforms: &[],
    facts: &[],
    devices: &ACCELERATORS,
    device_facts: &[SMALL.memory, SMALL.memory, LARGE.memory, LARGE.memory],
};

/// Room for 16 jobs.
pub const CAPACITY: SingleNodeCapacity = SingleNodeCapacity {
    jobs: 16,
    resources: RESOURCES.len(),
    devices: ACCELERATORS.len(),
    attributes: 1,
};
