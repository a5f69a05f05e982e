//! `swittest hash-password`.

use std::{io, io::IsTerminal};

use argon2::{Argon2, PasswordHasher, password_hash::SaltString};
use console::Term;
use uuid::Uuid;

use crate::cli::{
    exit::{CommandResult, Exit},
    render::output::{note, print},
};

pub fn hash() -> CommandResult {
    let typed = if io::stdin().is_terminal() {
        note("Password:");
        Term::stderr().read_secure_line()
    } else {
        io::read_to_string(io::stdin())
    };
    let typed =
        typed.map_err(|cause| Exit::Usage.because(format!("cannot read the password: {cause}")))?;
    let password = typed.trim_end_matches(['\r', '\n']);
    if password.is_empty() {
        return Err(Exit::Usage.because("the password is empty"));
    }
    let salt = SaltString::encode_b64(Uuid::new_v4().as_bytes()).expect("16 bytes are a salt");
    let hash = Argon2::default()
        .hash_password(password.as_bytes(), &salt)
        .map_err(|cause| Exit::Usage.because(cause))?;
    print(hash);
    Ok(Exit::Done)
}
