//! Saving a cluster and loading it again. The snapshot is the kernel's, with the names as its note.

mod foreign;
mod names;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use schedlet::{RoundSettings, Snapshot};

use self::names::Names;
use super::NamedCluster;
use super::convert::{TICKS_PER_SECOND, exception};
use super::settings::rescaled;
use super::storage::Storage;
use crate::errors::StateError;
use crate::memory::{self, RECORD_BYTES};

/// How the note of a release without passes begins.
const FIRST_NOTE: &[u8] = br#"{"schedlet-python":1,"#;

impl NamedCluster {
    /// `write_note` turns the names into bytes.
    pub(super) fn save<'py>(
        &mut self,
        write_note: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        if self.has_undelivered() {
            return Err(StateError::new_err(
                "a round that failed has decisions to hand over: call round() before saving",
            ));
        }
        self.afford_names()?;
        let (py, names) = (write_note.py(), self.names(write_note.py())?);
        let (note, mut bytes) = (write_note.call1((names,))?.cast_into::<PyBytes>()?, Vec::new());
        let saved = self.storage.kernel().save_with_note(note.as_bytes(), |piece| {
            memory::make_room(&mut bytes, piece.len())?;
            bytes.extend_from_slice(piece);
            Ok(())
        });
        saved.map_err(exception)?;
        PyBytes::new_with(py, bytes.len(), |room| {
            room.copy_from_slice(&bytes);
            Ok(())
        })
    }

    /// `read_note` gives the names back, or None if the note is not Python's. All is then named by
    /// its key or number, apart from the `resources`.
    pub(super) fn load(
        bytes: &[u8],
        read_note: &Bound<'_, PyAny>,
        resources: &[String],
    ) -> PyResult<Self> {
        let (py, snapshot) = (read_note.py(), Snapshot::new(bytes).map_err(exception)?);
        let mut cluster = Self::of(Storage::load(&snapshot).map_err(exception)?);
        cluster.afford_names()?;
        memory::afford_briefly(snapshot.note().len(), 8)?;
        let read = read_note.call1((PyBytes::new(py, snapshot.note()),))?;
        let names: Names = match read.is_none() {
            true => cluster.make_up_names(py, resources)?,
            false => read.extract().map_err(|_| names::mismatch())?,
        };
        if snapshot.note().starts_with(FIRST_NOTE) {
            cluster.give_usual_passes()?;
        }
        cluster.take_names(py, names).map(|()| cluster)
    }

    /// The kernel cannot fill these in, since it does not know the length of a tick.
    fn give_usual_passes(&mut self) -> PyResult<()> {
        let RoundSettings { period_ticks, age_weight, age_max_ticks, fair_share_weight, .. } =
            rescaled(RoundSettings::default(), |seconds| seconds * TICKS_PER_SECOND);
        let settings = RoundSettings {
            period_ticks,
            age_weight,
            fair_share_weight,
            age_max_ticks,
            ..*self.storage.kernel().round_settings()
        };
        self.storage.call(|kernel, _| kernel.set_round_settings(&settings)).map_err(exception)
    }

    fn afford_names(&self) -> PyResult<()> {
        let rows = self.storage.kernel().rows_in_use();
        let records = rows.nodes + rows.queues + rows.limits + rows.requests + rows.jobs / 4 + 1;
        Ok(memory::afford(records as usize, RECORD_BYTES)?)
    }
}
