-- A row of `queue` is one delivery, or a bundle: the deliveries that one statement gave a stream of
-- the file within one window of 64 positions. A bundle is inserted, indexed and deleted once for all
-- of them, and is too small ever to be compressed. See routines/12_bundles.sql.
--
-- These arrays have an element for each delivery of a bundle, by rising position. The row's `seq` is
-- the first position, and its `key` is NULL. Its `bytes` is the sum of the sizes when it was
-- inserted, which stays as an upper bound when some of the deliveries have left.
ALTER TABLE @schema@.queue ADD COLUMN seqs bigint[], ADD COLUMN sizes int[], ADD COLUMN keys bigint[];

-- No query chooses rows by these, and statistics of arrays take long to make.
ALTER TABLE @schema@.queue ALTER sizes SET STATISTICS 0, ALTER keys SET STATISTICS 0;
