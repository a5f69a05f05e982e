//! What a device says of itself in its 2001, beyond its ID.

use super::Answer;
use crate::{
    model::{Reporter, Role},
    text::excerpt,
};

const TRACE: &str = "trace";
const RELAY: &str = "relay";
const CARDHOLDER: &str = "cardholder";
const HOST: &str = "host";
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct DeviceFeatures {
    /// The probe plays software cards, and records their exchanges.
    pub traces: bool,
    /// The probe reaches its terminal through a relay, which hides taps and must always get an answer.
    pub uses_relay: bool,
    /// The POI does what a test's `cardholder` says.
    pub plays_cardholder: bool,
    /// Who tells a POI that stands outside its terminal what that showed.
    pub reporter: Option<Reporter>,
    /// Such a POI takes the authorization from the lab's host.
    pub has_host: bool,
    /// The configuration that the terminal always has. It then also has its own clock.
    pub fixed_config: Option<String>,
}

impl DeviceFeatures {
    pub fn read(answer: &Answer, role: Role) -> Self {
        let has = |name: &str| answer.features.iter().flatten().any(|given| given == name);
        match role {
            Role::Probe => Self {
                traces: has(TRACE),
                uses_relay: has(RELAY),
                ..Self::default()
            },
            Role::Poi => Self {
                plays_cardholder: has(CARDHOLDER),
                reporter: Reporter::ALL.iter().copied().find(|one| has(one.name())),
                has_host: has(HOST),
                fixed_config: answer
                    .fixed_config
                    .as_ref()
                    .map(|name| excerpt(name, MAX_NAME_CHARS).into_owned()),
                ..Self::default()
            },
        }
    }

    /// Whether a test can change neither the terminal's settings nor its clock.
    pub fn is_fixed(&self) -> bool {
        self.fixed_config.is_some() || self.reporter == Some(Reporter::Person)
    }

    pub fn write(&self, answer: &mut Answer) {
        let mut names = Vec::from_iter(self.reporter.map(Reporter::name));
        for (name, has_it) in [
            (TRACE, self.traces),
            (RELAY, self.uses_relay),
            (CARDHOLDER, self.plays_cardholder),
            (HOST, self.has_host),
        ] {
            if has_it {
                names.push(name);
            }
        }
        if !names.is_empty() {
            answer.features = Some(names.into_iter().map(str::to_owned).collect());
        }
        answer.fixed_config.clone_from(&self.fixed_config);
    }
}
