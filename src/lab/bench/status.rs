//! What changes about a bench: its devices, its recovery and its quarantine.

use crate::{
    lab::device::Device,
    model::{BenchAlert, BenchInfo, Quarantine, Role},
};

#[derive(Default)]
pub struct BenchStatus {
    pub poi: Option<Device>,
    pub probe: Option<Device>,
    pub has_had_probe: bool,
    pub quarantine: Option<Quarantine>,
    /// What the bench is waiting for, while it recovers.
    pub recovering: Option<String>,
    pub alert: Option<BenchAlert>,
    /// The bench as it is seen by each other daemon that has one of its devices.
    pub elsewhere: Vec<BenchInfo>,
}

/// Whether cards go to a bench's probe, which must then be connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeUse {
    Always,
    Never,
    /// Only if the bench has had a probe since the daemon started.
    IfSeen,
}

impl From<Option<bool>> for ProbeUse {
    fn from(asked: Option<bool>) -> Self {
        match asked {
            Some(true) => Self::Always,
            Some(false) => Self::Never,
            None => Self::IfSeen,
        }
    }
}

impl BenchStatus {
    pub fn needs_probe(&self, probe: ProbeUse) -> bool {
        match probe {
            ProbeUse::Always => true,
            ProbeUse::Never => false,
            ProbeUse::IfSeen => self.has_had_probe,
        }
    }

    pub fn lacks_probe_for(&self, probe: ProbeUse) -> bool {
        self.probe.is_none() && self.needs_probe(probe)
    }

    pub fn is_in_service(&self, probe: ProbeUse) -> bool {
        self.poi.is_some() && self.quarantine.is_none() && !self.lacks_probe_for(probe)
    }

    /// If another daemon has the POI, the bench as that daemon sees it.
    pub fn host(&self) -> Option<&BenchInfo> {
        if self.poi.is_some() {
            return None;
        }
        self.elsewhere.iter().find(|there| there.poi.is_some())
    }

    pub fn device_mut(&mut self, role: Role) -> &mut Option<Device> {
        match role {
            Role::Poi => &mut self.poi,
            Role::Probe => &mut self.probe,
        }
    }

    pub fn holds(&self, device: &Device) -> bool {
        self.poi.as_ref() == Some(device) || self.probe.as_ref() == Some(device)
    }
}
