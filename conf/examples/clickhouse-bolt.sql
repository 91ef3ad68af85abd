-- Merges the branches of one binary, from every host, into a profile for BOLT:
--   sed s/BUILD_ID/$id/g clickhouse-bolt.sql | clickhouse-client >profile.txt
--   llvm-bolt BINARY --pa -p profile.txt -o BINARY.bolt
-- `readelf -n BINARY` shows the build ID. To leave out old rows, add "at > ..." to each WHERE.
SELECT line FROM (
    -- Taken branches. An end that lies in another object is 0.
    SELECT concat('B ', source, ' ', target, ' ', toString(taken), ' ', toString(missed)) AS line
    FROM (
        SELECT
            substring(if(ifNull(from_build_id, '') = 'BUILD_ID', ifNull(from_address, '0x0'), '0x0'), 3) AS source,
            substring(if(ifNull(to_build_id, '') = 'BUILD_ID', ifNull(to_address, '0x0'), '0x0'), 3) AS target,
            sum(count) AS taken,
            sum(ifNull(mispredicted, 0)) AS missed
        FROM perftap_branches
        WHERE source != '0' OR target != '0'
        GROUP BY source, target
    )

    UNION ALL

    -- Straight runs: f if entered from another function, else F. Where a run's start is reached
    -- both ways, its count is split as the branches to that start are.
    SELECT concat(kind, ' ', substring(first, 3), ' ', substring(last, 3), ' ', toString(times)) AS line
    FROM (
        SELECT
            first,
            last,
            arrayJoin(['f', 'F']) AS kind,
            toUInt64(round(runs * ifNull(outside_share, 0))) AS entered,
            if(kind = 'f', toInt64(entered), runs - entered) AS times
        FROM (
            SELECT ifNull(start_address, '') AS first, ifNull(end_address, '') AS last, sum(count) AS runs
            FROM perftap_blocks
            WHERE ifNull(start_build_id, '') = 'BUILD_ID' AND first != '' AND last != ''
            GROUP BY first, last
        ) AS blocks
        ALL LEFT JOIN (
            SELECT
                ifNull(to_address, '') AS first,
                sumIf(count, ifNull(from_build_id, '') != 'BUILD_ID'
                    OR ifNull(from_symbol, '') != ifNull(to_symbol, '')) / sum(count) AS outside_share
            FROM perftap_branches
            WHERE ifNull(to_build_id, '') = 'BUILD_ID'
            GROUP BY first
        ) AS entries USING first
    )
    WHERE times > 0
)
ORDER BY line
FORMAT TabSeparatedRaw
