//! Authorities, and certificates for loopback.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::Folder;

/// Writes `NAME-ca.pem`, and `NAME.pem` with a certificate from that authority and its key.
pub fn write_certificates(folder: &Folder, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    folder.write(&format!("{name}-ca.pem"), authority.pem());
    folder.write(
        &format!("{name}.pem"),
        certificate.pem() + &key.serialize_pem(),
    );
}
