//! The agent's messages: a line in, a line out. `docs/firmware.md` lists them.

use schedlet::Admission;

use crate::agent::{Agent, Order, Status};
use crate::board::Meter;
use crate::console::{Line, read_line, write, write_number};

enum Command {
    Admit(Order),
    Release { key: u32 },
    Review { efficiency: u16 },
    Complete { nodes: u16 },
    Tick,
}

/// Boots an agent, and answers each line of the console until that ends.
#[inline(always)]
pub fn serve<'a>(boot: fn() -> Result<&'a mut Agent<'a>, Status>) -> Result<(), Status> {
    let mut meter = Meter::start();
    let agent = meter.time(boot)?;
    write("ready");
    meter.report();
    let mut line = Line::new();
    while read_line(&mut line) {
        let mut meter = Meter::start();
        answer(agent, &line, &mut meter);
        meter.report();
    }
    Ok(())
}

/// Carries out one line and writes the reply. The meter times the agent's call alone.
#[inline(never)]
fn answer(agent: &mut Agent, line: &[u8], meter: &mut Meter) {
    match parse(line).map(|(ticks, command)| carry_out(agent, ticks, &command, meter)) {
        Some(Ok(())) => {}
        Some(Err(Status(status))) => write_number("error ", status.into()),
        None => write("error: expected TICKS, then a command and its numbers"),
    }
}

#[inline(never)]
fn parse(line: &[u8]) -> Option<(u32, Command)> {
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let (mut numbers, mut verb) = (heapless::Vec::<u32, 6>::new(), &[][..]);
    for (position, word) in words.enumerate() {
        match position {
            1 => verb = word,
            _ => numbers.push(number(word)?).ok()?,
        }
    }
    let (&ticks, arguments) = numbers.split_first()?;
    let command = match (verb, arguments) {
        (b"admit", &[key, priority, memory, storage, bandwidth]) => {
            let priority = priority.try_into().ok()?;
            Command::Admit(Order { key, priority, memory, storage, bandwidth })
        }
        (b"release", &[key]) => Command::Release { key },
        (b"review", &[efficiency]) => Command::Review { efficiency: efficiency.try_into().ok()? },
        (b"complete", &[nodes]) => Command::Complete { nodes: nodes.try_into().ok()? },
        (b"tick", []) => Command::Tick,
        _ => return None,
    };
    Some((ticks, command))
}

fn number(word: &[u8]) -> Option<u32> {
    let mut digits = word.iter().map(|&byte| char::from(byte).to_digit(10));
    digits.try_fold(0u32, |sum, digit| sum.checked_mul(10)?.checked_add(digit?))
}

fn carry_out(
    agent: &mut Agent,
    ticks: u32,
    command: &Command,
    meter: &mut Meter,
) -> Result<(), Status> {
    match *command {
        Command::Admit(ref order) => match meter.time(|| agent.admit(ticks, order))? {
            Ok((version, admission)) => write_admission(version, &admission),
            Err(refusal) if refusal.is_never() => write("refused: never"),
            Err(_) => write("refused: not now"),
        },
        Command::Release { key } => {
            meter.time(|| agent.release(ticks, key))?;
            write("released");
        }
        Command::Review { efficiency } => {
            let decision = meter.time(|| agent.review(ticks, efficiency))?;
            write(decision.outcome.into());
            write_number(", nodes ", decision.nodes_after as u64);
        }
        Command::Complete { nodes } => {
            write_number("nodes ", meter.time(|| agent.complete(ticks, nodes))? as u64);
        }
        Command::Tick => write_number("time ", meter.time(|| agent.tick(ticks))),
    }
    Ok(())
}

fn write_admission(version: &str, admission: &Admission) {
    write("started ");
    write(version);
    for device in admission.grants.iter().filter(|grant| grant.is_device()) {
        write_number(", device ", device.key);
    }
    for victim in admission.victims {
        write_number(", evicted ", victim.key);
    }
}
