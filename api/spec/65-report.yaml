paths:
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
components:
  schemas:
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
