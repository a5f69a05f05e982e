//! `swittest switcloud check`.

use clap::Subcommand;
use console::style;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        flags::SettingsFile,
        render::output::{note, print},
    },
    model::PoiId,
    switcloud::remote::{Server, SetupCheck},
    text::printable,
};

#[derive(Subcommand)]
pub enum SwitcloudCommand {
    /// Try the remote Switcloud's two logins, and whether each POI is registered there
    Check {
        /// A POI to look for, besides those that the settings name
        #[arg(long, value_name = "ID")]
        poi: Vec<PoiId>,
        #[command(flatten)]
        settings: SettingsFile,
    },
}

impl SwitcloudCommand {
    pub async fn execute(self) -> CommandResult {
        let Self::Check {
            poi: mut pois,
            settings,
        } = self;
        let settings = settings.load()?;
        let server = settings
            .switcloud
            .resolve(&settings.folder)
            .and_then(|switcloud| Server::new(&switcloud, settings.timeouts.reply.0));
        let server = server.and_then(|server| {
            server.ok_or("switcloud.url is not set, so the embedded Switcloud serves".to_owned())
        });
        pois.extend(settings.devices.allow.into_iter().flatten());
        pois.sort();
        pois.dedup();
        let mut exit = Exit::Done;
        let print_finding = |subject, finding| {
            let (word, why) = match finding {
                SetupCheck::Passed => {
                    return print(format_args!("{}     {subject}", style("OK").green()));
                }
                SetupCheck::Failed(why) => (style("WRONG").red(), why),
                SetupCheck::Inconclusive(why) => (style("UNSURE").yellow(), why),
            };
            print(format_args!(
                "{:6} {subject}: {}",
                word.bold(),
                printable(&why)
            ));
            exit = Exit::Fail;
        };
        server
            .map_err(|cause| Exit::Usage.because(cause))?
            .check(&pois, print_finding)
            .await;
        if pois.is_empty() {
            note("no POI's registration was checked; name one with --poi");
        }
        Ok(exit)
    }
}
