//! One member and its grants in a snapshot, whether it runs or is booked.

use super::MemberRow;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{
    ASKS_MAX, DEVICE_MEMORY_MAX, DEVICES_MAX, Grant, NodeId, Placement, RESOURCES_MAX, RequestId,
    ResourceKind, State, WHOLE,
};
use crate::storage::{Id, Writer, bit, ones};
use crate::{Error, Result};

/// What the grants of one member have named so far. None may be named twice.
struct Named {
    resources: [u64; RESOURCES_MAX / 64],
    slots: u64,
}

impl Named {
    const NOTHING: Self = Self { resources: [0; _], slots: 0 };

    fn add(set: &mut u64, index: u32) -> Result<()> {
        ensure(core::mem::replace(set, *set | bit(index)) & bit(index) == 0)
    }
}

fn save_grant(out: &mut Encoder<'_>, grant: Grant) {
    out.fields(|out| {
        out.put(grant.resource).put(grant.amount);
        match grant.is_device() {
            true => out
                .put(grant.key)
                .put(grant.need)
                .put(grant.memory)
                .put(grant.position)
                .put(grant.tags),
            false if grant.is_of_zone() => {
                let cores = grant.has_cores().then_some([grant.key / 64, grant.tags]);
                out.put(grant.is_parked()).put(Some(grant.position)).put(grant.memory).put(cores)
            }
            false if grant.is_parked() => out.put(true),
            false => out,
        }
    });
}

impl State<'_> {
    pub fn save_grants(&self, out: &mut Encoder<'_>, member: &MemberRow) -> Result<()> {
        out.list(|out| {
            if member.spelling().is_some() {
                return self.for_each_spelled(member, |grant| save_grant(out, grant));
            }
            let mut held = member.carrying(false).held();
            while let Some(grant) = held.next(self)? {
                save_grant(out, grant);
            }
            Ok(())
        })
    }

    /// The node need not have the device any more, or so much of the amount.
    #[inline]
    fn load_grant(
        &self,
        input: &mut Decoder<'_>,
        node: Option<u32>,
        named: &mut Named,
    ) -> Result<Grant> {
        let grant = Grant::of(input.take()?, input.take()?);
        let resource = self.resources.find(grant.resource)?;
        ensure(resource.named.is_set() || resource.spec.kind == ResourceKind::POOL)?;
        if resource.spec.kind != ResourceKind::DEVICE {
            resource.spec.kind.check_amount(grant.amount)?;
            let is_parked = input.take()?;
            if let Some(zone) = input.take::<Option<u8>>()?.map(u32::from) {
                let part = match (input.take()?, input.take::<Option<[u64; 2]>>()?) {
                    (_, Some([word, cores])) => {
                        Grant::of_cores(grant.resource, zone, word as u32, cores)
                    }
                    (amount, None) => Grant::of_zone(grant.resource, zone, amount),
                };
                return self.zones.check_grant(&part).map(|()| part.parked(is_parked));
            }
            let set = named.resources.get_mut(grant.resource as usize / 64);
            Named::add(set.ok_or(Error::Internal)?, grant.resource)?;
            return Ok(grant.parked(is_parked));
        }
        let grant = Grant {
            device: 1,
            slot: Grant::DEVICE_GONE,
            key: input.take()?,
            need: input.take()?,
            memory: input.up_to(DEVICE_MEMORY_MAX)?,
            position: input.take()?,
            tags: input.take()?,
            ..grant
        };
        ensure(grant.amount <= WHOLE.into() && (grant.amount > 0 || grant.memory > 0))?;
        let Some(node) = node else { return Ok(grant) };
        let of_type = *self.devices.of_type.at(grant.resource, node)?;
        let has_key =
            |&slot: &u32| self.devices.rows.at(node, slot).is_ok_and(|it| it.key == grant.key);
        let Some(slot) = ones(of_type).find(has_key) else { return Ok(grant) };
        Named::add(&mut named.slots, slot)?;
        let Grant { slot, position, tags, .. } = self.device_grant(node, slot)?;
        Ok(Grant { slot, position, tags, ..grant })
    }

    /// The row of a placement, with its grants spelled out. Its devices are sought on `home`.
    pub fn load_spelled(
        &mut self,
        input: &mut Decoder<'_>,
        job: u32,
        placement: &Placement,
        home: Option<u32>,
    ) -> Result<MemberRow> {
        let (mut named, mut writer, mut count) = (Named::NOTHING, Writer::default(), 0);
        input.records(|input| {
            let grant = self.load_grant(input, home, &mut named)?;
            count += 1;
            self.chains.write(&mut writer, grant.words()).or(Err(Error::DataFull))
        })?;
        Ok(MemberRow::new(self, job, placement).spelled(writer.first, count))
    }

    /// A member's number, alternative and grants.
    pub fn save_member(&self, out: &mut Encoder<'_>, member: &MemberRow) -> Result<()> {
        out.put(member.number).put(member.alternative).put(member.spelling().is_some());
        self.save_grants(out, member)
    }

    /// The row of one of a live job's members, on a live node. It takes no room yet.
    #[inline]
    pub fn load_member(
        &mut self,
        input: &mut Decoder<'_>,
        job: u32,
        node: u32,
    ) -> Result<MemberRow> {
        let (number, alternative) = (input.take()?, input.take::<u16>()?.into());
        let way = self.alternative(self.request_of_member(job, number)?, alternative)?;
        let way = way.ok_or(Error::SnapshotInconsistent)?;
        let placement = &Placement {
            node: NodeId::new(node, 0),
            request: RequestId::new(way.request, 0),
            speed: way.speed,
            member: number,
            alternative,
            ..Placement::default()
        };
        if input.take()? {
            return self.load_spelled(input, job, placement, Some(node));
        }
        let mut grants = heapless::Vec::<Grant, { ASKS_MAX + DEVICES_MAX }>::new();
        let mut named = Named::NOTHING;
        input.records(|input| {
            let grant = self.load_grant(input, Some(node), &mut named)?;
            ensure(!grant.is_parked() && grants.push(grant).is_ok())
        })?;
        self.brief_member(job, placement, &grants)?.ok_or(Error::SnapshotInconsistent)
    }

    /// What the member with a number asks for. A gang of like members can have any number.
    #[inline]
    fn request_of_member(&self, job: u32, number: u32) -> Result<u32> {
        let request = self.jobs.rows.at(job)?.request();
        let (mut groups, mut end) = (self.members_of(request)?, 0);
        while let Some(group) = groups.next(self)? {
            end += group.count;
            if number < end {
                return Ok(group.request);
            }
        }
        self.like_members(request)
    }
}
