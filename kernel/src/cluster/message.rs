//! Refusals, waits and evictions in words.

use core::fmt::{self, Write};

use super::{Cluster, Explanation, RequestShape};
use crate::matching::{Cause, Condition, Miss};
use crate::placement::{DomainRoom, Refusal, RefusalReason};
use crate::round::{Shortage, Wait, WaitReason};
use crate::state::{
    Level, MEMORY_ATTRIBUTE, Measure, Need, ONE, Request, ResourceKind, Selector, SelectorTest,
    Victim, VictimReason, WHOLE,
};

/// The host's words for its numbers. Each defaults to the number itself.
pub trait Names {
    /// A node, by its key.
    fn node(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "node {key}")
    }

    /// A job, by its key.
    fn job(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "job {key}")
    }

    /// A window, by its key.
    fn window(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "window {key}")
    }

    /// A queue, by its key.
    fn queue(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "queue {key}")
    }

    /// A limit, by its key.
    fn limit(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "limit {key}")
    }

    /// The unit of time, in the plural.
    fn ticks(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str("ticks")
    }

    /// An amount, device type or pool.
    fn resource(&self, resource: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "resource {resource}")
    }

    /// So much of an amount or pool, without its name.
    fn amount(&self, _resource: u32, amount: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{amount}")
    }

    /// An attribute of a device type.
    fn attribute(&self, _resource: u32, attribute: u32, out: &mut dyn Write) -> fmt::Result {
        match attribute as usize {
            MEMORY_ATTRIBUTE => out.write_str("memory"),
            _ => write!(out, "attribute {attribute}"),
        }
    }

    /// A value of that attribute.
    fn attribute_value(
        &self,
        _resource: u32,
        _attribute: u32,
        value: u64,
        out: &mut dyn Write,
    ) -> fmt::Result {
        write!(out, "{value}")
    }

    /// A label.
    fn label(&self, label: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "label {label}")
    }

    /// A value of that label.
    fn label_value(&self, _label: u32, value: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{value}")
    }
}

/// The names of a host that has none.
#[derive(Clone, Copy, Debug)]
pub struct Numbers;

impl Names for Numbers {}

impl RefusalReason {
    fn words(self) -> &'static str {
        match self {
            Self::NotNow => "not now",
            Self::NotFair => "not now, and evicting would not be fair",
            Self::Never => "never",
            Self::NoNodeHasLabel => "never: no node has the gang's uniform label",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason.words())?;
        f.write_str(match self.reason {
            RefusalReason::NotNow => ": there is no room for the job",
            RefusalReason::Never => ": the job would not fit even on empty nodes",
            RefusalReason::NotFair | RefusalReason::NoNodeHasLabel => "",
        })
    }
}

impl core::error::Error for Refusal {}

/// The most causes that a message lists.
const CAUSES_SHOWN: usize = 3;

struct Writer<'w> {
    names: &'w dyn Names,
    out: &'w mut dyn Write,
    /// Whether nodes were judged as they are, rather than empty.
    as_they_are: bool,
}

