// The API reference, drawn from the gateway's own openapi.yaml.
import {absolute, asCurl} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {linkWith, queryText} from '../lib/place.js';
import {read} from '../lib/store.js';
import {snippet} from '../parts/dialogs.js';
import {loaded} from '../parts/loaded.js';
import {button, card, empty, mono, muted, searchBox, table, tag} from '../parts/widgets.js';

/**
 * The parts of OpenAPI's objects that are shown, in one loose type.
 * @typedef {{
 *   $ref?: string, name?: string, in?: string, description?: string, type?: string | string[], default?: unknown,
 *   required?: boolean | string[], enum?: unknown[], example?: unknown, examples?: unknown[], schema?: Part, items?: Part,
 *   allOf?: Part[], oneOf?: Part[], anyOf?: Part[], properties?: Record<string, Part>, content?: Record<string, Part>,
 * }} Part
 * @typedef {{
 *   tags: string[], summary: string, description?: string, operationId: string, 'x-access': keyof typeof ACCESS,
 *   parameters?: Part[], requestBody?: Part, responses: Record<string, Part>,
 * }} Operation
 * @typedef {{
 *   info: {description: string}, components: Record<string, Record<string, Part>>,
 *   paths: Record<string, Record<string, Operation> & {parameters?: Part[]}>,
 * }} Spec
 * @typedef {Operation & {method: string, path: string, parameters: Part[]}} Entry
 */

const ACCESS = {open: 'No token', status: 'Status', read: 'Any token', write: 'Write token', peer: 'Cluster key'};
const DEEPEST = 4;

/** @type {Spec['components']} */
let components = {};

/** @param {Response} response */
async function parseSpec(response) {
  const {load} = await import('../vendor/js-yaml.js');
  return load(await response.text());
}

/**
 * Follows references and merges the parts of an `allOf`.
 * @param {Part} [part]
 * @returns {Part}
 */
function resolve(part = {}) {
  const {$ref, allOf, ...own} = part;
  const [, , kind, name] = $ref?.split('/') ?? [];
  const bases = ($ref ? [components[kind][name]] : allOf ?? []).map(resolve);
  const properties = Object.assign({}, ...[...bases, own].map((base) => base.properties));
  const lists = [...bases, own].map(({required}) => required).filter((required) => Array.isArray(required));
  return Object.assign({}, ...bases, own, {properties}, lists.length > 0 && {required: lists.flat()});
}

/** @param {Part} schema */
const alternatives = ({anyOf, oneOf}) => anyOf ?? oneOf ?? [];

/** @param {Part} schema */
const requiredOf = ({required}) => Array.isArray(required) ? required : [];

/** @param {string} [text] with `code` as in Markdown */
const prose = (text = '') => text.split('`').map((piece, index) => index % 2 ? mono(piece) : piece);

/**
 * @param {Part} schema
 * @returns {string}
 */
function typeOf(schema) {
  if (alternatives(schema).length) return [...new Set(alternatives(schema).map((part) => typeOf(resolve(part))))].join(' | ');
  if (schema.enum) return schema.enum.map(String).join(' | ');
  return [schema.type ?? 'any'].flat().map((type) => type === 'array' ? `list of ${typeOf(resolve(schema.items))}` : type).join(' | ');
}

/**
 * @param {Markup} name
 * @param {Part} schema
 * @param {Part} described
 */
const fieldRow = (name, schema, described) => [name, muted(typeOf(schema)),
  [prose(described.description), 'default' in schema && [' Default: ', mono(JSON.stringify(schema.default))]]];

/**
 * @param {Part} schema
 * @param {boolean} sent whether it is a request's, whose required fields are marked
 * @returns {Markup[][]}
 */
function fieldRows(schema, sent, depth = 0) {
  if (depth >= DEEPEST) return [];
  const object = schema.items ? resolve(schema.items) : schema;
  const style = {marginLeft: `${depth}rem`};
  const forms = alternatives(object).filter(({type}) => type !== 'null');
  if (forms.length === 1) return fieldRows(resolve(forms[0]), sent, depth);
  return [
    ...forms.flatMap((form, index) => [
      fieldRow(el('strong', {style}, index ? 'or ' : 'Either ', form.$ref?.split('/').at(-1) ?? 'this'), resolve(form), resolve(form)),
      ...fieldRows(resolve(form), sent, depth + 1),
    ]),
    ...Object.entries(object.properties ?? {}).flatMap(([name, part]) => {
      const field = resolve(part);
      return [fieldRow([el('code', {style}, name), sent && requiredOf(object).includes(name) && muted(' required')], field, field),
        ...fieldRows(field, sent, depth + 1)];
    }),
  ];
}

/** @param {Part} [message] */
const schemaOf = (message) => resolve(Object.values(resolve(message).content ?? {}).find((content) => content.schema)?.schema);

