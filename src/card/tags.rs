//! The tags that only the card needs by name, and those that it gives outside its records.

use crate::emv::{ContactlessKernel, Tag};

pub const FCI_DISCRETIONARY: Tag = Tag::new(0xBF0C);
pub const PREFERRED_NAME: Tag = Tag::new(0x9F12);
pub const CTQ: Tag = Tag::new(0x9F6C);

pub const IN_FCI: &[Tag] = &tags([0x50, 0x87, 0x9F38, 0x5F2D, 0x9F11, 0x9F12]);
pub const IN_FCI_DISCRETIONARY: &[Tag] =
    &tags([0x42, 0x5F55, 0x5F56, 0x9F0A, 0x9F4D, 0x9F5A, 0x9F5D, 0x9F5E]);
/// Kernel 3 gets these with its cryptogram, and must not get them again in a record.
pub const IN_KERNEL_3_OPTIONS: &[Tag] = &tags([0x57, 0x5F20, 0x5F34, 0x9F6E, 0x9F7C]);
/// The tags that the card gives in responses other than records.
const IN_RESPONSES: &[Tag] = &tags([
    0x4F, 0x6F, 0x82, 0x84, 0x94, 0xA5, 0x9F10, 0x9F13, 0x9F17, 0x9F26, 0x9F27, 0x9F29, 0x9F2A,
    0x9F36, 0x9F4B, 0x9F4F, 0x9F60, 0x9F61, 0x9F6C, 0xBF0C, 0xDF4B, 0xDF8302, 0xDF8303, 0xDF8304,
    0xDF8305,
]);
/// Kernel 2 finds these in file 1, which it reads for mag-stripe mode and may skip otherwise.
const MAG_STRIPE_DATA: &[Tag] = &tags([
    0x56, 0x9F62, 0x9F63, 0x9F64, 0x9F65, 0x9F66, 0x9F67, 0x9F69, 0x9F6B, 0x9F6C,
]);

/// The certificates, the remainders of their keys, and the static signature.
pub const SIGNED_BY_THE_ISSUER: &[Tag] = &tags([0x90, 0x92, 0x93, 0x9F2D, 0x9F2F, 0x9F46, 0x9F48]);

/// Whether a tag goes into a record even if the user does not put it there.
pub fn belongs_in_a_record(tag: Tag, kernel: Option<ContactlessKernel>) -> bool {
    let is_given_elsewhere = IN_FCI.contains(&tag)
        || IN_FCI_DISCRETIONARY.contains(&tag)
        || IN_RESPONSES.contains(&tag)
        || (kernel == Some(ContactlessKernel::Three) && IN_KERNEL_3_OPTIONS.contains(&tag));
    !is_given_elsewhere || is_for_mag_stripe_mode(tag, kernel)
}

pub fn is_for_mag_stripe_mode(tag: Tag, kernel: Option<ContactlessKernel>) -> bool {
    kernel == Some(ContactlessKernel::Two) && MAG_STRIPE_DATA.contains(&tag)
}

pub const fn tags<const N: usize>(numbers: [u64; N]) -> [Tag; N] {
    let mut tags = [Tag::AID; N];
    let mut at = 0;
    while at < N {
        tags[at] = Tag::new(numbers[at]);
        at += 1;
    }
    tags
}
