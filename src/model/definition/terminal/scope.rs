//! The four kinds of scope that make up a terminal's configuration.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    emv::Hex,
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

impl ScopeKeys {
    /// Returns `None` unless the keys are all those of one kind, and none of another.
    fn into_scope(self) -> Option<Scope> {
        let is_emv = self.emvs.is_some() || self.emv_lists.is_some() || self.emv_config.is_some();
        let is_capk = self.capks.is_some() || self.capk_list.is_some();
        let is_cr = self.crs.is_some() || self.cr_list.is_some();
        let is_bin = self.bins.is_some() || self.bin_lists.is_some() || self.bin_config.is_some();
        let kinds = [is_emv, is_capk, is_cr, is_bin];
        if kinds.into_iter().filter(|is_given| *is_given).count() != 1 {
            return None;
        }
        let scope = if is_emv {
            Scope::Emv(Arc::new(EmvScope {
                emvs: self.emvs?,
                emv_lists: self.emv_lists?,
                emv_config: self.emv_config?,
            }))
        } else if is_capk {
            Scope::Capk(Arc::new(CapkScope {
                capks: self.capks?,
                capk_list: self.capk_list?,
            }))
        } else if is_cr {
            Scope::Cr(Arc::new(CrScope {
                crs: self.crs?,
                cr_list: self.cr_list?,
            }))
        } else {
            Scope::Bin(Arc::new(BinScope {
                bins: self.bins?,
                bin_lists: self.bin_lists?,
                bin_config: self.bin_config?,
            }))
        };
        Some(scope)
    }
}

impl TryFrom<ScopeKeys> for Scope {
    type Error = &'static str;

    fn try_from(keys: ScopeKeys) -> Result<Self, Self::Error> {
        keys.into_scope().ok_or(
            "a scope has exactly one of these sets of keys: emvs, emv_lists and emv_config; capks \
             and capk_list; crs and cr_list; bins, bin_lists and bin_config",
        )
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