impl Cluster<'_> {
    /// Writes one line, such as "not now: 3 of 4 nodes lack 1 free gpu with memory >= 8G; the
    /// nearest, box-2, is 2G short of memory". It fails if the requests that it is about have gone.
    pub fn write_explanation(
        &mut self,
        explanation: &Explanation,
        names: &dyn Names,
        out: &mut dyn Write,
    ) -> fmt::Result {
        let Explanation { refusal, members, members_that_fit, causes, domain } = explanation;
        out.write_str(refusal.reason.words())?;
        if refusal.reason == RefusalReason::NoNodeHasLabel {
            return Ok(());
        }
        out.write_str(": ")?;
        if let Some(room) = domain {
            write_domain_room(room, names, out)?;
            let is_unknown =
                |&&label: &&u32| self.state.nodes.labels.holders(label).next().is_none();
            if let Some(&label) = self.levels().iter().find(is_unknown) {
                return out
                    .write_str(", since no node has the label ")
                    .and_then(|()| names.label(label, out));
            } else if causes.list.is_empty() {
                return Ok(());
            }
            out.write_str("; ")?;
        } else if causes.list.is_empty() {
            return out.write_str("the cluster has no nodes");
        } else if *members > 1 {
            write!(out, "{members_that_fit} of {members} members fit, and for the next ")?;
        }
        let has_alternatives = causes.list.iter().any(|cause| cause.alternative > 0);
        let writer = &mut Writer { names, out, as_they_are: !causes.of_empty_nodes };
        for (place, cause) in causes.list.iter().take(CAUSES_SHOWN).enumerate() {
            writer.out.write_str(if place > 0 { "; " } else { "" })?;
            if has_alternatives {
                write!(writer.out, "for alternative {}, ", cause.alternative)?;
            }
            write!(
                writer.out,
                "{} of {} node{} ",
                cause.nodes,
                causes.nodes,
                if causes.nodes == 1 { "" } else { "s" }
            )?;
            writer.cause(cause, &self.plain(cause)?, cause.nodes == 1)?;
        }
        let Some(miss) = &causes.nearest else { return Ok(()) };
        writer.out.write_str("; ")?;
        writer.miss(miss, &self.plain(&miss.cause)?)
    }

    /// Writes one line, such as "its queue is at a cap: it needs 2 gpu, with 3 of the cap of 4
    /// held or booked".
    pub fn write_wait(&self, wait: &Wait, names: &dyn Names, out: &mut dyn Write) -> fmt::Result {
        out.write_str(wait.reason.message().to_str().or(Err(fmt::Error))?)?;
        match (&wait.shortage, wait.other_job, wait.window) {
            _ if let Some(room) = &wait.domain => {
                out.write_str(": ").and_then(|()| write_domain_room(room, names, out))
            }
            (Some(shortage), ahead, _) => {
                out.write_str(": ")?;
                match ahead {
                    Some(key) => names.job(key, out).and_then(|()| out.write_str(", ahead of it,")),
                    None => out.write_str("it"),
                }?;
                self.write_shortage(shortage, wait.reason, names, out)?;
                match (wait.limit, wait.queue.filter(|_| self.state.queues.is_branching())) {
                    (Some(key), _) => out.write_str(" under ").and_then(|()| names.limit(key, out)),
                    (_, Some(key)) => out.write_str(" in ").and_then(|()| names.queue(key, out)),
                    _ => Ok(()),
                }
            }
            (_, Some(key), _) => {
                out.write_str(match wait.reason {
                    WaitReason::LookBack => ": the last in view is ",
                    _ => ": it waits for ",
                })?;
                names.job(key, out)
            }
            (_, _, Some(key)) => {
                out.write_str(": the room is kept for ")?;
                names.window(key, out)
            }
            _ => Ok(()),
        }
    }

    /// The rest of a sentence whose subject is a job.
    fn write_shortage(
        &self,
        &Shortage { measure, resource, limit, used, asked }: &Shortage,
        reason: WaitReason,
        names: &dyn Names,
        out: &mut dyn Write,
    ) -> fmt::Result {
        let is_device = self.state.resources.kind(resource) == Ok(ResourceKind::DEVICE);
        let (before_limit, after_limit) = match reason {
            WaitReason::QueueCap => (" of the cap of ", " held or booked"),
            WaitReason::Limit => (" of ", " held or booked"),
            _ => (" of ", " taken"),
        };
        let amount = |words: &str, amount: u64, out: &mut dyn Write| {
            out.write_str(words)?;
            match measure {
                Measure::Jobs | Measure::JobTicks => write!(out, "{amount}"),
                _ if is_device => write!(out, "{}", Devices(amount)),
                _ => names.amount(resource, amount, out),
            }
        };
        amount(" needs ", asked, out)?;
        out.write_str(" ")?;
        match measure {
            Measure::Jobs => out.write_str("running job"),
            Measure::JobTicks => names.ticks(out),
            _ => names.resource(resource, out),
        }?;
        if measure == Measure::AmountTicks {
            out.write_str("-").and_then(|()| names.ticks(out))?;
        }
        if reason == WaitReason::Never || !measure.is_a_sum() {
            return amount(", against ", limit, out);
        }
        amount(", with ", used, out)?;
        amount(before_limit, limit, out)?;
        out.write_str(after_limit)
    }

    fn plain(&mut self, cause: &Cause) -> Result<Request<'_>, fmt::Error> {
        match self.request(cause.request) {
            Ok(RequestShape::Plain(request)) => Ok(request),
            _ => Err(fmt::Error),
        }
    }
}

