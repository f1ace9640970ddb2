openapi: 3.1.0
info:
  title: psmgate
  version: 0.1.0
  description: >
    File transfer, name resolution and telemetry for clusters on Omni-Path and similar fabrics.
    Each operation's `x-access` says who may call it: `open` anyone; `status` anyone on a loopback
    listener or with `public_read`, else either token; `read` either token; `write` the write
    token; `peer` a gateway with the cluster key. With `x-users`, an ordinary user may call it too,
    on the Unix socket or with a personal token, for their own files and transfers. What is unknown is null. In file names, a byte
    0xNN that is not UTF-8 is written as U+EFNN.
  license: {name: BSD-3-Clause, identifier: BSD-3-Clause}
servers:
  - url: http://127.0.0.1:7470
security:
  - token: []
paths:
  /healthz:
    get:
      tags: [Gateway]
      summary: Whether the process serves requests
      operationId: getLiveness
      x-access: open
      responses:
        '200':
          description: It does.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Status'}
        default: {$ref: '#/components/responses/Problem'}
  /readyz:
    get:
      tags: [Gateway]
      summary: Whether the gateway can take work
      description: Fails with 503 while a link is down, no transport works or the node is drained.
      operationId: getReadiness
      x-access: open
      responses:
        '200':
          description: It can.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Status'}
        default: {$ref: '#/components/responses/Problem'}
  /openapi.yaml:
    get:
      tags: [Gateway]
      summary: This document
      operationId: getSpec
      x-access: open
      responses:
        '200':
          description: The specification.
          content:
            application/yaml: {}
        default: {$ref: '#/components/responses/Problem'}
  /v1/node:
    get:
      tags: [Gateway]
      summary: This gateway
      operationId: getNode
      x-access: status
      responses:
        '200':
          description: Its name, version, exports and totals.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: '#/components/schemas/Node'
                  - $ref: '#/components/schemas/NodeLanes'
                  - $ref: '#/components/schemas/NodeFabric'
                  - $ref: '#/components/schemas/NodeNames'
        default: {$ref: '#/components/responses/Problem'}
  /v1/config:
    get:
      tags: [Gateway]
      summary: Every setting, with its value and origin
      description: Tokens and keys live in files, so no setting holds a secret.
      operationId: getConfig
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The settings in force.
          content:
            application/json:
              schema:
                type: object
                required: [settings, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  settings:
                    type: array
                    items:
                      type: object
                      required: [name, value, origin]
                      properties:
                        name: {type: string}
                        value: {}
                        origin: {enum: [default, foreign_environment, file, environment, flag]}
        default: {$ref: '#/components/responses/Problem'}
  /v1/reload:
    post:
      tags: [Gateway]
      summary: Read the settings and their files again
      description: >
        As SIGHUP does. Peers, exports, tokens, keys, certificates and log filters change together
        or not at all: after a 422 the old ones are in force. Transfers go on.
      operationId: reload
      x-access: write
      responses:
        '200':
          description: The new settings are in force.
          content:
            application/json:
              schema:
                type: object
                required: [changed, needs_restart]
                properties:
                  changed:
                    type: array
                    items: {type: string}
                    description: Settings with a new value. Files are read again even if their names are the same.
                  needs_restart:
                    type: array
                    items: {type: string}
                    description: Settings whose new value waits for a restart.
        default: {$ref: '#/components/responses/Problem'}
  /v1/events:
    get:
      tags: [Gateway]
      summary: A stream of changes
      description: >
        Server-sent events whose data is the changed object. `transfer` events need a token, and a user gets only their own.
        A `reset` event says that events were missed: read the state anew.
      operationId: getEvents
      x-access: status
      x-users: true
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: Go on after this event.}
      responses:
        '200':
          description: The stream.
          content:
            text/event-stream: {}
        default: {$ref: '#/components/responses/Problem'}
  /v1/peers:
    get:
      tags: [Cluster]
      summary: The configured peers, and how the last call to each went
      operationId: listPeers
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The peers, by name.
          content:
            application/json:
              schema:
                type: object
                required: [peers, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  peers:
                    type: array
                    items:
                      type: object
                      required: [name, url, state, last_seen, error]
                      properties:
                        name: {type: string}
                        url: {type: string}
                        state: {enum: [unknown, reachable, unreachable]}
                        last_seen: {$ref: '#/components/schemas/Time'}
                        error: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/cluster/calls/{method}:
    post:
      tags: [Cluster]
      summary: A signed call from another gateway
      description: Not for clients. See docs/protocol.md.
      operationId: call
      x-access: peer
      parameters:
        - {name: method, in: path, required: true, schema: {type: string}}
        - {name: Psmgate-Call, in: header, required: true, schema: {type: string}}
        - {name: Psmgate-Signature, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {type: object}
      responses:
        '200':
          description: The method's result, signed.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    limit:
      {name: limit, in: query, schema: {type: integer, minimum: 1}, description: The most items in a page.}
    cursor:
      {name: cursor, in: query, schema: {type: string}, description: The last page's `next_cursor`.}
    wait:
      name: wait
      in: query
      schema: {type: number, minimum: 0, maximum: 3600}
      description: Seconds to hold the request for its outcome.
  responses:
    Problem:
      description: An RFC 9457 problem document.
      content:
        application/problem+json:
          schema:
            type: object
            required: [type, title, status, code, detail]
            properties:
              type: {type: string}
              title: {type: string}
              status: {type: integer}
              code: {type: string, description: Stable; for programs.}
              detail: {type: string, description: The cause and the remedy; for people.}
  schemas:
    Cursor: {type: [string, 'null'], description: Null on the last page.}
    Time: {type: [string, 'null'], format: date-time}
    Hex: {type: [string, 'null'], pattern: '^0x[0-9a-f]+$'}
    Error:
      type: [object, 'null']
      required: [code, detail]
      properties:
        code: {type: string}
        detail: {type: string}
    Status:
      type: object
      required: [status]
      properties:
        status: {type: string}
    Node:
      type: object
      required: [name, version, protocol, pid, started_at, simulated, exports]
      properties:
        name: {type: string}
        version: {type: string}
        protocol: {type: integer, description: The version of the gateway-to-gateway protocol.}
        pid: {type: integer}
        started_at: {$ref: '#/components/schemas/Time'}
        simulated: {type: boolean, description: Whether `sysfs_root` is not /sys.}
        caller:
          type: object
          description: What this request's token allows.
          required: [access, user]
          properties:
            access: {enum: [status, user, read, write]}
            user: {type: [string, 'null'], description: The owner of a personal token.}
        exports:
          type: array
          items:
            type: object
            required: [name, read_only]
            properties:
              name: {type: string}
              read_only: {type: boolean}
              as_user: {type: boolean, description: It is one of `user_exports`.}
