-- The shards of Citus table $1, node by node. Of a reference table only the coordinator's copy makes events.
SELECT CASE groupid WHEN 0 THEN 'coordinator' ELSE format('%s:%s', nodename, nodeport) END AS node,
       shard_name(logicalrelid, shardid, false) AS shard, placementid AS placement
FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
WHERE logicalrelid = $1::oid AND noderole = 'primary'
  AND (groupid = 0 OR @schema@.citus_kind(logicalrelid) <> 'reference')
ORDER BY groupid, shardid
