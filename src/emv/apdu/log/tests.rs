use proptest::prelude::*;

use super::*;
use crate::text::join;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

fn read(log: &str) -> Result<String, LogError> {
    let trace = read_log(log, None)?;
    let gap = trace.gap;
    let mut parts = Vec::new();
    for exchange in trace.into_exchanges() {
        parts.push(format!(
            "{}={}",
            exchange.command,
            join(exchange.response, "")
        ));
    }
    if let Some(Gap::UnreadLine(line)) = gap {
        parts.push(format!("gap {line}"));
    }
    Ok(parts.join(" "))
}

#[test]
fn each_usual_form_of_a_log_gives_the_same_exchange() {
    for log in [
        "\u{FEFF}reader 0\r\n12:00:01.5 => 80 ca 9f 36 00\r\n12:00:01.6 <= 9f 36 02\r\n   00 01 \
         90 00\r\n\r\ndone\r\n12",
        "SEND: 80:CA:9F:36:00\rRESP: 9F360200019000\r",
        "req:80CA9F3600\nres:9F36020001 9000\n",
        ">> 80CA9F3600 0.4ms\n<< 9F36020001 90 00 12 ms",
        ">>> 80CA9F3600 GET DATA\n<<< 9F360200019000 - 12 ms",
        "\x1b[32m>> 0x80, 0xCA, 0x9F, 0x36, 0x00\x1b[0m\n<< 9F36020001 SW=9000",
        "<6> TX: 80CA9F3600 // >> next\n<6> RX: 9F360200019000 (OK)\nretries < 10",
        ">> 80CA9F3600\n<< 9F360200019000\n2027-01-04 10:15:31\nSW: 9000",
        "<< 3B6000 00\n>> 80CA9F3600\n<< 9F36020001\na tree\nSW1: 90 SW2: 00",
        "APDU: 80CA9F3600\nusb:08e6/3437:libudev:0\nhCard 0x5a3c91ff\nSW: 9F360200019000",
        "APDU: 80CA9F3600\nsending: 000005 80CA9F3600 E6\n\
         received: 000007 9F360200019000 3D\nSW: 9F360200019000",
    ] {
        assert_eq!(
            read(log).as_deref(),
            Ok("80CA9F3600=9F360200019000"),
            "{log}"
        );
    }
}

#[test]
fn a_command_that_begins_like_a_time_keeps_its_first_bytes() {
    for line in [
        "00:20:00:80:02:24:12",
        "00:20:00 80:02:24:12",
        "00200080: 022412",
    ] {
        let log = format!(">> {line}\n<< 9000");
        assert_eq!(read(&log).unwrap(), "00200080022412=9000", "{line}");
    }
}

#[test]
fn a_dumps_text_is_not_data_even_if_it_looks_like_hex() {
    let log = "Sending: 00 84 00 00 00\nReceived (SW1=0x90, SW2=0x00):\n31 32 20 41 42 12 AB";
    assert_eq!(read(log).unwrap(), "0084000000=31322041429000");
}

#[test]
fn data_is_not_a_dumps_text_because_it_starts_like_one() {
    let log = ">c-apdu: 00 84 00 00 00\nsw 90 00\n<r-apdu: 61 AD E2 67";
    assert_eq!(read(log).unwrap(), "0084000000=61ADE2679000");
}

#[test]
fn a_lone_status_word_that_is_also_named_is_not_data() {
    let log = ">>> 0082000001AA\n<<< 9000 | ..\n<<< status: 90 00";
    assert_eq!(read(log).unwrap(), "0082000001AA=9000");
}

#[test]
fn a_log_that_cannot_be_read_for_certain_is_refused_with_its_line() {
    use LogError::*;
    for (log, error) in [
        ("nothing", NoCommand(None)),
        ("a\nOUT 00A4040000", NoCommand(Some(2))),
        (">> 0084000000\n<< 6985\n>> 00820", NotHex(3)),
        (">> 00B2010C00\n<< 6F 15 8G 0E 90 00", NotHex(2)),
        (">> 00B2010C00\n<< 6F 15 XX XX 90 00", NotHex(2)),
        (">> 00B2010C00\n<< ** ** 90 00", NotHex(2)),
        (">> 0084000000\n<< 6985\n<< 9000", NoCommandBefore(3)),
        (
            ">> 0020008008\n<< 20\n>> 248642FFFFFFFFFF\n<< 9000",
            SplitCommand(3),
        ),
        (
            ">> 0020008008\n>> 248642FFFFFFFFFF\n<< 9000",
            SplitCommand(2),
        ),
        (">> 0A00 00B2010C00\n<< 0A00 6A83", NotACommand(1)),
        (">> 004005 00B2010C00 FB\n<< 004002 6A83 AA", NotACommand(1)),
        (">> 00B2010C00\n<< 7004 8D029505", NotAResponse(2)),
        (">> 00B2010C00\n<< 6A83\nSW: 9000", TwoStatusWords(2)),
        (
            ">> 0084000000\n<< 1122334455669000\nSW: 9000",
            TwoStatusWords(2),
        ),
        (
            ">> 0084000000\n<< 1122334455667788 9000\n20270104 106985",
            StrayHex(3),
        ),
        (">> 00B2010C00\n<< 9000\n70 03 5A 01 11", StrayHex(3)),
        (
            ">> 0084000000\n<< 6985\nTX: 00B2010C00\nRX: 6A83",
            TwoLayouts(1, 3),
        ),
        (
            ">> 004005 00B2010C00 FA\n<< 004002 6A83 AB\n>> 000005 00B2020C00 00",
            BrokenBlock(3, "T=1"),
        ),
        (">> 004005 00B2010C00 FA\n<< 002002 7000 52", BrokenChain(2)),
    ] {
        assert_eq!(read(log), Err(error), "{log}");
    }
}

