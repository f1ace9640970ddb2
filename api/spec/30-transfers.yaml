paths:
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
components:
  responses:
    Transfer:
      description: The transfer. A POST answers 202 unless it ended within `wait`. Changes appear as `transfer` events.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Transfer'}
  schemas:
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
