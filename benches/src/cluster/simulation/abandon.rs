//! Rounds that the host leaves unfinished. Where a budget runs out depends on sleeping, so the
//! reference cannot follow. A copy that stops sleeping from there on, or one that is loaded from a
//! snapshot, must still decide the same.

use schedlet::{Error, JobState, Snapshot, WaitReason};

use super::Simulation;
use super::rounds::{call_round, promises};
use crate::cluster::plain::round::Outcome;
use crate::cluster::{Kernel, Memory};

impl Simulation<'_> {
    pub(super) fn abandon_round(&mut self) -> Option<()> {
        self.cancel_vast_gangs();
        let (capacity, wishes) = (*self.tuned.cluster.capacity(), self.wishes());
        let [first, second] = &mut <[Memory; 2]>::default();
        let mut sleepy = self.tuned.copy_into(first, &capacity).expect("a copy");
        let (now, budget) = (self.now.max(self.clock), 1 + self.dice.small(3));
        let input = (now, budget, &wishes);
        let finished =
            call_round(&mut sleepy.cluster, input, &mut sleepy.rows, &mut Outcome::default());
        (finished == Ok(false)).then_some(())?;
        let (bytes, restarts) = (sleepy.saved(), self.dice.one_in(2));
        let wakeful = match restarts {
            true => Kernel::load(second, &capacity, &Snapshot::new(&bytes).expect("a snapshot")),
            false => sleepy.copy_into(second, &capacity),
        };
        let mut wakeful = wakeful.expect("the same capacity");
        wakeful.cluster.set_sleep(restarts);

        let (id, job) = (self.dice.any(sleepy.cluster.jobs())?, self.new_job()?);
        (self.plain.shape(&job).groups.iter().all(|group| group.count <= 4)).then_some(())?;
        let (change, later) = (self.dice.below(3), now + self.dice.pick(&[0, 0, 1, 20]));
        self.step += 1;
        self.log(|s| {
            format!(
                "{} at {now}: abandon {budget} {wishes:?} {change} {id:?} {job:?} {later}",
                s.step
            )
        });
        let go_on = |kernel: &mut Kernel| {
            let Kernel { cluster, rows } = kernel;
            match (change, cluster.job(id)?.state) {
                (0, _) => cluster.submit(&job, now).map(drop),
                (1, JobState::WAITING) => cluster.reorder(id, job.priority, job.rank),
                (1, JobState::EXITING) => cluster.confirm_exit(id),
                _ => cluster.release(id),
            }?;
            let mut outcome = Outcome::default();
            call_round(cluster, (later, 0, &wishes), rows, &mut outcome)?;
            Ok::<_, Error>((outcome, promises(kernel)))
        };
        let answers = [go_on(&mut sleepy), go_on(&mut wakeful)];
        assert!(!answers.contains(&Err(Error::Internal)), "{answers:?}");
        let [Ok(one), Ok(other)] = answers else { return None };
        assert_eq!(one, other, "sleeping on and off, after a round that was left unfinished");
        if self.rounds.settings.starts_max == 0 && !wishes.has_score() {
            let reason = sleepy.cluster.why_waiting(id, &mut sleepy.rows).map(|wait| wait.reason);
            assert_ne!(reason, Ok(WaitReason::NextRound), "{id:?} after a finished round");
        }
        self.count("rounds left unfinished");
        Some(())
    }
}
