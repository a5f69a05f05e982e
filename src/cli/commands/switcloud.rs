//! `swittest switcloud check`.

use clap::Subcommand;
use console::style;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        flags::SettingsArgs,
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
        settings: SettingsArgs,
    },
}

impl SwitcloudCommand {
    pub async fn execute(self) -> CommandResult {
        let Self::Check {
            poi: mut pois,
            settings,
        } = self;
        let settings = settings.load()?;
        let unusable = |cause| Exit::Usage.because(cause);
        let switcloud = settings
            .switcloud
            .resolve(&settings.folder)
            .map_err(unusable)?;
        let Some(server) = Server::new(&switcloud, settings.timeouts.reply.0).map_err(unusable)?
        else {
            return Err(
                Exit::Usage.because("switcloud.url is not set, so the embedded Switcloud serves")
            );
        };
        pois.extend(settings.devices.allow.into_iter().flatten());
        pois.sort();
        pois.dedup();
        let mut exit = Exit::Done;
        let print_finding = |subject, finding| {
            let (word, why) = match finding {
                SetupCheck::Passed => {
                    print(format_args!("{}     {subject}", style("OK").green()));
                    return;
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
        server.check(&pois, print_finding).await;
        if pois.is_empty() {
            note("no POI's registration was checked; name one with --poi");
        }
        Ok(exit)
    }
}
