//! One call that checks, and has the application carry out the change.

use super::{
    ResizeDecision, ResizeOutcome, ResizePolicy, ResizeReason, ResizeRequest, Resizer, Result,
};

/// What a restart achieved. It arrives filled in as if all went as asked and took no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ResizeGrant {
    /// The nodes that came or went. Lower it for a partial grant; 0 fails the change.
    pub nodes: i32,
    /// The processes that came or went. It arrives as 0, which means those nodes' share.
    pub processes: i32,
    /// The time when the restart ended.
    pub now_ticks: u64,
}

/// The application's part in a change. Each hook sees the resizer as it then is.
pub trait ResizeHooks {
    /// Writes a checkpoint, or sends data away. If the processes are to end, this saves the
    /// resizer too.
    ///
    /// # Errors
    /// A failure fails the change, and `restart` is not called.
    fn save(&mut self, resizer: &Resizer, change: &ResizeDecision) -> Result<()>;

    /// Brings the application up at its new size.
    ///
    /// # Errors
    /// A failure fails the change.
    fn restart(
        &mut self,
        resizer: &Resizer,
        change: &ResizeDecision,
        grant: &mut ResizeGrant,
    ) -> Result<()>;

    /// Frees what is no longer needed, once the change has ended well or badly.
    ///
    /// # Errors
    /// A failure is passed on, and the change stands.
    fn clean_up(&mut self, resizer: &Resizer, change: &ResizeDecision) -> Result<()>;
}

impl Resizer {
    /// Checks and, if a change is accepted, calls `save` and `restart`, ends the change, and calls
    /// `clean_up`. Any other outcome calls no hook.
    ///
    /// A resizer restored from a state saved inside `save` skips the check and that hook, and
    /// goes on with `restart`. So new processes run the same loop as the ones that they replace.
    ///
    /// The decision returned has the sizes that were granted. If nothing was, it is a stay.
    ///
    /// # Errors
    /// The first of the policy, a hook or the grant. No change that it began is left pending.
    pub fn reconfigure(
        &mut self,
        request: ResizeRequest,
        policy: &mut (impl ResizePolicy + ?Sized),
        hooks: &mut (impl ResizeHooks + ?Sized),
        now_ticks: u64,
    ) -> Result<ResizeDecision> {
        let resumed = self.pending().filter(|_| self.saved);
        let change = match resumed {
            Some(change) => change,
            None => self.check(request, policy, now_ticks)?,
        };
        if !change.is_change() {
            return Ok(change);
        }
        self.saved = true;
        let before = self.size;
        let mut grant = ResizeGrant { nodes: change.nodes, processes: 0, now_ticks };
        let made = if resumed.is_some() { Ok(()) } else { hooks.save(self, &change) }
            .and_then(|()| hooks.restart(self, &change, &mut grant))
            .and_then(|()| self.complete(grant.nodes, grant.processes, grant.now_ticks));
        if made.is_err() {
            self.end_change(grant.now_ticks);
        }
        let mut granted = ResizeDecision {
            nodes: (self.size.nodes - before.nodes).abs(),
            processes: (self.size.processes - before.processes).abs(),
            nodes_after: self.size.nodes,
            processes_after: self.size.processes,
            ..change
        };
        if self.size == before {
            (granted.outcome, granted.reason) = (ResizeOutcome::Stay, ResizeReason::NotGranted);
        }
        made.and(hooks.clean_up(self, &granted)).map(|()| granted)
    }
}
