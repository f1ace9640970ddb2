// The demo's three gateways and a headless Chromium, for the tests and the screenshots.
// BUILD names the build folder; CHROMIUM may name the browser.
import assert from 'node:assert/strict';
import {execFileSync, spawn} from 'node:child_process';
import {randomInt} from 'node:crypto';
import {once} from 'node:events';
import {existsSync, mkdirSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {dirname, join, resolve} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';
import {chromium} from 'playwright-core';

export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);
/** A name for the demo's address. The browser treats it as another machine's, and so as insecure. */
export const REMOTE_HOST = 'gateway.test';
export const SCRIPTS = fileURLToPath(new URL('../../scripts', import.meta.url));
export const BUILD = resolve(process.env.BUILD ?? 'build');
const LSAN_OPTIONS = `print_suppressions=0:suppressions=${SCRIPTS}/../tests/leaks.supp:include_if_exists=${SCRIPTS}/../tests/%b.sanitizer`;

/** @param {() => unknown} condition */
export async function until(condition) {
  for (const end = Date.now() + PATIENCE_MS; !await condition(); await sleep(20)) {
    assert(Date.now() < end, `timed out waiting for ${condition}`);
  }
}

/** @param {string} host the demo's */
export const launchBrowser = (host) => chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium || command -v chromium-browser'], {encoding: 'utf8'}).trim(),
  args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', `--host-resolver-rules=MAP ${REMOTE_HOST} ${host}`],
});

export class Demo {
  folder = mkdtempSync(join(tmpdir(), 'psmgate-web-'));
  /** A loopback address of its own, so that no port is contended. */
  host = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  /** @type {Record<string, string>} */
  urls = {};
  token = '';
  /** @type {import('node:child_process').ChildProcess[]} */
  #children = [];
  /** @type {Record<string, string> | undefined} */
  #variables;

  /**
   * @param {string} name of its log
   * @param {string[]} command
   * @param {Record<string, string>} [variables]
   */
  spawn(name, [program, ...args], variables) {
    const log = openSync(join(this.folder, `${name}.log`), 'a');
    const child = spawn(program, args, {stdio: ['pipe', log, log], env: {...process.env, LSAN_OPTIONS, ...variables}});
    this.#children.push(child);
    return child;
  }

  /** @param {string} path */
  read = (path) => readFileSync(join(this.folder, path), 'utf8');

  /** @param {Record<string, string>} [variables] for the demo and its gateways */
  async start(variables) {
    this.#variables = variables;
    const demo = this.spawn('demo', [`${SCRIPTS}/demo`], {BUILD, KEEP: join(this.folder, 'demo'), HOST: this.host, MIB: '2', HFI: '0', ...variables});
    await until(() => existsSync(join(this.folder, 'demo/urls')) || (demo.exitCode !== null && assert.fail(this.read('demo.log'))));
    this.urls = Object.fromEntries(this.read('demo/urls').trim().split('\n').map((line) => line.split(' ')));
    this.token = this.read('demo/token');
  }

  /**
   * The URL of a gateway, which may be yet to start.
   * @param {string} name
   */
  urlOf = (name) => this.urls[name] ??= `http://${this.host}:${7500 + Object.keys(this.urls).length}`;

  /**
   * Starts one more gateway, with no peers or transports but those in `settings`.
   * @param {string} name
   * @param {Record<string, string>} [settings] by flag
   * @param {string[]} [launcher] words to put before the command
   */
  async addGateway(name, settings, launcher = []) {
    const flags = Object.entries({
      'node-name': name, 'listen': new URL(this.urlOf(name)).host, 'state-dir': join(this.folder, name),
      'token-file': join(this.folder, 'demo/token'), 'transports': 'none', 'name-server': 'no', ...settings,
    }).flatMap(([flag, value]) => [`--${flag}`, value]);
    const child = this.spawn(name, [...launcher, `${BUILD}/bin/psmgate`, 'serve', ...flags]);
    await until(() => child.exitCode === null ? this.#answers(name) : assert.fail(this.read(`${name}.log`)));
  }

  /** @param {string} name */
  #answers = (name) => fetch(`${this.urls[name]}/healthz`).then(({ok}) => ok, () => false);

  /**
   * Stops one of the demo's gateways, and gives a function that starts it again as it was.
   * @param {string} name
   */
  async stopGateway(name) {
    const {pid} = await this.call(name, '/v1/node');
    const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1);
    process.kill(pid);
    await until(() => !existsSync(`/proc/${pid}`));
    return async () => {
      this.spawn(`${name}-again`, command, this.#variables);
      await until(() => this.#answers(name));
    };
  }

  /**
   * @param {string} name
   * @param {string} path
   * @param {string} [method]
   * @param {object} [body]
   */
  async call(name, path, method, body) {
    const response = await fetch(this.urls[name] + path, {method, body: JSON.stringify(body),
      headers: {'Authorization': `Bearer ${this.token}`, 'Content-Type': 'application/json'}});
    const text = await response.text();
    assert(response.ok, text);
    return text && JSON.parse(text);
  }

  /**
   * @param {string} name
   * @param {string} path below its export
   */
  file = (name, path) => join(this.folder, 'demo', name, 'data', path);

  /**
   * @param {string} name
   * @param {string} path
   * @param {string | Buffer} content
   */
  write(name, path, content) {
    mkdirSync(dirname(this.file(name, path)), {recursive: true});
    writeFileSync(this.file(name, path), content);
  }

  /**
   * @param {string} name
   * @param {'down' | 'up' | 'congest' | 'calm'} change
   */
  changeLink(name, change) {
    execFileSync(`${SCRIPTS}/sample-sysfs`, [change, join(this.folder, 'demo', name, 'sys')]);
  }

  /** Gives all that the gateways logged. */
  async stop() {
    const running = this.#children.filter(({exitCode, signalCode}) => exitCode === null && !signalCode);
    await Promise.all(running.map((child) => child.kill() && once(child, 'exit')));
    const logs = ['.', 'demo'].filter((folder) => existsSync(join(this.folder, folder))).flatMap((folder) =>
      readdirSync(join(this.folder, folder)).filter((file) => file.endsWith('.log')).map((file) => this.read(join(folder, file))));
    rmSync(this.folder, {recursive: true, force: true});
    return logs.join('\n');
  }
}
