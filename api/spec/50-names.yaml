paths:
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
components:
  parameters:
    ifGeneration:
      {name: If-Match, in: header, schema: {type: string}, description: Only if the entry has this ETag.}
    fresh:
      {name: fresh, in: query, schema: {type: boolean}, description: Do not answer from the cache.}
  responses:
    Name:
      description: The entry.
      headers:
        ETag: {schema: {type: string}, description: 'The generation, in quotes.'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Name'}
  schemas:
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