fn write_domain_room(room: &DomainRoom, names: &dyn Names, out: &mut dyn Write) -> fmt::Result {
    match room.level {
        None => out.write_str("the cluster"),
        Some(Level::NODE) => out.write_str("the best node"),
        Some(Level(label)) => out.write_str("the best ").and_then(|()| names.label(label, out)),
    }?;
    write!(out, " has room for {} of {} members", room.members, room.needed)?;
    out.write_str(if room.is_cut { " under the gang's segments and spread" } else { "" })
}

impl Writer<'_> {
    /// The rest of a sentence whose subject is one node or several.
    fn cause(&mut self, cause: &Cause, request: &Request<'_>, is_one: bool) -> fmt::Result {
        let (one, several) = match cause.condition {
            Condition::Drained => ("is drained", "are drained"),
            Condition::Excluded => ("may not be used", "may not be used"),
            Condition::Slots => ("has no free worker", "have no free worker"),
            Condition::InUse => ("is not idle", "are not idle"),
            Condition::TakenWhole => {
                ("is taken by an exclusive job", "are taken by exclusive jobs")
            }
            Condition::Amount | Condition::Need => ("lacks ", "lack "),
            Condition::Pool => ("cannot get ", "cannot get "),
            Condition::NeedsTogether => {
                ("cannot serve all needs at once", "cannot serve all needs at once")
            }
            Condition::Alignment => (
                "has no room in the zones that it may use",
                "have no room in the zones that it may use",
            ),
            Condition::Selector => ("fails the test ", "fail the test "),
            Condition::Taint => {
                ("has a taint that is not tolerated", "have a taint that is not tolerated")
            }
        };
        self.out.write_str(if is_one { one } else { several })?;
        let (free, index) = (if self.as_they_are { " free " } else { " " }, cause.index as usize);
        match cause.condition {
            Condition::Amount | Condition::Pool => {
                self.names.amount(cause.resource, cause.needed, self.out)?;
                self.out.write_str(if cause.condition == Condition::Pool {
                    " from the pool "
                } else {
                    free
                })?;
                self.names.resource(cause.resource, self.out)
            }
            Condition::Need => self.need(request.needs.get(index).ok_or(fmt::Error)?, free),
            Condition::Selector => {
                self.selectors(request.selectors.get(index..).ok_or(fmt::Error)?)
            }
            _ => Ok(()),
        }
    }

    fn need(&mut self, need: &Need, free: &str) -> fmt::Result {
        let Self { names, out, .. } = self;
        if need.memory > 0 {
            names.attribute_value(need.resource, MEMORY_ATTRIBUTE as u32, need.memory, *out)?;
            write!(out, "{free}on {} ", need.min)?;
        } else if need.is_whole() {
            write!(out, "{}{free}", need.min)?;
        } else {
            write!(out, "{}/1000{free}of {} ", need.share, need.min)?;
        }
        names.resource(need.resource, *out)?;
        let floors = (0..).zip(need.floors).filter(|&(_, floor)| floor > 0);
        for (place, (attribute, floor)) in floors.enumerate() {
            out.write_str(if place == 0 { " with " } else { " and " })?;
            names.attribute(need.resource, attribute, *out)?;
            out.write_str(" >= ")?;
            names.attribute_value(need.resource, attribute, floor, *out)?;
        }
        Ok(())
    }

    /// The first selector, and those joined to it.
    fn selectors(&mut self, selectors: &[Selector]) -> fmt::Result {
        let Self { names, out, .. } = self;
        for (place, selector) in selectors
            .iter()
            .enumerate()
            .take_while(|(place, selector)| *place == 0 || selector.or_else)
        {
            out.write_str(if place > 0 { " or " } else { "" })?;
            names.label(selector.label, *out)?;
            out.write_str(match selector.test {
                SelectorTest::IS => " is ",
                SelectorTest::IS_NOT => " is not ",
                SelectorTest::EXISTS => " exists",
                _ => " is absent",
            })?;
            if matches!(selector.test, SelectorTest::IS | SelectorTest::IS_NOT) {
                names.label_value(selector.label, selector.value, *out)?;
            }
        }
        Ok(())
    }

    fn miss(&mut self, miss: &Miss, request: &Request<'_>) -> fmt::Result {
        let (cause, names) = (&miss.cause, self.names);
        if cause.condition == Condition::Pool {
            self.out.write_str("the pool has ")?;
            names.amount(cause.resource, miss.available, self.out)?;
            return self.out.write_str(if self.as_they_are { " left" } else { " in all" });
        }
        self.out.write_str("the nearest, ")?;
        names.node(miss.node_key, self.out)?;
        self.out.write_str(", ")?;
        let missing = cause.needed.saturating_sub(miss.available);
        match cause.condition {
            Condition::Amount => {
                self.out.write_str("is ")?;
                names.amount(cause.resource, missing, self.out)?;
            }
            Condition::Need => write!(self.out, "is {missing}")?,
            _ => return self.cause(cause, request, true),
        }
        self.out.write_str(" short of ")?;
        names.resource(cause.resource, self.out)
    }
}

