// Acting on files: the form starts what it shows, once, and nothing is deleted without a plan.
import assert from 'node:assert/strict';
import {randomBytes} from 'node:crypto';
import {existsSync, readFileSync, rmSync, symlinkSync} from 'node:fs';
import {byteRate, duration} from '../../web/lib/format.js';
import {browse, demo, follow, pageTest, press, sees, seesNo, typeEnds, visit, visitSignedIn} from './pages.js';

/** @typedef {import('playwright-core').Page} Page */

/** @type {(page: Page) => Promise<string[]>} */
const ends = (page) => Promise.all(['source', 'destination'].map((name) => page.locator(`[name=${name}]`).inputValue()));
/** @type {(page: Page) => Promise<unknown>} The next transfer is started, and its reply is lost. */
const loseReply = (page) => page.route('**/v1/transfers', (route) => route.fetch().then(() => route.abort()), {times: 1});
/** @param {object} request */
const run = (request) => demo.call('a', '/v1/transfers?wait=60', 'POST', request);

pageTest('a chosen file keeps its whole name, over paging and a reload, and a lost reply starts nothing more', async (page) => {
  const name = '0  run1-12:30:00.log';
  demo.write('a', `logs/${name}`, 'log');
  for (let number = 0; number < 200; number++) demo.write('a', `logs/more-${number}`, '');
  symlinkSync('logs', demo.file('a', 'latest'));
  await visitSignedIn(page, 'transfers/new');
  const held = new Promise((hold) => page.route('**/v1/files/data/latest?*', hold, {times: 1}));
  await browse(page, 'Source', 'data', 'latest', 'sample');
  await Promise.all([page.waitForEvent('requestfinished', (call) => call.url().includes('latest')), (await held).continue()]);
  await browse(page, 'Destination', 'data');
  assert.deepEqual(await ends(page), ['a:data/sample', 'b:data/sample'], 'a late answer about the symlink changes no choice');
  await follow(page, 'Gather');
  await page.locator('[aria-current=true]', {hasText: 'Gather'}).waitFor();
  assert.equal((await ends(page))[1], 'b:data/{node}/sample');
  await follow(page, 'Copy');
  await browse(page, 'Source', 'latest', name);
  await press(page, 'Next page');
  await sees(page, '.browser button', 'First page');
  await page.reload();
  assert.deepEqual(await ends(page), [`a:data/latest/${name}`, `b:data/${name}`]);

  await loseReply(page);
  await press(page, 'Start the transfer');
  await sees(page, '[role=alert]', 'does not answer');
  await press(page, 'Start the transfer');
  await sees(page, '.hero', 'Succeeded');
  assert((await page.locator('.hero').innerText()).includes(`b:data/${name}`));
  const {transfers} = await demo.call('a', '/v1/transfers?source=a:data/latest');
  assert.equal(transfers.length, 1);

  await visit(page, 'transfers');
  await sees(page, 'tr', 'a:data/sample');
  for (const sought of ['RUN1-12', transfers[0].id]) {
    await page.getByLabel('Id, path, user or job').fill(sought);
    await sees(page, 'tr', transfers[0].id);
    await seesNo(page, 'tr', 'a:data/sample');
  }
}, {failures: /ERR_FAILED/});

pageTest('"Copy again" keeps every option, and a dry run is shown as a plan', async (page) => {
  for (const name of ['kept', 'new', 'left.tmp']) demo.write('a', `again/${name}`, 'source');
  demo.write('b', 'again/kept', 'theirs');
  const request = {source: 'a:data/again', destination: 'b:data/again', existing: 'keep', exclude: ['*.tmp', 'x y'], rate_limit: 8_200_000,
    priority: -3, allow_fallback: false, dereference: false, preserve: ['group'], skip_unavailable: true, job: '5',
    deadline: new Date(Date.now() + 3600_000).toISOString().replace(/\.\d+/, '.000')};
  const plan = await run({...request, dry_run: true});
  await visitSignedIn(page, `transfers/${plan.id}`);
  await sees(page, 'tr', /^newCreate/);
  await sees(page, '.stat', 'Would copy1 file');
  assert.doesNotMatch(await page.locator('main').innerText(), /Succeeded|100%|Mean rate/);
  await loseReply(page);
  await press(page, 'Carry it out');
  await sees(page, '[role=alert]', 'does not answer');
  const {transfers: [first]} = await demo.call('a', '/v1/transfers');
  await visit(page, `transfers/${first.id}`);
  await follow(page, 'Copy again');
  const [sent] = await Promise.all([page.waitForRequest((call) => call.method() === 'POST'), press(page, 'Start the transfer')]);
  assert.deepEqual(sent.postDataJSON(), request);
  await sees(page, '.hero', 'Succeeded');
  assert.equal(readFileSync(demo.file('b', 'again/kept'), 'utf8'), 'theirs');
  assert(!page.url().includes(first.id), '"again" is a new transfer, though the reply to the first was lost');

  const {source, destination} = request;
  const planned = async (/** @type {object} */ options) => visit(page, `transfers/${(await run({source, destination, dry_run: true, ...options})).id}`);
  for (const [options, reason] of [[{exclude: ['kept ']}, 'a space at an end'], [{files: ['new']}, 'a list of files']]) {
    await planned(options);
    await sees(page, '.notice', reason);
    assert.deepEqual(await page.locator('header.page .button').allInnerTexts(), ['Copy as curl']);
  }
  await sees(page, '.hero', 'Only 1 listed path');
  await planned({deadline: 0.01});
  await follow(page, 'Change it');
  assert.equal(await page.getByLabel('Deadline').inputValue(), '1');
}, {failures: /ERR_FAILED/});

