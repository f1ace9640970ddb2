// The API's types, by way of openapi.d.ts, which scripts/lint makes from openapi.yaml.
import type {components, paths} from './openapi.d.ts';
import type {ComponentChildren} from 'preact';

/** A reply has every field that its schema names; what is unknown is null. */
type Full<T> = T extends object ? {[K in keyof T]-?: Full<Exclude<T[K], undefined>>} : T;

declare global {
  type Route = keyof paths;
  type Reply<R extends Route> =
    paths[R] extends {get: {responses: {200: {content: {'application/json': infer Body}}}}} ? Full<Body> : never;
  type Schema<Name extends keyof components['schemas']> = Full<components['schemas'][Name]>;
  type Markup = ComponentChildren;
  type Query = Record<string, string | number | boolean | null | undefined>;
  type Tone = 'ok' | 'warning' | 'critical' | 'down' | 'busy' | 'idle' | 'info';

  /** What a view gives the frame around it. */
  interface Page {
    title: string;
    subtitle?: Markup;
    actions?: Markup;
    body: Markup;
  }
}
