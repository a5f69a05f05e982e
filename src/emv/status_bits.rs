//! The bits of a contact payment's TVR and TSI, by the short names that checks have.

use crate::text::named_enum;

named_enum! {
    /// In the order of EMV Book 3, Annex C5.
    pub enum TvrBit as "bit of the TVR" {
        NotAuthenticated = "offline_data_authentication_not_performed",
        SdaFailed = "sda_failed",
        DataMissing = "icc_data_missing",
        ExceptionFile = "exception_file",
        DdaFailed = "dda_failed",
        CdaFailed = "cda_failed",
        SdaSelected = "sda_selected",
        XdaSelected = "xda_selected",
        DifferentVersions = "different_application_versions",
        Expired = "expired_application",
        NotYetEffective = "application_not_yet_effective",
        ServiceNotAllowed = "service_not_allowed",
        NewCard = "new_card",
        BiometricSuccessful = "biometric_successful",
        BiometricFormat = "biometric_format_not_supported",
        CvmFailed = "cardholder_verification_not_successful",
        UnrecognisedCvm = "unrecognised_cvm",
        PinTryLimit = "pin_try_limit_exceeded",
        NoPinPad = "no_working_pin_pad",
        PinNotEntered = "pin_not_entered",
        OnlinePin = "online_pin_entered",
        NoBiometricDevice = "no_working_biometric_device",
        BiometricNotEntered = "biometric_not_entered",
        FloorLimit = "floor_limit_exceeded",
        LowerLimit = "lower_consecutive_offline_limit_exceeded",
        UpperLimit = "upper_consecutive_offline_limit_exceeded",
        RandomlySelected = "selected_at_random",
        ForcedOnline = "merchant_forced_online",
        BiometricTryLimit = "biometric_try_limit_exceeded",
        BiometricType = "biometric_type_not_supported",
        XdaFailed = "xda_signature_failed",
        DefaultTdol = "default_tdol_used",
        IssuerAuthenticationFailed = "issuer_authentication_failed",
        ScriptFailedBefore = "script_failed_before_final_generate_ac",
        ScriptFailedAfter = "script_failed_after_final_generate_ac",
        EccKeyMissing = "ca_ecc_key_missing",
        EccRecoveryFailed = "ecc_key_recovery_failed",
        /// All the bits that have no meaning in a contact payment.
        Reserved = "reserved",
    }
}

named_enum! {
    /// In the order of EMV Book 3, Annex C6.
    pub enum TsiBit as "bit of the TSI" {
        DataAuthentication = "offline_data_authentication",
        CardholderVerification = "cardholder_verification",
        CardRiskManagement = "card_risk_management",
        IssuerAuthentication = "issuer_authentication",
        TerminalRiskManagement = "terminal_risk_management",
        ScriptProcessing = "script_processing",
        Reserved = "reserved",
    }
}

impl TvrBit {
    /// Returns the bit's place in the TVR, read as one big-endian number.
    pub fn mask(self) -> u64 {
        mask_of(self as usize, 40, 0x00_04_00_00_09)
    }

    /// Returns `None` unless the value has the five bytes of a TVR.
    pub fn is_set_in(self, tvr: &[u8]) -> Option<bool> {
        let [a, b, c, d, e] = *tvr else { return None };
        Some(u64::from_be_bytes([0, 0, 0, a, b, c, d, e]) & self.mask() != 0)
    }
}

impl TsiBit {
    /// Returns the bit's place in the TSI, read as one big-endian number.
    pub fn mask(self) -> u64 {
        mask_of(self as usize, 16, 0x03_FF)
    }
}

/// Counts the bits that are not reserved, from the highest. The index after the last stands for the
/// reserved ones.
fn mask_of(index: usize, width: u32, reserved: u64) -> u64 {
    let masks = (0..width).rev().map(|shift| 1 << shift);
    let mut named = masks.filter(|mask| mask & reserved == 0);
    named.nth(index).unwrap_or(reserved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_has_its_place_in_annex_c() {
        for (bit, mask) in [
            (TvrBit::NotAuthenticated, 0x80_00_00_00_00),
            (TvrBit::NewCard, 0x00_08_00_00_00),
            (TvrBit::BiometricSuccessful, 0x00_02_00_00_00),
            (TvrBit::OnlinePin, 0x00_00_04_00_00),
            (TvrBit::FloorLimit, 0x00_00_00_80_00),
            (TvrBit::ScriptFailedAfter, 0x00_00_00_00_10),
            (TvrBit::EccRecoveryFailed, 0x00_00_00_00_02),
            (TvrBit::Reserved, 0x00_04_00_00_09),
        ] {
            assert_eq!(bit.mask(), mask, "{bit}");
        }
        assert_eq!(TsiBit::ScriptProcessing.mask(), 0x04_00);
        assert_eq!(TsiBit::Reserved.mask(), 0x03_FF);
    }
}
