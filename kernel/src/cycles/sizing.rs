//! How many workers of each machine class are worth having?
//!
//! No cycle is shorter than its largest step on the fastest worker. The estimate is the fewest
//! workers, fastest first, that could do all of the work in that time.

use bytemuck::{Pod, Zeroable};

use super::Headcount;
use super::history::History;
use super::lanes::Lanes;
use super::roster::Roster;
use crate::Result;
use crate::storage::{Column, sort_by, tables};

/// The previous estimate stands while it would be right for a need within this share of today's.
const HYSTERESIS: f64 = 0.03;
/// A shortfall that the noise in the durations would hide is not worth another worker.
const SHORTFALL: f64 = 0.025;

/// The steps to size the pool for.
#[derive(Clone, Copy, Default)]
pub(super) struct StepLoad {
    pub count: u32,
    work_total: f64,
    work_max: f32,
}

impl StepLoad {
    #[inline]
    pub fn add(&mut self, work: f32) {
        self.work_total += f64::from(work);
        self.work_max = self.work_max.max(work);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ClassRow {
    /// Its ceiling has been set, or a worker of it has joined.
    is_known: u32,
    /// It wants as many workers as its ceiling allows, whatever the estimate.
    is_fixed: u32,
    ceiling: u32,
    present: u32,
    wanted: u32,
    /// The mean over the workers that it has had, or 0 before any is measured.
    speed: f32,
    /// Accumulators of one pass over the workers.
    tally: u32,
    tally_speed: f32,
}

/// Workers that are present, or that a class has room for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Recruits {
    /// Workers of fixed classes are there in any case, so they count first.
    is_fixed: u32,
    speed: f32,
    class: u32,
    count: u32,
}

tables! {
    pub(super) struct Sizing<'a>(size: (u32, u32)) {
        classes: Column<'a, ClassRow> = size.1 as usize,
        recruits: Column<'a, Recruits> = (size.0 as usize).saturating_add(size.1 as usize),
        ;
        load: StepLoad,
        speed_mean: Option<f32>,
        /// How many workers were wanted after the last fit.
        held_count: u32,
        is_current: bool,
    }
}

