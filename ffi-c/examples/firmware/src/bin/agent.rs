//! The firmware: an agent whose versions were selected when it was built.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::mem::MaybeUninit;

use schedlet_firmware::agent::{Agent, BUFFER_BYTES, Status, VERSIONS};
use schedlet_firmware::protocol::serve;

schedlet_firmware::program!(run);

fn run() -> Result<(), Status> {
    serve(boot)
}

/// Out of line, so that its copy of the agent leaves the stack when it returns.
#[inline(never)]
fn boot() -> Result<&'static mut Agent<'static>, Status> {
    static mut BUFFER: [u8; BUFFER_BYTES] = [0; _];
    static mut AGENT: MaybeUninit<Agent> = MaybeUninit::uninit();
    let (buffer, agent) = (&raw mut BUFFER, &raw mut AGENT);
    // SAFETY: this runs once, and nothing else can name these statics.
    let (buffer, agent) = unsafe { (&mut *buffer, &mut *agent) };
    Ok(agent.write(Agent::new(buffer, &VERSIONS)?))
}
