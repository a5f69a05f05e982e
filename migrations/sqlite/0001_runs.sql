-- `events` is the record of what happened. `runs` and `attempts` are derived from it in the same
-- transaction, for lists and filters. `tests` and `configs` hold what a run was asked to do.
-- IDs are lower-case UUIDs, and times are RFC 3339 in UTC, so both sort as text.

CREATE TABLE runs (
    -- How tests, attempts and events name their run. A short key halves the pages that a commit writes.
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    idempotency_key TEXT UNIQUE,
    -- The fencing number of the daemon that has the run. NULL for a run on a pool that all daemons share.
    daemon          BIGINT,
    state           TEXT NOT NULL,
    -- The state that the run will end in, once it has been told to stop.
    stopping        TEXT,
    verdict         TEXT,
    poi_id          TEXT,
    pool            TEXT,
    suite           TEXT,
    labels          TEXT NOT NULL, -- JSON
    priority        BIGINT NOT NULL,
    rerun_of        TEXT,
    rejudge_of      TEXT,
    options         TEXT,          -- JSON; a session has none
    warnings        TEXT NOT NULL, -- JSON
    objections      TEXT NOT NULL DEFAULT '[]', -- JSON
    -- A session that may still be given tests.
    is_open         BOOLEAN NOT NULL DEFAULT FALSE,
    probe           BOOLEAN,
    waiting         TEXT,
    held            TEXT,          -- JSON
    tests           BIGINT NOT NULL DEFAULT 0,
    pass            BIGINT NOT NULL DEFAULT 0,
    fail            BIGINT NOT NULL DEFAULT 0,
    non_conclusive  BIGINT NOT NULL DEFAULT 0,
    not_run         BIGINT NOT NULL DEFAULT 0,
    -- The part of not_run that does not keep a run from passing.
    not_applicable  BIGINT NOT NULL DEFAULT 0,
    last_event      BIGINT NOT NULL DEFAULT 0,
    created_at      TEXT NOT NULL,
    started_at      TEXT,
    ended_at        TEXT
);

CREATE INDEX runs_by_state ON runs (state, id);
CREATE INDEX runs_by_verdict ON runs (verdict, id);
CREATE INDEX runs_by_poi ON runs (poi_id, id);
CREATE INDEX runs_by_pool ON runs (pool, id);
CREATE INDEX runs_by_suite ON runs (suite, id);

-- Each of a run's labels, as NAME=VALUE.
CREATE TABLE labels (
    label  TEXT NOT NULL,
    run_id TEXT NOT NULL,
    PRIMARY KEY (label, run_id)
) WITHOUT ROWID;

-- Each distinct configuration is stored once, under the SHA-256 of its JSON.
CREATE TABLE configs (
    digest TEXT PRIMARY KEY NOT NULL,
    body   TEXT NOT NULL
);

CREATE TABLE tests (
    run        BIGINT NOT NULL REFERENCES runs (number),
    test       BIGINT NOT NULL,
    name       TEXT NOT NULL,
    definition TEXT NOT NULL, -- JSON
    config     TEXT NOT NULL REFERENCES configs (digest),
    PRIMARY KEY (run, test)
);

CREATE INDEX tests_by_name ON tests (name, run, test);

CREATE TABLE attempts (
    run         BIGINT NOT NULL REFERENCES runs (number),
    test        BIGINT NOT NULL,
    attempt     BIGINT NOT NULL,
    -- offered (to the benches of a pool), queued, started, sent (a payment is on record), retried or settled
    state       TEXT NOT NULL,
    -- While it is offered: the bench that spoiled the attempt before.
    poi_id      TEXT,
    daemon      BIGINT,
    verdict     TEXT,
    reason      TEXT,
    -- The attempt's events lie between these two.
    first_event BIGINT,
    last_event  BIGINT,
    PRIMARY KEY (run, test, attempt)
) WITHOUT ROWID;

CREATE INDEX attempts_on_offer ON attempts (run, test, attempt) WHERE state = 'offered';

CREATE TABLE events (
    run     BIGINT NOT NULL REFERENCES runs (number),
    seq     BIGINT NOT NULL,
    at      TEXT NOT NULL,
    type    TEXT NOT NULL,
    test    BIGINT,
    -- The version of the body's format.
    version BIGINT NOT NULL,
    body    TEXT NOT NULL, -- JSON
    PRIMARY KEY (run, seq)
);

-- So that counting runs takes no longer as they pile up.
CREATE TABLE run_counts (
    state TEXT PRIMARY KEY NOT NULL,
    runs  BIGINT NOT NULL
) WITHOUT ROWID;

INSERT INTO run_counts VALUES ('queued', 0), ('running', 0), ('finished', 0), ('cancelled', 0), ('interrupted', 0);

CREATE TRIGGER count_new_run AFTER INSERT ON runs BEGIN
    UPDATE run_counts SET runs = runs + 1 WHERE state = NEW.state;
END;

CREATE TRIGGER count_changed_run AFTER UPDATE OF state ON runs WHEN NEW.state <> OLD.state BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE state = OLD.state;
    UPDATE run_counts SET runs = runs + 1 WHERE state = NEW.state;
END;

CREATE TRIGGER count_deleted_run AFTER DELETE ON runs BEGIN
    UPDATE run_counts SET runs = runs - 1 WHERE state = OLD.state;
END;

-- Objects that were created in a remote Switcloud, until they have been removed from it.
CREATE TABLE uploads (
    id     TEXT PRIMARY KEY NOT NULL,
    server TEXT NOT NULL,
    run_id TEXT NOT NULL,
    kind   TEXT NOT NULL,
    daemon BIGINT NOT NULL
) WITHOUT ROWID;

-- Benches that are out of their pools until someone releases them.
CREATE TABLE quarantines (
    poi_id TEXT PRIMARY KEY NOT NULL,
    since  TEXT NOT NULL,
    reason TEXT -- NULL once it has been released
) WITHOUT ROWID;

-- The daemons whose work others must leave alone. A file has one daemon at a time, and so none.
CREATE VIEW live_daemons (fence) AS SELECT 0 WHERE FALSE;
