// What the peers share: their settings, a fast way to POST, and what a hand-written loop needs.
//
//     node PEER.js '{"database": URL, "urls": [URL...], ...}'
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { Pool } from 'undici';

export const settings = JSON.parse(process.argv[2]);

// The most events in one request: outboxd's default.
export const BATCH = 500;

// Returns a function that POSTs a body over kept-alive connections, and rejects unless the answer
// is 2xx. undici's dispatch() is Node's cheapest way: it makes no stream and parses no header.
export function poster(url, connections) {
  const { origin, pathname: path } = new URL(url);
  const pool = new Pool(origin, {
    connections, connect: settings.caFile && { ca: readFileSync(settings.caFile) },
  });
  return (body, headers = ['content-type', 'application/x-ndjson']) =>
    new Promise((resolve, reject) => {
      let status;
      pool.dispatch({ method: 'POST', path, headers, body }, {
        onConnect() {},
        onHeaders(code) { status = code; },
        onData() {},
        onComplete() { status < 300 ? resolve() : reject(new Error(`HTTP ${status}`)); },
        onError: reject,
      });
    });
}

export function signingKey(secret) {
  return Buffer.from(secret.slice('whsec_'.length), 'base64');
}

// The headers of a request with a Standard Webhooks signature.
export function signedHeaders(key, id, body) {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  return ['content-type', 'application/json', 'webhook-id', id,
    'webhook-timestamp', timestamp, 'webhook-signature', `v1,${signature}`];
}

// A job's JSON stays text, so that it is never parsed.
pg.types.setTypeParser(pg.types.builtins.JSON, (text) => text);
pg.types.setTypeParser(pg.types.builtins.JSONB, (text) => text);

// A job's line in a request, in the shape of outboxd's envelope.
export function jobLine(id, eventText) {
  return `{"id":"${id}",${eventText.slice(1)}\n`;
}

export const POLL_MS = 1000;

// Every value stays text, since it only has to be copied.
const types = { getTypeParser: () => (text) => text };

export async function connect() {
  const client = new pg.Client({ connectionString: settings.database, types });
  await client.connect();
  // A lost commit only repeats a delivery, and a queue's statistics must not choose its plan.
  await client.query('SET synchronous_commit = off; SET enable_seqscan = off; SET jit = off');
  return client;
}

// Wakes one sleeping loop for each ring, and remembers a ring that finds all of them busy.
export class Bell {
  sleepers = [];
  missed = false;

  ring() {
    const wake = this.sleepers.pop();
    if (wake) wake();
    else this.missed = true;
  }

  async wait() {
    if (this.missed) this.missed = false;
    else await new Promise((wake) => this.sleepers.push(wake));
  }
}
