//! The nodes that jobs keep away from, in a snapshot.

use super::Avoidance;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{NodeId, State};
use crate::storage::{Chains, Writer};
use crate::{Error, Result};

impl Avoidance<'_> {
    pub fn save(&self, out: &mut Encoder<'_>, state: &State<'_>) -> Result<()> {
        out.records(self.on_list.iter(self.jobs), |out, job| {
            out.put(job).records(state.chains.links(*self.chains.at(job)?), |out, link| {
                out.put::<NodeId>(bytemuck::cast(link[0])).put(link[1]);
                Ok(())
            })
        })
    }

    pub fn load(&mut self, input: &mut Decoder<'_>, state: &mut State<'_>) -> Result<()> {
        input.records(|input| {
            let (job, mut writer, mut latest) = (input.take()?, Writer::default(), u64::MAX);
            ensure(state.jobs.rows.is_live(job) && self.chains.at(job)?.is_none())?;
            input.records(|input| {
                let mut link = [0; Chains::whole_links(1)];
                link[0] = bytemuck::cast(input.take::<NodeId>()?);
                latest = input.up_to(latest)?;
                link[1] = latest;
                state.chains.write(&mut writer, &link).or(Err(Error::DataFull))
            })?;
            ensure(!writer.first.is_none())?;
            *self.chains.at_mut(job)? = writer.first;
            self.on_list.push(&mut self.jobs, job)
        })
    }
}
