//! The firmware: it boots an agent, and answers each line of its console.

#![cfg_attr(target_os = "none", no_std, no_main)]

use core::mem::MaybeUninit;

use schedlet_firmware::agent::{Agent, BUFFER_BYTES, Status};
use schedlet_firmware::board::Meter;
use schedlet_firmware::console::{Line, read_line, write};
use schedlet_firmware::protocol::serve;
use schedlet_firmware::versions::{Version, Versions, select};

schedlet_firmware::program!(run);

fn run() -> Result<(), Status> {
    let mut meter = Meter::start();
    let agent = meter.time(boot)?;
    write("ready");
    meter.report();
    let mut line = Line::new();
    while read_line(&mut line) {
        let mut meter = Meter::start();
        serve(agent, &line, &mut meter);
        meter.report();
    }
    Ok(())
}

fn boot() -> Result<&'static mut Agent<'static>, Status> {
    static mut BUFFER: [u8; BUFFER_BYTES] = [0; _];
    static mut VERSIONS: Versions = [Version::BLANK; _];
    static mut AGENT: MaybeUninit<Agent> = MaybeUninit::uninit();
    let (buffer, versions, agent) = (&raw mut BUFFER, &raw mut VERSIONS, &raw mut AGENT);
    // SAFETY: this runs once, and nothing else can name these statics.
    let (buffer, versions, agent) = unsafe { (&mut *buffer, &mut *versions, &mut *agent) };
    select(buffer, versions)?;
    start(agent, buffer, versions)
}

/// Out of line, so that its copy of the agent leaves the stack when it returns.
#[inline(never)]
fn start<'a>(
    place: &'a mut MaybeUninit<Agent<'a>>,
    buffer: &'a mut [u8; BUFFER_BYTES],
    versions: &'a mut Versions,
) -> Result<&'a mut Agent<'a>, Status> {
    Ok(place.write(Agent::new(buffer, versions)?))
}