#[test]
fn a_line_without_a_mark_that_may_be_a_command_is_a_gap() {
    for line in [
        "0020008008241234FFFFFFFFFF",
        "OUT: 00 20 00 80 08 24 12 34 FF FF FF FF FF",
    ] {
        let log = format!(">> 0084000000\n<< 6985\n{line}");
        assert_eq!(read(&log).unwrap(), "0084000000=6985 gap 3", "{line}");
    }
}

#[test]
fn data_under_an_unknown_mark_leaves_the_command_without_its_response() {
    let log = ">> 00B2010C00\nData: 70035A0111\nSW: 9000";
    assert_eq!(read(log).unwrap(), "00B2010C00= gap 2");
}

#[test]
fn a_vendors_marks_win_over_the_known_ones() {
    let marks = LogMarks::new("<<", " >> Card").unwrap();
    let trace = read_log("<< 00B2010C00\n>> CARD 6A83", Some(&marks)).unwrap();
    assert_eq!(join(&trace.into_exchanges()[0].response, ""), "6A83");
}

#[test]
fn a_block_that_is_sent_again_counts_once() {
    let log = ">> 004005 00B2010C00 FA\n<< 009100 91\n>> 004005 00B2010C00 FA\n<< 004002 6A83 AB";
    assert_eq!(read(log).unwrap(), "00B2010C00=6A83");
}

/// How a logger and its user write each line.
#[derive(Debug, Clone)]
struct Writing {
    prefix: &'static str,
    separator: &'static str,
    comment: &'static str,
    line_end: &'static str,
    is_lower_case: bool,
}

impl Writing {
    fn hex(&self, bytes: &[u8]) -> String {
        join(
            bytes.iter().map(|byte| format!("{byte:02X}")),
            self.separator,
        )
    }

    fn wrapped(&self, mark: &str, bytes: &[u8]) -> String {
        format!(
            "{mark} {}",
            join(bytes.chunks(16).map(|row| self.hex(row)), "\n")
        )
    }

    fn dump(&self, data: &[u8]) -> String {
        let shown = |byte: &u8| {
            if (0x20..0x7F).contains(byte) {
                *byte as char
            } else {
                '.'
            }
        };
        let row = |row: &[u8]| format!("\n{} {}", self.hex(row), join(row.iter().map(shown), ""));
        join(data.chunks(16).map(row), "")
    }

    /// Chains the bytes over blocks of T=1.
    fn t1(&self, marks: [&str; 2], bytes: &[u8]) -> String {
        let mut lines = Vec::new();
        let chunks = Vec::from_iter(bytes.chunks(20));
        for (index, chunk) in chunks.iter().enumerate() {
            let has_more = index + 1 < chunks.len();
            let pcb = (index as u8 % 2) << 6 | u8::from(has_more) << 5;
            let mut block = [&[0, pcb, chunk.len() as u8], *chunk].concat();
            block.push(block.iter().fold(0, |sum, byte| sum ^ byte));
            lines.push(format!("{} {}", marks[0], self.hex(&block)));
            if has_more {
                lines.push(format!("{} 00 90 00 90", marks[1]));
            }
        }
        lines.join("\n")
    }

