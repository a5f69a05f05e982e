//! Finds, reads, verifies and selects the suites, tests, cards and configuration scopes on disk.

mod cards;
mod configs;
mod defaults;
mod files;
mod folder;
mod load;
mod loaded_test;
mod loader;
mod names;
pub mod rules;
mod schema;
mod scopes;
mod scripts;
mod selection;
mod suite_file;
mod test_file;
mod verify;
pub mod waivers;
mod warnings;

pub use cards::{Cards, read_card};
pub use configs::Listing;
pub use defaults::TestDefaults;
pub use files::{MAX_FILE_BYTES, is_document, is_script};
pub use folder::{SuiteError, SuitesFolder, SuitesSettings};
pub use load::Suite;
pub use loaded_test::LoadedTest;
pub use loader::TestLoader;
pub use schema::DocumentKind;
pub use scopes::{ScopeFallback, Scopes, read_scope};
pub use scripts::load_script;
pub use selection::{Selection, SelectionError};
pub use suite_file::SuiteFile;
pub use verify::Verified;