/// Thousandths of a device, as a number of devices.
struct Devices(u64);

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, part) = (self.0 / u64::from(WHOLE), self.0 % u64::from(WHOLE));
        match part {
            0 => write!(f, "{whole}"),
            _ if part % 100 == 0 => write!(f, "{whole}.{}", part / 100),
            _ if part % 10 == 0 => write!(f, "{whole}.{:02}", part / 10),
            _ => write!(f, "{whole}.{part:03}"),
        }
    }
}

/// A cost or share, to a tenth of a percent.
struct Percent(u64);

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenths = self.0.saturating_mul(1000).saturating_add(ONE / 2) / ONE;
        write!(f, "{}.{}%", tenths / 10, tenths % 10)
    }
}

/// Writes one line on who displaced a job, by which rule, and how their queues stood.
pub fn write_victim(victim: &Victim, names: &dyn Names, out: &mut dyn Write) -> fmt::Result {
    names.job(victim.key, out)?;
    match (victim.shrinks.is_set(), victim.reason) {
        (true, _) => write!(out, " gives up member {} on ", victim.member)?,
        (_, VictimReason::NODE_LOST) => out.write_str(" was lost with ")?,
        _ => out.write_str(" is evicted from ")?,
    }
    names.node(victim.node_key, out)?;
    let rule = match victim.reason {
        VictimReason::PRIORITY => "priority",
        VictimReason::FAIR_SHARE => "fair share",
        _ => return Ok(()),
    };
    out.write_str(" for ")?;
    names.job(victim.displacer_key, out)?;
    write!(
        out,
        " by {rule}: its queue holds {} against a share of {}, the other's {} against {}",
        Percent(victim.queue_cost),
        Percent(victim.queue_share),
        Percent(victim.displacer_cost),
        Percent(victim.displacer_share),
    )
}
