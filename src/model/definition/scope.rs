//! A terminal's configuration, in its four scopes.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    emv::Hex,
    model::Overrides,
    text::{named_enum, same_name},
};

named_enum! {
    /// Named by its key in `poi_config`.
    pub enum ScopeKind as "kind of scope" {
        Emv = "emv_config",
        Capk = "capk_list",
        Cr = "cr_list",
        Bin = "bin_config",
    }
}

impl ScopeKind {
    pub fn key_in_config(self) -> &'static str {
        match self {
            Self::Emv => "emv_scope",
            Self::Capk => "capk_scope",
            Self::Cr => "cr_scope",
            Self::Bin => "bin_scope",
        }
    }
}

/// The scopes that a test wants, each by the name inside it or by its file name.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PoiConfig {
    pub name: Option<String>,
    pub emv_config: Option<String>,
    pub capk_list: Option<String>,
    pub cr_list: Option<String>,
    pub bin_config: Option<String>,
    /// Tags to replace or add in the applications of `emv_config`, by AID or for `all`.
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    #[schema(value_type = BTreeMap<String, BTreeMap<String, Hex>>)]
    pub r#override: Overrides,
}

impl PoiConfig {
    pub fn scopes(&self) -> impl Iterator<Item = (ScopeKind, &str)> {
        let names = [
            &self.emv_config,
            &self.capk_list,
            &self.cr_list,
            &self.bin_config,
        ];
        ScopeKind::ALL
            .iter()
            .zip(names)
            .filter_map(|(kind, name)| Some((*kind, name.as_deref()?)))
    }

    pub fn set(&mut self, kind: ScopeKind, name: String) {
        *match kind {
            ScopeKind::Emv => &mut self.emv_config,
            ScopeKind::Capk => &mut self.capk_list,
            ScopeKind::Cr => &mut self.cr_list,
            ScopeKind::Bin => &mut self.bin_config,
        } = Some(name);
    }
}

/// The scopes themselves.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub poi_config: Option<PoiConfig>,
    pub emv_scope: Option<Arc<EmvScope>>,
    pub capk_scope: Option<Arc<CapkScope>>,
    pub cr_scope: Option<Arc<CrScope>>,
    pub bin_scope: Option<Arc<BinScope>>,
}

impl Config {
    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        let Self {
            emv_scope,
            capk_scope,
            cr_scope,
            bin_scope,
            ..
        } = self.clone();
        [
            emv_scope.map(Scope::Emv),
            capk_scope.map(Scope::Capk),
            cr_scope.map(Scope::Cr),
            bin_scope.map(Scope::Bin),
        ]
        .into_iter()
        .flatten()
    }

    /// Returns the changes that `poi_config` asks for. They are made only in what the terminal
    /// gets, so that tests with different overrides still share their scopes.
    pub fn overrides(&self) -> Option<&Overrides> {
        self.poi_config
            .as_ref()
            .map(|names| &names.r#override)
            .filter(|overrides| !overrides.is_empty())
    }

    /// Adds the scopes to `configs`, and returns the names by which a test finds them there.
    pub fn name_in(&self, configs: &mut IndexMap<String, Scope>) -> Option<PoiConfig> {
        let mut names = self
            .poi_config
            .clone()
            .or_else(|| self.scopes().next().map(|_| PoiConfig::default()))?;
        self.scopes()
            .for_each(|scope| names.set(scope.kind(), scope.add_to(configs)));
        Some(names)
    }

    pub fn set(&mut self, scope: Scope) {
        match scope {
            Scope::Emv(scope) => self.emv_scope = Some(scope),
            Scope::Capk(scope) => self.capk_scope = Some(scope),
            Scope::Cr(scope) => self.cr_scope = Some(scope),
            Scope::Bin(scope) => self.bin_scope = Some(scope),
        }
    }
}

/// One scope of any kind; its keys tell which.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, try_from = "ScopeKeys")]
pub enum Scope {
    Emv(Arc<EmvScope>),
    Capk(Arc<CapkScope>),
    Cr(Arc<CrScope>),
    Bin(Arc<BinScope>),
}

impl Scope {
    /// Adds the scope unless `configs` has an equal one, and returns its key. The key is the
    /// scope's name, with a number added if a different scope already has that name.
    pub fn add_to(self, configs: &mut IndexMap<String, Self>) -> String {
        if let Some((key, _)) = configs.iter().find(|(_, known)| **known == self) {
            return key.clone();
        }
        let mut key = self.name().to_owned();
        if configs.keys().any(|taken| same_name(taken, &key)) {
            key = format!("{key} ({})", configs.len());
        }
        configs.insert(key.clone(), self);
        key
    }

    pub fn kind(&self) -> ScopeKind {
        match self {
            Self::Emv(_) => ScopeKind::Emv,
            Self::Capk(_) => ScopeKind::Capk,
            Self::Cr(_) => ScopeKind::Cr,
            Self::Bin(_) => ScopeKind::Bin,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Emv(scope) => &scope.emv_config.name,
            Self::Capk(scope) => &scope.capk_list.name,
            Self::Cr(scope) => &scope.cr_list.name,
            Self::Bin(scope) => &scope.bin_config.name,
        }
    }
}

