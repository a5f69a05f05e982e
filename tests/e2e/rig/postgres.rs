//! A scratch PostgreSQL cluster on loopback.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::PathBuf,
    process::{Command, Stdio},
};

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{Daemon, Folder, until, write_certificates};

/// Names a server, as a URL with no database. Each daemon's folder then gets a database of its own
/// there.
pub const SERVER_FOR_ALL: &str = "SWITTEST_TEST_POSTGRES";

/// Stopped when it is dropped.
pub struct Cluster {
    folder: Folder,
    pub port: u16,
}

impl Cluster {
    pub fn start() -> Self {
        let folder = Folder::new();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        let cluster = Self { folder, port };
        assert!(cluster.control(&[
            "init",
            "-o",
            "--no-sync --auth=trust --username=lab --encoding=UTF8 --locale=C.UTF-8"
        ]));
        cluster.resume();
        cluster
    }

    /// Without a clean shutdown.
    pub fn crash(&self) {
        assert!(self.control(&["stop", "--mode=immediate"]));
    }

    pub fn resume(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port);
        assert!(self.control(&["start", "--log=log", "-o", &options]));
    }

    /// From now on it takes no other connection. Gives the file of its certificate's authority.
    pub fn require_tls(&self) -> PathBuf {
        write_certificates(&self.folder, "server");
        let key = self.folder.path("server.pem");
        chown(
            &key,
            Some(fs::metadata(self.folder.path("data")).unwrap().uid()),
            None,
        )
        .unwrap();
        fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();
        self.folder
            .write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 trust");
        self.folder.write(
            "data/postgresql.auto.conf",
            "ssl = on\nssl_cert_file = '../server.pem'\nssl_key_file = '../server.pem'",
        );
        self.crash();
        self.resume();
        self.folder.path("server-ca.pem")
    }

    /// Debian keeps the server's programs out of the path, and they refuse to run as root.
    fn control(&self, arguments: &[&str]) -> bool {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is installed");
        let program = versions
            .map(|version| version.unwrap().path().join("bin/pg_ctl"))
            .max()
            .unwrap();
        let mut command = Command::new("setpriv");
        if fs::metadata(self.folder.path("")).unwrap().uid() == 0 {
            command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups"]);
        }
        command
            .arg(program)
            .arg("--pgdata=data")
            .args(arguments)
            .current_dir(self.folder.path(""));
        command.stdout(Stdio::null()).status().unwrap().success()
    }

    pub fn server(&self) -> String {
        format!("postgres://lab@127.0.0.1:{}", self.port)
    }

    /// Of the database that it comes with.
    pub fn url(&self) -> String {
        format!("{}/postgres", self.server())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.control(&["stop", "--mode=immediate"]);
    }
}

pub(super) async fn store_for_all() -> Option<String> {
    let server = env::var(SERVER_FOR_ALL).ok()?;
    let name = format!("lab{}", fastrand::u64(..));
    let mut connection = PgConnection::connect(&format!("{server}/postgres"))
        .await
        .unwrap();
    sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut connection)
        .await
        .unwrap();
    Some(format!("{server}/{name}"))
}

/// Two daemons on a cluster of their own.
pub async fn paris_and_oslo(settings: &str) -> (Cluster, Daemon, Daemon) {
    let cluster = Cluster::start();
    let store = cluster.url();
    let (paris, oslo) = tokio::join!(
        Daemon::in_lab(&store, "paris", settings),
        Daemon::in_lab(&store, "oslo", settings)
    );
    (cluster, paris, oslo)
}

impl Daemon {
    /// One of the daemons that share the store at this URL.
    pub async fn in_lab(store: &str, name: &str, settings: &str) -> Self {
        let settings = format!("store.url = '{store}'\nstore.daemon_name = '{name}'\n{settings}");
        Self::in_folder(Folder::with_example(&settings).await).await
    }
}

/// Waits until a statement that fits this `LIKE` pattern waits for a lock.
pub async fn until_blocked(database: &mut PgConnection, statement: &str) {
    let blocked =
        "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE $1";
    until(statement, async || {
        sqlx::query(blocked)
            .bind(statement)
            .fetch_optional(&mut *database)
            .await
            .unwrap()
    })
    .await;
}
