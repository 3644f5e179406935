// The webhook dispatcher that people write themselves, at its fastest: lock some deliveries, sign
// and POST them all at once, write their attempts in one statement, commit.
//
// Settings: `loops`. Its tables are in sql/dispatcher.sql.
import { Client } from 'undici';
import { Bell, POLL_MS, connect, settings, signedHeaders, signingKey } from './common.js';

const AT_ONCE = 250; // for each loop, so that four have about outboxd's limit in flight
const TIMEOUT_MS = 15_000;
const REPLY_BYTES = 1024;

// An endpoint's idle connections. They stay open, and a Client is cheaper than a Pool or an Agent.
const destinations = new Map();

function destinationOf(url) {
  let destination = destinations.get(url);
  if (!destination) {
    const { origin, pathname, search } = new URL(url);
    destinations.set(url, (destination = { origin, path: pathname + search, idle: [] }));
  }
  return destination;
}

// Resolves to the attempt. Its status is null if no reply came.
function post(url, headers, body) {
  const { origin, path, idle } = destinationOf(url);
  const client = idle.pop() ?? new Client(origin, {
    keepAliveTimeout: 60_000, headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS,
  });
  const began = Date.now();
  return new Promise((resolve) => {
    let status = null;
    let reply = '';
    const end = () => {
      idle.push(client);
      resolve({ status, ms: Date.now() - began, reply: reply.slice(0, REPLY_BYTES) });
    };
    client.dispatch({ method: 'POST', path, headers, body }, {
      onConnect() {},
      onHeaders(code) { status = code; },
      onData(chunk) { if (reply.length < REPLY_BYTES) reply += chunk; },
      onComplete: end,
      onError: end,
    });
  });
}

function send([id, , , url, secret, tenant, action, occurredAt, aggregateId, payload]) {
  const body = `{"id":"${id}","action":${JSON.stringify(action)},"occurred_at":"${occurredAt}",` +
    `"tenant":${JSON.stringify(tenant)},"aggregate_id":${JSON.stringify(aggregateId)},` +
    `"payload":${payload}}`;
  return post(url, signedHeaders(signingKey(secret), id, body), body);
}

// The rows are deleted as they are locked, and those that failed are put back for later. OFFSET 0
// keeps the joins to look-ups by key, however small the tables were when they were last analysed.
const TAKE = `PREPARE take AS
  WITH taken AS (
    DELETE FROM deliveries WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM deliveries WHERE due_at <= now() ORDER BY due_at
      LIMIT ${AT_ONCE} FOR UPDATE SKIP LOCKED))
    RETURNING event, endpoint, failures)
  SELECT t.*, p.url, p.secret, e.tenant, e.action, e.occurred_at, e.aggregate_id, e.payload
  FROM taken t,
    LATERAL (SELECT * FROM endpoints WHERE id = t.endpoint OFFSET 0) p,
    LATERAL (SELECT * FROM events WHERE id = t.event OFFSET 0) e`;

const RECORD = `
  WITH made (event, endpoint, failures, status, duration_ms, reply) AS (
    SELECT * FROM unnest($1::bigint[], $2::int[], $3::int[], $4::int[], $5::int[], $6::text[])
  ), retried AS (
    INSERT INTO deliveries (event, endpoint, failures, due_at)
    SELECT event, endpoint, failures + 1, now() + interval '5 s' * 2 ^ least(failures, 12)
    FROM made WHERE status BETWEEN 200 AND 299 IS NOT TRUE)
  INSERT INTO attempts (event, endpoint, status, duration_ms, reply)
  SELECT event, endpoint, status, duration_ms, reply FROM made`;

async function loop(bell) {
  const client = await connect();
  await client.query(TAKE);
  for (;;) {
    const [, { rows }] = await client.query({ text: 'BEGIN; EXECUTE take', rowMode: 'array' });
    if (rows.length === AT_ONCE) bell.ring();
    if (rows.length > 0) {
      const attempts = await Promise.all(rows.map(send));
      const values = [
        ...[0, 1, 2].map((column) => rows.map((row) => row[column])),
        ...['status', 'ms', 'reply'].map((field) => attempts.map((attempt) => attempt[field])),
      ];
      await client.query({ name: 'record', text: RECORD, values });
    }
    await client.query('COMMIT');
    if (rows.length < AT_ONCE) await bell.wait();
  }
}

const bell = new Bell();
const listener = await connect();
listener.on('notification', () => bell.ring());
await listener.query('LISTEN deliveries');
for (let i = 0; i < settings.loops; i++) loop(bell);
setInterval(() => bell.ring(), POLL_MS);
