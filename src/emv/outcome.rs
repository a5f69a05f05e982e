//! The three structures in which a kernel reports its decision, field by field.

use super::{Hex, Tag, layouts::name_or_hex};
use crate::text::{Unknown, excerpt, named_enum, same_name};

/// The name for a field that does not apply.
pub const NOT_APPLICABLE: &str = "N/A";
pub const APPROVED: &str = "APPROVED";
pub const DECLINED: &str = "DECLINED";
/// The status that leaves a payment open until the issuer has answered.
pub const ONLINE_REQUEST: &str = "ONLINE REQUEST";
pub const ONLINE_PIN: &str = "ONLINE PIN";
const SELECT_NEXT: &str = "SELECT NEXT";
const TRY_AGAIN: &str = "TRY AGAIN";

named_enum! {
    pub enum Structure as "structure" {
        Outcome = "outcome_parameter_set",
        Error = "error_indication",
        UserInterface = "user_interface_request_data",
    }
}

named_enum! {
    /// The decision that a terminal sends to Switcloud, separately from its kernel's outcome
    /// parameter set.
    pub enum OutcomeStatus as "outcome status" {
        Undefined = "UNDEFINED",
        Approved = "APPROVED",
        Declined = "DECLINED",
        OnlineRequest = "ONLINE_REQUEST",
        EndApplication = "END_APPLICATION",
        SelectNext = "SELECT_NEXT",
        TryAnotherInterface = "TRY_ANOTHER_INTERFACE",
        TryAgain = "TRY_AGAIN",
        NotApplicable = "NA",
    }
}

impl Structure {
    pub fn of(tag: Tag) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|structure| structure.tags().contains(&tag))
    }

    /// Returns the structure's two tags: that of kernel 2, which most kernels use, and that of
    /// kernel 8.
    pub fn tags(self) -> &'static [Tag] {
        match self {
            Self::Outcome => &[Tag::OUTCOME, Tag::KERNEL_8_OUTCOME],
            Self::Error => &[Tag::ERROR_INDICATION, Tag::KERNEL_8_ERROR_INDICATION],
            Self::UserInterface => &[
                Tag::USER_INTERFACE_REQUEST,
                Tag::KERNEL_8_USER_INTERFACE_REQUEST,
            ],
        }
    }

    pub fn fields(self) -> &'static [StructureField] {
        match self {
            Self::Outcome => OUTCOME_FIELDS,
            Self::Error => ERROR_FIELDS,
            Self::UserInterface => USER_INTERFACE_FIELDS,
        }
    }

    pub fn field(self, name: &str) -> Result<&'static StructureField, Unknown> {
        let found = self
            .fields()
            .iter()
            .find(|field| same_name(field.name, name));
        found.ok_or_else(|| Unknown::new("key", name, self.fields().iter().map(|field| field.name)))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StructureField {
    pub name: &'static str,
    /// The first byte, counted from 1 as the kernel specifications do.
    pub(super) byte: usize,
    pub(super) coding: Coding,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Coding {
    /// The bits of one byte under a mask, with names for the known values.
    Coded(u8, &'static [(u8, &'static str)]),
    /// One bit, with a name for when it is set and one for when it is clear.
    Flag(u8, [&'static str; 2]),
    /// This many bytes, shown as hex.
    Bytes(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error(transparent)]
    Unknown(#[from] Unknown),
    #[error("{field} takes {digits} hex digits, and `{written}` is not that")]
    Digits {
        field: &'static str,
        digits: usize,
        written: String,
    },
}

impl StructureField {
    /// Reads this field from a structure's value, or returns `None` if the value is too short. A
    /// code that has no name is returned as two hex digits, so that it cannot be confused with the
    /// `start` value `A`.
    pub fn read(&self, value: &[u8]) -> Option<String> {
        self.show(value.get(self.byte - 1..)?)
    }

    fn show(&self, bytes: &[u8]) -> Option<String> {
        Some(match self.coding {
            Coding::Bytes(count) => hex::encode_upper(bytes.get(..count)?),
            Coding::Flag(bit, [set, clear]) => {
                let is_set = bytes.first()? & bit != 0;
                String::from(if is_set { set } else { clear })
            }
            Coding::Coded(mask, names) => name_or_hex(names, bytes.first()? & mask),
        })
    }

    /// Converts a value that a user wrote to the spelling that [`Self::read`] returns.
    pub fn spell(&self, written: &str) -> Result<String, ValueError> {
        let names = self.names();
        if let Some(name) = names.into_iter().find(|name| same_name(name, written)) {
            return Ok(name.to_owned());
        }
        let bytes = written.parse::<Hex>().unwrap_or_default();
        let shown = match self.coding {
            Coding::Bytes(count) if bytes.len() == count => self.show(&bytes),
            Coding::Bytes(count) => {
                let written = excerpt(written, 40).into_owned();
                return Err(ValueError::Digits {
                    field: self.name,
                    digits: count * 2,
                    written,
                });
            }
            Coding::Coded(mask, _) if matches!(*bytes, [code] if code & !mask == 0) => {
                self.show(&bytes)
            }
            Coding::Coded(..) | Coding::Flag(..) => None,
        };
        Ok(shown.ok_or_else(|| Unknown::new(self.name, written, self.names()))?)
    }

    /// Returns the names of the field's known values.
    pub fn names(&self) -> Vec<&'static str> {
        match self.coding {
            Coding::Coded(_, names) => names.iter().map(|(_, name)| *name).collect(),
            Coding::Flag(_, names) => names.to_vec(),
            Coding::Bytes(_) => Vec::new(),
        }
    }
}

impl OutcomeStatus {
    /// Whether no other outcome can follow in the same payment.
    pub fn is_final(self) -> bool {
        matches!(
            self,
            Self::Approved | Self::Declined | Self::EndApplication | Self::TryAnotherInterface
        )
    }

    pub fn is_decision(self) -> bool {
        matches!(self, Self::Approved | Self::Declined)
    }

    pub fn asks_for_restart(self) -> bool {
        matches!(self, Self::TryAgain | Self::SelectNext)
    }
}

/// Whether an outcome parameter set asks for the transaction to be started again.
pub fn asks_for_restart(outcome: &[u8]) -> bool {
    let has_start = START
        .read(outcome)
        .is_some_and(|start| start != NOT_APPLICABLE);
    let status = STATUS.read(outcome);
    has_start || matches!(status.as_deref(), Some(TRY_AGAIN | SELECT_NEXT))
}

const fn nibble(
    name: &'static str,
    byte: usize,
    names: &'static [(u8, &'static str)],
) -> StructureField {
    StructureField {
        name,
        byte,
        coding: Coding::Coded(0xF0, names),
    }
}

