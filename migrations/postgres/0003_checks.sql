-- The run is a rejudging, or has only some of the tests of the run that it was made from. A label never names it.
ALTER TABLE runs ADD COLUMN is_partial BOOLEAN NOT NULL DEFAULT FALSE;

-- These are compared with `id`, and an index serves only comparisons in its own collation.
ALTER TABLE runs ALTER COLUMN rerun_of TYPE TEXT COLLATE "C", ALTER COLUMN resume_of TYPE TEXT COLLATE "C";
CREATE INDEX runs_by_rerun_of ON runs (rerun_of) WHERE rerun_of IS NOT NULL;
CREATE INDEX runs_by_resume_of ON runs (resume_of) WHERE resume_of IS NOT NULL;

-- A rerun whose first run has been deleted cannot be shown to be whole.
UPDATE runs SET is_partial = TRUE WHERE id IN (
    WITH RECURSIVE partial_runs (id) AS (
        SELECT id FROM runs AS own WHERE rejudge_of IS NOT NULL OR rerun_of IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM runs AS earlier WHERE earlier.id = own.rerun_of AND earlier.tests = own.tests)
        UNION
        SELECT later.id FROM partial_runs
            JOIN runs AS later ON later.rerun_of = partial_runs.id OR later.resume_of = partial_runs.id
    )
    SELECT id FROM partial_runs
);

-- How many results a resumed run is to take from the run before it. `carried` is how many it has taken.
ALTER TABLE runs ADD COLUMN to_carry BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET to_carry = carried,
    carried = (SELECT count(*) FROM attempts WHERE run = runs.number AND carried_from IS NOT NULL)
    WHERE carried > 0;

-- The CRC-32 of an event's columns, of a run's labels and options, and of its waivers. Earlier formats wrote none.
ALTER TABLE events ADD COLUMN checksum BIGINT;
ALTER TABLE runs ADD COLUMN checksum BIGINT;
ALTER TABLE runs ADD COLUMN waivers_checksum BIGINT;

-- The first damage that a read has found in the run's events or waivers.
ALTER TABLE runs ADD COLUMN damage TEXT;

CREATE INDEX labels_by_run ON labels (run_id);

-- A digest of a FAIL's failed checks and their values, and whether the test's last conclusive result had another.
ALTER TABLE attempts ADD COLUMN failure_digest TEXT;
ALTER TABLE attempts ADD COLUMN is_new BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN new_failures BIGINT NOT NULL DEFAULT 0;

-- The digest, in `contents`, of where the test was written.
ALTER TABLE tests ADD COLUMN source BYTEA;

-- The run is part of an exploration, and stays out of every test's history.
ALTER TABLE runs ADD COLUMN is_exploration BOOLEAN NOT NULL DEFAULT FALSE;
