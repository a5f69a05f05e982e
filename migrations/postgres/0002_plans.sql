-- What a test is known by besides its name. Each is NULL if the test has none.
ALTER TABLE tests ADD COLUMN test_id TEXT;
ALTER TABLE tests ADD COLUMN tags TEXT;         -- JSON
ALTER TABLE tests ADD COLUMN requirements TEXT; -- JSON

CREATE INDEX tests_by_id ON tests (test_id, run, test) WHERE test_id IS NOT NULL;

-- How many tests each capability left out.
ALTER TABLE runs ADD COLUMN left_out TEXT; -- JSON

-- The run's waivers, and how many of its FAILs they cover.
ALTER TABLE runs ADD COLUMN waivers TEXT; -- JSON
ALTER TABLE runs ADD COLUMN waived BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN is_waived BOOLEAN NOT NULL DEFAULT FALSE;

-- The run that this one finishes, and the results that it took from that one.
ALTER TABLE runs ADD COLUMN resume_of TEXT;
ALTER TABLE runs ADD COLUMN carried BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN carried_from TEXT COLLATE "C";

-- Whether the attempt has checked anything. That is not known of earlier ones.
ALTER TABLE attempts ADD COLUMN has_checks BOOLEAN NOT NULL DEFAULT TRUE;

-- The suite's heading, swittest's version, and whether card data is unmasked.
ALTER TABLE runs ADD COLUMN provenance TEXT; -- JSON
UPDATE runs SET provenance = '{"keep_card_data":true}' WHERE options LIKE '%"keep_card_data":true%';

-- The last eight digits of a run's ID.
CREATE INDEX runs_by_digits ON runs (substr(id, 29));

-- What each webhook has yet to be told.
CREATE TABLE deliveries (
    id         TEXT COLLATE "C" PRIMARY KEY NOT NULL,
    -- A digest of the URL, which is a secret.
    webhook    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    -- The ID of a run or a POI.
    subject    TEXT NOT NULL,
    -- The reason for a quarantine.
    detail     TEXT,
    created_at TEXT NOT NULL,
    due_at     TEXT COLLATE "C" NOT NULL,
    failures   BIGINT NOT NULL DEFAULT 0
);

CREATE INDEX deliveries_by_time ON deliveries (webhook, due_at);

-- An event with evidence or messages has version 2. Its `body` is empty, and `packed` has its JSON, compressed.
ALTER TABLE events ADD COLUMN size BIGINT; -- of that JSON
ALTER TABLE events ADD COLUMN packed BYTEA;

-- Each distinct definition of a test, and each distinct scope, is stored once.
CREATE TABLE contents (
    -- The first 20 bytes of the SHA-256 of the JSON.
    digest   BYTEA PRIMARY KEY NOT NULL,
    -- The number of the last run that uses it. It is deleted when that run and all earlier ones are.
    last_run BIGINT NOT NULL,
    size     BIGINT NOT NULL,
    packed   BYTEA NOT NULL
);

-- If a test has this, its `definition` is empty.
ALTER TABLE tests ADD COLUMN content BYTEA;

-- If a configuration has these digests, its `body` lacks those scopes.
ALTER TABLE configs ADD COLUMN scopes BYTEA;
ALTER TABLE configs ADD COLUMN last_run BIGINT NOT NULL DEFAULT 0;
UPDATE configs SET last_run = (SELECT COALESCE(max(number), 0) FROM runs);
-- Checking this would read all tests for each configuration that is deleted.
ALTER TABLE tests DROP CONSTRAINT tests_config_fkey;

-- A run is deleted in small steps, and is hidden from the first.
ALTER TABLE runs ADD COLUMN is_deleted BOOLEAN NOT NULL DEFAULT FALSE;
