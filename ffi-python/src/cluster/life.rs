//! What a host does to a job between its submission and its end.

use pyo3::prelude::*;
use schedlet::{Cluster, JobId};

use super::NamedCluster;
use super::convert::Name;
use super::jobs::Job;

impl NamedCluster {
    /// Gives the job that has this one's name its terms.
    pub(super) fn update_job(&mut self, job: &Job) -> PyResult<()> {
        let ((key, id), row) = (self.jobs.find(&job.name)?, self.job_row(job)?);
        self.with_job(&job.name, |kernel, id, _| {
            let request = kernel.job(id)?.spec.request;
            kernel.update_job(id, &schedlet::Job { key, request, ..row })
        })?;
        self.jobs.insert(job, key, id);
        Ok(())
    }

    pub(super) fn suspend(&mut self, name: &Name, freed: &[String], now: u64) -> PyResult<()> {
        let freed = freed.iter().map(|resource| Ok(self.resources.find(resource)?.0));
        let freed = freed.collect::<PyResult<Vec<_>>>()?;
        self.with_job(name, |kernel, id, _| kernel.suspend(id, &freed, now))
    }

    /// Makes a call that ends a job if that frees the last of its room and it is not to wait again.
    pub(super) fn free_room_of(
        &mut self,
        name: &Name,
        call: impl Fn(&mut Cluster<'_>, JobId) -> schedlet::Result<()>,
    ) -> PyResult<()> {
        let (key, id) = self.jobs.find(name)?;
        self.with_job(name, |kernel, id, _| call(kernel, id))?;
        if self.storage.kernel().job(id).is_err() {
            self.jobs.remove(key);
        }
        Ok(())
    }
}
