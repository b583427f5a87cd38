"""The tables of a new collection. A change to them needs a step in `migrations`, for old collections."""

APPLICATION_ID = int.from_bytes(b"PLNT")
PAGE_SIZE = 32768  # several vectors to a page, so that little space is lost
FOLDER_FACTOR = "class"  # the factor whose labels are the names of the images' folders
SPLIT_FACTOR = "split"  # that of the folders such as train and val
YES_OR_NO = ""  # the factor of an answer to a question of yes or no
NOT_DELETED = "+review IN (SELECT id FROM reviews WHERE name NOT LIKE '%/%')"  # a condition on answers

SCHEMA = f"""
PRAGMA page_size = {PAGE_SIZE};
PRAGMA application_id = {APPLICATION_ID};

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;  -- values are JSON

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL,  -- or the start of a web address
    prefix TEXT NOT NULL UNIQUE,  -- begins the ids of its items
    files TEXT,  -- NULL for all; or JSON, from each path to its address or STAC item, or to '' for a local file
    tiling TEXT NOT NULL DEFAULT '{{}}',  -- JSON
    stretches TEXT NOT NULL DEFAULT '{{}}',  -- JSON, from each kind of scene to its range or null
    stac TEXT,  -- JSON: the STAC searches that list its files, if it is a catalogue
    exclude TEXT NOT NULL DEFAULT '[]',  -- JSON: patterns of the paths to leave out
    relative TEXT  -- the way from the collection to the folder, by which it is found when both have moved
) STRICT;

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    path TEXT NOT NULL,
    size INTEGER NOT NULL,
    stamp TEXT NOT NULL,  -- while this and the size are unchanged, the file is not read again; empty if unfinished
    sha256 BLOB NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- the `PHOTO_REVISION` for which an image's vector is known to be right
    UNIQUE (source, path)
) STRICT;
CREATE INDEX files_by_content ON files (size, sha256);

CREATE TABLE scenes (
    file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE,
    date TEXT,
    scene TEXT NOT NULL  -- JSON
) STRICT;

CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,  -- what users call the id
    file INTEGER REFERENCES files ON DELETE CASCADE,  -- NULL for an imported vector
    part TEXT NOT NULL DEFAULT '',  -- tells the items of one file apart, and ends their keys
    folder_label TEXT,  -- the class and the split that its path gives
    folder_split TEXT
) STRICT;
CREATE INDEX items_by_file ON items (file, part);

CREATE TABLE vectors (
    item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE,
    data BLOB NOT NULL  -- a unit vector, little-endian float32
) STRICT;

CREATE TABLE footprints (
    item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE,
    west REAL NOT NULL, south REAL NOT NULL, east REAL NOT NULL, north REAL NOT NULL,
    corners BLOB NOT NULL,  -- four of longitude and latitude, little-endian float64
    shape BLOB  -- WKB, unless straight lines between the corners describe the footprint
) STRICT;

CREATE TABLE imported_dates (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, date TEXT NOT NULL) STRICT;
CREATE INDEX imported_by_date ON imported_dates (date);

-- What an image or a tile looks like: 16 × 16 pixels of RGB.
CREATE TABLE miniatures (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, data BLOB NOT NULL) STRICT;

-- By key, not by item: the labels of tiles outlast another tiling of their scene.
CREATE TABLE labels (
    key TEXT NOT NULL,
    factor TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (key, factor)
) STRICT, WITHOUT ROWID;

-- The files that have gone or changed, whose labels and answers wait for their pictures. `parking` has the rules.
CREATE TABLE parked_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ticket BLOB NOT NULL UNIQUE,  -- begins with the SHA-256, which so outlasts damage to this table
    key TEXT NOT NULL,
    sha256 BLOB NOT NULL,  -- empty if it is not known
    heir TEXT  -- the key of an identical file that has got the labels and answers
) STRICT;
CREATE INDEX parked_by_key ON parked_files (key);
CREATE INDEX parked_by_content ON parked_files (sha256);
CREATE INDEX parked_by_heir ON parked_files (heir);

CREATE TABLE parked_labels (
    ticket BLOB NOT NULL,
    part TEXT NOT NULL,
    factor TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (ticket, part, factor)
) STRICT, WITHOUT ROWID;

CREATE TABLE parked_pictures (
    ticket BLOB NOT NULL,
    part TEXT NOT NULL,
    vector BLOB NOT NULL,
    miniature BLOB,
    UNIQUE (ticket, part)
) STRICT;

-- A vocabulary, a composer and a calibration, each in the form of its file.
CREATE TABLE knowledge (name TEXT PRIMARY KEY, sha256 BLOB NOT NULL, data BLOB NOT NULL) STRICT;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,  -- it has no slash, unless it is deleted and so begins with its id and one
    question TEXT NOT NULL,  -- JSON
    composer BLOB  -- the one that its query was given, in the form of its file
) STRICT;

-- A log, in which a later row overrules an earlier one. Like labels, answers are stored by key.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    review INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    batch INTEGER NOT NULL,  -- shared by the answers that were given together, and are undone together
    file_key TEXT NOT NULL,  -- this and the part make the item's key
    part TEXT NOT NULL,
    parked BLOB,  -- the ticket in `parked_files`, while the answer waits for its picture
    factor TEXT,  -- empty for a question of yes or no; NULL if the image was skipped
    value TEXT NOT NULL,  -- JSON: true, false, a word, tags, objects, or for "none of these" how many words there were
    replaced_label TEXT,
    receipt TEXT  -- chosen by the client that sent the batch, so that sending it again stores nothing
) STRICT;
CREATE INDEX answers_by_review ON answers (review);
CREATE INDEX answers_by_file ON answers (parked, file_key);

CREATE TABLE audits (
    review INTEGER PRIMARY KEY REFERENCES reviews ON DELETE CASCADE,
    items BLOB NOT NULL,  -- all that could be drawn, as little-endian int64
    strata BLOB NOT NULL,  -- a byte for each of them
    shares TEXT NOT NULL,  -- JSON: each stratum's share of the draws
    draws TEXT NOT NULL  -- JSON: in order, each drawn item with the id of the last answer before its draw
) STRICT;

-- The audit before the latest. It gives the estimate until the latest has enough answers.
CREATE TABLE earlier_audits (
    id INTEGER PRIMARY KEY,
    review INTEGER NOT NULL UNIQUE REFERENCES reviews ON DELETE CASCADE,
    items BLOB NOT NULL, strata BLOB NOT NULL, shares TEXT NOT NULL, draws TEXT NOT NULL
) STRICT;

-- An item that goes and returns gets a new number, by which audits must find it.
CREATE TABLE former_items (key TEXT NOT NULL, item INTEGER NOT NULL) STRICT;
CREATE INDEX former_by_key ON former_items (key);
CREATE INDEX former_by_item ON former_items (item);
CREATE TRIGGER item_removed AFTER DELETE ON items WHEN EXISTS (SELECT 1 FROM audits) BEGIN
    INSERT INTO former_items VALUES (old.key, old.id);
END;

-- What a review started from. `review_file.Start` describes the roles.
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    review INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    role TEXT NOT NULL,
    inputs BLOB NOT NULL,  -- little-endian float32
    words TEXT NOT NULL  -- JSON, by factor
) STRICT;
CREATE INDEX lessons_by_review ON lessons (review);

-- A review's result, which stands in where an item has no label.
CREATE TABLE adopted_labels (
    key TEXT NOT NULL,
    factor TEXT NOT NULL,
    value TEXT NOT NULL,
    review INTEGER NOT NULL,
    is_answer INTEGER NOT NULL,  -- 1 for a person's yes or no, and 0 for the model's guess
    sha256 BLOB NOT NULL,  -- of the file that it is about; empty for an imported vector
    UNIQUE (key, factor)
) STRICT;

-- Whether a person wants to keep a file that has copies.
CREATE TABLE copy_decisions (key TEXT NOT NULL UNIQUE, is_kept INTEGER NOT NULL, sha256 BLOB NOT NULL) STRICT;

CREATE VIEW item_dates AS
    SELECT id AS item, date FROM scenes JOIN items USING (file) UNION ALL SELECT item, date FROM imported_dates;

CREATE VIEW item_labels AS
    SELECT items.id AS item, factor, value FROM items JOIN labels USING (key)
    UNION ALL
    SELECT id, '{FOLDER_FACTOR}', folder_label FROM items
    WHERE folder_label IS NOT NULL
      AND NOT EXISTS (SELECT 1 FROM labels WHERE labels.key = items.key AND factor = '{FOLDER_FACTOR}')
    UNION ALL
    SELECT id, '{SPLIT_FACTOR}', folder_split FROM items
    WHERE folder_split IS NOT NULL
      AND NOT EXISTS (SELECT 1 FROM labels WHERE labels.key = items.key AND factor = '{SPLIT_FACTOR}');

CREATE VIEW adopted_item_labels AS
    SELECT items.id AS item, factor, value, is_answer FROM items JOIN adopted_labels AS adopted USING (key)
    WHERE (factor != '{FOLDER_FACTOR}' OR folder_label IS NULL) AND (factor != '{SPLIT_FACTOR}' OR folder_split IS NULL)
      AND NOT EXISTS (SELECT 1 FROM labels WHERE labels.key = items.key AND labels.factor = adopted.factor);

-- The epoch changes whenever the vectors change in any way but by growing at the end.
INSERT INTO meta VALUES ('epoch', json_quote(hex(randomblob(8))));

-- The latest of those changes, each with the epoch that it ended, so that derived files can follow them.
CREATE TABLE vector_changes (id INTEGER PRIMARY KEY, item INTEGER NOT NULL, epoch TEXT NOT NULL) STRICT;

CREATE TRIGGER vector_changed AFTER UPDATE ON vectors BEGIN
    INSERT INTO vector_changes (item, epoch) SELECT old.item, value FROM meta WHERE key = 'epoch';
    DELETE FROM vector_changes WHERE id <= last_insert_rowid() - 100000;
    UPDATE meta SET value = json_quote(hex(randomblob(8))) WHERE key = 'epoch';
END;
CREATE TRIGGER vector_removed AFTER DELETE ON vectors BEGIN
    INSERT INTO vector_changes (item, epoch) SELECT old.item, value FROM meta WHERE key = 'epoch';
    DELETE FROM vector_changes WHERE id <= last_insert_rowid() - 100000;
    UPDATE meta SET value = json_quote(hex(randomblob(8))) WHERE key = 'epoch';
END;
"""
