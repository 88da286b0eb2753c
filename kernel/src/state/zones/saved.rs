//! A node's zones and link groups in a snapshot.

use super::{CoreUnit, ZONES_MAX, Zone, ZoneAmount};
use crate::snapshot::{Decoder, Encoder, record};
use crate::state::{DEVICES_MAX, Node, State};
use crate::{Error, Result};

record!(ZoneAmount { resource, amount, ..ZoneAmount::default() });
record!(Zone { cores, devices, amounts });
record!(CoreUnit { resource, amount });

impl State<'_> {
    /// A node that has neither takes no bytes for them.
    pub(in crate::state) fn save_zones(&self, out: &mut Encoder<'_>, node: u32) {
        if self.describe_zones(node).next().is_some() || self.describe_links(node).next().is_some()
        {
            out.all(self.describe_zones(node)).all(self.describe_links(node));
            out.put(self.describe_core(node));
        }
    }

    #[inline(never)]
    pub(in crate::state) fn load_zones(
        &mut self,
        input: &mut Decoder<'_>,
        (index, node): (u32, &Node<'_>),
    ) -> Result<()> {
        let (zones, links) = (&mut [Zone::default(); ZONES_MAX], &mut [0; DEVICES_MAX]);
        let node = &Node {
            zones: input.fill(zones, Error::SnapshotInconsistent)?,
            links: input.fill(links, Error::SnapshotInconsistent)?,
            core: input.take()?,
            ..*node
        };
        self.zones.check_room(node)?;
        self.install_zones(index, node)
    }
}