/**
 * @param {Markup} heading
 * @param {Markup[][]} rows
 */
const section = (heading, rows) => [el('h3', null, heading), rows.length > 0 && table(['Name', 'Type', 'Meaning'], rows)];

/**
 * A parameter is in the example if it is required or has an `example` of its own.
 * @param {Entry} entry
 * @returns {import('../lib/api.js').Call}
 */
function exampleCall({method, path, parameters, requestBody, 'x-access': access}) {
  const sample = (/** @type {Part} */ {example, schema}) => example ?? resolve(schema).examples?.[0];
  const values = (/** @type {string} */ place) => /** @type {Query} */ (Object.fromEntries(parameters
    .filter((part) => part.in === place && (part.required || 'example' in part)).map((part) => [part.name, sample(part)])));
  const schema = schemaOf(requestBody);
  const [media] = Object.values(resolve(requestBody).content ?? {});
  return {
    method: method === 'GET' ? undefined : method,
    url: path.replace(/\{(\w+)\}/g, (variable, name) => String(values('path')[name] ?? variable)) + queryText(values('query')),
    body: media && (media.example ?? Object.fromEntries(requiredOf(schema).map((name) => [name, sample({schema: schema.properties?.[name]})]))),
    needsToken: access === 'read' || access === 'write',
  };
}

/** @param {Entry} entry */
const operationBody = (entry) => el('div.operation-body',
  entry.description && el('p', prose(entry.description)),
  entry['x-access'] !== 'peer' && snippet(asCurl(exampleCall(entry))),
  entry.parameters.length > 0 && section('Parameters', entry.parameters.map((part) =>
    fieldRow([mono(part.name), ' ', muted(part.in, part.required && ', required')], resolve(part.schema), part))),
  entry.requestBody && section(['Body ', muted(Object.keys(resolve(entry.requestBody).content ?? {}).join(', '))], fieldRows(schemaOf(entry.requestBody), true)),
  Object.entries(entry.responses).map(([status, response], index, all) => {
    const repeated = response.$ref && response.$ref === all[index - 1]?.[1].$ref;
    return section([status === 'default' ? 'Errors ' : `Reply ${status} `, muted(repeated ? 'The same.' : prose(resolve(response).description))],
      repeated ? [] : fieldRows(schemaOf(response), false));
  }));

/** @param {HTMLElement | null} element */
const reveal = (element) => queueMicrotask(() => element?.firstElementChild?.scrollIntoView({block: 'nearest'}));

/**
 * @param {Entry} entry
 * @param {boolean} open
 */
const operation = (entry, open) => el('div.operation', {key: entry.operationId, ref: open ? reveal : undefined},
  el('a', {'href': linkWith({op: open ? null : entry.operationId}), 'aria-expanded': open},
    el(`span.method.${entry.method.toLowerCase()}`, entry.method), mono(entry.path), muted(prose(entry.summary)), tag(ACCESS[entry['x-access']])),
  open && operationBody(entry));

/** @param {Entry} entry */
function searchText({method, path, summary, description, operationId, parameters, requestBody}) {
  const fields = Object.entries(schemaOf(requestBody).properties ?? {}).map(([name, part]) => ({...part, name}));
  return [method, path, summary, description, operationId, ...[...parameters, ...fields].flatMap((part) => [part.name, part.description])].join(' ').toLowerCase();
}

/**
 * @param {Spec} spec
 * @param {Record<string, string>} query
 */
function reference(spec, {q = '', op}) {
  components = spec.components;
  const entries = Object.entries(spec.paths).flatMap(([path, {parameters = [], ...methods}]) =>
    Object.entries(methods).map(([method, own]) =>
      ({...own, method: method.toUpperCase(), path, parameters: [...parameters, ...own.parameters ?? []].map(resolve)})))
    .filter((entry) => q.toLowerCase().split(/\s+/).every((word) => searchText(entry).includes(word)));
  return [
    el('p.muted.lead', prose(spec.info.description)),
    !entries.length && empty('search', 'No route matches'),
    [...Map.groupBy(entries, ({tags}) => tags[0])].map(([title, group]) =>
      card(title, group.map((entry) => operation(entry, entry.operationId === op)))),
  ];
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function referenceView(query) {
  const spec = /** @type {import('../lib/store.js').Resource<Spec>} */ (read('The specification', '/openapi.yaml', {parse: parseSpec}));
  return {
    title: 'API reference',
    subtitle: 'Everything that this dashboard does, it does with these routes. The examples name the demo’s nodes.',
    actions: [searchBox('Find a route', query.q), button('openapi.yaml', {icon: 'file', href: absolute('/openapi.yaml'), download: 'openapi.yaml'})],
    body: loaded(spec, (data) => reference(data, query)),
  };
}