pageTest('errors are counted with their cap, and a retry’s rate and time are of both runs', async (page) => {
  demo.write('a', 'blocked/file', 'file');
  demo.write('a', 'blocked/large', randomBytes(1 << 20));
  demo.write('b', 'blocked/file/in-the-way', '');
  const failed = await run({source: 'a:data/blocked', destination: 'b,c:data/blocked'});
  await visitSignedIn(page, `transfers/${failed.id}`);
  await sees(page, '.stat', '1 failed on the 2 nodes together');
  await sees(page, '.card header', /Errors1 file/);
  rmSync(demo.file('b', 'blocked/file'), {recursive: true});
  await press(page, 'Retry');
  await sees(page, '.hero', 'Succeeded');
  const {earlier_seconds, started_at, finished_at, bytes_per_second} = await demo.call('a', `/v1/transfers/${failed.id}`);
  assert(earlier_seconds > 0);
  await sees(page, '.stat', `Took${duration(earlier_seconds + (Date.parse(finished_at) - Date.parse(started_at)) / 1000)}in 2 attempts`);
  await sees(page, '.stat', `Mean rate${byteRate(bytes_per_second)}`);

  const errors = Array(1000).fill(failed.errors.find(({path}) => path));
  await page.route(`**/v1/transfers/${failed.id}`, (route) => route.fulfill({json: {...failed, errors, files_failed: 1500}}));
  await page.reload();
  await sees(page, '.notice', 'Only the first 1,000 files are listed');
});

pageTest('verify, mirror, gather and remove; what deletes shows its plan, asks, and keeps to it', async (page) => {
  const there = (/** @type {string} */ node, /** @type {string} */ path) => existsSync(demo.file(node, `mirror/${path}`));
  demo.write('a', 'mirror/same', 'same');
  demo.write('b', 'mirror/stray', '');
  await visitSignedIn(page, 'transfers/new?mode=verify');
  await typeEnds(page, 'a:data/mirror', 'b:data/mirror');
  await press(page, 'Verify');
  await sees(page, '.hero', 'Differs');
  await sees(page, 'tr', /^sameMissing/);

  await follow(page, 'Verify again');
  await follow(page, 'Mirror');
  await press(page, 'Show the plan');
  await sees(page, 'tbody tr:first-child', /^strayDelete/);
  await press(page, 'Carry it out');
  await sees(page, 'dialog', 'Delete 1 entry?');
  demo.write('b', 'mirror/since-the-plan', '');
  await press(page, 'Mirror and delete');
  await sees(page, 'main', 'more than max_delete');
  assert(there('b', 'stray') && there('b', 'since-the-plan'));
  await follow(page, 'Mirror again');
  await page.getByLabel('Most deletions').fill('');
  await page.locator('[name=destination]').fill('b,c:data/mirror');
  await press(page, 'Show the plan');
  await sees(page, '.stat', 'Would delete2 entrieson 1 node');
  await press(page, 'Carry it out');
  await press(page, 'Mirror and delete');
  await sees(page, '.hero', 'Succeeded');
  assert(there('b', 'same') && !there('b', 'stray'));

  await visit(page, 'transfers/new?mode=gather');
  await typeEnds(page, 'a,b:data/mirror', 'c:data/mirror/{node}');
  await press(page, 'Start the transfer');
  await sees(page, '.card header', 'Sources2 of 2 done');
  assert(there('c', 'a/same') && there('c', 'b/same'));

  await visit(page, 'transfers/new?mode=remove');
  await browse(page, 'Destination', 'data', 'mirror');
  await page.getByLabel('A folder too').check();
  await press(page, 'Show the plan');
  await sees(page, 'tr', /^sameDelete/);
  await press(page, 'Carry it out');
  await press(page, 'Go back');
  assert(there('b', 'same'));
  await press(page, 'Carry it out');
  await press(page, 'Remove');
  await sees(page, '.hero', 'Succeeded');
  assert(!there('b', ''));

  const startC = await demo.stopGateway('c');
  const partial = await run({kind: 'remove', destination: 'a,c:data/mirror', recursive: true, skip_unavailable: true, dry_run: true});
  await startC();
  await visit(page, `transfers/${partial.id}`);
  await sees(page, '.notice', 'This plan cannot be carried out');
  await sees(page, '.notice', /Nodes skipped \(1\):.*\bc\b/);
  await seesNo(page, 'button', 'Carry it out');
});
