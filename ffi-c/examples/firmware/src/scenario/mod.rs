//! One seeded scenario that touches every module of the kernel. `c/digest.c` and
//! `ffi-python/tests/digest.py` make the same calls, and must print the same digests.

mod alone;
#[cfg(not(small_memory))]
mod cluster;

use crate::agent::Status;
use crate::console::{write, write_number};

/// The length of the buffer that the parts use in turn.
pub const BUFFER_BYTES: usize = if cfg!(small_memory) { 5 << 10 } else { 3 << 20 };

/// Draws a part's inputs, and sums up its answers.
struct Script {
    random: u64,
    digest: u64,
}

impl Script {
    fn below(&mut self, bound: u32) -> u32 {
        self.random =
            self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.random >> 33) as u32 % bound
    }

    fn note(&mut self, answer: impl Into<u64>) {
        self.digest = (self.digest ^ answer.into()).wrapping_mul(0x100_0000_01b3).rotate_left(29);
    }
}

fn part(name: &str, run: impl FnOnce(&mut Script) -> Result<(), Status>) -> Result<(), Status> {
    let mut script = Script { random: 1, digest: 0 };
    run(&mut script)?;
    write(name);
    write_number(" ", script.digest);
    write("\n");
    Ok(())
}

/// Writes a line with each part's digest. A board with little memory leaves out the clusters.
#[cfg_attr(small_memory, expect(unused_variables))]
pub fn run(buffer: &mut [u8], simd: bool) -> Result<(), Status> {
    part("versions", |script| alone::versions(script, buffer))?;
    part("resize", alone::resize)?;
    part("cycles", |script| alone::cycles(script, buffer))?;
    #[cfg(not(small_memory))]
    {
        part("placement", |script| cluster::placement(script, buffer, simd))?;
        part("replay", |script| cluster::replay(script, buffer, simd))?;
    }
    Ok(())
}
