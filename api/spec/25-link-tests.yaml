paths:
  /v1/link-tests:
    post:
      tags: [Lanes]
      summary: Measure the links of some nodes, and name the slow ones
      description: >
        Runs rounds of disjoint pairs, through each rail. A gateway drives one test at a time: a
        second is 409. Each round, and the end, is a `link_test` event that holds a LinkTestSummary.
      operationId: createLinkTest
      x-access: write
      parameters:
        - $ref: '#/components/parameters/wait'
      requestBody:
        required: true
        content:
          application/json:
            example: {nodes: 'a,b'}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {type: string, description: A hostlist of two or more peers., examples: ['n[01-16]']}
                all_pairs: {type: boolean, default: false, description: 'Every pair, of at most 1,024 nodes. Else three or four rounds.'}
                slow_below: {type: number, minimum: 0.01, maximum: 0.99, default: 0.7, description: The share of the typical bandwidth under which a rail is slow.}
      responses:
        '200': {$ref: '#/components/responses/LinkTest'}
        '202': {$ref: '#/components/responses/LinkTest'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Lanes]
      summary: The last link tests that this gateway has driven since it started, newest first
      operationId: listLinkTests
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: At most 10.
          content:
            application/json:
              schema:
                type: object
                required: [link_tests, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  link_tests: {type: array, items: {$ref: '#/components/schemas/LinkTestSummary'}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/link-tests/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      tags: [Lanes]
      summary: One link test
      operationId: getLinkTest
      x-access: status
      parameters:
        - $ref: '#/components/parameters/wait'
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 10000}, description: The most `pairs` in the reply.}
        - $ref: '#/components/parameters/cursor'
      responses:
        '200': {$ref: '#/components/responses/LinkTest'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Lanes]
      summary: Cancel a link test
      description: What was measured stays, but no rail is named. A test that has ended is left as it is.
      operationId: cancelLinkTest
      x-access: write
      responses:
        '200': {$ref: '#/components/responses/LinkTest'}
        default: {$ref: '#/components/responses/Problem'}
components:
  responses:
    LinkTest:
      description: The test. POST answers 202 while it runs.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/LinkTest'}
  schemas:
    LinkTestSummary:
      type: object
      required: [id, state, all_pairs, slow_below, started_at, ended_at, rounds, rounds_done, pairs_done, transport, simulated, summary]
      properties:
        id: {type: string}
        state: {enum: [running, succeeded, failed, cancelled], description: '`succeeded` says that it ran, not that the links are sound; `failed`, that nothing could be measured.'}
        all_pairs: {type: boolean}
        slow_below: {type: number}
        started_at: {$ref: '#/components/schemas/Time'}
        ended_at: {type: [string, 'null'], format: date-time}
        rounds: {type: integer, description: 'As planned. It grows when doubtful nodes are measured again.'}
        rounds_done: {type: integer}
        pairs_done: {type: integer}
        transport: {type: [string, 'null'], description: What was measured. Only `psm2/hfi` is Omni-Path.}
        simulated: {type: boolean, description: Some node's units are not hardware.}
        summary: {type: string, description: The outcome in a sentence.}
    LinkTest:
      allOf:
        - $ref: '#/components/schemas/LinkTestSummary'
        - type: object
          required: [nodes, typical, rails, slow, untested, pairs, next_cursor]
          properties:
            nodes: {type: array, items: {type: string}}
            typical:
              type: object
              description: The median of the rails' best figures.
              required: [latency_us, bytes_per_second]
              properties:
                latency_us: {type: [number, 'null']}
                bytes_per_second: {type: [number, 'null']}
            rails:
              type: array
              description: Each measured rail of each node.
              items: {$ref: '#/components/schemas/LinkTestRail'}
            slow:
              type: array
              description: The rails that are slow with every partner. Empty until the test has succeeded.
              items:
                allOf:
                  - $ref: '#/components/schemas/LinkTestRail'
                  - {type: object, required: [summary], properties: {summary: {type: string}}}
            untested:
              type: array
              description: The nodes that were left out or dropped out, and the rails that gave no figure.
              items:
                type: object
                required: [node, unit, error]
                properties:
                  node: {type: string}
                  unit: {type: [string, 'null']}
                  error: {$ref: '#/components/schemas/LinkTestError'}
            pairs:
              type: array
              description: One for each pair and rail, in the order in which they ended. A pair that is measured again appears again.
              items:
                type: object
                required: [round, from, from_unit, to, to_unit, transport, latency_us, bytes_per_second, reverse_bytes_per_second, slow, error]
                properties:
                  round: {type: integer, description: From 1.}
                  from: {type: string}
                  from_unit: {type: [string, 'null']}
                  to: {type: string}
                  to_unit: {type: [string, 'null']}
                  transport: {type: [string, 'null']}
                  latency_us: {type: [number, 'null'], description: Half of a round trip.}
                  bytes_per_second: {type: [number, 'null'], description: From `from` to `to`.}
                  reverse_bytes_per_second: {type: [number, 'null'], description: From `to` to `from`.}
                  slow: {type: boolean, description: Beside `typical`.}
                  error: {oneOf: [{$ref: '#/components/schemas/LinkTestError'}, {type: 'null'}]}
            next_cursor: {$ref: '#/components/schemas/Cursor'}
    LinkTestRail:
      type: object
      description: A rail's best figures with any partner.
      required: [node, unit, neighbor, latency_us, send_bytes_per_second, receive_bytes_per_second]
      properties:
        node: {type: string}
        unit: {type: [string, 'null'], description: 'Such as hfi1_0. Null unless the transport is psm2/hfi.'}
        neighbor: {type: [string, 'null'], description: 'The other end of its cable, in words.'}
        latency_us: {type: number}
        send_bytes_per_second: {type: number}
        receive_bytes_per_second: {type: number}
    LinkTestError:
      type: object
      required: [code, detail]
      properties:
        code: {type: string}
        detail: {type: string}
