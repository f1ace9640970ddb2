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
  /v1/transports:
    get:
      tags: [Lanes]
      summary: The transports in order of preference, and why any cannot be used
      operationId: listTransports
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The transports. Just after start, the reply waits until each is checked.
          content:
            application/json:
              schema:
                type: object
                required: [transports, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  transports:
                    type: array
                    items:
                      type: object
                      required: [name, state, available, reason, transport, library]
                      properties:
                        name: {type: string, examples: [psm2/hfi, psm2/shm, ofi]}
                        state: {enum: [checking, available, unavailable]}
                        available: {type: boolean}
                        reason: {type: [string, 'null']}
                        transport: {type: [string, 'null'], description: 'As a lane names it: ofi/net.'}
                        library: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  /v1/endpoints:
    get:
      tags: [Lanes]
      summary: This node's end of each lane
      operationId: listEndpoints
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The endpoints. Changes appear as `endpoint` events.
          content:
            application/json:
              schema:
                type: object
                required: [endpoints, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  endpoints: {type: array, items: {$ref: '#/components/schemas/Endpoint'}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/probes:
    post:
      tags: [Lanes]
      summary: Measure a lane to a peer
      operationId: probe
      x-access: write
      requestBody:
        required: true
        content:
          application/json:
            example: {peer: b}
            schema:
              type: object
              required: [peer]
              properties:
                peer: {type: string}
                kind: {enum: [latency, bandwidth], default: latency}
      responses:
        '200':
          description: The measurement, of the transport that it names.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Probe'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/drain/jobs:
    post:
      tags: [Lanes]
      summary: Take up the marks in `job_dir` now
      description: For Slurm's prolog and epilog. Answers once a new job has every context.
      operationId: readJobs
      x-access: write
      responses:
        '200': {$ref: '#/components/responses/Drain'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/drain:
    get:
      tags: [Lanes]
      summary: Who holds this node's contexts back from transfers
      operationId: getDrain
      x-access: status
      responses:
        '200': {$ref: '#/components/responses/Drain'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      tags: [Lanes]
      summary: Pause all transfers through this node and give back every context
      description: Answers once no endpoint is open. Holds until it is undone, over restarts too.
      operationId: drain
      x-access: write
      responses:
        '200': {$ref: '#/components/responses/Drain'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Lanes]
      summary: Undo a drain; paused transfers resume
      operationId: undrain
      x-access: write
      responses:
        '200': {$ref: '#/components/responses/Drain'}
        default: {$ref: '#/components/responses/Problem'}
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
  /v1/transfers:
    post:
      tags: [Transfers]
      summary: Copy, mirror, gather, verify or remove a file or a folder
      description: >
        Any gateway takes the request, and keeps it in its journal. The source and a single
        destination are checked first, if they can be reached.
      operationId: createTransfer
      x-access: write
      x-users: true
      parameters:
        - $ref: '#/components/parameters/wait'
        - name: Idempotency-Key
          in: header
          schema: {type: string, maxLength: 255}
          description: The same request with the same key gives the same transfer.
      requestBody:
        required: true
        content:
          application/json:
            example: {source: 'a:data/sample', destination: 'b,c:data/copy'}
            schema:
              allOf:
                - $ref: '#/components/schemas/TransferRequest'
      responses:
        '200': {$ref: '#/components/responses/Transfer'}
        '202': {$ref: '#/components/responses/Transfer'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Transfers]
      summary: The transfers that this gateway was asked for, newest first
      operationId: listTransfers
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - {name: state, in: query, schema: {type: string}, description: A comma list of states.}
        - {name: source, in: query, schema: {type: string}, description: What the source starts with.}
        - {name: destination, in: query, schema: {type: string}, description: What the destination starts with.}
      responses:
        '200':
          description: A page of 100, or up to 1,000. Each item has at most 10 errors, skipped files and destinations.
          content:
            application/json:
              schema:
                type: object
                required: [transfers, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  transfers: {type: array, items: {$ref: '#/components/schemas/Transfer'}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/transfers/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      tags: [Transfers]
      summary: One transfer
      operationId: getTransfer
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Transfer'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Transfers]
      summary: Cancel a transfer
      description: Files that are whole stay; partial ones are removed. One that has ended is left as it is.
      operationId: cancelTransfer
      x-access: write
      x-users: true
      responses:
        '200': {$ref: '#/components/responses/Transfer'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/transfers/{id}/retry:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      tags: [Transfers]
      summary: Redo what failed, under the same id
      description: For a failed or cancelled transfer; else 409. Its deadline no longer applies.
      operationId: retryTransfer
      x-access: write
      x-users: true
      parameters:
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Transfer'}
        '202': {$ref: '#/components/responses/Transfer'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/transfers/{id}/changes:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      tags: [Transfers]
      summary: What a dry run would change, a mirror has deleted, or a verify has found
      description: In pages of 1,000, or up to 10,000. A transfer keeps at most 100,000.
      operationId: listChanges
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: A page. The list grows while the transfer runs.
          content:
            application/json:
              schema:
                type: object
                required: [changes, next_cursor, cut]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  cut: {type: boolean, description: 'There were more, or an end runs the first release.'}
                  changes:
                    type: array
                    items:
                      type: object
                      required: [node, path, change]
                      properties:
                        node: {type: string}
                        path: {type: string, description: 'Below the top of the tree, which is `.` itself.'}
                        change: {enum: [create, replace, delete, missing, extra, differs]}
        default: {$ref: '#/components/responses/Problem'}
  /v1/passing:
    get:
      tags: [Transfers]
      summary: What this node sends, relays, receives or removes now, whoever drives it
      operationId: listPassing
      x-access: read
      x-users: true
      responses:
        '200':
          description: One for each end of an attempt on this node.
          content:
            application/json:
              schema:
                type: object
                required: [attempts]
                properties:
                  attempts:
                    type: array
                    items:
                      type: object
                      required: [transfer, kind, role, driver, user, peer, location]
                      properties:
                        transfer: {type: string, description: Its id at the driver.}
                        kind: {enum: [copy, verify, remove]}
                        role: {enum: [sends, relays, receives, removes]}
                        driver: {type: [string, 'null'], description: Null if that runs the first release.}
                        user: {type: [string, 'null']}
                        peer: {type: [string, 'null'], description: The other end.}
                        location: {type: string, description: '`export/path` on this node.'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/files:
    get:
      tags: [Files]
      summary: The exports of this node or of a peer
      operationId: listExports
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/filesNode'
      responses:
        '200':
          description: All of them, in the order of the settings.
          content:
            application/json:
              schema:
                type: object
                required: [node, exports]
                properties:
                  node: {type: string}
                  exports:
                    type: array
                    items:
                      type: object
                      required: [name, read_only]
                      properties:
                        name: {type: string}
                        read_only: {type: boolean}
                        bytes_free: {type: [integer, 'null'], description: As of the export's last probe.}
                        bytes_total: {type: [integer, 'null']}
                        as_user: {type: boolean, description: It is one of `user_exports`.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/files/{export}/{path}:
    parameters:
      - {name: export, in: path, required: true, schema: {type: string}, example: data, description: 'For a listing, `%2F` makes the path an absolute one.'}
      - name: path
        in: path
        required: true
        schema: {type: string}
        example: hello.txt
        description: Below the export; may hold slashes, or be empty. Percent-encode the name's own bytes, so U+EFNN in a listing is %NN here.
    get:
      tags: [Files]
      summary: Download a file, or list a folder
      description: Symlinks are followed while they stay inside the export. HEAD works too.
      operationId: getFile
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/filesNode'
        - {name: list, in: query, schema: {type: boolean}, description: 'Give a listing for a file too, with the file as its one entry. Implied by `node`.'}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - {name: Range, in: header, schema: {type: string}, description: One range of bytes.}
        - {name: If-Range, in: header, schema: {type: string}, description: 'An ETag. If the file has another, all of it is sent.'}
        - {name: If-Match, in: header, schema: {type: string}}
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        '200':
          description: The whole file, or a page of 1,000 entries (up to 10,000) in the byte order of their names.
          content:
            application/octet-stream: {}
            application/json:
              schema: {$ref: '#/components/schemas/Listing'}
        '206':
          description: The range.
          content:
            application/octet-stream: {}
        '304':
          description: The file still has the ETag in If-None-Match.
        default: {$ref: '#/components/responses/Problem'}
    put:
      tags: [Files]
      summary: Upload a file to this node
      description: The file appears whole or not at all, and is on stable storage before the reply. Missing parents are made.
      operationId: putFile
      x-access: write
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - {name: mode, in: query, schema: {type: string}, description: 'Octal, up to 0777. By default that of the file it replaces, else what the umask or a default ACL gives.'}
        - {name: If-Match, in: header, schema: {type: string}, description: Replace only the file with this ETag.}
        - {name: If-None-Match, in: header, schema: {type: string}, description: 'With `*`, never replace a file.'}
      requestBody:
        required: true
        content:
          application/octet-stream: {example: hello}
      responses:
        '200': {$ref: '#/components/responses/StoredFile'}
        '201': {$ref: '#/components/responses/StoredFile'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tokens:
    post:
      tags: [Gateway]
      summary: Make a personal token
      description: For the user who calls on the Unix socket, or whom the write token names. It is good on every node.
      operationId: createToken
      x-access: write
      x-users: true
      requestBody:
        content:
          application/json:
            example: {user: alice, ttl: 8h}
            schema:
              type: object
              properties:
                ttl: {type: [number, string], default: 43200, description: 'Seconds, or a time such as `8h`. At most 30 days.'}
                user: {type: string, examples: [alice]}
      responses:
        '201':
          description: The token. It is not stored, so it cannot be shown again.
          content:
            application/json:
              schema:
                type: object
                required: [token, user, expires_at]
                properties:
                  token: {type: string}
                  user: {type: string}
                  expires_at: {$ref: '#/components/schemas/Time'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Gateway]
      summary: Revoke every token that a user has now, on every node
      description: An ordinary user can revoke only their own.
      operationId: revokeTokens
      x-access: write
      x-users: true
      parameters:
        - {name: user, in: query, schema: {type: string}, example: alice, description: 'For the write token, whose they are.'}
      responses:
        '200':
          description: They are revoked, but for the nodes that are named.
          content:
            application/json:
              schema:
                type: object
                required: [user, unreached]
                properties:
                  user: {type: string}
                  unreached: {type: array, items: {type: string}, description: Nodes that are told again until they confirm.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/names:
    get:
      tags: [Names]
      summary: One node's entries, in order of name
      description: A page holds at most 2,000.
      operationId: listNames
      x-access: status
      parameters:
        - {name: prefix, in: query, schema: {type: string}, description: Only names that start so.}
        - {name: node, in: query, schema: {type: string}, description: A peer; by default this node.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 2000, default: 1000}, description: The most entries in a page.}
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The entries.
          content:
            application/json:
              schema:
                type: object
                required: [names, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  names: {type: array, items: {$ref: '#/components/schemas/Name'}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/names/{name}:
    parameters:
      - name: name
        in: path
        required: true
        schema: {type: string, maxLength: 255}
        example: solver
        description: ASCII letters, digits and `_-.:@`, in parts with `/` between them.
    get:
      tags: [Names]
      summary: An entry of this node
      operationId: getName
      x-access: status
      responses:
        '200': {$ref: '#/components/responses/Name'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      tags: [Names]
      summary: Register a name on this node
      description: The same address, service and metadata again is a renewal, and keeps the generation.
      operationId: putName
      x-access: write
      parameters:
        - $ref: '#/components/parameters/ifGeneration'
        - {name: If-None-Match, in: header, schema: {type: string}, description: '`*`: only if this node has no such entry.'}
      requestBody:
        required: true
        content:
          application/json:
            example: {address: '0x50b02', ttl: 3600}
            schema:
              type: object
              required: [address]
              properties:
                address:
                  type: string
                  description: '`fi_addr_psmx2://50b02:0`, an epid as `0x50b02`, or `fi_sockaddr_in://10.0.0.1:4000`.'
                service: {type: integer, minimum: 0, maximum: 2147483647, description: 0 is none.}
                ttl: {$ref: '#/components/schemas/Lease'}
                metadata: {type: object, description: 'At most 1,024 bytes of JSON.'}
      responses:
        '200': {$ref: '#/components/responses/Name'}
        '201': {$ref: '#/components/responses/Name'}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      tags: [Names]
      summary: Renew a lease
      operationId: renewName
      x-access: write
      parameters:
        - $ref: '#/components/parameters/ifGeneration'
      requestBody:
        description: Without a `ttl`, the lease is as long as the last.
        content:
          application/json:
            example: {ttl: 3600}
            schema:
              type: object
              properties:
                ttl: {$ref: '#/components/schemas/Lease'}
      responses:
        '200': {$ref: '#/components/responses/Name'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Names]
      summary: Remove an entry of this node
      operationId: deleteName
      x-access: write
      parameters:
        - $ref: '#/components/parameters/ifGeneration'
      responses:
        '204': {description: It is gone.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/resolve:
    get:
      tags: [Names]
      summary: Find an address
      description: >
        404 means that there is none; 502 that a node which might know could not be asked.
        With `Accept: text/plain` a good reply is the address alone.
      operationId: resolve
      x-access: status
      parameters:
        - {name: name, in: query, schema: {type: string}, example: solver, description: 'In the cluster, or on `node`.'}
        - {name: address, in: query, schema: {type: string}, description: 'In reverse: in the cluster, or on `node`.'}
        - {name: node, in: query, schema: {type: string}, description: 'This node, a peer, or one of `name_hosts`.'}
        - {name: service, in: query, schema: {type: integer, minimum: 0}, description: 'On `node`, by default this one. 0 or absent matches any.'}
        - {name: source, in: query, schema: {type: string}, description: 'A source address to check, as `host:unit:port`.'}
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/fresh'
      responses:
        '200':
          description: The entry, or the source address.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: '#/components/schemas/Resolution'
                  - $ref: '#/components/schemas/SourceAddress'
            text/plain: {}
        default: {$ref: '#/components/responses/Problem'}
    post:
      tags: [Names]
      summary: Find many addresses
      operationId: resolveMany
      x-access: status
      parameters:
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/fresh'
      requestBody:
        required: true
        content:
          application/json:
            example: {queries: [solver, {address: '0x50b02'}]}
            schema:
              type: object
              required: [queries]
              properties:
                queries:
                  type: array
                  maxItems: 1000
                  items:
                    type: [string, object]
                    description: A name, or the parameters of the GET.
                    properties:
                      name: {type: string}
                      address: {type: string}
                      node: {type: string}
                      service: {type: integer}
                      source: {type: string}
      responses:
        '200':
          description: A result for each query, in order.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results:
                    type: array
                    items:
                      anyOf:
                        - $ref: '#/components/schemas/Resolution'
                        - $ref: '#/components/schemas/SourceAddress'
                        - type: object
                          required: [error]
                          properties:
                            error: {$ref: '#/components/schemas/Error'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units:
    get:
      tags: [Units]
      summary: Every RDMA device of this node
      operationId: listUnits
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The units, by name, as last sampled.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/UnitList'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}:
    get:
      tags: [Units]
      summary: One unit
      operationId: getUnit
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
      responses:
        '200':
          description: The unit, as last sampled.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Unit'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/contexts:
    get:
      tags: [Units]
      summary: The processes that hold a unit
      operationId: getUnitContexts
      x-access: read
      parameters:
        - $ref: '#/components/parameters/unitName'
      responses:
        '200':
          description: What a search of /proc has just found.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/UnitHolders'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/ports/{n}/cca:
    get:
      tags: [Units]
      summary: A port's congestion control
      description: >
        Only hfi1 units have it. A path's live table index is private to each PSM2 process, and
        is not shown.
      operationId: getPortCca
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
        - $ref: '#/components/parameters/portNumber'
      responses:
        '200':
          description: The mode, the settings, the tables and the counters.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Cca'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/ports/{n}/history:
    get:
      tags: [Units]
      summary: A port's past rates
      operationId: getPortHistory
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
        - $ref: '#/components/parameters/portNumber'
        - {name: span, in: query, schema: {enum: [hour, day, week], default: hour}}
      responses:
        '200':
          description: The mean rates of each step, oldest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/PortHistory'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/link-events:
    get:
      tags: [Units]
      summary: Link transitions, from the journal
      description: >
        Each also appears in /v1/events, as a `link` event.
      operationId: listLinkEvents
      x-access: status
      parameters:
        - {name: unit, in: query, schema: {type: string}, description: Only this unit's.}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The events, newest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/LinkEventList'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/health:
    get:
      tags: [Health]
      summary: What is wrong with the units
      operationId: getHealth
      x-access: status
      responses:
        '200':
          description: The findings, the worst first. The status is 200 whatever they are.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Health'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/doctor:
    get:
      tags: [Health]
      summary: Check this node's set-up, and its way to a peer
      description: >
        With `peer`, the last check opens a lane, measures it and sends bulk data each way. That one
        needs a token, and is skipped without one.
      operationId: getDoctor
      x-access: status
      parameters:
        - {name: peer, in: query, schema: {type: string}, description: Check the way to this peer too.}
      responses:
        '200':
          description: The checks. The status is 200 whatever they found.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Doctor'}
        default: {$ref: '#/components/responses/Problem'}
  /metrics:
    get:
      tags: [Health]
      summary: Metrics for Prometheus
      operationId: getMetrics
      x-access: status
      responses:
        '200':
          description: The text format, version 0.0.4.
          content:
            text/plain: {}
        default: {$ref: '#/components/responses/Problem'}
  /v1/report:
    get:
      tags: [Health]
      summary: Why a job, or some nodes for a time, may have been slow
      description: >
        Give `job`, or `nodes` and `from`. The nodes are asked at once for their stored history,
        and have 5 s to answer. A job is first looked for on `nodes`, or else on every peer; if no
        node has seen it, the reply is 404.
      operationId: getReport
      x-access: read
      parameters:
        - {name: job, in: query, schema: {type: integer, minimum: 1, maximum: 4294967295}, description: A Slurm job's id.}
        - {name: nodes, in: query, schema: {type: string, examples: ['n[01-08]']}, example: 'a,b,c', description: A hostlist.}
        - name: from
          in: query
          schema: {type: string, examples: ['2030-01-31T18:00:00Z', 2h]}
          example: 2h
          description: An RFC 3339 time, or how long ago. With `job`, it narrows the job's time.
        - {name: to, in: query, schema: {type: string}, description: The same. Now if absent or later.}
        - name: points
          in: query
          schema: {type: integer, minimum: 0, maximum: 480, default: 120}
          description: >
            The points in each series. There are fewer if nodes times points would pass 32,768.
      responses:
        '200':
          description: The causes, the likeliest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Report'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/paths:
    get:
      tags: [Paths]
      summary: How traffic gets from this node to another, and how it is throttled
      description: >
        Each parameter that is named after a setting overrides it for this answer alone.
        An unknown destination is 404. A subnet administrator (SA) that is needed and absent is
        503, one that is silent 504.
      operationId: getPaths
      x-access: status
      parameters:
        - name: dest
          in: query
          required: true
          schema: {type: string, maxLength: 64}
          example: b
          description: A peer's name, a node description, a name or IP address of the hosts file, a LID, GID or GUID.
        - {name: unit, in: query, schema: {type: string}, description: The source unit. The first active one by default.}
        - {name: port, in: query, schema: {type: integer, minimum: 1}, description: The source port.}
        - {name: src_context, in: query, schema: {type: integer, minimum: 0, maximum: 255}, description: The sender's context.}
        - {name: dest_context, in: query, schema: {type: integer, minimum: 0, maximum: 255}, description: The receiver's context.}
        - {name: size, in: query, schema: {type: integer, minimum: 0}, description: A message size in bytes.}
        - {name: dest_rate_gbps, in: query, schema: {type: integer}, description: The rate that a derived path takes the destination to have.}
        - {name: path_resolution, in: query, schema: {enum: [auto, sa, derived]}}
        - {name: path_selection, in: query, schema: {enum: [adaptive, static_src, static_dest, static_base]}}
        - {name: path_no_lmc_range, in: query, schema: {type: string}}
        - {name: errchk_timeout, in: query, schema: {type: string}}
        - {name: hfi_sl, in: query, schema: {type: integer, minimum: 0, maximum: 31}}
        - {name: pkey, in: query, schema: {type: string}}
        - {name: service_id, in: query, schema: {type: string}}
        - {name: disable_cca, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: The path group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/PathGroup'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subnet:
    get:
      tags: [Paths]
      summary: The state of the SA cache
      operationId: getSubnet
      x-access: status
      responses:
        '200':
          description: Each source port, and the counters.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Subnet'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subnet/nodes:
    get:
      tags: [Paths]
      summary: The ports that the SA knows
      operationId: listSubnetNodes
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: For each source port, the subnet's ports by LID.
          content:
            application/json:
              schema:
                type: object
                required: [nodes, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  nodes:
                    type: array
                    items:
                      type: object
                      required: [unit, description, type, lid, gid, guid, node_guid, port_number, paths]
                      properties:
                        unit: {type: string, description: The local unit that sees it.}
                        description: {type: string}
                        type: {enum: [adapter, switch, router]}
                        lid: {type: integer}
                        gid: {type: string}
                        guid: {$ref: '#/components/schemas/Hex'}
                        node_guid: {$ref: '#/components/schemas/Hex'}
                        port_number: {type: integer}
                        paths: {type: integer, description: Cached path records to it.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subnet/virtual-fabrics:
    get:
      tags: [Paths]
      summary: The virtual fabrics that the source ports belong to
      operationId: listVirtualFabrics
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The SA's virtual fabrics or, where it has none, the port's partitions.
          content:
            application/json:
              schema:
                type: object
                required: [virtual_fabrics, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  virtual_fabrics:
                    type: array
                    items:
                      type: object
                      required: [unit, source, name, index, pkey, sl, default, service_ids]
                      properties:
                        unit: {type: string}
                        source: {enum: [sa, partition]}
                        name: {type: string}
                        index: {type: integer}
                        pkey: {$ref: '#/components/schemas/Hex'}
                        sl: {type: [integer, 'null']}
                        default: {type: boolean}
                        service_ids: {type: array, items: {type: string}, description: Ids and ranges of ids.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/subnet/rescan:
    post:
      tags: [Paths]
      summary: Scan the subnet again
      description: The scan starts once `scan_min_interval` has passed since the last.
      operationId: rescanSubnet
      x-access: write
      parameters:
        - {name: unit, in: query, schema: {type: string}, description: Only this unit's ports.}
      responses:
        '202':
          description: The scan is due. A `subnet` event says when it has ended.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Subnet'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/cluster/summary:
    get:
      tags: [Cluster]
      summary: Every node's reachability, version, health and load
      description: >
        Peers are asked all at once, and their answers kept for `summary_max_age`. The reply waits
        a quarter of a second at most, and not at all for a peer that failed last time. With `wait`,
        it is held until every peer has answered or failed, which takes 3 s at most.
      operationId: getClusterSummary
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/wait'
      responses:
        '200':
          description: This node, then its peers by name.
          content:
            application/json:
              schema:
                type: object
                required: [nodes, next_cursor]
                properties:
                  next_cursor: {$ref: '#/components/schemas/Cursor'}
                  findings:
                    {type: array, items: {$ref: '#/components/schemas/SwitchFinding'},
                     description: Of the whole cluster; the same on every page.}
                  nodes: {type: array, items: {$ref: '#/components/schemas/NodeSummary'}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/cluster/nodes/{node}:
    get:
      tags: [Cluster]
      summary: Read one of another node's routes through this gateway
      description: >
        The node answers as it would a GET with its read token, if this request has a token, or
        else with none. Only JSON passes: no file's bytes, no event stream, no `wait`, and no
        route under /v1/cluster.
      operationId: readNode
      x-access: status
      x-users: true
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}, example: b, description: A peer or this node.}
        - name: route
          in: query
          required: true
          schema: {type: string, examples: [/v1/units]}
          description: The route with its own query, percent-encoded once more.
      responses:
        '200':
          description: That route's reply.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Problem'}
    post:
      tags: [Cluster]
      summary: Drain or reload another node through this gateway
      operationId: changeNode
      x-access: write
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}, example: b, description: A peer or this node.}
        - {name: route, in: query, required: true, schema: {enum: [/v1/drain, /v1/reload]}, example: /v1/drain}
      responses:
        '200':
          description: That route's reply.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Cluster]
      summary: Undo another node's drain through this gateway
      operationId: undrainNode
      x-access: write
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}, example: b, description: A peer or this node.}
        - {name: route, in: query, required: true, schema: {enum: [/v1/drain]}, example: /v1/drain}
      responses:
        '200':
          description: That route's reply.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Problem'}
  /:
    get:
      tags: [Dashboard]
      summary: The dashboard
      operationId: getDashboard
      x-access: open
      responses:
        '200':
          description: Its page.
          content:
            text/html: {}
        default: {$ref: '#/components/responses/Problem'}
  /assets/{file}:
    get:
      tags: [Dashboard]
      summary: One of the dashboard's scripts, style sheets and images
      operationId: getAsset
      x-access: open
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}, example: icon.svg, description: May hold slashes.}
      responses:
        '200':
          description: The file.
          content:
            '*/*': {}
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
    filesNode:
      {name: node, in: query, schema: {type: string}, description: The node to list. By default this one.}
    user:
      {name: user, in: query, schema: {type: string, examples: [alice]}, description: 'For the write token, the user to act for.'}
    ifGeneration:
      {name: If-Match, in: header, schema: {type: string}, description: Only if the entry has this ETag.}
    fresh:
      {name: fresh, in: query, schema: {type: boolean}, description: Do not answer from the cache.}
    unitName: {name: name, in: path, required: true, schema: {type: string}, example: hfi1_0}
    portNumber: {name: n, in: path, required: true, schema: {type: integer, minimum: 1}, example: 1}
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
    Drain:
      description: The new state.
      content:
        application/json:
          schema:
            type: object
            required: [drained]
            properties:
              drained: {type: boolean, description: By an administrator.}
              holds: {$ref: '#/components/schemas/Holds'}
    LinkTest:
      description: The test. POST answers 202 while it runs.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/LinkTest'}
    Transfer:
      description: The transfer. A POST answers 202 unless it ended within `wait`. Changes appear as `transfer` events.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Transfer'}
    StoredFile:
      description: The file; 201 if it is new.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/FileEntry'}
    Name:
      description: The entry.
      headers:
        ETag: {schema: {type: string}, description: 'The generation, in quotes.'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Name'}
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
    Holds:
      type: array
      description: An administrator's drain stops every transfer. A job stops all but its own.
      items:
        type: object
        required: [owner, job, user, since]
        properties:
          owner: {enum: [administrator, job]}
          job: {type: [string, 'null']}
          user: {type: [string, 'null']}
          since: {$ref: '#/components/schemas/Time'}
    NodeLanes:
      type: object
      required: [drained, endpoints]
      properties:
        holds: {$ref: '#/components/schemas/Holds'}
        drained: {type: boolean}
        endpoints:
          type: object
          properties:
            open: {type: integer}
            max: {type: integer}
            waiting: {type: integer, description: Work that waits for a lane.}
    Endpoint:
      type: object
      required: [pid, peer, transport, address, unit, cpus, state]
      properties:
        pid: {type: integer, description: The worker.}
        peer: {type: string}
        rail: {type: integer, description: 'Which of the lanes to that peer; 255 for a trial of a better transport.'}
        transport: {type: string}
        fallback: {type: [string, 'null'], description: Why a better transport is not used.}
        encrypted: {type: boolean}
        address: {type: [string, 'null'], description: 'For PSM2, the epid.'}
        unit: {type: [integer, 'null'], description: N of hfi1_N.}
        cpus: {type: array, items: {type: integer}, description: The cores of the progress thread.}
        progress_thread: {type: [integer, 'null'], description: Its thread id.}
        state: {enum: [opening, connected, closing, closed]}
        streams: {type: integer, description: Transfers and probes on the lane now.}
        chunk_size: {type: integer}
        window: {type: integer}
        bytes_sent: {type: integer}
        bytes_received: {type: integer}
        chunks_corrupt: {type: integer}
        details:
          type: object
          additionalProperties: true
          description: What the transport and its hooks count; see docs/transports.md.
    Probe:
      type: object
      required: [peer, kind, transport, measured_at]
      properties:
        peer: {type: string}
        kind: {enum: [latency, bandwidth]}
        transport: {type: string}
        fallback: {type: string, description: 'Why a better transport was not used, if one was expected.'}
        measured_at: {$ref: '#/components/schemas/Time'}
        latency_us: {type: number, description: Half of a round trip.}
        bytes_per_second: {type: number}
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
    TransferState: {enum: [queued, running, succeeded, failed, cancelled]}
    TransferRequest:
      type: object
      required: [destination]
      properties:
        kind:
          enum: [copy, verify, remove]
          default: copy
          description: A verify compares by checksum, writes nothing, and fails if anything differs. A remove has only a destination.
        source: {type: [string, 'null'], description: '`node:export/path`, or `node:/absolute/path`. With a hostlist, and `{node}` in the destination, it is a gather.', examples: ['a:data/x']}
        destination:
          type: string
          description: The copy itself; missing parents are made. A file goes into a destination that ends in a slash. The node may be a hostlist, for a broadcast.
          examples: ['n[01-64]:data/y']
        existing:
          enum: [replace, update, checksum, keep, newer]
          default: replace
          description: '`update` skips files of the same size and mtime, `checksum` of the same content, `keep` all that exist, `newer` as `update` and those with a later mtime.'
        exclude:
          type: array
          items: {type: string}
          maxItems: 256
          description: Globs. One with a slash inside matches the path below the source, any other a name; a last slash means folders only.
        dry_run: {type: boolean, default: false, description: 'Count what would be copied, and write nothing.'}
        dereference: {type: boolean, default: true, description: 'With false, a symlink that is named as either end is not followed, so the link itself is copied.'}
        delete: {type: boolean, default: false, description: 'Mirror: after the copy, delete what the source lacks.'}
        max_delete: {type: [integer, 'null'], minimum: 0, description: 'If more entries would go from a node, delete none there.'}
        files:
          type: array
          items: {type: string}
          description: Only these paths below the source, up to 100,000. A folder is taken whole. Replies give `files_listed`.
        recursive: {type: boolean, default: false, description: A remove may remove a folder.}
        force: {type: boolean, default: false, description: 'For a remove, a path that is gone is no error.'}
        skip_unavailable: {type: boolean, default: false, description: 'Leave out a node that is down, drained or unmounted, and name it in `warnings`.'}
        preserve:
          type: array
          items: {enum: [group, acl, owner]}
          description: What to keep besides modes, times and user attributes. `owner` takes root.
        user: {type: [string, 'null'], description: Who it is made as on `user_exports`. Only the write token may name another.}
        job: {type: [string, integer, 'null'], description: 'The Slurm job that it is for, and ends with. Replies give a string.'}
        rate_limit: {type: integer, minimum: 0, default: 0, description: Bytes a second for each destination. 0 is no limit.}
        priority: {type: integer, minimum: -100, maximum: 100, default: 0, description: Higher goes first. Above 0 takes an administrator.}
        deadline:
          type: [number, string, 'null']
          description: Seconds from now, or an RFC 3339 time, after which the transfer fails. Replies give the time.
        allow_fallback:
          type: boolean
          default: true
          description: With false, fail rather than fall back to a lesser transport.
    FileNote:
      type: object
      required: [node, path, code, detail]
      properties:
        node: {type: [string, 'null'], description: The node where it happened.}
        target: {type: string, description: 'The entry of `destinations` that it belongs to, if that is another node''s.'}
        path: {type: [string, 'null'], description: Below the source. Null if it concerns no one file.}
        code: {type: string}
        detail: {type: string}
    Transfer:
      allOf:
        - $ref: '#/components/schemas/TransferRequest'
        - type: object
          required: [id, state, transport, bytes_total, bytes_done, bytes_sent, files_total, files_done, errors]
          properties:
            id: {type: string}
            state: {$ref: '#/components/schemas/TransferState'}
            uid: {type: [integer, 'null'], description: "The user's, if the user asked and is not root."}
            rights:
              enum: [administrator, for_user, user]
              description: With `user`, it can reach only `user_exports`. `for_user` is an administrator's request that names a user.
            waiting: {type: [string, 'null'], description: Why it does not move now.}
            transport: {type: [string, 'null'], examples: [psm2/hfi, psm2/shm, ofi/net]}
            fallback: {type: [string, 'null'], description: Why a better transport is not used.}
            encrypted: {type: boolean, description: 'It has used a lane, and every lane that it has used was encrypted.'}
            lanes: {type: integer, description: The lanes that it is striped over.}
            topology: {enum: [direct, chain, tree]}
            bytes_total: {type: [integer, 'null'], description: Of one copy. Null until the source is counted.}
            bytes_done: {type: integer, description: 'In place or skipped; the mean over the destinations that are written, or the sum of a gather.'}
            bytes_skipped: {type: integer, description: 'Of those done, the ones that `existing` left alone.'}
            files_listed: {type: [integer, 'null'], description: 'The paths in `files`, without repeats.'}
            deleted: {type: integer, description: 'Entries that a mirror or a remove has deleted, or would; the sum over the nodes.'}
            differences: {type: integer, description: Paths that a verify has found; the sum over the nodes.}
            changes: {type: integer, description: The length of its list of changes.}
            changes_cut: {type: boolean, description: That list is not whole.}
            bytes_sent: {type: integer, description: 'Payload that left the source, repeats included.'}
            files_total: {type: [integer, 'null'], description: Files and links; folders do not count.}
            files_done: {type: integer}
            files_skipped: {type: integer, description: 'Of those done, the ones that `existing` left alone.'}
            files_failed: {type: integer, description: The sum over the destinations.}
            chunks_resent: {type: integer, description: Chunks that failed their checksum.}
            attempts: {type: integer, description: The most that any destination has needed.}
            bytes_per_second: {type: [number, 'null'], description: 'Of late; at the end, over all the time that it ran, `earlier_seconds` included.'}
            files_per_second: {type: [number, 'null']}
            seconds_left: {type: [number, 'null']}
            congested: {type: boolean, description: Slowed down now by `congestion_backoff`.}
            time_spent:
              type: object
              description: Seconds that the copy waited for each.
              properties:
                source_disk: {type: number}
                transport: {type: number}
                destination_disk: {type: number}
                throttle: {type: number}
            created_at: {$ref: '#/components/schemas/Time'}
            started_at: {$ref: '#/components/schemas/Time'}
            finished_at: {$ref: '#/components/schemas/Time'}
            earlier_seconds: {type: number, description: 'How long it ran before its last retry, which sets `started_at` anew.'}
            errors: {type: array, items: {$ref: '#/components/schemas/FileNote'}, description: 'The first 1,000, and one for each failed node.'}
            skipped: {type: array, items: {$ref: '#/components/schemas/FileNote'}, description: 'Special files, which are not copied; the first 1,000.'}
            warnings:
              type: array
              description: What was not kept of files that still arrived, and what else is worth knowing. One for each code.
              items:
                type: object
                required: [code, detail, count]
                properties:
                  code: {type: string, examples: [attributes_lost, acl_lost, mode_lost, group_lost, owner_lost, links_differ, source_grew, not_deleted, nodes_skipped, not_encrypted]}
                  detail: {type: [string, 'null'], description: Of the first.}
                  count: {type: integer, description: The sum over the destinations.}
            destinations:
              type: array
              description: One for each destination or, in a gather, for each source.
              items:
                type: object
                required: [node, state, bytes_done, files_done]
                properties:
                  node: {type: string}
                  state: {enum: [queued, running, succeeded, failed, cancelled, skipped]}
                  via: {type: [string, 'null'], description: The node that sends to it.}
                  transport: {type: [string, 'null']}
                  shared_with:
                    type: [string, 'null']
                    description: The source's node, or another destination, if that has the same storage. Nothing is sent here then.
                  bytes_done: {type: integer}
                  files_done: {type: integer}
                  files_skipped: {type: integer}
                  files_failed: {type: integer}
                  bytes_skipped: {type: integer}
                  deleted: {type: integer}
                  differences: {type: integer}
                  changes: {type: integer}
                  attempts: {type: integer}
                  error: {$ref: '#/components/schemas/Error'}
    FileType: {enum: [file, folder, symlink, other, null]}
    FileEntry:
      type: object
      required: [name, type, size, mode, mtime, target]
      description: All but the name is null if the gateway may not look at the entry.
      properties:
        name: {type: string}
        type: {$ref: '#/components/schemas/FileType'}
        size: {type: [integer, 'null'], description: Null for all but files.}
        mode: {type: [string, 'null'], examples: ['0644']}
        mtime: {$ref: '#/components/schemas/Time'}
        target: {type: [string, 'null'], description: Of a symlink.}
    Listing:
      type: object
      required: [node, export, path, type, read_only, entries, next_cursor]
      properties:
        node: {type: string}
        export: {type: string}
        path: {type: string, description: Without a slash at either end; empty for the export itself.}
        type: {$ref: '#/components/schemas/FileType'}
        read_only: {type: boolean}
        entries: {type: array, items: {$ref: '#/components/schemas/FileEntry'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
    Lease: {type: number, minimum: 0.1, maximum: 31536000, description: Seconds.}
    Name:
      allOf:
        - $ref: '#/components/schemas/NameFields'
    NameFields:
      type: object
      required: [name, address, service, node, generation, origin, metadata, registered_at, decoded, lease, ttl]
      properties:
        name: {type: string}
        address: {type: string}
        service: {type: [integer, 'null']}
        node: {type: string}
        generation: {type: [integer, 'null'], description: Rises with each change on the node; a renewal keeps it.}
        origin: {enum: [rest, libfabric, gateway]}
        metadata: {type: object}
        registered_at: {$ref: '#/components/schemas/Time'}
        lease: {type: [number, 'null'], description: The seconds that were granted.}
        ttl: {type: [number, 'null'], description: 'The seconds that are left, rounded up.'}
        decoded:
          type: [object, 'null']
          description: Null unless the address is PSM2's.
          required: [type, epid, lid, context, subcontext, shm_only, pid, scalable_id]
          properties:
            type: {enum: [regular, scalable]}
            epid: {$ref: '#/components/schemas/Hex'}
            lid: {type: [integer, 'null']}
            context: {type: [integer, 'null']}
            subcontext: {type: [integer, 'null']}
            shm_only: {type: [boolean, 'null']}
            pid: {type: [integer, 'null'], description: Of a shared-memory endpoint.}
            scalable_id: {type: [integer, 'null']}
    Resolution:
      allOf:
        - $ref: '#/components/schemas/NameFields'
        - type: object
          required: [via, cached, age, claims]
          properties:
            via: {enum: [local, peer, name_server], description: Where it was learnt.}
            cached: {type: boolean}
            age: {type: number, description: 'Seconds since it was fetched or, if local, last renewed.'}
            claims: {type: integer, description: How many nodes were found to hold it.}
            lid: {type: [integer, 'null'], description: 'The node''s, if the query named one.'}
            gid: {type: [string, 'null'], description: Likewise.}
    SourceAddress:
      type: object
      required: [address, service, node, type, unit, unit_name, port, lid, pci_address, simulated]
      properties:
        address: {type: string, description: For libfabric's `FI_SOURCE`.}
        service: {type: [integer, 'null']}
        node: {type: string}
        type: {const: source}
        unit: {type: [integer, 'null'], description: Null if any unit will do.}
        unit_name: {type: [string, 'null']}
        port: {type: [integer, 'null']}
        lid: {type: [integer, 'null']}
        pci_address: {type: [string, 'null']}
        simulated: {type: boolean}
    NodeNames:
      type: object
      required: [names, name_server]
      properties:
        names: {type: integer, description: The entries that this node holds.}
        name_server:
          type: object
          required: [state, port, error]
          properties:
            state: {enum: ['off', listening, port_taken, failed]}
            port: {type: integer}
            error: {$ref: '#/components/schemas/Error'}
    NodeFabric:
      type: object
      required: [units]
      properties:
        units: {$ref: '#/components/schemas/UnitTotals'}
    Contexts:
      type: object
      required: [total, free]
      properties:
        total: {type: [integer, 'null']}
        free: {type: [integer, 'null']}
    UnitTotals:
      type: object
      required: [total, active, contexts]
      properties:
        total: {type: integer}
        active: {type: integer}
        contexts: {$ref: '#/components/schemas/Contexts', description: Of the active units.}
    UnitList:
      type: object
      required: [simulated, totals, units, next_cursor]
      properties:
        simulated: {type: boolean}
        totals: {$ref: '#/components/schemas/UnitTotals'}
        units: {type: array, items: {$ref: '#/components/schemas/Unit'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
    Counters:
      type: object
      description: Raw values by file name. A counter that gives no number is left out.
      additionalProperties: {type: number}
    CounterRates:
      type: object
      description: Raw counts a second by file name. Null at first and across a reset.
      additionalProperties: {type: [number, 'null']}
    UnitTemperature:
      type: object
      required: [celsius, low, high, critical]
      properties:
        celsius: {type: [number, 'null']}
        low: {type: [number, 'null']}
        high: {type: [number, 'null']}
        critical: {type: [number, 'null']}
    UnitPci:
      type: object
      required: [address, speed_gts, width, max_speed_gts, max_width]
      properties:
        address: {type: [string, 'null']}
        speed_gts: {type: [number, 'null'], description: Gigatransfers a second.}
        width: {type: [integer, 'null']}
        max_speed_gts: {type: [number, 'null']}
        max_width: {type: [integer, 'null']}
    Unit:
      type: object
      required: [name, hfi, number, active, used, unused_reason, contexts, device_node, simulated,
                 sampled_at, age_seconds, stale, read_errors, last_read_error, driver, guid,
                 description, hca_type, board_id, board_version, serial, hardware_revision,
                 firmware, temperature, pci, numa_node, cpus, ports, hw_counters, counter_rates]
      properties:
        name: {type: string}
        hfi: {type: boolean, description: Whether the hfi1 driver runs it.}
        number: {type: [integer, 'null'], description: 'libpsm2''s number for it.'}
        active: {type: boolean, description: Whether one of its ports is.}
        used: {type: boolean, description: Whether psm2/hfi lanes may use it.}
        unused_reason: {type: [string, 'null']}
        contexts: {$ref: '#/components/schemas/Contexts'}
        device_node: {type: [string, 'null']}
        simulated: {type: boolean}
        sampled_at: {$ref: '#/components/schemas/Time'}
        age_seconds: {type: [number, 'null']}
        stale: {type: boolean}
        read_errors: {type: integer, description: Since the start.}
        last_read_error: {type: [string, 'null']}
        driver: {type: [string, 'null']}
        guid: {$ref: '#/components/schemas/Hex'}
        description: {type: [string, 'null']}
        hca_type: {type: [string, 'null']}
        board_id: {type: [string, 'null']}
        board_version: {type: [string, 'null']}
        serial: {type: [string, 'null']}
        hardware_revision: {type: [string, 'null']}
        firmware: {type: [string, 'null']}
        temperature: {$ref: '#/components/schemas/UnitTemperature'}
        pci: {$ref: '#/components/schemas/UnitPci'}
        numa_node: {type: [integer, 'null']}
        cpus: {type: [array, 'null'], items: {type: integer}}
        ports: {type: array, items: {$ref: '#/components/schemas/Port'}}
        hw_counters: {$ref: '#/components/schemas/Counters'}
        counter_rates: {$ref: '#/components/schemas/CounterRates'}
    PortRates:
      type: object
      description: Wait is in ticks of the adapter's clock.
      required: [transmit_bytes_per_second, receive_bytes_per_second, transmit_packets_per_second,
                 receive_packets_per_second, errors_per_second, wait_per_second, fecn_per_second,
                 becn_per_second]
      properties:
        transmit_bytes_per_second: {type: [number, 'null']}
        receive_bytes_per_second: {type: [number, 'null']}
        transmit_packets_per_second: {type: [number, 'null']}
        receive_packets_per_second: {type: [number, 'null']}
        errors_per_second: {type: [number, 'null']}
        wait_per_second: {type: [number, 'null']}
        fecn_per_second: {type: [number, 'null']}
        becn_per_second: {type: [number, 'null']}
    Neighbor:
      type: [object, 'null']
      description: The other end of a port's cable, as the subnet administrator last gave it.
      required: [description, guid, port]
      properties:
        description: {type: string}
        guid: {$ref: '#/components/schemas/Hex', description: 'The node GUID of the switch, or of the adapter.'}
        port: {type: integer}
    Port:
      type: object
      required: [number, active, state, physical_state, link_layer, lid, lmc, sm_lid, sm_sl,
                 rate_gbps, width, gids, pkeys, sl_to_sc, sc_to_vl, vl_to_mtu, cca_mode, congested,
                 rates, counters, counters_ext, hw_counters, counter_rates]
      properties:
        number: {type: integer}
        active: {type: boolean, description: 'ACTIVE; on an hfi1 also LinkUp, with a LID other than 0.'}
        state: {type: [string, 'null'], description: 'The kernel''s word: DOWN, INIT, ARMED, ACTIVE.'}
        physical_state: {type: [string, 'null'], description: 'LinkUp, Polling, Disabled and others.'}
        link_layer: {type: [string, 'null'], description: InfiniBand on Omni-Path too.}
        lid: {type: [integer, 'null']}
        lmc: {type: [integer, 'null']}
        sm_lid: {type: [integer, 'null']}
        sm_sl: {type: [integer, 'null']}
        rate_gbps: {type: [number, 'null']}
        width: {type: [integer, 'null']}
        gids: {type: array, items: {type: string}}
        pkeys: {type: array, items: {$ref: '#/components/schemas/Hex'}}
        sl_to_sc: {type: [array, 'null'], items: {type: [integer, 'null']}}
        sc_to_vl: {type: [array, 'null'], items: {type: [integer, 'null']}}
        vl_to_mtu: {type: [array, 'null'], items: {type: [integer, 'null']}}
        cca_mode: {enum: [table, becn_echo, disabled, null]}
        congested: {type: boolean}
        neighbor: {$ref: '#/components/schemas/Neighbor'}
        counts: {type: boolean, description: 'False if it is ignored, a spare or not the fabric''s: it then has no findings.'}
        rates: {$ref: '#/components/schemas/PortRates'}
        counters: {$ref: '#/components/schemas/Counters'}
        counters_ext: {$ref: '#/components/schemas/Counters'}
        hw_counters: {$ref: '#/components/schemas/Counters'}
        counter_rates: {$ref: '#/components/schemas/CounterRates'}
    Holder:
      type: object
      required: [pid, uid, user, command, slurm_job, descriptors]
      properties:
        pid: {type: integer}
        uid: {type: [integer, 'null']}
        user: {type: [string, 'null']}
        command: {type: [string, 'null'], description: 'Its name, without arguments.'}
        slurm_job: {type: [integer, 'null']}
        descriptors: {type: integer, description: How often it has the device open.}
    UnitHolders:
      type: object
      required: [unit, simulated, contexts, device_node, visibility, reason, searched_at, holders]
      properties:
        unit: {type: string}
        simulated: {type: boolean}
        contexts: {$ref: '#/components/schemas/Contexts'}
        device_node: {type: [string, 'null']}
        visibility: {enum: [complete, incomplete]}
        reason: {type: [string, 'null'], description: Why the list is incomplete.}
        searched_at: {$ref: '#/components/schemas/Time'}
        holders: {type: array, items: {$ref: '#/components/schemas/Holder'}}
    CcaEntry:
      type: object
      required: [index, ipd, divisor, rate_share]
      properties:
        index: {type: integer}
        ipd: {type: integer}
        divisor: {type: integer}
        rate_share: {type: number, description: 'The part of the link''s rate that it allows.'}
    CcaLevel:
      type: object
      required: [sl, controlled, increase, timer_us, threshold, min_index, vl]
      properties:
        sl: {type: integer}
        controlled: {type: boolean, description: Whether it is in the control map.}
        increase: {type: integer}
        timer_us: {type: integer}
        threshold: {type: integer}
        min_index: {type: integer}
        vl: {type: [integer, 'null']}
    CcaCounters:
      type: object
      required: [fecn, fecn_per_second, becn, becn_per_second, fecn_marked, fecn_marked_per_second,
                 wait, wait_per_second, bubbles, bubbles_per_second, transmit_flits,
                 transmit_flits_per_second]
      properties:
        fecn: {type: [number, 'null']}
        fecn_per_second: {type: [number, 'null']}
        becn: {type: [number, 'null']}
        becn_per_second: {type: [number, 'null']}
        fecn_marked: {type: [number, 'null']}
        fecn_marked_per_second: {type: [number, 'null']}
        wait: {type: [number, 'null']}
        wait_per_second: {type: [number, 'null']}
        bubbles: {type: [number, 'null']}
        bubbles_per_second: {type: [number, 'null']}
        transmit_flits: {type: [number, 'null']}
        transmit_flits_per_second: {type: [number, 'null']}
    CcaLane:
      allOf:
        - $ref: '#/components/schemas/CcaCounters'
        - {type: object, required: [vl], properties: {vl: {type: integer}}}
    Cca:
      type: object
      required: [unit, port, simulated, sampled_at, stale, mode, reason, prescan, driver_prescan,
                 control_map, port_control, congested, totals, virtual_lanes, service_levels, table,
                 builtin_table]
      properties:
        unit: {type: string}
        port: {type: integer}
        simulated: {type: boolean}
        sampled_at: {$ref: '#/components/schemas/Time'}
        stale: {type: boolean}
        mode: {enum: [table, becn_echo, disabled]}
        reason: {type: string}
        prescan: {type: boolean, description: 'libpsm2''s. Always false, since it crashes with that.'}
        driver_prescan: {type: [boolean, 'null']}
        control_map: {$ref: '#/components/schemas/Hex'}
        port_control: {$ref: '#/components/schemas/Hex'}
        congested: {type: boolean}
        totals: {$ref: '#/components/schemas/CcaCounters'}
        virtual_lanes: {type: array, items: {$ref: '#/components/schemas/CcaLane'}}
        service_levels:
          {type: array, items: {$ref: '#/components/schemas/CcaLevel'},
           description: Empty unless the file is whole.}
        table:
          {type: array, items: {$ref: '#/components/schemas/CcaEntry'},
           description: Empty unless the file is whole.}
        builtin_table:
          {type: array, items: {$ref: '#/components/schemas/CcaEntry'},
           description: 'libpsm2''s own.'}
    PortSeries:
      type: object
      description: One value for each time; null in a gap.
      required: [transmit_bytes_per_second, receive_bytes_per_second, transmit_packets_per_second,
                 receive_packets_per_second, errors_per_second, wait_per_second, fecn_per_second,
                 becn_per_second]
      properties:
        transmit_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        receive_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        transmit_packets_per_second: {type: array, items: {type: [number, 'null']}}
        receive_packets_per_second: {type: array, items: {type: [number, 'null']}}
        errors_per_second: {type: array, items: {type: [number, 'null']}}
        wait_per_second: {type: array, items: {type: [number, 'null']}}
        fecn_per_second: {type: array, items: {type: [number, 'null']}}
        becn_per_second: {type: array, items: {type: [number, 'null']}}
    PortHistory:
      type: object
      required: [unit, port, simulated, step_seconds, times, series]
      properties:
        unit: {type: string}
        port: {type: integer}
        simulated: {type: boolean}
        step_seconds: {type: number}
        times: {type: array, items: {type: number}, description: The start of each step in Unix time.}
        series: {$ref: '#/components/schemas/PortSeries'}
        peaks: {$ref: '#/components/schemas/PortSeries', description: 'For `week`: the highest sample of each step.'}
    LinkEvent:
      type: object
      required: [time, unit, port, change, detail, simulated]
      properties:
        time: {$ref: '#/components/schemas/Time'}
        unit: {type: string}
        port: {type: [integer, 'null']}
        change: {enum: [up, down, bounce, changed, unit_added, unit_removed]}
        detail: {type: string}
        simulated: {type: boolean}
    LinkEventList:
      type: object
      required: [link_events, next_cursor]
      properties:
        link_events: {type: array, items: {$ref: '#/components/schemas/LinkEvent'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
    Finding:
      type: object
      required: [code, severity, unit, port, summary, evidence, remedy]
      properties:
        code:
          enum: [link_down, link_flapping, rate_degraded, pcie_degraded, errors_rising,
                 contexts_exhausted, congestion, heat, stale_data, unit_vanished,
                 bulk_stalled, export_hung, export_not_mounted, export_unusable, journal_failing,
                 journal_damaged, counter_saturated]
        severity: {enum: [warning, critical]}
        unit: {type: [string, 'null']}
        port: {type: [integer, 'null']}
        neighbor: {$ref: '#/components/schemas/Neighbor'}
        summary: {type: string}
        evidence: {type: object, description: The figures behind it.}
        remedy: {type: string}
    Health:
      type: object
      required: [status, simulated, findings]
      properties:
        status: {enum: [ok, warning, critical]}
        simulated: {type: boolean}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
    DoctorCheck:
      type: object
      required: [name, status, detail, fix]
      properties:
        name: {type: string}
        status: {enum: [ok, skipped, warning, failed]}
        detail: {type: string}
        fix: {type: [string, 'null'], description: Given with each warning and failure.}
    Doctor:
      type: object
      required: [node, peer, simulated, status, checks]
      properties:
        node: {type: string}
        peer: {type: [string, 'null']}
        simulated: {type: boolean}
        status: {enum: [ok, warning, failed], description: The worst of the checks.}
        checks: {type: array, items: {$ref: '#/components/schemas/DoctorCheck'}}
    Cause:
      type: object
      required: [code, node, unit, port, neighbor, from, to, summary, evidence, remedy]
      properties:
        code:
          description: A finding's, but for the last two.
          enum: [link_down, link_flapping, unit_vanished, rate_degraded, errors_rising,
                 pcie_degraded, congestion, heat, contexts_exhausted, own_transfers, outlier]
        node: {type: string}
        unit: {type: [string, 'null'], description: Null for a cause of the whole node.}
        port: {type: [integer, 'null']}
        neighbor: {$ref: '#/components/schemas/Neighbor'}
        from: {type: string, format: date-time, description: When it was first seen in the window.}
        to: {type: string, format: date-time, description: When it was last seen.}
        summary: {type: string}
        evidence: {type: object, description: The figures behind it.}
        remedy: {type: string}
    ReportSeries:
      type: [object, 'null']
      description: >
        Point i covers `step_seconds` from `from` + i * `step_seconds`, and is null in a gap. Bytes
        are means, summed over the node's ports. The others are the highest sample of any port.
      required: [transmit_bytes_per_second, receive_bytes_per_second, errors_per_second,
                 wait_per_second, becn_per_second]
      properties:
        transmit_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        receive_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        errors_per_second: {type: array, items: {type: [number, 'null']}}
        wait_per_second: {type: array, items: {type: [number, 'null']}}
        becn_per_second: {type: array, items: {type: [number, 'null']}}
    ReportNode:
      type: object
      required: [node, state, reason, coverage, series]
      properties:
        node: {type: string}
        state:
          enum: [clean, troubled, partial, silent]
          description: '`partial`: no cause was found, but not all was seen. `silent`: it gave no data.'
        reason: {type: [string, 'null'], description: 'What was not seen, and why.'}
        coverage: {type: number, description: 'The part of the window that its samples cover, 0 to 1.'}
        series: {$ref: '#/components/schemas/ReportSeries'}
    Report:
      type: object
      required: [job, from, to, simulated, verdict, summary, causes, causes_total, switches, silent, partial,
                 points, step_seconds, nodes]
      properties:
        job: {type: [integer, 'null']}
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        simulated: {type: boolean, description: Whether any node's figures are.}
        verdict:
          enum: [clean, troubled, incomplete]
          description: '`incomplete`: no cause was found, but a node is silent or partial.'
        summary: {type: string}
        causes: {type: array, maxItems: 1000, items: {$ref: '#/components/schemas/Cause'}}
        causes_total: {type: integer}
        switches: {type: array, items: {$ref: '#/components/schemas/SwitchFinding'}}
        silent: {type: array, items: {type: string}, description: The nodes that gave no data.}
        partial: {type: array, items: {type: string}, description: The nodes whose data has gaps.}
        points: {type: integer, description: The length of each series.}
        step_seconds: {type: [number, 'null']}
        nodes: {type: array, items: {$ref: '#/components/schemas/ReportNode'}}
    PathGroup:
      type: object
      required: [source, simulated, stale, age_seconds, unit, port, destination, selection, paths, warnings]
      properties:
        source: {enum: [sa, derived]}
        simulated: {type: boolean}
        stale: {type: boolean, description: The SA that gave these records does not answer now.}
        age_seconds: {type: [number, 'null'], description: Since the SA gave these records.}
        unit: {type: string}
        port: {type: integer}
        destination:
          type: object
          required: [node, description, lid, gid, guid]
          properties:
            node: {type: [string, 'null'], description: The peer's name.}
            description: {type: [string, 'null']}
            lid: {type: integer}
            gid: {type: [string, 'null']}
            guid: {$ref: '#/components/schemas/Hex'}
        service_id: {$ref: '#/components/schemas/Hex'}
        virtual_fabric: {type: [string, 'null']}
        selection: {enum: [adaptive, static_src, static_dest, static_base]}
        start_path: {type: [integer, 'null'], description: The index in `paths` of the first data message; null without the context that decides it.}
        dispersive: {type: boolean, description: Whether messages (of `size`) take the data paths in turn.}
        no_lmc_range:
          type: object
          required: [low, high]
          properties:
            low: {type: integer}
            high: {type: integer}
        errchk_timeout:
          type: object
          required: [min_ms, max_ms, factor]
          properties:
            min_ms: {type: number}
            max_ms: {type: number}
            factor: {type: integer}
        cca_mode: {enum: [disabled, table, becn_echo, null]}
        measured:
          type: [object, 'null']
          description: The last probes of a peer, each over the transport that it names.
          properties:
            latency: {$ref: '#/components/schemas/PathMeasurement'}
            bandwidth: {$ref: '#/components/schemas/PathMeasurement'}
        warnings: {type: array, items: {type: string}}
        paths:
          type: array
          items: {$ref: '#/components/schemas/Path'}
    PathMeasurement:
      type: [object, 'null']
      required: [transport, measured_at]
      properties:
        transport: {type: string}
        measured_at: {$ref: '#/components/schemas/Time'}
        latency_us: {type: number}
        bytes_per_second: {type: number}
    Path:
      type: object
      required: [slid, dlid, sl, sc, vl, mtu, pkey, priority, static_ipd, cca_index, active_ipd, cca_divisor, rate_share, record]
      properties:
        slid: {type: integer}
        dlid: {type: integer}
        sl: {type: integer}
        sc: {type: [integer, 'null']}
        vl: {type: [integer, 'null']}
        mtu: {type: [integer, 'null'], description: Bytes.}
        pkey: {$ref: '#/components/schemas/Hex'}
        priority: {enum: [control, data]}
        static_ipd: {type: [integer, 'null']}
        cca_index: {type: [integer, 'null'], description: The table index that the path starts at.}
        active_ipd: {type: [integer, 'null'], description: At the start.}
        cca_divisor: {type: [integer, 'null'], description: At the start.}
        rate_share: {type: [number, 'null'], description: The part of the link's rate that the active IPD allows.}
        record:
          type: [object, 'null']
          description: The rest of the SA's path record.
          properties:
            service_id: {$ref: '#/components/schemas/Hex'}
            sgid: {type: string}
            dgid: {type: string}
            flow_label: {type: integer}
            hop_limit: {type: integer}
            traffic_class: {type: integer}
            reversible: {type: boolean}
            qos_class: {type: integer}
            mtu_code: {type: integer}
            rate_code: {type: integer}
            rate_gbps: {type: [number, 'null']}
            packet_lifetime: {type: integer}
            preference: {type: integer}
    Subnet:
      type: object
      required: [resolution, ports, counters, published]
      properties:
        resolution: {enum: [auto, sa, derived]}
        published: {type: boolean, description: Whether the table is in shared memory.}
        counters: {type: object, additionalProperties: {type: integer}}
        ports:
          type: array
          items:
            type: object
            required: [unit, port, state, lid, gid, sm_lid, subscribed, scanning, scans, scanned_at, scan_seconds, nodes, paths, error]
            properties:
              unit: {type: string}
              port: {type: integer}
              state: {enum: [down, starting, live, stale]}
              lid: {type: [integer, 'null']}
              gid: {type: [string, 'null']}
              sm_lid: {type: [integer, 'null']}
              subscribed: {type: boolean}
              scanning: {type: boolean}
              scans: {type: integer, description: Scans that ended well.}
              scanned_at: {$ref: '#/components/schemas/Time'}
              scan_seconds: {type: [number, 'null']}
              nodes: {type: integer}
              paths: {type: integer}
              error: {$ref: '#/components/schemas/Error'}
    SwitchFinding:
      type: object
      description: Two or more nodes whose links are troubled hang on this switch.
      required: [code, severity, description, guid, nodes, summary, remedy]
      properties:
        code: {enum: [switch_suspect]}
        severity: {enum: [warning]}
        description: {type: string}
        guid: {$ref: '#/components/schemas/Hex'}
        nodes: {type: array, items: {type: string}}
        summary: {type: string}
        remedy: {type: string}
    NodeSummary:
      type: object
      required: [name, self, state, stale, age_seconds, last_seen, error, version, simulated, health, load]
      properties:
        name: {type: string}
        self: {type: boolean, description: Whether it is the gateway that answers.}
        state: {enum: [unknown, reachable, unreachable], description: '`unknown` while its answer is awaited.'}
        stale: {type: boolean, description: 'What follows is the last that was heard, if anything was.'}
        age_seconds: {type: [number, 'null']}
        last_seen: {$ref: '#/components/schemas/Time'}
        error: {$ref: '#/components/schemas/Error'}
        version: {type: [string, 'null']}
        simulated: {type: [boolean, 'null']}
        health:
          description: The node's GET /v1/health.
          oneOf: [{$ref: '#/components/schemas/Health'}, {type: 'null'}]
        neighbors:
          type: [array, 'null']
          description: The other end of each of its cables, where that is known.
          items:
            allOf: [{$ref: '#/components/schemas/Neighbor'}, {type: object}]
        load:
          type: [object, 'null']
          properties:
            lanes_open: {type: integer}
            lanes_waiting: {type: integer, description: Work that waits for a lane.}
            max_endpoints: {type: integer}
            drained: {type: boolean}
            transfers_queued: {type: integer, description: Of those that the node was asked for.}
            transfers_running: {type: integer}
            bytes_sent: {type: integer, description: File data since the gateway started.}
            bytes_received: {type: integer}
            sent_per_second: {type: [number, 'null'], description: Between the node's last two answers.}
            received_per_second: {type: [number, 'null']}
