// pg-boss as a relay. Its work() fetches at most twice a second, so this calls fetch() and
// deleteJob() itself. Each fetch sorts the whole queue, so it takes several requests' worth.
import { setTimeout as sleep } from 'node:timers/promises';
import PgBoss from 'pg-boss';
import { BATCH, jobLine, poster, settings } from './common.js';

const QUEUE = 'deliver';
const WORKERS = 2;
const FETCH = 2500;
const POLL_MS = 500;

async function work(boss, post) {
  for (;;) {
    const jobs = await boss.fetch(QUEUE, { batchSize: FETCH, priority: false });
    if (jobs.length === 0) {
      await sleep(POLL_MS);
      continue;
    }
    for (let at = 0; at < jobs.length; at += BATCH) {
      await post(jobs.slice(at, at + BATCH).map((job) => jobLine(job.id, job.data)).join(''));
    }
    await boss.deleteJob(QUEUE, jobs.map((job) => job.id));
  }
}

const boss = new PgBoss({ connectionString: settings.database, supervise: false, schedule: false });
await boss.start();
if (settings.install) {
  await boss.createQueue(QUEUE);
  await boss.stop({ graceful: false });
} else {
  const post = poster(settings.urls[0], WORKERS);
  for (let i = 0; i < WORKERS; i++) work(boss, post);
}
