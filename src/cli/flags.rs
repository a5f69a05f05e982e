//! The flags that several commands share.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

use super::{client::Client, exit::CommandError};
use crate::{
    daemon::Settings,
    model::{Labels, MAX_RETRIES, PoiConfig, PoiId, RunRequest, ScopeKind, Waiver},
    script::Parameters,
    suite::{self, ScopeFallback, waivers},
};

#[derive(Args)]
pub struct SettingsArgs {
    /// The settings [default: swittest.toml in the working folder, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SettingsArgs {
    pub fn load(&self) -> Result<Settings, CommandError> {
        Ok(Settings::load(self.config.as_deref())?)
    }
}

#[derive(Args)]
pub struct ListenArgs {
    #[command(flatten)]
    file: SettingsArgs,
    /// Open the three device listeners, not the API, to the network
    #[arg(long)]
    lan: bool,
}

impl ListenArgs {
    pub fn settings(&self) -> Result<Settings, CommandError> {
        let mut settings = self.file.load()?;
        if self.lan {
            settings.listen.open_to_lan();
        }
        Ok(settings)
    }
}

#[derive(Args)]
pub struct PoiOrPoolArgs {
    /// The POI to use; needed unless exactly one is connected
    #[arg(long, value_name = "ID")]
    pub poi: Option<PoiId>,
    /// Spread the tests over the benches of this pool
    #[arg(long, value_name = "NAME", conflicts_with = "poi")]
    pub pool: Option<String>,
}

/// Where and how payments are made.
#[derive(Args)]
pub struct BenchArgs {
    #[command(flatten)]
    place: PoiOrPoolArgs,
    /// Wait for the probe and send it the cards [default: if the bench has had a probe]
    #[arg(long, conflicts_with = "no_probe")]
    probe: bool,
    /// Send the cards to the POI itself
    #[arg(long)]
    no_probe: bool,
    /// Store card data unmasked
    #[arg(long)]
    keep_card_data: bool,
}

impl BenchArgs {
    pub async fn apply_to(
        self,
        request: RunRequest,
        client: &Client,
    ) -> Result<RunRequest, CommandError> {
        let PoiOrPoolArgs { poi, pool } = self.place;
        let poi_id = match pool {
            Some(_) => None,
            None => Some(client.poi(poi).await?),
        };
        Ok(RunRequest {
            poi_id,
            pool,
            probe: (self.probe || self.no_probe).then_some(self.probe),
            keep_card_data: self.keep_card_data.then_some(true),
            ..request
        })
    }
}

#[derive(Args)]
pub struct ScopeArgs {
    /// The terminal's applications: a file, or a name from the daemon's suites/configs
    #[arg(long, value_name = "SCOPE")]
    emv_config: Option<String>,
    /// The certification authorities' public keys: a file or a name
    #[arg(long, value_name = "SCOPE")]
    capk_list: Option<String>,
    /// The revoked certificates: a file or a name
    #[arg(long, value_name = "SCOPE")]
    cr_list: Option<String>,
    /// The BIN ranges: a file or a name
    #[arg(long, value_name = "SCOPE")]
    bin_config: Option<String>,
}

impl ScopeArgs {
    /// Returns the names of the scopes, and adds those that are files to the request.
    pub fn name_in(self, request: &mut RunRequest) -> Result<PoiConfig, CommandError> {
        let mut names = PoiConfig::default();
        let given = [
            self.emv_config,
            self.capk_list,
            self.cr_list,
            self.bin_config,
        ];
        for (&kind, given) in ScopeKind::ALL.iter().zip(given) {
            let Some(given) = given else {
                continue;
            };
            let path = Path::new(&given);
            if path.is_file() {
                let name = suite::read_scope(path)?.add_to(&mut request.configs);
                names.set(kind, name);
            } else {
                names.set(kind, given);
            }
        }
        Ok(names)
    }
}

#[derive(Args)]
pub struct LabelArgs {
    /// Label the run, as in firmware=2.4.1
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
}

impl LabelArgs {
    pub fn labels(self) -> Labels {
        self.labels.into_iter().collect()
    }
}

/// How a run's tests are scheduled.
#[derive(Args)]
pub struct SchedulingArgs {
    /// Go before the runs with a lower number [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
    /// Repeat a test up to N times after a fault of the bench or the backend; a FAIL is never
    /// repeated
    #[arg(
        long,
        value_name = "N",
        value_parser = value_parser!(u32).range(..=i64::from(MAX_RETRIES))
    )]
    pub retries: Option<u32>,
    /// Cancel the run at its first FAIL
    #[arg(long)]
    pub fail_fast: bool,
    /// Hold each payment until you press Enter, or the dashboard's button
    #[arg(long, conflicts_with = "pool")]
    pub step: bool,
}

#[derive(Args)]
pub struct WaiverArgs {
    /// Known failures, which stay FAIL but do not make the exit code 1
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
}

impl WaiverArgs {
    pub fn read(&self) -> Result<Option<Vec<Waiver>>, CommandError> {
        Ok(self.waivers.as_deref().map(waivers::read).transpose()?)
    }
}

#[derive(Args)]
pub struct ParameterArgs {
    /// Give a script's parameter a value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().to_owned(), value.to_owned()))
        }
        _ => Err("expected NAME=VALUE"),
    }
}

/// An empty value usually comes from a variable that is not set.
fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = pair(text)?;
    if value.trim().is_empty() {
        return Err("the label has no value");
    }
    Ok((name, value))
}

impl ParameterArgs {
    pub fn parameters(self) -> Parameters {
        self.pairs.into_iter().collect()
    }
}

/// Where the daemon of this folder's settings keeps its shared scopes and cards. Nothing else is
/// taken from the settings, so broken ones are not an error here.
pub fn daemon_folder() -> ScopeFallback {
    Settings::load(None)
        .map(|settings| ScopeFallback::Folder(settings.suites_folder()))
        .unwrap_or_default()
}
