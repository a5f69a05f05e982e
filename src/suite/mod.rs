//! Finds, reads, verifies and selects the suites, tests, cards and configuration scopes on disk.

mod files;
/// Reads a suite's folder, and the daemon's folder of suites.
mod folder {
    pub mod configs;
    pub mod suite;
    pub mod suite_file;
    pub mod suites;
    mod test_file;
}
/// Turns a written test or a script into the tests that run.
mod load {
    pub mod defaults;
    pub mod loaded_test;
    pub mod loader;
    pub mod scripts;
    pub mod source;
}
/// Finds the scopes and the cards that a test names.
mod lookup {
    pub mod cards;
    pub mod names;
    pub mod scopes;
}
pub mod rules;
mod schema;
mod selection;
#[cfg(test)]
mod tests;
mod verify;
pub mod waivers;

pub use files::{CONFIGS, MAX_FILE_BYTES, TESTS, is_document, is_script};
pub use folder::{
    configs::Listing,
    suite::Suite,
    suite_file::SuiteFile,
    suites::{SuiteError, SuitesFolder, SuitesSettings},
};
pub use load::{
    defaults::TestDefaults, loaded_test::LoadedTest, loader::TestLoader, scripts::load_script,
};
pub use lookup::{
    cards::Cards,
    scopes::{ScopeFallback, Scopes, read_card, read_scope},
};
pub use schema::DocumentKind;
pub use selection::{Selection, SelectionError};
pub use verify::VerifiedFiles;