/// Every key that a scope may have. A scope is parsed through this type, because trying each kind
/// in turn would lose the position and the cause of an error.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScopeKeys {
    emvs: Option<IndexMap<String, Emv>>,
    emv_lists: Option<IndexMap<String, EmvList>>,
    emv_config: Option<EmvConfig>,
    capks: Option<IndexMap<String, Capk>>,
    capk_list: Option<CapkList>,
    crs: Option<IndexMap<String, Cr>>,
    cr_list: Option<CrList>,
    bins: Option<IndexMap<String, Bin>>,
    bin_lists: Option<IndexMap<String, BinList>>,
    bin_config: Option<BinConfig>,
}

impl TryFrom<ScopeKeys> for Scope {
    type Error = &'static str;

    fn try_from(keys: ScopeKeys) -> Result<Self, Self::Error> {
        let emv = (keys.emvs, keys.emv_lists, keys.emv_config);
        let bin = (keys.bins, keys.bin_lists, keys.bin_config);
        match (
            emv,
            (keys.capks, keys.capk_list),
            (keys.crs, keys.cr_list),
            bin,
        ) {
            (
                (Some(emvs), Some(emv_lists), Some(emv_config)),
                (None, None),
                (None, None),
                (None, None, None),
            ) => Ok(Self::Emv(Arc::new(EmvScope {
                emvs,
                emv_lists,
                emv_config,
            }))),
            (
                (None, None, None),
                (Some(capks), Some(capk_list)),
                (None, None),
                (None, None, None),
            ) => Ok(Self::Capk(Arc::new(CapkScope { capks, capk_list }))),
            ((None, None, None), (None, None), (Some(crs), Some(cr_list)), (None, None, None)) => {
                Ok(Self::Cr(Arc::new(CrScope { crs, cr_list })))
            }
            (
                (None, None, None),
                (None, None),
                (None, None),
                (Some(bins), Some(bin_lists), Some(bin_config)),
            ) => Ok(Self::Bin(Arc::new(BinScope {
                bins,
                bin_lists,
                bin_config,
            }))),
            _ => Err(
                "a scope has exactly one of these sets of keys: emvs, emv_lists and emv_config; capks and \
                      capk_list; crs and cr_list; bins, bin_lists and bin_config",
            ),
        }
    }
}

/// The applications that the terminal accepts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmvScope {
    pub emvs: IndexMap<String, Emv>,
    pub emv_lists: IndexMap<String, EmvList>,
    pub emv_config: EmvConfig,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Emv {
    pub name: Option<String>,
    #[serde(default)]
    pub technology_type: TechnologyType,
    pub kernel: String,
    pub aid: Hex,
    #[serde(default)]
    pub transaction_type: TransactionType,
    /// Whether a card's AID may be longer than this one.
    #[serde(default = "yes")]
    pub asf: bool,
    pub tlv: Hex,
}

fn yes() -> bool {
    true
}

named_enum! {
    #[derive(Default)]
    pub enum TechnologyType as "technology type" {
        Contact = "CONTACT",
        #[default]
        Contactless = "CONTACTLESS",
    }
}

named_enum! {
    #[derive(Default)]
    pub enum TransactionType as "transaction type" {
        #[default]
        Purchase = "00",
        Cash = "01",
        Type02 = "02",
        Cashback = "09",
        CashDisbursement = "17",
        Refund = "20",
        Deposit = "21",
        Type93 = "93",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmvList {
    pub name: String,
    pub emvs: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmvConfig {
    pub name: String,
    pub emv_nominal_list: String,
    pub emv_failsafe_list: Option<String>,
}

/// The certification authorities' public keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CapkScope {
    pub capks: IndexMap<String, Capk>,
    pub capk_list: CapkList,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Capk {
    pub name: Option<String>,
    pub rid: Hex,
    pub index: Hex,
    #[serde(default)]
    pub hash_type: HashType,
    #[serde(default)]
    pub algorithm_type: AlgorithmType,
    pub modulus: Hex,
    pub exponent: Hex,
    /// Never verified: tests use bad keys on purpose.
    pub hash: Hex,
    #[schema(value_type = Option<String>, format = Date)]
    pub expires_at: Option<jiff::civil::Date>,
}

named_enum! {
    #[derive(Default)]
    pub enum HashType as "hash type" {
        #[default]
        Undefined = "UNDEFINED",
        Sha1 = "SHA1",
        Sha256 = "SHA256",
    }
}

named_enum! {
    #[derive(Default)]
    pub enum AlgorithmType as "algorithm type" {
        #[default]
        Rsa = "RSA",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CapkList {
    pub name: String,
    pub capks: Vec<String>,
}

/// Revoked certificates.
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CrScope {
    pub crs: IndexMap<String, Cr>,
    pub cr_list: CrList,
}

#[skip_serializing_none]
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cr {
    pub name: Option<String>,
    pub rid: Hex,
    pub index: Hex,
    pub serial_number: Hex,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CrList {
    pub name: String,
    pub crs: Vec<String>,
}

/// Ranges of card numbers.
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BinScope {
    pub bins: IndexMap<String, Bin>,
    pub bin_lists: IndexMap<String, BinList>,
    pub bin_config: BinConfig,
}

#[skip_serializing_none]
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bin {
    pub name: Option<String>,
    pub min_range: u64,
    pub max_range: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BinList {
    pub name: String,
    pub bins: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BinConfig {
    pub name: String,
    pub bin_lists: Vec<String>,
}
