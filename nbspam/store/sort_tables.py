"""The journal's tables for `nbspam sort`. The package `nbspam.sorting` reads and writes them.

Only `sort_judged` holds words from any message. The others hold salted hashes, folder names and
file names, and no text that a person could read.
"""

# One row for each message whose sender is known, with what the user last did with that message.
# A message has a second row, where `by_sort` is 0, if `train` or `learn` has labelled it.
HISTORY_TABLE = """
CREATE TABLE sort_history (
    message BLOB NOT NULL, by_sort INTEGER NOT NULL, sender BLOB NOT NULL, reply_to BLOB,
    author BLOB, authentication INTEGER NOT NULL, act TEXT, sequence REAL NOT NULL,
    folder INTEGER, label_time REAL, PRIMARY KEY (message, by_sort)
) WITHOUT ROWID;
CREATE INDEX sort_history_by_sender ON sort_history (sender, sequence)
"""

SORT_TABLES = f"""
CREATE TABLE sort_mailboxes (
    id INTEGER PRIMARY KEY, address BLOB UNIQUE NOT NULL, last_moving_run REAL NOT NULL DEFAULT 0,
    last_run REAL NOT NULL DEFAULT 0, model_stamp TEXT, judged_by TEXT,
    lists_stamp TEXT NOT NULL DEFAULT '', clock REAL NOT NULL DEFAULT 0,
    last_digest REAL NOT NULL DEFAULT 0, behind_since REAL NOT NULL DEFAULT 0
);
CREATE TABLE sort_folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox INTEGER NOT NULL, name BLOB NOT NULL,
    role TEXT NOT NULL, validity TEXT NOT NULL, stamp TEXT, is_listed INTEGER NOT NULL,
    first_name BLOB NOT NULL
);
CREATE TABLE sort_copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox INTEGER, folder INTEGER, role TEXT, key BLOB,
    arrived REAL, placed REAL, size INTEGER, sent_to TEXT, found REAL, marks INTEGER, came TEXT,
    was_opened INTEGER, gone REAL, identity BLOB, route BLOB, word TEXT, why TEXT, score REAL,
    bound TEXT, is_copied INTEGER, run REAL, "left" INTEGER, home INTEGER, taught TEXT,
    changed REAL, is_listed INTEGER, retry REAL DEFAULT 0, acted REAL DEFAULT 0
);
CREATE INDEX sort_by_folder ON sort_copies (folder, gone);
CREATE INDEX sort_twins ON sort_copies (identity, route, gone, bound) WHERE identity IS NOT NULL;
CREATE INDEX sort_changed ON sort_copies (mailbox) WHERE changed IS NOT NULL;
CREATE INDEX sort_moving ON sort_copies (mailbox) WHERE bound IS NOT NULL OR is_copied;
CREATE INDEX sort_unjudged ON sort_copies (arrived) WHERE why IS NULL AND gone = 0;
CREATE INDEX sort_digests ON sort_copies (mailbox, is_listed) WHERE came = 'digest';
CREATE INDEX sort_gone ON sort_copies (arrived) WHERE gone > 0;
CREATE TABLE sort_judged (
    identity BLOB, mailbox INTEGER, time REAL, sender TEXT, subject TEXT, date TEXT, score REAL,
    verdict TEXT, place TEXT, folder TEXT, why TEXT, entry TEXT, is_asked INTEGER,
    source TEXT, packed BLOB, origin TEXT, wrapped BLOB, head BLOB,
    PRIMARY KEY (identity, mailbox)
);
CREATE INDEX sort_judged_by_time ON sort_judged (time);
CREATE INDEX sort_asked ON sort_judged (mailbox) WHERE is_asked;
CREATE TABLE sort_people (
    salted BLOB PRIMARY KEY, own REAL, written REAL, dismissed REAL
) WITHOUT ROWID;
CREATE TABLE sort_moves (at REAL NOT NULL, action TEXT NOT NULL);
CREATE TABLE sort_lists (
    text TEXT PRIMARY KEY, kind TEXT NOT NULL, added REAL NOT NULL,
    fired INTEGER NOT NULL DEFAULT 0, last_fired REAL, switched_off REAL
);
{HISTORY_TABLE}
"""
