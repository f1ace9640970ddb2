paths:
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
components:
  schemas:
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
