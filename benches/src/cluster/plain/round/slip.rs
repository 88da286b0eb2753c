//! Bookings that slip behind a job which stays for longer than was expected.

use schedlet::TIME_MAX;

use super::Pass;

impl Pass<'_> {
    pub(super) fn slip_overbooked(&mut self) {
        let mut order = self.booked.clone();
        order.sort_by_key(|&job| (self.urgency(job), self.booking(job).start, self.claim(job)));
        for (place, &job) in order.iter().enumerate() {
            let counts = |other| order[..=place].contains(&other);
            let is_overtaken =
                self.rounds.settings.overtake_limited && self.booking_passes_a_cap(job, counts);
            if self.cannot_stand(job, counts)
                && (is_overtaken || self.meets_a_window(job) || !self.slip(job, counts))
            {
                self.void(job);
                self.line_up();
            }
        }
    }

    /// Tries each later time within reach, and says whether one will do.
    fn slip(&mut self, job: usize, counts: impl Fn(usize) -> bool) -> bool {
        let (promised, mut times) = (self.booking(job).start, self.event_times());
        times.retain(|&time| promised < time && time <= TIME_MAX);
        times.sort_unstable();
        let is_found = times.into_iter().any(|time| {
            self.rounds.tickets[job].booking.as_mut().expect("a booking").start = time;
            !self.cannot_stand(job, &counts)
        });
        for own in self.booking(job).placements.clone().iter().filter(|_| is_found) {
            self.rounds.give_back(self.plain, Some(own.node), &own.grants);
        }
        is_found
    }

    fn cannot_stand(&self, job: usize, counts: impl Fn(usize) -> bool) -> bool {
        self.is_overbooked(job, &counts) || self.booking_passes_a_cap(job, &counts)
    }
}
