-- Tables for format=rows. docs/dashboards.md shows how to fill them. Members of a row that have
-- no column here are skipped, given input_format_skip_unknown_fields=1.

-- From view=functions.
CREATE TABLE IF NOT EXISTS perftap_functions (
    time String,
    at DateTime DEFAULT parseDateTimeBestEffort(time),
    duration_ms Nullable(UInt64),
    host Nullable(String),
    event String,
    unit Nullable(String),
    symbol Nullable(String),
    object Nullable(String),
    build_id Nullable(String),
    samples UInt64,
    weight UInt64,
    other UInt8
) ENGINE = MergeTree PARTITION BY toDate(at) ORDER BY (event, at);

-- From view=branches.
CREATE TABLE IF NOT EXISTS perftap_branches (
    time String,
    at DateTime DEFAULT parseDateTimeBestEffort(time),
    duration_ms Nullable(UInt64),
    host Nullable(String),
    event String,
    from_build_id Nullable(String),
    from_address Nullable(String),
    from_symbol Nullable(String),
    to_build_id Nullable(String),
    to_address Nullable(String),
    to_symbol Nullable(String),
    count UInt64,
    mispredicted Nullable(UInt64),
    cycles Nullable(UInt64),
    other UInt8
) ENGINE = MergeTree PARTITION BY toDate(at) ORDER BY (event, at);

-- From view=blocks.
CREATE TABLE IF NOT EXISTS perftap_blocks (
    time String,
    at DateTime DEFAULT parseDateTimeBestEffort(time),
    duration_ms Nullable(UInt64),
    host Nullable(String),
    event String,
    start_build_id Nullable(String),
    start_address Nullable(String),
    end_address Nullable(String),
    count UInt64,
    cycles Nullable(UInt64),
    other UInt8
) ENGINE = MergeTree PARTITION BY toDate(at) ORDER BY (event, at);
