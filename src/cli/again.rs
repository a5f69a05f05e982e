//! `swittest rerun` and `swittest rejudge`.

use clap::Args;
use futures_util::TryFutureExt;

use super::{
    client::{Connect, WhichRun},
    exit::Outcome,
    run::{Conduct, Label, Place, What},
    watch::Watch,
};
use crate::model::{Leftovers, RerunRequest};

#[derive(Args)]
#[command(after_help = "What is not given is as in the first run.")]
#[command(mut_arg("poi", |poi| poi.help("Run on this POI")), mut_arg("priority", |it| it.help("Go before the runs with a lower number")))]
pub struct Rerun {
    /// A run's ID, or `last`
    run: WhichRun,
    /// Only the tests that FAILed
    #[arg(long)]
    failed: bool,
    /// Only the tests that were NON CONCLUSIVE, or NOT RUN although they applied
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    label: Label,
    #[command(flatten)]
    conduct: Conduct,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    connect: Connect,
}

impl Rerun {
    pub async fn execute(self) -> Outcome {
        let Conduct { priority, retries, fail_fast, step } = self.conduct;
        let only =
            [self.failed.then_some(Leftovers::Failed), self.unfinished.then_some(Leftovers::Unfinished)];
        let request = RerunRequest {
            only: only.into_iter().flatten().collect(),
            poi_id: self.place.poi,
            pool: self.place.pool,
            labels: self.label.labels(),
            priority,
            retries,
            fail_fast: fail_fast.then_some(true),
            step: step.then_some(true),
        };
        let client = self.connect.client()?;
        let old = client.run(self.run).await?;
        self.watch.run(&client, client.again(old.id, "rerun", &request).err_into()).await
    }
}

#[derive(Args)]
pub struct Rejudge {
    /// The run that has the evidence: its ID, or `last`
    run: WhichRun,
    #[command(flatten)]
    what: What,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    connect: Connect,
}

impl Rejudge {
    pub async fn execute(self) -> Outcome {
        let ((request, missing), client) = (self.what.request()?, self.connect.client()?);
        let old = client.run(self.run).await?;
        self.watch
            .run(&client, client.again(old.id, "rejudge", &request).map_err(|error| missing.explain(error)))
            .await
    }
}
