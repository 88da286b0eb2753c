//! The same firmware, but with versions that it selects at boot.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::mem::MaybeUninit;

use schedlet_firmware::agent::{Agent, BUFFER_BYTES, Status};
use schedlet_firmware::builds::{SCRATCH_BYTES, Version, Versions, select};
use schedlet_firmware::protocol::serve;

schedlet_firmware::program!(run);

fn run() -> Result<(), Status> {
    serve(boot)
}

/// The agent's buffer first serves as scratch space.
const BYTES: usize = if SCRATCH_BYTES > BUFFER_BYTES { SCRATCH_BYTES } else { BUFFER_BYTES };

#[inline(never)]
fn boot() -> Result<&'static mut Agent<'static>, Status> {
    static mut BUFFER: [u8; BYTES] = [0; _];
    static mut VERSIONS: Versions = [Version::BLANK; _];
    static mut AGENT: MaybeUninit<Agent> = MaybeUninit::uninit();
    let (buffer, versions, agent) = (&raw mut BUFFER, &raw mut VERSIONS, &raw mut AGENT);
    // SAFETY: this runs once, and nothing else can name these statics.
    let (buffer, versions, agent) = unsafe { (&mut *buffer, &mut *versions, &mut *agent) };
    select(buffer, versions)?;
    Ok(agent.write(Agent::new(buffer, versions)?))
}
