//! The clauses of the books that checks cite.

use crate::text::named_enum;

named_enum! {
    pub enum Clause as "clause" {
        SelectCommand = "Book 1 11.3.2",
        Directory = "Book 1 12.3.2",
        ListOfAids = "Book 1 12.3.3",
        FinalSelection = "Book 1 12.4",

        DdaCommand = "Book 2 6.5.1",
        CdaRequest = "Book 2 6.6",
        PinKey = "Book 2 7.1",
        EncipheredPin = "Book 2 7.2",

        DataObjectLists = "Book 3 5.4",
        ReservedBits = "Book 3 6.3.6",
        CommandForms = "Book 3 6.5",
        CryptogramResponse = "Book 3 6.5.5.4",
        OptionsResponse = "Book 3 6.5.8.4",
        SignatureResponse = "Book 3 6.5.9.4",
        PinBlock = "Book 3 6.5.12.2",
        BadData = "Book 3 7.5",
        Flow = "Book 3 8",
        StatusWords = "Book 3 8.1",
        TransactionHash = "Book 3 9.2.2",
        CryptogramTypes = "Book 3 9.3",
        Initiation = "Book 3 10.1",
        Reading = "Book 3 10.2",
        Authentication = "Book 3 10.3",
        Versions = "Book 3 10.4.1",
        UsageControl = "Book 3 10.4.2",
        Dates = "Book 3 10.4.3",
        Cardholder = "Book 3 10.5",
        OfflinePin = "Book 3 10.5.1",
        OnlinePin = "Book 3 10.5.2",
        PinBypass = "Book 4 6.3.4.3",
        Cancelling = "Book 4 7.1.1",
        Risk = "Book 3 10.6",
        FloorLimit = "Book 3 10.6.1",
        RandomSelection = "Book 3 10.6.2",
        Velocity = "Book 3 10.6.3",
        TerminalAction = "Book 3 10.7",
        CardAction = "Book 3 10.8",
        Online = "Book 3 10.9",
        Scripts = "Book 3 10.10",
        Completion = "Book 3 10.11",

        CdaFailure = "Book 4 6.3.2.1",
        CvmResults = "Book 4 6.3.4.5",
        ExceptionFile = "Book 4 6.3.5",
        ResponseCode = "Book 4 6.3.6",
        CardDecision = "Book 4 6.3.7",
        IssuerDecision = "Book 4 6.3.8",
        ForcedOnline = "Book 4 6.5.3",
        UnpredictableNumber = "Book 4 6.5.6",
        Messages = "Book 4 12.1",
        UnableToGoOnline = "Book 4 12.2.1",

        PreProcessing = "Book B 3.1.1",
        Ppse = "Book B 3.3.2.2",
        Candidates = "Book B 3.3.2.5",
        Priority = "Book B 3.3.3.2",
        ExtendedSelection = "Book B 3.3.3.3",
        NextCandidate = "Book B 3.3.3.5",
        PdolWithoutTtq = "Book B 3.3.3.6",
        SelectNext = "Book B 3.5.1.4",

        Kernel2Options = "Book C-2 S3.9",
        Kernel2Reading = "Book C-2 S4.10",
        Kernel2CdaRequest = "Book C-2 GAC.27",
        Kernel2Cda = "Book C-2 S910.7",
        Kernel2Outcome = "Book C-2 S910.74",

        Kernel3Options = "Book C-3 5.2.2.2",
        Kernel3Cryptogram = "Book C-3 5.4.3.2",
        Fdda = "Book C-3 5.6.1.2",
    }
}

/// Why something is expected of the terminal.
#[derive(Clone)]
pub struct Requirement {
    pub clause: Clause,
    /// The facts of this payment that make the clause apply. It follows the word "because".
    pub because: String,
}

impl Clause {
    pub fn because(self, facts: impl Into<String>) -> Requirement {
        Requirement {
            clause: self,
            because: facts.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::EmvCheck;

    /// Returns the clauses and the checks of each row in the manual's tables.
    fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
        let contact = include_str!("../../../docs/reference/emv-rules.md");
        let contactless = include_str!("../../../docs/reference/emv-checks.md");
        let tables = contactless
            .lines()
            .filter(|line| line.starts_with("| Book"));
        contact.lines().chain(tables).filter_map(|line| {
            let cells = Vec::from_iter(line.split('|').map(str::trim));
            Some((*cells.get(1)?, *cells.get(3)?))
        })
    }

    #[test]
    fn the_manual_has_a_row_for_each_clause_that_a_check_cites() {
        for clause in Clause::ALL {
            let mut listed = rows().flat_map(|(clauses, _)| clauses.split(", "));
            assert!(listed.any(|name| name == clause.name()), "{clause}");
        }
    }

    #[test]
    fn each_check_in_the_manual_exists() {
        for (_, checks) in rows().filter(|(_, checks)| checks.starts_with('`')) {
            for name in checks.split(", ") {
                name.trim_matches('`').parse::<EmvCheck>().unwrap();
            }
        }
    }
}