const fn code(
    name: &'static str,
    byte: usize,
    names: &'static [(u8, &'static str)],
) -> StructureField {
    StructureField {
        name,
        byte,
        coding: Coding::Coded(0xFF, names),
    }
}

const fn flag(name: &'static str, byte: usize, bit: u8) -> StructureField {
    StructureField {
        name,
        byte,
        coding: Coding::Flag(bit, ["true", "false"]),
    }
}

const fn bytes(name: &'static str, byte: usize, count: usize) -> StructureField {
    StructureField {
        name,
        byte,
        coding: Coding::Bytes(count),
    }
}

pub const STATUS: StructureField = nibble(
    "status",
    1,
    &[
        (0x10, APPROVED),
        (0x20, DECLINED),
        (0x30, ONLINE_REQUEST),
        (0x40, "END APPLICATION"),
        (0x50, SELECT_NEXT),
        (0x60, "TRY ANOTHER INTERFACE"),
        (0x70, TRY_AGAIN),
        (0xF0, NOT_APPLICABLE),
    ],
);

pub const START: StructureField = nibble(
    "start",
    2,
    &[
        (0x00, "A"),
        (0x10, "B"),
        (0x20, "C"),
        (0x30, "D"),
        (0xF0, NOT_APPLICABLE),
    ],
);

pub const CVM: StructureField = nibble(
    "cvm",
    4,
    &[
        (0x00, "NO CVM"),
        (0x10, "OBTAIN SIGNATURE"),
        (0x20, ONLINE_PIN),
        (0x30, "CONFIRMATION CODE VERIFIED"),
        (0xF0, NOT_APPLICABLE),
    ],
);

const OUTCOME_FIELDS: &[StructureField] = &[
    STATUS,
    START,
    nibble("online_response_data", 3, &[(0xF0, NOT_APPLICABLE)]),
    CVM,
    flag("ui_request_on_outcome_present", 5, 0x80),
    flag("ui_request_on_restart_present", 5, 0x40),
    flag("data_record_present", 5, 0x20),
    flag("discretionary_data_present", 5, 0x10),
    StructureField {
        name: "receipt",
        byte: 5,
        coding: Coding::Flag(0x08, ["YES", NOT_APPLICABLE]),
    },
    nibble(
        "alternate_interface_preference",
        6,
        &[(0xF0, NOT_APPLICABLE)],
    ),
    code("field_off_request", 7, &[(0xFF, NOT_APPLICABLE)]),
    bytes("removal_timeout", 8, 1),
];

