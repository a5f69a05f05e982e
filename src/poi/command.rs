//! Runs the user's command for one payment, and reads its result.

use std::{
    ffi::OsString,
    pin::pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::timeout,
};

use super::order::PaymentOrder;
use crate::{device::PaymentWrite, emv::Tag, text::join};

/// For standard output, and again for standard error.
const MAX_OUTPUT: usize = 4 << 20;
/// So much of the end of standard error goes into a message.
const MESSAGE_CHARS: usize = 500;
/// A child that has left the command's process group may hold its output open for ever.
const OUTPUT_WAIT: Duration = Duration::from_millis(200);

/// A program and its arguments. No shell reads them.
pub struct PaymentCommand(pub Vec<OsString>);

/// The command and its children. Dropping it ends them.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // This fails if all have ended.
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl PaymentCommand {
    pub(super) async fn run(&self, order: &PaymentOrder<'_>) -> Result<PaymentWrite, String> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let input = serde_json::to_string(order).expect("an order has only text keys") + "\n";
        let status = finish(self.start(order)?, &input, &mut stdout, &mut stderr).await?;
        if !status.success() {
            let text = String::from_utf8_lossy(&stderr);
            return Err(format!(
                "the command ended with {status}: {}",
                end_of(&text)
            ));
        }
        result_in(&String::from_utf8_lossy(&stdout))
    }

    fn start(&self, order: &PaymentOrder<'_>) -> Result<Child, String> {
        let (program, arguments) = self.0.split_first().expect("a command is required");
        let currency = order.number(Tag::CURRENCY).map(|code| format!("{code:03}"));
        let other_amount = order.number(Tag::OTHER_AMOUNT).unwrap_or(0);
        Command::new(program)
            .args(arguments)
            .env("SWITTEST_PAYMENT_ID", &order.id)
            .env("SWITTEST_AMOUNT", join(order.number(Tag::AMOUNT), ""))
            .env("SWITTEST_OTHER_AMOUNT", other_amount.to_string())
            .env("SWITTEST_CURRENCY", currency.unwrap_or_default())
            .env(
                "SWITTEST_TYPE",
                order.transaction_type().unwrap_or_default(),
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|cause| format!("cannot start {}: {cause}", program.display()))
    }
}

/// Gives the command its input, collects its output, and waits for its end.
async fn finish(
    mut child: Child,
    input: &str,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> Result<ExitStatus, String> {
    let group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id as i32)));
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(from_stdout), Some(from_stderr)) = pipes else {
        unreachable!("all three are piped")
    };
    let feeding = async move {
        // A command need not read its input.
        _ = stdin.write_all(input.as_bytes()).await;
        Ok(())
    };
    let mut piping = pin!(async {
        tokio::try_join!(
            feeding,
            collect(from_stdout, stdout),
            collect(from_stderr, stderr)
        )
    });
    let lost = |cause| format!("cannot wait for the command: {cause}");
    tokio::select! {
        piped = &mut piping => {
            piped?;
            child.wait().await.map_err(lost)
        }
        status = child.wait() => {
            drop(group);
            if let Ok(piped) = timeout(OUTPUT_WAIT, piping).await {
                piped?;
            }
            status.map_err(lost)
        }
    }
}

async fn collect(pipe: impl AsyncRead + Unpin, output: &mut Vec<u8>) -> Result<(), String> {
    let mut limited = pipe.take(MAX_OUTPUT as u64 + 1);
    let read = limited.read_to_end(output).await;
    read.map_err(|cause| format!("cannot read the command's output: {cause}"))?;
    if output.len() > MAX_OUTPUT {
        return Err(format!(
            "the command printed more than {} MiB",
            MAX_OUTPUT >> 20
        ));
    }
    Ok(())
}

/// A last line that only looks like a part of an object is an error, and is not taken for silence.
fn result_in(output: &str) -> Result<PaymentWrite, String> {
    let last = output.trim().lines().next_back().unwrap_or_default();
    let last = last.trim_start_matches('\u{FEFF}').trim();
    if !last.starts_with('{') && !last.ends_with('}') {
        return Ok(PaymentWrite::default());
    }
    serde_json::from_str(last).map_err(|cause| {
        format!("the command's last line is not a result in JSON, on one line: {cause}")
    })
}

/// Leaves out a word that the cut has broken, since the rest of a PAN would not be masked.
fn end_of(text: &str) -> &str {
    let text = text.trim();
    match text.char_indices().nth_back(MESSAGE_CHARS) {
        Some((start, _)) => {
            text[start..].trim_start_matches(|c: char| c.is_ascii_hexdigit() || c == ' ')
        }
        None => text,
    }
}
