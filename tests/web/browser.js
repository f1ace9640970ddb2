// The dashboard in headless Chromium, against the demo. The tests share the demo and run in order,
// those of the imported files first.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {randomBytes} from 'node:crypto';
import {readFileSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {demo, HTML_NAME, pageTest, press, sees, settled, typeEnds, typeToken, visit, visitSignedIn} from './pages.js';
import './transfers.js';
import './status.js';
import './fabric.js';
import './surroundings.js';

const VIEWS = ['cluster', 'nodes', 'nodes/b', 'paths', 'paths?dest=b', 'transfers', 'transfers/new', 'names', 'doctor',
  'cluster?by=switch', 'report', 'report?nodes=a,b,c', 'links', 'api?op=createTransfer'];

pageTest('a transfer is started by browsing, and finishes; names show as text', async (page) => {
  demo.write('a', `odd #1%/${HTML_NAME}`, 'content');
  demo.write('a', 'odd #1%/bell\x07\u202e', '');
  const notUtf8 = Buffer.concat([Buffer.from(demo.file('a', 'odd #1%/caf')), Buffer.from([0xe9])]);
  writeFileSync(notUtf8, '');
  await visitSignedIn(page, 'transfers');
  await page.getByRole('link', {name: 'New transfer'}).first().click();
  const from = page.getByRole('group', {name: 'Source browser'});
  for (const name of ['data', 'odd #1%', HTML_NAME]) await from.getByRole('listitem').getByText(name, {exact: true}).click();
  assert.deepEqual(await from.locator('.name').allInnerTexts(), [HTML_NAME, 'bell\\x07\\u202e', 'caf\\xe9']);
  await page.getByLabel('Destination node').selectOption('c');
  await page.getByRole('group', {name: 'Destination browser'}).getByText('data', {exact: true}).click();
  await press(page, 'Start the transfer');

  await sees(page, '.hero', 'Succeeded');
  await sees(page, '.hero', `c:data/${HTML_NAME}`);
  await sees(page, '.stat', 'psm2/shm');
  assert.equal(readFileSync(demo.file('c', HTML_NAME), 'utf8'), 'content');
  assert.equal(await page.locator('main img').count(), 0);
});

pageTest('a broadcast shows each destination, and is cancelled and retried', async (page) => {
  demo.write('a', 'slow', randomBytes(32 << 20));
  await visitSignedIn(page, 'transfers/new');
  await typeEnds(page, 'a:data/slow', 'b,x:data/slow');
  await page.getByLabel('Rate limit').fill('0.3');
  await press(page, 'Start the transfer');
  await sees(page, '[role=alert]', "no peer named 'x'");
  await page.locator('[name=destination]').fill('b,c:data/slow');
  await press(page, 'Start the transfer');

  await sees(page, 'tr', /^b.*Running.* [1-9][\d.]* [KM]iB of 32 MiB/);
  await sees(page, 'tr', /^c.*Running/);
  await sees(page, '.shares', 'Throttle');
  await press(page, 'Cancel');
  await press(page, 'Cancel the transfer');
  await sees(page, '.hero', 'Cancelled');
  await press(page, 'Retry');
  await sees(page, '.hero', 'Running');
  await demo.call('a', `/v1/transfers/${page.url().split('/').at(-1)}`, 'DELETE');
  await sees(page, '.hero', 'Cancelled');
}, {failures: /status of 40[04]/});

pageTest('a failed transfer names its files, and a retry ends it', async (page) => {
  demo.write('a', `tree/${HTML_NAME}`, 'file');
  demo.write('b', `tree/${HTML_NAME}/in-the-way`, '');
  await demo.call('a', '/v1/transfers?wait=60', 'POST', {source: 'a:data/tree', destination: 'b:data/tree'});
  await visitSignedIn(page, 'transfers?state=failed');
  await page.getByRole('link', {name: 'a:data/tree'}).click();
  await sees(page, 'td[data-label=File]', HTML_NAME);
  rmSync(demo.file('b', `tree/${HTML_NAME}`), {recursive: true});
  await press(page, 'Retry');
  await sees(page, '.hero', 'Succeeded');
});

pageTest('a path group is drawn with its CCA curve, and probed', async (page) => {
  const {paths} = await demo.call('a', '/v1/paths?dest=b');
  await visitSignedIn(page, 'paths');
  await page.getByRole('link', {name: 'b', exact: true}).click();
  await sees(page, '.wire', `SL ${paths[0].sl} · VL ${paths[0].vl} · MTU`);
  assert.equal(await page.locator('.wire').count(), paths.length);
  await sees(page, '.mark', 'SL 0');
  await page.locator('.plot').press('ArrowRight');
  await sees(page, 'figcaption', 'Index 1: IPD');
  await press(page, 'Probe');
  await sees(page, '.stat', /Latency[\d.]+ µsover psm2\/shm/);
  await sees(page, '.stat', /Bandwidth[\d.]+ .B\/s/);
  await sees(page, '.notice', 'Not the paths below');
});

pageTest('a name is found by search and resolved across the cluster', async (page) => {
  await demo.call('b', '/v1/names/solver/rank0', 'PUT', {address: '0x20b02', service: 7, metadata: {note: HTML_NAME}});
  await demo.call('b', '/v1/names/viz', 'PUT', {address: '0x30b02'});
  await visit(page, 'names?node=b');
  await sees(page, 'tr', 'viz');
  await page.getByLabel('Name starts with').fill('sol');
  await page.locator('tr', {hasText: 'viz'}).waitFor({state: 'detached'});
  await sees(page, 'tr', HTML_NAME);
  for (const [question, answer] of [['solver/rank0', '20b02'], ['nobody', 'Not found'], ['b #7', 'solver/rank0'], ['0x30b02', 'viz']]) {
    await page.locator('[name=resolve]').fill(question);
    await press(page, 'Resolve');
    await sees(page, '.card:has([name=resolve])', answer);
  }
}, {failures: /status of 404/});

pageTest('every view fits a phone, is labelled simulated, and gives curl commands that work', async (page) => {
  await visitSignedIn(page, 'cluster');
  for (const link of VIEWS) {
    await visit(page, link);
    await settled(page);
    assert.equal(await page.locator('.empty', {hasText: 'Try again'}).count(), 0, link);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${link} is too wide`);
    assert.deepEqual(await page.locator('.x-axis').evaluateAll((axes) => axes.filter((axis) => axis.scrollWidth > axis.clientWidth).map((axis) => axis.textContent)), []);
    await sees(page, '.notice', 'Simulated data');
    await page.keyboard.press('c');
    const commands = await page.locator('dialog pre').allInnerTexts();
    assert(commands.length && !commands.join().includes(demo.token), link);
    execFileSync('sh', ['-ec', commands.filter((command) => !/ -X |\$JOB/.test(command)).map((command) => `${command} --fail`).join('\n')],
      {env: {PATH: process.env.PATH, PSMGATE_TOKEN: demo.token}, stdio: ['ignore', 'ignore', 'inherit']});
    await page.keyboard.press('Escape');
    await page.locator('dialog').waitFor({state: 'detached'});
  }
}, {viewport: {width: 360, height: 740}});

pageTest('the form is copied as a curl command that starts the same transfer', async (page) => {
  const name = "it's $HOME \x1b[2J\u009b";
  demo.write('a', name, 'quoted');
  await visitSignedIn(page, `transfers/new?${new URLSearchParams({source: `a:data/${name}`, destination: 'b:data/quoted'})}`);
  await press(page, 'Copy as curl');
  await press(page, 'Copy');
  const command = await page.locator('.snippet', {hasText: 'Copied'}).filter({hasText: '/v1/'}).locator('pre').innerText();
  assert.match(command, /^[ -~\n]+$/);
  const post = await page.locator('dialog pre', {hasText: '-X POST'}).innerText();
  assert.match(post, /^[ -~\n]+$/);
  const {id} = JSON.parse(execFileSync('sh', ['-c', post], {env: {PATH: process.env.PATH, PSMGATE_TOKEN: demo.token}, encoding: 'utf8'}));
  await visit(page, `transfers/${id}`);
  await sees(page, '.hero', 'Succeeded');
  assert.equal(readFileSync(demo.file('b', 'quoted'), 'utf8'), 'quoted');
});

pageTest('the keyboard reaches the views, and the theme is kept', async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await visit(page, 'cluster');
  await settled(page);
  await page.keyboard.type('/c');
  await page.locator('tr', {hasText: 'This gateway'}).waitFor({state: 'detached'});
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await sees(page, 'h1:focus', /^c$/);
  await page.keyboard.type('gd');
  await sees(page, '.verdict', 'Shared memory');

  const dark = await background();
  await press(page, 'Theme: system');
  await page.reload();
  await sees(page, 'button', 'Theme: light');
  assert.notEqual(await background(), dark);
}, {colorScheme: 'dark'});

pageTest('signing in takes the right token only, and a read token changes nothing', async (page) => {
  writeFileSync(join(demo.folder, 'read-token'), 'a-token-that-only-reads-things', {mode: 0o600});
  await demo.addGateway('lone', {'read-token-file': join(demo.folder, 'read-token'), 'export': `data=${demo.file('a', '')}`});
  // As off loopback, where a request without a token is refused.
  await page.route('**/v1/**', (route) => route.continue({headers: {authorization: 'none', ...route.request().headers()}}));
  await visit(page, 'transfers', 'lone');
  await sees(page, 'h1', 'Signed out');
  await typeToken(page, 'wrong');
  await sees(page, '[role=alert]', 'not this gateway’s token');
  await typeToken(page, ' a-token-that-only-reads-things ');
  await sees(page, '.empty', 'No transfers yet');
  await visit(page, 'transfers/new', 'lone');
  await sees(page, '.notice', 'You can look, but not start a transfer');
  assert(await page.getByRole('button', {name: 'Start the transfer'}).isDisabled());
  await visit(page, 'names', 'lone');
  await sees(page, '.notice', 'need the write token');
  await press(page, 'Sign out');
  await sees(page, 'h1', 'Signed out');

  await page.goto(`${demo.urls.a}/#token=not-the-token`);
  await sees(page, '.notice', 'You were signed out');
}, {failures: /status of 40[13]/});

pageTest('a thousand nodes are listed a page at a time, and searched', async (page) => {
  await demo.addGateway('head', {peer: `n[1-1000]=http://${demo.host}:9/{node}`});
  await visit(page, 'cluster', 'head');
  await sees(page, '.tally', 'Unreachable1,000');
  assert.equal(await page.locator('.map a').count(), 1001);
  assert.deepEqual((await page.locator('tbody a').allInnerTexts()).slice(8, 11), ['n9', 'n10', 'n11']);
  await sees(page, 'footer', '50 of 1001');
  await page.getByLabel('Node or finding').fill('n777');
  await page.locator('tbody').getByRole('link', {name: 'n777'}).click();
  await sees(page, '.empty', 'cannot reach n777');
}, {failures: /status of 502/});

pageTest('a link that goes down shows without a reload, on this node and on a peer', async (page) => {
  await visit(page, 'nodes/a');
  await sees(page, '.subtitle', 'Healthy');
  await sees(page, '.legend', /Sent[\d.]+ .B\/s/);
  await sees(page, '.empty', 'Sign in to see who holds the contexts');
  demo.changeLink('a', 'down');
  await sees(page, '.verdict', 'Link down');
  await sees(page, '.timeline', /Down hfi1_0\/1/);
  demo.changeLink('a', 'up');
  await sees(page, '.timeline', /Up hfi1_0\/1/);

  await visit(page, 'cluster');
  await sees(page, 'tbody tr:last-child', /^c.*Healthy/);
  demo.changeLink('c', 'down');
  await sees(page, 'tbody tr:first-child', /^c.*Critical/);
  await page.locator('tbody a').first().click();
  await sees(page, '.verdict', 'What to do');
  await sees(page, '.subtitle', 'read through a');
});

pageTest('the page outlives a restart of its gateway, and of a peer', async (page) => {
  await visitSignedIn(page, 'transfers');
  await sees(page, 'tr', 'a:data/sample');
  const startA = await demo.stopGateway('a');
  await sees(page, '[role=alert]', 'Disconnected since');
  await sees(page, '.stale tr', 'a:data/sample');
  await startA();
  await sees(page, '.connection', 'Live');
  await demo.call('a', '/v1/transfers', 'POST', {source: 'a:data/sample', destination: 'b:data/after-the-restart'});
  await sees(page, 'tr', /after-the-restart.*Succeeded/);

  await visit(page, 'cluster');
  await sees(page, 'tr', /^b.*Healthy/);
  const startB = await demo.stopGateway('b');
  await sees(page, 'tr', /^b.*Unreachable.*Stale: last heard/);
  await startB();
  await sees(page, 'tr', /^b.*Healthy/);
}, {failures: /net::ERR_|status of 503/});
