-- What a test is known by besides its name. Each is NULL if the test has none.
ALTER TABLE tests ADD COLUMN test_id TEXT;
ALTER TABLE tests ADD COLUMN tags TEXT;         -- JSON
ALTER TABLE tests ADD COLUMN requirements TEXT; -- JSON

CREATE INDEX tests_by_id ON tests (test_id, run, test) WHERE test_id IS NOT NULL;

-- How many tests each capability left out.
ALTER TABLE runs ADD COLUMN left_out TEXT; -- JSON
