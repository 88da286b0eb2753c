//! What the node has: four resources, and two small and two large accelerators.

use schedlet::versions::{Host, HostDevice};
use schedlet::{Device, Resource, SingleNodeCapacity};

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

/// How much there is of each resource.
pub const AMOUNTS: [u64; 4] = [CORES as u64 * 1000, MEMORY_BYTES, 1 << 30, 12_500_000];

/// What each resource is.
pub const RESOURCES: [Resource; 5] = {
    let amount = Resource::amount();
    [amount, amount, amount, amount, Resource::device()]
};

/// The accelerators, whose keys are their positions.
pub const DEVICES: [Device; 4] = {
    const fn device(position: usize) -> Device {
        Device::new(ACCELERATOR, position as u64, HOST.devices[position].memory).shared()
    }
    [device(0), device(1), device(2), device(3)]
};

/// The same node, as plan classes see it. A device's one fact is its memory.
pub const HOST: Host = Host {
    cpus: CORES,
    cpu_flops: 1e9,
    memory: MEMORY_BYTES,
    platforms: &[],
    facts: &[],
    devices: &[SMALL, SMALL, LARGE, LARGE],
    device_facts: &[SMALL.memory, SMALL.memory, LARGE.memory, LARGE.memory],
};

/// Four amounts and a device take 128 bytes. The one job that can have two devices takes 64 more.
pub const CAPACITY: SingleNodeCapacity = SingleNodeCapacity {
    jobs: 16,
    resources: RESOURCES.len(),
    devices: DEVICES.len(),
    attributes: 1,
    data_bytes: 16 * 128 + 64,
};
