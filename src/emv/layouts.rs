//! The meaning of each bit of the common bit-coded tags, from EMV Books 3 and 4 and Contactless
//! Books A, C-2 and C-3.

use super::Tag;

/// The bits of a byte under a mask, with names for their values. A group without names is a flag.
pub struct BitGroup {
    pub mask: u8,
    pub label: &'static str,
    pub names: &'static [(u8, &'static str)],
}

/// The layout of one byte.
pub enum ByteLayout {
    /// A name for each bit, starting at the highest. An empty name marks a reserved bit.
    Flags(&'static [&'static str]),
    Groups(&'static [BitGroup]),
}

use ByteLayout::{Flags, Groups};

const fn bits(mask: u8, label: &'static str, names: &'static [(u8, &'static str)]) -> BitGroup {
    BitGroup { mask, label, names }
}

/// Returns the name of a code, or the code as two hex digits if it has no name.
pub fn name_or_hex(names: &[(u8, &str)], code: u8) -> String {
    let named = names.iter().find(|(known, _)| *known == code);
    named.map_or_else(|| format!("{code:02X}"), |(_, name)| (*name).to_owned())
}

pub const CVM_LIST: Tag = Tag(0x8E);

pub fn of(tag: Tag) -> &'static [ByteLayout] {
    match tag.0 {
        0x95 | 0x9F0D..=0x9F0F | 0x9F820B | 0x9F820C | 0xDF8120..=0xDF8122 => TVR,
        0x9B => TSI,
        0x82 => AIP,
        0x9F07 => AUC,
        0x9F33 => CAPABILITIES,
        0xDF8117 => &CAPABILITIES[..1],
        0xDF8118 | 0xDF8119 => &CAPABILITIES[1..2],
        0xDF811F => &CAPABILITIES[2..],
        0x9F40 => ADDITIONAL_CAPABILITIES,
        0x9F66 => TTQ,
        0x9F6C => CTQ,
        0x9F27 => CID,
        0x9F34 => CVM_RESULTS,
        _ => &[],
    }
}

const TVR: &[ByteLayout] = &[
    Flags(&[
        "offline data authentication was not performed",
        "SDA failed",
        "ICC data missing",
        "card is on the exception file",
        "DDA failed",
        "CDA failed",
        "SDA selected",
    ]),
    Flags(&[
        "card and terminal have different application versions",
        "expired application",
        "application not yet effective",
        "service not allowed for the card product",
        "new card",
    ]),
    Flags(&[
        "cardholder verification was not successful",
        "unrecognised CVM",
        "PIN try limit exceeded",
        "PIN required, and no working PIN pad",
        "PIN required, and not entered",
        "online PIN entered",
    ]),
    Flags(&[
        "floor limit exceeded",
        "lower consecutive offline limit exceeded",
        "upper consecutive offline limit exceeded",
        "selected at random for online processing",
        "merchant forced the transaction online",
    ]),
    Groups(&[
        bits(0x80, "default TDOL used", &[]),
        bits(0x40, "issuer authentication failed", &[]),
        bits(0x20, "script failed before the final GENERATE AC", &[]),
        bits(0x10, "script failed after the final GENERATE AC", &[]),
        bits(0x08, "relay resistance threshold exceeded", &[]),
        bits(0x04, "relay resistance time limits exceeded", &[]),
        bits(
            0x03,
            "relay resistance protocol",
            &[(0, "not supported"), (1, "not performed"), (2, "performed")],
        ),
    ]),
];

const TSI: &[ByteLayout] = &[
    Flags(&[
        "offline data authentication was performed",
        "cardholder verification was performed",
        "card risk management was performed",
        "issuer authentication was performed",
        "terminal risk management was performed",
        "script processing was performed",
    ]),
    Flags(&[]),
];

const AIP: &[ByteLayout] = &[
    Flags(&[
        "",
        "SDA supported",
        "DDA supported",
        "cardholder verification supported",
        "terminal risk management is to be performed",
        "issuer authentication supported",
        "on-device cardholder verification supported",
        "CDA supported",
    ]),
    Flags(&[
        "EMV mode supported",
        "",
        "",
        "",
        "",
        "",
        "",
        "relay resistance protocol supported",
    ]),
];

const AUC: &[ByteLayout] = &[
    Flags(&[
        "domestic cash",
        "international cash",
        "domestic goods",
        "international goods",
        "domestic services",
        "international services",
        "ATMs",
        "terminals other than ATMs",
    ]),
    Flags(&["domestic cashback", "international cashback"]),
];

const CAPABILITIES: &[ByteLayout] = &[
    Flags(&["manual key entry", "magnetic stripe", "IC with contacts"]),
    Flags(&[
        "plaintext PIN for the card to verify",
        "enciphered PIN for online verification",
        "signature",
        "enciphered PIN for offline verification",
        "no CVM required",
    ]),
    Flags(&["SDA", "DDA", "card capture", "", "CDA"]),
];

const ADDITIONAL_CAPABILITIES: &[ByteLayout] = &[
    Flags(&[
        "cash",
        "goods",
        "services",
        "cashback",
        "inquiry",
        "transfer",
        "payment",
        "administrative",
    ]),
    Flags(&["cash deposit"]),
    Flags(&[
        "numeric keys",
        "alphabetic and special keys",
        "command keys",
        "function keys",
    ]),
    Flags(&[
        "print, attendant",
        "print, cardholder",
        "display, attendant",
        "display, cardholder",
        "",
        "",
        "code table 10",
        "code table 9",
    ]),
    Flags(&[
        "code table 8",
        "code table 7",
        "code table 6",
        "code table 5",
        "code table 4",
        "code table 3",
        "code table 2",
        "code table 1",
    ]),
];

const TTQ: &[ByteLayout] = &[
    Flags(&[
        "mag-stripe mode supported",
        "",
        "EMV mode supported",
        "contact chip supported",
        "offline-only reader",
        "online PIN supported",
        "signature supported",
        "offline data authentication for online authorisations supported",
    ]),
    Flags(&[
        "online cryptogram required",
        "CVM required",
        "contact offline PIN supported",
    ]),
    Flags(&[
        "issuer update processing supported",
        "consumer device CVM supported",
    ]),
    Flags(&[]),
];

const CTQ: &[ByteLayout] = &[
    Flags(&[
        "online PIN required",
        "signature required",
        "go online if offline data authentication fails",
        "switch interface if offline data authentication fails",
        "go online if the application has expired",
        "switch interface for cash",
        "switch interface for cashback",
    ]),
    Flags(&[
        "consumer device CVM performed",
        "issuer update processing supported",
    ]),
];

const CID: &[ByteLayout] = &[Groups(&[
    bits(
        0xC0,
        "cryptogram",
        &[(0x00, "AAC"), (0x40, "TC"), (0x80, "ARQC")],
    ),
    bits(0x30, "payment system's own", &[(0, "none")]),
    bits(0x08, "advice required", &[]),
    bits(
        0x07,
        "reason",
        &[
            (0, "none given"),
            (1, "service not allowed"),
            (2, "PIN try limit exceeded"),
            (3, "issuer authentication failed"),
        ],
    ),
])];

/// The layout of tag 9F34. A rule of a CVM list has the layout of its first two bytes.
pub const CVM_RESULTS: &[ByteLayout] = &[
    Groups(&[
        bits(0x40, "go on to the next rule if this fails", &[]),
        bits(
            0x3F,
            "method",
            &[
                (0x00, "fail CVM processing"),
                (0x01, "plaintext PIN, by the card"),
                (0x02, "enciphered PIN, online"),
                (0x03, "plaintext PIN, by the card, and signature"),
                (0x04, "enciphered PIN, by the card"),
                (0x05, "enciphered PIN, by the card, and signature"),
                (0x1E, "signature"),
                (0x1F, "no CVM required"),
                (0x3F, "no CVM performed"),
            ],
        ),
    ]),
    Groups(&[bits(
        0xFF,
        "condition",
        &[
            (0, "always"),
            (1, "if unattended cash"),
            (2, "if neither cash nor cashback"),
            (3, "if the terminal supports it"),
            (4, "if manual cash"),
            (5, "if purchase with cashback"),
            (6, "if in the application's currency and under X"),
            (7, "if in the application's currency and over X"),
            (8, "if in the application's currency and under Y"),
            (9, "if in the application's currency and over Y"),
        ],
    )]),
    Groups(&[bits(
        0xFF,
        "result",
        &[(0, "unknown"), (1, "failed"), (2, "successful")],
    )]),
];
