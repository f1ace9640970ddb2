// What the browser tests share: one demo, one browser, and the steps that a user takes.
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {after, before, test} from 'node:test';
import {Demo, launchBrowser, PATIENCE_MS, REMOTE_HOST} from './demo.js';

/** @typedef {import('playwright-core').Page} Page */

export const HTML_NAME = '<img src=x onerror=alert(1)>&amp;.txt';

export const demo = new Demo();
/** A mark here holds all the demo's nodes, as Slurm's prolog would on each. */
export const JOBS = join(demo.folder, 'demo-jobs');
/** @type {import('playwright-core').Browser} */
let browser;
/** @type {Page[]} Pages whose test has passed. A new one costs a process, and twice the time. */
const spare = [];

before(async () => {
  const fast = {PSMGATE_SAMPLE_INTERVAL: '0.2', PSMGATE_SUMMARY_MAX_AGE: '0.2', PSMGATE_LOG_LEVEL: 'debug', PSMGATE_JOB_DIR: JOBS};
  await Promise.all([demo.start(fast), launchBrowser(demo.host).then((launched) => (browser = launched))]);
});

after(async () => {
  await browser?.close();
  const logs = await demo.stop();
  assert.doesNotMatch(logs, /Sanitizer|runtime error:/);
  assert.doesNotMatch(logs.replace(/^The dashboard: .*/m, ''), new RegExp(demo.token));
});

/**
 * Signs a page out of the demo, and keeps it for another test.
 * @param {Page} page
 */
async function keep(page) {
  page.removeAllListeners();
  // With no icon named, the browser would ask for one during the next test.
  await page.route('**/blank', (route) => route.fulfill({contentType: 'text/html', body: '<link rel=icon href=data:,>'}));
  await page.goto(`${demo.urls.a}/blank`);
  await page.evaluate(() => sessionStorage.clear());
  await page.unrouteAll({behavior: 'ignoreErrors'});
  spare.push(page);
}

/**
 * A test with a page to itself. It also fails on a console error, a dialog, or a request that
 * goes elsewhere or has the token in its URL. Chromium itself logs each request that fails, and no
 * page can stop that: `failures` matches those that the test provokes.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} body
 * @param {{failures?: RegExp, skip?: string | false} & import('playwright-core').BrowserContextOptions} [options]
 */
export function pageTest(name, body, {failures, skip, ...options} = {}) {
  test(name, {skip}, async () => {
    const plain = !Object.keys(options).length;
    const page = plain && spare.pop() || await browser.newPage(options);
    const faults = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('dialog', (dialog) => faults.push(dialog.message()));
    page.on('console', (message) => {
      const provoked = message.text().startsWith('Failed to load resource') && failures?.test(message.text());
      if (['error', 'warning'].includes(message.type()) && !provoked) faults.push(`${message.text()} ${message.location().url}`);
    });
    page.on('request', (request) => {
      const {hostname, pathname, search} = new URL(request.url());
      if (![demo.host, REMOTE_HOST].includes(hostname) || (pathname + search).includes(demo.token)) faults.push(request.url());
    });
    try {
      await body(page);
    } catch (error) {
      console.error(faults, await page.locator('body').innerText());
      await page.close();
      throw error;
    }
    await (plain ? keep(page) : page.close());
    assert.deepEqual(faults, []);
  });
}

/** @type {(page: Page, link: string, gateway?: string) => Promise<unknown>} */
export const visit = (page, link, gateway = 'a') => page.goto(`${demo.urls[gateway]}/#/${link}`);
/** @type {(page: Page, name: string | RegExp) => Promise<void>} */
export const press = (page, name) => page.getByRole('button', {name, exact: true}).last().click();
/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
export const sees = (page, selector, text) => page.locator(selector, {hasText: text}).first().waitFor();
/** @param {Page} page */
export const settled = (page) => page.waitForFunction(() => document.querySelector('.card') && !document.querySelector('.skeleton'));

/** @type {(page: Page, link: string, gateway?: string) => Promise<void>} */
export async function visitSignedIn(page, link, gateway = 'a') {
  await page.goto(`${demo.urls[gateway]}/#token=${demo.token}`);
  await page.waitForURL(/#\/cluster$/);
  await visit(page, link, gateway);
}

/** @type {(page: Page, token: string) => Promise<void>} */
export async function typeToken(page, token) {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

/** @type {(page: Page, source: string, destination: string) => Promise<void>} */
export async function typeEnds(page, source, destination) {
  await page.locator('[name=source]').fill(source);
  await page.locator('[name=destination]').fill(destination);
}

/** @type {(page: Page, name: string) => Promise<void>} */
export const follow = (page, name) => page.getByRole('main').getByRole('link', {name, exact: true}).click();

/** @type {(page: Page, pane: string, ...names: string[]) => Promise<void>} */
export async function browse(page, pane, ...names) {
  const entries = page.getByRole('group', {name: `${pane} browser`}).getByRole('listitem');
  for (const name of names) await entries.getByText(name, {exact: true}).click();
}

/** @type {(page: Page, selector: string, text?: string | RegExp) => Promise<void>} */
export const seesNo = (page, selector, text) => page.locator(selector, {hasText: text}).first().waitFor({state: 'detached'});