const ERROR_FIELDS: &[StructureField] = &[
    code(
        "l1",
        1,
        &[
            (0, "OK"),
            (1, "TIME OUT ERROR"),
            (2, "TRANSMISSION ERROR"),
            (3, "PROTOCOL ERROR"),
        ],
    ),
    code(
        "l2",
        2,
        &[
            (0x00, "OK"),
            (0x01, "CARD DATA MISSING"),
            (0x02, "CAM FAILED"),
            (0x03, "STATUS BYTES"),
            (0x04, "PARSING ERROR"),
            (0x05, "MAX LIMIT EXCEEDED"),
            (0x06, "CARD DATA ERROR"),
            (0x07, "MAGSTRIPE NOT SUPPORTED"),
            (0x08, "NO PPSE"),
            (0x09, "PPSE FAULT"),
            (0x0A, "EMPTY CANDIDATE LIST"),
            (0x0B, "IDS READ ERROR"),
            (0x0C, "IDS WRITE ERROR"),
            (0x0D, "IDS DATA ERROR"),
            (0x0E, "IDS NO MATCHING AC"),
            (0x0F, "TERMINAL DATA ERROR"),
            (0x10, "DECRYPTION FAILED"),
            (0x12, "IAD MAC FAILED"),
            (0x13, "EDA MAC FAILED"),
        ],
    ),
    code(
        "l3",
        3,
        &[
            (0, "OK"),
            (1, "TIME OUT"),
            (2, "STOP"),
            (3, "AMOUNT NOT PRESENT"),
        ],
    ),
    bytes("status_word", 4, 2),
    code("message_on_error", 6, MESSAGES),
];

const USER_INTERFACE_FIELDS: &[StructureField] = &[
    code("message_identifier", 1, MESSAGES),
    code(
        "status",
        2,
        &[
            (0x00, "NOT READY"),
            (0x01, "IDLE"),
            (0x02, "READY TO READ"),
            (0x03, "PROCESSING"),
            (0x04, "CARD READ SUCCESSFULLY"),
            (0x05, "PROCESSING ERROR"),
            (0xFF, NOT_APPLICABLE),
        ],
    ),
    bytes("hold_time", 3, 3),
    bytes("language_preference", 6, 8),
    bytes("value_qualifier", 14, 1),
    bytes("value", 15, 6),
    bytes("currency_code", 21, 2),
];

const MESSAGES: &[(u8, &str)] = &[
    (0x03, "APPROVED"),
    (0x07, "DECLINED"),
    (0x0F, "PROCESSING ERROR"),
    (0x15, "PRESENT CARD"),
    (0x16, "PROCESSING"),
    (0x17, "CARD READ OK"),
    (0x18, "INSERT OR SWIPE CARD"),
    (0x1A, "APPROVED - SIGN"),
    (0x1B, "AUTHORISING - PLEASE WAIT"),
    (0x1C, "ERROR - OTHER CARD"),
    (0x1D, "INSERT CARD"),
    (0x1E, "CLEAR DISPLAY"),
    (0x20, "SEE PHONE"),
    (0x21, "TRY AGAIN"),
    (0xFF, NOT_APPLICABLE),
];

#[cfg(test)]
mod tests {
    use super::*;

    fn spell(name: &str, written: &str) -> String {
        let field = Structure::Outcome.field(name).unwrap();
        field
            .spell(written)
            .unwrap_or_else(|error| error.to_string())
    }

    #[test]
    fn a_code_without_a_name_is_two_hex_digits() {
        assert_eq!(STATUS.read(&[0x8F]).unwrap(), "80");
        assert_eq!(START.read(&[0x10, 0xA0]).unwrap(), "A0");
        assert_eq!(START.read(&[0x10, 0x0F]).unwrap(), "A");
    }

    #[test]
    fn a_field_beyond_a_short_value_is_absent() {
        assert_eq!(START.read(&[0x10]), None);
        assert_eq!(
            Structure::Error
                .field("status_word")
                .unwrap()
                .read(&[0, 0, 0, 0x69]),
            None
        );
    }

    #[test]
    fn a_value_may_be_written_loosely_or_as_its_code() {
        assert_eq!(spell("status", "online_request"), "ONLINE REQUEST");
        assert_eq!(spell("status", "80"), "80");
        assert_eq!(spell("field_off_request", "ff"), "N/A");
        assert_eq!(spell("data_record_present", "True"), "true");
        assert_eq!(spell("removal_timeout", "0a"), "0A");
    }

    #[test]
    fn a_misspelt_value_is_an_error() {
        assert_eq!(
            spell("status", "APROVED"),
            "unknown status `APROVED`; did you mean `APPROVED`?"
        );
        assert_eq!(
            spell("removal_timeout", "0"),
            "removal_timeout takes 2 hex digits, and `0` is not that"
        );
        assert!(spell("cvm", "02").starts_with("unknown cvm `02`; use one of `NO CVM`"));
    }
}
