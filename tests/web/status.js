// What the views say is so now, and what they offer works.
import assert from 'node:assert/strict';
import {execFile} from 'node:child_process';
import {promisify} from 'node:util';
import {browse, demo, pageTest, press, sees, seesNo, typeEnds, typeToken, visit, visitSignedIn} from './pages.js';

pageTest('a name is published, replaced and removed, and may look like an address', async (page) => {
  const publish = async (/** @type {string} */ address, name = '0xbeef') => {
    await page.getByLabel('New name').fill(name);
    await page.getByLabel('Its address').fill(address);
    await press(page, 'Publish');
  };
  await visitSignedIn(page, 'names');
  await page.getByPlaceholder('300').waitFor();
  await publish('0x70b02', 'old/../new');
  await sees(page, '[role=alert]', "'old/../new' is not a name");
  await publish('0x70b02');
  await page.getByRole('link', {name: '0xbeef'}).click();
  await sees(page, '.address', '70b02');
  await publish('0x80b02');
  await press(page, 'Replace it');
  await sees(page, '.address', '80b02');
  await sees(page, 'tr', '80b02');
  await press(page, 'Remove 0xbeef');
  await press(page, 'Remove the name');
  await sees(page, '.card:has([name=resolve])', 'Not found');
}, {failures: /status of 4(00|04|12)/});

pageTest('an error goes with its cause, and a second Enter does not sign out', async (page) => {
  await visit(page, 'transfers/new');
  await page.keyboard.press('c');
  await sees(page, 'dialog pre', '/v1/node');
  await press(page, 'Close');
  const signIn = page.locator('.session').getByRole('button', {name: 'Sign in'});
  const padlock = await signIn.locator('path').getAttribute('d');
  await signIn.click();
  await typeToken(page, 'wrong');
  await sees(page, '[role=alert]', 'not this gateway’s token');
  await page.getByLabel('Token').fill(demo.token);
  assert.equal(await page.getByRole('alert').count(), 0, 'it goes at once, and not with the next poll');
  await page.keyboard.press('Enter');
  await sees(page, '.caller', 'Administrator');
  await page.keyboard.press('Enter');
  assert.notEqual(await page.getByRole('button', {name: 'Sign out'}).locator('path').getAttribute('d'), padlock);

  await typeEnds(page, 'a:data/sample', 'x:data/sample');
  await press(page, 'Start the transfer');
  await sees(page, '[role=alert]', "no peer named 'x'");
  await page.locator('[name=destination]').fill('b:data/sample');
  await seesNo(page, '[role=alert]');
  await page.locator('[name=source]').fill('a:data/absent');
  await press(page, 'Start the transfer');
  await sees(page, '[role=alert]', 'absent');
  await browse(page, 'Source', 'data', 'sample');
  await seesNo(page, '[role=alert]');
}, {failures: /status of 40[014]/});

pageTest('Paths takes a unit as it prints it, draws nothing to nobody, and keeps what it measured', async (page) => {
  const {ports: [{lid}]} = await demo.call('b', '/v1/units/hfi1_0');
  await visitSignedIn(page, `paths?unit=hfi1_0/1&dest=${lid}`);
  await sees(page, '.path-group', /hfi1_0\/1.*b/);
  await visit(page, 'paths?dest=999');
  await sees(page, '.empty', 'No known port has LID');
  await visit(page, 'paths?dest=c&unit=hfi1_7');
  await press(page, 'Probe');
  await sees(page, '.stat', /Bandwidth[\d.]+ .B\/s/);
  await visit(page, 'paths?dest=b&unit=hfi1_7');
  await sees(page, '.stat', 'Earlier probes are not known');
  await page.goBack();
  await sees(page, '.stat', /Bandwidth[\d.]+ .B\/s/);
}, {failures: /status of 40[04]/});

pageTest('the API is searched by what it does, and each example works in a shell', async (page) => {
  await visit(page, 'api?q=upload');
  await sees(page, '.operation', /^PUT\/v1\/files/);
  await visit(page, 'api?q=broadcast&op=createTransfer');
  await sees(page, 'td', 'destination required');
  await visit(page, 'api?op=resolve');
  await sees(page, 'td', 'or SourceAddress');

  const examples = await page.evaluate(async () => {
    const found = [];
    location.hash = '#/api';
    await new Promise((done) => addEventListener('hashchange', done, {once: true}));
    for (const href of [...document.querySelectorAll('.operation > a')].map((link) => link.getAttribute('href'))) {
      location.replace(href);
      await new Promise((done) => addEventListener('hashchange', done, {once: true}));
      found.push({name: href.split('=')[1], command: document.querySelector('.snippet pre')?.textContent});
    }
    return found;
  });
  assert.deepEqual(examples.filter(({command}) => !command).map(({name}) => name), ['call']);
  // These examples are well formed, and the demo lacks what they need: a user, an SA, a failed transfer.
  const refusals = {createToken: /^40[34]$/, retryTransfer: /^409$/, rescanSubnet: /^(202|503)$/,
    listSubnetNodes: /^503$/, listVirtualFabrics: /^503$/};
  // What makes a thing comes before what reads it, and a drain just before its undoing.
  const order = ['PUT', 'POST', 'PATCH', undefined, 'drain', 'DELETE'];
  const rank = ({command}) => order.indexOf(/POST .*\/v1\/drain'/.test(command) ? 'drain' : / -X (\w+)/.exec(command)?.[1]);
  const {transfers: [transfer]} = await demo.call('a', '/v1/transfers?state=succeeded');
  const ids = {transfers: transfer.id};
  const wrong = [];
  for (const {name, command} of examples.filter((example) => example.command).sort((a, b) => rank(a) - rank(b))) {
    const kind = /\/v1\/([\w-]+)/.exec(command)?.[1];
    // The event stream has no end.
    const {stdout} = await promisify(execFile)('sh', ['-c', `${command} -w '\\n%{http_code}' ${name === 'getEvents' ? '-m 0.5 || true' : ''}`],
      {env: {PATH: process.env.PATH, PSMGATE_TOKEN: demo.token, ID: ids[kind]}});
    if (!(refusals[name] ?? /^2/).test(stdout.slice(-3))) wrong.push(`${command}\n${stdout}`);
    else if (name.startsWith('create')) ids[kind] ??= JSON.parse(stdout.slice(0, -3)).id;
  }
  assert.deepEqual(wrong, []);
  assert.equal((await demo.call('a', '/v1/drain')).drained, false);
});
