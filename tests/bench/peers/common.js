// What the peers share: their settings and a fast way to POST.
//
//     node PEER.js '{"database": URL, "urls": [URL...], ...}'
import pg from 'pg';
import { Pool } from 'undici';

export const settings = JSON.parse(process.argv[2]);

// The most events in one request: outboxd's default.
export const BATCH = 500;

// Returns a function that POSTs a body over kept-alive connections, and rejects unless the answer
// is 2xx. undici's dispatch() is Node's cheapest way: it makes no stream and parses no header.
export function poster(url, connections) {
  const { origin, pathname: path } = new URL(url);
  const pool = new Pool(origin, { connections });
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

// A job's JSON stays text, so that it is never parsed.
pg.types.setTypeParser(pg.types.builtins.JSON, (text) => text);
pg.types.setTypeParser(pg.types.builtins.JSONB, (text) => text);

// A job's line in a request, in the shape of outboxd's envelope.
export function jobLine(id, eventText) {
  return `{"id":"${id}",${eventText.slice(1)}\n`;
}
