// The relay that people write themselves, at its fastest: lock 500 rows, POST them, delete them,
// commit; sleep until a trigger notifies.
//
// Settings: `loops` for each URL; `singly`, the requests in flight when each carries one event;
// `secret`, to sign those; `caFile`, the authority of an https URL; `topic`, to send to Kafka.
import {
  BATCH, Bell, POLL_MS, connect, poster, settings, signedHeaders, signingKey,
} from './common.js';

function envelope([id, action, occurredAt, aggregateId, payload]) {
  return `{"id":"${id}","action":${JSON.stringify(action)},"occurred_at":"${occurredAt}",` +
    `"aggregate_id":${JSON.stringify(aggregateId)},"payload":${payload}}\n`;
}

// One message for each row, acknowledged by all replicas. It is not idempotent, which is faster.
async function kafkaSender(url) {
  const { Kafka, Partitioners, logLevel } = (await import('kafkajs')).default;
  const kafka = new Kafka({ brokers: [new URL(url).host], logLevel: logLevel.ERROR });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  return (rows) => producer.send({
    topic: settings.topic,
    acks: -1,
    messages: rows.map((row) => ({ key: row[3], headers: { id: row[0] }, value: envelope(row) })),
  });
}

function sender(url) {
  const post = poster(url, settings.singly ?? settings.loops);
  const key = settings.secret && signingKey(settings.secret);
  const postOne = (row) => {
    const [id] = row;
    const body = envelope(row);
    return post(body, key
      ? signedHeaders(key, id, body)
      : ['content-type', 'application/json', 'webhook-id', id]);
  };
  return settings.singly
    ? (rows) => Promise.all(rows.map(postOne))
    : (rows) => post(rows.map(envelope).join(''));
}

// Deleting first saves a round trip and a second lookup. It counts only when it commits, which is
// after the destination has answered.
async function loop(table, send, bell) {
  const client = await connect();
  await client.query(`PREPARE take AS
    DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM ${table} ORDER BY id LIMIT ${BATCH} FOR UPDATE SKIP LOCKED))
    RETURNING id, action, occurred_at, aggregate_id, payload`);
  for (;;) {
    const [, { rows }] = await client.query({ text: 'BEGIN; EXECUTE take', rowMode: 'array' });
    if (rows.length === BATCH) bell.ring();
    if (rows.length > 0) await send(rows);
    await client.query('COMMIT');
    if (rows.length < BATCH) await bell.wait();
  }
}

const listener = await connect();
const bells = new Map(settings.urls.map((_, index) => [`outbox_${index}`, new Bell()]));
listener.on('notification', ({ payload: table }) => bells.get(table).ring());
await listener.query('LISTEN outbox');
[...bells].forEach(async ([table, bell], index) => {
  const send = await (settings.topic ? kafkaSender : sender)(settings.urls[index]);
  for (let i = 0; i < settings.loops; i++) loop(table, send, bell);
  setInterval(() => bell.ring(), POLL_MS);
});
