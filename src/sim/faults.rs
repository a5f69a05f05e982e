//! Chooses which payments the simulated POI gets wrong, and how.

use std::num::NonZeroU32;

use crate::text::named_enum;

named_enum! {
    pub enum Fault as "fault" {
        Hang = "hang",
        Disconnect = "disconnect",
        Alert = "alert",
        Error = "error",
        Late = "late",
        Wrong = "wrong",
    }
}

pub struct FaultSchedule {
    kinds: Vec<Fault>,
    every: NonZeroU32,
    random: Option<fastrand::Rng>,
    payments: u32,
}

impl Default for FaultSchedule {
    fn default() -> Self {
        Self::new(Vec::new(), NonZeroU32::MIN, None)
    }
}

impl FaultSchedule {
    /// The first payment and every nth after it get a fault, and the kinds are used in rotation.
    /// With a seed, both the payments and the kinds are chosen at random.
    pub fn new(kinds: Vec<Fault>, every: NonZeroU32, seed: Option<u64>) -> Self {
        Self {
            kinds,
            every,
            random: seed.map(fastrand::Rng::with_seed),
            payments: 0,
        }
    }

    pub(super) fn for_next_payment(&mut self) -> Option<Fault> {
        let draw = self
            .random
            .as_mut()
            .map_or(self.payments, |random| random.u32(..));
        self.payments = self.payments.wrapping_add(1);
        let index = ((draw / self.every) as usize).checked_rem(self.kinds.len())?;
        (draw % self.every == 0).then(|| self.kinds[index])
    }
}
