// graphile-worker as a relay, with its batched fetching and completion on. It runs a task for each
// job, so the tasks that run together share one request.
import { Logger, run, runMigrations } from 'graphile-worker';
import { BATCH, jobLine, poster, settings } from './common.js';

const CONCURRENCY = 1000;

const options = {
  connectionString: settings.database,
  logger: new Logger(() => (level, message) => level === 'error' && console.error(message)),
  noHandleSignals: true,
};

function sharedRequests(post) {
  let open = null;
  return (line) => {
    if (open === null || open.lines.length === BATCH) {
      const batch = { lines: [] };
      batch.sent = new Promise(setImmediate).then(() => {
        if (open === batch) open = null;
        return post(batch.lines.join(''));
      });
      open = batch;
    }
    open.lines.push(line);
    return open.sent;
  };
}

if (settings.install) {
  await runMigrations(options);
} else {
  const send = sharedRequests(poster(settings.urls[0], 4));
  await run({
    ...options,
    taskList: { deliver: (event, { job }) => send(jobLine(job.id, event)) },
    preset: {
      worker: {
        concurrentJobs: CONCURRENCY,
        localQueue: { size: 2000 },
        completeJobBatchDelay: 50,
        failJobBatchDelay: 50,
      },
    },
  });
}