impl Sizing<'_> {
    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    #[inline]
    pub fn load_mut(&mut self) -> &mut StepLoad {
        self.is_current = false;
        &mut self.load
    }

    pub fn set_ceiling(&mut self, class: u32, ceiling: u32, is_fixed: bool) -> Result<()> {
        let class = self.classes.at_mut(class)?;
        *class = ClassRow { is_known: 1, is_fixed: is_fixed.into(), ceiling, ..*class };
        (self.is_current, self.held_count) = (false, 0);
        Ok(())
    }

    /// Counts a worker in, unless its class is full.
    pub fn admit(&mut self, class: u32) -> Result<bool> {
        if self.classes.at(class)?.is_known == 0 {
            self.set_ceiling(class, u32::MAX, false)?;
        }
        let class = self.classes.at_mut(class)?;
        let has_room = class.present < class.ceiling;
        class.present += u32::from(has_room);
        self.is_current = false;
        Ok(has_room)
    }

    pub fn dismiss(&mut self, class: u32) -> Result<()> {
        self.classes.at_mut(class)?.present -= 1;
        self.is_current = false;
        Ok(())
    }

    /// The speed to expect of a new worker: the mean of its class, or else of all workers.
    pub fn likely_speed(&self, class: u32) -> Result<f32> {
        let of_class = Some(self.classes.at(class)?.speed).filter(|&speed| speed > 0.0);
        Ok(of_class.or(self.speed_mean).unwrap_or(1.0))
    }

    /// Takes in the speeds of a new fit, and makes the estimate the one to hold on to.
    pub fn settle(&mut self, crew: Crew<'_, '_>) -> Result<()> {
        self.reset_tallies();
        let (lanes, mut speed_total) = (crew.lanes.all()?, 0.0);
        for lane in lanes {
            let speed = crew.history.speed(lane.worker)?;
            let class = self.classes.at_mut(crew.roster.rows.at(lane.worker)?.class)?;
            class.tally += 1;
            class.tally_speed += speed;
            speed_total += speed;
        }
        for class in self.classes.iter_mut().filter(|class| class.tally > 0) {
            class.speed = class.tally_speed / class.tally as f32;
        }
        self.speed_mean = (!lanes.is_empty()).then(|| speed_total / lanes.len() as f32);
        self.held_count = self.estimate(crew)?;
        Ok(())
    }

    pub fn headcount(&mut self, class: u32, crew: Crew<'_, '_>) -> Result<Headcount> {
        if !self.is_current {
            self.estimate(crew)?;
        }
        let ClassRow { present, wanted, .. } = *self.classes.at(class)?;
        Ok(Headcount { present, wanted })
    }

    /// An idle worker among the slowest of a class that has too many.
    pub fn surplus(&mut self, crew: Crew<'_, '_>) -> Result<Option<u32>> {
        if !self.is_current {
            self.estimate(crew)?;
        }
        self.reset_tallies();
        for lane in crew.lanes.all()?.iter().rev().filter(|lane| lane.is_present()) {
            let class = self.classes.at_mut(crew.roster.rows.at(lane.worker)?.class)?;
            // A short cycle is no reason to retire the workers of a fixed class, and before the
            // first step nothing says that any worker is too many.
            let is_estimated = class.is_fixed == 0 && self.load.count > 0;
            let limit = if is_estimated { class.wanted } else { class.ceiling };
            if lane.is_idle() && class.present - class.tally > limit {
                return Ok(Some(lane.worker));
            }
            class.tally += 1;
        }
        Ok(None)
    }

    /// Sets what each class wants, and returns the total.
    fn estimate(&mut self, crew: Crew<'_, '_>) -> Result<u32> {
        let len = self.list_recruits(crew)?;
        let recruits = self.recruits.span(0, len)?;
        let speed_max = recruits.iter().fold(0f32, |most, recruits| most.max(recruits.speed));
        let parallelism = self.load.work_total / f64::from(self.load.work_max);
        let count_for = |share| fewest(recruits, share * parallelism * f64::from(speed_max));
        let holds = count_for(1.0 - HYSTERESIS)..=count_for(1.0 + HYSTERESIS);
        let count = if holds.contains(&self.held_count) { self.held_count } else { count_for(1.0) };

        self.classes.iter_mut().for_each(|class| class.wanted = 0);
        let mut total = 0;
        for recruits in recruits {
            let limit = self.load.count.min(if recruits.is_fixed != 0 { u32::MAX } else { count });
            let taken = recruits.count.min(limit.saturating_sub(total));
            self.classes.at_mut(recruits.class)?.wanted += taken;
            total += taken;
        }
        self.is_current = true;
        Ok(total)
    }

    /// Lists everyone who could be had, best first, and returns the length of the list.
    fn list_recruits(&mut self, crew: Crew<'_, '_>) -> Result<usize> {
        self.reset_tallies();
        let mut len = 0;
        for lane in crew.lanes.all()?.iter().filter(|lane| lane.is_present()) {
            let (class, speed) =
                (crew.roster.rows.at(lane.worker)?.class, crew.history.speed(lane.worker)?);
            let row = self.classes.at_mut(class)?;
            if row.tally < row.ceiling {
                row.tally_speed = if row.tally == 0 { speed } else { row.tally_speed.min(speed) };
                row.tally += 1;
                let is_fixed = row.is_fixed;
                *self.recruits.at_mut(len)? = Recruits { is_fixed, speed, class, count: 1 };
                len += 1;
            }
        }
        for (row, class) in self.classes.iter().zip(0..).filter(|(row, _)| row.tally < row.ceiling)
        {
            // A class's own workers come before newcomers, of whom nothing is known.
            let slowest = if row.tally == 0 { f32::INFINITY } else { row.tally_speed };
            let (speed, count) = (self.likely_speed(class)?.min(slowest), row.ceiling - row.tally);
            *self.recruits.at_mut(len)? = Recruits { is_fixed: row.is_fixed, speed, class, count };
            len += 1;
        }
        let key = |of: &Recruits| (!of.is_fixed, !of.speed.to_bits(), of.count, of.class);
        sort_by(self.recruits.span_mut(0, len as usize)?, |a, b| key(a) < key(b));
        Ok(len as usize)
    }

    fn reset_tallies(&mut self) {
        self.classes.iter_mut().for_each(|class| (class.tally, class.tally_speed) = (0, 0.0));
    }
}

/// What is known of the workers. The lanes are sorted.
#[derive(Clone, Copy)]
pub(super) struct Crew<'a, 'buffer> {
    pub lanes: &'a Lanes<'buffer>,
    pub roster: &'a Roster<'buffer>,
    pub history: &'a History<'buffer>,
}

/// How many of the recruits it takes to reach a total speed, or all of them.
fn fewest(recruits: &[Recruits], speed_needed: f64) -> u32 {
    let (mut lacking, mut count) = (speed_needed * (1.0 - SHORTFALL), 0u32);
    for recruits in recruits {
        let speed = f64::from(recruits.speed);
        let taken = recruits.count.min(libm::ceil(lacking / speed) as u32);
        count = count.saturating_add(taken);
        lacking -= speed * f64::from(taken);
        if lacking <= 0.0 {
            break;
        }
    }
    count
}
