// Gateways in surroundings that the demo lacks. These tests mostly wait, so they run side by side.
import assert from 'node:assert/strict';
import {execFileSync, spawnSync} from 'node:child_process';
import {randomBytes} from 'node:crypto';
import {once} from 'node:events';
import {chmodSync, chownSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync} from 'node:fs';
import {createServer} from 'node:net';
import {join} from 'node:path';
import {describe} from 'node:test';
import {BUILD, REMOTE_HOST, SCRIPTS, until} from './demo.js';
import {demo, follow, pageTest, press, sees, seesNo, typeToken, visit, visitSignedIn} from './pages.js';

const TESTS = `${SCRIPTS}/../tests`;
const NOBODY = 65534;

/** @param {string[]} steps */
const inFolder = (...steps) => join(demo.folder, ...steps);
/** @param {string} command */
const shell = (command) => execFileSync('sh', ['-c', command], {encoding: 'utf8'}).trim();
const clusterKey = () => ({'cluster-key-file': inFolder('demo/cluster.key')});

/** A port that is free on every address. */
async function freePort() {
  const server = createServer().listen(0);
  await once(server, 'listening');
  const {port} = server.address();
  await once(server.close(), 'close');
  return port;
}

describe('beyond the demo', {concurrency: 4}, () => {
  pageTest('a hung node is not shown as healthy, and the doctor follows it', async (page) => {
    const {pid} = await demo.call('c', '/v1/node');
    await visit(page, 'nodes/c');
    await sees(page, '.subtitle', 'Healthy');
    process.kill(pid, 'SIGSTOP');
    try {
      await page.locator('.subtitle', {hasText: /Unreachable.*Last heard at/}).waitFor({timeout: 20_000});
      await seesNo(page, '.legend');
      assert.equal(await page.getByRole('main').getByRole('link', {name: 'Doctor'}).getAttribute('href'), '#/doctor?peer=c');
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await visit(page, 'doctor?peer=c');
    await sees(page, '.card header', /run at \d\d:\d\d:\d\d/);
    await sees(page, '.verdict', 'c answers');
    const start = await demo.stopGateway('c');
    await seesNo(page, '.verdict', 'c answers');
    await visit(page, 'doctor?node=c');
    await sees(page, '.notice', 'c does not answer');
    await sees(page, '.verdict.critical', 'What to do');
    await start();
  }, {failures: /status of 50[234]/});

  pageTest('the errors of Paths, of a probe and of a pane go when their cause is mended', async (page) => {
    await demo.call('b', '/v1/drain', 'POST');
    await visitSignedIn(page, 'paths?dest=b');
    await press(page, 'Probe');
    await sees(page, '[role=alert]', 'b is drained');
    await demo.call('b', '/v1/drain', 'DELETE');
    await seesNo(page, '[role=alert]');

    let start = await demo.stopGateway('b');
    await visit(page, 'paths?node=b&dest=a');
    await sees(page, '.empty', 'a cannot reach b');
    await start();
    await sees(page, '.path-group', /^b/);

    await visit(page, 'paths?dest=b');
    start = await demo.stopGateway('b');
    await press(page, 'Probe');
    await sees(page, '[role=alert]', 'a cannot reach b');
    await start();
    await seesNo(page, '[role=alert]');

    await page.route('**/v1/files?node=b', (route) => route.abort(), {times: 1});
    await visit(page, 'transfers/new');
    await sees(page, '.browser .empty', 'does not answer');
    await seesNo(page, '.browser .empty');
  }, {failures: /status of 50[23]|ERR_FAILED/});

  pageTest('a node opens on its faulty unit, charts each burst of errors, and links its remedies', async (page) => {
    const tree = inFolder('rails-sys');
    const unit = (/** @type {number} */ number, /** @type {string} */ file) => `${tree}/class/infiniband/hfi1_${number}/${file}`;
    execFileSync(`${SCRIPTS}/sample-sysfs`, ['make', tree, '3', '2']);
    writeFileSync(unit(1, 'nfreectxts'), '0\n');
    await demo.addGateway('rails', {'sysfs-root': tree, 'sample-interval': '1.5', 'history-step': '1.5'});
    await visit(page, 'nodes', 'rails');
    await sees(page, 'tr', /hfi1_1\/1.*Shown below/);
    await sees(page, '.legend', /All kinds0/);
    // Each burst is ten times the last, and lasts for one sample.
    for (const [total, rate] of [[150, /All kinds(\d\d|1[0-4]\d)[./]/], [1650, /All kinds(\d{3}|1(\.\d+)?k)\//], [16650, /All kinds(\d|1\d)(\.\d+)?k/]]) {
      const shown = await page.locator('.legend', {hasText: 'All kinds'}).innerText();
      writeFileSync(unit(1, 'ports/1/counters/port_rcv_errors'), `${total}\n`, {flag: 'r+'});
      await until(async () => await page.locator('.legend', {hasText: 'All kinds'}).innerText() !== shown);
      await sees(page, '.legend', rate);
    }
    // The fourth comes and goes while another view is shown.
    await visit(page, 'api', 'rails');
    writeFileSync(unit(1, 'ports/1/counters/port_rcv_errors'), '9016650\n', {flag: 'r+'});
    await until(async () => (await demo.call('rails', '/v1/units/hfi1_1/ports/1/history')).series.errors_per_second.slice(0, -1).some((rate) => rate > 1e6));
    await page.goBack();
    await sees(page, '.chart:has-text("All kinds") .y-axis', 'M/s');
    assert.doesNotMatch(await page.locator('.remedy').allInnerTexts().then(String), /[{}]/);
    assert.equal(await page.getByRole('link', {name: 'Context holders'}).getAttribute('href'), '#/nodes/rails?port=hfi1_1/1&card=Context+holders');

    for (const name of ['hfi1_0', 'hfi1_1']) execFileSync(`${SCRIPTS}/sample-sysfs`, ['down', tree, name]);
    await sees(page, '.stat', 'Free contexts–No unit is active');
    await sees(page, '.evidence', 'lid 4108');
  });

  pageTest('on software adapters, a transfer tells of congestion, a fallback and shared storage', async (page) => {
    const host = (/** @type {string} */ name) => inFolder('hosts', name);
    const set = (/** @type {string} */ name, /** @type {string} */ file, /** @type {number} */ value) =>
      writeFileSync(`${host(name)}/sys/class/infiniband/hfi1_0/switches/${file}`, `${value}\n`);
    mkdirSync(inFolder('common'));
    await Promise.all([['p', 'q'], ['q', 'p']].map(([name, peer], index) => {
      execFileSync(`${TESTS}/adapter/make-host`, [host(name), String(index + 1)]);
      set(name, 'memlock', 0);
      mkdirSync(`${host(name)}/data`);
      return demo.addGateway(name, {...clusterKey(), 'peer': `${peer}=${demo.urlOf(peer)}`, 'transports': 'psm2',
        'export': `data=${host(name)}/data,common=${inFolder('common')}`,
        'sysfs-root': `${host(name)}/sys`, 'dev-root': `${host(name)}/dev`, 'congestion-becn-rate': '1', 'sample-interval': '0.5'},
      ['env', `LD_LIBRARY_PATH=${BUILD}/test-bin`, 'LD_PRELOAD=libsoftware_adapter.so', 'ASAN_OPTIONS=verify_asan_link_order=0', `SOFTWARE_ADAPTER=${host(name)}`]);
    }));
    writeFileSync(`${host('p')}/data/x`, Buffer.alloc(64 << 20, randomBytes(4099)));
    set('q', 'fecn', 1);
    const {id} = await demo.call('p', '/v1/transfers', 'POST', {source: 'p:data/x', destination: 'q:data/x', rate_limit: 2 << 20});
    await visitSignedIn(page, `transfers/${id}`, 'p');
    await sees(page, '.notice', 'Slowed down');
    await visit(page, 'nodes/p', 'p');
    await sees(page, 'td[data-label=Contexts]', /^[1-9]$/);
    await demo.call('p', `/v1/transfers/${id}`, 'DELETE');

    // A drain closes the lane, so that the next one meets the link that is down.
    await demo.call('q', '/v1/drain', 'POST');
    await sees(page, '.empty', 'No lane is open');
    execFileSync(`${SCRIPTS}/sample-sysfs`, ['down', `${host('q')}/sys`]);
    await until(async () => !(await demo.call('q', '/v1/units/hfi1_0')).active);
    await demo.call('q', '/v1/drain', 'DELETE');
    writeFileSync(`${host('p')}/data/y`, 'small');
    const next = await demo.call('p', '/v1/transfers', 'POST', {source: 'p:data/y', destination: 'q:data/y'});
    await visit(page, `transfers/${next.id}`, 'p');
    await sees(page, '.notice', /Fell back to psm2\/shm:.*link of hfi1_0/);
    const shared = await demo.call('p', '/v1/transfers', 'POST', {source: 'p:data/y', destination: 'p,q:common/y'});
    await visit(page, `transfers/${shared.id}`, 'p');
    await sees(page, 'tr', /Has the storage of [pq], so nothing is sent here/);
  });

  pageTest('paths and switches come from opensm on ibsim', async (page) => {
    const folder = inFolder('subnet');
    const socket = `IBSIM_SOCKNAME=psmgate-web${process.pid}`;
    const library = shell('ls /usr/lib/*/umad2sim/libumad2sim.so');
    /** @type {(adapter: string, first?: string) => string[]} */
    const on = (adapter, first = '') => ['env', '-C', folder, `PATH=${process.env.PATH}:/usr/sbin`, socket, `SIM_HOST=${adapter}`, `LD_PRELOAD=${first} ${library}`];
    mkdirSync(folder);
    writeFileSync(`${folder}/net`, execFileSync(`${SCRIPTS}/sample-subnet`, ['4']));
    writeFileSync(`${folder}/asan.supp`, 'interceptor_via_lib:libumad2sim.so\n');
    writeFileSync(`${folder}/osm.log`, '');
    const simulator = demo.spawn('ibsim', ['env', socket, 'ibsim', '-s', `${folder}/net`]);
    await until(() => demo.read('ibsim.log').includes('simulator ready'));
    const manager = demo.spawn('opensm', [...on('h0'), 'OSM_CACHE_DIR=.', 'OSM_TMP_DIR=.', 'opensm', '-F', '/dev/null', '-f', 'osm.log', '-d2', '-l', '2']);
    try {
      await until(() => demo.read('subnet/osm.log').includes('SUBNET UP'));
      // The simulator calls every program's adapter ibsim0.
      await Promise.all([['sim', 'sim2'], ['sim2', 'sim']].map(async ([name, peer], index) => {
        const tree = `${folder}/${name}`;
        execFileSync(`${SCRIPTS}/sample-sysfs`, ['make', tree]);
        renameSync(`${tree}/class/infiniband/hfi1_0`, `${tree}/class/infiniband/ibsim0`);
        // No link has that rate, so both are troubled.
        await demo.addGateway(name, {...clusterKey(), 'sysfs-root': tree, 'path-resolution': 'sa', 'peer': `${peer}=${demo.urlOf(peer)}`,
          'min-rate-gbps': '400', 'sample-interval': '0.2'},
        [...on(`h${index + 1}`, shell(`ldd '${BUILD}/bin/psmgate' | awk '/libasan/ { print $3 }'`)), `ASAN_OPTIONS=suppressions=${folder}/asan.supp`]);
        await until(async () => (await demo.call(name, '/v1/subnet')).ports[0]?.scans);
      }));
      const {paths} = await demo.call('sim', '/v1/paths?dest=h3');
      await visit(page, 'paths?dest=h3', 'sim');
      await sees(page, '.tag', 'From the subnet administrator');
      assert.deepEqual(await page.locator('td[data-label=Path]').allInnerTexts(), paths.map(({slid, dlid}) => `${slid} → ${dlid}`));
      await visit(page, 'nodes', 'sim');
      await sees(page, '.facts', 'Cabled toleaf0 port 2');
      await visit(page, 'cluster?by=switch', 'sim');
      await sees(page, '.switches', /leaf0.*2 of 2 need attention.*sim2/);
      const suspect = '2 nodes with troubled links hang on the switch leaf0';
      await sees(page, '.notice', suspect);
      await visitSignedIn(page, 'report?nodes=sim,sim2&from=1m', 'sim');
      await sees(page, '.notice', suspect);
      await page.goto('about:blank');
      await Promise.all(['sim', 'sim2'].map((name) => demo.stopGateway(name)));
    } finally {
      // Neither ends soon without the other.
      manager.kill('SIGKILL');
      simulator.kill('SIGKILL');
    }
  });

  pageTest('a libfabric program’s name shows while the program lives', async (page) => {
    // libfabric takes its name server's port from the first two bytes of the UUID.
    const port = await freePort();
    const uuid = `${Buffer.from([port & 255, port >> 8]).toString('hex')}0000-0000-0000-0000-000000000000`;
    await demo.addGateway('fabric', {'name-server': 'yes', uuid});
    const program = demo.spawn('program', [`${TESTS}/names/with-fake-hfi`, inFolder('hfi'), demo.host, `${BUILD}/test-bin/fabric_program`, 'serve', '7'], {FI_PSM2_UUID: uuid});
    await visit(page, 'names', 'fabric');
    await sees(page, 'tr', /libfabric\/fabric\/7.*fi_addr_psmx2/);
    await page.getByRole('link', {name: 'libfabric/fabric/7'}).click();
    await sees(page, '.badge', 'Found');
    program.kill('SIGKILL');
    await sees(page, '.card:has([name=resolve])', 'Not found');
  }, {failures: /status of 404/, skip: spawnSync('unshare', ['-rm', 'true']).status !== 0 && 'needs user namespaces'});

  pageTest('off loopback the page asks for a token, and Copy works over plain HTTP', async (page) => {
    const port = await freePort();
    demo.urls.remote = `http://${demo.host}:${port}`;
    await demo.addGateway('remote', {'listen': `0.0.0.0:${port}`, 'allow-plain-http': 'yes'});
    await page.goto(`http://${REMOTE_HOST}:${port}/#/names`);
    await sees(page, 'h1', 'Signed out');
    assert.equal(await page.evaluate(() => isSecureContext), false);
    await typeToken(page, demo.token);
    await sees(page, 'h1', 'Names');
    await press(page, 'Copy as curl');
    await press(page, 'Copy');
    const command = await page.locator('.snippet', {hasText: 'Copied'}).locator('pre').innerText();
    await press(page, 'Close');
    await page.goto(`http://${REMOTE_HOST}:${port}/#/transfers/new`);
    await page.getByLabel('Exclude').press('ControlOrMeta+v');
    assert.equal(await page.getByLabel('Exclude').inputValue(), command);
  }, {failures: /status of 401/});

  pageTest('a personal token shows its user’s files and transfers, and no others', async (page) => {
    chmodSync(demo.folder, 0o711);
    mkdirSync(inFolder('homes/mine'), {recursive: true});
    mkdirSync(inFolder('homes/theirs'), {mode: 0o700});
    writeFileSync(inFolder('homes/mine/notes'), 'notes');
    chownSync(inFolder('homes/mine'), NOBODY, NOBODY);
    await demo.addGateway('login', {...clusterKey(), 'transports': 'psm2/shm', 'export': `home=${inFolder('homes')},own=${demo.file('a', '')}`,
      'user-exports': 'home', 'job-dir': inFolder('jobs')});
    await demo.call('login', '/v1/transfers', 'POST', {source: 'login:own/sample', destination: 'login:own/not-the-users', dry_run: true});
    const {token} = await demo.call('login', '/v1/tokens', 'POST', {user: 'nobody'});
    await visit(page, 'transfers/new', 'login');
    await press(page, 'Sign in');
    await typeToken(page, token);
    await sees(page, '.caller', 'nobody');
    const from = page.getByRole('group', {name: 'Source browser'});
    for (const name of ['home', 'theirs']) await from.getByText(name, {exact: true}).click();
    await sees(page, '.browser .empty', /denied/i);
    for (const name of ['home', 'mine', 'notes']) await from.getByText(name, {exact: true}).click();
    await page.locator('[name=destination]').fill('login:home/mine/copy');
    await press(page, 'Start the transfer');
    await sees(page, '.hero', 'Succeeded');
    assert.equal(readFileSync(inFolder('homes/mine/copy'), 'utf8'), 'notes');
    assert.equal(statSync(inFolder('homes/mine/copy')).uid, NOBODY);
    await visit(page, 'transfers', 'login');
    await sees(page, 'tr', /mine\/copy.*nobody/);
    assert.equal(await page.locator('tbody tr').count(), 1);

    const {transfers: [own]} = await demo.call('login', '/v1/transfers');
    const given = await demo.call('login', '/v1/transfers?wait=60', 'POST', {source: own.source, destination: own.destination, user: 'nobody', dry_run: true});
    await visit(page, `transfers/${given.id}`, 'login');
    await sees(page, '.notice', 'An administrator made this for you');
    await seesNo(page, 'button', 'Carry it out');

    await demo.call('login', '/v1/drain', 'POST');
    await visit(page, 'nodes', 'login');
    await sees(page, '.notice', 'Drained');
    await demo.call('login', '/v1/tokens?user=nobody', 'DELETE');
    await sees(page, '.notice', 'You were signed out');

    await visitSignedIn(page, `transfers/${own.id}`, 'login');
    await follow(page, 'Copy again');
    assert.equal(await page.getByLabel('As the user').inputValue(), 'nobody');
  }, {failures: /status of 40[13]/, skip: process.getuid() !== 0 && 'acting as a user needs root'});
});
