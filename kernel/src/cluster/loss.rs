//! What becomes of the jobs on a node that goes down.

use super::Cluster;
use crate::round::Event;
use crate::state::{JobState, NodeId, PlanBuffer, State, Trait, Trial, Victim, VictimReason};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// It has nothing running elsewhere, so all its room is free at once.
    Stops,
    /// Its other members are told to exit.
    Exits,
    /// It goes on without its members on that node.
    Shrinks,
}

fn fate_of(state: &State<'_>, job: u32, node: u32) -> Result<Fate> {
    let (row, elsewhere) =
        (state.jobs.rows.at(job)?, || Ok(state.member_rows(job)?.filter(|it| it.node != node)));
    let left = elsewhere()?.filter(|member| member.leaving == 0).count() as u32;
    let needed =
        if row.spec.members_min > 0 { row.spec.members_min.min(row.size) } else { row.size };
    Ok(match row.state() {
        JobState::RUNNING if left >= needed => Fate::Shrinks,
        JobState::RUNNING | JobState::EXITING if elsewhere()?.next().is_some() => Fate::Exits,
        _ => Fate::Stops,
    })
}

impl Cluster<'_> {
    /// For a node that has gone down and may come back: drains it, and returns the jobs that were on
    /// it. A malleable gang that keeps its least size goes on, and is listed for each member that it
    /// lost. Any other gang's remaining members hold their room until [`Self::confirm_exit`]. Jobs that
    /// were submitted or adopted then wait again.
    pub fn fail_node<'p>(
        &mut self,
        id: NodeId,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<&'p [Victim]> {
        let node = self.state.nodes.rows.find(id)?;
        rows.clear();
        self.list_lost(node, rows)?;
        let lingers = |lost: &Victim| lost.requeued.is_set() || lost.exits.is_set();
        if self.capacity.rounds && rows.victims.iter().any(lingers) {
            self.rounds.activate(&mut self.state)?;
        }
        while let Some(member) = self.state.nodes.rows.at(node)?.members.first.get() {
            let job = self.state.jobs.members.at(member)?.job;
            let fate = fate_of(&self.state, job, node)?;
            match fate {
                Fate::Stops => self.stop(job)?,
                _ => self.resize(job, |state| state.detach_where(job, |it| it.node == node))?,
            }
            if fate == Fate::Exits {
                self.rounds.expect_exits(&mut self.state, job, None)?;
            }
        }
        self.rounds.note_news();
        self.set_drained(id, true)?;
        Ok(&rows.victims)
    }

    /// As [`Self::fail_node`], for a node that will not come back. Its id ends.
    pub fn remove_node<'p>(
        &mut self,
        id: NodeId,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<&'p [Victim]> {
        let lost = self.fail_node(id, rows)?;
        self.rounds.tell(&mut self.state, Event::Removing(id.slot()))?;
        self.placer.search.scorer.learner.note_removal(&self.state, id.slot())?;
        self.state.remove_node(id.slot())?;
        Ok(lost)
    }

    fn list_lost(&mut self, node: u32, rows: &mut PlanBuffer<'_>) -> Result<()> {
        // Lifting a job marks its other members as listed.
        let mut trial = Trial::new(&mut self.state, rows, false);
        let mut next = trial.state.nodes.rows.at(node)?.members.first.get();
        while let Some(member) = next {
            let own = *trial.state.jobs.members.at(member)?;
            let row = *trial.state.jobs.rows.at(own.job)?;
            if own.lifted == 0 && row.state() != JobState::CLAIMING {
                let fate = fate_of(trial.state, own.job, node)?;
                let waits =
                    row.is(Trait::Submitted) || (row.is(Trait::Adopted) && self.capacity.rounds);
                let lost = Victim {
                    reason: VictimReason::NODE_LOST,
                    shrinks: (fate == Fate::Shrinks).into(),
                    exits: (fate == Fate::Exits).into(),
                    requeued: (waits && fate != Fate::Shrinks).into(),
                    ..trial.state.victim_for(member)?
                };
                trial.rows.victims.push(lost).ok_or(Error::PlanFull)?;
                if fate != Fate::Shrinks {
                    trial.lift_job(own.job)?;
                }
            }
            next = trial.state.jobs.on_node.after(member);
        }
        Ok(())
    }
}
