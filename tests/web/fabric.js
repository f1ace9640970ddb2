// The views of the whole fabric: on the demo, and with its replies grown to a thousand nodes.
import assert from 'node:assert/strict';
import {until} from './demo.js';
import {demo, pageTest, press, sees, visit, visitSignedIn} from './pages.js';

/** @param {(name: string, index: number) => object} make */
const thousand = (make) => Array.from({length: 1000}, (_, index) => make(`n${index}`, index));
/** @param {import('playwright-core').Page} page */
const fitsTwoScreens = async (page) => assert((await page.locator('.card:has(.map)').boundingBox()).height < 2 * page.viewportSize().height);

pageTest('a report marks its causes on its nodes’ time axis', async (page) => {
  const causes = async () => (await demo.call('a', '/v1/report?nodes=a,b,c&from=1m')).causes;
  demo.changeLink('b', 'down');
  await until(async () => (await causes()).some(({code}) => code === 'link_down'));
  demo.changeLink('b', 'up');
  await visitSignedIn(page, 'report');
  await page.getByLabel('Nodes').fill('a,b,c');
  await page.getByLabel('From').fill('1m');
  await press(page, 'Show the report');
  await sees(page, '.tracks li:nth-child(2)', /^b1 Link down/);
  assert.equal(await page.locator('.track').count(), 3);
  const [track, mark] = await Promise.all(['.track', '.span'].map((selector) => page.locator(selector).first().boundingBox()));
  assert(mark.x > track.x + track.width / 2, 'what has just happened is at the right');
  await sees(page, '.verdict', /1 Link down.*What to do/);
  await visit(page, 'report?job=99');
  await sees(page, '.empty', 'Not found');
}, {failures: /status of 404/});

pageTest('a link test is started and drawn as heat maps, which show one slow rail in a thousand', async (page) => {
  await visitSignedIn(page, 'links');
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
    route.fulfill({json: {...test, rails, nodes: rails.map(({node}) => node), slow: [{...rails[777], summary: 'Half as fast'}]}}));
  await page.reload();
  await sees(page, 'tr', /^n777.*Slow/);
  assert.equal(await page.locator('.map .heat-0').count(), 999);
  assert.match(await page.locator('.map .heat-3').getAttribute('title'), /^n777/);
  await fitsTwoScreens(page);
});

pageTest('a thousand nodes are grouped by switch, the troubled one first', async (page) => {
  const summary = await demo.call('a', '/v1/cluster/summary');
  const nodes = thousand((name, index) => ({...summary.nodes[0], name, health: {status: index === 700 || index === 701 ? 'critical' : 'ok', findings: []},
    neighbors: [{description: `leaf${index >> 5}`, guid: `0x${index >> 5}`, port: index % 32 + 1}]}));
  await page.route('**/v1/cluster/summary*', (route) => route.fulfill({json: {...summary, nodes}}));
  await visit(page, 'cluster');
  await page.getByRole('link', {name: 'By switch'}).click();
  await sees(page, '.switches section:first-child', 'leaf212 of 32 need attention');
  assert.equal(await page.locator('.switches section').count(), 32);
  await fitsTwoScreens(page);
});
