paths:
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
components:
  schemas:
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
