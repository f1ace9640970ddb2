paths:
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
components:
  responses:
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
  schemas:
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