    /// Writes one block of ISO 14443-4, with a CID, as rows of Proxmark3's table.
    fn rows(&self, source: &str, bytes: &[u8]) -> String {
        let mut block = [&[0x0A, 0x00], bytes].concat();
        let mut crc = 0x6363u16;
        for bit in block
            .iter()
            .flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1))
        {
            crc = crc >> 1
                ^ if (crc ^ u16::from(bit)) & 1 == 1 {
                    0x8408
                } else {
                    0
                };
        }
        block.extend(crc.to_le_bytes());
        let rows = join(block.chunks(18).map(|row| self.hex(row)), " | |\n | | |");
        format!("10 | 20 | {source} |{rows} | ok |")
    }

    fn exchange(&self, layout: usize, command: &[u8], response: &[u8]) -> String {
        let (data, status) = response.split_at(response.len() - 2);
        let [sw1, sw2] = [self.hex(&status[..1]), self.hex(&status[1..])];
        let [c, r, d, s] = [command, response, data, status].map(|bytes| self.hex(bytes));
        match layout {
            0 => format!(">> {c}\n{}", self.wrapped("<<", response)),
            1 => format!("C-APDU: {c}\nR-APDU: {r}"),
            2 => format!("A>> T=1 (4+0002) {c}\nA<< (0023+2) (18ms) {d} {s}"),
            3 => format!("APDU: {c}\nSW: {r}"),
            4 => format!("DEBUG:emv:Tx: [{c}]\nDEBUG:emv:Rx: [{d}], SW1: {sw1}, SW2: {sw2}"),
            5 => format!(
                "Sending: {c}\nReceived (SW1=0x{sw1}, SW2=0x{sw2}):{}",
                self.dump(data)
            ),
            6 => format!(
                "{c}\n> {c}\n{} : Normal processing.",
                self.wrapped("<", response)
            ),
            7 => format!(
                "{}\nRECV {s} # Normal{}",
                self.wrapped("SEND", command),
                self.dump(data)
            ),
            8 => format!(">> {c}\n<< {d}\nSW: {s}"),
            9 => format!(">c-apdu: {c}\nsw {s}\n<r-apdu: {d}"),
            10 => format!("send: {c}\nresp: {r}\nresp: \n{s} -- Normal\nresp: Bad luck"),
            11 => format!("- req: '{c}'\n  res: \"{r}\""),
            12 => format!(
                "pm3 --> hf 14a apdu -d {c}\n[+] >>> {c}\n[+] <<< {r} | a>b\n[+] <<< status: {s} - x"
            ),
            13 => {
                let [to_card, from_card] = ["sending:", "received:"];
                let command = self.t1([to_card, from_card], command);
                format!("{command}\n{}", self.t1([from_card, to_card], response))
            }
            _ => format!(
                "{}\n{}",
                self.rows("Rdr", command),
                self.rows("Tag", response)
            ),
        }
    }

    fn log(&self, layout: usize, pairs: &Pairs) -> String {
        let mut log = String::new();
        for (command, response) in pairs {
            for (line, number) in self.exchange(layout, command, response).lines().zip(10..) {
                let prefix = self.prefix.replace("NN", &number.to_string());
                log += &format!("{prefix}{line}{}{}", self.comment, self.line_end);
            }
        }
        if self.is_lower_case {
            log.to_lowercase()
        } else {
            log
        }
    }
}

fn any_writing() -> impl Strategy<Value = Writing> {
    let prefixes = vec![
        "",
        "000120NN ",
        "2027-01-04 10:15:NN.123 DEBUG [main] ",
        "01-04 10:15:NN  1234  5678 D Emv: ",
    ];
    (
        prop::sample::select(prefixes),
        prop::sample::select(vec!["", " ", "  ", "\t"]),
        prop::sample::select(vec!["", " ", "  # 12 ms", " // ok"]),
        prop::sample::select(vec!["\n", "\r\n", "\r", "\n\n"]),
        any::<bool>(),
    )
        .prop_map(
            |(prefix, separator, comment, line_end, is_lower_case)| Writing {
                prefix,
                separator,
                comment,
                line_end,
                is_lower_case,
            },
        )
}

fn any_pairs() -> impl Strategy<Value = Pairs> {
    let bytes = || prop::collection::vec(any::<u8>(), 1..60);
    let with_data = (bytes(), bytes()).prop_map(|(sent, given)| {
        let command = [&[0x80, 0xAE, 0x80, 0, sent.len() as u8], &sent[..], &[0]].concat();
        (
            command,
            [&[0x77, given.len() as u8], &given[..], &[0x90, 0]].concat(),
        )
    });
    let refused = Just((vec![0x80, 0xCA, 0x9F, 0x13, 0], vec![0x6A, 0x88]));
    prop::collection::vec(prop_oneof![3 => with_data, 1 => refused], 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, ..crate::seeded() })]

    #[test]
    fn exchanges_are_read_back_from_every_layout(
        layout in 0..15usize,
        writing in any_writing(),
        pairs in any_pairs(),
    ) {
        let log = writing.log(layout, &pairs);
        let written = pairs.into_iter().map(|(command, response)| {
            format!("{}={}", Hex(command), Hex(response))
        });
        prop_assert_eq!(read(&log), Ok(join(written, " ")), "{}", log);
    }

    #[test]
    fn any_text_is_read_or_refused(
        text in r"((>> 00B2010C|<<|sw|\||rdr|\(|\PC{0,3}|[0-9a-f]{1,6}|9000| )[\r\n]?){0,14}"
    ) {
        prop_assert!(read(&text).map_or(true, |read| read.contains('=')));
    }
}
