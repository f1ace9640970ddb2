// Photographs every view of the demo: light, dark and at a phone's width.
// Usage: BUILD=build node tests/web/screenshots.js FOLDER [PATTERN]
// readme.png among them is the picture in docs/dashboard.png.
import {randomBytes} from 'node:crypto';
import {Demo, launchBrowser, until} from './demo.js';

const [folder, pattern = ''] = process.argv.slice(2);
const SCREENS = {
  light: {colorScheme: 'light', viewport: {width: 1360, height: 860}},
  dark: {colorScheme: 'dark', viewport: {width: 1360, height: 860}},
  phone: {colorScheme: 'light', viewport: {width: 390, height: 800}},
};

/**
 * Gives the views something to show, and returns their links.
 * @param {Demo} demo
 */
async function stage(demo) {
  for (let shard = 0; shard < 8; shard++) demo.write('a', `climate/2026/shard-${shard}.nc`, randomBytes(8 << 20));
  demo.write('c', 'inputs/mesh.h5/in-the-way', '');
  demo.write('a', 'inputs/mesh.h5', randomBytes(1 << 20));
  demo.write('a', 'inputs/params.yaml', 'steps: 400\n');
  await demo.call('a', '/v1/names/solver/rank0', 'PUT', {address: '0x100b02', service: 7, ttl: 900, metadata: {job: 48213}});
  await demo.call('a', '/v1/names/viz', 'PUT', {address: 'fi_sockaddr_in://127.0.0.1:4000'});
  const failed = await demo.call('a', '/v1/transfers?wait=60', 'POST', {source: 'a:data/inputs', destination: 'b,c:data/inputs'});
  const running = await demo.call('a', '/v1/transfers', 'POST', {source: 'a:data/climate', destination: 'b,c:data/climate', rate_limit: 6e5});
  demo.write('b', 'inputs/old.yaml', '');
  const plan = await demo.call('a', '/v1/transfers?wait=60', 'POST', {source: 'a:data/inputs', destination: 'b:data/inputs', delete: true, dry_run: true});
  const links = await demo.call('a', '/v1/link-tests?wait=60', 'POST', {nodes: 'a,b,c'});
  demo.changeLink('b', 'congest');
  demo.changeLink('c', 'down');
  await until(async () => (await demo.call('b', '/v1/units/hfi1_0/ports/1/history')).times.length > 3);
  return {
    'cluster': 'cluster', 'node': 'nodes/b', 'node-down': 'nodes/c?range=hour', 'paths': 'paths?dest=b', 'paths-empty': 'paths',
    'transfers': 'transfers', 'transfer-new': 'transfers/new', 'transfer-running': `transfers/${running.id}`,
    'transfer-failed': `transfers/${failed.id}`, 'names': 'names?resolve=solver/rank0', 'doctor': 'doctor?peer=c',
    'plan': `transfers/${plan.id}`, 'report': 'report?nodes=a,b,c&from=2m', 'links': `links/${links.id}`, 'switches': 'cluster?by=switch',
    'api': 'api?q=transfer&op=createTransfer',
  };
}

const demo = new Demo();
const browser = await launchBrowser(demo.host);
try {
  await demo.start();
  const views = await stage(demo);
  for (const [screen, options] of Object.entries(SCREENS)) {
    const page = await browser.newPage(options);
    page.on('pageerror', (error) => console.error(error));
    await page.goto(`${demo.urls.a}/#token=${demo.token}`);
    for (const [view, link] of Object.entries(views).filter(([name]) => `${name}-${screen}`.match(pattern))) {
      await page.goto(`${demo.urls.a}/#/${link}`);
      await page.waitForFunction(() => document.querySelector('.card') && !document.querySelector('.skeleton'));
      await page.screenshot({path: `${folder}/${view}-${screen}.png`, fullPage: true, animations: 'disabled'});
      if (view === 'cluster' && screen === 'dark') await page.screenshot({path: `${folder}/readme.png`});
    }
    await page.close();
  }
} finally {
  await browser.close();
  await demo.stop();
}
