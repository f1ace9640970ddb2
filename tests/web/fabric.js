// The views of the whole fabric: on the demo, and with its replies grown to a thousand nodes.
import assert from 'node:assert/strict';
import {mkdirSync, renameSync, rmSync, writeFileSync} from 'node:fs';
import {until} from './demo.js';
import {demo, follow, HTML_NAME, JOBS, pageTest, press, sees, visit, visitSignedIn} from './pages.js';

/** @param {(name: string, index: number) => object} make */
const thousand = (make) => Array.from({length: 1000}, (_, index) => make(`n${index}`, index));
/** @param {import('playwright-core').Page} page */
const fitsTwoScreens = async (page) => assert((await page.locator('.card:has(.map)').boundingBox()).height < 2 * page.viewportSize().height);

pageTest('a job is shown to hold its node, and its report marks the causes on its nodes’ time axis', async (page) => {
  const report = () => demo.call('a', '/v1/report?job=4711').catch(() => ({nodes: [], causes: []}));
  mkdirSync(JOBS, {recursive: true});
  writeFileSync(`${JOBS}/.4711`, `${HTML_NAME}\n`);
  renameSync(`${JOBS}/.4711`, `${JOBS}/4711`);
  await visitSignedIn(page, 'nodes');
  await sees(page, '.notice', `Held by job 4711 of ${HTML_NAME}`);
  await until(async () => (await report()).nodes.length === 3);
  demo.changeLink('b', 'down');
  await until(async () => (await report()).causes.some(({code}) => code === 'link_down'));
  demo.changeLink('b', 'up');
  await follow(page, 'Its report');
  rmSync(`${JOBS}/4711`);
  await sees(page, 'h1', 'Job 4711');
  await sees(page, '.tracks li:nth-child(2)', /^b1 Link down/);
  assert.equal(await page.locator('.track').count(), 3);
  await sees(page, '.verdict', /1 Link down.*What to do/);

  await page.getByLabel('Slurm job').fill('99');
  await press(page, 'Show the report');
  await sees(page, '.empty', 'Not found');
  await visit(page, 'report?nodes=a,b,c&from=1m');
  await sees(page, '.span', 'Link down');
  const [track, mark] = await Promise.all(['.track', '.span'].map((selector) => page.locator(selector).first().boundingBox()));
  assert(mark.x > track.x + track.width / 2, 'what has just happened is at the right');
  for (const name of ['a', 'b', 'c']) await until(async () => !(await demo.call(name, '/v1/node')).holds.length);
}, {failures: /status of 404/});

pageTest('a link test is started, cancelled, and drawn as heat maps, which show two slow rails in a thousand', async (page) => {
  await visitSignedIn(page, 'links');
  await press(page, 'Start the test');
  await press(page, 'Cancel');
  await sees(page, '.hero .badge', 'Cancelled');
  await follow(page, 'All link tests');
  await page.getByLabel('Nodes').fill('a,b');
  await press(page, 'Start the test');
  await sees(page, '.hero', 'Finished');
  await sees(page, '.notice', 'Not Omni-Path');
  await sees(page, '.cell[title="b → a"]', 'B/s');
  assert.equal(await page.locator('.map a').count(), 2);

  const test = await demo.call('a', `/v1/link-tests/${page.url().split('/').at(-1)}`);
  const rate = test.typical.bytes_per_second;
  const rails = thousand((node, index) => ({...test.rails[0], node, send_bytes_per_second: rate, receive_bytes_per_second: index === 777 ? rate / 2 : rate}));
  await page.route('**/v1/link-tests/*', (route) =>
    route.fulfill({json: {...test, rails, nodes: rails.map(({node}) => node), slow: [{...rails[777], summary: 'Half as fast'}, {...rails[888], summary: 'Late'}]}}));
  await page.reload();
  await sees(page, 'tr', /^n777.*Slow/);
  assert.equal(await page.locator('.map .heat-0').count(), 998);
  assert.deepEqual(await page.locator('.map .heat-3').evaluateAll((tiles) => tiles.map(({hash}) => hash)), ['#/nodes/n777', '#/nodes/n888']);
  await fitsTwoScreens(page);
});

pageTest('a thousand nodes are grouped by switch, the troubled one first; a reply that fails or cannot be drawn is told of', async (page) => {
  const summary = await demo.call('a', '/v1/cluster/summary');
  const nodes = thousand((name, index) => ({...summary.nodes[0], name, health: {status: index === 700 || index === 701 ? 'critical' : 'ok', findings: []},
    neighbors: [{description: `leaf${index >> 5}`, guid: `0x${index >> 5}`, port: index % 32 + 1}]}));
  await page.route('**/v1/cluster/summary*', (route) => route.fulfill({json: {...summary, nodes}}));
  await visit(page, 'cluster');
  await page.getByRole('link', {name: 'By switch'}).click();
  await sees(page, '.switches section:first-child', 'leaf212 of 32 need attention');
  assert.equal(await page.locator('.switches section').count(), 32);
  await fitsTwoScreens(page);

  const answer = async (/** @type {(route: import('playwright-core').Route) => unknown} */ handler) => {
    await page.route('**/v1/cluster/summary*', handler);
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
  };
  await answer((route) => route.fulfill({status: 502, body: 'From a proxy'}));
  await sees(page, '.notice', 'Stale: last updated');
  page.removeAllListeners('pageerror');
  await answer((route) => route.fulfill({json: {}}));
  await sees(page, '.empty', 'This view cannot be drawn');
}, {failures: /status of 502/});
