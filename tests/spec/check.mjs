// Checks that openapi.yaml and the router list the same routes, and that every reply that the
// tests recorded fits the spec. Usage: node check.mjs PSMGATE REPLIES [--partial]
import {execFileSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import {parse} from 'yaml';

const [program, repliesFile, partial] = process.argv.slice(2);
const spec = parse(readFileSync(new URL('../../openapi.yaml', import.meta.url), 'utf8'));
const faults = new Set();

const pointer = (...steps) =>
  steps.map((step) => '/' + encodeURIComponent(step.replaceAll('/', '~1'))).join('');
const resolve = (item) =>
  item.$ref ? item.$ref.split('/').slice(1).reduce((at, step) => at[step], spec) : item;

const routes = execFileSync(program, ['reference', 'routes'], {encoding: 'utf8'})
  .trim().split('\n').map((line) => {
    const [method, pattern, access, query] = line.split(' ');
    const source = pattern.replace(/\/\{\w+\.\.\.\}/, '(/.*)?').replace(/\{\w+\}/g, '[^/]+');
    return {method, path: pattern.replace('...', ''), access, matcher: new RegExp(`^${source}$`, 's'),
      query: (query ?? '').split('|').filter(Boolean).sort().join()};
  });

function compareRoutes() {
  const inRouter = routes.map((r) => `${r.method} ${r.path} ${r.access} ?${r.query}`);
  const inSpec = Object.entries(spec.paths).flatMap(([path, item]) =>
    Object.entries(item).filter(([key]) => key !== 'parameters').map(([method, operation]) => {
      const query = [...item.parameters ?? [], ...operation.parameters ?? []].map(resolve)
        .filter((parameter) => parameter.in === 'query').map(({name}) => name).sort().join();
      return `${method.toUpperCase()} ${path} ${operation['x-access']}${operation['x-users'] ? '+users' : ''} ?${query}`;
    }));
  for (const route of inRouter.filter((r) => !inSpec.includes(r))) faults.add(`only in the router: ${route}`);
  for (const route of inSpec.filter((r) => !inRouter.includes(r))) faults.add(`only in the spec: ${route}`);
}

// Closes the object schemas, so that a field that the spec does not name is a fault.
function close(schema, inAllOf = false) {
  if (typeof schema !== 'object' || schema === null) return;
  for (const [key, value] of Object.entries(schema)) {
    if (key === 'allOf') value.forEach((part) => { resolve(part)['x-part'] = true; close(part, true); });
    else if (key === 'properties') Object.values(value).forEach((property) => close(property));
    else close(value);
  }
  if ((schema.properties || schema.allOf) && !inAllOf && !('additionalProperties' in schema)) closed.push(schema);
}
const closed = [];
close(spec);
for (const schema of closed.filter((s) => !s['x-part'])) schema.unevaluatedProperties = false;

const ajv = new Ajv({strict: false, validateSchema: false});
addFormats(ajv);
ajv.addSchema(spec, 'spec');

function checkReply({method, path, status, type, body}) {
  const verb = method === 'HEAD' ? 'GET' : method;
  const route = routes.find((r) => r.method === verb && r.matcher.test(path.split('?')[0]));
  const responses = route && spec.paths[route.path]?.[verb.toLowerCase()]?.responses;
  const name = `${method} ${route?.path ?? '(no route)'} ${status}`;
  let where = '#/components/responses/Problem';
  if (responses) {
    const key = responses[status] || status < 400 ? String(status) : 'default';
    if (!responses[key]) return faults.add(`${name}: the spec lacks this status`);
    where = responses[key].$ref ?? '#' + pointer('paths', route.path, verb.toLowerCase(), 'responses', key);
    route.succeeded ||= status < 300;
  }
  const response = where.split('/').slice(1)
    .reduce((at, step) => at[decodeURIComponent(step).replaceAll('~1', '/')], spec);
  const mediaType = type.split(';')[0];
  const content = response.content?.[mediaType] ?? response.content?.['*/*'];
  if (!content) return mediaType || response.content ? faults.add(`${name}: the spec lacks '${mediaType}'`) : null;
  if (!content.schema || !mediaType.includes('json') || method === 'HEAD') return null;
  const validate = ajv.getSchema('spec' + where + pointer('content', mediaType, 'schema'));
  if (validate(body)) return null;
  const [{instancePath, message, params}] = validate.errors;
  return faults.add(`${name}: ${instancePath.replace(/\d+/g, 'N')} ${message} ${JSON.stringify(params)}`);
}

compareRoutes();
const replies = readFileSync(repliesFile, 'utf8').split('\n').filter(Boolean);
replies.forEach((line) => checkReply(JSON.parse(line)));
for (const {method, path, succeeded} of routes) {
  if (!succeeded && !partial && path !== '/v1/events') faults.add(`no test had a good reply from ${method} ${path}`);
}
faults.forEach((fault) => console.error(fault));
console.log(`spec: ${routes.length} routes and ${replies.length} replies checked, ${faults.size} faults`);
process.exitCode = faults.size ? 1 : 0;
