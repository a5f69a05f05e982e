//! FitNesse's side of its two protocols, written from their descriptions.

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    process::Command,
};

use super::{Process, soon};

pub struct Fit {
    pub launcher: Process,
    pub stream: TcpStream,
}

impl Fit {
    /// Launches `swittest fit`, and reads its request.
    pub async fn launched(mut command: Command) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let launcher = Process::start(command.args(["fit", "-v", "localhost", &port, "17"]));
        let (mut stream, _) = soon("the launcher", listener.accept()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut request = [0; 52];
        stream.read_exact(&mut request).await.unwrap();
        assert_eq!(
            &request,
            b"GET /?responder=socketCatcher&ticket=17 HTTP/1.1\r\n\r\n"
        );
        Self { launcher, stream }
    }

    pub async fn start(command: Command) -> Self {
        let mut fit = Self::launched(command).await;
        fit.send("").await;
        fit
    }

    pub async fn send(&mut self, text: &str) {
        self.stream
            .write_all(format!("{:010}{text}", text.len()).as_bytes())
            .await
            .unwrap();
    }

    async fn number(&mut self) -> usize {
        let mut digits = [0; 10];
        soon("a number", self.stream.read_exact(&mut digits))
            .await
            .unwrap();
        str::from_utf8(&digits).unwrap().parse().unwrap()
    }

    /// Each must be UTF-8 on its own.
    pub async fn chunk(&mut self) -> String {
        let mut chunk = vec![0; self.number().await];
        self.stream.read_exact(&mut chunk).await.unwrap();
        String::from_utf8(chunk).unwrap()
    }

    /// The rest of a page, and its counts: right, wrong, ignored, exceptions.
    pub async fn answer(&mut self) -> (String, [usize; 4]) {
        let mut html = String::new();
        loop {
            match self.chunk().await {
                chunk if chunk.is_empty() => break,
                chunk => html += &chunk,
            }
        }
        (
            html,
            [
                self.number().await,
                self.number().await,
                self.number().await,
                self.number().await,
            ],
        )
    }

    pub async fn page(&mut self, html: &str) -> (String, [usize; 4]) {
        self.send(html).await;
        self.answer().await
    }

    pub async fn run_id(&self) -> String {
        self.launcher.stdout.line_with("run ").await["run ".len()..].to_owned()
    }

    pub async fn end(mut self) -> Option<i32> {
        self.send("").await;
        self.launcher.end().await.code
    }
}

/// The HTML of tables that are written as in the wiki, with a blank line between them.
pub fn html(wiki: &str) -> String {
    let mut html = String::new();
    for table in wiki.trim().split("\n\n") {
        html += "<table>\n";
        for line in table.lines() {
            let cells = line.trim().strip_prefix('|').unwrap();
            let cells = cells.strip_suffix('|').unwrap();
            html += "<tr>";
            for cell in cells.split('|') {
                html += &format!("<td>{}</td>", cell.trim());
            }
            html += "</tr>\n";
        }
        html += "</table>\n";
    }
    html
}

pub struct Slim {
    from: BufReader<OwnedReadHalf>,
    to: OwnedWriteHalf,
}

impl Slim {
    pub async fn over_tcp(mut command: Command) -> (Process, Self) {
        let launcher = Process::start(command.args(["slim", "-v", "0"]));
        let listening = launcher.stderr.line_with("listening on 127.0.0.1:").await;
        let stream = TcpStream::connect(listening.rsplit(' ').next().unwrap())
            .await
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let (from, to) = stream.into_split();
        let mut slim = Self {
            from: BufReader::new(from),
            to,
        };
        assert_eq!(slim.until(b'\n').await, "Slim -- V0.5\n");
        (launcher, slim)
    }

    async fn until(&mut self, last: u8) -> String {
        let mut bytes = Vec::new();
        soon("SLIM", self.from.read_until(last, &mut bytes))
            .await
            .unwrap();
        String::from_utf8(bytes).unwrap()
    }

    pub async fn send(&mut self, text: &str) {
        self.to
            .write_all(format!("{:06}:{text}", text.len()).as_bytes())
            .await
            .unwrap();
    }

    /// Sends instructions whose words are separated by `|`, each with its index as its ID.
    pub async fn instruct(&mut self, instructions: &[impl AsRef<str>]) {
        let numbered = instructions
            .iter()
            .enumerate()
            .map(|(id, words)| list(format!("{id}|{}", words.as_ref()).split('|')));
        self.send(&list(numbered)).await;
    }

    pub async fn results(&mut self) -> Vec<String> {
        let length = self.until(b':').await;
        let mut text = vec![0; length.trim_end_matches(':').parse().unwrap()];
        self.from.read_exact(&mut text).await.unwrap();
        let pairs = items(&String::from_utf8(text).unwrap());
        let mut results = Vec::new();
        for (index, pair) in pairs.iter().enumerate() {
            let [id, result] = items(pair).try_into().unwrap();
            assert_eq!(id, index.to_string());
            results.push(result);
        }
        results
    }

    pub async fn ask(&mut self, instructions: &[impl AsRef<str>]) -> Vec<String> {
        self.instruct(instructions).await;
        self.results().await
    }
}

pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items
        .into_iter()
        .map(|item| {
            format!(
                "{:06}:{}:",
                item.as_ref().encode_utf16().count(),
                item.as_ref()
            )
        })
        .collect();
    format!("[{:06}:{}]", items.len(), items.concat())
}

fn items(list: &str) -> Vec<String> {
    let units: Vec<_> = list.encode_utf16().collect();
    let mut at = 1;
    let mut take = |count: Option<usize>| {
        let count = count.unwrap_or_else(|| {
            units[at..]
                .iter()
                .position(|unit| *unit == u16::from(b':'))
                .unwrap()
        });
        at += count + 1;
        String::from_utf16(&units[at - count - 1..at - 1]).unwrap()
    };
    (0..take(None).parse().unwrap())
        .map(|_| {
            let length = take(None).parse().unwrap();
            take(Some(length))
        })
        .collect()
}
